//! News topics, with their comments and live posts.

mod feeds;
mod items;
mod job;
mod service;
mod store;
mod synthetic;
mod topics;
mod web;

pub use feeds::{Polling, read_list};
pub use items::Kind;
pub use job::{Settings, Trends};
pub use service::{Service, import};
pub use store::Policy;
pub use synthetic::keep_feeding;
pub use topics::AsOf;

pub const JOB: &str = "trends";
