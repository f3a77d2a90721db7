//! Finds the tick at which a sketch of the default size becomes too small for its window.
//!
//! A sketch whose size the user gave only warns, because that size is a choice of error. One of the default size stops
//! the run before the rows of that tick.

use super::alert::{Alert, Rule};
use super::count::{Counter, Stats};
use crate::support::time::Tick;

/// The largest error that passes, as a share of the count that makes a word hot. In text, about the same share of the
/// hot words is then wrong.
const TOLERANCE: f64 = 0.08;

/// Where a run must stop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Overload {
    /// In the input's ticks, as in a row that has left its shard.
    pub tick: Tick,
    pub rule: u16,
}

/// What is in doubt about the tick that has just closed.
pub struct Doubts {
    /// The count that a word needs for a row.
    level: u64,
    pub has_lost_a_word: bool,
    pub has_false_words: bool,
    pub is_bound_high: bool,
}

impl Doubts {
    /// `rows` are the tick's. The statistics are from either side of its closing.
    pub fn new(rule: &Rule, rows: &[Alert], before: Stats, after: Stats) -> Self {
        // Once a ranking is full, a word must beat the last in it.
        let is_ranking_full = rule.top.is_some_and(|top| rows.len() >= top);
        let ranked = if is_ranking_full { rows.iter().map(|row| row.count).min() } else { None };
        let level = ranked.unwrap_or(0).max(rule.floor);
        let has_overflowed = ranked.is_none() && after.overflows > before.overflows;
        Self {
            level,
            has_lost_a_word: before.highest_lost >= level || has_overflowed,
            // Crowding is measured at the floor, and a floor of 1 is reached by every word that occurs.
            has_false_words: after.is_crowded && ranked.is_none() && level > 1,
            is_bound_high: after.error_bound > level && !after.is_bound_loose,
        }
    }

    /// Whether the tick's rows cannot be trusted.
    pub fn is_overload(&self, counter: &mut dyn Counter) -> bool {
        self.has_lost_a_word || self.has_false_words || counter.likely_error(self.level) > TOLERANCE * self.level as f64
    }
}
