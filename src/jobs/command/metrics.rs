//! What is measured of a command.

use crate::harness::standard::{CPU_SECONDS, INSTRUCTIONS, RESIDENT, WALL_SECONDS};
use crate::harness::{Aggregate, Better, Gated, Metric, Metrics, Unit, Wording};

pub const WORDING: Wording = Wording { facts: &["instructions are counted by"], ..Wording::PLAIN };

/// A figure that varies from run to run, and of which less is better.
pub fn cost(key: &str, heading: &str, unit: Unit, tracked: &str) -> Metric {
    let metric = Metric::new(key, heading, unit).better(Better::Lower).aggregate(Aggregate::TrimmedMean);
    metric.gated(Gated::InPairs).tracked(tracked)
}

pub fn instructions() -> Metric {
    cost(INSTRUCTIONS, "instructions", Unit::Count, "instructions")
}

pub fn metrics() -> Metrics {
    let named = |name: &str, metric| Metric { name: name.to_owned(), ..metric };
    let wall = named("wall seconds", cost(WALL_SECONDS, "wall time", Unit::Time, "wall-time")).cpu_key(CPU_SECONDS);
    let cpu = named("CPU seconds", cost(CPU_SECONDS, "CPU time", Unit::Time, "cpu-time")).cpu_key(CPU_SECONDS);
    let resident = named("resident memory", cost(RESIDENT, "peak memory", Unit::Bytes, "resident-memory"));
    // Starting a process takes about a millisecond of CPU time and a megabyte, and those vary by a large share.
    let cpu = Metric { resolution: Some(1e-3), ..cpu };
    let resident = Metric { resolution: Some(f64::from(1 << 20)), aggregate: Aggregate::Max, ..resident };
    let resident = Metric { budget: Some("memory".into()), ..resident };
    Metrics::new("run", [wall, cpu, resident].map(Metric::top_level).into()).wording(WORDING)
}
