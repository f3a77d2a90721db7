//! What a gate found, as it is stored.

use serde::{Deserialize, Serialize};

use crate::harness::Verdict;
use crate::support::units::signed_percent;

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
    pub allow_undecided: bool,
    pub verdict: Verdict,
    /// A calibration finds the smallest change that every metric would show.
    pub detectable_change: Option<f64>,
    pub seconds: f64,
    pub checks: Vec<Check>,
}

/// One metric of one contender.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Check {
    pub contender: String,
    pub metric: String,
    pub verdict: Verdict,
    pub base: Option<f64>,
    pub head: Option<f64>,
    /// Head over base, less 1.
    pub change: Option<f64>,
    pub change_interval: Option<[f64; 2]>,
    pub pairs: Option<usize>,
    /// Why it did not pass.
    pub note: Option<String>,
    /// The sides that gave a wrong answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wrong_sides: Vec<String>,
}

impl Check {
    /// Such as `wall seconds +15.2% (+12.0% to +18.5%)`.
    pub fn summary(&self) -> String {
        let interval = self.change_interval.map(|ends| format!(" ({})", ends.map(signed_percent).join(" to ")));
        let change = self.change.map_or("has too few pairs".to_owned(), signed_percent);
        format!("{} {change}{}", self.metric, interval.unwrap_or_default())
    }
}
