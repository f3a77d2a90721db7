//! The library's public face. All of it is promised, so it wraps the internals and never exposes them.

mod counter;
mod error;
mod watcher;

pub use counter::{Counter, Spec, register};
pub use error::Error;
pub use watcher::{Alert, Summary, Tokenizer, Watcher};
