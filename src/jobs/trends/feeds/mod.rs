//! Polls RSS and Atom feeds, and the comment feeds that their articles name.

mod entries;
mod fetch;
mod list;
mod sanitize;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use indexmap::IndexMap;
use serde::Serialize;

use super::items::Item;
use crate::support::error::{Error, Result};
use crate::support::notice::Notify;
use crate::support::sync::{lock, panic_to_error};
use crate::support::time::{self, SECOND, Time};
use fetch::{Validators, fetch};

pub use entries::read as read_entries;
pub use fetch::Polling;
pub use list::read_list;

const THREADS: usize = 8;
const MAX_BACKOFF: Duration = Duration::from_secs(6 * 3600);
/// A comment feed is polled for this long after its article appeared. At most `MAX_FOLLOWED` are polled at a time.
const FOLLOWED_FOR: Time = 2 * 86_400 * SECOND;
const MAX_FOLLOWED: usize = 2000;

#[derive(Clone, Serialize)]
pub struct Feed {
    url: String,
    /// For a comment feed, the URL of its article.
    article: Option<String>,
    /// `waiting`, `ok`, `unchanged` or `broken`.
    state: &'static str,
    error: Option<String>,
    failures: u32,
    #[serde(skip)]
    validators: Validators,
    /// When the feed is next polled, or None while it is being fetched.
    #[serde(skip)]
    due: Option<Instant>,
    #[serde(skip)]
    followed_until: Time,
}

impl Feed {
    fn new(url: String, article: Option<String>, followed_until: Time) -> Self {
        let (validators, due) = (Validators::default(), Some(Instant::now()));
        Self { url, article, state: "waiting", error: None, failures: 0, validators, due, followed_until }
    }
}

#[derive(Clone, Default)]
pub struct Feeds(Arc<Mutex<IndexMap<String, Feed>>>);

impl Feeds {
    pub fn list(&self) -> Vec<Feed> {
        lock(&self.0).values().cloned().collect()
    }

    /// The work of each polling thread, which ends once the receiver of `items` is dropped.
    pub fn pollers(
        &self,
        polling: &Polling,
        items: &Sender<Vec<Item>>,
        notify: &Notify,
    ) -> [impl FnOnce() -> Result<()> + use<>; THREADS] {
        lock(&self.0).extend(polling.urls.iter().map(|url| (url.clone(), Feed::new(url.clone(), None, Time::MAX))));
        std::array::from_fn(|thread| {
            let (feeds, polling, items, notify) = (self.clone(), polling.clone(), items.clone(), notify.clone());
            move || loop {
                // Half of the threads poll only the listed feeds, so that slow comment feeds cannot delay those.
                match feeds.claim(thread % 2 == 0) {
                    Some(feed) => items.send(feeds.poll(feed, &polling, &notify)).map_err(|_| Error::Stopped)?,
                    None => std::thread::sleep((polling.every / 4).min(Duration::from_millis(500))),
                }
            }
        })
    }

    /// Claims the feed that has been due longest, among either the listed feeds or the comment feeds.
    fn claim(&self, is_listed: bool) -> Option<Feed> {
        let (mut feeds, now) = (lock(&self.0), time::now());
        feeds.retain(|_, feed| feed.followed_until > now);
        let waiting = feeds
            .values_mut()
            .filter(|feed| feed.article.is_none() == is_listed && feed.due.is_some_and(|due| due <= Instant::now()));
        let feed = waiting.min_by_key(|feed| feed.due)?;
        feed.due = None;
        Some(feed.clone())
    }

    fn poll(&self, mut feed: Feed, polling: &Polling, notify: &Notify) -> Vec<Item> {
        let read = |(body, validators): (Vec<u8>, _)| {
            entries::read(&body, &feed.url, feed.article.as_deref()).map(|entries| (entries, validators))
        };
        // A panic over one feed's content breaks only that feed.
        let found = panic_to_error(|| {
            let changed = fetch(&feed.url, feed.article.is_none(), &feed.validators, polling);
            changed.and_then(|changed| changed.map(read).transpose()).map_err(Error::Invalid)
        })
        .map_err(|error| error.to_string());
        let (mut feeds, mut items) = (lock(&self.0), Vec::new());
        match found {
            Ok(None) => (feed.state, feed.error, feed.failures) = ("unchanged", None, 0),
            Ok(Some((entries, validators))) => {
                (feed.state, feed.error, feed.failures, feed.validators) = ("ok", None, 0, validators);
                for (item, comments) in entries {
                    if let (Item::Article(article), Some(url)) = (&item, comments)
                        && feeds.len() < polling.urls.len() + MAX_FOLLOWED
                    {
                        let until = article.time.unwrap_or(Time::MAX).min(time::now()) + FOLLOWED_FOR;
                        feeds.entry(url.clone()).or_insert_with(|| Feed::new(url, Some(article.url.clone()), until));
                    }
                    items.push(item);
                }
            }
            Err(error) => {
                if feed.error.as_ref() != Some(&error) {
                    notify(format!("{}: {error}", feed.url));
                }
                (feed.state, feed.error, feed.failures) = ("broken", Some(error), feed.failures + 1);
            }
        }
        let pause = polling.every.saturating_mul(1 << feed.failures.min(16)).min(MAX_BACKOFF.max(polling.every));
        feeds.insert(feed.url.clone(), Feed { due: Some(Instant::now() + pause), ..feed });
        items
    }
}
