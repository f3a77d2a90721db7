//! One partition's messages, gathered as lines.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use rdkafka::Message;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::error::{KafkaError, KafkaResult};

use super::LastError;
use crate::input::{Chunk, MAX_RECORD, Origin, Place};

pub struct Partition {
    pub id: i32,
    /// Each partition has its own queue, so that librdkafka stops fetching one that is not being read.
    queue: PartitionQueue<LastError>,
    /// Known once the first messages have shown the format.
    pub origin: Option<Arc<Origin>>,
    pub lines: Vec<u8>,
    has_oversized: bool,
    next_offset: Option<i64>,
    /// When the partition was read to its end, if no message has come since.
    pub at_end_since: Option<Instant>,
    pub is_silent: bool,
    is_ahead: Arc<AtomicBool>,
}

impl Partition {
    pub fn new(id: i32, queue: PartitionQueue<LastError>, next_offset: Option<i64>) -> Self {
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

    /// Buffers about `size` bytes of fetched messages, and returns whether there were any.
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
                    self.next_offset = Some(message.offset() + 1);
                    self.at_end_since = None;
                    self.is_silent = false;
                    is_new = true;
                }
            }
        }
        Ok(is_new)
    }

    /// Takes the buffered lines as an unnumbered chunk. An empty chunk only reports the partition's state.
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
