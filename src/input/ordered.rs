//! Works on a feed's chunks on several threads, and hands over the results in the input's order.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{RecvTimeoutError, bounded};

use super::{Chunk, Feed, Origin, Poll, Reader, Records, Sequencer};
use crate::error::{Error, Result};
use crate::simd::Isa;
use crate::sync::{first_cause, panic_to_error};
use crate::time::{Span, Tick};

/// How often threads with nothing to read look whether the run has ended.
const PATIENCE: Duration = Duration::from_millis(100);

/// `work` gets a chunk's number. `take` gets its result, the first open tick, and whether another result is ready.
/// While nothing comes it is called with none, and once that has lasted for `idle`, all ticks so far have closed.
pub fn read_in_order<T: Send>(
    feed: &Feed,
    sequencer: &Sequencer,
    threads: usize,
    idle: Option<Span>,
    work: impl Fn(u64, &Origin, &Records) -> Result<T> + Sync,
    mut take: impl FnMut(Option<T>, Tick, bool) -> Result<()>,
) -> Result<()> {
    let ((sender, results), is_stopped) = (bounded(4 * threads), AtomicBool::new(false));
    let stop = |_: &Error| {
        is_stopped.store(true, Ordering::Relaxed);
        sequencer.stop();
    };
    let read = |sender: crossbeam_channel::Sender<_>| {
        let (mut reader, mut chunk) = (Reader::new(Isa::best()), Chunk::default());
        while !is_stopped.load(Ordering::Relaxed) {
            match feed.poll(&mut chunk)? {
                Poll::Ready => {
                    reader.parse(&mut chunk)?;
                    let records = reader.admit(&chunk, sequencer)?;
                    let result = work(chunk.number, chunk.origin.as_ref().ok_or(Error::Stopped)?, records)?;
                    sender.send((chunk.number, (result, records.admitted.1))).map_err(|_| Error::Stopped)?;
                }
                Poll::Pending(due) => feed.wait(due.or(Some(Instant::now() + PATIENCE))),
                Poll::End => break,
            }
        }
        Ok(())
    };
    let collect = move || {
        let (mut early, mut next, mut first_open, mut last_heard) = (BTreeMap::new(), 0, 0, Instant::now());
        loop {
            match results.recv_timeout(PATIENCE) {
                Ok((number, result)) => _ = early.insert(number, result),
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Err(RecvTimeoutError::Timeout) => {
                    if idle.is_some_and(|idle| last_heard.elapsed() >= idle.duration()) {
                        let (admitted, end) = sequencer.close_all();
                        first_open = if admitted == next { end } else { first_open };
                    }
                    take(None, first_open, false)?;
                }
            }
            while let Some((result, open)) = early.remove(&next) {
                (next, first_open, last_heard) = (next + 1, open, Instant::now());
                take(Some(result), first_open, !results.is_empty())?;
            }
        }
    };
    std::thread::scope(|scope| {
        let start = |sender| scope.spawn(|| panic_to_error(|| read(sender)).inspect_err(stop));
        let readers: Vec<_> = std::iter::repeat_n(sender, threads).map(start).collect();
        let collected = panic_to_error(collect).inspect_err(stop);
        first_cause(readers.into_iter().map(|reader| reader.join().unwrap_or(Err(Error::Stopped))).chain([collected]))
            .map(drop)
    })
}
