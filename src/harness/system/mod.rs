//! Puts an outside system under a load: starts it, feeds it by the clock, collects its rows, and stops it.

pub mod answers;
mod collector;
mod connect;
pub mod endpoint;
mod inlet;
pub mod observed;
mod outlet;
mod ports;
pub mod running;
mod sender;
pub mod spool;
pub mod stream;
pub mod tally;
pub mod trial;
mod usage;
mod watcher;
