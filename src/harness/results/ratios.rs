//! How a case compares with its baseline, from the rounds in which both ran.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::harness::stats::paired::{estimate, log_ratio};
use crate::harness::stats::summary::mean;
use crate::harness::{Aggregate, Case, Metrics, Trial};

/// The chance that, for one metric, any of a run's intervals misses the truth.
const ERROR: f64 = 0.01;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ratios {
    /// The label of the baseline.
    pub baseline: String,
    /// By the metrics' keys.
    pub metrics: IndexMap<String, Ratio>,
}

/// A case's figure over its baseline's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ratio {
    pub ratio: f64,
    /// There is none with fewer than six rounds.
    pub interval: Option<[f64; 2]>,
}

impl Ratio {
    pub fn shows_difference(&self) -> bool {
        self.interval.is_some_and(|[low, high]| low > 1.0 || high < 1.0)
    }
}

impl Ratios {
    /// The baseline's trials come first. `compared` is how many cases of the run have a baseline.
    pub fn new(baseline: &Case, [theirs, ours]: [&[Trial]; 2], metrics: &Metrics, compared: usize) -> Self {
        let mut ratios = IndexMap::new();
        for metric in metrics.declared.iter().filter(|metric| metric.aggregate == Aggregate::TrimmedMean) {
            let figure = |trial: &Trial| trial.sample.figure(&metric.key);
            let pairs = theirs.iter().zip(ours).filter_map(|(base, own)| Some(log_ratio(figure(base)?, figure(own)?)));
            let logs: Vec<_> = pairs.collect();
            let ratio = match estimate(&logs, 1.0 - ERROR / compared as f64) {
                Some(found) => Ratio { ratio: found.centre.exp(), interval: Some(found.ends().map(f64::exp)) },
                None if logs.is_empty() => continue,
                None => Ratio { ratio: mean(&logs).exp(), interval: None },
            };
            ratios.insert(metric.key.clone(), ratio);
        }
        Self { baseline: baseline.label(), metrics: ratios }
    }
}
