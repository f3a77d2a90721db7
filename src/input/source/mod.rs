//! Where bytes come from: files, pipes and Kafka topics, cut into numbered chunks of whole records.

pub mod chunker;
pub mod dating;
pub mod feed;
pub mod follow;
#[cfg(feature = "kafka")]
pub mod kafka;
pub mod named;
pub mod open;
pub mod opened;
pub mod position;
pub mod ranges;
pub mod raw;
pub mod sequential;
pub mod standard_input;
pub mod tee;
pub mod topic;
pub mod topic_lines;
pub mod unended;
mod unpack_ahead;
