//! The tracked words' records, one after another in one block of bytes. Each is as small as its word and its counts allow.
//!
//! A record holds, in this order: a head byte, the word, its excess, its total, and its count in each column. The head has
//! the length of a packed word, the width of a count, and whether the record is dead. A long word has the length 0 there,
//! and its own in four more bytes. All numbers are little-endian.

use crate::engine::word::{Packed, Word};
use crate::support::simd::prefetch;

const LENGTH_BITS: u8 = 0x0f;
const WIDTH_SHIFT: u8 = 4;
const DEAD: u8 = 0x80;
const LONG_LENGTH: usize = size_of::<u32>();
/// Every field is read and written as part of 16 bytes, which may reach this far beyond the last record.
pub const PADDING: usize = 16;

/// How many bytes a count needs.
pub fn width_for(count: u64) -> usize {
    count.max(1).ilog2() as usize / 8 + 1
}

#[inline(always)]
fn mask(bytes: usize) -> u64 {
    u64::MAX >> (64 - 8 * bytes)
}

/// Where a record's parts are.
#[derive(Clone, Copy)]
pub struct Record {
    pub start: usize,
    /// The start of its excess.
    sums: usize,
    pub width: usize,
    sum_width: usize,
}

impl Record {
    #[inline(always)]
    fn cell(self, column: usize) -> usize {
        self.sums + 2 * self.sum_width + column * self.width
    }
}

/// What a word's record holds beside its counts.
#[derive(Clone, Copy, Default)]
pub struct Sums {
    /// How far the word is over its allowance. It is never more than `total`, because only the window matters.
    pub excess: u64,
    /// The sum of its counts.
    pub total: u64,
}

pub struct Arena {
    bytes: Box<[u8]>,
    used: usize,
    /// How much of that the dead records take.
    dead: usize,
    columns: usize,
    /// By how many bytes a sum is wider than a count.
    wider_by: usize,
}

impl Arena {
    pub fn new(room: usize, columns: usize) -> Self {
        Self { bytes: vec![0; room + PADDING].into(), used: 0, dead: 0, columns, wider_by: Self::wider_by(columns) }
    }

    fn wider_by(columns: usize) -> usize {
        if columns == 1 { 0 } else { width_for(columns as u64 - 1) }
    }

    /// The size of the record of a packed word.
    pub fn record_bytes(word_len: usize, width: usize, columns: usize) -> usize {
        1 + word_len + 2 * (width + Self::wider_by(columns)).min(8) + columns * width
    }

    pub fn room(&self) -> usize {
        self.bytes.len() - PADDING
    }

    pub fn live_bytes(&self) -> usize {
        self.used - self.dead
    }

    pub fn dead_bytes(&self) -> usize {
        self.dead
    }

    #[inline(always)]
    fn sixteen(&self, at: usize) -> u128 {
        u128::from_le_bytes(*self.bytes[at..].first_chunk().expect("the padding follows"))
    }

    #[inline(always)]
    fn eight(&self, at: usize) -> u64 {
        u64::from_le_bytes(*self.bytes[at..].first_chunk().expect("the padding follows"))
    }

    #[inline(always)]
    fn put<const N: usize>(&mut self, at: usize, bytes: [u8; N]) {
        self.bytes[at..at + N].copy_from_slice(&bytes);
    }

    #[inline(always)]
    fn set(&mut self, at: usize, width: usize, value: u64) {
        self.put(at, (self.eight(at) & !mask(width) | value).to_le_bytes());
    }

    #[inline(always)]
    pub fn record(&self, start: usize) -> Record {
        let head = self.bytes[start];
        let word_bytes = match head & LENGTH_BITS {
            0 => LONG_LENGTH + self.eight(start + 1) as u32 as usize,
            length => length.into(),
        };
        let width = usize::from((head & !DEAD) >> WIDTH_SHIFT) + 1;
        Record { start, sums: start + 1 + word_bytes, width, sum_width: (width + self.wider_by).min(8) }
    }

    /// It is no word if the record's is long.
    #[inline(always)]
    pub fn packed(&self, start: usize) -> Packed {
        let length = self.bytes[start] & LENGTH_BITS;
        let bits = self.sixteen(start + 1) & ((1 << (8 * length)) - 1);
        Packed { low: bits as u64, high: (bits >> 64) as u64 }
    }

    #[inline(always)]
    pub fn word(&self, record: Record) -> Word<'_> {
        match self.packed(record.start) {
            Packed::NONE => Word::Long(&self.bytes[record.start + 1 + LONG_LENGTH..record.sums]),
            packed => Word::Short(packed),
        }
    }

    #[inline(always)]
    pub fn sums(&self, record: Record) -> Sums {
        let read = |at| self.eight(at) & mask(record.sum_width);
        Sums { excess: read(record.sums), total: read(record.sums + record.sum_width) }
    }

    #[inline(always)]
    pub fn set_sums(&mut self, record: Record, sums: Sums) {
        let both = u128::from(sums.excess) | u128::from(sums.total) << (8 * record.sum_width);
        let others = self.sixteen(record.sums) & !(u128::MAX >> (128 - 16 * record.sum_width));
        self.put(record.sums, (others | both).to_le_bytes());
    }

    #[inline(always)]
    pub fn count(&self, record: Record, column: usize) -> u64 {
        self.eight(record.cell(column)) & mask(record.width)
    }

    /// The count must fit the record's width. The sums stay as they are.
    #[inline(always)]
    pub fn set_count(&mut self, record: Record, column: usize, count: u64) {
        self.set(record.cell(column), record.width, count);
    }

    /// Adds to a count and to both sums. Returns false, with nothing added, if the count would outgrow the record's width.
    #[inline(always)]
    pub fn add(&mut self, record: Record, column: usize, count: u64) -> bool {
        let sum = self.count(record, column) + count;
        if sum > mask(record.width) {
            return false;
        }
        // No field overflows, so nothing is carried into the next.
        let sums = self.sixteen(record.sums) + (u128::from(count) | u128::from(count) << (8 * record.sum_width));
        self.put(record.sums, sums.to_le_bytes());
        self.set_count(record, column, sum);
        true
    }

    /// Starts loading a record, and the count of a column if that is where it is in most records.
    #[inline(always)]
    pub fn prefetch(&self, start: usize, column: usize) {
        prefetch(&self.bytes, start);
        prefetch(&self.bytes, start + PADDING + column);
        prefetch(&self.bytes, start + 2 * PADDING);
    }

    pub fn bytes_for(&self, word: Word<'_>, width: usize) -> usize {
        let word_len = match word {
            Word::Short(packed) => packed.len(),
            Word::Long(bytes) => LONG_LENGTH + bytes.len(),
        };
        Self::record_bytes(word_len, width, self.columns)
    }

    /// Adds a record with no counts, if there is room at the end.
    pub fn push(&mut self, word: Word<'_>, width: usize) -> Option<Record> {
        let start = self.used;
        let end = Some(start + self.bytes_for(word, width)).filter(|&end| end <= self.room())?;
        self.used = end;
        self.bytes[start..end].fill(0);
        self.bytes[start] = (width as u8 - 1) << WIDTH_SHIFT;
        match word {
            Word::Short(packed) => {
                self.bytes[start] |= packed.len() as u8;
                self.put(start + 1, bytemuck::cast::<_, [u8; 16]>(packed));
            }
            Word::Long(bytes) => {
                self.put(start + 1, (bytes.len() as u32).to_le_bytes());
                self.bytes[start + 1 + LONG_LENGTH..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        Some(self.record(start))
    }

    fn end_of(&self, record: Record) -> usize {
        record.cell(self.columns)
    }

    pub fn kill(&mut self, record: Record) {
        self.bytes[record.start] |= DEAD;
        self.dead += self.end_of(record) - record.start;
    }

    /// The first live record from `start` on.
    #[inline(always)]
    fn next_from(&self, mut start: usize) -> Option<Record> {
        while start < self.used {
            let record = self.record(start);
            if self.bytes[start] & DEAD == 0 {
                return Some(record);
            }
            start = self.end_of(record);
        }
        None
    }

    pub fn records(&self) -> impl Iterator<Item = Record> {
        std::iter::successors(self.next_from(0), |&record| self.next_from(self.end_of(record)))
    }

    /// Drops the dead records and those that `keep` refuses, and moves the others together. Returns whether any is gone.
    pub fn retain(&mut self, mut keep: impl FnMut(&mut Self, Record) -> bool) -> bool {
        let mut kept = 0;
        let mut start = 0;
        while let Some(record) = self.next_from(start) {
            start = self.end_of(record);
            if keep(self, record) {
                if kept < record.start {
                    self.bytes.copy_within(record.start..start, kept);
                }
                kept += start - record.start;
            }
        }
        self.dead = 0;
        std::mem::replace(&mut self.used, kept) > kept
    }
}
