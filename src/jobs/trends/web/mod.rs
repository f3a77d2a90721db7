//! The read-only JSON API, and the page that uses it.

mod routes;
mod site;

use std::net::TcpListener;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use crate::support::error::Result;
use crate::support::http::serve_http;

pub use site::{Hosting, PostStream, Site};

const READERS: usize = 8;
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'";

async fn add_security_headers(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Lets the pages of the allowed origins read the API.
async fn share(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let is_allowed = |origin: &&HeaderValue| site.hosting.origins.iter().any(|own| own == "*" || **origin == own[..]);
    let origin = request.headers().get(header::ORIGIN).filter(is_allowed).cloned();
    let is_preflight = request.method() == Method::OPTIONS && origin.is_some();
    let mut response = if is_preflight {
        (StatusCode::NO_CONTENT, [(header::ACCESS_CONTROL_ALLOW_HEADERS, "*")]).into_response()
    } else {
        next.run(request).await
    };
    response.headers_mut().insert(header::VARY, HeaderValue::from_static("Origin"));
    response.headers_mut().extend(origin.map(|origin| (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    response
}

/// Starts the server, which runs until the returned runtime is dropped.
pub fn serve(listener: TcpListener, site: Arc<Site>) -> Result<tokio::runtime::Runtime> {
    let file =
        |kind: &'static str, text: &'static str| get(move || async move { ([(header::CONTENT_TYPE, kind)], text) });
    let script = |text| file("text/javascript; charset=utf-8", text);
    let router = routes::under("")
        .merge(routes::under(routes::FLOCKING))
        .route("/", file("text/html; charset=utf-8", include_str!("page.html")))
        .route("/page.css", file("text/css", include_str!("page.css")))
        .route("/dom.js", script(include_str!("dom.js")))
        .route("/view.js", script(include_str!("view.js")))
        .route("/page.js", script(include_str!("page.js")))
        .layer(middleware::from_fn_with_state(site.clone(), share))
        .layer(middleware::from_fn(add_security_headers))
        .with_state(site);
    serve_http(listener, router, READERS)
}
