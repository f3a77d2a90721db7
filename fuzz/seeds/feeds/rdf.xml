<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"
  xmlns:dc="http://purl.org/dc/elements/1.1/"><channel><title>t</title></channel>
<item><title>a</title><link>/1</link><dc:date>2024-03-01</dc:date><dc:creator>a@a.example (Ann)</dc:creator></item>
</r:RDF>
