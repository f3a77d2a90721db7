//! Adds a chunk's records in the order of its lines, whichever way each was read.

use std::ops::Range;

use wide::u8x16;

use super::batch::{ABSENT, Batch, FIRST_FIELD, TEXT, TIME, range_of};
use super::parser::FullParser;
use crate::input::format::records::Records;
use crate::support::simd::set_bits;

pub struct Writer<'a, 'w, P> {
    input: &'a str,
    pub parser: &'w mut P,
    records: &'w mut Records,
    /// The offset of the first line that has not been added.
    done: usize,
    /// The span of the last line that a shape gave a record for, since the full parser last ran.
    last_record: Option<[u32; 2]>,
}

impl<'a, 'w, P: FullParser<'a>> Writer<'a, 'w, P> {
    pub fn new(input: &'a str, parser: &'w mut P, records: &'w mut Records) -> Self {
        Self { input, parser, records, done: 0, last_record: None }
    }

    /// Gives the lines that have not been added to the full parser.
    pub fn parse_up_to(&mut self, end: usize) {
        if let Some(line) = self.last_record.take() {
            self.parser.note_record(&self.input[range_of(line)]);
        }
        self.parser.parse(&self.input[self.done..end], self.records);
    }

    pub fn write(&mut self, batch: &Batch) {
        let mut first = 0;
        while first < batch.len {
            let end = self.end_of_shaped(batch, first);
            let mut lines = first..end;
            if !lines.is_empty() && self.done < batch.starts[first] as usize {
                self.parse_up_to(batch.starts[first] as usize);
            }
            while !lines.is_empty() {
                let timed_end = self.read_times(batch, lines.clone());
                self.add(batch, lines.start..timed_end);
                // The line whose time could not be read has been counted as malformed.
                let has_failed = timed_end < lines.end;
                self.records.lines += u64::from(has_failed);
                lines.start = timed_end + usize::from(has_failed);
                self.done = batch.starts[lines.start] as usize;
            }
            first = end + 1;
        }
    }

    /// The first line from `first` on that is left to the full parser, or else the batch's end.
    fn end_of_shaped(&self, batch: &Batch, first: usize) -> usize {
        let is_left = |line: &usize| !batch.is_shaped[*line] || batch.encoded[*line] & 1 << TIME != 0;
        let end = (first..batch.len).find(is_left).unwrap_or(batch.len);
        let is_next_shaped = end < batch.len && batch.is_shaped[end];
        let may_be_continued = end > first && !is_next_shaped;
        end - usize::from(may_be_continued && self.parser.is_continuation(&self.input[batch.starts[end] as usize..]))
    }

    /// Notes the times of the records that these lines will give. Returns the line at which that failed, or their end.
    fn read_times(&mut self, batch: &Batch, lines: Range<usize>) -> usize {
        let text = self.input.as_bytes();
        let records = &mut *self.records;
        let mut times = self.parser.times();
        let first_line = records.lines;
        let first_record = records.spans.len();
        let mut end = lines.end;
        let mut last_cell = None;
        for (index, &span) in batch.columns[TIME][lines.clone()].iter().enumerate() {
            let cell = ShortCell::at(text, span).filter(|_| times.is_some());
            if cell.zip(last_cell).is_some_and(|(cell, last)| cell.equals(last)) {
                continue;
            }
            records.lines = first_line + index as u64;
            let Some(time) = records.read_time(times.as_deref_mut(), &text[range_of(span)]) else {
                end = lines.start + index;
                break;
            };
            records.note_time(time, first_record + index);
            last_cell = cell;
        }
        records.lines = first_line;
        end
    }

    /// Adds the records of lines whose times have been noted, and counts the lines.
    fn add(&mut self, batch: &Batch, lines: Range<usize>) {
        let Some(last) = lines.clone().next_back() else { return };
        let first_line = self.records.lines;
        if batch.columns.len() == FIRST_FIELD {
            self.copy_texts(batch, lines.clone());
        } else {
            self.add_rows(batch, lines.clone());
        }
        if self.parser.counts_textless() {
            let textless = batch.columns[TEXT][lines.clone()].iter().filter(|&&span| span == ABSENT);
            self.records.textless += textless.count() as u64;
        }
        self.records.lines = first_line + lines.len() as u64;
        self.last_record = Some(batch.span_of(last));
    }

    /// Without extra fields, the texts are tokenised together, so only white space may lie between them.
    fn copy_texts(&mut self, batch: &Batch, lines: Range<usize>) {
        for line in lines {
            let span = batch.columns[TEXT][line];
            let copy = if batch.encoded[line] == 0 {
                self.records.keep(&self.input.as_bytes()[range_of(span)])
            } else {
                let text = self.parser.decode(None, span, self.records);
                self.records.keep(&text)
            };
            self.records.spans.push(copy);
            self.records.text.push(b'\n');
        }
    }

    fn add_rows(&mut self, batch: &Batch, lines: Range<usize>) {
        let records = &mut *self.records;
        let first_line = records.lines;
        let first_record = records.spans.len();
        let first_cell = records.cells.len();
        let fields = batch.columns.len() - FIRST_FIELD;
        records.fields = fields;
        records.extend_rows(&batch.columns[TEXT][lines.clone()]);
        records.cells.resize(first_cell + lines.len() * fields, ABSENT);
        for (field, column) in batch.columns[FIRST_FIELD..].iter().enumerate() {
            for (row, &span) in records.cells[first_cell..].chunks_exact_mut(fields).zip(&column[lines.clone()]) {
                row[field] = span;
            }
        }
        for (index, &encoded) in batch.encoded[lines.clone()].iter().enumerate().filter(|(_, slots)| **slots != 0) {
            records.lines = first_line + index as u64;
            for slot in set_bits(encoded) {
                let field = slot.checked_sub(FIRST_FIELD);
                let value = self.parser.decode(field, batch.columns[slot][lines.start + index], records);
                let span = records.keep(&value);
                match field {
                    Some(field) => records.cells[first_cell + index * fields + field] = span,
                    None => records.spans[first_record + index] = span,
                }
            }
        }
    }
}

/// The first 32 bytes from a cell's start, which compare without a call.
#[derive(Clone, Copy)]
struct ShortCell {
    halves: [u8x16; 2],
    len: u32,
}

impl ShortCell {
    #[inline(always)]
    fn at(text: &[u8], [start, end]: [u32; 2]) -> Option<Self> {
        let bytes: &[u8; 32] = text.get(start as usize..)?.first_chunk()?;
        Some(Self { halves: bytemuck::cast(*bytes), len: end - start })
    }

    /// Longer cells never count as equal.
    #[inline(always)]
    fn equals(self, other: Self) -> bool {
        let [low, high] = [0, 1].map(|half| self.halves[half].simd_eq(other.halves[half]).to_bitmask());
        self.len == other.len && (low | high << 16).trailing_ones() >= self.len
    }
}
