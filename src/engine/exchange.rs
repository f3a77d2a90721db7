//! The bounded channels between workers, and the signal that stops all workers when one fails.

use std::sync::Mutex;
use std::time::Instant;

use crossbeam_channel::{Receiver, Select, Sender, TrySendError, bounded, select};

use super::word::Batch;
use crate::input::{Feed, Sequencer};
use crate::support::error::{Error, Result};
use crate::support::sync::{self, lock};
use crate::support::time::Tick;

/// An inbox has room for this many batches for each of its shards, so a sketch with few shards has small buffers.
const BATCHES_PER_SHARD: usize = 4;

pub enum Message {
    /// Counts for a shard that the receiver owns.
    Batch { shard: usize, batch: Batch },
    /// The sender has delivered all its counts for the ticks before `first_open`.
    Watermark { from: usize, first_open: Tick },
}

pub struct Exchange {
    inboxes: Vec<(Sender<Message>, Receiver<Message>)>,
    batch_pool: (Sender<Batch>, Receiver<Batch>),
    /// Nothing is sent on this channel. Dropping the sender disconnects `stopped`, which wakes every waiting worker.
    running: Mutex<Option<Sender<()>>>,
    stopped: Receiver<()>,
}

impl Exchange {
    pub fn new(workers: usize, shards: usize) -> Self {
        let inbox_size = (BATCHES_PER_SHARD * shards / workers).clamp(8, 128);
        let (running, stopped) = bounded(0);
        let inboxes = (0..workers).map(|_| bounded(inbox_size)).collect();
        Self { inboxes, batch_pool: bounded(workers * inbox_size), running: Mutex::new(Some(running)), stopped }
    }

    pub fn stop(&self, sequencer: &Sequencer) {
        lock(&self.running).take();
        sequencer.stop();
    }

    pub fn check(&self) -> Result<()> {
        if lock(&self.running).is_some() { Ok(()) } else { Err(Error::Stopped) }
    }

    pub fn to(&self, worker: usize) -> &Sender<Message> {
        &self.inboxes[worker].0
    }

    pub fn inbox(&self, worker: usize) -> &Receiver<Message> {
        &self.inboxes[worker].1
    }

    pub fn empty_batch(&self) -> Batch {
        self.batch_pool.1.try_recv().unwrap_or_default()
    }

    /// Frees the batches that are waiting for reuse, and returns the bytes that they had allocated.
    pub fn free_pooled_batches(&self) -> usize {
        self.batch_pool.1.try_iter().map(|batch| batch.allocated_bytes()).sum()
    }

    pub fn recycle(&self, mut batch: Batch) {
        batch.clear();
        // If the pool is full, the batch is dropped.
        let _ = self.batch_pool.0.try_send(batch);
    }

    /// Sends `item`. While the channel is full, messages in the sender's own inbox are passed to `receive`, so two
    /// workers that send to each other cannot deadlock.
    pub fn send<T>(&self, from: usize, to: &Sender<T>, item: T, mut receive: impl FnMut(Message)) -> Result<()> {
        let item = match to.try_send(item) {
            Ok(()) => return Ok(()),
            Err(TrySendError::Full(item)) => item,
            Err(TrySendError::Disconnected(_)) => return Err(Error::Stopped),
        };
        loop {
            select! {
                send(to, item) -> sent => return sent.map_err(|_| Error::Stopped),
                recv(self.inbox(from)) -> message => receive(message.map_err(|_| Error::Stopped)?),
                recv(self.stopped) -> _ => return Err(Error::Stopped),
            }
        }
    }

    /// Sleeps until there is a message, a chunk in `feed` or a failure, or until the deadline.
    pub fn wait(&self, worker: usize, feed: Option<&Feed>, deadline: Option<Instant>) {
        let mut channels = Select::new();
        channels.recv(self.inbox(worker));
        channels.recv(&self.stopped);
        if let Some(chunks) = feed.and_then(Feed::channel) {
            channels.recv(chunks);
        }
        sync::wait(channels, deadline);
    }
}
