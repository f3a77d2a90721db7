//! The tracked words, each with a row of exact counts that has a column for each tick.

use hashbrown::HashTable;

use crate::engine::word::{Packed, Word};
use crate::support::simd::prefetch;
use crate::support::snapshot::{Damaged, Decoder, Encoder, ensure};

/// One step of making room frees at least one word in this many.
const FREED_ONE_IN: usize = 8;

struct Tracked {
    /// The word if it is short. For a long word the low half is 0, as in no packed word, and the high one is its length.
    key: Packed,
    /// The sum of the row.
    total: u64,
    /// How far the word is over its allowance. It is never more than `total`, because only the window matters.
    excess: u64,
    /// A long word's bytes, and then the row. Its counts are little-endian, and as wide as the largest has needed.
    bytes: Box<[u8]>,
}

fn width_for(count: u64) -> usize {
    count.max(1).ilog2() as usize / 8 + 1
}

fn long_bytes(word: Word<'_>) -> &[u8] {
    if let Word::Long(bytes) = word { bytes } else { &[] }
}

impl Tracked {
    fn new(word: Word<'_>, row_bytes: usize) -> Self {
        let long = long_bytes(word);
        let mut bytes = vec![0; long.len() + row_bytes].into_boxed_slice();
        bytes[..long.len()].copy_from_slice(long);
        let key = if let Word::Short(packed) = word { packed } else { Packed { low: 0, high: long.len() as u64 } };
        Self { key, total: 0, excess: 0, bytes }
    }

    #[inline(always)]
    fn word(&self) -> Word<'_> {
        if self.key.low == 0 { Word::Long(&self.bytes[..self.key.high as usize]) } else { Word::Short(self.key) }
    }

    fn width(&self, columns: usize) -> usize {
        let row_bytes = self.bytes.len() - long_bytes(self.word()).len();
        if row_bytes == columns { 1 } else { row_bytes / columns }
    }

    fn cell(&self, columns: usize, column: usize) -> std::ops::Range<usize> {
        let width = self.width(columns);
        let start = long_bytes(self.word()).len() + column * width;
        start..start + width
    }

    fn get(&self, columns: usize, column: usize) -> u64 {
        self.bytes[self.cell(columns, column)].iter().rev().fold(0, |count, &byte| count << 8 | u64::from(byte))
    }

    /// The count must fit the row's width.
    fn set(&mut self, columns: usize, column: usize, mut count: u64) {
        let cell = self.cell(columns, column);
        for byte in &mut self.bytes[cell] {
            *byte = count as u8;
            count >>= 8;
        }
    }
}

pub struct Table {
    /// Its capacity never changes.
    words: Vec<Tracked>,
    /// The words' places. It is built anew after removals, so it never has to grow.
    index: HashTable<u32>,
    columns: usize,
    /// How much the words' `bytes` may take in all, and how much of that is left.
    pool_bytes: usize,
    free_bytes: usize,
    seed: u64,
}

impl Table {
    /// The memory for this many words, without their rows.
    pub fn bytes_for(words: u64) -> u64 {
        let buckets = (words * 8).div_ceil(7).next_power_of_two();
        words * size_of::<Tracked>() as u64 + buckets * (size_of::<u32>() as u64 + 1) + 16
    }

    /// What a word usually needs for its row, with a quarter more for the words that are long or frequent.
    pub fn pool_bytes_per_word(columns: u64, usual_count: u64) -> u64 {
        (columns * width_for(usual_count) as u64 * 5 / 4).max(24)
    }

    pub fn new(words: usize, pool_bytes: usize, columns: usize, seed: u64) -> Self {
        let index = HashTable::with_capacity(words);
        let words = Vec::with_capacity(words);
        Self { words, index, columns, pool_bytes, free_bytes: pool_bytes, seed }
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn is_mostly_free(&self) -> bool {
        self.len() < self.words.capacity() / 4 && self.free_bytes > self.pool_bytes / 4 * 3
    }

    /// Whether the word would fit an empty table, with any count.
    pub fn could_hold(&self, word: Word<'_>) -> bool {
        long_bytes(word).len() <= self.pool_bytes / 4
    }

    #[inline(always)]
    pub fn fingerprint(&self, word: Word<'_>) -> u64 {
        word.stable_hash(self.seed)
    }

    #[inline(always)]
    pub fn find(&self, word: Word<'_>, fingerprint: u64) -> Option<usize> {
        let place = match word {
            Word::Short(packed) => self.index.find(fingerprint, |&place| self.words[place as usize].key == packed),
            Word::Long(_) => self.index.find(fingerprint, |&place| self.words[place as usize].word() == word),
        };
        place.map(|&place| place as usize)
    }

    /// Where the index has the place of some word that shares a part of this fingerprint. It starts to be loaded.
    /// Without one, the word is not tracked.
    #[inline(always)]
    pub fn guess(&self, fingerprint: u64) -> Option<&u32> {
        let place = self.index.find(fingerprint, |_| true)?;
        prefetch(std::slice::from_ref(place), 0);
        Some(place)
    }

    #[inline(always)]
    pub fn prefetch_word(&self, place: usize) {
        prefetch(&self.words, place);
    }

    /// Starts loading a count, if the word is short and its counts are as narrow as most are.
    #[inline(always)]
    pub fn prefetch_count(&self, place: usize, column: usize) {
        prefetch(&self.words[place].bytes, column);
    }

    /// Like [`Self::add_at`], but it also returns false if another word is at that place.
    #[inline(always)]
    pub fn add_short_at(&mut self, place: usize, entry: Packed, column: usize) -> bool {
        let tracked = &mut self.words[place];
        if tracked.key != entry.word() {
            return false;
        }
        let sum = u64::from(tracked.bytes[column]) + entry.count();
        let is_narrow = tracked.bytes.len() == self.columns;
        match u8::try_from(sum) {
            Ok(sum) if is_narrow => {
                tracked.bytes[column] = sum;
                tracked.total += entry.count();
                tracked.excess += entry.count();
                true
            }
            _ => self.add_at(place, column, entry.count()),
        }
    }

    pub fn word(&self, place: usize) -> Word<'_> {
        self.words[place].word()
    }

    pub fn total(&self, place: usize) -> u64 {
        self.words[place].total
    }

    pub fn count(&self, place: usize, column: usize) -> u64 {
        self.words[place].get(self.columns, column)
    }

    /// Takes the memory for a word with an empty row, if there is enough.
    fn allocate(free_bytes: &mut usize, word: Word<'_>, row_bytes: usize) -> Option<Tracked> {
        *free_bytes = free_bytes.checked_sub(long_bytes(word).len() + row_bytes)?;
        Some(Tracked::new(word, row_bytes))
    }

    fn insert(&mut self, word: Word<'_>, fingerprint: u64, width: usize) -> Option<usize> {
        let place = self.len();
        if place == self.words.capacity() {
            return None;
        }
        self.words.push(Self::allocate(&mut self.free_bytes, word, width * self.columns)?);
        self.index.insert_unique(fingerprint, place as u32, |_| unreachable!("the index has room for every word"));
        Some(place)
    }

    fn widen(&mut self, place: usize, width: usize) -> Option<()> {
        let old = &mut self.words[place];
        let columns = self.columns;
        let mut wide = Self::allocate(&mut self.free_bytes, old.word(), width * columns)?;
        (0..columns).for_each(|column| wide.set(columns, column, old.get(columns, column)));
        self.free_bytes += std::mem::replace(&mut old.bytes, wide.bytes).len();
        Some(())
    }

    /// Adds to a word's count in a column, and starts to track the word if need be. Returns false, with nothing added,
    /// if there is no room.
    pub fn add(&mut self, word: Word<'_>, fingerprint: u64, column: usize, count: u64) -> bool {
        let place = match self.find(word, fingerprint) {
            Some(place) => Some(place),
            None => self.insert(word, fingerprint, width_for(count)),
        };
        let Some(place) = place else { return false };
        self.add_at(place, column, count)
    }

    /// The same for a word that is tracked.
    pub fn add_at(&mut self, place: usize, column: usize, count: u64) -> bool {
        let sum = self.count(place, column) + count;
        if width_for(sum) > self.words[place].width(self.columns) && self.widen(place, width_for(sum)).is_none() {
            return false;
        }
        let tracked = &mut self.words[place];
        tracked.set(self.columns, column, sum);
        tracked.total += count;
        tracked.excess += count;
        true
    }

    fn retain(&mut self, mut keep: impl FnMut(&mut Tracked) -> bool) {
        let before = self.len();
        self.words.retain_mut(|tracked| {
            let is_kept = keep(tracked);
            if !is_kept {
                self.free_bytes += tracked.bytes.len();
            }
            is_kept
        });
        if self.len() < before {
            self.index.clear();
            for (place, tracked) in (0..).zip(&self.words) {
                let fingerprint = tracked.word().stable_hash(self.seed);
                self.index.insert_unique(fingerprint, place, |_| unreachable!("the index has room for every word"));
            }
        }
    }

    /// Forgets a tick, and the words that have no other.
    pub fn clear_column(&mut self, column: usize) {
        let columns = self.columns;
        self.retain(|tracked| {
            tracked.total -= tracked.get(columns, column);
            tracked.set(columns, column, 0);
            tracked.excess = tracked.excess.min(tracked.total);
            tracked.total > 0
        });
    }

    /// The least power of two that covers the excess of enough words to make room.
    pub fn low_excess(&self) -> u64 {
        let mut words_by_power = [0; 65];
        for tracked in &self.words {
            words_by_power[(u64::BITS - tracked.excess.saturating_sub(1).leading_zeros()) as usize] += 1;
        }
        let mut covered = 0;
        for (power, words) in words_by_power.into_iter().enumerate() {
            covered += words;
            if covered >= self.len().div_ceil(FREED_ONE_IN) {
                return 1 << power.min(63);
            }
        }
        1
    }

    /// Takes `by` from every word's excess, and drops the words that then have none. `on_drop` gets the fingerprint of
    /// each of those, and what is left of `by`.
    pub fn reduce_excess(&mut self, by: u64, mut on_drop: impl FnMut(u64, u64)) {
        let seed = self.seed;
        self.retain(|tracked| {
            if tracked.excess <= by {
                on_drop(tracked.word().stable_hash(seed), by - tracked.excess);
                return false;
            }
            tracked.excess -= by;
            true
        });
    }

    /// `columns` are those in use, in the order of their ticks.
    pub fn save(&self, columns: &[usize], to: &mut Encoder) {
        to.number(self.len() as u64);
        for tracked in &self.words {
            tracked.word().save(to);
            to.put(&(tracked.width(self.columns) as u8, tracked.excess));
            columns.iter().for_each(|&column| to.number(tracked.get(self.columns, column)));
        }
    }

    pub fn restore(&mut self, columns: &[usize], from: &mut Decoder<'_>) -> Result<(), Damaged> {
        from.each(|from| {
            let word = Word::restore(from)?;
            let width = usize::from(from.take::<u8>()?);
            let excess = from.count()?;
            let fingerprint = self.fingerprint(word);
            ensure((1..=8).contains(&width) && self.find(word, fingerprint).is_none())?;
            let place = self.insert(word, fingerprint, width).ok_or(Damaged)?;
            let tracked = &mut self.words[place];
            for &column in columns {
                let count = from.count()?;
                ensure(width_for(count) <= width && tracked.total < 1 << 62)?;
                tracked.set(self.columns, column, count);
                tracked.total += count;
            }
            tracked.excess = excess;
            Ok(())
        })
    }
}
