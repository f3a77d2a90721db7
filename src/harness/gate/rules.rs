//! The rules by which a gate judges.

use itertools::Itertools;

use super::outcome::{Check, GateOutcome};
use crate::harness::stats::paired::{Paired, Verdict};
use crate::harness::{Case, Experiment, Gated, Metric, Metrics, Results, Unit};
use crate::settings::Keys;
use crate::support::error::Error;
use crate::support::time::Micros;

pub struct Rules<'a> {
    /// The names of the base and the head.
    pub names: [String; 2],
    pub metrics: &'a Metrics,
    /// Without one, the gate calibrates: it uses all the time to find how small a change would show.
    pub min_effect: Option<f64>,
    pub tolerance: f64,
    pub allow_undecided: bool,
    /// After this long no pair is started, but for the fewest that a verdict needs.
    pub max_time: Micros,
    /// Run exactly this many ordinary pairs and no others, however long they take.
    pub pairs: Option<usize>,
    /// Stop as soon as the first timed metric has failed, although the others are still open.
    pub stops_at_failure: bool,
}

impl<'a> Rules<'a> {
    /// Of the metrics that are gated once, accuracy comes before cost.
    pub(super) fn gated(&self, gated: Gated, case: &Case) -> impl Iterator<Item = &'a Metric> + use<'a> {
        // An exact contender's answer has been checked, so its scores are perfect.
        let is_perfect = |metric: &Metric| case.is_exact && metric.unit == Unit::Score;
        let judged = self.metrics.declared.iter().filter(|metric| metric.gated == Some(gated) && !is_perfect(metric));
        let judged = judged.filter(|metric| !case.unjudged.contains(&metric.key));
        judged.sorted_by_key(|metric| metric.better.filter(|_| gated == Gated::Once))
    }

    pub(super) fn min_effect_of(&self, case: &Case) -> Option<f64> {
        self.min_effect.map(|usual| case.min_effect.unwrap_or(usual))
    }

    pub(super) fn paired(&self, case: &Case, tests: usize) -> Paired {
        let paired = Paired::new(tests, self.min_effect_of(case));
        if self.pairs.is_some() { paired.without_early_stop() } else { paired }
    }

    pub(super) fn outcome(&self, checks: Vec<Check>) -> GateOutcome {
        let [base, head] = self.names.clone();
        GateOutcome {
            base,
            head,
            base_commit: None,
            min_effect: self.min_effect,
            tolerance: self.tolerance,
            allow_undecided: self.allow_undecided && !checks.iter().any(|check| check.is_probably_worse),
            verdict: checks.iter().map(|check| check.verdict).max().unwrap_or(Verdict::Undecided),
            detectable_change: None,
            seconds: 0.0,
            checks,
            explanations: Vec::new(),
            error: None,
        }
    }

    /// The results of a gate that an error has ended, so that its exports say why.
    pub fn stopped_by(&self, error: &Error) -> Results {
        let outcome =
            GateOutcome { allow_undecided: false, error: Some(error.to_string()), ..self.outcome(Vec::new()) };
        Results { experiment: Experiment::Gate, gate: Some(outcome), ..Results::new(Keys::new(), self.metrics) }.ended()
    }
}
