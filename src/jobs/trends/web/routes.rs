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

use super::site::Site;
use crate::jobs::trends::store::open_reader;
use crate::jobs::trends::store::queries::{self, Encoded, Page, seconds};
use crate::jobs::trends::topics::{AsOf, PERIODS, Topic, splitter};
use crate::support::http;
use crate::support::sync::lock;
use crate::support::time::Time;

const MAX_LIMIT: u32 = 1000;

type ApiError = (StatusCode, Json<Value>);
type ApiResult<T = Encoded> = Result<Json<T>, ApiError>;
type Shared = State<Arc<Site>>;

/// The arguments in a request's query string.
#[derive(Deserialize)]
struct Args {
    req: Option<String>,
    org: Option<String>,
    #[serde(rename = "timestampBack")]
    milliseconds_back: Option<u64>,
    limit: Option<u32>,
    #[serde(default)]
    offset: u32,
}

fn api_error(status: StatusCode, message: impl ToString) -> ApiError {
    (status, Json(json!({ "error": message.to_string() })))
}

impl<S: Sync> FromRequestParts<S> for Args {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Query::try_from_uri(&parts.uri).map(|Query(args)| args).map_err(|error| api_error(error.status(), error))
    }
}

impl Args {
    fn page(&self, default_limit: u32) -> Result<Page, ApiError> {
        match self.limit.unwrap_or(default_limit) {
            limit @ ..=MAX_LIMIT => Ok(Page { limit: limit.into(), offset: self.offset.into() }),
            _ => Err(api_error(StatusCode::BAD_REQUEST, format!("limit is at most {MAX_LIMIT}"))),
        }
    }

    fn name(&self) -> Result<String, ApiError> {
        self.req.clone().ok_or_else(|| api_error(StatusCode::BAD_REQUEST, "say what is asked for, with ?req="))
    }

    /// The requested topic, normalised by the tokeniser, so that `Syria` finds `syria`.
    fn topic(&self) -> Result<String, ApiError> {
        Ok(splitter().words_of(&self.name()?).join(" "))
    }

    fn topics<T: serde::Serialize>(&self, site: &Site, show: impl Fn(&Topic) -> T) -> ApiResult<Value> {
        let (name, Page { limit, offset }) = (self.name()?, self.page(MAX_LIMIT)?);
        let period = PERIODS.iter().position(|(known, ..)| known.eq_ignore_ascii_case(&name));
        let period =
            period.ok_or_else(|| api_error(StatusCode::BAD_REQUEST, "req is topics1h, topics12h or topicsalltime"))?;
        let topics = site.topics.get();
        let page = topics.by_period[period].iter().skip(offset as usize).take(limit as usize);
        Ok(Json(json!(page.map(show).collect::<Vec<_>>())))
    }
}

impl Site {
    /// The latest time that queries show. Later items are hidden only if the user has fixed the time with `--as-of`.
    fn horizon(&self) -> Time {
        if let AsOf::Fixed(time) = self.as_of { time } else { Time::MAX }
    }

    async fn read(
        self: Arc<Self>,
        query: impl FnOnce(&Connection, &Self) -> rusqlite::Result<Encoded> + Send + 'static,
    ) -> ApiResult {
        let result = tokio::task::spawn_blocking(move || {
            let spare = lock(&self.readers).pop();
            let reader = spare.map_or_else(|| open_reader(&self.path), Ok)?;
            let result = query(&*reader.unchecked_transaction()?, &self);
            lock(&self.readers).push(reader);
            result
        });
        let failed = |message: String| api_error(StatusCode::INTERNAL_SERVER_ERROR, message);
        result.await.map_err(|error| failed(error.to_string()))?.map(Json).map_err(|error| failed(error.to_string()))
    }
}

pub fn all() -> Router<Arc<Site>> {
    Router::new()
        .route("/topics", get(async |State(site): Shared, args: Args| args.topics(&site, |topic| topic.word.clone())))
        .route("/trends", get(async |State(site): Shared, args: Args| args.topics(&site, |topic| json!(topic))))
        .route("/comments", get(comments))
        .route("/tweets", get(posts))
        .route("/user", get(user))
        .route("/user_likes", get(async |site: Shared, args: Args| ranking(site, args, queries::most_liked).await))
        .route("/spam", get(async |site: Shared, args: Args| ranking(site, args, queries::spam).await))
        .route("/status", get(status))
        .route("/events", get(events))
}

async fn comments(State(site): Shared, args: Args) -> ApiResult {
    let (topic, is_flat) = (args.topic()?, args.org.as_deref().is_some_and(|org| org.eq_ignore_ascii_case("flat")));
    let (page, query) =
        (args.page(if is_flat { 100 } else { 20 })?, if is_flat { queries::comments } else { queries::articles });
    site.read(move |database, site| query(database, &topic, site.horizon(), page)).await
}

async fn posts(State(site): Shared, args: Args) -> ApiResult {
    let (topic, page) = (args.topic()?, args.page(100)?);
    site.read(move |database, site| {
        let now = site.as_of.now(database)?;
        let since = args.milliseconds_back.map_or(0, |back| now.saturating_sub_unsigned(back.saturating_mul(1000)));
        queries::posts(database, &topic, [since, site.horizon()], page)
    })
    .await
}

async fn user(State(site): Shared, args: Args) -> ApiResult {
    let (name, page) = (args.name()?, args.page(100)?);
    site.read(move |database, _| queries::user(database, &name, page)).await
}

async fn ranking(site: Shared, args: Args, query: fn(&Connection, Page) -> rusqlite::Result<Encoded>) -> ApiResult {
    let page = args.page(100)?;
    site.0.read(move |database, _| query(database, page)).await
}

async fn status(State(site): Shared) -> Json<Value> {
    let (now, is_live) = (seconds(site.topics.get().now), site.as_of == AsOf::Clock);
    Json(json!({ "now": now, "live": is_live, "synthetic": site.is_synthetic, "feeds": site.feeds.list() }))
}

async fn events(State(site): Shared, args: Args) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let next = futures_util::stream::unfold((site.posts.subscribe(), args.topic().ok()), async |(mut posts, topic)| {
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
    });
    Sse::new(next).keep_alive(KeepAlive::new().interval(http::TIMEOUT / 3))
}
