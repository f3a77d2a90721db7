//! The result of one case, and how it is aggregated from its trials.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::ratios::Ratios;
use crate::harness::load::sustain::LoadResult;
use crate::harness::metric::{Aggregate, Aggregates, Figures, Metric, Metrics, Unit};
use crate::harness::standard::{ALERT_LATENCY_P99, HOLDS, MEMORY, OFFERED, PEAK_BACKLOG, RESIDENT};
use crate::harness::stats::summary::{geometric_mean, interval, mean, median, trimmed_mean};
use crate::harness::{Case, Failure, Sample, Trial};
use crate::support::latency::{Checked, Latencies};
use crate::support::units::choice;

choice! {
    Status { Ok = "ok", Wrong = "wrong", Crashed = "crashed", Skipped = "skipped" }
}

/// Unless its status is `ok`, it has no figures.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub case: Case,
    pub status: Status,
    /// Warnings, or why there are no figures.
    pub notes: Vec<String>,
    /// Each limit of the workload's budget that it broke.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub over_budget: Vec<String>,
    pub(super) figures: Aggregates,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load: Option<LoadResult>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ratios: Option<Ratios>,
    /// The workers' phases in the trial whose time is the median.
    pub workers: Vec<Figures>,
    pub latency_histogram: Checked,
    pub samples: Vec<Sample>,
}

/// A metric's figure and its 95% interval, if any trial has a value for it.
pub fn aggregate(metric: &Metric, samples: &[&Sample], latency: &Latencies) -> Option<(f64, Option<[f64; 2]>)> {
    let values: Vec<_> = samples.iter().filter_map(|sample| sample.figure(&metric.key)).collect();
    match &metric.aggregate {
        Aggregate::Median => Some((median(&values)?, None)),
        Aggregate::TrimmedMean => match trimmed_mean(values.clone(), 0.95) {
            Some(found) => Some((found.centre, Some(found.ends().map(|end| end.max(0.0))))),
            None => Some((median(&values)?, None)),
        },
        Aggregate::Sum => Some((values.into_iter().reduce(|sum, value| sum + value)?, None)),
        Aggregate::Max => Some((values.into_iter().reduce(f64::max)?, None)),
        Aggregate::Mean if values.is_empty() => None,
        Aggregate::Mean => {
            let most = if metric.unit == Unit::Score { 1.0 } else { f64::MAX };
            Some((mean(&values), interval(&values).map(|ends| ends.map(|end| end.clamp(0.0, most)))))
        }
        Aggregate::PerSecond(_) => geometric_mean(&samples.iter().filter_map(|sample| sample.of(metric)).collect_vec()),
        Aggregate::Latency(percentile) => Some((latency.milliseconds_at(*percentile)?, None)),
    }
}

fn aggregate_all(metrics: &Metrics, samples: &[Sample], latency: &Latencies) -> Aggregates {
    let samples = samples.iter().collect_vec();
    let mut figures = Aggregates::default();
    for metric in &metrics.declared {
        let Some((figure, interval)) = aggregate(metric, &samples, latency) else { continue };
        figures.values.insert(metric.key.clone(), figure);
        if let Some(ends) = interval {
            figures.intervals.insert(metric.key.clone(), ends);
        }
    }
    figures
}

impl Measurement {
    pub fn new(case: Case, outcome: Result<Vec<Trial>, Failure>, metrics: &Metrics) -> Self {
        let (status, mut notes, trials) = match outcome {
            Ok(trials) => (Status::Ok, Vec::new(), trials),
            Err(Failure::Wrong(reason)) => (Status::Wrong, vec![reason], Vec::new()),
            Err(Failure::Crashed(reason)) => (Status::Crashed, vec![reason], Vec::new()),
            Err(Failure::Skipped(reason)) => (Status::Skipped, vec![reason], Vec::new()),
        };
        notes.extend(trials.iter().flat_map(|trial| &trial.notes).unique().cloned());
        let mut latency = Latencies::default();
        let mut alert_latency = Latencies::default();
        for trial in &trials {
            latency.merge(&trial.latency);
            alert_latency.merge(&trial.alert_latency);
            if metrics.times_whole_trials() {
                latency.record(std::time::Duration::from_secs_f64(trial.sample.seconds), 1);
            }
        }
        let mut by_time = trials.iter().sorted_by(|a, b| a.sample.seconds.total_cmp(&b.sample.seconds));
        let workers = by_time.nth(trials.len() / 2).map(|trial| trial.workers.clone()).unwrap_or_default();
        let samples: Vec<_> = trials.into_iter().map(|trial| trial.sample).collect();

        let figures = aggregate_all(metrics, &samples, &latency);
        let paced = samples.iter().filter_map(|sample| sample.load.as_ref()).collect_vec();
        let load = case.load.as_ref().and_then(|load| LoadResult::new(load, &paced, &latency, alert_latency));
        notes.extend(load.iter().filter(|load| load.errors_have_budget).filter_map(|load| load.errors.summary()));
        let mut result = Self {
            case,
            status,
            notes,
            over_budget: Vec::new(),
            figures,
            load,
            ratios: None,
            workers,
            latency_histogram: Checked::of(&latency),
            samples,
        };
        if status == Status::Ok {
            result.over_budget = result.budget_breaches(metrics);
        }
        result
    }

    fn budget_breaches(&self, metrics: &Metrics) -> Vec<String> {
        let Some(budget) = &self.case.budget else { return Vec::new() };
        // A limit on memory also binds what was measured from outside, whatever the contender says of itself.
        let most_memory = [MEMORY, RESIDENT].into_iter().filter_map(|key| self.figure(key)).reduce(f64::max);
        budget.breaches(metrics, |key: &str| if key == MEMORY { most_memory } else { self.figure(key) })
    }

    pub fn figure(&self, key: &str) -> Option<f64> {
        match (key, &self.load) {
            (OFFERED, Some(load)) => Some(load.offered_per_second),
            (HOLDS, Some(load)) => Some(load.holds.into()),
            (PEAK_BACKLOG, Some(load)) => Some(load.peak_backlog as f64),
            (ALERT_LATENCY_P99, Some(load)) => self.figures.values.get(key).copied().or(load.alert_latency_p99_ms),
            // Nothing runs in no memory, so a 0 means that it was not measured.
            (MEMORY | RESIDENT, _) => self.figures.values.get(key).copied().filter(|bytes| *bytes > 0.0),
            _ => self.figures.values.get(key).copied(),
        }
    }

    pub fn interval(&self, key: &str) -> Option<[f64; 2]> {
        self.figures.intervals.get(key).copied()
    }

    /// The accounted memory, or the resident memory of a command, which gives no account.
    pub fn memory(&self) -> Option<f64> {
        self.figure(MEMORY).or(self.figure(RESIDENT))
    }

    /// Whether it was paced, and sustained its load.
    pub fn holds(&self) -> bool {
        self.load.as_ref().is_some_and(|load| load.holds)
    }

    /// How it broke its SLO, if it has one.
    pub fn slo_breach(&self) -> Option<&str> {
        self.load.as_ref()?.slo_breach.as_deref()
    }

    /// Why it did not sustain its load.
    pub fn fault(&self) -> Option<&str> {
        self.load.as_ref()?.fault.as_deref()
    }
}
