<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:wfw="http://wellformedweb.org/CommentAPI/"
  xmlns:m="http://search.yahoo.com/mrss/" xmlns:i="http://www.itunes.com/dtds/podcast-1.0.dtd"
  xmlns:p="https://podcastindex.org/namespace/1.0">
<channel><title>t</title><webMaster>Ann &lt;a@a.example&gt;</webMaster>
<item><title>Storm &#233;</title><link>/1</link><guid>1</guid><pubDate>Fri, 01 Mar 2024 12:00:00 GMT</pubDate>
<description><![CDATA[<p>a &amp; b</p><script>c</script>]]></description><!-- d -->
<author>a@example.jp（山田）</author><dc:creator>bob</dc:creator><wfw:commentRss>https://a.example/c</wfw:commentRss>
<m:group><m:content url="/v"/></m:group><i:duration>1:02:03</i:duration><p:person role="host">cy</p:person>
<enclosure url="/e" length="1" type="audio/mpeg"/></item></channel></rss>
