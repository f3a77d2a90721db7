//! A multi-threaded engine and benchmark harness for counting words in sliding windows.
//!
//! The supported interface is the `wordstorm` command, which the README describes.

// Some shared parts are used only by the optional jobs.
#![cfg_attr(not(all(feature = "topology", feature = "trends", feature = "kafka")), allow(dead_code, unused_imports))]

mod alert;
mod cli;
mod count;
mod engine;
mod error;
mod files;
mod harness;
mod hotwords;
mod input;
mod interrupt;
mod latency;
mod listen;
mod notice;
mod pattern;
mod report;
mod simd;
mod state;
mod sync;
mod sys;
mod text;
mod time;
#[cfg(feature = "topology")]
mod topology;
#[cfg(feature = "trends")]
mod trends;
mod units;
mod word;
mod workload;

#[doc(hidden)]
pub use cli::main;

/// Internals for this package's own tests and benches. They may change in any release.
#[doc(hidden)]
pub mod unstable {
    pub use crate::alert::{Alert, Alerting, Emit, Rule, State};
    pub use crate::count::{ALGORITHMS, Algorithm, Counter, Sizing, Slack, Spec, Stats};
    pub use crate::engine::{Engine, Meter, Shard, Work};
    pub use crate::error::{Error, Result};
    pub use crate::harness::{
        Arrivals, Contender, Entrant, Failure, Heat, Job, Load, Measurement, Pacer, Progress, Results, Trial, Turn,
        search,
    };
    pub use crate::hotwords::{Pipeline, PlainTokenizer, Rows, Settings, generator};
    pub use crate::input::{Chunk, Feed, Input, InputOptions, Lateness, Poll, Pull, Sequencer, Stamps, Timing};
    pub use crate::notice::{Notebook, Notify};
    pub use crate::pattern::{
        Engine as PatternEngine, Event as PatternEvent, Limit, Match, Matches, Search, Source, load as load_events,
        options as event_options, reference_matches,
    };
    pub use crate::simd::Isa;
    pub use crate::state::{Damaged, Decoder, Encoder, seal, unseal};
    pub use crate::text::{Splitter, Tokenizer};
    pub use crate::time::{Clock, Span, Tick, Window};
    pub use crate::word::{Batch, Parcel, Word};
}
