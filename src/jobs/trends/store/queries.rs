//! The API's database queries. Each walks an index in order, so it costs only as much as the page that it returns.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Params, Result, Row};
use serde::ser::{Error as _, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::support::time::{SECOND, Time};

/// JSON text, ready to send. Building a `Value` tree first took longer than the queries themselves.
pub type Encoded = Box<RawValue>;

/// How many of its newest comments come with an article.
const COMMENTS_SHOWN: i64 = 20;

#[derive(Clone, Copy)]
pub struct Page {
    pub limit: i64,
    pub offset: i64,
}

fn encode(value: &impl Serialize) -> Result<Encoded> {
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
struct Article {
    url: String,
    title: Option<String>,
    description: String,
    time: Value,
    comments: Encoded,
}

#[derive(Serialize)]
struct User<'a> {
    pseudo: &'a str,
    likes: i64,
    comments: Encoded,
    tweets: Encoded,
}

pub fn articles(database: &Connection, topic: &str, now: Time, Page { limit, offset }: Page) -> Result<Encoded> {
    let newest =
        "SELECT a.id, url, title, description, a.time FROM article_words w CROSS JOIN articles a ON a.id = w.article
        WHERE word = ?1 AND w.time <= ?2 ORDER BY w.time DESC, w.article DESC LIMIT ?3 OFFSET ?4";
    let comments = r#"SELECT user AS "from", message, likes AS like_count, time FROM comments WHERE article = ?1 ORDER BY time DESC LIMIT ?2"#;
    let article = |row: &Row<'_>| {
        let (id, url, title, description, time): (i64, _, _, _, _) = row.try_into()?;
        let comments = objects(database, comments, (id, COMMENTS_SHOWN))?;
        Ok(Article { url, title, description, time: seconds(time), comments })
    };
    let mut statement = database.prepare_cached(newest)?;
    encode(&statement.query_map((topic, now, limit, offset), article)?.collect::<Result<Vec<_>>>()?)
}

pub fn comments(database: &Connection, topic: &str, now: Time, Page { limit, offset }: Page) -> Result<Encoded> {
    let sql = r#"SELECT user AS "from", message, likes AS like_count, c.time, url
        FROM article_words w CROSS JOIN articles a ON a.id = w.article CROSS JOIN comments c INDEXED BY comments_by_article ON c.article = w.article
        WHERE word = ?1 AND w.time <= ?2 ORDER BY w.time DESC, w.article DESC, c.time DESC LIMIT ?3 OFFSET ?4"#;
    objects(database, sql, (topic, now, limit, offset))
}

pub fn posts(database: &Connection, topic: &str, times: [Time; 2], Page { limit, offset }: Page) -> Result<Encoded> {
    let sql =
        "SELECT CAST(key AS TEXT) AS id, user, text, p.time FROM post_topics t CROSS JOIN posts p ON p.id = t.post
        WHERE topic = ?1 AND t.time BETWEEN ?2 AND ?3 ORDER BY t.time DESC, t.post DESC LIMIT ?4 OFFSET ?5";
    objects(database, sql, (topic, times[0], times[1], limit, offset))
}

pub fn user(database: &Connection, name: &str, Page { limit, offset }: Page) -> Result<Encoded> {
    let likes = "SELECT CAST(likes AS INTEGER) FROM users WHERE name = ?1";
    let likes = database.prepare_cached(likes)?.query_row([name], |row| row.get(0)).optional()?;
    let comments = r#"SELECT user AS "from", message, likes AS like_count, c.time, url, title FROM comments c CROSS JOIN articles a ON a.id = c.article
        WHERE user = ?1 ORDER BY c.time DESC LIMIT ?2 OFFSET ?3"#;
    let posts = "SELECT CAST(key AS TEXT) AS id, user, text, time FROM posts WHERE user = ?1 ORDER BY time DESC LIMIT ?2 OFFSET ?3";
    let [comments, posts] = [comments, posts].map(|sql| objects(database, sql, (name, limit, offset)));
    encode(&User { pseudo: name, likes: likes.unwrap_or(0), comments: comments?, tweets: posts? })
}

pub fn most_liked(database: &Connection, Page { limit, offset }: Page) -> Result<Encoded> {
    let sql = "SELECT name AS pseudo, likes FROM users ORDER BY likes DESC, name LIMIT ?1 OFFSET ?2";
    objects(database, sql, (limit, offset))
}

pub fn spam(database: &Connection, Page { limit, offset }: Page) -> Result<Encoded> {
    let sql =
        "SELECT message, times AS num FROM wordings WHERE times > 1 ORDER BY times DESC, wording LIMIT ?1 OFFSET ?2";
    objects(database, sql, (limit, offset))
}
