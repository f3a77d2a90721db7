//! The job that puts an HTTP service under a load.

mod bench;
mod log;
mod mix;
mod route;
mod service;
mod settings;
mod variables;

pub use bench::JOB;
pub use settings::{Settings, SettingsLayer};
