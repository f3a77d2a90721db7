//! The jobs. Each is one folder and one line of [`JOBS`], and none knows another.

pub mod command;
pub mod hotwords;
pub mod http;
pub mod pattern;
pub mod stream;
#[cfg(feature = "topology")]
pub mod topology;
#[cfg(feature = "trends")]
pub mod trends;

use std::sync::OnceLock;

use itertools::Itertools;
use serde_json::Value;

use crate::harness::{JobKind, Workload};
use crate::support::error::{Error, Result};

/// A workload that names no job has the first.
const JOBS: &[JobKind] = &[
    hotwords::JOB,
    command::JOB,
    http::JOB,
    pattern::JOB,
    stream::JOB,
    #[cfg(feature = "topology")]
    topology::JOB,
    #[cfg(feature = "trends")]
    trends::JOB,
];

/// One more job, which a test adds from outside the package.
pub static EXTRA_JOB: OnceLock<JobKind> = OnceLock::new();

fn all() -> impl Iterator<Item = &'static JobKind> {
    JOBS.iter().chain(EXTRA_JOB.get())
}

pub fn of(workload: &Workload) -> &'static JobKind {
    all().find(|job| job.name == workload.job).expect("a workload is made by its job")
}

/// The job that a file names with its key `job`.
pub fn named(name: Option<&Value>) -> Result<&'static JobKind> {
    let Some(name) = name else { return Ok(&JOBS[0]) };
    all().find(|job| name == job.name).ok_or_else(|| {
        Error::invalid(format!("the job {name} is not one of this build's: {}", all().map(|job| job.name).join(", ")))
    })
}
