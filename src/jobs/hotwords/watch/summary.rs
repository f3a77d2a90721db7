//! The figures of a finished run.

use std::time::Instant;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::engine::alert::{Alert, State};
use crate::engine::{Meter, Outcome, WorkerTimes};
use crate::input::RecordCounts;
use crate::support::latency::Latencies;
use crate::support::machine;

pub(super) const SATURATED: &str = "counts have outgrown their cells, so some are too low: use another --algo";

/// What `watch --summary` writes.
/// A gate reads other builds' summaries, so a key may be missing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WatchSummary {
    pub format: u32,
    #[serde(flatten)]
    pub record_counts: RecordCounts,
    pub words: u64,
    pub rows: u64,
    /// The number of `hot` rows.
    pub detected_hot_keys: u64,
    pub estimated_counts: Option<HotCounts>,
    /// Alerts, counted once for each action that they went to.
    pub delivered: u64,
    pub undelivered: u64,
    /// Why the answer is not whole.
    #[serde(skip)]
    pub shortfalls: Vec<String>,
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub memory_bytes: u64,
    pub engine_bytes: u64,
    pub peak_resident_bytes: u64,
    pub words_held: u64,
    pub words_with_trees: u64,
    pub candidate_overflows: u64,
    pub error_bound: u64,
    /// The busiest shard's entries over the mean.
    pub shard_imbalance: f64,
    /// The share of CPU time in work that only one thread can do.
    pub serial_share: f64,
    pub workers: Vec<WorkerTimes>,
    pub batch_latency: Latencies,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<machine::HostUsage>,
}

/// The counts in the `hot` rows. The percentiles have three significant digits.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct HotCounts {
    pub count: u64,
    pub min: u64,
    pub mean: f64,
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub max: u64,
}

/// Running statistics of the rows.
pub struct Detections {
    rows: u64,
    counts: Histogram<u64>,
    sum: u128,
    min: u64,
    max: u64,
}

impl Detections {
    pub fn new() -> Self {
        let counts = Histogram::new(3).expect("3 digits are supported");
        Self { rows: 0, counts, sum: 0, min: u64::MAX, max: 0 }
    }

    pub fn note(&mut self, rows: &[Alert]) {
        self.rows += rows.len() as u64;
        for count in rows.iter().filter(|row| row.state == State::Hot).map(|row| row.count) {
            self.note_hot(count, 1);
        }
    }

    /// Adds to the distribution a number of `hot` rows that have the same count.
    pub fn note_hot(&mut self, count: u64, rows: u64) {
        self.counts.record_n(count.min(1 << 60), rows).expect("the histogram grows");
        self.sum += u128::from(count) * u128::from(rows);
        self.min = self.min.min(count);
        self.max = self.max.max(count);
    }

    pub fn distribution(&self) -> Option<HotCounts> {
        let Self { sum, min, max, .. } = *self;
        let count = self.counts.len();
        if count == 0 {
            return None;
        }
        let [p50, p90, p99] = [0.5, 0.9, 0.99].map(|share| self.counts.value_at_quantile(share).clamp(min, max));
        Some(HotCounts { count, min, mean: sum as f64 / count as f64, p50, p90, p99, max })
    }
}

#[derive(Clone, Copy)]
pub struct Started {
    wall: Instant,
    cpu: std::time::Duration,
    cpu_elsewhere: std::time::Duration,
}

impl Started {
    pub fn now() -> Self {
        Self { wall: Instant::now(), cpu: machine::process_cpu_time(), cpu_elsewhere: Default::default() }
    }

    /// Adds the CPU time that other processes have spent on the run.
    #[cfg(feature = "topology")]
    pub fn with_cpu_elsewhere(self, cpu_elsewhere: std::time::Duration) -> Self {
        Self { cpu_elsewhere, ..self }
    }
}

pub fn summarise(
    outcome: Outcome,
    record_counts: RecordCounts,
    detections: &Detections,
    meter: &Meter,
    started: Started,
) -> WatchSummary {
    let Outcome { profile, peaks, shard_loads, buffer_bytes } = outcome;
    let cpu_seconds = (machine::process_cpu_time() - started.cpu + started.cpu_elsewhere).as_secs_f64();
    let parallel: f64 = profile.workers.iter().map(|worker| worker.cpu - worker.sequencing.min(worker.cpu)).sum();
    let busiest = shard_loads.iter().max().copied().unwrap_or(0);
    let all = shard_loads.iter().sum::<u64>();
    WatchSummary {
        format: 1,
        record_counts,
        words: profile.words,
        rows: detections.rows,
        detected_hot_keys: detections.counts.len(),
        estimated_counts: detections.distribution(),
        delivered: 0,
        undelivered: 0,
        shortfalls: peaks.has_saturated.then(|| SATURATED.to_owned()).into_iter().collect(),
        engine_bytes: buffer_bytes,
        seconds: started.wall.elapsed().as_secs_f64(),
        cpu_seconds,
        memory_bytes: meter.peak_bytes(),
        peak_resident_bytes: machine::peak_resident_bytes(),
        words_held: peaks.words,
        words_with_trees: peaks.trees,
        candidate_overflows: peaks.overflows,
        error_bound: peaks.error_bound,
        shard_imbalance: (busiest * shard_loads.len() as u64) as f64 / all.max(1) as f64,
        serial_share: (1.0 - parallel / cpu_seconds.max(1e-9)).clamp(0.0, 1.0),
        workers: profile.workers,
        batch_latency: profile.latency,
        hosts: Vec::new(),
    }
}
