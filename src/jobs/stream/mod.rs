//! The job that replays a file's records to any stream job of the user's, and holds its rows against a reference.

mod bench;
mod check;
mod matching;
mod partitions;
mod records;
mod replay;
mod row;
mod separator;
mod settings;

pub use bench::JOB;
pub use settings::Settings;
