//! The ways to spread the hot-word job over threads. Each works with any counter.

mod brake;
mod collect;
mod combiner;
mod exchange;
mod intake;
mod limit;
mod meter;
mod outbox;
mod parts;
mod profile;
mod shard;
mod sharded;
mod shared;

use std::time::Instant;

use crate::alert::Alert;
use crate::count::Stats;
use crate::error::Result;
use crate::input::{Feed, Sequencer};
use crate::text::{Sampling, Splitter};
use crate::time::Tick;
use crate::units::choice;
pub use brake::Brake;
pub use combiner::Combiner;
pub use meter::Meter;
pub use outbox::Outbox;
pub use parts::{MakeParts, Parts};
pub use profile::{Profile, WorkerTimes};
pub use shard::Shard;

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
    /// With one, the run may end before its input, and leaves open the ticks that the watermark has not passed.
    pub brake: Option<&'a Brake>,
}

impl Work<'_> {
    /// Once no more will be read, the tick after the last one to judge.
    fn end(&self) -> Tick {
        if self.brake.is_some() { self.sequencer.first_open() } else { self.sequencer.end() }
    }

    /// When to look again at a feed that has nothing yet. One thread minds the brake, and wakes the others.
    fn deadline(&self, due: Option<Instant>, minds_brake: bool) -> Option<Instant> {
        let look = self.brake.filter(|_| minds_brake).map(Brake::next_look);
        due.or_else(|| self.sequencer.follow_clock()).into_iter().chain(look).min()
    }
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
    pub fn note_shard(&mut self, shard: &Shard) {
        self.peaks = self.peaks.join(shard.peaks());
        self.shard_loads.push(shard.load());
        self.buffer_bytes += shard.most_held_bytes();
    }

    /// Takes in a later leg of the same run.
    pub fn extend(&mut self, later: Self) {
        self.profile.extend(later.profile);
        self.buffer_bytes = self.buffer_bytes.max(later.buffer_bytes);
    }

    /// Two workers' parts of one leg.
    fn join(mut self, other: Self) -> Self {
        self.profile.join(other.profile);
        Self { buffer_bytes: self.buffer_bytes + other.buffer_bytes, ..self }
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

    pub fn run(self, work: &Work<'_>, shards: &mut [Shard], sink: &mut Sink<'_>) -> Result<Outcome> {
        match self {
            Self::Sharded => sharded::run(work, shards, true, sink),
            Self::Routed => sharded::run(work, shards, false, sink),
            Self::Shared => shared::run(work, shards, sink),
            Self::Limit => limit::run(work),
        }
    }
}
