//! Event patterns: a language after SASE+, planned as joins, and an automaton to measure that against.

mod block;
mod census;
mod contender;
mod decode;
mod evaluate;
mod event;
mod explain;
mod expression;
mod job;
mod language;
mod matcher;
mod output;
mod plan;
mod query;
mod reference;
mod sensors;
mod settings;
mod spelling;
mod sql;
mod stream;
mod value;

pub use decode::options;
pub use evaluate::{Engine, Limit};
pub use event::{Event, Match};
pub use explain::explain;
pub use job::Patterns;
pub use language::Source;
pub use matcher::DEFAULT_LIMIT;
pub use output::{Output, render};
pub use query::Query;
pub use reference::matches as reference_matches;
pub use settings::Settings;
pub use sql::{Dialect, sql};
pub use stream::{Matches, Search, load};
use value::Value;

pub const JOB: &str = "pattern";
