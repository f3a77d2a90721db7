//! The figures of each kind of request in a mix.

use serde::{Deserialize, Serialize};

use super::slo::Slo;
use crate::support::latency::Latencies;

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub name: String,
    pub slo: Option<Slo>,
}

/// One route's requests after the warm-up of one trial.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RouteSample {
    pub errors: u64,
    pub latency_histogram: Latencies,
}

impl Default for RouteSample {
    fn default() -> Self {
        Self { errors: 0, latency_histogram: Latencies::coarse() }
    }
}

/// One route's requests in all trials.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RouteResult {
    pub name: String,
    /// With those that failed.
    pub requests: u64,
    pub errors: u64,
    pub latency_p50_ms: Option<f64>,
    pub latency_p99_ms: Option<f64>,
    pub latency_max_ms: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slo: Option<Slo>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slo_breach: Option<String>,
}

impl RouteResult {
    pub fn new<'a>(route: &Route, samples: impl Iterator<Item = &'a RouteSample>) -> Self {
        let mut latency = Latencies::coarse();
        let mut errors = 0;
        for sample in samples {
            latency.merge(&sample.latency_histogram);
            errors += sample.errors;
        }
        Self {
            name: route.name.clone(),
            requests: latency.0.len() + errors,
            errors,
            latency_p50_ms: latency.milliseconds_at(50.0),
            latency_p99_ms: latency.milliseconds_at(99.0),
            latency_max_ms: latency.milliseconds_at(100.0),
            slo: route.slo.clone(),
            slo_breach: route.slo.as_ref().and_then(|slo| slo.breach(&latency, &Latencies::coarse(), errors)),
        }
    }
}
