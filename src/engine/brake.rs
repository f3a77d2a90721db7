//! Ends a leg of a run between two chunks, so that its state can be saved, and keeps it within its memory.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::input::Feed;
use crate::units::Size;
use crate::{interrupt, sys};

/// How often a run with no input looks for a signal, and how long after one it still counts what was already read.
const PATIENCE: Duration = Duration::from_millis(100);

pub struct Brake {
    length: Option<Duration>,
    max_memory: Option<Size>,
    /// From the first look, so that even the shortest leg reads a chunk.
    started: OnceLock<Instant>,
    signalled: OnceLock<Instant>,
    is_pulled: AtomicBool,
}

impl Brake {
    pub fn new(length: Option<Duration>, max_memory: Option<Size>) -> Self {
        Self { length, max_memory, started: OnceLock::new(), signalled: OnceLock::new(), is_pulled: false.into() }
    }

    /// Whether the leg ended before the input did.
    pub fn is_pulled(&self) -> bool {
        self.is_pulled.load(Ordering::Relaxed)
    }

    pub(super) fn stops(&self, now: Instant, feed: &Feed) -> Result<bool> {
        self.check_memory()?;
        let is_over = self.length.is_some_and(|length| now > *self.started.get_or_init(|| now) + length);
        let is_drained = || {
            feed.channel().is_none_or(|chunks| chunks.is_empty())
                || now > *self.signalled.get_or_init(|| now) + PATIENCE
        };
        if is_over || (interrupt::is_requested() && is_drained()) {
            self.is_pulled.store(true, Ordering::Relaxed);
        }
        Ok(self.is_pulled())
    }

    pub(super) fn next_look(&self) -> Instant {
        Instant::now() + PATIENCE
    }

    pub fn check_memory(&self) -> Result<()> {
        // The peak is the cheaper to ask for, but may be the parent process's.
        match self.max_memory.filter(|limit| sys::peak_resident_bytes() > limit.0 && sys::resident_bytes() > limit.0) {
            None => Ok(()),
            Some(limit) => Err(Error::invalid(format!(
                "stopped at --max-memory {limit}: raise it, count with --algo cms in a --memory well below it, \
                 shorten --window, lengthen --tick, or sort the input by time"
            ))),
        }
    }
}
