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
mod layout;
mod lines;
mod open;
mod ranges;
mod reader;
mod records;
mod sequencer;
mod stream;
mod table;
mod tee;
mod timestamp;
mod watermark;

pub use feed::{Chunk, Feed, Poll, Pull};
pub use layout::{Format, Origin};
pub use open::Input;
pub use reader::Reader;
pub use records::Records;
pub use sequencer::{Fates, Lateness, Sequencer, Stamps, Timing};
pub use tee::Tee;

/// A longer record is skipped as malformed, without being held whole.
pub const MAX_RECORD: usize = 16 << 20;

/// How to read the input. What is `None` is worked out from the input itself.
#[derive(Clone, Debug)]
pub struct InputOptions {
    pub format: Option<Format>,
    pub text_field: Option<String>,
    pub time_field: Option<String>,
    pub time_format: Option<String>,
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// Records are stamped by their place in the input, so their own times do not matter.
    pub ignore_times: bool,
    pub read_size: usize,
}

impl Default for InputOptions {
    fn default() -> Self {
        Self {
            format: None,
            text_field: None,
            time_field: None,
            time_format: None,
            encoding: None,
            ignore_times: false,
            read_size: 64 << 10,
        }
    }
}
