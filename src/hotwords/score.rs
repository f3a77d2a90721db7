//! Sets a contender's rows beside the right ones.

use super::reference::Tally;
use crate::alert::{Alert, State};
use crate::error::Result;
use crate::harness::Accuracy;
use crate::time::{Tick, Window, unix_seconds};

/// The right answer to one question about one stream.
pub struct Truth {
    pub threshold: u64,
    pub tweets: u64,
    pub words: u64,
    window: Window,
    /// Every hot word at every tick, in order.
    rows: Vec<Alert>,
}

fn key(row: &Alert) -> (Tick, &str) {
    (row.tick, &row.word)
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

    /// Describes the first row that is not as it should be.
    pub fn first_difference(&self, rows: &[Alert]) -> Option<String> {
        let place = (0..rows.len().max(self.rows.len())).find(|&place| rows.get(place) != self.rows.get(place))?;
        let show = |row: Option<&Alert>| {
            let show = |row: &Alert| {
                format!("{} {} {:?} {}", unix_seconds(self.window.start_of(row.tick)), row.state, row.word, row.count)
            };
            row.map_or("missing".to_owned(), show)
        };
        Some(format!("row {} is {}, and should be {}", place + 1, show(rows.get(place)), show(self.rows.get(place))))
    }

    /// `rows` are in order.
    pub fn accuracy(&self, rows: &[Alert]) -> Accuracy {
        let found = |truth: &Alert| {
            Some((truth.count, rows[rows.binary_search_by(|row| key(row).cmp(&key(truth))).ok()?].count))
        };
        let matched: Vec<(u64, u64)> = self.rows.iter().filter_map(found).collect();
        let share_of = |all: usize| if all == 0 { 1.0 } else { matched.len() as f64 / all as f64 };
        let mean = |error: &dyn Fn(f64, f64) -> f64| {
            matched.iter().map(|&(right, given)| error(right as f64, given as f64)).fold(0.0, |sum, error| sum + error)
                / matched.len().max(1) as f64
        };
        let (precision, recall) = (share_of(rows.len()), share_of(self.rows.len()));
        Accuracy {
            precision,
            recall,
            f1: if precision + recall == 0.0 { 0.0 } else { 2.0 * precision * recall / (precision + recall) },
            relative_error: mean(&|right, given| (given - right).abs() / right),
            absolute_error: mean(&|right, given| (given - right).abs()),
        }
    }
}
