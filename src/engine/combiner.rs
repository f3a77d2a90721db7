//! Sums repeats of a word before they are routed, so that the top word does not swamp its shard.
//!
//! Short words go through a direct-mapped cache with no branch on hit or miss: a miss sends on
//! whatever the slot held. No input can make that slow, so its hash needs no secret key, and one
//! thread always gives the same order of adds.

use std::hint::select_unpredictable;

use hashbrown::HashTable;

use super::outbox::Outbox;
use crate::text::Words;
use crate::word::{LongWords, Packed, Word};

const MAX_SLOTS: usize = 1 << 15;
const MIN_SLOTS: usize = 16;
const MAX_LONG_BYTES: usize = 256 << 10;
const KEYS: [u64; 2] = [0x4528_21e6_38d0_1377, 0xbe54_66cf_34e9_0c6c];

pub struct Combiner {
    /// Only as many as the words seen justify, because emptying them costs time at every tick.
    slots: Vec<Packed>,
    seen: usize,
    evicted: Vec<Packed>,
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
            evicted: Vec::new(),
            long: LongWords::default(),
            long_index: HashTable::new(),
            long_hasher: Default::default(),
        }
    }

    pub fn add(&mut self, words: &Words, outbox: &mut Outbox) {
        self.seen += words.short.len();
        if self.seen > 4 * self.slots.len() && self.slots.len() < MAX_SLOTS {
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

    fn add_short(&mut self, words: &[Packed], outbox: &mut Outbox) {
        if self.evicted.len() < words.len() {
            self.evicted.resize(words.len(), Packed::NONE);
        }
        let (slots, evicted, mut misses) = (&mut self.slots[..], &mut self.evicted[..], 0);
        let mask = slots.len() - 1;
        for &word in words {
            let slot = &mut slots[word.quick_hash(KEYS) as usize & mask];
            let (held, is_hit) = (*slot, slot.is_with_room(word));
            evicted[misses] = held;
            misses += usize::from(!is_hit & (held.low != 0));
            *slot = Packed { low: word.low, high: select_unpredictable(is_hit, held.high, word.high) }.plus(1);
        }
        outbox.push_packed(&evicted[..misses], 0);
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
        self.slots.resize(self.seen.next_power_of_two().clamp(MIN_SLOTS, MAX_SLOTS), Packed::NONE);
    }

    fn flush_long(&mut self, outbox: &mut Outbox) {
        self.long.iter().for_each(|(word, count)| outbox.push(Word::Long(word), count));
        self.long.clear();
        self.long_index.clear();
    }
}
