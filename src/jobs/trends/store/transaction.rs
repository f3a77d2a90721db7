//! The statements that store and delete one item, with its statistics and its entries in the indexes.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Params};

use super::search::{ARTICLE_TEXT, SearchIndex};
use crate::engine::text::Splitter;
use crate::engine::word::{Text, Word};
use crate::jobs::trends::items::{Article, Comment, Post};
use crate::jobs::trends::topics::stem;
use crate::support::time::{self, Time};

/// One transaction. Its changes to the statistics are summed in memory, and written once, in key order.
pub struct Transaction<'a> {
    pub database: &'a Connection,
    /// The change in each user's likes and number of comments.
    users: HashMap<String, (i64, i64)>,
    /// By a message's hash: the change in how often it was posted, and its text.
    wordings: HashMap<i64, (i64, String)>,
    /// A cache of article ids by URL, for the articles that comments have referred to.
    articles: HashMap<String, i64>,
    /// The articles whose comments have changed.
    commented: BTreeSet<i64>,
    article_index: SearchIndex,
    comment_index: SearchIndex,
    post_index: SearchIndex,
}

pub fn hash(text: &str) -> i64 {
    Word::Long(text.as_bytes()).stable_hash(0) as i64
}

/// An item's unique key: its own id, or else a hash of its time, user and text.
fn key(id: &Option<String>, user: &str, text: &str, time: Option<Time>) -> Value {
    id.clone().map_or_else(|| hash(&format!("{}\0{user}\0{text}", time.unwrap_or(0))).into(), Value::Text)
}

impl<'a> Transaction<'a> {
    pub fn new(database: &'a Connection) -> Self {
        Self {
            database,
            users: HashMap::default(),
            wordings: HashMap::default(),
            articles: HashMap::default(),
            commented: BTreeSet::new(),
            article_index: SearchIndex::of("articles"),
            comment_index: SearchIndex::of("comments"),
            post_index: SearchIndex::of("posts"),
        }
    }

    fn execute(&self, sql: &str, values: impl Params) -> rusqlite::Result<usize> {
        self.database.prepare_cached(sql)?.execute(values)
    }

    fn find<T: for<'r> TryFrom<&'r rusqlite::Row<'r>, Error = rusqlite::Error>>(
        &self,
        sql: &str,
        values: impl Params,
    ) -> rusqlite::Result<Option<T>> {
        self.database.prepare_cached(sql)?.query_row(values, |row| T::try_from(row)).optional()
    }

    pub fn article(&mut self, article: &Article, splitter: &mut Splitter) -> rusqlite::Result<()> {
        let Article { url, title, description, time } = article;
        let upsert = "INSERT INTO articles (url, title, description, time) VALUES (?1, ?2, ?3, coalesce(?4, ?5))
            ON CONFLICT (url) DO UPDATE SET title = ?2, description = iif(?3 = '', description, ?3), time = coalesce(?4, time)
            WHERE (title, description, time) IS NOT (?2, iif(?3 = '', description, ?3), coalesce(?4, time))
            RETURNING id, time, description";
        let values = (url, title, description, time, time::now());
        let before = self
            .find(&format!("SELECT id, time, {ARTICLE_TEXT} FROM articles WHERE url = ?1 AND title NOT NULL"), [url])?;
        let Some((id, time, description)) = self.find::<(i64, Time, String)>(upsert, values)? else { return Ok(()) };
        if let Some((old_id, old_time, old_text)) = before {
            self.article_index.remove(old_id, old_time, old_text);
        }
        self.article_index.add(id, time, format!("{title} {description}"));
        // A stem may be a stop word. A number or a lone letter says nothing of what the news is about.
        let mut words_of = |text| {
            let stems = splitter.words_of(text).iter().map(|word| stem(word)).join(" ");
            splitter.words_of(&stems).into_iter().filter(|word| word.chars().any(char::is_alphabetic) && word.len() > 1)
        };
        let mut words: BTreeMap<Text, i64> = words_of(&description).map(|word| (word, 0)).collect();
        words_of(title).for_each(|word| *words.entry(word).or_default() += 1);
        self.execute("DELETE FROM article_words WHERE article = ?1", [id])?;
        for (word, in_title) in &words {
            self.execute("INSERT INTO article_words VALUES (?1, ?2, ?3, ?4)", (word.as_str(), time, id, in_title))?;
        }
        Ok(())
    }

    pub fn delete_article(&mut self, id: i64) -> rusqlite::Result<()> {
        self.execute("DELETE FROM article_words WHERE article = ?1", [id])?;
        let deleted = self.find(&format!("DELETE FROM articles WHERE id = ?1 RETURNING time, {ARTICLE_TEXT}"), [id])?;
        if let Some((time, Some(text))) = deleted {
            self.article_index.remove(id, time, text);
        }
        Ok(())
    }

    /// Adds a comment to the statistics, or removes it if `sign` is -1.
    fn count_comment(&mut self, user: String, message: String, likes: i64, sign: i64) {
        let (total_likes, comments) = self.users.entry(user).or_default();
        *total_likes = total_likes.saturating_add(sign * likes);
        *comments += sign;
        let (times, _) = self.wordings.entry(hash(&message)).or_insert((0, message));
        *times += sign;
    }

    fn article_id(&mut self, url: String, time: Time) -> rusqlite::Result<i64> {
        if let Some(&id) = self.articles.get(&url) {
            return Ok(id);
        }
        let id = match self.find("SELECT id FROM articles WHERE url = ?1", [&url])? {
            Some((id,)) => id,
            None => {
                self.execute("INSERT INTO articles (url, time) VALUES (?1, ?2)", (&url, time))?;
                self.database.last_insert_rowid()
            }
        };
        self.articles.insert(url, id);
        Ok(id)
    }

    pub fn comment(&mut self, Comment { url, id, user, message, likes, time }: Comment) -> rusqlite::Result<()> {
        let key = key(&id, &user, &message, time);
        let mut at = time.unwrap_or_else(time::now);
        let article = self.article_id(url, at)?;
        let mut liked = likes.unwrap_or(0);
        let insert =
            "INSERT OR IGNORE INTO comments (article, key, user, message, likes, time) VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        while self.execute(insert, (article, &key, &user, &message, liked, at))? == 0 {
            let known = "SELECT id, time, likes, (user, message, likes, time) = (?3, ?4, coalesce(?5, likes), coalesce(?6, time))
                FROM comments WHERE article = ?1 AND key = ?2";
            let Some((id, first_seen, stored_likes, false)) =
                self.find(known, (article, &key, &user, &message, likes, time))?
            else {
                return Ok(());
            };
            at = time.unwrap_or(first_seen);
            liked = likes.unwrap_or(stored_likes);
            self.delete_comment(id)?;
        }
        self.comment_index.add(self.database.last_insert_rowid(), at, message.clone());
        self.commented.insert(article);
        self.count_comment(user, message, liked, 1);
        Ok(())
    }

    pub fn delete_comment(&mut self, id: i64) -> rusqlite::Result<()> {
        let delete = "DELETE FROM comments WHERE id = ?1 RETURNING article, user, message, likes, time";
        if let Some((article, user, message, likes, time)) = self.find(delete, [id])? {
            self.commented.insert(article);
            self.comment_index.remove(id, time, String::clone(&message));
            self.count_comment(user, message, likes, -1);
        }
        Ok(())
    }

    /// Stores a post, and returns whether it is new.
    pub fn post(&mut self, Post { id, user, text, time, topics, details }: &Post) -> rusqlite::Result<bool> {
        let values = (&key(id, user, text, Some(*time)), user, text, time);
        let known: Option<(i64, bool)> =
            self.find("SELECT id, (user, text, time) = (?2, ?3, ?4) FROM posts WHERE key = ?1", values)?;
        let post = match known {
            // An unchanged post keeps its earlier topics, even those that are no longer current.
            Some((post, true)) => post,
            _ => {
                if let Some((post, _)) = known {
                    self.delete_post(post)?;
                }
                let insert = "INSERT OR IGNORE INTO posts (key, user, text, time, details) VALUES (?1, ?2, ?3, ?4, ?5)";
                self.execute(insert, (values.0, user, text, time, details))?;
                self.post_index.add(self.database.last_insert_rowid(), *time, text.clone());
                self.database.last_insert_rowid()
            }
        };
        for topic in topics {
            self.execute("INSERT OR IGNORE INTO post_topics VALUES (?1, ?2, ?3)", (topic.as_str(), time, post))?;
        }
        Ok(known.is_none())
    }

    pub fn withdraw_post(&mut self, key: &str) -> rusqlite::Result<()> {
        if let Some((id,)) = self.find("SELECT id FROM posts WHERE key = ?1", [key])? {
            self.delete_post(id)?;
        }
        Ok(())
    }

    pub fn delete_post(&mut self, id: i64) -> rusqlite::Result<()> {
        self.execute("DELETE FROM post_topics WHERE post = ?1", [id])?;
        let deleted = self.find("DELETE FROM posts WHERE id = ?1 RETURNING id, time, text", [id])?;
        if let Some((id, time, text)) = deleted {
            self.post_index.remove(id, time, text);
        }
        Ok(())
    }

    /// Writes what has been summed up in memory.
    pub fn finish(self) -> rusqlite::Result<()> {
        for (name, &(likes, comments)) in self.users.iter().filter(|(name, _)| !name.is_empty()).sorted_unstable() {
            let add = "INSERT OR IGNORE INTO users VALUES (?1, ?2, ?3) ON CONFLICT (name) DO UPDATE SET likes = likes + ?2, comments = comments + ?3";
            self.execute(add, (name, likes, comments))?;
            if comments < 0 {
                self.execute("DELETE FROM users WHERE name = ?1 AND comments = 0", [name])?;
            }
        }
        let changed = self.wordings.iter().filter(|(_, (times, _))| *times != 0);
        for (wording, (times, message)) in changed.sorted_unstable_by_key(|(wording, _)| **wording) {
            let add = "INSERT OR IGNORE INTO wordings VALUES (?1, ?2, iif(?2 > 1, ?3, NULL))
                ON CONFLICT (wording) DO UPDATE SET times = times + ?2, message = iif(times + ?2 > 1, ?3, NULL)";
            self.execute(add, (wording, times, message))?;
            if *times < 0 {
                self.execute("DELETE FROM wordings WHERE wording = ?1 AND times = 0", [wording])?;
            }
        }
        for article in &self.commented {
            self.execute("DELETE FROM most_likes WHERE article = ?1", [article])?;
            let best = "INSERT INTO most_likes SELECT article, likes FROM comments WHERE article = ?1 ORDER BY likes DESC LIMIT 1";
            self.execute(best, [article])?;
        }
        self.article_index.write(self.database)?;
        self.comment_index.write(self.database)?;
        self.post_index.write(self.database)
    }
}
