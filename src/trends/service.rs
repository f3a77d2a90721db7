//! Puts the sources, the store, the topics and the server together.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::feeds::Polling;
use super::items::{self, Item, Kind};
use super::store::{self, BATCH, Policy, Writer};
use super::topics::{Current, Topics};
use super::web::{self, Site};
use crate::error::{Context, Error, Result};
use crate::input::{Fates, Input};
use crate::interrupt;
use crate::notice::Notify;
use crate::sync::panic_to_error;

const PATIENCE: Duration = Duration::from_millis(100);
const TOPICS_EVERY: Duration = Duration::from_millis(500);
const FORGET_EVERY: Duration = Duration::from_secs(60);
/// Items that keep coming are gathered for at most this long before they are stored.
const GATHER_FOR: Duration = Duration::from_millis(200);

/// Articles should go first, because a post is kept only if it has one of the topics that they make.
/// Also returns how many items the records gave.
pub fn import(path: &Path, policy: &Policy, kind: Kind, input: &Input, notify: &Notify) -> Result<(Fates, usize)> {
    let (mut writer, topics, mut batch, mut kept) =
        (Writer::open(path, policy.clone())?, Current::default(), Vec::new(), 0);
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
    while writer.forget()? {}
    read.map(|fates| (fates, kept))
}

/// A running server. Dropping it stops its threads.
pub struct Service {
    pub address: SocketAddr,
    pub items: Sender<Vec<Item>>,
    pub site: Arc<Site>,
    failures: (Sender<Error>, Receiver<Error>),
    /// Nothing is sent.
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
        let (address, fault) = (listener.local_addr().context("the listener")?, store::fault(path));
        let site = Arc::new(Site::new(path, as_of, is_synthetic, address.ip().is_loopback()));
        site.topics.set(Topics::find(&reader, as_of).map_err(&fault)?);
        let ((items, incoming), (running, stopped)) = (bounded(64), bounded::<()>(0));
        let runtime = web::serve(listener, site.clone()).context("starting the server")?;
        let service = Self {
            address,
            items,
            site: site.clone(),
            failures: bounded(4),
            _running: running,
            _runtime: runtime,
            notify: notify.clone(),
        };
        let topics = site.topics.clone();
        service.spawn(move || keep_storing(writer, &incoming, &site));
        service.spawn(move || {
            // However many articles there are, finding topics gets at most a tenth of a core.
            let mut cost = Duration::ZERO;
            while stopped.recv_timeout(TOPICS_EVERY.max(9 * cost)) == Err(RecvTimeoutError::Timeout) {
                let started = Instant::now();
                topics.set(Topics::find(&reader, as_of).map_err(&fault)?);
                cost = started.elapsed();
            }
            Ok(())
        });
        Ok(service)
    }

    /// If the work fails, so does `wait`.
    pub fn spawn(&self, work: impl FnOnce() -> Result<()> + Send + 'static) {
        let failures = self.failures.0.clone();
        std::thread::spawn(move || panic_to_error(work).map_err(|error| failures.try_send(error).is_ok()));
    }

    pub fn poll(&self, polling: &Polling) {
        self.site.feeds.start(polling, &self.items, &self.notify);
    }

    /// The server goes on when the posts end.
    pub fn follow(&self, posts: Input) {
        let (topics, items, notify) = (self.site.topics.clone(), self.items.clone(), self.notify.clone());
        self.spawn(move || {
            let send = |found: Vec<Item>| {
                if found.is_empty() { Ok(()) } else { items.send(found).map_err(|_| Error::Stopped) }
            };
            items::read(Kind::Posts, &posts, &topics, &notify, send)
                .map(|fates| (fates.read > 0).then(|| notify(format!("the posts have ended; {fates}"))))
                .map(drop)
        });
    }

    /// Until a signal or a failure.
    pub fn wait(&self) -> Result<()> {
        while !interrupt::is_requested() {
            self.failures.1.recv_timeout(PATIENCE).map_or(Ok(()), Err)?;
        }
        Ok(())
    }
}

fn keep_storing(mut writer: Writer, incoming: &Receiver<Vec<Item>>, site: &Site) -> Result<()> {
    let mut next_forgetting = Instant::now();
    loop {
        if Instant::now() >= next_forgetting && !writer.forget()? {
            next_forgetting = Instant::now() + FORGET_EVERY;
        }
        let mut batch = match incoming.recv_timeout(PATIENCE) {
            Ok(items) => items,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        let until = Instant::now() + GATHER_FOR;
        while batch.len() < BATCH
            && Instant::now() < until
            && let Ok(more) = incoming.recv_timeout(GATHER_FOR / 20)
        {
            batch.extend(more);
        }
        site.announce(writer.store(batch)?);
    }
}
