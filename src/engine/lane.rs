//! One rule's way from a worker to its shards.

use std::ops::Range;

use super::combiner::Combiner;
use super::outbox::Outbox;
use super::word::{Batch, Word, Words};
use super::{Pipeline, Shard};
use crate::input::CountedAt;
use crate::support::simd::Isa;

/// The places of each rule's shards in the list of all.
pub fn shards_by_rule(shards: &[Shard]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    for of_rule in shards.chunk_by(|a, b| a.rule().index == b.rule().index) {
        ranges.push(start..start + of_rule.len());
        start += of_rule.len();
    }
    ranges
}

/// A combiner takes most of a megabyte, so a rule with a filter gets one only once a tick has brought it this many words.
const WORDS_FOR_COMBINER: usize = 1024;

pub struct Lane {
    combiner: Option<Combiner>,
    /// It is set while a combiner is still to be made.
    pending_combiner: Option<(Isa, usize)>,
    uncombined_words: usize,
    /// How many words the combiner has been given since it was last flushed, and how many it may be.
    combined_words: usize,
    words_per_flush: usize,
    pub outbox: Outbox,
    needs_totals: bool,
}

impl Lane {
    pub fn new(pipeline: &Pipeline, shards: usize, combines: bool) -> Self {
        let wanted = combines.then(|| (pipeline.splitter.isa(), pipeline.combiner_slots()));
        let is_filtered = pipeline.settings.selection.r#where.is_some();
        Self {
            combiner: wanted.filter(|_| !is_filtered).map(|(isa, slots)| Combiner::new(isa, slots)),
            pending_combiner: wanted.filter(|_| is_filtered),
            uncombined_words: 0,
            combined_words: 0,
            words_per_flush: pipeline.words_per_flush(),
            outbox: Outbox::new(shards),
            needs_totals: pipeline.rule.needs_totals(),
        }
    }

    /// Adds `weight` to the count of each word.
    #[inline]
    pub fn add(&mut self, at: CountedAt, words: &Words, weight: u64) {
        let tick = at.tick;
        if at.is_straggler() {
            self.add_stragglers(at, words, weight);
        }
        if self.needs_totals {
            self.outbox.add_total(tick, words.count() as u64 * weight);
        }
        if tick != self.outbox.tick() {
            self.flush();
            self.outbox.switch_to(tick);
            self.uncombined_words = 0;
        }
        match &mut self.combiner {
            _ if weight != 1 => words.iter().for_each(|word| self.outbox.push(word, weight)),
            Some(combiner) => {
                combiner.add(words, &mut self.outbox);
                self.combined_words += words.count();
                if self.combined_words >= self.words_per_flush {
                    self.flush();
                }
            }
            None => {
                self.outbox.push_packed(&words.short, 1);
                words.long.iter().for_each(|(word, count)| self.outbox.push(Word::Long(word), count));
                self.uncombined_words += words.count();
                if self.uncombined_words >= WORDS_FOR_COMBINER {
                    self.combiner = self.pending_combiner.take().map(|(isa, slots)| Combiner::new(isa, slots));
                }
            }
        }
    }

    #[cold]
    fn add_stragglers(&mut self, at: CountedAt, words: &Words, weight: u64) {
        words.iter().for_each(|word| self.outbox.add_straggler(Some(word), at, weight));
        if self.needs_totals {
            self.outbox.add_straggler(None, at, words.count() as u64 * weight);
        }
    }

    /// Moves the combiner's counts to the outbox.
    pub fn flush(&mut self) {
        self.combined_words = 0;
        if let Some(combiner) = &mut self.combiner {
            combiner.flush(&mut self.outbox);
        }
    }

    pub fn bytes(&self) -> usize {
        let batches: usize = self.outbox.batches.iter().map(Batch::allocated_bytes).sum();
        batches + self.combiner.as_ref().map_or(0, Combiner::bytes)
    }
}
