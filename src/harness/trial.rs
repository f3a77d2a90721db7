//! One run of a contender, and what it measured.

use serde::{Deserialize, Serialize};

use super::load::sustain::LoadSample;
use super::metric::{Aggregate, Figures, Metric};
use super::standard::{CPU_SECONDS, ITEMS, WALL_SECONDS};
use super::stats::pairs::TimeParts;
use crate::settings::keys_of;
use crate::support::error::Error;
use crate::support::latency::Latencies;

/// A runtime's own threads add a little CPU time to a program that has one.
const MAX_SERIAL_CORES: f64 = 1.1;
/// A process has used up to this much CPU time before its clock starts.
pub const START_SECONDS: f64 = 0.002;

/// The part of a trial that the result file keeps as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// The trial's value for each of the job's metrics that it has, and the number of items.
    pub figures: Figures,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load: Option<LoadSample>,
    /// Each point is the seconds since the start, and the rows written by then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub progress: Vec<[f64; 2]>,
}

impl Sample {
    pub fn figure(&self, key: &str) -> Option<f64> {
        match key {
            WALL_SECONDS => Some(self.seconds),
            CPU_SECONDS => Some(self.cpu_seconds),
            _ => self.figures.get(key).copied(),
        }
    }

    /// What this trial alone gives for a metric.
    pub fn of(&self, metric: &Metric) -> Option<f64> {
        match (&metric.aggregate, &self.load) {
            (Aggregate::PerSecond(key), _) => Some(self.figure(key)? / self.seconds),
            (Aggregate::Latency(percentile), Some(load)) => {
                let mut all = Latencies::coarse();
                for interval in load.measured() {
                    all.merge(&interval.latency_histogram.decode().ok()?);
                }
                all.milliseconds_at(*percentile)
            }
            _ => self.figure(&metric.key),
        }
    }

    pub fn items(&self) -> f64 {
        self.figure(ITEMS).unwrap_or(0.0)
    }
}

#[derive(Clone, Default)]
pub struct Trial {
    pub sample: Sample,
    pub latency: Latencies,
    pub alert_latency: Latencies,
    /// For each worker, the seconds that it spent in each phase.
    pub workers: Vec<Figures>,
    pub notes: Vec<String>,
    /// How long its process waited for a core, if that is known.
    pub queued_seconds: Option<f64>,
}

impl Trial {
    pub fn new(items: u64, seconds: f64) -> Self {
        let sample = Sample { seconds, ..Sample::default() };
        Self { sample, ..Self::default() }.with(ITEMS, items as f64)
    }

    /// Records the figure of a metric, if there is one.
    pub fn with(mut self, key: &str, figure: impl Into<Option<f64>>) -> Self {
        if let Some(figure) = figure.into() {
            self.sample.figures.insert(key.to_owned(), figure);
        }
        self
    }

    /// The CPU time in a metric that is a time.
    pub fn cpu_time(&self, metric: &Metric) -> Option<f64> {
        self.sample.figure(metric.cpu_key.as_ref()?)
    }

    pub fn time_parts(&self, metric: &Metric) -> Option<TimeParts> {
        let cpu = self.cpu_time(metric)?;
        let queued = self.queued_seconds.filter(|_| metric.key == WALL_SECONDS);
        Some(TimeParts { cpu, waiting: self.sample.figure(&metric.key)? - cpu, queued })
    }

    /// Whether the work behind a time used several cores at once. On one core it would be other work.
    pub fn is_parallel(&self, metric: &Metric) -> bool {
        let Some(cpu) = self.cpu_time(metric) else { return false };
        if metric.cpu_key.as_deref() == Some(CPU_SECONDS) {
            return cpu - START_SECONDS > MAX_SERIAL_CORES * self.sample.seconds;
        }
        self.sample.figure(&metric.key).is_some_and(|time| cpu > MAX_SERIAL_CORES * time)
    }

    /// Records each numeric field of a struct as the figure of the metric with that key.
    pub fn with_fields(mut self, fields: &impl Serialize) -> Self {
        self.sample.figures.extend(figures_of(fields));
        self
    }
}

pub fn figures_of(fields: &impl Serialize) -> Figures {
    keys_of(fields).into_iter().filter_map(|(key, value)| Some((key, value.as_f64()?))).collect()
}

/// Why a contender gets no figure.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Wrong(String),
    #[error("{0}")]
    Crashed(String),
    /// The contender cannot work with these settings.
    #[error("{0}")]
    Skipped(String),
}

impl Failure {
    /// The same kind of failure, with its reason in other words.
    pub fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        let (Self::Wrong(reason) | Self::Crashed(reason) | Self::Skipped(reason)) = &mut self;
        *reason = reword(reason);
        self
    }

    pub(super) fn no_engine() -> Self {
        Self::Skipped("this job has no engine of its own: give it a command".to_owned())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(reason) => Self::Skipped(reason),
            other => Self::Crashed(other.to_string()),
        }
    }
}
