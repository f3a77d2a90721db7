//! One contender's result, and how it is drawn from its trials.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::statistics::{interval, mean, median, typical_rate};
use super::sustain::{LoadResult, LoadSample};
use super::{Budget, Failure, Load, Trial};
use crate::latency::Latencies;
use crate::units::choice;
use crate::workload::Keys;

/// Named numbers, in the order in which they are shown.
pub type Figures = IndexMap<String, f64>;

/// The values of the setting `side` in a gate's results.
pub const SIDES: [&str; 2] = ["base", "head"];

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
    /// What `tweets_per_second` counts, if not tweets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// With none, it runs as fast as it can.
    #[serde(skip)]
    pub load: Option<Load>,
    #[serde(skip)]
    pub budget: Option<Budget>,
}

/// `key=value`, for people.
pub fn show_setting((key, value): (&String, &serde_json::Value)) -> String {
    format!("{key}={}", value.as_str().map_or(value.to_string(), str::to_owned))
}

impl Entrant {
    pub fn settings(&self) -> Vec<String> {
        self.params.iter().map(show_setting).collect()
    }

    pub fn label(&self) -> String {
        self.label_without(&[])
    }

    /// The label that it shares with the entrants that differ from it only in these settings.
    pub fn label_without(&self, keys: &[&str]) -> String {
        let threads = self.threads.filter(|_| !keys.contains(&"threads")).map(|threads| format!("×{threads}"));
        let settings = self.params.iter().filter(|(key, _)| !keys.contains(&key.as_str())).map(show_setting);
        [format!("{}/{}", self.algo, self.engine)].into_iter().chain(threads).chain(settings).join(" ")
    }

    pub fn is_base(&self) -> bool {
        self.params.get("side").is_some_and(|side| side == SIDES[0])
    }

    /// Whether it only marks the speed that no contender can pass.
    pub fn is_limit(&self) -> bool {
        self.engine == "limit"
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
    /// Runs of ticks in which a word is truly hot.
    #[serde(default)]
    pub episodes: u64,
    #[serde(default)]
    pub missed_episodes: u64,
    #[serde(default)]
    pub false_episodes: u64,
    /// None if no bound is stated.
    pub bound_breaches: Option<u64>,
    pub burst_delay_seconds: Option<f64>,
    pub missed_bursts: Option<u64>,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load: Option<LoadSample>,
    /// Seconds from the start, and the rows written by then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub progress: Vec<[f64; 2]>,
}

/// One contender's result. Unless its status is `ok`, it has no figures.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub entrant: Entrant,
    pub status: Status,
    /// Warnings, or why there are no figures.
    pub notes: Vec<String>,
    /// Each limit of the workload's budget that it broke.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub over_budget: Vec<String>,
    pub tweets_per_second: Option<f64>,
    pub tweets_per_second_interval: Option<[f64; 2]>,
    pub words_per_second: Option<f64>,
    pub cpu_seconds: Option<f64>,
    pub latency_p50_ms: Option<f64>,
    pub latency_p99_ms: Option<f64>,
    pub latency_p999_ms: Option<f64>,
    pub latency_p9999_ms: Option<f64>,
    pub latency_max_ms: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load: Option<LoadResult>,
    pub memory_bytes: Option<u64>,
    /// Known only for a contender that has a process to itself.
    pub resident_bytes: Option<u64>,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
    pub relative_error: Option<f64>,
    pub absolute_error: Option<f64>,
    pub episodes: Option<f64>,
    pub missed_episodes: Option<f64>,
    pub false_episodes: Option<f64>,
    pub bound_breaches: Option<f64>,
    pub burst_delay_seconds: Option<f64>,
    pub missed_bursts: Option<f64>,
    /// The figures from `precision` on are means over trials, and these are their 95% intervals.
    #[serde(default)]
    pub intervals: IndexMap<String, [f64; 2]>,
    /// The median over trials of each figure that is particular to the job.
    pub details: Figures,
    /// From the trial whose time is the median.
    pub workers: Vec<Figures>,
    pub latency_histogram: Latencies,
    pub samples: Vec<Sample>,
}

impl Measurement {
    /// Whether it was paced, and sustained its load.
    pub fn holds(&self) -> bool {
        self.load.as_ref().is_some_and(|load| load.holds)
    }

    /// Why it did not sustain its load.
    pub fn fault(&self) -> Option<&str> {
        self.load.as_ref()?.fault.as_deref()
    }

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
        let mut intervals = IndexMap::new();
        let mut accuracy = |name: &str, most: f64, part: fn(Accuracy) -> Option<f64>| {
            let values = each(&|trial| trial.sample.accuracy.and_then(part));
            intervals.extend(interval(&values).map(|ends| (name.to_owned(), ends.map(|end| end.clamp(0.0, most)))));
            (!values.is_empty()).then(|| mean(&values))
        };
        let mut by_time: Vec<_> = trials.iter().collect();
        by_time.sort_by(|a, b| a.sample.seconds.total_cmp(&b.sample.seconds));
        let names = trials.iter().flat_map(|trial| trial.details.keys());
        let tweets = per_second(|sample| sample.tweets);
        let has_words = entrant.unit.is_none();
        let mut measurement = Self {
            over_budget: Vec::new(),
            load: entrant.load.as_ref().and_then(|load| LoadResult::new(load, &trials, &latency)),
            entrant,
            status,
            notes,
            tweets_per_second: tweets.map(|(typical, _)| typical),
            tweets_per_second_interval: tweets.and_then(|(_, interval)| interval),
            words_per_second: per_second(|sample| sample.words).map(|(typical, _)| typical).filter(|_| has_words),
            cpu_seconds: median(&each(&|trial| Some(trial.sample.cpu_seconds))),
            latency_p50_ms: latency.milliseconds_at(50.0),
            latency_p99_ms: latency.milliseconds_at(99.0),
            latency_p999_ms: latency.milliseconds_at(99.9),
            latency_p9999_ms: latency.milliseconds_at(99.99),
            latency_max_ms: latency.milliseconds_at(100.0),
            memory_bytes: trials.iter().filter_map(|trial| trial.sample.memory_bytes).max(),
            resident_bytes: trials.iter().filter_map(|trial| trial.sample.resident_bytes).max(),
            precision: accuracy("precision", 1.0, |found| Some(found.precision)),
            recall: accuracy("recall", 1.0, |found| Some(found.recall)),
            f1: accuracy("f1", 1.0, |found| Some(found.f1)),
            relative_error: accuracy("relative_error", f64::MAX, |found| Some(found.relative_error)),
            absolute_error: accuracy("absolute_error", f64::MAX, |found| Some(found.absolute_error)),
            episodes: accuracy("episodes", f64::MAX, |found| Some(found.episodes as f64)),
            missed_episodes: accuracy("missed_episodes", f64::MAX, |found| Some(found.missed_episodes as f64)),
            false_episodes: accuracy("false_episodes", f64::MAX, |found| Some(found.false_episodes as f64)),
            bound_breaches: accuracy("bound_breaches", f64::MAX, |found| Some(found.bound_breaches? as f64)),
            burst_delay_seconds: accuracy("burst_delay_seconds", f64::MAX, |found| found.burst_delay_seconds),
            missed_bursts: accuracy("missed_bursts", f64::MAX, |found| Some(found.missed_bursts? as f64)),
            intervals,
            details: names
                .filter_map(|name| Some((name.clone(), median(&each(&|trial| trial.details.get(name).copied()))?)))
                .collect(),
            workers: by_time.get(by_time.len() / 2).map(|trial| trial.workers.clone()).unwrap_or_default(),
            latency_histogram: latency,
            samples: trials.into_iter().map(|trial| trial.sample).collect(),
        };
        let budget = measurement.entrant.budget.filter(|_| status == Status::Ok);
        measurement.over_budget = budget.map(|budget| budget.breaches(&measurement)).unwrap_or_default();
        measurement
    }
}
