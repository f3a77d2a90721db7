//! What a gate found, as it is stored.

use serde::{Deserialize, Serialize};

use super::Verdict;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    pub base: String,
    pub head: String,
    /// None for a calibration.
    pub min_effect: Option<f64>,
    pub tolerance: f64,
    pub allow_undecided: bool,
    pub verdict: Verdict,
    /// From a calibration: the smallest change that every metric would show.
    pub detectable_change: Option<f64>,
    pub seconds: f64,
    pub checks: Vec<Check>,
}

/// One metric of one contender.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
}

impl Check {
    pub(super) fn new(contender: String, metric: &str, verdict: Verdict, note: Option<String>) -> Self {
        let metric = metric.to_owned();
        Self {
            contender,
            metric,
            verdict,
            base: None,
            head: None,
            change: None,
            change_interval: None,
            pairs: None,
            note,
        }
    }
}
