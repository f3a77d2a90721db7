//! The ways to spread the hot-word job over threads. Each works with any counter.

mod collect;
mod combiner;
mod exchange;
mod intake;
mod limit;
mod outbox;
mod profile;
mod shard;
mod sharded;
mod shared;

use crate::alert::Alert;
use crate::count::Stats;
use crate::error::Result;
use crate::input::{Feed, Sequencer};
use crate::text::{Sampling, Splitter};
use crate::time::Tick;
use crate::units::choice;
pub use profile::{Profile, WorkerTimes};
pub use shard::{Meter, Shard};

pub const MAX_THREADS: usize = 1024;

choice! {
    Engine { Sharded = "sharded", Routed = "routed", Shared = "shared", Limit = "limit" }
}

/// All that an engine needs but its shards.
pub struct Work<'a> {
    pub feed: &'a Feed,
    pub sequencer: &'a Sequencer,
    pub splitter: &'a Splitter,
    pub sampling: Option<Sampling>,
    pub threads: usize,
    pub meter: &'a Meter,
    /// How many ticks that could close may wait for more. A shard that closes many in one visit
    /// brings its memory into the cache once for them all.
    pub patience: i64,
    /// Whether records are waiting from the moment that they arrive, so that reading goes before closing.
    pub is_live: bool,
}

/// Takes rows in their final order, and the first tick that has not been judged yet.
pub type Sink<'a> = dyn FnMut(&mut [Alert], Tick) -> Result<()> + 'a;

/// What a run did, beside its rows.
#[derive(Default)]
pub struct Outcome {
    pub profile: Profile,
    /// The sum over shards of each one's peaks.
    pub peaks: Stats,
    /// The entries that each shard was given.
    pub shard_loads: Vec<u64>,
    /// The engine's combiners, parcels and maps, which are in no counter's account.
    pub buffer_bytes: u64,
}

impl Outcome {
    fn note_shard(&mut self, shard: &Shard) {
        self.peaks = self.peaks.join(shard.peaks());
        self.shard_loads.push(shard.load());
        self.buffer_bytes += shard.most_held_bytes();
    }

    fn join(mut self, other: Self) -> Self {
        self.profile.join(other.profile);
        self.shard_loads.extend(other.shard_loads);
        Self { peaks: self.peaks.join(other.peaks), buffer_bytes: self.buffer_bytes + other.buffer_bytes, ..self }
    }
}

impl Engine {
    pub fn about(self) -> &'static str {
        match self {
            Self::Sharded => "each worker combines its words, then sends them to the worker that owns their shard",
            Self::Routed => "like sharded, but each occurrence is sent on its own",
            Self::Shared => "all workers count the open ticks in one DashMap, on rayon",
            Self::Limit => "only finds and hashes words, and gives no alerts: no engine can be faster",
        }
    }

    pub fn run(self, work: &Work<'_>, shards: Vec<Shard>, sink: &mut Sink<'_>) -> Result<Outcome> {
        match self {
            Self::Sharded => sharded::run(work, shards, true, sink),
            Self::Routed => sharded::run(work, shards, false, sink),
            Self::Shared => shared::run(work, shards, sink),
            Self::Limit => limit::run(work),
        }
    }
}
