//! One thread's way from a chunk to its admitted records.

use std::sync::Arc;

use super::layout::Layout;
use super::table::RowReader;
use super::timestamp::TimeReader;
use super::{Chunk, Feed, MAX_RECORD, Origin, Poll, Records, Sequencer, json, lines, logs, table};
use crate::error::{Error, Result};
use crate::simd::Isa;
use crate::units::Size;

/// The parsers for one input.
struct Parsers {
    origin: Arc<Origin>,
    times: TimeReader,
    rows: Option<RowReader>,
    /// A copy, so that threads do not share its caches.
    regex: Option<regex::Regex>,
}

pub struct Reader {
    isa: Isa,
    parsers: Option<Parsers>,
    line_ends: Vec<u32>,
    records: Records,
    spare: Records,
}

impl Reader {
    pub fn new(isa: Isa) -> Self {
        Self { isa, parsers: None, line_ends: Vec::new(), records: Records::default(), spare: Records::default() }
    }

    /// Reads a whole feed on this thread.
    pub fn read_all(&mut self, feed: &Feed, sequencer: &Sequencer, mut take: impl FnMut(&Records)) -> Result<()> {
        let mut chunk = Chunk::default();
        loop {
            crate::interrupt::check()?;
            match feed.poll(&mut chunk)? {
                Poll::Ready => {
                    self.parse(&mut chunk)?;
                    take(self.admit(&chunk, sequencer)?);
                }
                Poll::Pending(due) => feed.wait(due),
                Poll::End => return Ok(()),
            }
        }
    }

    /// Waits for the turn of the chunk just parsed, and gives its records that are not late.
    pub fn admit(&mut self, chunk: &Chunk, sequencer: &Sequencer) -> Result<&Records> {
        sequencer.admit(chunk, &mut self.records)?;
        self.records.gather(&mut self.spare);
        Ok(&self.records)
    }

    /// May take the chunk's buffer, and leave another in its place.
    pub fn parse(&mut self, chunk: &mut Chunk) -> Result<()> {
        let origin = chunk.origin.clone().ok_or(Error::Stopped)?;
        self.parsers.take_if(|parsers| !Arc::ptr_eq(&parsers.origin, &origin));
        let parsers = self.parsers.get_or_insert_with(|| Parsers {
            times: TimeReader::new(origin.calendar.clone()),
            rows: None,
            regex: None,
            origin: origin.clone(),
        });
        let times = origin.has_times.then_some(&mut parsers.times);
        let records = &mut self.records;
        records.reset();

        let repaired;
        let input = match simdutf8::basic::from_utf8(chunk.bytes()) {
            Ok(text) => text,
            Err(_) => {
                let good = chunk.bytes().utf8_chunks().next().map_or(&[][..], |first| first.valid().as_bytes());
                records.first_bad_utf8 = Some(memchr::memchr_iter(b'\n', good).count() as u64);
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
                json::parse(input, paths, times, records);
            }
            Layout::Log(regex) => {
                records.text.clear();
                logs::parse(input, parsers.regex.get_or_insert_with(|| regex.clone()), times, records);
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
        if chunk.oversized_lines > 0 {
            records.skip(|| format!("it is longer than {}", Size(MAX_RECORD as u64)));
            records.lines += chunk.oversized_lines;
        }
        Ok(())
    }
}
