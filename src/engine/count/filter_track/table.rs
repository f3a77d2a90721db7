//! The tracked words, each with exact counts in a column for each tick.

use hashbrown::HashTable;

use super::arena::{Arena, PADDING, Record, Sums, width_for};
use crate::engine::word::{Packed, Word};
use crate::support::simd::prefetch;
use crate::support::snapshot::{Damaged, Decoder, Encoder, ensure};

/// One step of making room frees at least one word in this many.
const FREED_ONE_IN: usize = 8;
/// Moving the records together is worth its time only if that frees one byte in this many.
const DEAD_ONE_IN: usize = 16;
const USUAL_WORD_LEN: usize = 8;
/// The index holds offsets of 32 bits.
const MAX_ARENA: u64 = u32::MAX as u64;
/// With this much for each word beside its counts, a table that is sized by its words has room for long ones too.
const AMPLE_PER_WORD: u64 = 56;

/// How large a table is.
#[derive(Clone, Copy)]
pub struct Shape {
    pub words: u64,
    arena_bytes: u64,
}

fn index_bytes(words: u64) -> u64 {
    (words * 8).div_ceil(7).next_power_of_two() * (size_of::<u32>() as u64 + 1) + 16
}

impl Shape {
    pub fn usual_record(columns: u64, usual_count: u64) -> u64 {
        Arena::record_bytes(USUAL_WORD_LEN, width_for(usual_count), columns as usize) as u64
    }

    /// Room for this many words, of which some are long or frequent.
    pub fn of_words(words: u64, columns: u64, usual_count: u64) -> Self {
        let each = AMPLE_PER_WORD + columns * width_for(usual_count) as u64 * 5 / 4;
        Self { words, arena_bytes: words.saturating_mul(each) }
    }

    /// The shape that holds the most usual records in this much memory. The index grows in steps, and the arena gets the rest.
    pub fn of_bytes(bytes: u64, usual_record: u64) -> Self {
        let with_buckets = |power: u32| {
            let words = (1 << power) / 8 * 7;
            Self { words, arena_bytes: bytes.saturating_sub(index_bytes(words) + PADDING as u64).min(MAX_ARENA) }
        };
        let shapes = (4..u32::BITS).rev().map(with_buckets);
        shapes.max_by_key(|shape| shape.words.min(shape.arena_bytes / usual_record)).expect("there are shapes")
    }

    /// The least memory for this many records of the usual size.
    pub fn least_bytes(words: u64, usual_record: u64) -> u64 {
        index_bytes(words) + words * usual_record + PADDING as u64
    }

    pub fn bytes(self) -> u64 {
        self.arena_bytes.saturating_add(index_bytes(self.words) + PADDING as u64)
    }
}

pub struct Table {
    arena: Arena,
    /// Where each word's record starts. It is built anew after removals, so it never has to grow.
    index: HashTable<u32>,
    max_words: usize,
    columns: usize,
    seed: u64,
}

impl Table {
    pub fn new(shape: Shape, columns: usize, seed: u64) -> Self {
        let max_words = shape.words as usize;
        let arena = Arena::new(shape.arena_bytes.min(MAX_ARENA) as usize, columns);
        Self { arena, index: HashTable::with_capacity(max_words), max_words, columns, seed }
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn is_mostly_free(&self) -> bool {
        self.len() < self.max_words / 4 && self.arena.live_bytes() < self.arena.room() / 4
    }

    /// Whether the word would fit an empty table, with any count.
    pub fn could_hold(&self, word: Word<'_>) -> bool {
        !matches!(word, Word::Long(bytes) if bytes.len() > self.arena.room() / 4)
    }

    #[inline(always)]
    pub fn fingerprint(&self, word: Word<'_>) -> u64 {
        word.stable_hash(self.seed)
    }

    #[inline(always)]
    pub fn find(&self, word: Word<'_>, fingerprint: u64) -> Option<Record> {
        let arena = &self.arena;
        let start = self.index.find(fingerprint, |&start| arena.word(arena.record(start as usize)) == word)?;
        Some(arena.record(*start as usize))
    }

    /// Where the index has the start of some word's record that shares a part of this fingerprint. It starts to be
    /// loaded. Without one, the word is not tracked.
    #[inline(always)]
    pub fn guess(&self, fingerprint: u64) -> Option<&u32> {
        let start = self.index.find(fingerprint, |_| true)?;
        prefetch(std::slice::from_ref(start), 0);
        Some(start)
    }

    #[inline(always)]
    pub fn prefetch(&self, start: usize, column: usize) {
        self.arena.prefetch(start, column);
    }

    /// Returns false, with nothing added, if the record that starts there is another word's, or is too narrow.
    #[inline(always)]
    pub fn add_short_at(&mut self, start: usize, entry: Packed, column: usize) -> bool {
        self.arena.packed(start) == entry.word() && self.arena.add(self.arena.record(start), column, entry.count())
    }

    /// Returns false, with nothing added, if the record is too narrow.
    #[inline(always)]
    pub fn add_to(&mut self, record: Record, column: usize, count: u64) -> bool {
        self.arena.add(record, column, count)
    }

    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.arena.records()
    }

    pub fn word(&self, record: Record) -> Word<'_> {
        self.arena.word(record)
    }

    pub fn total(&self, record: Record) -> u64 {
        self.arena.sums(record).total
    }

    pub fn count(&self, record: Record, column: usize) -> u64 {
        self.arena.count(record, column)
    }

    fn insert(&mut self, word: Word<'_>, fingerprint: u64, width: usize) -> Option<Record> {
        if self.len() == self.max_words {
            return None;
        }
        let record = self.arena.push(word, width)?;
        self.index
            .insert_unique(fingerprint, record.start as u32, |_| unreachable!("the index has room for every word"));
        Some(record)
    }

    fn widen(&mut self, old: Record, word: Word<'_>, fingerprint: u64, width: usize) -> Option<Record> {
        let wide = self.arena.push(word, width)?;
        (0..self.columns).for_each(|column| self.arena.set_count(wide, column, self.arena.count(old, column)));
        self.arena.set_sums(wide, self.arena.sums(old));
        self.arena.kill(old);
        *self.index.find_mut(fingerprint, |&start| start as usize == old.start)? = wide.start as u32;
        Some(wide)
    }

    /// Adds to a word's count in a column, and starts to track the word if need be. Returns false, with nothing added,
    /// if there is no room.
    pub fn add(&mut self, word: Word<'_>, fingerprint: u64, column: usize, count: u64) -> bool {
        let record = match self.find(word, fingerprint) {
            None => self.insert(word, fingerprint, width_for(count)),
            Some(record) => match width_for(self.count(record, column) + count) {
                width if width > record.width => self.widen(record, word, fingerprint, width),
                _ => Some(record),
            },
        };
        if let Some(record) = record {
            return self.arena.add(record, column, count);
        }
        let is_worth_moving = self.arena.dead_bytes() > self.arena.room() / DEAD_ONE_IN;
        if is_worth_moving {
            self.retain(|_, _| true);
        }
        is_worth_moving && self.add(word, fingerprint, column, count)
    }

    fn retain(&mut self, keep: impl FnMut(&mut Arena, Record) -> bool) {
        if !self.arena.retain(keep) {
            return;
        }
        self.index.clear();
        for record in self.arena.records() {
            let fingerprint = self.arena.word(record).stable_hash(self.seed);
            let start = record.start as u32;
            self.index.insert_unique(fingerprint, start, |_| unreachable!("the index has room for every word"));
        }
    }

    /// Forgets a tick, and the words that have no other.
    pub fn clear_column(&mut self, column: usize) {
        self.retain(|arena, record| {
            let sums = arena.sums(record);
            let total = sums.total - arena.count(record, column);
            if total < sums.total {
                arena.set_sums(record, Sums { excess: sums.excess.min(total), total });
                arena.set_count(record, column, 0);
            }
            total > 0
        });
    }

    /// About the least that covers the excess of enough words to make room. It is at most a quarter more than that.
    pub fn low_excess(&self) -> u64 {
        // As in a float, a class is an exponent and two further bits. The classes below 4 are exact.
        let class_of = |number: u64| {
            let shift = number.max(4).ilog2() - 2;
            (4 * shift + (number >> shift) as u32) as usize
        };
        let mut words_by_class = [0; 256];
        let mut highest_by_class = [1; 256];
        for excess in self.records().map(|record| self.arena.sums(record).excess) {
            words_by_class[class_of(excess)] += 1;
            highest_by_class[class_of(excess)] = excess.max(highest_by_class[class_of(excess)]);
        }
        let mut covered = 0;
        for (words, highest) in words_by_class.into_iter().zip(highest_by_class) {
            covered += words;
            if covered >= self.len().div_ceil(FREED_ONE_IN) {
                return highest;
            }
        }
        1
    }

    /// Takes `by` from every word's excess, and drops the words that then have none. `on_drop` gets the fingerprint of
    /// each of those, and what is left of `by`.
    pub fn reduce_excess(&mut self, by: u64, mut on_drop: impl FnMut(u64, u64)) {
        let seed = self.seed;
        self.retain(|arena, record| {
            let sums = arena.sums(record);
            if sums.excess <= by {
                on_drop(arena.word(record).stable_hash(seed), by - sums.excess);
                return false;
            }
            arena.set_sums(record, Sums { excess: sums.excess - by, ..sums });
            true
        });
    }

    /// `columns` are those in use, in the order of their ticks.
    pub fn save(&self, columns: &[usize], to: &mut Encoder) {
        to.number(self.len() as u64);
        for record in self.records() {
            self.word(record).save(to);
            to.put(&(record.width as u8, self.arena.sums(record).excess));
            columns.iter().for_each(|&column| to.number(self.count(record, column)));
        }
    }

    pub fn restore(&mut self, columns: &[usize], from: &mut Decoder<'_>) -> Result<(), Damaged> {
        from.each(|from| {
            let word = Word::restore(from)?;
            let width = usize::from(from.take::<u8>()?);
            let excess = from.count()?;
            let fingerprint = self.fingerprint(word);
            ensure((1..=8).contains(&width) && word != Word::Short(Packed::NONE))?;
            ensure(self.find(word, fingerprint).is_none())?;
            let record = self.insert(word, fingerprint, width).ok_or(Damaged)?;
            let mut total = 0;
            for &column in columns {
                let count = from.count()?;
                ensure(width_for(count) <= width && total < 1 << 62)?;
                self.arena.set_count(record, column, count);
                total += count;
            }
            ensure(excess <= total)?;
            self.arena.set_sums(record, Sums { excess, total });
            Ok(())
        })
    }
}
