//! Stores items, and deletes expired ones. An item that is seen again is updated, and never counted twice.

use std::collections::BTreeMap;
use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Params, TransactionBehavior};

use super::{Policy, open, to_error};
use crate::engine::text::{Splitter, StopWords, Tokenizer, stop_list};
use crate::engine::word::{Text, Word};
use crate::jobs::trends::items::{Article, Comment, Item, Post};
use crate::jobs::trends::topics::AsOf;
use crate::support::error::{Error, Result};
use crate::support::notice::Notify;
use crate::support::simd::Isa;
use crate::support::time::{self, Time};

/// Items per transaction. Each transaction rewrites pages all over the indexes, so large ones cost much less per item.
pub const BATCH: usize = 50_000;

pub struct Writer {
    database: Connection,
    policy: Policy,
    splitter: Splitter,
    to_error: Box<dyn Fn(rusqlite::Error) -> Error + Send>,
    /// What the retention has deleted, and what it has kept from being stored, since that was last reported.
    deleted: ItemCounts,
    left_out: ItemCounts,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct ItemCounts {
    articles: usize,
    comments: usize,
    posts: usize,
}

/// One transaction. Its changes to the statistics are summed in memory, and written once, in key order.
struct Transaction<'a> {
    database: &'a Connection,
    /// The change in each user's likes and number of comments.
    users: HashMap<String, (i64, i64)>,
    /// By a message's hash: the change in how often it was posted, and its text.
    wordings: HashMap<i64, (i64, String)>,
    /// A cache of article ids by URL, for the articles that comments have referred to.
    articles: HashMap<String, i64>,
}

fn hash(text: &str) -> i64 {
    Word::Long(text.as_bytes()).stable_hash(0) as i64
}

/// An item's unique key: its own id, or else a hash of its time, user and text.
fn key(id: &Option<String>, user: &str, text: &str, time: Option<Time>) -> Value {
    id.clone().map_or_else(|| hash(&format!("{}\0{user}\0{text}", time.unwrap_or(0))).into(), Value::Text)
}

impl Writer {
    pub fn open(path: &Path, policy: Policy) -> Result<Self> {
        let stop_words = StopWords::new(&stop_list(&policy.stop_words)?, Tokenizer::Words);
        let (database, splitter) =
            (open(path)?, Splitter::new(Tokenizer::Words, Isa::best(), Some(Arc::new(stop_words))));
        database.set_prepared_statement_cache_capacity(32);
        // In WAL mode this loses nothing when the process is killed, and at most the last commits when the power fails.
        database.execute_batch("PRAGMA synchronous = normal; PRAGMA cache_size = -262144; PRAGMA temp_store = memory; PRAGMA wal_autocheckpoint = 25000; PRAGMA journal_size_limit = 400000000").map_err(to_error(path))?;
        let (deleted, left_out) = Default::default();
        Ok(Self { database, policy, splitter, to_error: Box::new(to_error(path)), deleted, left_out })
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        query(&self.database).map_err(&self.to_error)
    }

    fn change<T>(
        &mut self,
        make: impl FnOnce(&mut Transaction<'_>, &mut Splitter, Time) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let transact = || {
            let transaction = self.database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let oldest = match self.policy.retention {
                Some(retention) => self.policy.as_of.now_for(&transaction, Some(retention))? - retention.0,
                None => Time::MIN,
            };
            let (users, wordings, articles) = Default::default();
            let mut change = Transaction { database: &transaction, users, wordings, articles };
            let made = make(&mut change, &mut self.splitter, oldest)?;
            change.write_statistics()?;
            transaction.commit().map(|()| made)
        };
        transact().map_err(&self.to_error)
    }

    /// Stores the items in one transaction. Returns the posts that are new.
    pub fn store(&mut self, mut items: Vec<Item>) -> Result<Vec<Post>> {
        // Sorting groups each article's comments, so that they touch few pages. Other items come first, in their order.
        items
            .sort_by_cached_key(|item| if let Item::Comment(comment) = item { Some(hash(&comment.url)) } else { None });
        // If the articles decide what "now" is, they can be judged only once they are stored.
        let (keeps_articles, mut left_out) = (self.policy.as_of == AsOf::Latest, self.left_out);
        let new = self.change(|change, splitter, oldest| {
            let (mut new, is_old) = (Vec::new(), |time: Option<Time>| time.is_some_and(|time| time < oldest));
            for item in items {
                match item {
                    Item::Article(article) if is_old(article.time) && !keeps_articles => left_out.articles += 1,
                    Item::Comment(comment) if is_old(comment.time) => left_out.comments += 1,
                    Item::Post(post) if is_old(Some(post.time)) => left_out.posts += 1,
                    Item::Article(article) => change.article(&article, splitter)?,
                    Item::Comment(comment) => change.comment(comment)?,
                    Item::Post(post) => new.extend(change.post(&post)?.then_some(post)),
                }
            }
            Ok(new)
        })?;
        self.left_out = left_out;
        Ok(new)
    }

    /// Deletes a batch of the items that are older than the retention period. Returns whether there may be more.
    pub fn expire(&mut self) -> Result<bool> {
        let [articles, comments, posts] = self.change(|change, _, oldest| {
            let (database, some) = (change.database, (oldest, BATCH as i64));
            let ids = |sql: &str| database.prepare_cached(sql)?.query_map(some, |row| row.get(0))?.collect::<rusqlite::Result<Vec<i64>>>();
            let (comments, posts) = (ids("SELECT id FROM comments WHERE time < ?1 LIMIT ?2")?, ids("SELECT id FROM posts WHERE time < ?1 LIMIT ?2")?);
            comments.iter().try_for_each(|&id| change.delete_comment(id))?;
            posts.iter().try_for_each(|&id| change.delete_post(id))?;
            // An article stays for as long as it has comments.
            let articles = ids("SELECT id FROM articles WHERE time < ?1 AND NOT EXISTS (SELECT 1 FROM comments WHERE article = articles.id) LIMIT ?2")?;
            for id in &articles {
                change.execute("DELETE FROM article_words WHERE article = ?1", [id])?;
                change.execute("DELETE FROM articles WHERE id = ?1", [id])?;
            }
            Ok([articles, comments, posts].map(|ids| ids.len()))
        })?;
        self.deleted.articles += articles;
        self.deleted.comments += comments;
        self.deleted.posts += posts;
        Ok([articles, comments, posts].contains(&BATCH))
    }

    /// Says what the retention has removed since the last call. Returns whether there was anything.
    pub fn report_expired(&mut self, notify: &Notify) -> bool {
        let counts = [("deleted", take(&mut self.deleted)), ("left out", take(&mut self.left_out))];
        let counts = counts.into_iter().filter(|(_, counts)| *counts != ItemCounts::default()).collect_vec();
        for (verb, ItemCounts { articles, comments, posts }) in &counts {
            notify(format!("--retention {verb} old items: articles {articles}, comments {comments}, posts {posts}"));
        }
        !counts.is_empty()
    }

    /// Warns of the articles that `--as-of latest` passes over.
    pub fn report_strays(&self, notify: &Notify) -> Result<()> {
        if self.policy.as_of != AsOf::Latest {
            return Ok(());
        }
        let later = "SELECT count(DISTINCT article), max(w.time), url FROM article_words w CROSS JOIN articles a ON a.id = article
            WHERE in_title > 0 AND w.time > ?1";
        let (strays, _, url): (i64, Option<Time>, Option<String>) = self.read(|database| {
            database.query_row(later, [AsOf::Latest.now_for(database, self.policy.retention)?], |row| row.try_into())
        })?;
        if let Some(url) = url {
            notify(format!(
                "--as-of latest passes over articles that are dated long after the rest: {strays}, such as {url}"
            ));
        }
        Ok(())
    }
}

impl Transaction<'_> {
    fn execute(&self, sql: &str, values: impl Params) -> rusqlite::Result<usize> {
        self.database.prepare_cached(sql)?.execute(values)
    }

    fn find<T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>>(
        &self,
        sql: &str,
        values: impl Params,
    ) -> rusqlite::Result<Option<T>> {
        self.database.prepare_cached(sql)?.query_row(values, |row| T::try_from(row)).optional()
    }

    fn article(&self, article: &Article, splitter: &mut Splitter) -> rusqlite::Result<()> {
        let Article { url, title, description, time } = article;
        let upsert = "INSERT INTO articles (url, title, description, time) VALUES (?1, ?2, ?3, coalesce(?4, ?5))
            ON CONFLICT (url) DO UPDATE SET title = ?2, description = iif(?3 = '', description, ?3), time = coalesce(?4, time)
            WHERE (title, description, time) IS NOT (?2, iif(?3 = '', description, ?3), coalesce(?4, time))
            RETURNING id, time, description";
        let values = (url, title, description, time, time::now());
        let Some((id, time, description)) = self.find::<(i64, Time, String)>(upsert, values)? else { return Ok(()) };
        // A number or a lone letter says nothing of what the news is about.
        let mut words_of = |text| {
            splitter.words_of(text).into_iter().filter(|word| word.chars().any(char::is_alphabetic) && word.len() > 1)
        };
        let mut words: BTreeMap<Text, i64> = words_of(&description).map(|word| (word, 0)).collect();
        words_of(title).for_each(|word| *words.entry(word).or_default() += 1);
        self.execute("DELETE FROM article_words WHERE article = ?1", [id])?;
        for (word, in_title) in &words {
            self.execute("INSERT INTO article_words VALUES (?1, ?2, ?3, ?4)", (word.as_str(), time, id, in_title))?;
        }
        Ok(())
    }

    /// Adds a comment to the statistics, or removes it if `sign` is -1.
    fn count_comment(&mut self, user: String, message: String, likes: i64, sign: i64) {
        let totals = self.users.entry(user).or_default();
        *totals = (totals.0.saturating_add(sign * likes), totals.1 + sign);
        self.wordings.entry(hash(&message)).or_insert((0, message)).0 += sign;
    }

    fn article_id(&mut self, url: String, time: Time) -> rusqlite::Result<i64> {
        if let Some(&id) = self.articles.get(&url) {
            return Ok(id);
        }
        let (id,) = match self.find("SELECT id FROM articles WHERE url = ?1", [&url])? {
            Some(found) => found,
            None => self
                .execute("INSERT INTO articles (url, time) VALUES (?1, ?2)", (&url, time))
                .map(|_| (self.database.last_insert_rowid(),))?,
        };
        self.articles.insert(url, id);
        Ok(id)
    }

    fn comment(&mut self, Comment { url, id, user, message, likes, time }: Comment) -> rusqlite::Result<()> {
        let (key, mut at) = (key(&id, &user, &message, time), time.unwrap_or_else(time::now));
        let (article, mut liked) = (self.article_id(url, at)?, likes.unwrap_or(0));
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
            (at, liked) = (time.unwrap_or(first_seen), likes.unwrap_or(stored_likes));
            self.delete_comment(id)?;
        }
        self.count_comment(user, message, liked, 1);
        Ok(())
    }

    fn delete_comment(&mut self, id: i64) -> rusqlite::Result<()> {
        let deleted = self.find("DELETE FROM comments WHERE id = ?1 RETURNING user, message, likes", [id])?;
        if let Some((user, message, likes)) = deleted {
            self.count_comment(user, message, likes, -1);
        }
        Ok(())
    }

    /// Stores a post, and returns whether it is new.
    fn post(&self, Post { id, user, text, time, topics }: &Post) -> rusqlite::Result<bool> {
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
                self.execute("INSERT OR IGNORE INTO posts (key, user, text, time) VALUES (?1, ?2, ?3, ?4)", values)?;
                self.database.last_insert_rowid()
            }
        };
        for topic in topics {
            self.execute("INSERT OR IGNORE INTO post_topics VALUES (?1, ?2, ?3)", (topic.as_str(), time, post))?;
        }
        Ok(known.is_none())
    }

    fn delete_post(&self, id: i64) -> rusqlite::Result<()> {
        self.execute("DELETE FROM post_topics WHERE post = ?1", [id])?;
        self.execute("DELETE FROM posts WHERE id = ?1", [id]).map(drop)
    }

    fn write_statistics(self) -> rusqlite::Result<()> {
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
        Ok(())
    }
}
