//! How far an input has been read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

/// Where a chunk ends.
#[derive(Clone, Default)]
pub enum Place {
    /// The input cannot be read again, so it has no position to resume from.
    #[default]
    Unknown,
    /// The index of the file, and an offset in its bytes after decompression and transcoding.
    File(usize, u64),
    Partition {
        id: i32,
        next_offset: Option<i64>,
        /// The partition has been read to its end, and has had no new message for the idle time.
        is_silent: bool,
        /// Set by the sequencer while reading more of this partition would only fill memory.
        is_ahead: Arc<AtomicBool>,
    },
}

/// Where a feed starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// The number of the next chunk.
    pub chunk: u64,
    pub file: Option<(usize, u64)>,
    pub partitions: BTreeMap<i32, i64>,
}

impl Position {
    pub fn advance(&mut self, place: &Place) {
        self.chunk += 1;
        match *place {
            Place::Unknown => {}
            Place::File(file, offset) => self.file = Some((file, offset)),
            Place::Partition { id, next_offset, .. } => self.partitions.extend(next_offset.map(|offset| (id, offset))),
        }
    }
}
