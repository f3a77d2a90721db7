//! What an engine reports about a run, apart from its rows.

use super::count::Stats;
use super::{Profile, Shard};

#[derive(Default)]
pub struct Outcome {
    pub profile: Profile,
    /// Each shard's peak figures, summed over the shards.
    pub peaks: Stats,
    /// How many entries each shard was given.
    pub shard_loads: Vec<u64>,
    /// The size of the engine's combiners, batches and maps, which no counter reports.
    pub buffer_bytes: u64,
}

impl Outcome {
    pub fn add_shard(&mut self, shard: &Shard) {
        self.peaks = self.peaks.join(shard.usage.peaks);
        self.shard_loads.push(shard.usage.load);
        self.buffer_bytes += shard.deferred.peak_bytes as u64;
    }

    /// Adds a later epoch of the same run.
    pub fn extend(&mut self, later: Self) {
        self.profile.extend(later.profile);
        self.buffer_bytes = self.buffer_bytes.max(later.buffer_bytes);
    }

    /// Combines the outcomes of two workers in the same epoch.
    pub(super) fn join(mut self, other: Self) -> Self {
        self.profile.join(other.profile);
        Self { buffer_bytes: self.buffer_bytes + other.buffer_bytes, ..self }
    }
}
