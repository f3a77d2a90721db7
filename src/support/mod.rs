//! Small parts that every other folder uses.

pub mod child;
pub mod error;
pub mod escape;
pub mod files;
pub mod hash;
pub mod http;
pub mod huge_pages;
pub mod interrupt;
pub mod latency;
pub mod listen;
pub mod machine;
pub mod notice;
pub mod number;
pub mod os;
pub mod placeholders;
pub mod secrets;
pub mod simd;
pub mod snapshot;
pub mod sync;
pub mod time;
pub mod units;
pub mod web_client;
