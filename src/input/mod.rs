//! Files and pipes to numbered chunks, the parsers that workers run on them, and the watermark.
//!
//! A [`Feed`] hands out chunks of whole records. Any thread parses one into [`Records`], and the
//! [`Sequencer`] then admits the chunks one by one, in input order, which settles what is late.

mod boundary;
mod dates;
mod feed;
mod fields;
mod header;
mod json;
#[cfg(feature = "kafka")]
pub mod kafka;
mod lateness;
mod layout;
mod lines;
mod logs;
mod open;
mod options;
mod ordered;
mod partitions;
mod passes;
mod plain_rows;
mod position;
mod ranges;
mod reader;
mod records;
mod remarks;
mod sequencer;
mod stream;
mod table;
mod tee;
mod timestamp;
mod timing;
mod topic;
mod watermark;

pub use dates::Calendar;
pub use feed::{Chunk, Feed, Poll, Pull};
pub use layout::{Format, Origin, format_of_name};
pub use open::Input;
pub use options::{InputOptions, MAX_FIELDS, Reading, WHOLE_RECORD};
pub use ordered::read_in_order;
pub use passes::{DEFAULT_IDLE, LIVE_LATENESS, Passes};
pub use position::{Place, Position};
pub use reader::Reader;
pub use records::{FAULTS_SHOWN, Records, Row};
pub use sequencer::{Fates, Progress, Sequencer};
pub use tee::Tee;
pub use timestamp::TimeReader;
pub use timing::{Lateness, Stamps, Timing};
pub use topic::Topic;

/// A longer record is skipped as malformed, without being held whole.
pub const MAX_RECORD: usize = 16 << 20;
