//! The engines: different ways to spread the hot-word job over threads. Each works with any counter.

pub mod alert;
mod collect;
mod combiner;
mod corrected;
pub mod count;
mod deferred;
mod examples;
mod exchange;
mod fingerprint;
mod intake;
mod lane;
mod limit;
mod meter;
mod outbox;
mod outcome;
mod overload;
mod overstay;
mod pipeline;
mod profile;
mod rule_set;
pub mod select;
mod settings;
mod shard;
mod sharded;
mod shared;
mod span;
mod spill;
mod stop_signal;
pub mod text;
pub mod word;
mod work;

use crate::support::error::Result;
pub use fingerprint::stored_tokenizer;
pub use intake::extract;
pub use lane::Lane;
pub use meter::Meter;
pub use outcome::Outcome;
pub use pipeline::Pipeline;
pub use profile::{Phase, Profile, Stopwatch, WorkerTimes};
pub use rule_set::RuleSet;
pub use settings::{Counting, Engine, Execution, Query, WatchLayer, WatchSettings};
pub use shard::Shard;
pub use span::Span;
pub use stop_signal::StopSignal;
pub use work::{Sink, Work};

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
