//! The main job: alerts for words that occur often in a sliding window.

#[cfg(feature = "topology")]
pub mod apart;
mod checkpoint;
mod contender;
mod job;
mod metrics;
mod outside;
mod paced;
mod pass;
mod pipeline;
mod pool;
mod reference;
mod score;
mod script;
mod settings;
mod stream;
mod summary;
mod truth;
mod watch;

pub use checkpoint::{Checkpoints, Source};
pub use job::HotWords;
pub use metrics::Metrics;
pub use pipeline::{Pipeline, Rows};
pub use reference::PlainTokenizer;
pub use settings::Settings;
pub use stream::generator;
pub use summary::Summary;
pub use watch::Watch;
