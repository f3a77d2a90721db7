//! The state that the request handlers share.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rusqlite::Connection;
use serde::Serialize;
use tokio::sync::broadcast;

use crate::jobs::trends::feeds::Feeds;
use crate::jobs::trends::items::Post;
use crate::jobs::trends::store::Rankings;
use crate::jobs::trends::topics::{AsOf, SharedTopics};

/// A client that is this many posts behind misses some.
const POSTS_BUFFERED: usize = 1024;

/// How the page is offered.
#[derive(Default)]
pub struct Hosting {
    pub is_synthetic: bool,
    /// The other sites whose pages may read the API. `*` stands for all.
    pub origins: Vec<String>,
}

/// What has become of the stream of posts.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PostStream {
    #[default]
    None,
    Open,
    Ended,
}

pub struct Site {
    pub post_stream: Mutex<PostStream>,
    pub topics: SharedTopics,
    pub feeds: Feeds,
    pub past: Mutex<Option<Rankings>>,
    pub(super) path: PathBuf,
    pub(super) as_of: AsOf,
    pub(super) hosting: Hosting,
    /// A pool of idle read-only connections.
    pub(super) readers: Mutex<Vec<Connection>>,
    pub(super) posts: broadcast::Sender<Arc<Post>>,
}

impl Site {
    pub fn new(path: &Path, as_of: AsOf, hosting: Hosting) -> Self {
        Self {
            post_stream: Mutex::default(),
            topics: SharedTopics::default(),
            feeds: Feeds::default(),
            past: Mutex::default(),
            path: path.to_owned(),
            as_of,
            hosting,
            readers: Mutex::default(),
            posts: broadcast::Sender::new(POSTS_BUFFERED),
        }
    }

    pub fn publish(&self, posts: Vec<Post>) {
        for post in posts {
            // Sending fails when no client is subscribed, which is common.
            let _ = self.posts.send(Arc::new(post));
        }
    }
}
