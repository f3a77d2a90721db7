//! How one metric of one case differs between two files, and what that may be called.

use super::figure::show;
use super::finding::Weight;
use super::version::{Figures, Version};
use crate::harness::standard::{
    ALERT_LATENCY_P99, DEFAULT_MIN_EFFECT, DEFAULT_MIN_EFFECT_OF_INSTRUCTIONS, DEFAULT_TOLERANCE, INSTRUCTIONS,
    LATENCY_P99, PACED_RESOLUTION_MS,
};
use crate::harness::{Aggregate, Better, Change, Metric, Unit};
use crate::support::units::signed_percent;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    Worse,
    /// It is worse by enough to matter, but there is no interval to tell that from noise.
    MaybeWorse,
    Better,
    MaybeBetter,
    /// A gate would pass it, however sure it is.
    TooSmall,
    WithinNoise,
    Same,
}

impl Direction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Worse => "worse",
            Self::MaybeWorse => "may be worse",
            Self::Better => "better",
            Self::MaybeBetter => "may be better",
            Self::TooSmall => "too small to judge",
            Self::WithinNoise => "no change shows",
            Self::Same => "the same",
        }
    }

    pub fn weight(self) -> Weight {
        match self {
            Self::Worse => Weight::Worse,
            Self::MaybeWorse => Weight::Undecided,
            Self::Better => Weight::Good,
            Self::MaybeBetter => Weight::Measured,
            Self::TooSmall | Self::WithinNoise | Self::Same => Weight::Unchanged,
        }
    }
}

pub struct ChangeRow<'a> {
    pub before: Version<'a>,
    pub after: Version<'a>,
    pub metric: Metric,
    pub is_main: bool,
    pub change: Change,
}

impl<'a> ChangeRow<'a> {
    pub fn all_between([before, after]: [Version<'a>; 2]) -> Vec<Self> {
        let row = |metric: Metric| {
            let change = match (before.record, after.record) {
                (Figures::Result(before), Figures::Result(after)) => Change::of_metric([before, after], &metric),
                (Figures::Search(before), Figures::Search(after)) => Change::of_capacity([before, after]),
                _ => None,
            };
            Some(Self { before, after, is_main: false, change: change?, metric })
        };
        let mut rows: Vec<_> = after.metrics().into_iter().filter_map(row).collect();
        if let Some(first) = rows.first_mut() {
            first.is_main = true;
        }
        rows
    }

    /// The smallest relative change that a gate would hold against this metric.
    fn min_effect(&self) -> f64 {
        match self.metric.unit {
            Unit::Score => DEFAULT_TOLERANCE,
            _ if self.metric.key == INSTRUCTIONS => DEFAULT_MIN_EFFECT_OF_INSTRUCTIONS,
            _ => DEFAULT_MIN_EFFECT,
        }
    }

    fn is_too_small(&self) -> bool {
        let Change { before, after, .. } = self.change;
        let is_paced = matches!(self.after.record, Figures::Result(result) if result.load.is_some());
        let is_latency = [LATENCY_P99, ALERT_LATENCY_P99].contains(&self.metric.key.as_str());
        let resolution = if is_paced && is_latency { Some(PACED_RESOLUTION_MS) } else { self.metric.resolution };
        let ratio = before.max(after) / before.min(after);
        ratio < 1.0 + self.min_effect() || (after - before).abs() <= resolution.unwrap_or(0.0)
    }

    /// Whether it needs no interval: a score is the same on every run, and a count of faults should be 0.
    fn is_certain(&self) -> bool {
        let counts_faults = self.metric.damage.is_some() || self.metric.aggregate == Aggregate::Sum;
        let has_zero = self.change.before == 0.0 || self.change.after == 0.0;
        self.metric.unit == Unit::Score || (counts_faults && has_zero)
    }

    pub fn direction(&self) -> Direction {
        let has_risen = self.change.after > self.change.before;
        let is_worse = has_risen != (self.metric.better == Some(Better::Higher));
        match self.change.interval {
            _ if self.change.before == self.change.after => Direction::Same,
            Some(_) if !self.change.shows_difference() => Direction::WithinNoise,
            _ if self.is_too_small() => Direction::TooSmall,
            None if !self.is_certain() && is_worse => Direction::MaybeWorse,
            None if !self.is_certain() => Direction::MaybeBetter,
            _ if is_worse => Direction::Worse,
            _ => Direction::Better,
        }
    }

    /// How many times the larger figure is the smaller.
    pub fn factor(&self) -> f64 {
        let Change { before, after, .. } = self.change;
        if before == after { 1.0 } else { before.max(after) / before.min(after) }
    }

    pub fn figures(&self) -> [String; 2] {
        [self.change.before, self.change.after].map(|figure| show(figure, self.metric.unit))
    }

    pub fn interval(&self) -> Option<String> {
        self.change.interval.map(|ends| ends.map(signed_percent).join(" to "))
    }

    /// Such as `wall time went from 1.00 s to 2.00 s, +100% (+90.0% to +110%)`.
    pub fn clause(&self) -> String {
        let [before, after] = self.figures();
        let size = self.change.size().map(|size| format!(", {}", signed_percent(size))).unwrap_or_default();
        let interval = self.interval().map(|ends| format!(" ({ends})")).unwrap_or_default();
        format!("{} went from {before} to {after}{size}{interval}", self.metric.heading)
    }
}
