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

pub use job::HotWords;
pub use pipeline::{Pipeline, Rows, Summary};
pub use reference::PlainTokenizer;
pub use settings::Settings;
pub use stream::generator;
