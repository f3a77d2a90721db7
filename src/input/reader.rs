//! The per-thread reader, which takes a chunk, parses it and has the sequencer admit it.

use std::cell::Cell;
use std::sync::Arc;

use regex::Regex;

use super::format::layout::Layout;
use super::format::shapes::Shapes;
use super::format::table::RowReader;
use super::format::timestamp::TimeReader;
use super::format::{json, lines, logs, table};
use super::{Chunk, Feed, MAX_RECORD, Origin, Poll, Records, Sequencer};
use crate::support::error::{Error, Result};
use crate::support::simd::{Isa, Utf8Checker};
use crate::support::units::Size;

/// The parsers for one input.
struct Parsers {
    origin: Arc<Origin>,
    times: TimeReader,
    shapes: Shapes,
    rows: Option<RowReader>,
    /// Each thread has its own copy of a regex, so that threads do not contend for its caches.
    splitter: Option<logs::LineSplitter>,
    regex: Option<Regex>,
}

/// A chunk that has been parsed and admitted.
pub struct Admitted<'a> {
    pub chunk: &'a Chunk,
    pub origin: &'a Arc<Origin>,
    /// The chunk's records, without the late ones.
    pub records: &'a Records,
}

pub struct Reader {
    isa: Isa,
    chunk: Chunk,
    parsers: Option<Parsers>,
    utf8: Utf8Checker,
    line_ends: Vec<u32>,
    records: Records,
    spare: Records,
    /// It is set if [`Self::read_ahead`] has found a chunk, and says whether that needs the line before it.
    ahead: Option<bool>,
}

impl Reader {
    pub fn new(isa: Isa) -> Self {
        Self {
            isa,
            chunk: Chunk::default(),
            parsers: None,
            utf8: Utf8Checker::new(isa),
            line_ends: Vec::new(),
            records: Records::default(),
            spare: Records::default(),
            ahead: None,
        }
    }

    /// Takes the feed's next chunk, parses it, and waits for its turn at the sequencer.
    ///
    /// `on_parsed` is called before that wait, so that a profile can tell parsing from waiting.
    pub fn next(&mut self, feed: &Feed, sequencer: &Sequencer, on_parsed: impl FnOnce()) -> Result<Poll<Admitted<'_>>> {
        match feed.poll(&mut self.chunk)? {
            Poll::Ready(()) => self.parse(&|chunk| sequencer.line_before(chunk))?,
            Poll::Pending(due) => return Ok(Poll::Pending(due)),
            Poll::End => return Ok(Poll::End),
        }
        on_parsed();
        self.admit(sequencer)?;
        self.admitted().map(Poll::Ready)
    }

    /// Takes and parses the next chunk, if there is one, though those before it may not have been admitted.
    pub(super) fn read_ahead(&mut self, feed: &Feed) -> Result<()> {
        let is_ready = matches!(feed.next(&mut self.chunk)?, Poll::Ready(()));
        let needs_line = Cell::new(false);
        if is_ready {
            self.parse(&|_| {
                needs_line.set(true);
                String::new()
            })?;
        }
        self.ahead = is_ready.then_some(needs_line.get());
        Ok(())
    }

    /// The number of the chunk that was read ahead.
    pub(super) fn ahead(&self) -> Option<u64> {
        self.ahead.map(|_| self.chunk.number)
    }

    pub(super) fn admit(&mut self, sequencer: &Sequencer) -> Result<()> {
        if self.ahead == Some(true) {
            self.parse(&|chunk| sequencer.line_before(chunk))?;
        }
        sequencer.admit(&self.chunk, &mut self.records)?;
        self.records.drop_unmatched();
        self.records.group_by_tick(&mut self.spare);
        Ok(())
    }

    pub(super) fn admitted(&self) -> Result<Admitted<'_>> {
        let origin = self.chunk.origin.as_ref().ok_or(Error::Stopped)?;
        Ok(Admitted { chunk: &self.chunk, origin, records: &self.records })
    }

    /// The line formats take the chunk's buffer without a copy, and leave another in its place.
    fn parse(&mut self, line_before: &dyn Fn(&Chunk) -> String) -> Result<()> {
        let chunk = &mut self.chunk;
        let origin = chunk.origin.clone().ok_or(Error::Stopped)?;
        self.parsers.take_if(|parsers| !Arc::ptr_eq(&parsers.origin, &origin));
        let parsers = self.parsers.get_or_insert_with(|| Parsers {
            times: TimeReader::new(origin.calendar.clone()),
            shapes: Shapes::new(self.isa),
            rows: None,
            splitter: None,
            regex: None,
            origin: origin.clone(),
        });
        let is_timed_by_search = origin.search.as_ref().is_some_and(|search| !search.columns.time.is_empty());
        let times = (origin.has_times && !is_timed_by_search).then_some(&mut parsers.times);
        let records = &mut self.records;
        records.reset();
        records.message_times.clone_from(&chunk.message_times);

        let repaired;
        let input = match self.utf8.text_of(chunk.bytes()) {
            Some(text) => text,
            None => {
                let good = chunk.bytes().utf8_chunks().next().map_or(&[][..], |first| first.valid().as_bytes());
                records.first_bad_utf8 = Some(memchr::memchr_iter(b'\n', good).count() as u64);
                let lines = chunk.bytes().split(|&byte| byte == b'\n');
                records.bad_utf8_lines = lines.filter(|line| str::from_utf8(line).is_err()).count() as u64;
                repaired = String::from_utf8_lossy(chunk.bytes()).into_owned();
                &repaired
            }
        };
        match &origin.layout {
            Layout::Table(columns) => {
                records.text.clear();
                let rows = parsers.rows.get_or_insert_with(|| RowReader::new(columns.delimiter));
                table::parse(input.as_bytes(), columns, Some(self.isa), rows, times, records);
            }
            Layout::Json(paths) => {
                records.text.clear();
                json::parse(input, paths, &mut parsers.shapes, times, records);
            }
            Layout::Log(log) => {
                records.text.clear();
                let splitter = parsers.splitter.get_or_insert_with(|| log.splitter.clone());
                logs::parse(input, splitter, &log.columns, &mut parsers.shapes, times, &|| line_before(chunk), records);
            }
            layout @ (Layout::Native | Layout::Text) => {
                let range = if records.first_bad_utf8.is_some() {
                    records.text = input.into();
                    0..input.len()
                } else {
                    std::mem::swap(&mut records.text, &mut chunk.buffer);
                    std::mem::take(&mut chunk.range)
                };
                let start = range.start;
                let ends = self.isa.run(lines::LineEnds { text: &records.text, range, ends: &mut self.line_ends });
                match layout {
                    Layout::Native => lines::parse_native(start, ends, times, records),
                    _ => lines::parse_text(start, ends, records),
                }
            }
        }
        if let Some(search) = &origin.search {
            let regex = parsers.regex.get_or_insert_with(|| search.regex.clone());
            search.apply(regex, origin.has_times.then_some(&mut parsers.times), records, &mut self.spare);
        }
        parsers.times.folds().clone_into(&mut records.folds);
        origin.notations.find_clues(records);
        if origin.is_html {
            records.strip_html();
        }
        if chunk.oversized_lines > 0 {
            records.skip(|| format!("it is longer than {}", Size(MAX_RECORD as u64)));
            records.lines += chunk.oversized_lines;
        }
        Ok(())
    }
}
