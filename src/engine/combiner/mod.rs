//! Sums the repeats of frequent words before they are routed, so that they cross to their shards once a tick.
//!
//! Each word maps to one slot of a table that lasts from tick to tick. A slot holds the most frequent word that maps to
//! it, and any other word passes straight on. No input can make that slow, so the hashes need no secret key. With fixed
//! hashes, a run on one thread always adds words in the same order.

mod credit;
mod long;
mod short;

use super::outbox::Outbox;
use super::word::Words;
use crate::support::simd::Isa;
use long::LongTable;
use short::ShortTable;

pub struct Combiner {
    short: ShortTable,
    long: LongTable,
}

impl Combiner {
    /// It holds up to about `most_words`, within limits of its own.
    pub fn new(isa: Isa, most_words: usize) -> Self {
        Self { short: ShortTable::new(isa, most_words), long: LongTable::new() }
    }

    pub fn bytes(&self) -> usize {
        self.short.bytes() + self.long.bytes()
    }

    pub fn add(&mut self, words: &Words, outbox: &mut Outbox) {
        self.long.prefetch(&words.long);
        self.short.add(&words.short, outbox);
        self.long.add(&words.long, outbox);
    }

    /// Moves all counts to the outbox. The words keep their slots.
    pub fn flush(&mut self, outbox: &mut Outbox) {
        self.short.flush(outbox);
        self.long.flush(outbox);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::engine::word::Text;

    /// Combines one tick's words, in pieces of this size. Returns the counts that came out, and in how many entries.
    fn combine(combiner: &mut Combiner, tick: &[String], piece: usize) -> (BTreeMap<Text, u64>, usize) {
        let mut outbox = Outbox::new(1);
        for piece in tick.chunks(piece) {
            let mut words = Words::default();
            piece.iter().for_each(|word| words.push(word.as_bytes()));
            combiner.add(&words, &mut outbox);
        }
        combiner.flush(&mut outbox);
        outbox.batches[0].seal(0);
        let mut counts = BTreeMap::new();
        let mut entries = 0;
        for (_, tick_counts) in outbox.batches[0].by_tick() {
            entries += tick_counts.entries();
            tick_counts.for_each(|word, count| *counts.entry(word.to_text()).or_default() += count);
        }
        (counts, entries)
    }

    fn count_plainly(tick: &[String]) -> BTreeMap<Text, u64> {
        let mut counts = BTreeMap::new();
        tick.iter().for_each(|word| *counts.entry(word.into()).or_default() += 1);
        counts
    }

    #[test]
    fn no_count_is_lost_while_the_table_grows_evicts_and_shrinks() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        for isa in Isa::available() {
            let mut combiner = Combiner::new(isa, usize::MAX);
            for (tick, len) in [40_000, 33, 513, 20_000].into_iter().chain([3; 60]).chain([5000]).enumerate() {
                // The words of each kind differ only in one half, or only between the ends that a long slot compares.
                let word = |_| match (random.random_range(0..4), tick + 4000 / random.random_range(1..4000)) {
                    (0, rank) => format!("{rank:08}-same"),
                    (1, rank) => format!("the-same{rank}"),
                    (2, rank) => format!("a-longer-word-{rank}"),
                    (_, rank) => format!("{0}{rank:05}{0}", "x".repeat(15 + rank % 2 * 200)),
                };
                let words: Vec<_> = (0..len).map(word).collect();
                let (counts, _) = combine(&mut combiner, &words, random.random_range(1..1500));
                assert!(counts == count_plainly(&words), "{isa:?}, tick {tick}");
            }
        }
    }

    #[test]
    fn a_frequent_word_leaves_in_few_entries_however_large_its_count() {
        for (isa, word) in itertools::iproduct!(Isa::available(), ["the", "a-word-too-long-to-pack"]) {
            let (counts, entries) = combine(&mut Combiner::new(isa, usize::MAX), &vec![word.to_owned(); 200_000], 1000);
            assert_eq!(counts, BTreeMap::from([(word.into(), 200_000)]));
            assert!(entries < 20, "{entries} entries for {word}");
        }
    }
}
