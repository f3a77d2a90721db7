//! One partition's messages, gathered as lines.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use rdkafka::Message;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::error::{KafkaError, KafkaResult};

use super::Complaints;
use crate::input::{Chunk, MAX_RECORD, Origin, Place};

pub(super) struct Partition {
    pub id: i32,
    /// One for each, so that librdkafka stops fetching a partition that is not being read.
    queue: PartitionQueue<Complaints>,
    /// Known once the first messages have shown the format.
    pub origin: Option<Arc<Origin>>,
    pub lines: Vec<u8>,
    has_oversized: bool,
    next_offset: Option<i64>,
    /// When it was read to its end, if nothing has come since.
    pub at_end_since: Option<Instant>,
    pub is_silent: bool,
    is_ahead: Arc<AtomicBool>,
}

impl Partition {
    pub fn new(id: i32, queue: PartitionQueue<Complaints>, next_offset: Option<i64>) -> Self {
        Self {
            id,
            queue,
            origin: None,
            lines: Vec::new(),
            has_oversized: false,
            next_offset,
            at_end_since: None,
            is_silent: false,
            is_ahead: Arc::default(),
        }
    }

    pub fn is_ahead(&self) -> bool {
        self.is_ahead.load(Ordering::Relaxed)
    }

    /// Takes about `size` bytes of what has been fetched, and tells whether there was anything.
    pub fn read(&mut self, size: usize) -> KafkaResult<bool> {
        let (before, mut is_new) = (self.lines.len(), false);
        while self.lines.len() < before + size && !self.has_oversized {
            match self.queue.poll(std::time::Duration::ZERO) {
                None => break,
                Some(Err(KafkaError::PartitionEOF(_))) => _ = self.at_end_since.get_or_insert_with(Instant::now),
                Some(Err(error)) => return Err(error),
                Some(Ok(message)) => {
                    let value = message.payload().unwrap_or_default();
                    self.has_oversized = value.len() > MAX_RECORD;
                    if !self.has_oversized {
                        // A message is one record, whatever line breaks it holds.
                        self.lines.extend(value.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
                        self.lines.push(b'\n');
                    }
                    (self.next_offset, self.at_end_since, self.is_silent, is_new) =
                        (Some(message.offset() + 1), None, false, true);
                }
            }
        }
        Ok(is_new)
    }

    /// All that was read since the last chunk, with no number yet. It may be empty, and only tell of silence.
    pub fn take_chunk(&mut self, origin: Arc<Origin>) -> Chunk {
        let Self { id, next_offset, is_silent, .. } = *self;
        Chunk {
            origin: Some(origin),
            range: 0..self.lines.len(),
            buffer: std::mem::take(&mut self.lines),
            oversized_lines: std::mem::take(&mut self.has_oversized).into(),
            place: Place::Partition { id, next_offset, is_silent, is_ahead: self.is_ahead.clone() },
            ..Chunk::default()
        }
    }
}
