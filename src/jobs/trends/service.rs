//! Wires the sources, the store, the topics and the web server together.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::feeds::Polling;
use super::items::{self, Item, Kind};
use super::store::{self, BATCH, Policy, Writer};
use super::topics::{SharedTopics, Topics};
use super::web::{self, Site};
use crate::input::{Input, RecordCounts};
use crate::support::error::{Context, Error, Result};
use crate::support::interrupt;
use crate::support::notice::Notify;
use crate::support::sync::panic_to_error;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const TOPICS_EVERY: Duration = Duration::from_millis(500);
const EXPIRE_EVERY: Duration = Duration::from_secs(60);
/// Incoming items are batched for at most this long before they are stored.
const BATCH_TIMEOUT: Duration = Duration::from_millis(200);

/// Stores an input's items. Returns its record counts, and how many items the records gave. Articles should be imported
/// first, because a post is kept only if it has one of their topics.
pub fn import(
    path: &Path,
    policy: &Policy,
    kind: Kind,
    input: &Input,
    notify: &Notify,
) -> Result<(RecordCounts, usize)> {
    let (mut writer, topics) = (Writer::open(path, policy.clone())?, SharedTopics::default());
    let (mut batch, mut kept) = (Vec::new(), 0);
    if kind == Kind::Posts {
        topics.set(writer.read(|database| Topics::find(database, policy.as_of))?);
        if topics.get().by_period.iter().all(Vec::is_empty) {
            return Err(Error::invalid("there are no topics yet, so no post would be kept: import articles first"));
        }
    }
    let read = items::read(kind, input, &topics, notify, |items| {
        let is_due = (items.is_empty() && input.is_live()) || batch.len() + items.len() >= BATCH;
        kept += items.len();
        batch.extend(items);
        if is_due && !batch.is_empty() { writer.store(std::mem::take(&mut batch)).map(drop) } else { Ok(()) }
    });
    writer.store(batch)?;
    while writer.expire()? {}
    read.map(|record_counts| (record_counts, kept))
}

/// A running server. Dropping it stops its threads.
pub struct Service {
    pub address: SocketAddr,
    pub items: Sender<Vec<Item>>,
    pub site: Arc<Site>,
    failures: (Sender<Error>, Receiver<Error>),
    /// Carries no messages. Dropping it stops the thread that refreshes the topics.
    _running: Sender<()>,
    _runtime: tokio::runtime::Runtime,
    notify: Notify,
}

impl Service {
    pub fn start(
        path: &Path,
        policy: &Policy,
        listener: TcpListener,
        is_synthetic: bool,
        notify: &Notify,
    ) -> Result<Self> {
        let (writer, reader, as_of) = (Writer::open(path, policy.clone())?, store::open(path)?, policy.as_of);
        let (address, to_error) = (listener.local_addr().context("the listener")?, store::to_error(path));
        let site = Arc::new(Site::new(path, as_of, is_synthetic, address.ip().is_loopback()));
        site.topics.set(Topics::find(&reader, as_of).map_err(&to_error)?);
        let ((items, incoming), (running, stopped)) = (bounded(64), bounded::<()>(0));
        let runtime = web::serve(listener, site.clone())?;
        let (failures, notify) = (bounded(4), notify.clone());
        let service =
            Self { address, items, site: site.clone(), failures, _running: running, _runtime: runtime, notify };
        let topics = site.topics.clone();
        service.spawn(move || run_writer(writer, &incoming, &site));
        service.spawn(move || {
            // However many articles there are, finding topics gets at most a tenth of a core.
            let mut cost = Duration::ZERO;
            while stopped.recv_timeout(TOPICS_EVERY.max(9 * cost)) == Err(RecvTimeoutError::Timeout) {
                let started = Instant::now();
                topics.set(Topics::find(&reader, as_of).map_err(&to_error)?);
                cost = started.elapsed();
            }
            Ok(())
        });
        Ok(service)
    }

    /// Runs `work` on a new thread. If it fails, `wait` returns its error.
    pub fn spawn(&self, work: impl FnOnce() -> Result<()> + Send + 'static) {
        let failures = self.failures.0.clone();
        std::thread::spawn(move || panic_to_error(work).map_err(|error| failures.try_send(error).is_ok()));
    }

    pub fn poll(&self, polling: &Polling) {
        self.site.feeds.start(polling, &self.items, &self.notify);
    }

    /// Reads live posts in the background. The server keeps running when they end.
    pub fn follow(&self, posts: Input) {
        let (topics, items, notify) = (self.site.topics.clone(), self.items.clone(), self.notify.clone());
        self.spawn(move || {
            let send = |found: Vec<Item>| {
                if found.is_empty() { Ok(()) } else { items.send(found).map_err(|_| Error::Stopped) }
            };
            let record_counts = items::read(Kind::Posts, &posts, &topics, &notify, send)?;
            if record_counts.read > 0 {
                notify(format!("the posts have ended; {record_counts}"));
            }
            Ok(())
        });
    }

    /// Blocks until a signal arrives or a background thread fails.
    pub fn wait(&self) -> Result<()> {
        while !interrupt::is_requested() {
            if let Ok(error) = self.failures.1.recv_timeout(POLL_INTERVAL) {
                return Err(error);
            }
        }
        Ok(())
    }
}

fn run_writer(mut writer: Writer, incoming: &Receiver<Vec<Item>>, site: &Site) -> Result<()> {
    let mut next_expiry = Instant::now();
    loop {
        if Instant::now() >= next_expiry && !writer.expire()? {
            next_expiry = Instant::now() + EXPIRE_EVERY;
        }
        let mut batch = match incoming.recv_timeout(POLL_INTERVAL) {
            Ok(items) => items,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        let until = Instant::now() + BATCH_TIMEOUT;
        while batch.len() < BATCH
            && Instant::now() < until
            && let Ok(more) = incoming.recv_timeout(BATCH_TIMEOUT / 20)
        {
            batch.extend(more);
        }
        site.publish(writer.store(batch)?);
    }
}
