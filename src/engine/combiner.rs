//! Sums repeats of a word before they are routed, so that the most frequent word does not overload its shard.
//!
//! Short words go through a direct-mapped cache that does not branch on a hit or a miss: a miss evicts the slot's entry
//! to the outbox. No input can make that slow, so the hash needs no secret key. With a fixed hash, a run on one thread
//! always adds words in the same order.

use std::hint::select_unpredictable;

use hashbrown::HashTable;

use super::outbox::Outbox;
use super::word::{LongWords, Packed, Word, Words};
use crate::support::simd::prefetch;

const MAX_SLOTS: usize = 1 << 17;
/// Fewer slots would miss more often, and more would cost more to empty than they save.
const WORDS_PER_SLOT: usize = 12;
const MIN_SLOTS: usize = 16;
/// Long words are flushed at this size, so that they stay in the CPU cache. Frequent ones still repeat before a flush.
const MAX_LONG_BYTES: usize = 32 << 10;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
/// How many words are hashed at a time, and how far ahead their slots are prefetched.
const GROUP: usize = 2048;
const LOOKAHEAD: usize = 64;

struct Scratch {
    indexes: [u32; GROUP + LOOKAHEAD],
    evicted: [Packed; GROUP],
}

pub struct Combiner {
    /// The number of slots follows the number of words seen, because emptying the slots costs time at every tick.
    slots: Vec<Packed>,
    seen: usize,
    scratch: Box<Scratch>,
    long: LongWords,
    /// For each word in `long`, its hash and its index there.
    long_index: HashTable<(u64, usize)>,
    long_hasher: foldhash::fast::RandomState,
}

impl Combiner {
    pub fn new() -> Self {
        Self {
            slots: vec![Packed::NONE; MIN_SLOTS],
            seen: 0,
            scratch: Box::new(Scratch { indexes: [0; GROUP + LOOKAHEAD], evicted: [Packed::NONE; GROUP] }),
            long: LongWords::default(),
            long_index: HashTable::new(),
            long_hasher: Default::default(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.slots.capacity() * size_of::<Packed>()
            + size_of::<Scratch>()
            + self.long_index.allocation_size()
            + MAX_LONG_BYTES
    }

    pub fn add(&mut self, words: &Words, outbox: &mut Outbox) {
        self.seen += words.short.len();
        if self.seen > 4 * WORDS_PER_SLOT * self.slots.len() && self.slots.len() < MAX_SLOTS {
            self.flush_short(outbox);
        }
        self.add_short(&words.short, outbox);
        for (word, _) in words.long.iter() {
            self.add_long(word);
        }
        if self.long.used_bytes() > MAX_LONG_BYTES {
            self.flush_long(outbox);
        }
    }

    #[inline(never)]
    fn add_short(&mut self, words: &[Packed], outbox: &mut Outbox) {
        let (slots, scratch) = (&mut self.slots[..], &mut *self.scratch);
        let shift = 64 - slots.len().ilog2();
        for words in words.chunks(GROUP) {
            for (index, word) in scratch.indexes.iter_mut().zip(words) {
                *index = (word.low.wrapping_add(word.high << 3).wrapping_mul(MULTIPLIER) >> shift) as u32;
            }
            scratch.indexes[..LOOKAHEAD.min(words.len())].iter().for_each(|&index| prefetch(slots, index as usize));
            let mut misses = 0;
            for ((word, &index), &ahead) in words.iter().zip(&scratch.indexes).zip(&scratch.indexes[LOOKAHEAD..]) {
                prefetch(slots, ahead as usize);
                let slot = &mut slots[index as usize];
                let is_hit = slot.matches_with_room(word);
                scratch.evicted[misses % GROUP] = *slot;
                misses += usize::from(!is_hit & (slot.low != 0));
                *slot = select_unpredictable(is_hit, &*slot, word).plus_one();
            }
            outbox.push_packed(&scratch.evicted[..misses], 0);
        }
    }

    fn add_long(&mut self, word: &[u8]) {
        let hash = std::hash::BuildHasher::hash_one(&self.long_hasher, word);
        match self.long_index.find(hash, |&(_, index)| self.long.word(index) == word) {
            Some(&(_, index)) => self.long.add_to(index, 1),
            None => {
                self.long_index.insert_unique(hash, (hash, self.long.len()), |&(hash, _)| hash);
                self.long.push(word, 1);
            }
        }
    }

    pub fn flush(&mut self, outbox: &mut Outbox) {
        if self.seen > 0 {
            self.flush_short(outbox);
            self.seen = 0;
        }
        self.flush_long(outbox);
    }

    fn flush_short(&mut self, outbox: &mut Outbox) {
        let mut filled = 0;
        for index in 0..self.slots.len() {
            self.slots[filled] = self.slots[index];
            filled += usize::from(self.slots[filled].low != 0);
        }
        outbox.push_packed(&self.slots[..filled], 0);
        self.slots.clear();
        self.slots.resize((self.seen / WORDS_PER_SLOT).next_power_of_two().clamp(MIN_SLOTS, MAX_SLOTS), Packed::NONE);
    }

    fn flush_long(&mut self, outbox: &mut Outbox) {
        self.long.iter().for_each(|(word, count)| outbox.push(Word::Long(word), count));
        self.long.clear();
        self.long_index.clear();
    }
}
