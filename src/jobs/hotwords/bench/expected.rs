//! The right answer to one query on one dataset.

use std::borrow::Cow;

use itertools::Itertools;

use super::dataset::Dataset;
use super::ranking::{settle_ties, top_pairs};
use super::reference::WordCounts;
use super::score::{Criteria, Score, Scorer};
use super::settings::Settings;
use crate::engine::alert::{Alert, State, Threshold};
use crate::support::error::Result;
use crate::support::notice::Notify;
use crate::support::time::{Tick, Window};
use crate::support::units::rounded_count;

/// With no threshold given, one is chosen at which this many words are hot at some time.
pub const WORDS_TO_FIND: usize = 50;

pub struct Expected {
    /// It has been raised to the query's least count.
    pub threshold: Threshold,
    counts: WordCounts,
    window: Window,
    is_ranking: bool,
    /// Every hot word at every tick, in order.
    rows: Vec<Alert>,
}

impl Expected {
    pub fn new(dataset: &Dataset, settings: &Settings, notify: &Notify) -> Result<Self> {
        let counts = dataset.count_words(&settings.for_reading(), notify)?;
        let query = settings.watch().query;
        let window = query.window()?;
        let (threshold, chosen) = match query.threshold {
            Some(given) => (query.raised(given), ""),
            None => {
                let found = Threshold::of_count(counts.threshold_for(window.ticks, WORDS_TO_FIND)?);
                (query.raised(found), " (chosen; set it with --threshold)")
            }
        };
        let row = |(tick, word, count): (Tick, &str, u64)| Alert::new(tick, word.into(), State::Hot, count);
        let pairs = match settings.top {
            Some(top) => top_pairs(&counts, window.ticks, threshold, top.0 as usize)?,
            None => counts.hot_pairs(window.ticks, threshold)?,
        };
        let rows: Vec<_> = pairs.into_iter().map(row).collect();
        let [tweets, words, pairs] =
            [counts.tweets, counts.occurrences, rows.len() as u64].map(|n| rounded_count(n as f64));
        let length = query.window_records.map_or(query.window.to_string(), |records| format!("{} records", records.0));
        let asked = settings.top.map_or(format!("threshold {threshold}{chosen}"), |top| format!("top {}", top.0));
        notify(format!("{tweets} tweets, {words} words; window {length}, {asked}: {pairs} hot (tick, word) pairs"));
        if counts.ticks_spanned() <= window.ticks && window != Window::WHOLE_INPUT {
            notify("the stream is no longer than the window, so these figures leave out the cost of expiry".to_owned());
        }
        Ok(Self { threshold, counts, window, is_ranking: settings.top.is_some(), rows })
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The given rows that are not among the `expected`, with their true counts.
    fn others(&self, expected: &[Alert], given: &[Alert]) -> Result<Vec<Alert>> {
        let pairs = expected.iter().merge_join_by(given, |expected, given| expected.order(given));
        let others: Vec<_> = pairs.filter(|pair| !pair.has_left()).filter_map(|pair| pair.right()).collect();
        let asked: Vec<_> = others.iter().map(|row| (row.tick, row.word.as_str())).collect();
        let counts = self.counts.counts_of(self.window.ticks, &asked)?.into_iter().chain(std::iter::repeat(0));
        Ok(others.into_iter().zip(counts).map(|(row, count)| Alert { count, ..row.clone() }).collect())
    }

    /// `rows` are in order.
    pub fn score(&self, rows: &[Alert], criteria: Criteria) -> Result<Score> {
        let mut expected = Cow::from(&self.rows);
        let mut others = self.others(&expected, rows)?;
        if self.is_ranking && !others.is_empty() {
            expected = settle_ties(&expected, rows, &others).into();
            others.retain(|other| expected.binary_search_by(|row| row.order(other)).is_err());
        }
        let true_count =
            |row: &Alert| others.binary_search_by(|other| other.order(row)).map_or(0, |place| others[place].count);
        let mut scorer = Scorer::new(criteria);
        scorer.compare(&expected, rows, true_count);
        Ok(scorer.finish(self.counts.tweets, self.counts.occurrences))
    }
}
