//! Reads a chunk by the shapes that are known, gives the other lines to the full parser, and learns from those.

use super::batch::{BATCH_LINES, Batch, range_of};
use super::parser::FullParser;
use super::tracer::Tracer;
use super::tree::Tree;
use super::writer::Writer;
use crate::input::format::lines::LineEnds;
use crate::input::format::records::Records;
use crate::support::simd::Isa;

/// A smaller chunk has too few lines for a batch to pay.
const SMALLEST_CHUNK: usize = 1024;
/// The shapes are judged each time that they have been tried on this many lines.
const TRIAL_LINES: u64 = 8192;
/// If they fitted under half of those, they are forgotten, and this many lines go straight to the full parser.
const PAUSE_LINES: u64 = 64 * TRIAL_LINES;

/// What one thread has learned about one input.
pub struct Shapes {
    isa: Isa,
    tree: Tree,
    batch: Box<Batch>,
    line_feeds: Vec<u32>,
    /// How many lines the current trial has had, and how many of them had no known shape.
    tried: u64,
    missed: u64,
    paused_lines: u64,
}

impl Shapes {
    pub fn new(isa: Isa) -> Self {
        let tree = Tree::default();
        Self { isa, tree, batch: Batch::new(), line_feeds: Vec::new(), tried: 0, missed: 0, paused_lines: 0 }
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
        let mut writer = Writer::new(input, parser, records);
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
        let missed = self.batch.unshaped().count();
        if missed > 0 && !self.tree.is_full() {
            // The choice varies, so that a line which can have no shape does not hide the others.
            let chosen = self.batch.unshaped().nth(self.tried as usize / BATCH_LINES % missed);
            let tracer = chosen.and_then(|line| Tracer::new(&input[range_of(self.batch.span_of(line))]));
            if let Some(shape) = tracer.and_then(|tracer| parser.shape(tracer)) {
                self.tree.insert(&shape);
            }
        }
        self.tried += self.batch.len as u64;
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
