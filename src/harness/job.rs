//! What the harness asks of a job.

use super::{Case, Contender, Experiment, LiveFigures, Measurement, Metrics, Runner, Workload};
use crate::settings::{Keys, Layer};
use crate::support::error::{Error, Result};
use crate::support::notice::Notify;
use crate::support::time::Micros;

type Build = fn(&Workload, Experiment, Notify) -> Result<Box<dyn Job>>;

/// A job's entry in the list of jobs.
pub struct JobKind {
    /// A workload names it with the key `job`.
    pub name: &'static str,
    /// Gives an empty layer of its settings.
    pub settings: fn() -> Box<dyn Layer>,
    pub metrics: fn() -> Metrics,
    pub build: Build,
}

impl JobKind {
    /// A workload of this job that sets nothing yet.
    pub fn workload(&self) -> Workload {
        Workload::new(self.name, (self.settings)(), (self.metrics)())
    }

    /// Gives the lists of a stored workload their usual spelling, so that two files can be compared. Format 1 has them
    /// as they were typed.
    pub fn respell(&self, stored: &mut Keys) {
        let mut layer = (self.settings)();
        for (key, list) in stored.iter_mut().filter(|(_, value)| value.is_array()) {
            if let Ok((field, slot)) = layer.slot_mut(key)
                && slot.read_value(&field, list.clone()).is_ok()
                && slot.count() > 1
            {
                *list = slot.to_value();
            }
        }
    }
}

/// A job, with the cases of one workload.
pub trait Job {
    /// Every setting, defaults too, so that the run can be repeated.
    fn workload(&self) -> Keys;

    /// The job's metrics, with any that this workload adds.
    fn metrics(&self, declared: &Metrics) -> Metrics {
        declared.clone()
    }

    /// The cases of a group share an input, and run on it in interleaved rounds.
    fn groups(&self) -> Vec<Vec<Case>>;

    /// Makes a group's input and its expected answer, and gives a contender for each of its cases.
    fn prepare(&self, group: usize) -> Result<Vec<Box<dyn Contender>>>;

    /// Each case, as the two sides of a gate run it.
    fn comparisons(&self, _sides: &[Runner; 2], _timeout: Micros) -> Result<Vec<Comparison>> {
        Err(Error::invalid("this job cannot be gated"))
    }

    /// The sentences with which `compare` ends.
    fn advise(&self, _results: &[Measurement]) -> Vec<String> {
        Vec::new()
    }
}

/// One case on both sides of a gate, the base first.
pub struct Comparison {
    pub case: Case,
    /// These give the same figures on every run, for the metrics that are gated once.
    /// A side that lacks the contender skips it.
    pub repeatable: [Box<dyn Contender>; 2],
    pub timed: [Box<dyn Contender>; 2],
}

pub trait Progress {
    /// `done` of `total` steps are over, and `next` describes what starts now.
    fn advance(&self, done: u64, total: u64, next: &str);

    /// Where a paced trial is to put its figures while it runs, if anyone looks at them.
    fn live_figures(&self) -> Option<LiveFigures> {
        None
    }
}
