//! A parsed chunk.

use std::ops::Range;

use super::timestamp::{TimeFault, TimeReader};
use crate::error::excerpt;
use crate::time::{Tick, Time};

/// How many malformed records are named one by one.
pub const FAULTS_SHOWN: usize = 10;

/// It is never part of UTF-8.
const BETWEEN_CELLS: u8 = 0xFF;

/// A record that was read with more fields than its text.
pub struct Row<Cells> {
    pub tick: Tick,
    pub line: u64,
    /// The text, and then each field. An absent one is empty, or left off the end.
    pub cells: Cells,
}

/// Records in a row that have the same time. It lasts until the next run starts.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub time: Time,
    pub first: usize,
    pub line: u64,
}

/// Lines count from 0 at the chunk's start: only the sequencer knows what came before.
#[derive(Default)]
pub struct Records {
    pub(super) text: Vec<u8>,
    /// Where each record's text lies. Only white space lies between them.
    pub(super) spans: Vec<[u32; 2]>,
    pub(super) runs: Vec<Run>,
    /// While parsing, the current line; afterwards, how many there were.
    pub(super) lines: u64,
    pub(super) malformed: u64,
    pub(super) faults: Vec<(u64, String)>,
    /// A fault that ends the run, because skipping the record would hide a misreading of the rest.
    pub(super) refusal: Option<(u64, String)>,
    pub(super) first_bad_utf8: Option<u64>,
    pub(super) textless: u64,
    /// Events with neither text nor time. They count, and change nothing.
    pub(super) bare: u64,
    /// The records that were admitted, by tick.
    pub(super) groups: Vec<(Tick, Range<usize>)>,
    /// Once it is admitted: the number of its first line, and the first tick that it left open.
    pub(super) admitted: (u64, Tick),
    /// Each record is then its line in the chunk, and its cells.
    has_cells: bool,
}

impl Records {
    /// Each tick, with the text and the spans of its admitted records.
    pub fn by_tick(&self) -> impl Iterator<Item = (Tick, &[u8], &[[u32; 2]])> {
        self.groups.iter().map(|(tick, records)| (*tick, &self.text[..], &self.spans[records.clone()]))
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<impl Iterator<Item = &[u8]>>> {
        let records = self.by_tick().flat_map(|(tick, text, spans)| {
            spans.iter().map(move |&[start, end]| (tick, &text[start as usize..end as usize]))
        });
        records.filter_map(|(tick, record)| {
            let (line, cells) = if self.has_cells { record.split_first_chunk()? } else { (&[0; 4], record) };
            Some(Row {
                tick,
                line: self.admitted.0 + u64::from(u32::from_le_bytes(*line)),
                cells: cells.split(|&byte| byte == BETWEEN_CELLS),
            })
        })
    }

    /// `push_cell` then adds each further field.
    pub(super) fn push_row(&mut self, time: Time, text: &[u8]) {
        let start = self.text.len() as u32;
        self.has_cells = true;
        self.text.extend_from_slice(&(self.lines as u32).to_le_bytes());
        self.text.extend_from_slice(text);
        self.push_span(time, [start, self.text.len() as u32]);
    }

    #[inline]
    pub(super) fn push_cell(&mut self, cell: &[u8]) {
        self.text.push(BETWEEN_CELLS);
        self.text.extend_from_slice(cell);
        self.spans.last_mut().into_iter().for_each(|span| span[1] = self.text.len() as u32);
    }

    pub(super) fn reset(&mut self) {
        self.spans.clear();
        self.runs.clear();
        self.faults.clear();
        self.groups.clear();
        (self.lines, self.malformed, self.textless, self.bare) = (0, 0, 0, 0);
        (self.refusal, self.first_bad_utf8, self.has_cells) = (None, None, false);
    }

    pub(super) fn push_span(&mut self, time: Time, span: [u32; 2]) {
        if self.runs.last().is_none_or(|run| run.time != time) {
            self.runs.push(Run { time, first: self.spans.len(), line: self.lines });
        }
        self.spans.push(span);
    }

    pub(super) fn push_copy(&mut self, time: Time, text: &[u8]) {
        let start = self.text.len() as u32;
        self.text.extend_from_slice(text);
        self.push_span(time, [start, self.text.len() as u32]);
        self.text.push(b'\n');
    }

    pub(super) fn push_bare(&mut self) {
        self.bare += 1;
        self.textless += 1;
    }

    pub(super) fn skip(&mut self, reason: impl FnOnce() -> String) {
        self.malformed += 1;
        if self.faults.len() < FAULTS_SHOWN {
            self.faults.push((self.lines, reason()));
        }
    }

    pub(super) fn refuse(&mut self, reason: String) {
        self.refusal.get_or_insert((self.lines, reason));
    }

    /// The time in `field`, or `None` with the fault noted. Without a reader, the sequencer will stamp the record.
    pub(super) fn read_time(&mut self, times: Option<&mut TimeReader>, field: &[u8]) -> Option<Time> {
        match times.map_or(Ok(0), |times| times.read(field)) {
            Ok(time) => return Some(time),
            Err(fault @ TimeFault::Ambiguous) => self.refuse(format!("the time {} {fault}", excerpt(field))),
            Err(_) if field.trim_ascii().is_empty() => self.skip(|| "it has no time".to_owned()),
            Err(fault) => self.skip(|| format!("the time {} {fault}", excerpt(field))),
        }
        None
    }

    pub(super) fn admit(&mut self, tick: Tick, records: Range<usize>) {
        match self.groups.last_mut() {
            Some((last_tick, last)) if *last_tick == tick && last.end == records.start => last.end = records.end,
            _ => self.groups.push((tick, records)),
        }
    }

    /// Brings each tick's records together, so that a shuffled chunk is combined as well as a sorted one.
    pub(super) fn gather(&mut self, spare: &mut Self) {
        if self.groups.is_sorted_by(|a, b| a.0 < b.0) || self.groups.is_sorted_by(|a, b| a.0 > b.0) {
            return;
        }
        self.groups.sort_by_key(|(tick, _)| *tick);
        spare.reset();
        spare.text.clear();
        for (tick, text, spans) in self.by_tick() {
            let first = spare.spans.len();
            spans.iter().for_each(|&[start, end]| spare.push_copy(0, &text[start as usize..end as usize]));
            spare.admit(tick, first..spare.spans.len());
        }
        (spare.admitted, spare.has_cells) = (self.admitted, self.has_cells);
        std::mem::swap(self, spare);
    }
}
