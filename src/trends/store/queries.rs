//! What the API asks of the database. Each query walks an index in order, so its cost is that of its page.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Params, Result};
use serde_json::{Map, Value};

use crate::time::Time;

/// How many of its newest comments come with an article.
const COMMENTS_SHOWN: i64 = 20;

#[derive(Clone, Copy)]
pub struct Page {
    pub limit: i64,
    pub offset: i64,
}

/// Each row as an object. A column named `time` is given in Unix seconds.
fn objects(database: &Connection, sql: &str, values: impl Params) -> Result<Vec<Value>> {
    let mut statement = database.prepare_cached(sql)?;
    let names: Vec<_> = statement.column_names().map(str::to_owned).collect();
    let object = |row: &rusqlite::Row<'_>| {
        let member = |(place, name): (usize, &String)| {
            let value = match row.get_ref(place)? {
                ValueRef::Integer(time) if name == "time" => seconds(time),
                ValueRef::Integer(number) => number.into(),
                ValueRef::Real(number) => number.into(),
                ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
                _ => Value::Null,
            };
            Ok((name.clone(), value))
        };
        names.iter().enumerate().map(member).collect::<Result<Map<_, _>>>().map(Value::Object)
    };
    statement.query_map(values, object)?.collect()
}

pub fn seconds(time: Time) -> Value {
    crate::time::unix_seconds(time).parse().unwrap_or_default()
}

pub fn articles(database: &Connection, topic: &str, now: Time, Page { limit, offset }: Page) -> Result<Value> {
    let newest =
        "SELECT a.id, url, title, description, a.time FROM article_words w CROSS JOIN articles a ON a.id = w.article
        WHERE word = ?1 AND w.time <= ?2 ORDER BY w.time DESC, w.article DESC LIMIT ?3 OFFSET ?4";
    let comments = r#"SELECT user AS "from", message, likes AS like_count, time FROM comments WHERE article = ?1 ORDER BY time DESC LIMIT ?2"#;
    let mut articles = objects(database, newest, (topic, now, limit, offset))?;
    for article in articles.iter_mut().filter_map(Value::as_object_mut) {
        let id = article.shift_remove("id").and_then(|id| id.as_i64());
        article.insert("comments".to_owned(), objects(database, comments, (id, COMMENTS_SHOWN))?.into());
    }
    Ok(articles.into())
}

pub fn comments(database: &Connection, topic: &str, now: Time, Page { limit, offset }: Page) -> Result<Value> {
    let sql = r#"SELECT user AS "from", message, likes AS like_count, c.time, url
        FROM article_words w CROSS JOIN articles a ON a.id = w.article CROSS JOIN comments c INDEXED BY comments_by_article ON c.article = w.article
        WHERE word = ?1 AND w.time <= ?2 ORDER BY w.time DESC, w.article DESC, c.time DESC LIMIT ?3 OFFSET ?4"#;
    objects(database, sql, (topic, now, limit, offset)).map(Value::from)
}

pub fn posts(database: &Connection, topic: &str, times: [Time; 2], Page { limit, offset }: Page) -> Result<Value> {
    let sql =
        "SELECT CAST(key AS TEXT) AS id, user, text, p.time FROM post_topics t CROSS JOIN posts p ON p.id = t.post
        WHERE topic = ?1 AND t.time BETWEEN ?2 AND ?3 ORDER BY t.time DESC, t.post DESC LIMIT ?4 OFFSET ?5";
    objects(database, sql, (topic, times[0], times[1], limit, offset)).map(Value::from)
}

pub fn user(database: &Connection, name: &str, Page { limit, offset }: Page) -> Result<Value> {
    let totals = objects(database, "SELECT likes FROM users WHERE name = ?1", [name])?;
    let comments = r#"SELECT user AS "from", message, likes AS like_count, c.time, url, title FROM comments c CROSS JOIN articles a ON a.id = c.article
        WHERE user = ?1 ORDER BY c.time DESC LIMIT ?2 OFFSET ?3"#;
    let posts = "SELECT CAST(key AS TEXT) AS id, user, text, time FROM posts WHERE user = ?1 ORDER BY time DESC LIMIT ?2 OFFSET ?3";
    let [comments, posts] = [comments, posts].map(|sql| objects(database, sql, (name, limit, offset)));
    let likes = totals.first().map_or(0.into(), |totals| totals["likes"].clone());
    Ok(serde_json::json!({ "pseudo": name, "likes": likes, "comments": comments?, "tweets": posts? }))
}

pub fn most_liked(database: &Connection, Page { limit, offset }: Page) -> Result<Value> {
    objects(
        database,
        "SELECT name AS pseudo, likes FROM users ORDER BY likes DESC, name LIMIT ?1 OFFSET ?2",
        (limit, offset),
    )
    .map(Value::from)
}

pub fn spam(database: &Connection, Page { limit, offset }: Page) -> Result<Value> {
    objects(
        database,
        "SELECT message, times AS num FROM wordings WHERE times > 1 ORDER BY times DESC, wording LIMIT ?1 OFFSET ?2",
        (limit, offset),
    )
    .map(Value::from)
}
