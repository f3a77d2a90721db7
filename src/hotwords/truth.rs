//! The right answer to one question about one stream.

use itertools::Itertools;

use super::reference::Tally;
use super::score::{Score, Scorer, Terms};
use crate::alert::{Alert, State};
use crate::error::Result;
use crate::time::{Tick, Window};

/// With no threshold given, one is chosen at which this many words are hot at some time.
pub const WORDS_TO_FIND: usize = 50;

pub struct Truth {
    pub threshold: u64,
    pub tally: Tally,
    window: Window,
    /// Every hot word at every tick, in order.
    rows: Vec<Alert>,
}

impl Truth {
    pub fn new(tally: Tally, window: Window, threshold: u64) -> Result<Self> {
        let row = |(tick, word, count): (Tick, &str, u64)| Alert { tick, word: word.into(), state: State::Hot, count };
        let rows = tally.hot_pairs(window.ticks, threshold)?.into_iter().map(row).collect();
        Ok(Self { threshold, tally, window, rows })
    }

    pub fn hot_pairs(&self) -> usize {
        self.rows.len()
    }

    /// `rows` are in order.
    pub fn score(&self, rows: &[Alert], terms: Terms) -> Result<Score> {
        let not_hot = self.rows.iter().merge_join_by(rows, |right, given| right.order(given));
        let not_hot = not_hot.filter(|pair| !pair.has_left()).filter_map(|pair| pair.right());
        let asked: Vec<_> = not_hot.map(|row| (row.tick, row.word.as_str())).collect();
        let mut counts = self.tally.counts_of(self.window.ticks, &asked)?.into_iter();
        let mut scorer = Scorer::new(terms);
        scorer.compare(&self.rows, rows, |_| counts.next().unwrap_or(0));
        Ok(scorer.finish(self.tally.tweets, self.tally.occurrences))
    }
}
