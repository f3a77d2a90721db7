//! Wires the sources, the store, the topics and the web server together.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, bounded, unbounded};

use super::feeds::Polling;
use super::items::{self, Item, Kind};
use super::store::{self, BATCH, Policy, Rankings, Writer};
use super::topics::{AsOf, SharedTopics, Topics};
use super::web::{self, Hosting, PostStream, Site};
use crate::input::{Input, RecordCounts};
use crate::support::error::{Context, Error, Result};
use crate::support::interrupt;
use crate::support::notice::Notify;
use crate::support::sync::{lock, panic_to_error};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const TOPICS_EVERY: Duration = Duration::from_millis(500);
const EXPIRE_EVERY: Duration = Duration::from_secs(60);
/// A server that is always deleting something says so only this often.
const REPORT_EVERY: Duration = Duration::from_secs(3600);
/// Incoming items are batched for at most this long before they are stored.
const BATCH_TIMEOUT: Duration = Duration::from_millis(200);

/// Stores an input's items. Returns its record counts, and how many items the records gave. Articles should be imported
/// first, because a post is kept only if it has one of their topics. A signal ends the input early.
pub fn import(
    path: &Path,
    policy: &Policy,
    kind: Kind,
    input: &Input,
    notify: &Notify,
) -> Result<(RecordCounts, usize)> {
    let mut writer = Writer::open(path, policy.clone(), notify)?;
    let topics = SharedTopics::default();
    let mut batch = Vec::new();
    let mut kept = 0;
    if kind == Kind::Posts {
        topics.set(writer.read(|database| Topics::find(database, policy.as_of))?);
        if topics.get().by_period.iter().all(Vec::is_empty) {
            return Err(Error::invalid("there are no topics yet, so no post would be kept: import articles first"));
        }
    }
    let read = items::read(kind, input, &topics, notify, interrupt::is_requested, |items| {
        let is_due = (items.is_empty() && input.is_live()) || batch.len() + items.len() >= BATCH;
        kept += items.iter().filter(|item| !matches!(item, Item::Deletion(_))).count();
        batch.extend(items);
        if is_due && !batch.is_empty() {
            writer.store(std::mem::take(&mut batch))?;
        }
        Ok(())
    });
    writer.store(batch)?;
    if kind == Kind::Articles {
        writer.report_strays()?;
    }
    while !interrupt::is_requested() && writer.expire()? {}
    writer.report_expired();
    read.map(|record_counts| (record_counts, kept))
}

/// Finds the topics anew, if the store or the time has changed.
type Refresh = Arc<Mutex<dyn FnMut() -> Result<()> + Send>>;
/// Asks the writer to store all that is queued, and then to answer.
type Flush = Sender<()>;

/// A running server. Dropping it stops its threads.
pub struct Service {
    pub address: SocketAddr,
    pub items: Sender<Vec<Item>>,
    pub site: Arc<Site>,
    failures: (Sender<Error>, Receiver<Error>),
    refresh: Refresh,
    flushes: Sender<Flush>,
    /// Tells the thread in `posts` to end its input.
    is_stopping: Arc<AtomicBool>,
    posts: Option<JoinHandle<()>>,
    /// Carries no messages. Dropping it stops the writer, and the thread that refreshes the topics.
    running: Sender<()>,
    writer: JoinHandle<()>,
    _runtime: tokio::runtime::Runtime,
    notify: Notify,
}

impl Service {
    pub fn start(
        path: &Path,
        policy: &Policy,
        listener: TcpListener,
        hosting: Hosting,
        notify: &Notify,
    ) -> Result<Self> {
        let writer = Writer::open(path, policy.clone(), notify)?;
        let reader = store::open(path, notify)?;
        let as_of = policy.as_of;
        let address = listener.local_addr().context("the listener")?;
        let to_error = store::to_error(path);
        let site = Arc::new(Site::new(path, as_of, hosting));
        let shown = site.clone();
        let mut version = None;
        let mut find_topics = move || {
            // The number changes with each commit of another connection.
            let current: i64 = reader.pragma_query_value(None, "data_version", |row| row.get(0))?;
            let has_changed = version != Some(current);
            version = Some(current);
            if has_changed && let AsOf::Fixed(now) = as_of {
                let past = Rankings::at(&reader, now)?;
                *lock(&shown.past) = past;
            }
            if has_changed || as_of == AsOf::Clock {
                shown.topics.set(Topics::find(&reader, as_of)?);
            }
            Ok(())
        };
        let refresh: Refresh = Arc::new(Mutex::new(move || find_topics().map_err(&to_error)));
        lock(&refresh)()?;
        let (flushes, asked_flushes) = unbounded();
        let (items, incoming) = bounded(64);
        let (running, stopped) = bounded::<()>(0);
        let failures = unbounded();
        let _runtime = web::serve(listener, site.clone())?;
        notify(format!("the page is at http://{address}/"));
        writer.report_strays()?;

        let writer = {
            let stopped = stopped.clone();
            let site = site.clone();
            spawn(&failures.0, move || run_writer(writer, &incoming, &asked_flushes, &stopped, &site))
        };
        let periodic = refresh.clone();
        spawn(&failures.0, move || {
            // However many articles there are, finding topics gets at most a tenth of a core.
            let mut cost = Duration::ZERO;
            while stopped.recv_timeout(TOPICS_EVERY.max(9 * cost)) == Err(RecvTimeoutError::Timeout) {
                let started = Instant::now();
                lock(&periodic)()?;
                cost = started.elapsed();
            }
            Ok(())
        });
        let is_stopping = Arc::default();
        let notify = notify.clone();
        Ok(Self {
            address,
            items,
            site,
            failures,
            refresh,
            flushes,
            is_stopping,
            posts: None,
            running,
            writer,
            _runtime,
            notify,
        })
    }

    /// Runs `work` on a new thread. If it fails, `wait` returns its error.
    pub fn spawn(&self, work: impl FnOnce() -> Result<()> + Send + 'static) {
        spawn(&self.failures.0, work);
    }

    pub fn poll(&self, polling: &Polling) {
        for poller in self.site.feeds.pollers(polling, &self.items, &self.notify) {
            self.spawn(poller);
        }
    }

    /// A post is kept only if it has a topic, so this returns work that waits until the first poll has given those. A
    /// file also waits until there is any article. A live input is held up for at most `longest_wait`.
    fn awaiting_topics(&self, is_live: bool, longest_wait: Duration) -> impl FnOnce() -> Result<()> + use<> {
        let site = self.site.clone();
        let refresh = self.refresh.clone();
        let flushes = self.flushes.clone();
        let is_stopping = self.is_stopping.clone();
        let notify = self.notify.clone();
        move || {
            let started = Instant::now();
            let wait_until = |is_ready: &dyn Fn() -> bool| {
                while !is_ready() && !is_stopping.load(Ordering::Relaxed) {
                    std::thread::sleep(POLL_INTERVAL);
                }
            };
            wait_until(&|| site.feeds.has_polled_all() || (is_live && started.elapsed() > longest_wait));
            let (flush, flushed) = bounded(1);
            flushes.send(flush).map_err(|_| Error::Stopped)?;
            flushed.recv().map_err(|_| Error::Stopped)?;
            lock(&refresh)()?;
            if !is_live && site.topics.get().is_empty {
                notify("the posts wait for the first article, because only those with a topic are kept".to_owned());
                wait_until(&|| !site.topics.get().is_empty);
            }
            Ok(())
        }
    }

    /// Reads posts in the background, after any call of `poll`. The server keeps running when they end.
    /// If they end by themselves, the channel gets their record counts.
    pub fn follow(&mut self, posts: Input, longest_wait: Duration) -> Receiver<RecordCounts> {
        let (report, ended) = bounded(1);
        let await_topics = self.awaiting_topics(posts.is_live(), longest_wait);
        let site = self.site.clone();
        *lock(&site.post_stream) = PostStream::Open;
        let items = self.items.clone();
        let notify = self.notify.clone();
        let flag = self.is_stopping.clone();
        let is_stopping = move || flag.load(Ordering::Relaxed);
        self.posts = Some(spawn(&self.failures.0, move || {
            await_topics()?;
            let send = |found: Vec<Item>| {
                if found.is_empty() { Ok(()) } else { items.send(found).map_err(|_| Error::Stopped) }
            };
            let record_counts = items::read(Kind::Posts, &posts, &site.topics, &notify, is_stopping.clone(), send)?;
            *lock(&site.post_stream) = PostStream::Ended;
            if !is_stopping() {
                // The caller need not listen.
                let _ = report.send(record_counts);
            }
            if record_counts.read > 0 {
                let ending = if is_stopping() { "stopped reading the posts" } else { "the posts have ended" };
                notify(format!("{ending}; {record_counts}"));
            }
            Ok(())
        }));
        ended
    }

    /// Blocks until a signal arrives or a background thread fails, and then stores all that has been read.
    pub fn wait(self) -> Result<()> {
        let failures = &self.failures.1;
        while !interrupt::is_requested() && failures.is_empty() {
            std::thread::sleep(POLL_INTERVAL);
        }
        // The writer must outlive the reader. Joining cannot fail, because `spawn` catches panics.
        self.is_stopping.store(true, Ordering::Relaxed);
        if let Some(posts) = self.posts {
            let _ = posts.join();
        }
        drop(self.running);
        let _ = self.writer.join();
        failures.try_recv().map_or(Ok(()), Err)
    }
}

/// Every background thread starts here, so that none can fail unnoticed.
fn spawn(failures: &Sender<Error>, work: impl FnOnce() -> Result<()> + Send + 'static) -> JoinHandle<()> {
    let failures = failures.clone();
    std::thread::spawn(move || match panic_to_error(work) {
        // A source is stopped by the writer's end, whose cause the writer reports itself.
        Ok(()) | Err(Error::Stopped) => {}
        Err(error) => _ = failures.send(error),
    })
}

fn run_writer(
    mut writer: Writer,
    incoming: &Receiver<Vec<Item>>,
    flushes: &Receiver<Flush>,
    stopped: &Receiver<()>,
    site: &Site,
) -> Result<()> {
    let mut next_expiry = Instant::now();
    let mut next_report = Instant::now();
    while stopped.try_recv() == Err(TryRecvError::Empty) {
        if Instant::now() >= next_expiry && !writer.expire()? {
            next_expiry = Instant::now() + EXPIRE_EVERY;
            if Instant::now() >= next_report && writer.report_expired() {
                next_report = Instant::now() + REPORT_EVERY;
            }
        }
        if let Ok(flush) = flushes.try_recv() {
            store_queued(&mut writer, incoming, site)?;
            // Whoever asked waits for the answer, so this cannot fail.
            let _ = flush.send(());
        }
        let Ok(mut batch) = incoming.recv_timeout(POLL_INTERVAL) else { continue };
        let until = Instant::now() + BATCH_TIMEOUT;
        while batch.len() < BATCH
            && Instant::now() < until
            && let Ok(more) = incoming.recv_timeout(BATCH_TIMEOUT / 20)
        {
            batch.extend(more);
        }
        site.publish(writer.store(batch)?);
    }
    store_queued(&mut writer, incoming, site)?;
    writer.report_expired();
    Ok(())
}

/// Feeds may go on sending, so only what is queued by now is taken.
fn store_queued(writer: &mut Writer, incoming: &Receiver<Vec<Item>>, site: &Site) -> Result<()> {
    let queued: Vec<_> = incoming.try_iter().take(incoming.len()).flatten().collect();
    if !queued.is_empty() {
        site.publish(writer.store(queued)?);
    }
    Ok(())
}
