//! The metrics that every job has, and their keys.

use super::metric::TableKind::{Costs, Overview};
use super::metric::{Aggregate, Better, Gated, Metric, Metrics, Unit};

/// In a sample, how many items were processed.
pub const ITEMS: &str = "items";
pub const THROUGHPUT: &str = "throughput";
pub const OFFERED: &str = "offered_per_second";
pub const CAPACITY: &str = "capacity";
pub const HOLDS: &str = "holds";
pub const PEAK_BACKLOG: &str = "peak_backlog";
pub const WALL_SECONDS: &str = "wall_seconds";
pub const CPU_SECONDS: &str = "cpu_seconds";
/// Under a load, the CPU time of an outside system for each item that it has taken in.
pub const CPU_PER_ITEM: &str = "cpu_seconds_per_item";
pub const INSTRUCTIONS: &str = "instructions";
pub const LATENCY_P99: &str = "latency_p99_ms";
/// The peak of the state that a contender accounts for itself.
pub const MEMORY: &str = "memory_bytes";
/// It is 1 if that figure comes from a counter or a command that is not ours.
pub const CLAIMED_MEMORY: &str = "claimed_memory";
/// The peak resident memory of a contender that has a process to itself.
pub const RESIDENT: &str = "resident_bytes";
pub const PRECISION: &str = "precision";
pub const RECALL: &str = "recall";
pub const F1: &str = "f1";
pub const ALERT_LATENCY_P99: &str = "alert_latency_p99_ms";
/// The items that failed. Any at all fail a run.
pub const ERRORS: &str = "errors";
/// How the rows of an outside system fell short, after a fault or if it is not exact.
pub const ROWS_LOST: &str = "rows_lost";
pub const ROWS_REPEATED: &str = "rows_repeated";
pub const ROWS_UNTRUE: &str = "rows_untrue";
/// Of all the rows that an inexact system gave or lost, the share that it gave rightly.
pub const ROWS_RIGHT: &str = "rows_right";
pub const RECOVERY_SECONDS: &str = "recovery_seconds";
pub const STARTUP_SECONDS: &str = "startup_seconds";
pub const THROUGHPUT_AFTER_STARTUP: &str = "throughput_after_startup";

/// The F1 that a comparison asks for, unless its workload has a `min_f1`.
pub const DEFAULT_MIN_F1: f64 = 0.99;

/// The smallest change that a gate holds against the head, unless it is told another: in a time, in a count of
/// instructions, and in a figure that is the same on every run.
pub const DEFAULT_MIN_EFFECT: f64 = 0.05;
pub const DEFAULT_MIN_EFFECT_OF_INSTRUCTIONS: f64 = 0.005;
pub const DEFAULT_TOLERANCE: f64 = 0.01;
/// Under a load, items are released once a millisecond, and are seen to be done a millisecond later.
pub const PACED_RESOLUTION_MS: f64 = 2.0;

/// The standard metrics with a job's own. `output` follows the throughput's column, and `quality` comes last.
pub fn metrics(item: &str, output: Vec<Metric>, quality: Vec<Metric>) -> Metrics {
    Metrics::new(item, [rates(item), output, costs(), vec![cpu_per_item(item)], startup(item), quality].concat())
}

fn rates(item: &str) -> Vec<Metric> {
    let throughput = Metric::new(THROUGHPUT, &format!("{item}s/s"), Unit::Count)
        .better(Better::Higher)
        .aggregate(Aggregate::PerSecond(ITEMS.into()))
        .tables(&[Overview, Costs])
        .tracked("throughput")
        .top_level();
    vec![Metric::new(OFFERED, "offered/s", Unit::Count), throughput]
}

fn cpu_per_item(item: &str) -> Metric {
    let metric = Metric::new(CPU_PER_ITEM, &format!("CPU/{item}"), Unit::Time).better(Better::Lower);
    Metric { name: format!("CPU time per {item}"), ..metric }
}

fn startup(item: &str) -> Vec<Metric> {
    let note = format!("{{{THROUGHPUT_AFTER_STARTUP}}} {item}s/s without its {{{STARTUP_SECONDS}}} s of start-up");
    vec![
        Metric::detail(STARTUP_SECONDS, Unit::Seconds).note(&note),
        Metric::detail(THROUGHPUT_AFTER_STARTUP, Unit::Count),
    ]
}

/// For a job whose contenders may say how large their state is.
pub fn claimed_memory() -> Metric {
    Metric::detail(CLAIMED_MEMORY, Unit::Whole).note("its memory is its own claim, which was not measured")
}

/// The metrics of a job whose commands can be given a fault.
pub fn of_faults() -> Vec<Metric> {
    let cost = |key, heading, unit| Metric::new(key, heading, unit).better(Better::Lower);
    vec![
        cost(ROWS_LOST, "lost", Unit::Count).damage("lost {} rows"),
        cost(ROWS_REPEATED, "repeated", Unit::Count).damage("repeated {} rows"),
        cost(ROWS_UNTRUE, "untrue", Unit::Count).damage("gave {} untrue rows"),
        cost(RECOVERY_SECONDS, "caught up s", Unit::Seconds).damage("caught up in {} s"),
    ]
}

/// Only some results have it, so it is declared where it is needed, and not by the jobs.
pub fn alert_latency() -> Metric {
    let metric = Metric::detail(ALERT_LATENCY_P99, Unit::Milliseconds).better(Better::Lower);
    Metric { name: "p99 alert latency".into(), heading: "alert p99 ms".into(), ..metric }
}

/// What a search finds: the highest rate that holds.
pub fn capacity(item: &str) -> Metric {
    let metric = Metric::detail(CAPACITY, Unit::Count).better(Better::Higher);
    Metric { heading: format!("{item}s/s that hold"), ..metric }
}

/// The same metrics, of which a gate then judges only the 99th percentiles of latency, the CPU time of an item, and an
/// inexact side's rows.
pub fn under_load(metrics: &Metrics) -> Metrics {
    let mut all = metrics.clone();
    all.declared.push(alert_latency());
    for metric in &mut all.declared {
        let is_judged = metric.key == LATENCY_P99 || metric.key == ALERT_LATENCY_P99;
        metric.gated = (is_judged || metric.key == CPU_PER_ITEM).then_some(Gated::InPairs);
        metric.resolution = is_judged.then_some(PACED_RESOLUTION_MS);
    }
    // Rows that are left out cost no time, so losing them must not pass as being prompt.
    let rows_right = Metric::detail(ROWS_RIGHT, Unit::Score).better(Better::Higher).gated(Gated::InPairs);
    all.declared.push(Metric { name: "share of right rows".into(), ..rows_right });
    all
}

fn costs() -> Vec<Metric> {
    let cost = |key: &str, heading: &str, unit| Metric::new(key, heading, unit).better(Better::Lower).top_level();
    let time = |key, heading, name: &str| Metric { name: name.into(), ..cost(key, heading, Unit::Seconds) };
    // Under a load, latencies have tables of their own.
    let latency = |key, percentile: f64| Metric {
        name: format!("p{percentile} latency"),
        aggregate: Aggregate::Latency(percentile),
        unpaced_only: true,
        ..cost(key, &format!("p{percentile} ms"), Unit::Milliseconds)
    };
    let memory = cost(MEMORY, "state memory", Unit::Bytes).aggregate(Aggregate::Max).tables(&[Overview, Costs]);
    let resident = cost(RESIDENT, "resident memory", Unit::Bytes).aggregate(Aggregate::Max);
    // Allocators and huge pages make a process grow in steps of some megabytes.
    let resident = Metric { resolution: Some(f64::from(8 << 20)), ..resident };
    vec![
        Metric::new(HOLDS, "holds", Unit::YesOrNo),
        Metric::new(PEAK_BACKLOG, "peak backlog", Unit::Count),
        time(WALL_SECONDS, "wall s", "wall seconds").tables(&[]).gated(Gated::InPairs),
        time(CPU_SECONDS, "CPU s", "CPU seconds").gated(Gated::InPairs).tracked("cpu-time"),
        latency("latency_p50_ms", 50.0),
        Metric { budget: Some("p99".into()), ..latency(LATENCY_P99, 99.0).tracked("latency") },
        latency("latency_p999_ms", 99.9),
        latency("latency_p9999_ms", 99.99).tables(&[]),
        latency("latency_max_ms", 100.0).tables(&[]),
        Metric { name: "memory".into(), budget: Some("memory".into()), ..memory.gated(Gated::Once).tracked("memory") },
        resident.gated(Gated::InPairs).tracked("resident-memory"),
    ]
}

/// For a job whose contenders may give approximate answers.
pub fn scores() -> Vec<Metric> {
    let score = |key, heading| {
        Metric::new(key, heading, Unit::Score).aggregate(Aggregate::Mean).better(Better::Higher).top_level()
    };
    let judged = |key| score(key, key).tables(&[Overview, Costs]).gated(Gated::Once).tracked(key);
    let f1 = score(F1, "F1").tables(&[Costs]).chart("F1 against memory", "Up and to the left is better.");
    vec![judged(PRECISION), judged(RECALL), f1]
}
