//! The list of jobs. A workload names its own with the key `job`.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::harness::{Experiment, Job};
use crate::notice::Notify;
use crate::workload::{AnyJob, Keys, Schema, Workload, only_one};
use crate::{hotwords, pattern};

type Build = fn(&Workload, Experiment, Notify) -> Result<Box<dyn Job>>;

pub struct JobKind {
    pub name: &'static str,
    pub load: fn(&str) -> Result<Workload>,
    pub from_keys: fn(Keys) -> Result<Workload, String>,
    pub apply_flags: fn(&mut Workload, Keys) -> Result<()>,
    pub files: fn(&Workload) -> Vec<PathBuf>,
    pub build: Build,
}

const fn kind<S: Schema>(name: &'static str, build: Build) -> JobKind {
    JobKind {
        name,
        load: Workload::load::<S>,
        from_keys: Workload::from_keys::<S>,
        apply_flags: Workload::apply_flags::<S>,
        files: Workload::files::<S>,
        build,
    }
}

/// The first is that of a workload that names none.
pub const JOBS: &[JobKind] = &[
    kind::<hotwords::Settings>("hot-words", |workload, experiment, notify| {
        Ok(Box::new(hotwords::HotWords::new(workload, experiment, notify)?))
    }),
    kind::<pattern::Settings>(pattern::JOB, |workload, _, notify| {
        Ok(Box::new(pattern::Patterns::new(workload, notify)?))
    }),
    #[cfg(feature = "topology")]
    kind::<crate::topology::Settings>(crate::topology::JOB, |workload, _, _| {
        Ok(Box::new(crate::topology::Faults::new(workload)?))
    }),
    #[cfg(feature = "trends")]
    kind::<crate::trends::Settings>(crate::trends::JOB, |workload, _, _| {
        Ok(Box::new(crate::trends::Trends::new(workload)?))
    }),
];

pub fn job_of(keys: &Keys) -> Result<&'static JobKind> {
    let Some(name) = keys.get("job") else { return Ok(&JOBS[0]) };
    let known = || JOBS.iter().map(|job| job.name).collect::<Vec<_>>().join(", ");
    JOBS.iter()
        .find(|job| name == job.name)
        .ok_or_else(|| Error::invalid(format!("the job {name} is not one of this build's: {}", known())))
}

pub fn load(source: &str) -> Result<Workload> {
    if crate::input::format_of_name(source).is_some() {
        return Err(Error::invalid(format!("{source} is not a workload: to measure on a file, name it with --input")));
    }
    (job_of(&Workload::load::<AnyJob>(source)?.keys)?.load)(source)
}

/// A key that means the same to all jobs, and is never swept over.
pub fn setting<T: serde::de::DeserializeOwned>(workload: &Workload, key: &str) -> Result<Option<T>> {
    workload.keys.get(key).map(|value| T::deserialize(value).map_err(|_| only_one(key))).transpose()
}
