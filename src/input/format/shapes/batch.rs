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

/// The span of one value in each line.
pub type Column = [[u32; 2]; BATCH_LINES];

/// A line, and the offset up to which it has been followed.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub at: u32,
    line: u32,
}

impl Cursor {
    /// The remainder spares the kernel its checks of bounds.
    #[inline(always)]
    pub fn line(self) -> usize {
        self.line as usize % BATCH_LINES
    }

    #[inline(always)]
    pub fn moved_to(self, at: usize) -> Self {
        Self { at: at as u32, ..self }
    }
}

pub struct Batch {
    pub len: usize,
    /// Each line ends where the next one starts, after its line feed.
    pub starts: [u32; BATCH_LINES + 1],
    pub cursors: [Cursor; BATCH_LINES],
    pub is_shaped: [bool; BATCH_LINES],
    /// For each line, a bit for each slot that needs decoding.
    pub encoded: [u64; BATCH_LINES],
    /// One for each slot.
    pub columns: Vec<Column>,
    /// It takes the values that have no slot.
    pub unread: Column,
}

impl Batch {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            len: 0,
            starts: [0; _],
            cursors: [Cursor::default(); _],
            is_shaped: [false; _],
            encoded: [0; _],
            columns: Vec::new(),
            unread: [ABSENT; _],
        })
    }

    /// The first line is at `start`, and `line_feeds` has the offset at which each ends.
    pub fn start(&mut self, start: usize, line_feeds: &[u32], fields: usize) {
        self.len = line_feeds.len();
        self.starts[0] = start as u32;
        for (next_start, line_feed) in self.starts[1..].iter_mut().zip(line_feeds) {
            *next_start = line_feed + 1;
        }
        for (line, cursor) in self.cursors.iter_mut().enumerate() {
            *cursor = Cursor { at: self.starts[line], line: line as u32 };
        }
        self.is_shaped.fill(false);
        self.encoded.fill(0);
        self.columns.resize(FIRST_FIELD + fields, [ABSENT; _]);
        self.columns.as_flattened_mut().fill(ABSENT);
    }

    /// The line with its line feed.
    #[inline]
    pub fn span_of(&self, line: usize) -> [u32; 2] {
        [self.starts[line], self.starts[line + 1]]
    }

    /// The lines that have no known shape.
    pub fn unshaped(&self) -> impl Iterator<Item = usize> {
        (0..self.len).filter(|&line| !self.is_shaped[line])
    }
}

#[inline(always)]
pub fn range_of([start, end]: [u32; 2]) -> Range<usize> {
    start as usize..end as usize
}
