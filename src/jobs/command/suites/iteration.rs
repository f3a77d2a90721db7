//! What is measured of one iteration of a benchmark.

use crate::harness::{Finished, Metric, Metrics, START_SECONDS, Trial, Unit, Usage};
use crate::jobs::command::metrics::WORDING;
use crate::jobs::command::metrics::cost;

const SECONDS: &str = "iteration_seconds";
const CPU_SECONDS: &str = "iteration_cpu_seconds";
const ALLOCATIONS: &str = "iteration_allocations";
const ALLOCATED_BYTES: &str = "iteration_allocated_bytes";

/// The runtime's own allocations, spread over the iterations and rounded, come to a few bytes for each.
const STRAY_BYTES: f64 = 7.0;
/// A process's share of a core is taken for its benchmark's only if that ran for at least this part of its time.
const MOST_OF_THE_RUN: f64 = 0.75;

pub fn metrics() -> Metrics {
    let time = cost(SECONDS, "time", Unit::Time, "iteration-time").cpu_key(CPU_SECONDS);
    let allocations = cost(ALLOCATIONS, "allocations", Unit::Count, "iteration-allocations");
    let bytes = cost(ALLOCATED_BYTES, "allocated", Unit::Bytes, "iteration-allocated-bytes");
    Metrics::new("run", vec![time, allocations, Metric { resolution: Some(STRAY_BYTES), ..bytes }]).wording(WORDING)
}

/// Means, which include the costs that only some iterations pay, such as collecting garbage.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Iteration {
    pub seconds: f64,
    /// Of all threads.
    pub cpu_seconds: Option<f64>,
    /// This run suggests that the CPU time includes other work, or misses some.
    pub is_cpu_doubtful: bool,
    pub allocations: Option<f64>,
    pub allocated_bytes: Option<f64>,
}

impl Iteration {
    /// For a framework that reports no CPU time. The benchmark took `busy_seconds` of the process's time.
    pub fn with_cpu_of_process(self, finished: &Finished, busy_seconds: f64) -> Self {
        Self {
            cpu_seconds: Some(self.seconds * cpu_share(finished)),
            is_cpu_doubtful: busy_seconds < MOST_OF_THE_RUN * finished.usage.seconds,
            ..self
        }
    }

    pub fn trial(self, finished: &Finished) -> Trial {
        // The gate's resolution is a share of the base's figure, so it would not cover a step from 0.
        let is_stray = |bytes: f64| bytes <= STRAY_BYTES && self.allocations == Some(0.0);
        let bytes = self.allocated_bytes.map(|bytes| if is_stray(bytes) { 0.0 } else { bytes });
        finished
            .time(Trial::default())
            .with(SECONDS, self.seconds)
            .with(CPU_SECONDS, self.cpu_seconds)
            .with(ALLOCATIONS, self.allocations)
            .with(ALLOCATED_BYTES, bytes)
    }
}

/// How many cores the process kept busy.
pub fn cpu_share(finished: &Finished) -> f64 {
    let Usage { seconds, cpu_seconds, .. } = finished.usage;
    // What it used before its clock started would make a short run look as if it had a second thread.
    (cpu_seconds - START_SECONDS).max(cpu_seconds.min(seconds)) / seconds
}

#[test]
fn stray_bytes_count_as_none_but_a_small_allocation_counts() {
    let finished = Finished { usage: Default::default(), stdout: Default::default(), stderr: String::new() };
    let stored = |(allocations, bytes)| {
        let iteration =
            Iteration { allocations: Some(allocations), allocated_bytes: Some(bytes), ..Iteration::default() };
        iteration.trial(&finished).sample.figure(ALLOCATED_BYTES).unwrap()
    };
    assert_eq!([(0.0, 1.0), (1.0, 1.0), (0.0, 40.0)].map(stored), [0.0, 1.0, 40.0]);
}
