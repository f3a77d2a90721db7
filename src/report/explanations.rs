//! What `--explain` found, as tables and in sentences.

use super::checks::metric_name;
use super::names::{brief, shortened};
use super::table::Table;
use crate::harness::{CostUnit, Explanation, FunctionChange, ProfileSummary, Results, has_slowdown};
use crate::support::units::{rounded_count, rounded_time};

/// The name of a C++ template or a Rust generic can fill a screen.
const MAX_NAME: usize = 80;
const CAPTION: &str = "A function's cost is its own, without its callees'. It is called from the nearest function of the \
    project under which most of the difference arises.";

fn all(results: &Results) -> &[Explanation] {
    results.gate.as_ref().map_or(&[], |outcome| &outcome.explanations)
}

/// Such as `the change in CPU time of ./parse`.
fn subject(explanation: &Explanation, results: &Results) -> String {
    let mut checks = results.gate.iter().flat_map(|outcome| &outcome.checks);
    let check = checks.find(|check| check.metric == explanation.metric);
    let metric = check.map_or(explanation.metric.as_str(), |check| metric_name(check, &results.metrics));
    format!("the change in {metric} of {}", brief(&explanation.contender))
}

fn row(function: &FunctionChange, unit: CostUnit) -> Vec<String> {
    let cost = |cost: f64| match unit {
        _ if cost == 0.0 => "0".to_owned(),
        CostUnit::Instructions => rounded_count(cost),
        CostUnit::Seconds => rounded_time(cost),
    };
    let difference = function.head - function.base;
    let sign = if difference < 0.0 { '-' } else { '+' };
    let calls = function.calls.map(|calls| calls.map(|calls| rounded_count((calls * 100.0).round() / 100.0)));
    vec![
        shortened(&function.name, MAX_NAME),
        shortened(&function.file, MAX_NAME),
        shortened(function.caller.as_deref().unwrap_or_default(), MAX_NAME),
        cost(function.base),
        cost(function.head),
        format!("{sign}{}", cost(difference.abs())),
        format!("{:.0}%", 100.0 * function.share),
        calls.map(|[base, head]| if base == head { base } else { format!("{base} to {head}") }).unwrap_or_default(),
    ]
}

fn table(explanation: &Explanation, profile: &ProfileSummary, results: &Results) -> Table {
    let cost = if profile.unit == CostUnit::Instructions { "instructions" } else { "time" };
    let work = if profile.is_per_iteration { "an iteration" } else { "a run" };
    let title =
        format!("Functions behind {} ({cost} in {work}, by {})", subject(explanation, results), profile.profiler);
    let headings = ["function", "file", "called from", "base", "head", "difference", "share", "calls"];
    let rows = explanation.functions.iter().map(|function| row(function, profile.unit)).collect();
    let mut caption = CAPTION.to_owned();
    if profile.unit == CostUnit::Instructions {
        caption += " Where a time is explained, a system call counts as 1,000 instructions.";
    }
    Table { caption, key_columns: 2, ..Table::new(&title, &headings, 3, rows) }.without_empty_columns()
}

/// A table for each contender that has functions to show.
pub fn tables(results: &Results) -> Vec<Table> {
    let explained = all(results).iter().filter(|explanation| !explanation.functions.is_empty());
    explained.filter_map(|explanation| Some(table(explanation, explanation.profile.as_ref()?, results))).collect()
}

/// Why a contender has no table, or that `--explain` would make one.
pub fn sentences(results: &Results) -> Vec<String> {
    // Only the workloads that can be explained have this setting.
    let was_left_out = results.workload.get("explain").is_some_and(|explain| *explain == false);
    if was_left_out && results.gate.as_ref().is_some_and(|outcome| has_slowdown(outcome, &results.metrics)) {
        return vec!["Add --explain to see the functions that account for the change.".to_owned()];
    }
    let sentence = |explanation: &Explanation| {
        Some(format!("No function is named for {}: {}.", subject(explanation, results), explanation.note.as_ref()?))
    };
    all(results).iter().filter_map(sentence).collect()
}
