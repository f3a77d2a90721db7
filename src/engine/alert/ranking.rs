//! One shard's heavy words in the order of `--top`, kept up to date from the words that change.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::engine::count::Counter;
use crate::engine::word::{Text, Word};

pub struct Ranking {
    /// Each heavy word has an entry with its present count. Entries with earlier counts are dropped when they surface.
    heap: BinaryHeap<(u64, Reverse<Text>)>,
    /// Beyond this length, most entries may be stale.
    max_len: usize,
}

impl Ranking {
    pub fn of(counter: &mut dyn Counter) -> Self {
        let mut entries = Vec::new();
        counter.heavy(&mut |word, count| entries.push((count, Reverse(word.to_text()))));
        Self { max_len: 2 * entries.len(), heap: entries.into() }
    }

    /// Returns `None` when a new ranking would be much smaller.
    pub fn updated(mut self, changed: Vec<Text>, floor: u64, counter: &dyn Counter) -> Option<Self> {
        let entries = changed.into_iter().map(|word| (counter.estimate(Word::new(word.as_bytes())), Reverse(word)));
        self.heap.extend(entries.filter(|(count, _)| *count >= floor));
        (self.heap.len() <= self.max_len).then_some(self)
    }

    /// The first `top` words, with their counts.
    pub fn leaders(&mut self, top: usize, counter: &dyn Counter) -> Vec<(Text, u64)> {
        let mut leaders = Vec::<(Text, u64)>::new();
        while leaders.len() < top
            && let Some((count, Reverse(word))) = self.heap.pop()
        {
            let is_repeat = leaders.last().is_some_and(|(last, _)| *last == word);
            if !is_repeat && counter.estimate(Word::new(word.as_bytes())) == count {
                leaders.push((word, count));
            }
        }
        self.heap.extend(leaders.iter().map(|(word, count)| (*count, Reverse(word.clone()))));
        leaders
    }
}
