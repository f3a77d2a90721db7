//! The routes of the API.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Query, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::get;
use axum::{Json, Router};
use futures_util::Stream;
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;

use super::Site;
use crate::simd::Isa;
use crate::sync::lock;
use crate::text::{Splitter, Tokenizer};
use crate::time::Time;
use crate::trends::AsOf;
use crate::trends::store::open_reader;
use crate::trends::store::queries::{self, Encoded, Page, seconds};
use crate::trends::topics::{PERIODS, Topic};

const MAX_LIMIT: u32 = 1000;

type Refusal = (StatusCode, Json<Value>);
type Answer<T = Encoded> = Result<Json<T>, Refusal>;
type Shared = State<Arc<Site>>;

#[derive(Deserialize)]
struct Asked {
    req: Option<String>,
    org: Option<String>,
    #[serde(rename = "timestampBack")]
    milliseconds_back: Option<u64>,
    limit: Option<u32>,
    #[serde(default)]
    offset: u32,
}

fn refuse(status: StatusCode, why: impl ToString) -> Refusal {
    (status, Json(json!({ "error": why.to_string() })))
}

impl<S: Sync> FromRequestParts<S> for Asked {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        Query::try_from_uri(&parts.uri).map(|Query(asked)| asked).map_err(|fault| refuse(fault.status(), fault))
    }
}

impl Asked {
    fn page(&self, usual: u32) -> Result<Page, Refusal> {
        let limit = Some(self.limit.unwrap_or(usual)).filter(|&limit| limit <= MAX_LIMIT);
        Ok(Page {
            limit: limit
                .ok_or_else(|| refuse(StatusCode::BAD_REQUEST, format!("limit is at most {MAX_LIMIT}")))?
                .into(),
            offset: self.offset.into(),
        })
    }

    fn name(&self) -> Result<String, Refusal> {
        self.req.clone().ok_or_else(|| refuse(StatusCode::BAD_REQUEST, "say what is asked for, with ?req="))
    }

    /// As the tokeniser would have it, so that `Syria` finds `syria`.
    fn topic(&self) -> Result<String, Refusal> {
        Ok(Splitter::new(Tokenizer::Words, Isa::best(), None).words_of(&self.name()?).join(" "))
    }

    fn topics<T: serde::Serialize>(&self, site: &Site, show: impl Fn(&Topic) -> T) -> Answer<Value> {
        let (name, Page { limit, offset }) = (self.name()?, self.page(MAX_LIMIT)?);
        let period = PERIODS.iter().position(|(known, ..)| known.eq_ignore_ascii_case(&name));
        let period =
            period.ok_or_else(|| refuse(StatusCode::BAD_REQUEST, "req is topics1h, topics12h or topicsalltime"))?;
        Ok(Json(json!(
            site.topics.get().by_period[period]
                .iter()
                .skip(offset as usize)
                .take(limit as usize)
                .map(show)
                .collect::<Vec<_>>()
        )))
    }
}

impl Site {
    /// Only a time that the user has fixed hides what is later.
    fn horizon(&self) -> Time {
        if let AsOf::Fixed(time) = self.as_of { time } else { Time::MAX }
    }

    async fn read(
        self: Arc<Self>,
        query: impl FnOnce(&Connection, &Self) -> rusqlite::Result<Encoded> + Send + 'static,
    ) -> Answer {
        let answer = tokio::task::spawn_blocking(move || {
            let spare = lock(&self.readers).pop();
            let reader = spare.map_or_else(|| open_reader(&self.path), Ok)?;
            let answer = query(&*reader.unchecked_transaction()?, &self);
            lock(&self.readers).push(reader);
            answer
        });
        let failed = |why: String| refuse(StatusCode::INTERNAL_SERVER_ERROR, why);
        answer.await.map_err(|error| failed(error.to_string()))?.map(Json).map_err(|error| failed(error.to_string()))
    }
}

pub fn all() -> Router<Arc<Site>> {
    Router::new()
        .route(
            "/topics",
            get(async |State(site): Shared, asked: Asked| asked.topics(&site, |topic| topic.word.clone())),
        )
        .route("/trends", get(async |State(site): Shared, asked: Asked| asked.topics(&site, |topic| json!(topic))))
        .route("/comments", get(comments))
        .route("/tweets", get(posts))
        .route("/user", get(user))
        .route(
            "/user_likes",
            get(async |State(site): Shared, asked: Asked| ranking(site, &asked, queries::most_liked).await),
        )
        .route("/spam", get(async |State(site): Shared, asked: Asked| ranking(site, &asked, queries::spam).await))
        .route("/status", get(status))
        .route("/events", get(events))
}

async fn comments(State(site): Shared, asked: Asked) -> Answer {
    let (topic, is_flat) = (asked.topic()?, asked.org.as_deref().is_some_and(|org| org.eq_ignore_ascii_case("flat")));
    let (page, query) =
        (asked.page(if is_flat { 100 } else { 20 })?, if is_flat { queries::comments } else { queries::articles });
    site.read(move |database, site| query(database, &topic, site.horizon(), page)).await
}

async fn posts(State(site): Shared, asked: Asked) -> Answer {
    let (topic, page) = (asked.topic()?, asked.page(100)?);
    site.read(move |database, site| {
        let now = site.as_of.now(database)?;
        let since = asked.milliseconds_back.map_or(0, |back| now.saturating_sub_unsigned(back.saturating_mul(1000)));
        queries::posts(database, &topic, [since, site.horizon()], page)
    })
    .await
}

async fn user(State(site): Shared, asked: Asked) -> Answer {
    let (name, page) = (asked.name()?, asked.page(100)?);
    site.read(move |database, _| queries::user(database, &name, page)).await
}

async fn ranking(site: Arc<Site>, asked: &Asked, query: fn(&Connection, Page) -> rusqlite::Result<Encoded>) -> Answer {
    let page = asked.page(100)?;
    site.read(move |database, _| query(database, page)).await
}

async fn status(State(site): Shared) -> Json<Value> {
    Json(
        json!({ "now": seconds(site.topics.get().now), "live": site.as_of == AsOf::Clock, "synthetic": site.is_synthetic, "feeds": site.feeds.list() }),
    )
}

async fn events(State(site): Shared, asked: Asked) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let next = futures_util::stream::unfold(
        (site.posts.subscribe(), asked.topic().ok()),
        async |(mut posts, topic)| {
            let event = loop {
                match posts.recv().await {
                    Ok(post) if topic.as_ref().is_none_or(|topic| post.topics.iter().any(|own| own == topic)) => {
                        let topics: Vec<_> = post.topics.iter().map(|topic| topic.as_str()).collect();
                        let data = json!({ "id": post.id, "user": post.user, "text": post.text, "time": seconds(post.time), "topics": topics });
                        break Event::default().data(data.to_string());
                    }
                    Ok(_) => {}
                    Err(RecvError::Lagged(posts)) => break Event::default().event("missed").data(posts.to_string()),
                    Err(RecvError::Closed) => return None,
                }
            };
            Some((Ok(event), (posts, topic)))
        },
    );
    Sse::new(next).keep_alive(KeepAlive::default())
}
