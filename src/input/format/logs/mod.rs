//! Logs, whose records are split into named fields by a known format or by a regular expression.

mod by_regex;
mod colours;
mod continuation;
mod directive;
mod escapes;
mod formats;
mod layout;
mod parse;
mod recognition;
mod repeats;
mod shape;
mod split;
mod timed;

pub use by_regex::seeks_repeats;
pub use directive::Directive;
pub use escapes::backslashes;
pub use formats::{Continues, LogFormat};
pub use layout::{LineSplitter, Log};
pub use parse::parse;
pub use recognition::LogSample;
pub use repeats::{has_room, repeated_line};
pub use timed::{has_clock, is_indented};
