//! The job that times any command: several side by side, or one in two trees.

mod bench;
mod metrics;
mod params;
mod printed;
mod program;
mod reported;
mod same_output;
mod settings;
mod sides;
mod suites;

pub use bench::JOB;
pub use settings::{Settings, SettingsLayer};
pub use sides::Program;
pub use suites::{Framework, Suite};
