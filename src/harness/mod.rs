//! Measures the contenders of any job, and yields plain result records.

mod budget;
mod capacity;
mod command;
mod gate;
mod load;
mod measurement;
mod pacer;
mod paired;
mod process;
mod results;
mod revision;
mod ruling;
mod slo;
mod statistics;
mod sustain;
mod timeline;
mod turns;

pub use budget::Budget;
pub use capacity::search;
pub use command::{Command, DEFAULT_TIMEOUT, Runner};
pub use gate::{Duel, Rules, gate};
pub use load::{Arrivals, Load, SLOT, Stage};
pub use measurement::{Accuracy, Entrant, Figures, Measurement, SIDES, Sample, Status, show_setting};
pub use pacer::{Pacer, Turn};
pub use paired::Verdict;
pub use process::{Finished, LAUNCHER, last_words, launch, run_measured, try_arguments};
pub use results::{Capacity, Experiment, Results};
pub use revision::{build, commit_of};
pub use ruling::{Check, Ruling};
pub use slo::Slo;
pub use sustain::Interval;
pub use turns::{Progress, measure};

use crate::error::{Error, Result};
use crate::latency::Latencies;
use crate::time::Span;
use crate::workload::Keys;

/// Entrants that share an input, and so can take turns on it.
pub type Heat = Vec<Entrant>;

pub trait Job {
    /// Every setting, defaults too, so that the run can be repeated.
    fn workload(&self) -> Keys;

    fn heats(&self) -> Vec<Heat>;

    /// Makes a heat's input and its right answer, and gives a contender for each of its entrants.
    fn prepare(&self, heat: usize) -> Result<Vec<Box<dyn Contender>>>;

    /// Each of our own contenders, as the two sides of a gate run it.
    fn duels(&self, _sides: &[Runner; 2], _timeout: Span) -> Result<Vec<Duel>> {
        Err(Error::invalid("this job cannot be gated"))
    }
}

pub trait Contender {
    /// Runs once from a fresh state, and checks the answer outside the timing.
    fn trial(&self) -> Result<Trial, Failure> {
        Err(Failure::Skipped("it needs a --load".to_owned()))
    }

    /// The same, but it takes its input from a [`Pacer`].
    fn paced(&self, _load: &Load) -> Result<Trial, Failure> {
        Err(Failure::Skipped("it reads a file at its own pace, so it cannot be given a --load".to_owned()))
    }
}

#[derive(Clone, Default)]
pub struct Trial {
    pub sample: Sample,
    pub latency: Latencies,
    pub alert_latency: Latencies,
    /// For each worker, the seconds that it spent in each phase.
    pub workers: Vec<Figures>,
    pub details: Figures,
    pub notes: Vec<String>,
}

/// Why a contender gets no figure.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Wrong(String),
    #[error("{0}")]
    Crashed(String),
    /// It cannot work with these settings.
    #[error("{0}")]
    Skipped(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(reason) => Self::Skipped(reason),
            other => Self::Crashed(other.to_string()),
        }
    }
}
