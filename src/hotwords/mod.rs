//! The main job: alerts for words that occur often in a sliding window.

mod contender;
mod job;
mod outside;
mod paced;
mod pipeline;
mod pool;
mod reference;
mod score;
mod script;
mod settings;
mod stream;
mod summary;
mod truth;

pub use job::HotWords;
pub use outside::{Command, Runner};
pub use pipeline::{Pipeline, Rows};
pub use reference::PlainTokenizer;
pub use settings::Settings;
pub use stream::generator;
pub use summary::Summary;
