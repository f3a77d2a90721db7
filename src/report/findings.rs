//! What the results say, in sentences.

use itertools::Itertools;

use super::figure::show;
use super::{Report, gate, ratios};
use crate::harness::standard::{F1, LATENCY_P99, PRECISION, RECALL, THROUGHPUT};
use crate::harness::{Capacity, Experiment, Measurement, Results, Status};
use crate::support::units::{rounded_count, rounded_size, score, three_digits};

/// `item` is what the job's throughput counts.
fn rate(per_second: f64, item: &str) -> String {
    format!("{} {item}s/s", rounded_count(per_second))
}

pub fn capacity(found: &Capacity, item: &str) -> String {
    let (label, fault) = (found.case.label(), found.fault.as_deref().unwrap_or_default());
    let [low, high] = [found.holds_per_second, found.fails_per_second].map(|rate| rate.map(|rate| rate as f64));
    let finding = match (low.map(|low| rate(low, item)), high) {
        (Some(low), Some(high)) => {
            format!("{label} holds {low}. Its limit is below {}, where {fault}.", rounded_count(high))
        }
        (Some(low), None) => format!("{label} holds {low}. No rate failed, so that is a lower bound."),
        (None, Some(high)) if found.is_settled => {
            format!("{label}: no rate holds. Even at {}, {fault}.", rate(high, item))
        }
        (None, _) => format!("{label}: no rate holds of those that could be tried in full."),
    };
    let generator =
        if found.generator_is_limit { " The generator is the limit, so that is a lower bound." } else { "" };
    let cut_short = if found.is_settled { "" } else { " The search was cut short: give it more --max-time." };
    format!("{finding}{generator}{cut_short}")
}

/// What an experiment itself concluded.
pub fn conclusions(file: &Results) -> Vec<String> {
    let mut sentences = file.capacity.iter().map(|found| capacity(found, &file.metrics.item)).collect_vec();
    sentences.extend_from_slice(&file.advice);
    sentences.extend(file.gate.iter().flat_map(|outcome| gate::sentences(outcome, &file.metrics)));
    sentences.extend(file.results.iter().filter_map(|result| ratios::sentence(result, &file.metrics)));
    if file.interrupted {
        sentences.push("The run was interrupted, and these are the trials that had finished.".to_owned());
    }
    sentences
}

/// The first of the results with the greatest figure, leaving out the row that only marks the limit.
fn greatest<'a>(
    results: &[&'a Measurement],
    by: impl Fn(&Measurement) -> Option<f64>,
) -> Option<(&'a Measurement, f64)> {
    let answering = results.iter().filter(|result| !result.case.is_limit());
    answering.rev().filter_map(|&result| Some((result, by(result)?))).max_by(|a, b| a.1.total_cmp(&b.1))
}

fn in_memory(result: &Measurement) -> String {
    result.memory().map_or(String::new(), |bytes| format!(" in {}", rounded_size(bytes as u64)))
}

fn under_load(results: &[&Measurement], item: &str) -> [Option<String>; 2] {
    let offered =
        |result: &Measurement, holds| Some(result.load.as_ref().filter(|load| load.holds == holds)?.offered_per_second);
    let held = greatest(results, |result| offered(result, true)).map(|(result, held)| {
        let p99 = result.figure(LATENCY_P99).map(|p99| format!(", with a p99 latency of {} ms", three_digits(p99)));
        let label = result.case.label_without(&["load"]);
        format!("{label} holds {}{}{}.", rate(held, item), in_memory(result), p99.unwrap_or_default())
    });
    let failed = greatest(results, |result| Some(-offered(result, false)?)).map(|(result, negated)| {
        let (label, fault) = (result.case.label_without(&["load"]), result.fault().unwrap_or_default());
        format!("{label} does not hold {}: {fault}.", rate(-negated, item))
    });
    [held, failed]
}

fn at_full_speed(results: &[&Measurement], item: &str) -> [Option<String>; 2] {
    let (exact, approximate): (Vec<_>, Vec<_>) =
        results.iter().filter(|result| result.load.is_none()).partition(|result| result.case.is_exact);
    let cost = |result: &Measurement| Some(rate(result.figure(THROUGHPUT)?, item) + &in_memory(result));
    let fastest = greatest(&exact, |result| result.figure(THROUGHPUT)).and_then(|(result, _)| {
        Some(format!("The fastest exact answer is from {}: {}.", result.case.label(), cost(result)?))
    });
    let best = greatest(&approximate, |result| result.figure(F1)).and_then(|(result, _)| {
        let (precision, recall) = (score(result.figure(PRECISION)?), score(result.figure(RECALL)?));
        let (label, cost) = (result.case.label(), cost(result)?);
        Some(format!("The best approximation is from {label}: precision {precision} and recall {recall}, at {cost}."))
    });
    [fastest, best]
}

/// Results are ranked across files, which means little if those did different work.
fn differences(report: &Report) -> Option<String> {
    const SHOWN_IN_TABLES: [&str; 6] = ["description", "algo", "engine", "threads", "load", "repetitions"];
    let workloads = || report.files.iter().map(|(_, file)| &file.workload);
    let keys = workloads().flat_map(|keys| keys.keys()).unique().filter(|key| !SHOWN_IN_TABLES.contains(&key.as_str()));
    let differing = keys.filter(|key| !workloads().map(|keys| keys.get(*key)).all_equal()).join(", ");
    (!differing.is_empty()).then(|| format!("These files' workloads differ in {differing}."))
}

/// What a report opens with.
pub fn opening(report: &Report) -> Vec<String> {
    let (results, item) = (report.results(), &report.metrics.item);
    let failed = results.iter().filter(|result| matches!(result.status, Status::Wrong | Status::Crashed)).count();
    let warning =
        (failed > 0).then(|| format!("{failed} of {} contenders crashed or gave a wrong answer.", results.len()));
    let over_budget = results.iter().filter(|result| !result.over_budget.is_empty()).count();
    let warning =
        warning.into_iter().chain((over_budget > 0).then(|| format!("{over_budget} broke the workload's budget.")));
    let concluded = report.files.iter().flat_map(|(_, file)| conclusions(file));
    let errors = report.files.iter().flat_map(|(_, file)| &file.errors).map(|error| format!("Error: {error}."));
    let mut findings: Vec<_> = errors.chain(warning).chain(concluded).collect();
    if report.files.iter().any(|(_, file)| file.experiment == Experiment::Run) {
        findings.extend(under_load(&results, item).into_iter().chain(at_full_speed(&results, item)).flatten());
    }
    if let (true, Some(main)) = (findings.is_empty(), report.metrics.main()) {
        let sentence = |result: &&Measurement| {
            Some(format!("{}: {} {}.", result.case.label(), main.heading, show(result.figure(&main.key)?, main.unit)))
        };
        findings.extend(results.iter().filter_map(sentence));
    }
    if findings.is_empty() {
        findings.push("No contender was measured: the notes say why.".to_owned());
    }
    findings.extend(differences(report));
    findings
}
