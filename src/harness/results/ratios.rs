//! How a case compares with its baseline, from the rounds in which both ran.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::harness::stats::pairs::Pairs;
use crate::harness::{Aggregate, Case, Metric, Metrics, Trial};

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
    /// How many pairs ran at once on one core, if it rests on those and not on the rounds alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_pairs: Option<usize>,
}

impl Ratio {
    pub fn shows_difference(&self) -> bool {
        self.interval.is_some_and(|[low, high]| low > 1.0 || high < 1.0)
    }
}

/// The trials of a baseline and of a case, in that order.
#[derive(Clone, Copy)]
pub struct Compared<'a> {
    pub rounds: [&'a [Trial]; 2],
    pub on_shared_core: &'a [[Trial; 2]],
}

impl Compared<'_> {
    pub fn pairs(self, metric: &Metric) -> Pairs {
        let mut pairs = Pairs::default();
        for (base, own) in self.rounds[0].iter().zip(self.rounds[1]) {
            if let Some((before, after)) = base.sample.figure(&metric.key).zip(own.sample.figure(&metric.key)) {
                pairs.add(before, after);
            }
            if let Some((before, after)) = base.time_parts(metric).zip(own.time_parts(metric)) {
                pairs.add_parts(before, after);
            }
        }
        for [base, own] in self.on_shared_core {
            if let Some((before, after)) = base.cpu_time(metric).zip(own.cpu_time(metric)) {
                pairs.add_shared(before, after);
            }
        }
        pairs
    }
}

impl Ratios {
    /// `cases` is how many cases of the run have a baseline.
    pub fn new(baseline: &Case, compared: Compared<'_>, metrics: &Metrics, cases: usize) -> Self {
        let mut ratios = IndexMap::new();
        for metric in metrics.declared.iter().filter(|metric| metric.aggregate == Aggregate::TrimmedMean) {
            let pairs = compared.pairs(metric);
            let found = pairs.estimate(1.0 - ERROR / cases as f64);
            let Some(centre) = found.map(|found| found.centre).or(pairs.rough_estimate()) else { continue };
            let interval = found.map(|found| found.ends().map(f64::exp));
            let shared_pairs = pairs.deciding_shared_pairs();
            ratios.insert(metric.key.clone(), Ratio { ratio: centre.exp(), interval, shared_pairs });
        }
        Self { baseline: baseline.label(), metrics: ratios }
    }
}
