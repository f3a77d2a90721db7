<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/news/">
<entry><id>urn:1</id><title type="html">a &lt;b&gt;</title><updated>2024-03-01T12:00:00Z</updated>
<author><name>Ann</name><email>a@a.example</email></author>
<link href="1"/><link rel="replies" type="application/atom+xml" href="1/replies"/>
<content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><p>a</p> b</div></content></entry></feed>
