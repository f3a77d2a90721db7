//! Scores a contender's rows against the expected ones.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use super::reference::PlainTokenizer;
use super::settings::Settings;
use crate::engine::alert::Alert;
use crate::engine::count::Slack;
use crate::engine::word::Text;
use crate::harness::Trial;
use crate::jobs::hotwords::WatchSummary;
use crate::support::error::Result;
use crate::support::time::{Micros, Tick, Time, Window, unix_seconds};

/// A program that does nothing would then be right, and the fastest.
pub const NOTHING_HOT: &str = "no word is ever hot, so there is no answer to check: lower --threshold";

/// A planted word, and when it was first hot and first reported since its burst began.
struct Planted {
    word: String,
    start: Time,
    was_hot: bool,
    reported: Option<Tick>,
}

/// The error bounds that a contender's algorithm guarantees.
#[derive(Clone, Copy)]
struct Bounds {
    under: u64,
    over: u64,
    /// Once its candidates have overflowed, it is no longer sure to list every word. Nor is it in a ranking.
    lists_all: bool,
}

/// What rows are judged by.
pub struct Criteria {
    window: Window,
    /// It is `None` for a share.
    threshold: Option<u64>,
    bounds: Option<Bounds>,
    planted: Vec<Planted>,
}

impl Criteria {
    /// `summary` is that of our own run, if it is one. `start` is the time at which a generated stream starts.
    pub fn new(settings: &Settings, summary: Option<&WatchSummary>, start: Time) -> Result<Self> {
        let Settings { query, counting, generator, .. } = settings;
        let bounds = summary.filter(|_| counting.sample.0 >= 1.0).map(|summary| {
            let [under, over] = [counting.algo.under, counting.algo.over].map(|slack| match slack {
                Slack::None => 0,
                Slack::ErrorBound => summary.error_bound,
                Slack::Any => u64::MAX,
            });
            Bounds { under, over, lists_all: summary.candidate_overflows == 0 && settings.top.is_none() }
        });
        let tokenizer = PlainTokenizer::new(query.tokenizer, "");
        let planted = generator.burst.iter().filter_map(|burst| {
            let word = tokenizer.words(&burst.word).into_iter().next()?;
            Some(Planted { word, start: start + burst.start.0, was_hot: false, reported: None })
        });
        let threshold = query.threshold.and_then(|threshold| query.raised(threshold).fixed());
        Ok(Self { window: query.window()?, threshold, bounds, planted: planted.collect() })
    }

    /// Whether the row that was given, or the lack of one, breaks the algorithm's bounds for a word with this count.
    fn is_breach(&self, true_count: u64, given: Option<&Alert>) -> bool {
        let Some(bounds) = self.bounds else { return false };
        let lowest = true_count.saturating_sub(bounds.under);
        let highest = true_count.saturating_add(bounds.over);
        if let Some(given) = given {
            return !(lowest..=highest).contains(&given.count);
        }
        let is_surely_hot = self.threshold.map_or(bounds.under == 0, |threshold| lowest >= threshold);
        bounds.lists_all && is_surely_hot
    }

    fn note_planted(&mut self, row: &Alert, is_hot: bool, is_reported: bool) {
        let end = self.window.start_of(row.tick + 1);
        for planted in self.planted.iter_mut().filter(|planted| planted.start < end && planted.word == row.word) {
            planted.was_hot |= is_hot;
            if is_reported {
                planted.reported.get_or_insert(row.tick);
            }
        }
    }
}

/// The scores are over (tick, word) pairs. The errors are means over the truly hot pairs, and one that was missed is off by
/// its whole count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Accuracy {
    /// A share of no rows has no value.
    precision: Option<f64>,
    recall: Option<f64>,
    f1: Option<f64>,
    relative_error: f64,
    absolute_error: f64,
    episodes: u64,
    missed_episodes: u64,
    false_episodes: u64,
    /// None if the algorithm states no bound.
    bound_breaches: Option<u64>,
    burst_delay_seconds: Option<f64>,
    missed_bursts: Option<u64>,
}

impl Accuracy {
    pub fn record(&self, mut trial: Trial) -> Trial {
        if self.recall.is_none() {
            trial.notes.push(NOTHING_HOT.to_owned());
        }
        trial.with_fields(self)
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

/// One side's rows. An episode is a word's run of hot ticks, and is matched if the other side has any tick of it.
#[derive(Default)]
struct RowTally {
    rows: u64,
    episodes: u64,
    matched_episodes: u64,
    /// For each word, its last tick, and whether that episode has been matched.
    latest: HashMap<Text, (Tick, bool), foldhash::fast::RandomState>,
}

impl RowTally {
    fn note(&mut self, row: &Alert, is_matched: bool) {
        let (last, was_matched) = self.latest.entry(row.word.clone()).or_insert((Tick::MIN, false));
        let starts_episode = *last + 1 < row.tick;
        *last = row.tick;
        if starts_episode {
            self.episodes += 1;
            *was_matched = false;
        }
        if is_matched && !*was_matched {
            self.matched_episodes += 1;
            *was_matched = true;
        }
        self.rows += 1;
    }
}

/// Takes the rows a stretch of ticks at a time, so that they need not all be in memory.
pub struct Scorer {
    criteria: Criteria,
    first_difference: Option<String>,
    expected: RowTally,
    given: RowTally,
    matched: Matched,
    breaches: u64,
}

/// The rows that both sides have, and the sums of the errors of all true rows.
#[derive(Default)]
struct Matched {
    rows: u64,
    relative_errors: f64,
    absolute_errors: f64,
}

impl Scorer {
    pub fn new(criteria: Criteria) -> Self {
        Self {
            criteria,
            first_difference: None,
            expected: RowTally::default(),
            given: RowTally::default(),
            matched: Matched::default(),
            breaches: 0,
        }
    }

    fn describe_difference(&self, expected: &[Alert], given: &[Alert]) -> Option<String> {
        let place = (0..given.len().max(expected.len())).find(|&place| given.get(place) != expected.get(place))?;
        let show = |row: &Alert| {
            format!(
                "{} {} {:?} {}",
                unix_seconds(self.criteria.window.start_of(row.tick)),
                row.state,
                row.word,
                row.count
            )
        };
        let [given, expected] = [given, expected].map(|rows| rows.get(place).map_or("missing".to_owned(), show));
        Some(format!("row {} is {given}, and should be {expected}", self.given.rows + place as u64 + 1))
    }

    /// Both lists are in order. `true_count` is asked, in order, about the given rows that are not truly hot.
    pub fn compare(&mut self, expected: &[Alert], given: &[Alert], mut true_count: impl FnMut(&Alert) -> u64) {
        if self.first_difference.is_none() {
            self.first_difference = self.describe_difference(expected, given);
        }
        for pair in expected.iter().merge_join_by(given, |expected, given| expected.order(given)) {
            let row = pair.into_left();
            let (expected, given) = pair.left_and_right();
            if let Some(expected) = expected {
                self.expected.note(expected, given.is_some());
            }
            if let Some(given) = given {
                self.given.note(given, expected.is_some());
            }
            if let Some(expected) = expected {
                let error = expected.count.abs_diff(given.map_or(0, |given| given.count)) as f64;
                self.matched.rows += u64::from(given.is_some());
                self.matched.absolute_errors += error;
                self.matched.relative_errors += error / expected.count as f64;
            }
            let count = expected.map_or_else(|| true_count(row), |expected| expected.count);
            if self.criteria.is_breach(count, given) {
                self.breaches += 1;
            }
            self.criteria.note_planted(row, expected.is_some(), given.is_some());
        }
    }

    pub fn finish(self, tweets: u64, words: u64) -> Score {
        let matched = self.matched.rows as f64;
        let given = self.given.rows as f64;
        let expected = self.expected.rows as f64;
        // A contender that should have given rows, and gave none, has given no false one.
        let precision = if given > 0.0 { Some(matched / given) } else { (expected > 0.0).then_some(1.0) };
        let recall = (expected > 0.0).then(|| matched / expected);
        let bursts = || self.criteria.planted.iter().filter(|planted| planted.was_hot);
        let delay = |planted: &Planted| {
            Some(Micros(self.criteria.window.start_of(planted.reported? + 1) - planted.start).as_seconds())
        };
        let delays: Vec<_> = bursts().filter_map(delay).collect();
        let accuracy = Accuracy {
            precision,
            recall,
            f1: (given + expected > 0.0).then(|| 2.0 * matched / (given + expected)),
            relative_error: self.matched.relative_errors / expected.max(1.0),
            absolute_error: self.matched.absolute_errors / expected.max(1.0),
            episodes: self.expected.episodes,
            missed_episodes: self.expected.episodes - self.expected.matched_episodes,
            false_episodes: self.given.episodes - self.given.matched_episodes,
            bound_breaches: self.criteria.bounds.map(|_| self.breaches),
            burst_delay_seconds: (!delays.is_empty()).then(|| delays.iter().sum::<f64>() / delays.len() as f64),
            missed_bursts: bursts().next().map(|_| (bursts().count() - delays.len()) as u64),
        };
        Score { tweets, words, first_difference: self.first_difference, accuracy }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::alert::State;
    use crate::support::time::SECOND;

    fn rows(rows: &[(Tick, &str, u64)]) -> Vec<Alert> {
        rows.iter().map(|&(tick, word, count)| Alert::new(tick, word.into(), State::Hot, count)).collect()
    }

    #[test]
    fn pairs_episodes_breaches_and_delays_are_counted() {
        let planted = |word: &str| Planted { word: word.into(), start: SECOND / 2, was_hot: false, reported: None };
        let mut scorer = Scorer::new(Criteria {
            window: Window::new(Micros::seconds(5), Micros::seconds(1)).unwrap(),
            threshold: Some(10),
            bounds: Some(Bounds { under: 1, over: 3, lists_all: true }),
            planted: vec![planted("a"), planted("b"), planted("never")],
        });
        let hot = rows(&[(1, "a", 10), (2, "a", 20), (2, "b", 11), (7, "a", 10)]);
        let given = rows(&[(2, "a", 25), (2, "c", 10), (3, "a", 12)]);
        scorer.compare(&hot, &given, |row| if row.word == "c" { 2 } else { 9 });
        let expected = Accuracy {
            precision: Some(1.0 / 3.0),
            recall: Some(0.25),
            f1: Some(2.0 / 7.0),
            relative_error: 3.25 / 4.0,
            absolute_error: 9.0,
            episodes: 3,
            missed_episodes: 2,
            false_episodes: 1,
            // 25 for 20, 10 for 2, and the missing 11.
            bound_breaches: Some(3),
            burst_delay_seconds: Some(2.5),
            missed_bursts: Some(1),
        };
        assert_eq!(scorer.finish(0, 0).accuracy, expected);
    }
}
