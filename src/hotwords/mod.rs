//! The main job: alerts for words that occur often in a sliding window.

mod contender;
mod job;
mod outside;
mod pipeline;
mod reference;
mod score;
mod settings;
mod stream;

pub use job::HotWords;
pub use pipeline::{Pipeline, Rows, Summary};
pub use reference::PlainTokenizer;
pub use settings::Settings;
pub use stream::generator;
