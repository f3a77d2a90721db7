//! Figures for the services that track benchmarks over time: Bencher, and github-action-benchmark.

use serde_json::{Map, Value, json};

use super::Report;
use crate::harness::Measurement;

/// One figure of one contender.
struct Figure {
    contender: String,
    /// Bencher's slug. `throughput` and `latency` are its own, and it takes latency in nanoseconds.
    measure: &'static str,
    unit: &'static str,
    is_bigger_better: bool,
    value: f64,
    interval: Option<[f64; 2]>,
}

fn of_result(result: &Measurement) -> impl Iterator<Item = Figure> {
    let score = |name, value: Option<f64>| {
        (name, "share", true, value.filter(|_| !result.entrant.is_exact), result.intervals.get(name).copied())
    };
    let bytes = |name, bytes: Option<u64>| (name, "bytes", false, bytes.map(|bytes| bytes as f64), None);
    let all = [
        ("throughput", "tweets/s", true, result.tweets_per_second, result.tweets_per_second_interval),
        score("precision", result.precision),
        score("recall", result.recall),
        ("latency", "ns at p99", false, result.latency_p99_ms.map(|p99| (p99 * 1e6).round()), None),
        ("cpu-time", "s", false, result.cpu_seconds, None),
        bytes("memory", result.memory_bytes),
        bytes("resident-memory", result.resident_bytes),
    ];
    all.into_iter().filter_map(|(measure, unit, is_bigger_better, value, interval)| {
        let contender = result.entrant.label_without(&["side"]);
        Some(Figure { contender, measure, unit, is_bigger_better, value: value?, interval })
    })
}

/// A gate gives its head's figures, and a search the rates that it found in place of its steps.
fn figures(report: &Report) -> Vec<Figure> {
    let mut figures = Vec::new();
    for (_, file) in &report.files {
        let tracked = file.results.iter().filter(|result| file.capacity.is_empty() && !result.entrant.is_base());
        figures.extend(tracked.flat_map(of_result));
        figures.extend(file.capacity.iter().filter_map(|found| {
            let (contender, value) = (found.entrant.label(), found.holds_per_second? as f64);
            Some(Figure {
                contender,
                measure: "capacity",
                unit: "tweets/s",
                is_bigger_better: true,
                value,
                interval: None,
            })
        }));
    }
    figures
}

/// Bencher Metric Format.
pub fn bencher(report: &Report) -> Value {
    let mut benchmarks = Map::new();
    for figure in figures(report) {
        benchmarks.entry(figure.contender).or_insert(json!({}))[figure.measure] = match figure.interval {
            Some([low, high]) => json!({ "value": figure.value, "lower_value": low, "upper_value": high }),
            None => json!({ "value": figure.value }),
        };
    }
    benchmarks.into()
}

/// The input of the tool `customBiggerIsBetter`, or of `customSmallerIsBetter`.
pub fn github_action(report: &Report, is_bigger_better: bool) -> Value {
    let entry = |Figure { contender, measure, unit, value, interval, .. }| {
        let mut entry = json!({ "name": format!("{contender}: {measure}"), "unit": unit, "value": value });
        if let Some([low, high]) = interval {
            entry["range"] = format!("± {:.3}", (high - low) / 2.0).into();
        }
        entry
    };
    figures(report).into_iter().filter(|figure| figure.is_bigger_better == is_bigger_better).map(entry).collect()
}
