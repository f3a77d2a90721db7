//! Reads a system's rows as they come, and notes when each came.

use std::io::ErrorKind;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::inlet::Inlet;
use super::spool::RowSpool;
use super::stream::LineStream;
use crate::harness::Failure;
use crate::support::error::excerpt;
use crate::support::sync::lock;
use crate::support::time::Time;

/// Unless they are spooled, all rows are kept in memory until the trial's end, when they are checked.
const MAX_ROWS: usize = 10_000_000;
const MAX_BYTES: u64 = 1 << 30;
/// A spool also takes this many bytes for each item of the load.
const SPOOLED_PER_ITEM: u64 = 4 << 10;
const MAX_LINE: usize = 16 << 20;

struct Collected<R> {
    /// Each has the time from the start of the trial to its arrival.
    rows: Vec<(R, Duration)>,
    /// The spool, and how many items the load has.
    spool: Option<(RowSpool, u64)>,
    /// The next line that is no row is passed over.
    is_excused: bool,
    failure: Option<Failure>,
    lines: u64,
    bytes: u64,
}

enum Ending {
    AtOnce,
    WhenDrained,
}

pub struct Collector<'a, S: LineStream> {
    stream: &'a S,
    origin: Time,
    started: Instant,
    collected: Mutex<Collected<S::Row>>,
    ending: OnceLock<Ending>,
}

impl<'a, S: LineStream> Collector<'a, S> {
    pub fn new(stream: &'a S, origin: Time, started: Instant, spool: Option<(RowSpool, u64)>) -> Self {
        let collected = Collected { rows: Vec::new(), spool, is_excused: false, failure: None, lines: 0, bytes: 0 };
        Self { stream, origin, started, collected: collected.into(), ending: OnceLock::new() }
    }

    /// Makes every `read` return. If the system has finished, they first read what is left.
    pub fn end(&self, has_finished: bool) {
        self.ending.get_or_init(|| if has_finished { Ending::WhenDrained } else { Ending::AtOnce });
    }

    pub fn take_rows(&self) -> Vec<(S::Row, Duration)> {
        std::mem::take(&mut lock(&self.collected).rows)
    }

    pub fn take_spool(&self) -> Option<RowSpool> {
        lock(&self.collected).spool.take().map(|(spool, _)| spool)
    }

    /// A system that is killed may leave half a row in a file, which its next life's first row then continues.
    pub fn excuse_a_line(&self) {
        lock(&self.collected).is_excused = true;
    }

    pub fn check(&self) -> Result<(), Failure> {
        lock(&self.collected).failure.take().map_or(Ok(()), Err)
    }

    /// A last line with no line break is kept only if `keeps_last`, as a system that was killed may leave half a row.
    pub fn read(&self, inlet: Inlet, keeps_last: bool) {
        if let Err(failure) = self.read_to_end(inlet, keeps_last) {
            lock(&self.collected).failure.get_or_insert(failure);
        }
    }

    fn read_to_end(&self, mut inlet: Inlet, keeps_last: bool) -> Result<(), Failure> {
        let mut buffer = vec![0; 64 << 10];
        let mut pending = Vec::new();
        loop {
            let is_draining = match self.ending.get() {
                Some(Ending::AtOnce) => return Ok(()),
                Some(Ending::WhenDrained) => true,
                None => false,
            };
            let count = match inlet.read(&mut buffer) {
                Ok(0) => break,
                Ok(count) => count,
                Err(error) => match error.kind() {
                    ErrorKind::ConnectionReset => break,
                    ErrorKind::WouldBlock if is_draining => break,
                    ErrorKind::WouldBlock | ErrorKind::Interrupted => continue,
                    _ => return Err(Failure::Crashed(format!("its rows could not be read: {error}"))),
                },
            };
            let whole_lines = memchr::memrchr(b'\n', &buffer[..count]).map_or(0, |last| pending.len() + last + 1);
            pending.extend_from_slice(&buffer[..count]);
            self.take(&pending[..whole_lines])?;
            pending.drain(..whole_lines);
            if pending.len() > MAX_LINE {
                return Err(Failure::Crashed("it floods its output with a line of over 16 MiB".to_owned()));
            }
        }
        if keeps_last { self.take(&pending) } else { Ok(()) }
    }

    fn take(&self, lines: &[u8]) -> Result<(), Failure> {
        let now = self.started.elapsed();
        let collected = &mut *lock(&self.collected);
        collected.bytes += lines.len() as u64;
        if let Some((spool, items)) = &mut collected.spool {
            if collected.bytes > MAX_BYTES + *items * SPOOLED_PER_ITEM {
                return Err(Failure::Crashed(
                    "it floods its output with over 1 GiB, and 4 KiB for each record".to_owned(),
                ));
            }
            return if lines.is_empty() { Ok(()) } else { Ok(spool.push(lines, now)?) };
        }
        for line in String::from_utf8_lossy(lines).lines() {
            collected.lines += 1;
            if line.is_empty() {
                continue;
            }
            match self.stream.read(line, self.origin) {
                Ok(row) => collected.rows.extend(row.map(|row| (row, now))),
                Err(_) if collected.is_excused => collected.is_excused = false,
                Err(wanted) => {
                    let number = collected.lines;
                    let line = excerpt(line.as_bytes());
                    return Err(Failure::Wrong(format!("line {number} of its output is not {wanted}: {line}")));
                }
            }
        }
        if collected.lines > MAX_ROWS as u64 || collected.bytes > MAX_BYTES {
            return Err(Failure::Crashed("it floods its output with over 10M rows or 1 GiB".to_owned()));
        }
        Ok(())
    }
}
