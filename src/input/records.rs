//! A parsed chunk.

use std::ops::Range;

use super::timestamp::{TimeFault, TimeReader};
use crate::error::excerpt;
use crate::time::{Tick, Time};

/// How many malformed records are named one by one.
pub const FAULTS_SHOWN: usize = 10;

/// A record that was read with more fields than its text.
pub struct Row<'a> {
    pub tick: Tick,
    records: &'a Records,
    index: usize,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn text(&self) -> &'a [u8] {
        self.records.bytes(self.records.spans[self.index])
    }

    /// By its place among the further fields that were asked for. An absent one is empty.
    #[inline]
    pub fn cell(&self, field: usize) -> &'a [u8] {
        let Records { cells, fields, .. } = self.records;
        cells.get(self.index * fields + field).map_or(&[], |&span| self.records.bytes(span))
    }

    pub fn line(&self) -> u64 {
        self.records.admitted.0 + self.records.row_lines.get(self.index).map_or(0, |&line| u64::from(line))
    }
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
    /// Where each record's text lies. Without further fields, only white space lies between them.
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
    /// How many further fields a record has. If there are any: where each lies, and each record's line.
    pub(super) fields: usize,
    pub(super) cells: Vec<[u32; 2]>,
    row_lines: Vec<u32>,
}

impl Records {
    /// Each tick, with the text and the spans of its admitted records.
    pub fn by_tick(&self) -> impl Iterator<Item = (Tick, &[u8], &[[u32; 2]])> {
        self.groups.iter().map(|(tick, records)| (*tick, &self.text[..], &self.spans[records.clone()]))
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.groups.iter().flat_map(move |(tick, members)| {
            members.clone().map(move |index| Row { tick: *tick, records: self, index })
        })
    }

    /// The records of the run with this index.
    #[inline]
    pub(super) fn members(&self, run: usize) -> Range<usize> {
        self.runs[run].first..self.runs.get(run + 1).map_or(self.spans.len(), |next| next.first)
    }

    #[inline]
    fn bytes(&self, [start, end]: [u32; 2]) -> &[u8] {
        &self.text[start as usize..end as usize]
    }

    /// Copies a record that has further fields. `push_cell` then adds each of them.
    pub(super) fn push_row(&mut self, time: Time, text: &[u8]) {
        let span = self.keep(text);
        self.push_row_span(time, span);
    }

    #[inline(always)]
    pub(super) fn push_row_span(&mut self, time: Time, span: [u32; 2]) {
        self.row_lines.push(self.lines as u32);
        self.push_span(time, span);
    }

    #[inline]
    pub(super) fn push_cell(&mut self, cell: &[u8]) {
        let span = self.keep(cell);
        self.cells.push(span);
    }

    #[inline]
    fn keep(&mut self, bytes: &[u8]) -> [u32; 2] {
        let start = self.text.len() as u32;
        self.text.extend_from_slice(bytes);
        [start, self.text.len() as u32]
    }

    pub(super) fn reset(&mut self) {
        self.spans.clear();
        self.runs.clear();
        self.faults.clear();
        self.groups.clear();
        self.cells.clear();
        self.row_lines.clear();
        (self.lines, self.malformed, self.textless, self.bare) = (0, 0, 0, 0);
        (self.refusal, self.first_bad_utf8, self.fields) = (None, None, 0);
    }

    #[inline(always)]
    pub(super) fn push_span(&mut self, time: Time, span: [u32; 2]) {
        if self.runs.last().is_none_or(|run| run.time != time) {
            self.runs.push(Run { time, first: self.spans.len(), line: self.lines });
        }
        self.spans.push(span);
    }

    pub(super) fn push_copy(&mut self, time: Time, text: &[u8]) {
        let span = self.keep(text);
        self.push_span(time, span);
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

    #[inline]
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
        if self.fields > 0 {
            // Rows are read one by one, wherever they lie.
            return;
        }
        spare.reset();
        spare.text.clear();
        for (tick, text, spans) in self.by_tick() {
            let first = spare.spans.len();
            spans.iter().for_each(|&[start, end]| spare.push_copy(0, &text[start as usize..end as usize]));
            spare.admit(tick, first..spare.spans.len());
        }
        spare.admitted = self.admitted;
        std::mem::swap(self, spare);
    }
}
