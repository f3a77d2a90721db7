//! Sorts words into a parcel for each shard.

use crate::time::Tick;
use crate::word::{Packed, Parcel, Word};

/// Fixed, because stored state depends on which shard a word is in. The counters use other seeds.
const ROUTING_SEED: u64 = 0x776f_7264_7374_6f72;

#[inline(always)]
fn shard_of(word: Word<'_>, shards: usize) -> usize {
    ((u128::from(word.stable_hash(ROUTING_SEED)) * shards as u128) >> 64) as usize
}

pub struct Outbox {
    pub parcels: Vec<Parcel>,
    /// The tick of the words that are pushed now.
    tick: Tick,
}

impl Outbox {
    pub fn new(shards: usize) -> Self {
        Self { parcels: std::iter::repeat_with(Parcel::default).take(shards).collect(), tick: 0 }
    }

    pub fn tick(&self) -> Tick {
        self.tick
    }

    pub fn switch_to(&mut self, tick: Tick) {
        if tick != self.tick {
            self.parcels.iter_mut().for_each(|parcel| parcel.seal(self.tick));
            self.tick = tick;
        }
    }

    /// Pushes packed entries, with `extra` added to the count of each.
    #[inline]
    pub fn push_packed(&mut self, entries: &[Packed], extra: u64) {
        let parcels = &mut self.parcels[..];
        for entry in entries {
            parcels[shard_of(Word::Short(entry.word()), parcels.len())].push_packed(entry.plus(extra));
        }
    }

    pub fn push(&mut self, word: Word<'_>, count: u64) {
        let shard = shard_of(word, self.parcels.len());
        self.parcels[shard].push(word, count);
    }
}
