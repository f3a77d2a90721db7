//! The API's database queries. Each walks an index in order, so it costs only as much as the page that it returns.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Params, Result, Row};
use serde::ser::{Error as _, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::search::{self, ID_MASK};
use crate::jobs::trends::items::Kind;
use crate::support::time::{SECOND, Time};

/// JSON text, ready to send. Building a `Value` tree first took longer than the queries themselves.
pub type Encoded = Box<RawValue>;

/// How many of its newest comments come with an article.
const COMMENTS_SHOWN: i64 = 20;
/// A topic's most liked comments are looked for in this many of its newest articles.
const ARTICLES_RANKED: i64 = 2000;

/// Which part of a list is asked for, and in which shape.
#[derive(Clone, Copy)]
pub struct Page {
    pub limit: i64,
    pub offset: i64,
    /// Later items are left out.
    pub now: Time,
    pub is_by_likes: bool,
    /// Whether the fields are those of FlockingComments' API.
    pub is_flocking: bool,
}

const COMMENT: &str = r#"user AS "from", message, likes AS like_count, c.time"#;
const POST: &str = "CAST(key AS TEXT) AS id, user, text, p.time";
const ISO_TIME: &str = "strftime('%Y-%m-%dT%H:%M:%fZ', c.time / 1e6, 'unixepoch')";
const FLOCKING_POST: &str = r#"text AS message, p.time / 1000 AS createdAt, details ->> 'latitude' AS latitude,
    details ->> 'longitude' AS longitude, CAST(key AS TEXT) AS id, coalesce(details ->> 'rt_count', 0) AS rt_count,
    user AS "from", details ->> 'from_pic' AS from_pic, details ->> 'from_url' AS from_url"#;

impl Page {
    /// The columns of a comment `c` on an article `a`. `more` are those that our own shape has beyond the usual.
    fn comment(self, more: &str) -> String {
        if self.is_flocking {
            format!(r#"{ISO_TIME} AS created_time, user AS "from", likes AS like_count, message, url, title"#)
        } else {
            format!("{COMMENT}{more}")
        }
    }

    /// The columns of a post `p`.
    fn post(self) -> &'static str {
        if self.is_flocking { FLOCKING_POST } else { POST }
    }

    fn order(self) -> &'static str {
        if self.is_by_likes { "c.likes DESC, c.id DESC" } else { "c.time DESC, c.id DESC" }
    }
}

pub fn encode(value: &impl Serialize) -> Result<Encoded> {
    serde_json::value::to_raw_value(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

/// Serializes a row as an object keyed by column name. A column named `time` is converted to Unix seconds.
struct Object<'a>(&'a [String], &'a Row<'a>);

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut object = to.serialize_map(None)?;
        for (column, name) in self.0.iter().enumerate() {
            match self.1.get_ref(column).map_err(S::Error::custom)? {
                ValueRef::Integer(time) if name == "time" => object.serialize_entry(name, &seconds(time)),
                ValueRef::Integer(number) => object.serialize_entry(name, &number),
                ValueRef::Real(number) => object.serialize_entry(name, &number),
                text => object.serialize_entry(name, &text.as_str().ok()),
            }?;
        }
        object.end()
    }
}

fn objects(database: &Connection, sql: &str, values: impl Params) -> Result<Encoded> {
    let mut statement = database.prepare_cached(sql)?;
    let names: Vec<_> = statement.column_names().map(str::to_owned).collect();
    encode(&statement.query_map(values, |row| encode(&Object(&names, row)))?.collect::<Result<Vec<_>>>()?)
}

pub fn seconds(time: Time) -> Value {
    if time % SECOND == 0 { (time / SECOND).into() } else { (time as f64 / SECOND as f64).into() }
}

#[derive(Serialize)]
#[serde(untagged)]
enum ShownArticle {
    Own {
        url: String,
        title: Option<String>,
        description: String,
        time: Value,
        comments: Encoded,
    },
    Flocking {
        url: String,
        title: Option<String>,
        #[serde(rename = "firstPost")]
        first_post: i64,
        comments: Encoded,
    },
}

#[derive(Serialize)]
struct User<'a> {
    pseudo: &'a str,
    likes: i64,
    comments: Encoded,
    tweets: Encoded,
}

/// `article` is a condition on `a`, with `key` as `?1`.
fn thread(database: &Connection, article: &str, key: impl rusqlite::ToSql, page: Page) -> Result<Encoded> {
    let index = if page.is_by_likes { "comments_by_likes" } else { "comments_by_article" };
    let sql = format!(
        "SELECT {} FROM articles a CROSS JOIN comments c INDEXED BY {index} ON c.article = a.id
        WHERE {article} AND c.time <= ?2 ORDER BY {} LIMIT ?3 OFFSET ?4",
        page.comment(""),
        page.order()
    );
    objects(database, &sql, (key, page.now, page.limit, page.offset))
}

pub fn comments_on(database: &Connection, url: &str, page: Page) -> Result<Encoded> {
    thread(database, "a.url = ?1", url, page)
}

/// `from` gives the articles `a`, in their order.
fn with_comments(database: &Connection, from: &str, values: impl Params, page: Page) -> Result<Encoded> {
    let article = |row: &Row<'_>| {
        let (id, url, title, description, time): (i64, _, _, _, _) = row.try_into()?;
        let comments = thread(database, "a.id = ?1", id, Page { limit: COMMENTS_SHOWN, offset: 0, ..page })?;
        if !page.is_flocking {
            return Ok(ShownArticle::Own { url, title, description, time: seconds(time), comments });
        }
        let mut first = database.prepare_cached("SELECT min(time) FROM comments WHERE article = ?1")?;
        let first: Option<Time> = first.query_row([id], |row| row.get(0))?;
        Ok(ShownArticle::Flocking { url, title, first_post: first.unwrap_or(time) / 1000, comments })
    };
    let mut statement =
        database.prepare_cached(&format!("SELECT a.id, url, title, description, a.time FROM {from}"))?;
    encode(&statement.query_map(values, article)?.collect::<Result<Vec<_>>>()?)
}

pub fn articles(database: &Connection, topic: &str, page: Page) -> Result<Encoded> {
    let newest = "article_words w CROSS JOIN articles a ON a.id = w.article
        WHERE word = ?1 AND w.time <= ?2 ORDER BY w.time DESC, w.article DESC LIMIT ?3 OFFSET ?4";
    with_comments(database, newest, (topic, page.now, page.limit, page.offset), page)
}

pub fn comments(database: &Connection, topic: &str, page: Page) -> Result<Encoded> {
    let newest = "article_words w CROSS JOIN articles a ON a.id = w.article
        CROSS JOIN comments c INDEXED BY comments_by_article ON c.article = w.article
        WHERE word = ?1 AND w.time <= ?2 AND c.time <= ?2 ORDER BY w.time DESC, w.article DESC, c.time DESC LIMIT ?3 OFFSET ?4";
    // The first n comments lie in the n articles with the best ones, and are no worse than the last of those.
    let (until, best_of_article) = if page.now < Time::MAX {
        ("AND time <= ?2", "SELECT max(likes) FROM comments")
    } else {
        ("", "SELECT likes FROM most_likes")
    };
    let most_liked = format!(
        "(WITH best AS MATERIALIZED (
            SELECT article, ({best_of_article} WHERE article = w.article {until}) AS most
            FROM (SELECT article FROM article_words WHERE word = ?1 AND time <= ?2 ORDER BY time DESC LIMIT {ARTICLES_RANKED}) w
            ORDER BY most DESC, article DESC LIMIT ?3 + ?4)
        SELECT id FROM best CROSS JOIN comments INDEXED BY comments_by_likes USING (article)
        WHERE likes >= (SELECT iif(count(most) = ?3 + ?4, min(most), -1e18) FROM best) {until}
        ORDER BY likes DESC, article DESC, id DESC LIMIT ?3 OFFSET ?4) chosen
        CROSS JOIN comments c USING (id) CROSS JOIN articles a ON a.id = c.article ORDER BY likes DESC, article DESC, c.id DESC"
    );
    let chosen = if page.is_by_likes { &most_liked } else { newest };
    let sql = format!("SELECT {} FROM {chosen}", page.comment(", url, title"));
    objects(database, &sql, (topic, page.now, page.limit, page.offset))
}

pub fn posts(database: &Connection, topic: &str, since: Time, page: Page) -> Result<Encoded> {
    let sql = format!(
        "SELECT {} FROM post_topics t CROSS JOIN posts p ON p.id = t.post
        WHERE topic = ?1 AND t.time BETWEEN ?2 AND ?3 ORDER BY t.time DESC, t.post DESC LIMIT ?4 OFFSET ?5",
        page.post()
    );
    let posts = objects(database, &sql, (topic, since, page.now, page.limit, page.offset))?;
    if !page.is_flocking {
        return Ok(posts);
    }
    // The newest post's time, and not the clock's, so that the next answer has the posts that are still on their way.
    let mut newest = database.prepare_cached("SELECT max(time) FROM post_topics WHERE topic = ?1 AND time <= ?2")?;
    let newest: Option<Time> = newest.query_row((topic, page.now), |row| row.get(0))?;
    encode(&serde_json::json!({ "tweets": posts, "timestamp": newest.unwrap_or(0).max(since - 1) / 1000 }))
}

pub fn user(database: &Connection, name: &str, page: Page) -> Result<Encoded> {
    let columns = if page.is_flocking {
        format!("url, message, title, likes AS like_count, {ISO_TIME} AS created_at")
    } else {
        page.comment(", url, title")
    };
    let order = page.order();
    let values = (name, page.now, page.limit, page.offset);
    let comments = format!(
        "SELECT {columns} FROM comments c INDEXED BY comments_by_user CROSS JOIN articles a ON a.id = c.article
        WHERE user = ?1 AND c.time <= ?2 ORDER BY {order} LIMIT ?3 OFFSET ?4"
    );
    let comments = objects(database, &comments, values)?;
    if page.is_flocking {
        return Ok(comments);
    }
    let likes = "SELECT CAST(likes - (SELECT total(likes) FROM comments WHERE user = ?1 AND time > ?2) AS INTEGER) FROM users WHERE name = ?1";
    let likes = database.prepare_cached(likes)?.query_row((name, page.now), |row| row.get(0)).optional()?;
    let posts =
        format!("SELECT {POST} FROM posts p WHERE user = ?1 AND time <= ?2 ORDER BY time DESC LIMIT ?3 OFFSET ?4");
    encode(&User { pseudo: name, likes: likes.unwrap_or(0), comments, tweets: objects(database, &posts, values)? })
}

/// The items that have all the words, newest first to the minute. To rank comments by their likes, all are read.
pub fn search(database: &Connection, kind: Kind, words: &str, page: Page) -> Result<Encoded> {
    let (table, alias) = match kind {
        Kind::Articles => ("articles", "a"),
        Kind::Comments => ("comments", "c"),
        Kind::Posts => ("posts", "p"),
    };
    let article = if kind == Kind::Comments { "CROSS JOIN articles a ON a.id = c.article" } else { "" };
    let order = if kind == Kind::Comments && page.is_by_likes { page.order() } else { "s.rowid DESC" };
    let found = format!(
        "{table}_search(?1) s CROSS JOIN {table} {alias} ON {alias}.id = s.rowid & {ID_MASK} {article}
        WHERE s.rowid <= ?2 AND {alias}.time <= ?3 ORDER BY {order} LIMIT ?4 OFFSET ?5"
    );
    let values = (search::query(words), search::row_id(page.now, ID_MASK), page.now, page.limit, page.offset);
    match kind {
        Kind::Articles => with_comments(database, &found, values, page),
        Kind::Comments => objects(database, &format!("SELECT {} FROM {found}", page.comment(", url, title")), values),
        Kind::Posts => objects(database, &format!("SELECT {} FROM {found}", page.post()), values),
    }
}

pub fn most_liked(database: &Connection, Page { limit, offset, .. }: Page) -> Result<Encoded> {
    let sql = "SELECT name AS pseudo, likes FROM users ORDER BY likes DESC, name LIMIT ?1 OFFSET ?2";
    objects(database, sql, (limit, offset))
}

pub fn spam(database: &Connection, Page { limit, offset, .. }: Page) -> Result<Encoded> {
    let sql =
        "SELECT message, times AS num FROM wordings WHERE times > 1 ORDER BY times DESC, wording LIMIT ?1 OFFSET ?2";
    objects(database, sql, (limit, offset))
}
