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
use itertools::Itertools;
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;

use super::site::Site;
use crate::jobs::trends::items::Kind;
use crate::jobs::trends::store::queries::{self, Encoded, Page, seconds};
use crate::jobs::trends::store::{Rankings, open_reader};
use crate::jobs::trends::topics::{AsOf, PERIODS, Topic, splitter, stem};
use crate::support::http;
use crate::support::sync::lock;
use crate::support::time::Time;

const MAX_LIMIT: u32 = 1000;
/// The same routes are also under this, in the shapes of FlockingComments.
pub const FLOCKING: &str = "/flocking";

type ApiError = (StatusCode, Json<Value>);
type ApiResult<T = Encoded> = Result<Json<T>, ApiError>;
type Shared = State<Arc<Site>>;

/// The arguments in a request's query string.
#[derive(Deserialize)]
struct Args {
    req: Option<String>,
    org: Option<String>,
    sort: Option<String>,
    /// Milliseconds back from now. For FlockingComments it is a Unix time in milliseconds.
    #[serde(rename = "timestampBack")]
    milliseconds_back: Option<u64>,
    #[serde(skip)]
    is_flocking: bool,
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
        let Query(args) = Query::try_from_uri(&parts.uri).map_err(|error| api_error(error.status(), error))?;
        Ok(Self { is_flocking: parts.uri.path().starts_with(FLOCKING), ..args })
    }
}

impl Args {
    fn page(&self, site: &Site, default_limit: u32) -> Result<Page, ApiError> {
        let is_by_likes = match self.sort.as_deref() {
            None | Some("newest") => false,
            Some("likes") => true,
            Some(_) => return Err(api_error(StatusCode::BAD_REQUEST, "sort is newest or likes")),
        };
        let offset = self.offset.into();
        let now = site.horizon();
        let is_flocking = self.is_flocking;
        match self.limit.unwrap_or(default_limit) {
            limit @ ..=MAX_LIMIT => Ok(Page { limit: limit.into(), offset, now, is_by_likes, is_flocking }),
            _ => Err(api_error(StatusCode::BAD_REQUEST, format!("limit is at most {MAX_LIMIT}"))),
        }
    }

    fn org(&self) -> String {
        self.org.as_deref().unwrap_or_default().to_ascii_lowercase()
    }

    fn name(&self) -> Result<String, ApiError> {
        self.req.clone().ok_or_else(|| api_error(StatusCode::BAD_REQUEST, "say what is asked for, with ?req="))
    }

    /// The requested topic, normalised by the tokeniser, so that `Syria` finds `syria`.
    fn topic(&self) -> Result<String, ApiError> {
        Ok(splitter().words_of(&self.name()?).iter().map(|word| stem(word)).join(" "))
    }

    fn topics<T: serde::Serialize>(&self, site: &Site, show: impl Fn(&Topic) -> T) -> ApiResult<Value> {
        let name = self.name()?;
        let Page { limit, offset, .. } = self.page(site, MAX_LIMIT)?;
        let period = PERIODS.iter().position(|(known, ..)| known.eq_ignore_ascii_case(&name));
        let period = period
            .ok_or_else(|| api_error(StatusCode::BAD_REQUEST, "req is topics1h, topics12h, topicsalltime or rising"))?;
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
        let answer = result.await.map_err(|error| failed(error.to_string()))?;
        answer.map(Json).map_err(|error| failed(error.to_string()))
    }
}

pub fn under(prefix: &str) -> Router<Arc<Site>> {
    let routes = [
        ("topics", get(async |State(site): Shared, args: Args| args.topics(&site, |topic| topic.word.clone()))),
        ("trends", get(async |State(site): Shared, args: Args| args.topics(&site, |topic| json!(topic)))),
        ("comments", get(comments)),
        ("tweets", get(posts)),
        ("user", get(user)),
        (
            "user_likes",
            get(async |site: Shared, args: Args| ranking(site, args, queries::most_liked, |past| &past.users).await),
        ),
        ("spam", get(async |site: Shared, args: Args| ranking(site, args, queries::spam, |past| &past.spam).await)),
        ("search", get(search)),
        ("status", get(status)),
        ("events", get(events)),
    ];
    routes.into_iter().fold(Router::new(), |router, (name, route)| router.route(&format!("{prefix}/{name}"), route))
}

async fn comments(State(site): Shared, args: Args) -> ApiResult {
    let (key, default_limit, query): (_, _, fn(&Connection, &str, Page) -> _) = match &*args.org() {
        "flat" => (args.topic()?, 100, queries::comments),
        "thread" => (args.name()?, 100, queries::comments_on),
        _ => (args.topic()?, 20, queries::articles),
    };
    let page = args.page(&site, default_limit)?;
    site.read(move |database, _| query(database, &key, page)).await
}

async fn posts(State(site): Shared, args: Args) -> ApiResult {
    let topic = args.topic()?;
    let page = args.page(&site, 100)?;
    site.read(move |database, site| {
        let since = match args.milliseconds_back.map(|given| given.saturating_mul(1000)) {
            None => 0,
            Some(last) if args.is_flocking => 1000i64.saturating_add_unsigned(last),
            Some(back) => site.as_of.now(database)?.saturating_sub_unsigned(back),
        };
        queries::posts(database, &topic, since, page)
    })
    .await
}

async fn user(State(site): Shared, args: Args) -> ApiResult {
    let name = args.name()?;
    let page = args.page(&site, 100)?;
    site.read(move |database, _| queries::user(database, &name, page)).await
}

async fn search(State(site): Shared, args: Args) -> ApiResult {
    let kind = match &*args.org() {
        "" | "comments" => Kind::Comments,
        "articles" => Kind::Articles,
        "tweets" => Kind::Posts,
        _ => return Err(api_error(StatusCode::BAD_REQUEST, "org is comments, articles or tweets")),
    };
    let words = args.name()?;
    let page = args.page(&site, 20)?;
    site.read(move |database, _| queries::search(database, kind, &words, page)).await
}

async fn ranking(
    State(site): Shared,
    args: Args,
    query: fn(&Connection, Page) -> rusqlite::Result<Encoded>,
    of_past: fn(&Rankings) -> &[Value],
) -> ApiResult {
    let page = args.page(&site, 100)?;
    site.read(move |database, site| {
        if let Some(past) = &*lock(&site.past) {
            return queries::encode(
                &of_past(past).iter().skip(page.offset as usize).take(page.limit as usize).collect_vec(),
            );
        }
        query(database, page)
    })
    .await
}

async fn status(State(site): Shared) -> Json<Value> {
    let topics = site.topics.get();
    let is_live = site.as_of == AsOf::Clock;
    Json(json!({
        "now": seconds(topics.now), "live": is_live, "empty": topics.is_empty, "synthetic": site.hosting.is_synthetic,
        "posts": *lock(&site.post_stream), "feeds": site.feeds.list(),
    }))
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
