//! Where a server listens, and the HTTP server.

use std::net::TcpListener;

use axum::serve::ListenerExt;
use tokio::runtime::Runtime;

use super::error::{Context, Result};

/// A port alone, or after a colon, means loopback.
pub fn listen(address: &str) -> Result<TcpListener> {
    match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) if !address.starts_with("::") => TcpListener::bind(("127.0.0.1", port)),
        _ => TcpListener::bind(address),
    }
    .context(format_args!("listening on {address}"))
}

/// Serves `router` until the runtime is dropped. Handlers may block on at most `blocking_threads` threads.
pub fn serve_http(listener: TcpListener, router: axum::Router, blocking_threads: usize) -> Result<Runtime> {
    let start = || {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(2).max_blocking_threads(blocking_threads).enable_all().build()?;
        listener.set_nonblocking(true)?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        runtime.spawn(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).into_future());
        Ok(runtime)
    };
    start().context("starting the server")
}
