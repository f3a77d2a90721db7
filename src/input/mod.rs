//! Reads files, pipes and Kafka topics as numbered chunks, parses them, and tracks the watermark.
//!
//! A [`Feed`] hands out chunks of whole records. Any thread can parse a chunk into [`Records`]. The [`Sequencer`] then
//! admits the chunks one by one, in input order, and decides which records are late.

pub mod checkpoint;
pub mod expression;
mod format;
mod forwarded;
pub mod generator;
pub mod names;
mod order;
mod parallel;
mod reader;
mod settings;
mod source;
mod stream;
mod stripes;
mod verbatim;

pub use format::dates::Calendar;
pub use format::fields::{listed, same_name};
pub use format::layout::{Choices, Origin};
pub use format::markup::push_text_of_html;
pub use format::options::{Format, InputOptions, MAX_FIELDS, Markup, WHOLE_RECORD, format_of_name, unpacked_name};
pub use format::records::{CountedAt, Records, Row, split_items};
pub use format::timestamp::TimeReader;
pub use forwarded::Forwarded;
pub use order::clock_steps::ShownSteps;
pub use order::progress::Progress;
pub use order::record_counts::RecordCounts;
pub use order::sequencer::{Sequencer, Turn};
pub use order::timing::{Lateness, Stamps, Timing};
pub use parallel::{Decoded, Delivery, read_in_order};
pub use reader::{Admitted, Reader};
pub use settings::{Field, Reading};
pub use source::feed::{Chunk, Feed, Poll, Pull};
pub use source::follow::Following;
#[cfg(feature = "kafka")]
pub use source::kafka;
pub use source::named::NamedInput;
pub use source::open::Input;
pub use source::position::{Place, Position};
pub use source::standard_input::{is_private_name, with_standard_input_named};
pub use source::tee::Tee;
pub use source::topic::Topic;
pub use source::topic_lines::{topic_reader, topic_writer};
pub use source::unended::UNENDED_WAITS;
pub use stream::{DEFAULT_IDLE, LIVE_LATENESS, Pass, Stream};
pub use stripes::Stripes;
pub use verbatim::{TimeSpelling, Verbatim};

/// A longer record is skipped as malformed, without being held whole.
pub const MAX_RECORD: usize = 16 << 20;
