//! The figures of a run.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::engine::{self, Profile};
use crate::jobs::topology::graph::ReplicaId;
use crate::jobs::topology::wire::{Counters, EpochResult, Usage};

/// Figures that a recovery takes back, unless a checkpoint has committed them.
#[derive(Default)]
pub struct Totals {
    /// Tuples that a replica dropped under at-most-once semantics.
    pub lost: u64,
    /// For each count that occurs in the `hot` rows of `HOTWORDS`, the number of rows.
    pub hot_counts: BTreeMap<u64, u64>,
}

#[derive(Default)]
pub struct Outcome {
    pub counters: BTreeMap<ReplicaId, Counters>,
    pub lines: u64,
    pub recoveries: u64,
    pub totals: Totals,
    pub(super) pending: Totals,
    /// Pairs of the seconds since the start and the lines written by then.
    pub progress: Vec<[f64; 2]>,
    /// For each injected fault, the seconds until lines were written again after the recovery.
    pub recovery_seconds: Vec<f64>,
    pub is_cut_short: bool,
    /// The sum of the worker processes' peaks.
    pub peak_resident_bytes: u64,
    /// The CPU time of each worker process, lost ones too, by its address and id.
    cpu_times: BTreeMap<Process, Duration>,
    hot_words: BTreeMap<ReplicaId, (Usage, Profile)>,
}

type Process = (std::net::SocketAddr, u32);

impl Outcome {
    pub(super) fn taken_by(&self, operator: usize) -> u64 {
        self.counters.range((operator, 0)..(operator + 1, 0)).map(|(_, counters)| counters.taken).sum()
    }

    pub(super) fn add(&mut self, process: Process, result: &mut EpochResult) {
        self.counters.extend(result.counters.drain(..));
        self.cpu_times.insert(process, result.cpu_time);
        self.pending.lost += result.lost;
        result.hot_counts.iter().for_each(|&count| *self.pending.hot_counts.entry(count).or_default() += 1);
        for (id, mut usage) in result.usage.drain(..) {
            let (known, profile) = self.hot_words.entry(id).or_default();
            profile.extend(Profile {
                words: 0,
                latency: std::mem::take(&mut usage.latency),
                workers: vec![usage.times],
            });
            // A recovery resets a replica's peaks.
            *known = Usage {
                memory_bytes: known.memory_bytes.max(usage.memory_bytes),
                buffer_bytes: known.buffer_bytes.max(usage.buffer_bytes),
                peaks: known.peaks.max(usage.peaks),
                ..usage
            };
        }
    }

    pub(super) fn commit(&mut self) {
        let Totals { lost, hot_counts } = std::mem::take(&mut self.pending);
        self.totals.lost += lost;
        hot_counts.into_iter().for_each(|(count, rows)| *self.totals.hot_counts.entry(count).or_default() += rows);
    }

    /// The CPU time of all worker processes, without their programs.
    pub fn cpu_time(&self) -> Duration {
        self.cpu_times.values().sum()
    }

    /// What the `HOTWORDS` replicas did, as if each were a thread of one engine, and their counters' peak memory.
    pub fn into_hot_words(self) -> (engine::Outcome, u64) {
        let (mut all, mut memory_bytes) = (engine::Outcome::default(), 0);
        for (usage, profile) in self.hot_words.into_values() {
            all.profile.join(Profile { words: usage.words, ..profile });
            all.peaks = all.peaks.join(usage.peaks);
            all.shard_loads.extend(usage.shard_loads);
            all.buffer_bytes += usage.buffer_bytes;
            memory_bytes += usage.memory_bytes;
        }
        (all, memory_bytes)
    }
}
