-- What version 3 adds to version 2.

-- The likes of each article's most liked comment. Looking that up among the comments reads a page for each article.
CREATE TABLE most_likes (article INTEGER PRIMARY KEY, likes INTEGER NOT NULL);
INSERT INTO most_likes SELECT article, max(likes) FROM comments GROUP BY article;

-- Thai and its like are indexed in another way, so search.rs fills these again.
INSERT INTO articles_search (articles_search) VALUES ('delete-all');
INSERT INTO comments_search (comments_search) VALUES ('delete-all');
INSERT INTO posts_search (posts_search) VALUES ('delete-all');
