//! The bounded channels between workers, and the way a failure stops them all.

use std::sync::Mutex;
use std::time::Instant;

use crossbeam_channel::{Receiver, Select, Sender, TrySendError, bounded, select};

use crate::error::{Error, Result};
use crate::input::{Feed, Sequencer};
use crate::sync::{self, lock};
use crate::time::Tick;
use crate::word::Parcel;

/// An inbox has room for this many parcels for each of its shards, so a sketch with few shards has small buffers.
const PARCELS_PER_SHARD: usize = 4;

pub enum Message {
    Parcel {
        shard: usize,
        parcel: Parcel,
    },
    /// The sender has delivered all that it will ever have for earlier ticks.
    Promise {
        from: usize,
        first_open: Tick,
    },
}

pub struct Exchange {
    inboxes: Vec<(Sender<Message>, Receiver<Message>)>,
    spare_parcels: (Sender<Parcel>, Receiver<Parcel>),
    /// Nothing is ever sent. Dropping the sender wakes all who wait.
    running: Mutex<Option<Sender<()>>>,
    stopped: Receiver<()>,
}

impl Exchange {
    pub fn new(workers: usize, shards: usize) -> Self {
        let inbox_size = (PARCELS_PER_SHARD * shards / workers).clamp(8, 128);
        let (running, stopped) = bounded(0);
        let inboxes = (0..workers).map(|_| bounded(inbox_size)).collect();
        Self { inboxes, spare_parcels: bounded(workers * inbox_size), running: Mutex::new(Some(running)), stopped }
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

    pub fn empty_parcel(&self) -> Parcel {
        self.spare_parcels.1.try_recv().unwrap_or_default()
    }

    /// Returns the bytes that they had.
    pub fn free_spare_parcels(&self) -> usize {
        self.spare_parcels.1.try_iter().map(|parcel| parcel.allocated_bytes()).sum()
    }

    pub fn recycle(&self, mut parcel: Parcel) {
        parcel.clear();
        // If there are spares enough, this one is dropped.
        let _ = self.spare_parcels.0.try_send(parcel);
    }

    /// Sends, and while the channel is full, serves the sender's own inbox. Two workers that wait
    /// for each other therefore never deadlock.
    pub fn send<T>(&self, from: usize, to: &Sender<T>, item: T, mut serve: impl FnMut(Message)) -> Result<()> {
        let item = match to.try_send(item) {
            Ok(()) => return Ok(()),
            Err(TrySendError::Full(item)) => item,
            Err(TrySendError::Disconnected(_)) => return Err(Error::Stopped),
        };
        loop {
            select! {
                send(to, item) -> sent => return sent.map_err(|_| Error::Stopped),
                recv(self.inbox(from)) -> message => serve(message.map_err(|_| Error::Stopped)?),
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
