//! The read-only JSON API, and the page that uses it.

mod routes;

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use rusqlite::Connection;
use tokio::sync::broadcast;

use super::AsOf;
use super::feeds::Feeds;
use super::items::Post;
use super::topics::Current;

/// A client that is this many posts behind misses some.
const POSTS_BUFFERED: usize = 1024;
const READERS: usize = 8;
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'";

pub struct Site {
    pub topics: Current,
    pub feeds: Feeds,
    path: PathBuf,
    as_of: AsOf,
    is_synthetic: bool,
    is_local: bool,
    readers: Mutex<Vec<Connection>>,
    posts: broadcast::Sender<Arc<Post>>,
}

impl Site {
    pub fn new(path: &Path, as_of: AsOf, is_synthetic: bool, is_local: bool) -> Self {
        let (topics, feeds, readers, posts) =
            (Current::default(), Feeds::default(), Mutex::default(), broadcast::Sender::new(POSTS_BUFFERED));
        Self { topics, feeds, path: path.to_owned(), as_of, is_synthetic, is_local, readers, posts }
    }

    pub fn announce(&self, posts: Vec<Post>) {
        // Often nobody listens.
        posts.into_iter().for_each(|post| drop(self.posts.send(Arc::new(post))));
    }
}

/// Another site's page could point its own name at this machine, and so read a server that is meant for it alone.
async fn guard(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let host = request
        .headers()
        .get(header::HOST)
        .and_then(|host| host.to_str().ok()?.parse::<axum::http::uri::Authority>().ok());
    let is_own = |name: &str| name == "localhost" || name.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok();
    if site.is_local && host.is_some_and(|host| !is_own(host.host())) {
        return (StatusCode::FORBIDDEN, "call this server localhost, or by its address\n").into_response();
    }
    let mut response = next.run(request).await;
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// It serves for as long as the runtime is kept.
pub fn serve(listener: TcpListener, site: Arc<Site>) -> std::io::Result<tokio::runtime::Runtime> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .max_blocking_threads(READERS)
        .enable_all()
        .build()?;
    let file =
        |kind: &'static str, text: &'static str| get(move || async move { ([(header::CONTENT_TYPE, kind)], text) });
    let router = routes::all()
        .route("/", file("text/html; charset=utf-8", include_str!("page.html")))
        .route("/page.css", file("text/css", include_str!("page.css")))
        .route("/page.js", file("text/javascript; charset=utf-8", include_str!("page.js")))
        .layer(middleware::from_fn_with_state(site.clone(), guard))
        .with_state(site);
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    runtime.spawn(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).into_future());
    Ok(runtime)
}
