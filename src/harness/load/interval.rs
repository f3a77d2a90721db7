//! One stretch of a paced trial's timeline.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::support::latency::Encoded;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Interval {
    pub start_seconds: f64,
    pub seconds: f64,
    pub warmup: bool,
    /// The items that fell due in it, and those that were finished in it.
    pub offered: u64,
    pub achieved: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub failed: u64,
    /// These three are read at its end.
    pub backlog: u64,
    pub memory_bytes: u64,
    pub resident_bytes: u64,
    /// The CPU time that an outside system used in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_seconds: Option<f64>,
    pub latency_p99_ms: Option<f64>,
    pub latency_histogram: Encoded,
    /// The highest latency of a row in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alert_latency_ms: Option<f64>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Interval {
    pub fn note_alert(&mut self, latency: Duration) {
        self.alert_latency_ms = Some(self.alert_latency_ms.unwrap_or(0.0).max(latency.as_secs_f64() * 1e3));
    }
}
