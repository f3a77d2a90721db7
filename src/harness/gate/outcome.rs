//! What a gate found, as it is stored.

use serde::{Deserialize, Serialize};

use crate::harness::{Explanation, SIDES, Verdict};
use crate::support::error::Error;
use crate::support::units::{rounded_count, signed_percent};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GateOutcome {
    pub base: String,
    pub head: String,
    /// The head's commit is the result file's `measured`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_commit: Option<String>,
    /// A calibration has no minimum effect.
    pub min_effect: Option<f64>,
    pub tolerance: f64,
    /// An undecided gate passes. It never does if a check is probably worse.
    pub allow_undecided: bool,
    pub verdict: Verdict,
    /// A calibration finds the smallest change that every metric would show.
    pub detectable_change: Option<f64>,
    pub seconds: f64,
    pub checks: Vec<Check>,
    /// What `--explain` found, for the worst contenders.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub explanations: Vec<Explanation>,
    /// Why the gate came to no verdict, and so has no checks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// One metric of one contender.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Check {
    pub contender: String,
    pub metric: String,
    pub verdict: Verdict,
    pub base: Option<f64>,
    pub head: Option<f64>,
    /// Head over base, less 1. There is none from a base of 0.
    pub change: Option<f64>,
    pub change_interval: Option<[f64; 2]>,
    pub pairs: Option<usize>,
    /// How many pairs ran at once on one core, if those decided and not the ordinary pairs alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_pairs: Option<usize>,
    /// The minimum effect of its contender, if that is not the gate's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_effect: Option<f64>,
    /// Why it did not pass, or that it is new.
    pub note: Option<String>,
    /// It is undecided, but its whole interval is worse than no change, and its estimate would fail.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_probably_worse: bool,
    /// The sides that gave a wrong answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wrong_sides: Vec<String>,
}

impl Check {
    /// Such as `+15.2%`, or `0 to 3`.
    pub fn shown_change(&self) -> Option<String> {
        match (self.change, self.base.zip(self.head)) {
            (Some(change), _) => Some(signed_percent(change)),
            (None, Some((0.0, head))) => Some(format!("0 to {}", rounded_count(head))),
            (None, _) => None,
        }
    }

    /// Such as `+15.2% (+12.0% to +18.5%)`.
    pub fn change_with_interval(&self) -> Option<String> {
        let interval = self.change_interval.map(|ends| format!(" ({})", ends.map(signed_percent).join(" to ")));
        Some(self.shown_change()? + &interval.unwrap_or_default())
    }

    /// Such as `wall seconds +15.2% (+12.0% to +18.5%)`.
    pub fn summary(&self) -> String {
        format!("{} {}", self.metric, self.change_with_interval().unwrap_or("has too few pairs".to_owned()))
    }

    /// The same figures, from the head to the base.
    pub fn reversed(&self) -> Self {
        let reverse = |change: f64| 1.0 / (1.0 + change) - 1.0;
        let change = match self.change {
            Some(change) => Some(reverse(change)).filter(|change| change.is_finite()),
            None => self.head.filter(|head| *head > 0.0).map(|_| -1.0),
        };
        let change_interval = self.change_interval.map(|[low, high]| [reverse(high), reverse(low)]);
        Self { base: self.head, head: self.base, change, change_interval, ..self.clone() }
    }
}

/// The error for a side that has crashed in `run`, which is such as `pair 3`.
pub(super) fn crash(side: usize, name: &str, label: &str, run: &str, reason: &str) -> Error {
    let of_case = if reason.starts_with(label) { String::new() } else { format!(" of {label}") };
    Error::invalid(format!("the {} ({name}) did not finish {run}{of_case}: {reason}", SIDES[side]))
}
