//! Where workers get their chunks.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::{Receiver, Select, Sender};

use super::{Origin, Place};
use crate::error::Result;
use crate::time::Time;

/// Some whole records of one input.
#[derive(Default)]
pub struct Chunk {
    /// Counts from 0 over all inputs, with no gaps.
    pub number: u64,
    pub origin: Option<Arc<Origin>>,
    /// Kept at its full length between uses, so that it is not zeroed again.
    pub buffer: Vec<u8>,
    pub range: Range<usize>,
    pub place: Place,
    /// The lines of a record after `range` that was dropped for its size.
    pub oversized_lines: u64,
    /// The lines just before it that were dropped because the counting had fallen behind.
    pub shed_before: u64,
    /// From a paced feed: the time of all its records, and a time than which no later record is older.
    pub paced: Option<(Time, Time)>,
}

impl Chunk {
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }

    pub(super) fn grow_to(&mut self, len: usize) {
        if self.buffer.len() < len {
            self.buffer.resize(len, 0);
        }
    }
}

pub enum Poll {
    /// The chunk was filled.
    Ready,
    /// Nothing yet. Without a time, a pushed feed's channel tells when there is.
    Pending(Option<Instant>),
    End,
}

/// A feed that never waits long, so that each worker can do its own reading.
pub trait Pull: Send + Sync {
    fn pull(&self, chunk: &mut Chunk) -> Result<Poll>;

    /// Called when the words of `chunk` have been taken in.
    fn processed(&self, _chunk: &Chunk) {}
}

pub enum Feed {
    Pulled(Arc<dyn Pull>),
    /// Filled by a thread of its own, because a read may block for as long as the writer likes.
    Pushed {
        chunks: Receiver<Result<Chunk>>,
        spare: Sender<Vec<u8>>,
    },
}

impl Feed {
    pub fn ended() -> Self {
        Self::Pushed { chunks: crossbeam_channel::bounded(0).1, spare: crossbeam_channel::bounded(0).0 }
    }

    pub fn poll(&self, chunk: &mut Chunk) -> Result<Poll> {
        match self {
            Self::Pulled(source) => source.pull(chunk),
            Self::Pushed { chunks, spare } => match chunks.try_recv() {
                Ok(next) => {
                    // If the reader has buffers enough, this one is dropped.
                    let _ = spare.try_send(std::mem::replace(chunk, next?).buffer);
                    Ok(Poll::Ready)
                }
                Err(error) if error.is_empty() => Ok(Poll::Pending(None)),
                Err(_) => Ok(Poll::End),
            },
        }
    }

    /// A channel that is ready whenever `poll` has news.
    pub fn channel(&self) -> Option<&Receiver<Result<Chunk>>> {
        match self {
            Self::Pulled(_) => None,
            Self::Pushed { chunks, .. } => Some(chunks),
        }
    }

    /// Blocks after a `Pending`, for a thread that has nothing else to wait for.
    pub fn wait(&self, until: Option<Instant>) {
        let mut select = Select::new();
        self.channel().map(|chunks| select.recv(chunks));
        crate::sync::wait(select, until);
    }

    pub fn processed(&self, chunk: &Chunk) {
        if let Self::Pulled(source) = self {
            source.processed(chunk);
        }
    }
}
