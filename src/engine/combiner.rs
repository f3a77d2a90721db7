//! Sums repeats of a word before they are routed, so that the top word does not swamp its shard.
//!
//! Short words go through a direct-mapped cache with no branch on hit or miss: a miss sends on
//! whatever the slot held. No input can make that slow, so its hash needs no secret key, and one
//! thread always gives the same order of adds.

use std::hint::select_unpredictable;

use hashbrown::HashTable;

use super::outbox::Outbox;
use crate::simd::prefetch;
use crate::text::Words;
use crate::word::{LongWords, Packed, Word};

const MAX_SLOTS: usize = 1 << 17;
/// Fewer slots would miss more often, and more would cost more to empty than they save.
const WORDS_PER_SLOT: usize = 12;
const MIN_SLOTS: usize = 16;
/// Small enough to stay in the cache. The long words that matter still repeat within it.
const MAX_LONG_BYTES: usize = 32 << 10;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
/// How many words are hashed at a time, and how far ahead their slots are prefetched.
const RUN: usize = 2048;
const LOOKAHEAD: usize = 64;

struct Scratch {
    places: [u32; RUN + LOOKAHEAD],
    evicted: [Packed; RUN],
}

pub struct Combiner {
    /// Only as many as the words seen justify, because emptying them costs time at every tick.
    slots: Vec<Packed>,
    seen: usize,
    scratch: Box<Scratch>,
    long: LongWords,
    /// The hash and the place in `long` of each word there.
    long_index: HashTable<(u64, usize)>,
    long_hasher: foldhash::fast::RandomState,
}

impl Combiner {
    pub fn new() -> Self {
        Self {
            slots: vec![Packed::NONE; MIN_SLOTS],
            seen: 0,
            scratch: Box::new(Scratch { places: [0; RUN + LOOKAHEAD], evicted: [Packed::NONE; RUN] }),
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
        for words in words.chunks(RUN) {
            for (place, word) in scratch.places.iter_mut().zip(words) {
                *place = (word.low.wrapping_add(word.high << 3).wrapping_mul(MULTIPLIER) >> shift) as u32;
            }
            scratch.places[..LOOKAHEAD.min(words.len())].iter().for_each(|&place| prefetch(slots, place as usize));
            let mut misses = 0;
            for ((word, &place), &ahead) in words.iter().zip(&scratch.places).zip(&scratch.places[LOOKAHEAD..]) {
                prefetch(slots, ahead as usize);
                let slot = &mut slots[place as usize];
                let is_hit = slot.is_with_room(word);
                scratch.evicted[misses % RUN] = *slot;
                misses += usize::from(!is_hit & (slot.low != 0));
                *slot = select_unpredictable(is_hit, &*slot, word).plus_one();
            }
            outbox.push_packed(&scratch.evicted[..misses], 0);
        }
    }

    fn add_long(&mut self, word: &[u8]) {
        let hash = std::hash::BuildHasher::hash_one(&self.long_hasher, word);
        match self.long_index.find(hash, |&(_, place)| self.long.word(place) == word) {
            Some(&(_, place)) => self.long.add_to(place, 1),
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
        for place in 0..self.slots.len() {
            self.slots[filled] = self.slots[place];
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
