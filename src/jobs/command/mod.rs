//! The job that times any command: several side by side, or one in two trees.

mod bench;
mod file;
mod filled;
mod framework;
mod judged;
mod metrics;
mod params;
mod printed;
mod program;
mod reported;
mod same_output;
mod selection;
mod settings;
mod sides;
mod suites;

pub use bench::JOB;
pub use file::{PROJECT_FILE, WorkloadFile};
pub use framework::Framework;
pub use settings::{Settings, SettingsLayer, SuiteSettings};
pub use sides::Program;
