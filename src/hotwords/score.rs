//! Sets a contender's rows beside the right ones.

use itertools::{EitherOrBoth, Itertools};

use super::reference::Tally;
use crate::alert::{Alert, State};
use crate::error::Result;
use crate::harness::Accuracy;
use crate::time::{Tick, Window, unix_seconds};

/// With no threshold given, one is chosen at which this many words are hot at some time.
pub const WORDS_TO_FIND: usize = 50;

/// The right answer to one question about one stream.
pub struct Truth {
    pub threshold: u64,
    pub tweets: u64,
    pub words: u64,
    window: Window,
    /// Every hot word at every tick, in order.
    rows: Vec<Alert>,
}

impl Truth {
    pub fn new(tally: &Tally, window: Window, threshold: u64) -> Result<Self> {
        let row = |(tick, word, count): (Tick, &str, u64)| Alert { tick, word: word.into(), state: State::Hot, count };
        let rows = tally.hot_pairs(window.ticks, threshold)?.into_iter().map(row).collect();
        Ok(Self { threshold, tweets: tally.tweets, words: tally.occurrences, window, rows })
    }

    pub fn hot_pairs(&self) -> usize {
        self.rows.len()
    }

    /// `rows` are in order.
    pub fn score(&self, rows: &[Alert]) -> Score {
        let mut scorer = Scorer::new(self.window);
        scorer.compare(&self.rows, rows);
        scorer.finish(self.tweets, self.words)
    }
}

pub struct Score {
    /// What the input held.
    pub tweets: u64,
    pub words: u64,
    /// Describes the first row that is not as it should be.
    pub first_difference: Option<String>,
    pub accuracy: Accuracy,
}

/// Takes the rows a stretch of ticks at a time, so that they need not all be in memory.
pub struct Scorer {
    window: Window,
    first_difference: Option<String>,
    truly_hot: usize,
    reported: usize,
    matched: usize,
    relative_errors: f64,
    absolute_errors: f64,
}

impl Scorer {
    pub fn new(window: Window) -> Self {
        Self {
            window,
            first_difference: None,
            truly_hot: 0,
            reported: 0,
            matched: 0,
            relative_errors: 0.0,
            absolute_errors: 0.0,
        }
    }

    fn describe_difference(&self, right: &[Alert], given: &[Alert]) -> Option<String> {
        let place = (0..given.len().max(right.len())).find(|&place| given.get(place) != right.get(place))?;
        let show = |row: &Alert| {
            format!("{} {} {:?} {}", unix_seconds(self.window.start_of(row.tick)), row.state, row.word, row.count)
        };
        let [given, right] = [given, right].map(|rows| rows.get(place).map_or("missing".to_owned(), show));
        Some(format!("row {} is {given}, and should be {right}", self.reported + place + 1))
    }

    /// Both lists are in order.
    pub fn compare(&mut self, right: &[Alert], given: &[Alert]) {
        self.first_difference = self.first_difference.take().or_else(|| self.describe_difference(right, given));
        (self.truly_hot, self.reported) = (self.truly_hot + right.len(), self.reported + given.len());
        for pair in right.iter().merge_join_by(given, |right, given| right.order(given)) {
            if let EitherOrBoth::Both(right, given) = pair {
                let error = right.count.abs_diff(given.count) as f64;
                self.matched += 1;
                self.absolute_errors += error;
                self.relative_errors += error / right.count as f64;
            }
        }
    }

    pub fn finish(self, tweets: u64, words: u64) -> Score {
        let share_of = |all: usize| if all == 0 { 1.0 } else { self.matched as f64 / all as f64 };
        let (precision, recall) = (share_of(self.reported), share_of(self.truly_hot));
        let accuracy = Accuracy {
            precision,
            recall,
            f1: if precision + recall == 0.0 { 0.0 } else { 2.0 * precision * recall / (precision + recall) },
            relative_error: self.relative_errors / self.matched.max(1) as f64,
            absolute_error: self.absolute_errors / self.matched.max(1) as f64,
        };
        Score { tweets, words, first_difference: self.first_difference, accuracy }
    }
}
