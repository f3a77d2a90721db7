//! JSON events: how they are wrapped, which of their fields are read, and the parsers.

mod choose;
mod events;
mod lists;
mod outline;
mod parse;
mod paths;
mod pick;
mod scan;
mod shape;

pub use choose::{find_paths, is_object};
pub use events::{Wrapping, data_of, document_start, ends_event};
pub use parse::parse;
pub use paths::JsonPaths;
pub use pick::values_at;
