//! The result file.

use serde::{Deserialize, Serialize};

use super::statistics::{mean, median, typical_rate};
use super::{Failure, Trial};
use crate::latency::Latencies;
use crate::sys::Machine;
use crate::units::choice;
use crate::workload::Keys;

pub const FORMAT: u64 = 1;

/// Named numbers, in the order in which they are shown.
pub type Figures = indexmap::IndexMap<String, f64>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Results {
    pub format: u64,
    pub version: String,
    pub created: String,
    pub machine: Machine,
    pub workload: Keys,
    /// Of the harness, with its input and reference.
    pub peak_resident_bytes: u64,
    pub results: Vec<Measurement>,
}

impl Results {
    pub fn new(workload: Keys, results: Vec<Measurement>) -> Self {
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            created: format!("{:.0}", jiff::Timestamp::now()),
            machine: Machine::detect(),
            workload,
            peak_resident_bytes: crate::sys::peak_resident_bytes(),
            results,
        }
    }
}

/// Who is measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entrant {
    pub algo: String,
    pub engine: String,
    pub threads: Option<u64>,
    /// The other settings that the run swept over.
    pub params: Keys,
    pub budget_bytes: Option<u64>,
    #[serde(rename = "exact")]
    pub is_exact: bool,
    pub repetitions: u64,
}

impl Entrant {
    pub fn settings(&self) -> Vec<String> {
        let show = |(key, value): (&String, &serde_json::Value)| {
            format!("{key}={}", value.as_str().map_or(value.to_string(), str::to_owned))
        };
        self.params.iter().map(show).collect()
    }

    pub fn label(&self) -> String {
        let threads = self.threads.map(|threads| format!("×{threads}"));
        [format!("{}/{}", self.algo, self.engine)]
            .into_iter()
            .chain(threads)
            .chain(self.settings())
            .collect::<Vec<_>>()
            .join(" ")
    }
}

choice! {
    Status { Ok = "ok", Wrong = "wrong", Crashed = "crashed", Skipped = "skipped" }
}

/// Over (tick, word) pairs. The errors are means over the truly hot pairs that were reported.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Accuracy {
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
    pub relative_error: f64,
    pub absolute_error: f64,
}

/// One trial's raw figures.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub tweets: u64,
    pub words: u64,
    pub memory_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resident_bytes: Option<u64>,
    #[serde(flatten)]
    pub accuracy: Option<Accuracy>,
}

/// One contender's result. Unless its status is `ok`, it has no figures.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub entrant: Entrant,
    pub status: Status,
    /// Warnings, or why there are no figures.
    pub notes: Vec<String>,
    pub tweets_per_second: Option<f64>,
    pub tweets_per_second_interval: Option<[f64; 2]>,
    pub words_per_second: Option<f64>,
    pub cpu_seconds: Option<f64>,
    pub latency_p50_ms: Option<f64>,
    pub latency_p99_ms: Option<f64>,
    pub latency_p999_ms: Option<f64>,
    pub memory_bytes: Option<u64>,
    /// Known only for a contender that has a process to itself.
    pub resident_bytes: Option<u64>,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
    pub relative_error: Option<f64>,
    pub absolute_error: Option<f64>,
    /// The median over trials of each figure that is particular to the job.
    pub details: Figures,
    /// From the trial whose time is the median.
    pub workers: Vec<Figures>,
    pub latency_histogram: Latencies,
    pub samples: Vec<Sample>,
}

impl Measurement {
    pub fn new(entrant: Entrant, outcome: Result<Vec<Trial>, Failure>) -> Self {
        let (status, mut notes, trials) = match outcome {
            Ok(trials) => (Status::Ok, Vec::new(), trials),
            Err(Failure::Wrong(reason)) => (Status::Wrong, vec![reason], Vec::new()),
            Err(Failure::Crashed(reason)) => (Status::Crashed, vec![reason], Vec::new()),
            Err(Failure::Skipped(reason)) => (Status::Skipped, vec![reason], Vec::new()),
        };
        let mut latency = Latencies::default();
        for trial in &trials {
            latency.merge(&trial.latency);
            notes.extend(trial.notes.iter().filter(|note| !notes.contains(note)).cloned().collect::<Vec<_>>());
        }
        let each = |figure: &dyn Fn(&Trial) -> Option<f64>| trials.iter().filter_map(figure).collect::<Vec<_>>();
        let per_second = |count: fn(&Sample) -> u64| {
            typical_rate(&each(&|trial| Some(count(&trial.sample) as f64 / trial.sample.seconds)))
        };
        let accuracy = |part: fn(Accuracy) -> f64| {
            Some(mean(&each(&|trial| trial.sample.accuracy.map(part)))).filter(|mean| !mean.is_nan())
        };
        let mut by_time: Vec<_> = trials.iter().collect();
        by_time.sort_by(|a, b| a.sample.seconds.total_cmp(&b.sample.seconds));
        let names = trials.iter().flat_map(|trial| trial.details.keys());
        let tweets = per_second(|sample| sample.tweets);
        Self {
            entrant,
            status,
            notes,
            tweets_per_second: tweets.map(|(typical, _)| typical),
            tweets_per_second_interval: tweets.and_then(|(_, interval)| interval),
            words_per_second: per_second(|sample| sample.words).map(|(typical, _)| typical),
            cpu_seconds: median(&each(&|trial| Some(trial.sample.cpu_seconds))),
            latency_p50_ms: latency.milliseconds_at(50.0),
            latency_p99_ms: latency.milliseconds_at(99.0),
            latency_p999_ms: latency.milliseconds_at(99.9),
            memory_bytes: trials.iter().filter_map(|trial| trial.sample.memory_bytes).max(),
            resident_bytes: trials.iter().filter_map(|trial| trial.sample.resident_bytes).max(),
            precision: accuracy(|accuracy| accuracy.precision),
            recall: accuracy(|accuracy| accuracy.recall),
            f1: accuracy(|accuracy| accuracy.f1),
            relative_error: accuracy(|accuracy| accuracy.relative_error),
            absolute_error: accuracy(|accuracy| accuracy.absolute_error),
            details: names
                .filter_map(|name| Some((name.clone(), median(&each(&|trial| trial.details.get(name).copied()))?)))
                .collect(),
            workers: by_time.get(by_time.len() / 2).map(|trial| trial.workers.clone()).unwrap_or_default(),
            latency_histogram: latency,
            samples: trials.into_iter().map(|trial| trial.sample).collect(),
        }
    }
}
