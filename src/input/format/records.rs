//! A parsed chunk.

use std::ops::Range;

use super::dates::TimeError;
use super::markup::push_text_of_html;
use super::spelling::Spellings;
use super::timestamp::TimeReader;
use super::zones::Fold;
use crate::input::expression::Value;
use crate::support::error::excerpt;
use crate::support::number::{Notation, Numeral};
use crate::support::time::{Tick, Time};

/// How many malformed records are reported individually.
pub const ERRORS_SHOWN: usize = 10;
/// What stands between the items of a text that was a list. It is white space, so that it is never part of a word.
pub const ITEM_BREAK: &[u8] = b"\n\r\t\x20\t\r\n";

/// The parts of a text between its [`ITEM_BREAK`]s.
pub fn split_items(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memmem::find_iter(text, ITEM_BREAK).chain([text.len()]).map(move |end| {
        let item = &text[start..end];
        start = end + ITEM_BREAK.len();
        item
    })
}

/// For each length, the bits of that many bytes.
const PREFIX_MASKS: [u128; 16] = {
    let mut masks = [0; 16];
    let mut len = 0;
    while len < masks.len() {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

/// Where an event counts: in the windows that end with `tick` or later, and that reach back to `own`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct CountedAt {
    /// The event's own tick, or the first open one if that had closed.
    pub tick: Tick,
    pub own: Tick,
}

impl CountedAt {
    pub fn on_time(tick: Tick) -> Self {
        Self { tick, own: tick }
    }

    /// Whether the event's own tick had closed.
    pub fn is_straggler(self) -> bool {
        self.own < self.tick
    }

    /// Whether a window of this many ticks ever holds the event.
    pub fn fits(self, window_ticks: i64) -> bool {
        self.tick - self.own < window_ticks
    }

    /// The same in ticks that are `stride` times as long.
    #[inline]
    pub fn in_strides(self, stride: i64) -> Self {
        // Dividing by 1 is as slow as by any other number.
        if stride == 1 { self } else { Self { tick: self.tick / stride, own: self.own / stride } }
    }
}

/// One admitted record, with access to its extra fields.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub at: CountedAt,
    records: &'a Records,
    index: usize,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn text(&self) -> &'a [u8] {
        self.records.bytes(self.records.spans[self.index])
    }

    /// The extra field with this index in `InputOptions::fields`. An absent field is empty.
    #[inline]
    pub fn cell(&self, field: usize) -> &'a [u8] {
        self.records.cell(self.index, field)
    }

    /// The same, parsed in its column's notation.
    #[inline(always)]
    pub fn value(&self, field: usize) -> Value {
        match self.records.notations.get(field) {
            Some(&Some(notation)) => Value::read_in(self.cell(field), notation),
            _ => Value::read(self.cell(field)),
        }
    }

    /// Whether its text may hold an [`ITEM_BREAK`].
    #[inline]
    pub fn may_have_items(&self) -> bool {
        self.records.has_lists
    }

    /// Whether an extra field that is counted as a text holds a JSON object instead.
    #[inline]
    pub fn has_object_in(&self, field: usize) -> bool {
        self.records.objects.binary_search(&(self.index, field)).is_ok()
    }

    pub fn line(&self) -> u64 {
        self.records.first_line + self.records.line_of(self.index)
    }
}

/// A number that bears on the notation of its column.
pub struct Clue {
    pub record: usize,
    pub field: usize,
    pub numeral: Numeral,
}

/// Consecutive records that have the same time. A run ends where the next one starts.
#[derive(Clone, Copy)]
pub struct Run {
    pub time: Time,
    pub first: usize,
    pub line: u64,
}

/// How many lines or records `--regex` has matched, and how many not.
#[derive(Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Matches {
    pub matched: u64,
    pub unmatched: u64,
}

/// The records of one chunk. Line numbers count from 0 at its start, since only the sequencer knows what came before.
#[derive(Default)]
pub struct Records {
    pub text: Vec<u8>,
    /// The range of each record's text. If there are no extra fields, only white space lies between the ranges.
    pub spans: Vec<[u32; 2]>,
    pub runs: Vec<Run>,
    /// While parsing, the current line; afterwards, how many there were.
    pub lines: u64,
    pub malformed: u64,
    pub errors: Vec<(u64, String)>,
    /// An error that ends the run, because skipping the record would hide a misreading of the rest.
    pub fatal_error: Option<(u64, String)>,
    pub spellings: Spellings,
    /// For a topic, the timestamp of each line's message.
    pub message_times: Vec<Time>,
    /// In a log, the first line of the last record, which the next chunk may continue or say was repeated.
    pub last_line: Option<String>,
    /// The stretches of local time that occur twice, in which this chunk may have records.
    pub folds: Vec<Fold>,
    pub first_bad_utf8: Option<u64>,
    pub bad_utf8_lines: u64,
    pub textless: u64,
    pub matches: Matches,
    /// The records that do not match `--regex`, and are there only for their times. No job sees them.
    pub unmatched_rows: Vec<usize>,
    /// The last tick of those, once they have been dropped.
    last_unmatched: Option<Tick>,
    /// Events with neither text nor time. They are counted as read, and have no other effect.
    pub empty_events: u64,
    /// The records that were admitted, by tick.
    pub groups: Vec<(CountedAt, Range<usize>)>,
    /// The number in the input of the chunk's first line. The sequencer sets it.
    pub first_line: u64,
    /// The first tick that was still open after this chunk. The sequencer sets it.
    pub first_open: Tick,
    /// The number of extra fields in a record. `cells` and `row_lines` are filled only if it is above 0.
    pub fields: usize,
    pub cells: Vec<[u32; 2]>,
    row_lines: Vec<u32>,
    /// The record and the extra field of each JSON object that stands where a text should, in order.
    objects: Vec<(usize, usize)>,
    pub clues: Vec<Clue>,
    /// Each extra field that has a JSON number such as `1.250`, whose point is certain, and the first line with one.
    pub certain_points: Vec<(usize, u64)>,
    /// The notation of each extra field, where it matters. The sequencer sets it.
    pub notations: Vec<Option<Notation>>,
    /// Whether some record's text was a list.
    pub has_lists: bool,
}

impl Records {
    /// Each tick, with the text and the spans of its admitted records.
    pub fn by_tick(&self) -> impl Iterator<Item = (CountedAt, &[u8], &[[u32; 2]])> {
        self.groups.iter().map(|(at, records)| (*at, &self.text[..], &self.spans[records.clone()]))
    }

    /// The tick up to which the chunk moves the time on, also by records that no job sees.
    pub fn last_tick(&self) -> Option<Tick> {
        self.groups.iter().map(|(at, _)| at.tick).max().max(self.last_unmatched)
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.groups.iter().flat_map(move |(at, members)| members.clone().map(move |index| self.row(*at, index)))
    }

    #[inline(always)]
    pub fn row(&self, at: CountedAt, index: usize) -> Row<'_> {
        Row { at, records: self, index }
    }

    /// An absent field is empty.
    #[inline]
    pub fn cell(&self, record: usize, field: usize) -> &[u8] {
        self.cells.get(record * self.fields + field).map_or(&[], |&span| self.bytes(span))
    }

    /// An extra field's cell in each record, admitted or not.
    #[inline]
    pub fn column(&self, field: usize) -> impl Iterator<Item = &[u8]> {
        self.cells.iter().skip(field).step_by(self.fields.max(1)).map(|&span| self.bytes(span))
    }

    /// A cell of under 16 bytes as its bytes, zeros and its length. One at the very end of the text may give `None`.
    #[inline(always)]
    pub fn short_cell(&self, record: usize, field: usize) -> Option<[u64; 2]> {
        let [start, end] = *self.cells.get(record * self.fields + field)?;
        let len = (end - start) as usize;
        let mask = *PREFIX_MASKS.get(len)?;
        let bytes = u128::from_le_bytes(*self.text.get(start as usize..)?.first_chunk()?) & mask;
        Some([bytes as u64, (bytes >> 64) as u64 | (len as u64) << 56])
    }

    /// The line within the chunk of a record that has extra fields.
    pub fn line_of(&self, record: usize) -> u64 {
        self.row_lines.get(record).map_or(0, |&line| u64::from(line))
    }

    /// The records of the run with this index.
    #[inline]
    pub fn members(&self, run: usize) -> Range<usize> {
        self.runs[run].first..self.runs.get(run + 1).map_or(self.spans.len(), |next| next.first)
    }

    #[inline]
    fn bytes(&self, [start, end]: [u32; 2]) -> &[u8] {
        &self.text[start as usize..end as usize]
    }

    /// Copies a record that has extra fields. `push_cell` then adds each of them.
    pub fn push_row(&mut self, time: Time, text: &[u8]) {
        let span = self.keep(text);
        self.push_row_span(time, span);
    }

    #[inline(always)]
    pub fn push_row_span(&mut self, time: Time, span: [u32; 2]) {
        self.row_lines.push(self.lines as u32);
        self.push_span(time, span);
    }

    /// Adds records that have extra fields, one from each line on from the current one. The caller adds their cells, and
    /// says where their runs start.
    pub fn extend_rows(&mut self, spans: &[[u32; 2]]) {
        let first_line = self.lines as u32;
        self.row_lines.extend(first_line..first_line + spans.len() as u32);
        self.spans.extend_from_slice(spans);
    }

    /// Says that the record with this index, which is on the current line, has this time.
    #[inline(always)]
    pub fn note_time(&mut self, time: Time, record: usize) {
        if self.runs.last().is_none_or(|run| run.time != time) {
            self.runs.push(Run { time, first: record, line: self.lines });
        }
    }

    #[inline]
    pub fn push_cell(&mut self, cell: &[u8]) {
        let span = self.keep(cell);
        self.cells.push(span);
    }

    /// See [`Row::has_object_in`]. It is about the last record.
    pub fn note_object(&mut self, field: usize) {
        self.objects.push((self.spans.len() - 1, field));
    }

    pub fn note_certain_point(&mut self, field: usize) {
        if self.certain_points.iter().all(|(noted, _)| *noted != field) {
            self.certain_points.push((field, self.lines));
        }
    }

    /// Copies a text or a cell, and returns its span.
    #[inline]
    pub fn keep(&mut self, bytes: &[u8]) -> [u32; 2] {
        let start = self.text.len() as u32;
        self.text.extend_from_slice(bytes);
        [start, self.text.len() as u32]
    }

    /// Hands the parsed records over, and keeps what else is known of the chunk.
    pub fn move_rows_to(&mut self, other: &mut Self) {
        other.reset();
        other.text.clear();
        other.first_line = 0;
        other.fields = self.fields;
        std::mem::swap(&mut self.text, &mut other.text);
        std::mem::swap(&mut self.spans, &mut other.spans);
        std::mem::swap(&mut self.runs, &mut other.runs);
        std::mem::swap(&mut self.cells, &mut other.cells);
        std::mem::swap(&mut self.row_lines, &mut other.row_lines);
        std::mem::swap(&mut self.objects, &mut other.objects);
    }

    /// Takes `unmatched_rows` out of those that were admitted.
    pub fn drop_unmatched(&mut self) {
        if self.unmatched_rows.is_empty() {
            return;
        }
        for (at, members) in std::mem::take(&mut self.groups) {
            for index in members {
                if self.unmatched_rows.binary_search(&index).is_err() {
                    self.admit(at, index..index + 1);
                } else {
                    self.last_unmatched = self.last_unmatched.max(Some(at.tick));
                }
            }
        }
    }

    pub fn reset(&mut self) {
        self.spans.clear();
        self.runs.clear();
        self.errors.clear();
        self.groups.clear();
        self.cells.clear();
        self.row_lines.clear();
        self.objects.clear();
        self.unmatched_rows.clear();
        self.last_unmatched = None;
        self.certain_points.clear();
        self.matches = Matches::default();
        self.has_lists = false;
        self.spellings = Spellings::default();
        self.bad_utf8_lines = 0;
        self.lines = 0;
        self.malformed = 0;
        self.textless = 0;
        self.empty_events = 0;
        self.fatal_error = None;
        self.first_bad_utf8 = None;
        self.last_line = None;
        self.fields = 0;
    }

    #[inline(always)]
    pub fn push_span(&mut self, time: Time, span: [u32; 2]) {
        self.note_time(time, self.spans.len());
        self.spans.push(span);
    }

    #[inline]
    pub fn push_copy(&mut self, time: Time, text: &[u8]) {
        self.push_written(time, |to| to.extend_from_slice(text));
    }

    /// Adds a record whose text `write` appends to the buffer.
    #[inline(always)]
    pub fn push_written(&mut self, time: Time, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.text.len() as u32;
        write(&mut self.text);
        self.push_span(time, [start, self.text.len() as u32]);
        self.text.push(b'\n');
    }

    /// Replaces each record's text, which is HTML, with the text that it shows.
    pub fn strip_html(&mut self) {
        // The cells of extra fields lie in the same buffer, and must stay where they are.
        let mut plain = if self.fields > 0 { self.text.clone() } else { Vec::new() };
        for span in &mut self.spans {
            let start = plain.len() as u32;
            let html = &self.text[span[0] as usize..span[1] as usize];
            if self.has_lists {
                // A parser of HTML would change the breaks between a list's items.
                for (place, item) in split_items(html).enumerate() {
                    if place > 0 {
                        plain.extend_from_slice(ITEM_BREAK);
                    }
                    push_text_of_html(item, &mut plain);
                }
            } else {
                push_text_of_html(html, &mut plain);
            }
            *span = [start, plain.len() as u32];
            plain.push(b'\n');
        }
        self.text = plain;
    }

    pub fn push_empty_event(&mut self) {
        self.empty_events += 1;
        self.textless += 1;
    }

    pub fn skip(&mut self, reason: impl FnOnce() -> String) {
        self.malformed += 1;
        if self.errors.len() < ERRORS_SHOWN {
            self.errors.push((self.lines, reason()));
        }
    }

    pub fn fail(&mut self, reason: String) {
        if self.fatal_error.is_none() {
            self.fatal_error = Some((self.lines, reason));
        }
    }

    /// The time of a record that has no time field. Outside a topic it is 0, and the sequencer stamps the record later.
    #[inline]
    pub fn message_time(&self) -> Time {
        self.message_times.get(self.lines as usize).copied().unwrap_or(0)
    }

    /// Parses the time in `field`, or records the error and returns `None`. Without `times` the field is ignored.
    #[inline]
    pub fn read_time(&mut self, times: Option<&mut TimeReader>, field: &[u8]) -> Option<Time> {
        let Some(times) = times else { return Some(self.message_time()) };
        match times.read(field) {
            Ok(time) => {
                if self.runs.is_empty() {
                    self.spellings.note_first(field);
                }
                return Some(time);
            }
            Err(_) if field.trim_ascii().is_empty() => self.skip(|| "it has no time".to_owned()),
            Err(error) => {
                let reason = || format!("the time {} {error}{}", excerpt(field), error.hint(field));
                if error == TimeError::Ambiguous {
                    self.spellings.note_ambiguous(field, self.lines, reason);
                }
                self.skip(reason);
            }
        }
        None
    }

    #[inline]
    pub fn admit(&mut self, at: CountedAt, records: Range<usize>) {
        match self.groups.last_mut() {
            Some((last_at, last)) if *last_at == at && last.end == records.start => last.end = records.end,
            _ => self.groups.push((at, records)),
        }
    }

    /// Makes each tick's records contiguous, so that a shuffled chunk is pre-aggregated as well as a sorted one.
    pub fn group_by_tick(&mut self, spare: &mut Self) {
        if self.groups.is_sorted_by(|a, b| a.0 < b.0) || self.groups.is_sorted_by(|a, b| a.0 > b.0) {
            return;
        }
        self.groups.sort_by_key(|(at, _)| *at);
        if self.fields > 0 {
            // Records with extra fields are read one by one, so their text need not be moved.
            return;
        }
        spare.reset();
        spare.text.clear();
        for (at, text, spans) in self.by_tick() {
            let first = spare.spans.len();
            spans.iter().for_each(|&[start, end]| spare.push_copy(0, &text[start as usize..end as usize]));
            spare.admit(at, first..spare.spans.len());
        }
        spare.first_line = self.first_line;
        spare.first_open = self.first_open;
        spare.last_unmatched = self.last_unmatched;
        spare.has_lists = self.has_lists;
        std::mem::swap(self, spare);
    }
}
