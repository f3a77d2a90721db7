//! Absolute limits that every contender of a workload must keep to.

use serde::{Deserialize, Serialize};

use super::Measurement;
use crate::time::Span;
use crate::units::{Real, Size};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    #[serde(alias = "min-recall", skip_serializing_if = "Option::is_none")]
    pub min_recall: Option<Real>,
    #[serde(alias = "min-precision", skip_serializing_if = "Option::is_none")]
    pub min_precision: Option<Real>,
    #[serde(alias = "max-memory", skip_serializing_if = "Option::is_none")]
    pub max_memory: Option<Size>,
    #[serde(alias = "max-p99", skip_serializing_if = "Option::is_none")]
    pub max_p99: Option<Span>,
}

impl Budget {
    /// A limit on a figure that the contender does not have is broken too, so that none is passed over.
    pub fn breaches(&self, result: &Measurement) -> Vec<String> {
        let memory = result.memory_bytes.or(result.resident_bytes).map(|bytes| bytes as f64);
        let p99_limit = self.max_p99.map(|limit| limit.0 as f64 / 1000.0);
        let limits = [
            ("recall", "", result.recall, "under", self.min_recall.map(|limit| limit.0)),
            ("precision", "", result.precision, "under", self.min_precision.map(|limit| limit.0)),
            ("memory", " bytes", memory, "over", self.max_memory.map(|limit| limit.0 as f64)),
            ("p99 latency", " ms", result.latency_p99_ms, "over", p99_limit),
        ];
        let breach = |(name, unit, figure, side, limit): (&str, &str, Option<f64>, &str, Option<f64>)| {
            let (limit, Some(figure)) = (limit?, figure) else {
                return Some(format!("it has no {name} to hold against the budget"));
            };
            let is_broken = if side == "under" { figure < limit } else { figure > limit };
            is_broken.then(|| format!("its {name} of {figure}{unit} is {side} the budget of {limit}{unit}"))
        };
        limits.into_iter().filter_map(breach).collect()
    }
}
