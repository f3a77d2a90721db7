//! Reads a chunk by the shapes that are known, gives the other lines to the full parser, and learns from those.

use std::borrow::Cow;

use wide::u8x16;

use super::batch::{ABSENT, BATCH_LINES, Batch, FIRST_FIELD, Line, TEXT, TIME, range_of};
use super::shape::Shape;
use super::tracer::Tracer;
use super::tree::Tree;
use crate::input::format::lines::LineEnds;
use crate::input::format::records::Records;
use crate::input::format::timestamp::TimeReader;
use crate::support::simd::{Isa, set_bits};
use crate::support::time::Time;

/// A smaller chunk has too few lines for a batch to pay.
const SMALLEST_CHUNK: usize = 1024;
/// The shapes are judged each time that they have been tried on this many lines.
const TRIAL_LINES: u64 = 8192;
/// If they fitted under half of those, they are forgotten, and this many lines go straight to the full parser.
const PAUSE_LINES: u64 = 64 * TRIAL_LINES;

/// A format's own parser, which defines what each line means.
pub trait FullParser<'a> {
    /// How many extra fields a record has. It is `None` if no shape could give what is read.
    fn fields(&self) -> Option<usize>;

    /// Adds the records of some whole lines, and counts the lines.
    fn parse(&mut self, lines: &'a str, records: &mut Records);

    /// The shape of a line, if this parser would find the same slots in every line of that shape.
    fn shape(&self, line: Tracer<'_>) -> Option<Shape>;

    fn times(&mut self) -> Option<&mut TimeReader>;

    /// What the value at this span of the chunk means, as an extra field or else as the text.
    fn decode(&self, field: Option<usize>, span: [u32; 2], records: &mut Records) -> Cow<'a, [u8]>;

    /// Whether the first of these lines belongs to the record before it.
    fn is_continuation(&self, _lines: &str) -> bool {
        false
    }

    /// Whether a record that lacks its text is counted as such.
    fn counts_textless(&self) -> bool {
        false
    }

    /// Tells of the last line that was read by its shape, before the lines that follow it are parsed.
    fn note_record(&mut self, _line: &'a str) {}
}

/// What one thread has learned about one input.
pub struct Shapes {
    isa: Isa,
    tree: Tree,
    batch: Batch,
    line_feeds: Vec<u32>,
    /// How many lines the current trial has had, and how many of them had no known shape.
    tried: u64,
    missed: u64,
    paused_lines: u64,
}

impl Shapes {
    pub fn new(isa: Isa) -> Self {
        let tree = Tree::default();
        Self { isa, tree, batch: Batch::default(), line_feeds: Vec::new(), tried: 0, missed: 0, paused_lines: 0 }
    }

    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// `records` must be empty.
    pub fn parse<'a>(&mut self, input: &'a str, parser: &mut impl FullParser<'a>, records: &mut Records) {
        let is_worth_trying = self.paused_lines == 0 && input.len() >= SMALLEST_CHUNK;
        let Some(fields) = parser.fields().filter(|_| is_worth_trying) else {
            parser.parse(input, records);
            self.paused_lines = self.paused_lines.saturating_sub(records.lines);
            return;
        };
        let text = input.as_bytes();
        if fields > 0 {
            // One copy of the chunk costs less than a copy of each cell.
            records.text.extend_from_slice(text);
        }
        let mut line_feeds = std::mem::take(&mut self.line_feeds);
        let mut writer = Writer { input, parser, records, done: 0, last_record: None, last_time: None };
        let mut start = 0;
        let all = self.isa.run(LineEnds { text, range: 0..text.len(), ends: &mut line_feeds });
        // The last line may lack its line feed, and is too near the end for the loads of vectors anyway.
        for line_feeds in all[..all.len() - 1].chunks(BATCH_LINES) {
            self.batch.start(start, line_feeds, fields);
            self.tree.follow(self.isa, text, &mut self.batch);
            writer.write(&self.batch);
            self.learn(input, writer.parser);
            start = line_feeds[line_feeds.len() - 1] as usize + 1;
            if self.paused_lines > 0 {
                break;
            }
        }
        writer.parse_up_to(input.len());
        self.line_feeds = line_feeds;
    }

    /// Learns from one of the batch's lines that had no known shape, so that frequent shapes tend to come first.
    fn learn<'a>(&mut self, input: &str, parser: &impl FullParser<'a>) {
        let unknown = || self.batch.lines.iter().filter(|line| !line.is_shaped);
        let missed = unknown().count();
        if missed > 0 && !self.tree.is_full() {
            // The choice varies, so that a line which can have no shape does not hide the others.
            let chosen = unknown().nth(self.tried as usize / BATCH_LINES % missed);
            let tracer = chosen.and_then(|line| Tracer::new(&input[range_of([line.start, line.end])]));
            if let Some(shape) = tracer.and_then(|tracer| parser.shape(tracer)) {
                self.tree.insert(&shape);
            }
        }
        self.tried += self.batch.lines.len() as u64;
        self.missed += missed as u64;
        if self.tried >= TRIAL_LINES {
            if 2 * self.missed > self.tried {
                self.tree = Tree::default();
                self.paused_lines = PAUSE_LINES;
            }
            self.tried = 0;
            self.missed = 0;
        }
    }
}

/// Adds a chunk's records in the order of its lines, whichever way each was read.
struct Writer<'a, 'w, P> {
    input: &'a str,
    parser: &'w mut P,
    records: &'w mut Records,
    /// The offset of the first line that has not been added.
    done: usize,
    /// The span of the last line that a shape gave a record for, and of its time, since the full parser last ran.
    last_record: Option<[u32; 2]>,
    last_time: Option<([u32; 2], Time)>,
}

impl<'a, P: FullParser<'a>> Writer<'a, '_, P> {
    fn parse_up_to(&mut self, end: usize) {
        if let Some(line) = self.last_record.take() {
            self.parser.note_record(&self.input[range_of(line)]);
        }
        self.last_time = None;
        self.parser.parse(&self.input[self.done..end], self.records);
    }

    fn write(&mut self, batch: &Batch) {
        let rows = batch.lines.iter().zip(batch.spans.chunks_exact(batch.width));
        for (index, (&Line { start, end, is_shaped, encoded }, spans)) in rows.enumerate() {
            if !is_shaped || encoded & 1 << TIME != 0 {
                continue;
            }
            if !batch.is_shaped(index + 1) && self.parser.is_continuation(&self.input[end as usize..]) {
                continue;
            }
            if self.done < start as usize {
                self.parse_up_to(start as usize);
            }
            if let Some(time) = self.time(spans[TIME]) {
                if encoded == 0 {
                    self.push(time, spans);
                } else {
                    self.push_decoded(time, spans, encoded);
                }
                self.records.textless += u64::from(self.parser.counts_textless() && spans[TEXT] == ABSENT);
                self.last_record = Some([start, end]);
            }
            self.records.lines += 1;
            self.done = end as usize;
        }
    }

    /// If the time cannot be read, the line is counted as malformed.
    #[inline(always)]
    fn time(&mut self, span: [u32; 2]) -> Option<Time> {
        let text = self.input.as_bytes();
        let Some(times) = self.parser.times() else { return Some(self.records.message_time()) };
        if let Some((last, time)) = self.last_time
            && are_same_and_short(text, last, span)
        {
            return Some(time);
        }
        let time = self.records.read_time(Some(times), &text[range_of(span)]);
        self.last_time = time.map(|time| (span, time));
        time
    }

    #[inline(always)]
    fn push(&mut self, time: Time, spans: &[[u32; 2]]) {
        let cells = &spans[FIRST_FIELD..];
        if cells.is_empty() {
            return self.records.push_copy(time, &self.input.as_bytes()[range_of(spans[TEXT])]);
        }
        self.records.fields = cells.len();
        self.records.push_row_span(time, spans[TEXT]);
        // A call to copy so few would take longer.
        for &cell in cells {
            self.records.cells.push(cell);
        }
    }

    #[inline(never)]
    fn push_decoded(&mut self, time: Time, spans: &[[u32; 2]], encoded: u64) {
        if spans.len() == FIRST_FIELD {
            let text = self.parser.decode(None, spans[TEXT], self.records);
            return self.records.push_copy(time, &text);
        }
        let record = self.records.spans.len();
        let first_cell = self.records.cells.len();
        self.push(time, spans);
        for slot in set_bits(encoded) {
            let field = slot.checked_sub(FIRST_FIELD);
            let value = self.parser.decode(field, spans[slot], self.records);
            let span = self.records.keep(&value);
            match field {
                Some(field) => self.records.cells[first_cell + field] = span,
                None => self.records.spans[record] = span,
            }
        }
    }
}

/// Whether two spans hold the same bytes, and no more than 32.
#[inline(always)]
fn are_same_and_short(text: &[u8], this: [u32; 2], that: [u32; 2]) -> bool {
    let halves = |[start, _]: [u32; 2]| {
        let bytes: &[u8; 32] = text.get(start as usize..)?.first_chunk()?;
        Some(bytemuck::cast::<_, [u8x16; 2]>(*bytes))
    };
    let (Some(these), Some(those)) = (halves(this), halves(that)) else { return false };
    let same = these[0].simd_eq(those[0]).to_bitmask() | these[1].simd_eq(those[1]).to_bitmask() << 16;
    let len = this[1] - this[0];
    len == that[1] - that[0] && same.trailing_ones() >= len
}
