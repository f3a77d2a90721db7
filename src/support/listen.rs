//! Where a server listens.

use std::net::TcpListener;

use super::error::{Context, Result};

/// A port alone, or after a colon, means loopback.
pub fn listen(address: &str) -> Result<TcpListener> {
    match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) if !address.starts_with("::") => TcpListener::bind(("127.0.0.1", port)),
        _ => TcpListener::bind(address),
    }
    .context(format_args!("listening on {address}"))
}
