//! Sets a contender's rows beside the right ones.

use std::collections::HashMap;

use itertools::{EitherOrBoth, Itertools};

use super::reference::PlainTokenizer;
use super::{Settings, Summary};
use crate::alert::Alert;
use crate::count::Slack;
use crate::error::Result;
use crate::harness::Accuracy;
use crate::time::{Span, Tick, Time, Window, unix_seconds};
use crate::word::Text;

/// A planted word, and when it was first hot and first reported since its burst began.
struct Planted {
    word: String,
    start: Time,
    was_hot: bool,
    reported: Option<Tick>,
}

/// What a contender's algorithm has promised.
#[derive(Clone, Copy)]
struct Bounds {
    under: u64,
    over: u64,
    /// Once its candidates have overflowed, it no longer promises to list every word.
    lists_all: bool,
}

/// What rows are judged by.
pub struct Terms {
    window: Window,
    threshold: u64,
    bounds: Option<Bounds>,
    planted: Vec<Planted>,
}

impl Terms {
    /// `summary` is that of our own run, if it is one. `start` is the time at which a generated stream starts.
    pub fn new(settings: &Settings, summary: Option<&Summary>, start: Time) -> Result<Self> {
        let bounds = summary.filter(|_| settings.sampling().is_none()).map(|summary| {
            let [under, over] = [settings.algo.under, settings.algo.over].map(|slack| match slack {
                Slack::None => 0,
                Slack::ErrorBound => summary.error_bound,
                Slack::Any => u64::MAX,
            });
            Bounds { under, over, lists_all: summary.candidate_overflows == 0 }
        });
        let tokenizer = PlainTokenizer::new(settings.tokenizer, "");
        let planted = settings.burst.iter().filter_map(|burst| {
            let word = tokenizer.words(&burst.word).into_iter().next()?;
            Some(Planted { word, start: start + burst.start.0, was_hot: false, reported: None })
        });
        let threshold = settings.threshold.map_or(1, |threshold| threshold.0);
        Ok(Self { window: settings.window()?, threshold, bounds, planted: planted.collect() })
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
struct Side {
    rows: u64,
    episodes: u64,
    matched_episodes: u64,
    /// For each word, its last tick, and whether that episode has been matched.
    latest: HashMap<Text, (Tick, bool), foldhash::fast::RandomState>,
}

impl Side {
    fn note(&mut self, row: &Alert, is_matched: bool) {
        let (last, was_matched) = self.latest.entry(row.word.clone()).or_insert((Tick::MIN, false));
        if std::mem::replace(last, row.tick) + 1 < row.tick {
            self.episodes += 1;
            *was_matched = false;
        }
        self.rows += 1;
        self.matched_episodes += u64::from(is_matched && !*was_matched);
        *was_matched |= is_matched;
    }
}

/// Takes the rows a stretch of ticks at a time, so that they need not all be in memory.
pub struct Scorer {
    terms: Terms,
    first_difference: Option<String>,
    right: Side,
    given: Side,
    matched: u64,
    relative_errors: f64,
    absolute_errors: f64,
    breaches: u64,
}

impl Scorer {
    pub fn new(terms: Terms) -> Self {
        let (right, given) = Default::default();
        Self {
            terms,
            first_difference: None,
            right,
            given,
            matched: 0,
            relative_errors: 0.0,
            absolute_errors: 0.0,
            breaches: 0,
        }
    }

    fn describe_difference(&self, right: &[Alert], given: &[Alert]) -> Option<String> {
        let place = (0..given.len().max(right.len())).find(|&place| given.get(place) != right.get(place))?;
        let show = |row: &Alert| {
            format!("{} {} {:?} {}", unix_seconds(self.terms.window.start_of(row.tick)), row.state, row.word, row.count)
        };
        let [given, right] = [given, right].map(|rows| rows.get(place).map_or("missing".to_owned(), show));
        Some(format!("row {} is {given}, and should be {right}", self.given.rows + place as u64 + 1))
    }

    /// Both lists are in order. `true_count` is asked, in order, about the given rows that are not truly hot.
    pub fn compare(&mut self, right: &[Alert], given: &[Alert], mut true_count: impl FnMut(&Alert) -> u64) {
        self.first_difference = self.first_difference.take().or_else(|| self.describe_difference(right, given));
        for pair in right.iter().merge_join_by(given, |right, given| right.order(given)) {
            let (row, (right, given)) = (pair.into_left(), pair.left_and_right());
            right.inspect(|right| self.right.note(right, given.is_some()));
            given.inspect(|given| self.given.note(given, right.is_some()));
            if let EitherOrBoth::Both(right, given) = pair {
                let error = right.count.abs_diff(given.count) as f64;
                self.matched += 1;
                self.absolute_errors += error;
                self.relative_errors += error / right.count as f64;
            }
            let truth = right.map_or_else(|| true_count(row), |right| right.count);
            self.breaches += u64::from(self.terms.bounds.is_some_and(|bounds| {
                let allowed = truth.saturating_sub(bounds.under)..=truth.saturating_add(bounds.over);
                let had_to_be_listed = bounds.lists_all && *allowed.start() >= self.terms.threshold;
                given.map_or(had_to_be_listed, |given| !allowed.contains(&given.count))
            }));
            let end = self.terms.window.start_of(row.tick + 1);
            for planted in
                self.terms.planted.iter_mut().filter(|planted| planted.start < end && planted.word == row.word)
            {
                planted.was_hot |= right.is_some();
                planted.reported = planted.reported.or(given.map(|given| given.tick));
            }
        }
    }

    pub fn finish(self, tweets: u64, words: u64) -> Score {
        let share_of = |all: u64| if all == 0 { 1.0 } else { self.matched as f64 / all as f64 };
        let (precision, recall) = (share_of(self.given.rows), share_of(self.right.rows));
        let bursts = || self.terms.planted.iter().filter(|planted| planted.was_hot);
        let delay = |planted: &Planted| {
            Some(Span(self.terms.window.start_of(planted.reported? + 1) - planted.start).as_seconds())
        };
        let delays: Vec<_> = bursts().filter_map(delay).collect();
        let accuracy = Accuracy {
            precision,
            recall,
            f1: if precision + recall == 0.0 { 0.0 } else { 2.0 * precision * recall / (precision + recall) },
            relative_error: self.relative_errors / self.matched.max(1) as f64,
            absolute_error: self.absolute_errors / self.matched.max(1) as f64,
            episodes: self.right.episodes,
            missed_episodes: self.right.episodes - self.right.matched_episodes,
            false_episodes: self.given.episodes - self.given.matched_episodes,
            bound_breaches: self.terms.bounds.map(|_| self.breaches),
            burst_delay_seconds: (!delays.is_empty()).then(|| delays.iter().sum::<f64>() / delays.len() as f64),
            missed_bursts: bursts().next().map(|_| (bursts().count() - delays.len()) as u64),
        };
        Score { tweets, words, first_difference: self.first_difference, accuracy }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alert::State;
    use crate::time::SECOND;

    fn rows(rows: &[(Tick, &str, u64)]) -> Vec<Alert> {
        rows.iter().map(|&(tick, word, count)| Alert { tick, word: word.into(), state: State::Hot, count }).collect()
    }

    #[test]
    fn pairs_episodes_breaches_and_delays_are_counted() {
        let planted = |word: &str| Planted { word: word.into(), start: SECOND / 2, was_hot: false, reported: None };
        let mut scorer = Scorer::new(Terms {
            window: Window::new(Span::seconds(5), Span::seconds(1)).unwrap(),
            threshold: 10,
            bounds: Some(Bounds { under: 1, over: 3, lists_all: true }),
            planted: vec![planted("a"), planted("b"), planted("never")],
        });
        let right = rows(&[(1, "a", 10), (2, "a", 20), (2, "b", 11), (7, "a", 10)]);
        let given = rows(&[(2, "a", 25), (2, "c", 10), (3, "a", 12)]);
        scorer.compare(&right, &given, |row| if row.word == "c" { 2 } else { 9 });
        let expected = Accuracy {
            precision: 1.0 / 3.0,
            recall: 0.25,
            f1: 2.0 / 7.0,
            relative_error: 0.25,
            absolute_error: 5.0,
            episodes: 3,
            missed_episodes: 2,
            false_episodes: 1,
            // 25 for 20, 10 for 2, and the missing 11.
            bound_breaches: Some(3),
            burst_delay_seconds: Some(2.5),
            missed_bursts: Some(1),
        };
        let found = scorer.finish(0, 0).accuracy;
        assert!((found.f1 - expected.f1).abs() < 1e-12);
        assert_eq!(Accuracy { f1: expected.f1, ..found }, expected);
    }
}
