//! Some lines that are followed through the shapes together, and the values that have been found in them.

use std::ops::Range;

/// This many lines stay in the first level of the cache.
pub const BATCH_LINES: usize = 128;

/// A line's slots hold its text, its time, and then its extra fields.
pub const TEXT: usize = 0;
pub const TIME: usize = 1;
pub const FIRST_FIELD: usize = 2;

/// The span of a slot for which the line has no value.
pub const ABSENT: [u32; 2] = [0, 0];

/// A line, and the last value that has been passed in it.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub start: u32,
    pub end: u32,
    pub line: u32,
    pub needs_decoding: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Line {
    pub start: u32,
    /// The offset after its line feed.
    pub end: u32,
    pub is_shaped: bool,
    /// A bit for each slot that needs decoding.
    pub encoded: u64,
}

#[derive(Default)]
pub struct Batch {
    pub lines: Vec<Line>,
    pub cursors: Vec<Cursor>,
    /// How many slots a line has.
    pub width: usize,
    pub spans: Vec<[u32; 2]>,
}

impl Batch {
    /// The first line is at `start`, and `line_feeds` has the offset at which each ends.
    pub fn start(&mut self, start: usize, line_feeds: &[u32], fields: usize) {
        let mut next = start as u32;
        self.lines.clear();
        self.lines.extend(line_feeds.iter().map(|&line_feed| {
            let start = std::mem::replace(&mut next, line_feed + 1);
            Line { start, end: next, ..Line::default() }
        }));
        let cursor = |(line, &Line { start, .. }): (usize, &Line)| Cursor {
            start,
            end: start,
            line: line as u32,
            needs_decoding: false,
        };
        self.cursors.clear();
        self.cursors.extend(self.lines.iter().enumerate().map(cursor));
        self.width = FIRST_FIELD + fields;
        self.spans.clear();
        self.spans.resize(line_feeds.len() * self.width, ABSENT);
    }

    #[inline]
    pub fn is_shaped(&self, line: usize) -> bool {
        self.lines.get(line).is_some_and(|line| line.is_shaped)
    }

    #[inline]
    pub fn spans_of(&self, line: usize) -> &[[u32; 2]] {
        &self.spans[line * self.width..][..self.width]
    }
}

#[inline(always)]
pub fn range_of([start, end]: [u32; 2]) -> Range<usize> {
    start as usize..end as usize
}
