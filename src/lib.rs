//! A multi-threaded engine and benchmark harness for counting words in sliding windows.
//!
//! The README describes the `wordstorm` command. As a library it has two uses:
//!
//! - [`Watcher`] runs the engine inside your program.
//! - [`register`] adds your own [`Counter`], and [`main`] is then the whole command with it.

// Some shared parts are used only by the optional jobs.
#![cfg_attr(not(all(feature = "topology", feature = "trends", feature = "kafka")), allow(dead_code, unused_imports))]

mod alert;
#[warn(missing_docs)]
mod api;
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

pub use api::{Alert, Counter, Error, Spec, Summary, Watcher, register};
pub use cli::main;

/// Internals for this package's own tests, benches and fuzzers. They may change in any release.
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
    pub use crate::input::{
        Chunk, Feed, Format, Input, InputOptions, Lateness, Poll, Pull, Reader, Sequencer, Stamps, Timing,
    };
    pub use crate::notice::{Notebook, Notify};
    pub use crate::pattern::{
        Dialect, Engine as PatternEngine, Event as PatternEvent, Limit, Match, Matches, Search, Source, explain,
        load as load_events, options as event_options, reference_matches, sql,
    };
    pub use crate::simd::Isa;
    pub use crate::state::{Damaged, Decoder, Encoder, seal, unseal};
    pub use crate::text::{Splitter, Tokenizer};
    pub use crate::time::{Clock, Span, Tick, Window};
    #[cfg(feature = "topology")]
    pub use crate::topology::Config;
    pub use crate::word::{Batch, Parcel, Word};
}
