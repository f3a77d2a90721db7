//! What the results say, in sentences.

use itertools::Itertools;

use super::table::score;
use super::{Report, ruling};
use crate::harness::{Capacity, Experiment, Measurement, Results, Status};
use crate::units::{rounded_count, rounded_size, three_digits};

pub fn capacity(found: &Capacity) -> String {
    let rate = |rate: u64| rounded_count(rate as f64);
    let (label, fault) = (found.entrant.label(), found.fault.as_deref().unwrap_or_default());
    let finding = match (found.holds_per_second, found.fails_per_second) {
        (Some(low), Some(high)) => {
            format!("{label} holds {} tweets/s. Its limit is below {}, where {fault}.", rate(low), rate(high))
        }
        (Some(low), None) => format!("{label} holds {} tweets/s. No rate failed, so that is a lower bound.", rate(low)),
        (None, Some(high)) if found.is_settled => {
            format!("{label}: no rate holds. Even at {} tweets/s, {fault}.", rate(high))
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
    let interrupted =
        file.interrupted.then_some("The run was interrupted, and these are the trials that had finished.");
    file.capacity
        .iter()
        .map(capacity)
        .chain(file.advice.iter().cloned())
        .chain(file.gate.iter().flat_map(ruling::sentences))
        .chain(interrupted.map(str::to_owned))
        .collect()
}

fn greatest<'a>(
    results: &[&'a Measurement],
    by: impl Fn(&Measurement) -> Option<f64>,
) -> Option<(&'a Measurement, f64)> {
    let counting = results.iter().filter(|result| !result.entrant.is_limit());
    counting.rev().filter_map(|&result| Some((result, by(result)?))).max_by(|a, b| a.1.total_cmp(&b.1))
}

fn in_memory(result: &Measurement) -> String {
    result.memory_bytes.or(result.resident_bytes).map_or(String::new(), |bytes| format!(" in {}", rounded_size(bytes)))
}

fn under_load(results: &[&Measurement]) -> [Option<String>; 2] {
    let offered =
        |result: &Measurement, holds| Some(result.load.as_ref().filter(|load| load.holds == holds)?.offered_per_second);
    let held = greatest(results, |result| offered(result, true)).map(|(result, rate)| {
        let p99 = result
            .latency_p99_ms
            .map_or(String::new(), |p99| format!(", with a p99 latency of {} ms", three_digits(p99)));
        format!(
            "{} holds {} tweets/s{}{p99}.",
            result.entrant.label_without(&["load"]),
            rounded_count(rate),
            in_memory(result)
        )
    });
    let failed = greatest(results, |result| Some(-offered(result, false)?)).map(|(result, rate)| {
        let (label, fault) = (result.entrant.label_without(&["load"]), result.fault().unwrap_or_default());
        format!("{label} does not hold {} tweets/s: {fault}.", rounded_count(-rate))
    });
    [held, failed]
}

fn at_full_speed(results: &[&Measurement]) -> [Option<String>; 2] {
    let speed = |result: &Measurement, is_exact| {
        result.tweets_per_second.filter(|_| result.load.is_none() && result.entrant.is_exact == is_exact)
    };
    let exact = greatest(results, |result| speed(result, true)).map(|(result, rate)| {
        format!(
            "The fastest exact answer is from {}: {} tweets/s{}.",
            result.entrant.label(),
            rounded_count(rate),
            in_memory(result)
        )
    });
    let sketch = greatest(results, |result| speed(result, false).and(result.f1)).and_then(|(result, _)| {
        Some(format!(
            "The best approximation is from {}: precision {} and recall {}, at {} tweets/s{}.",
            result.entrant.label(),
            score(result.precision?),
            score(result.recall?),
            rounded_count(result.tweets_per_second?),
            in_memory(result)
        ))
    });
    [exact, sketch]
}

/// Results are ranked across files, which means little if those did different work.
fn differences(report: &Report) -> Option<String> {
    const ELSEWHERE: [&str; 6] = ["description", "algo", "engine", "threads", "load", "repetitions"];
    let workloads = || report.files.iter().map(|(_, file)| &file.workload);
    let keys = workloads().flat_map(|keys| keys.keys()).unique().filter(|key| !ELSEWHERE.contains(&key.as_str()));
    let differing = keys.filter(|key| !workloads().map(|keys| keys.get(*key)).all_equal()).join(", ");
    (!differing.is_empty()).then(|| format!("These files' workloads differ in {differing}."))
}

/// What a report opens with.
pub fn opening(report: &Report) -> Vec<String> {
    let results = report.results();
    let failed = results.iter().filter(|result| matches!(result.status, Status::Wrong | Status::Crashed)).count();
    let warning =
        (failed > 0).then(|| format!("{failed} of {} contenders crashed or gave a wrong answer.", results.len()));
    let over_budget = results.iter().filter(|result| !result.over_budget.is_empty()).count();
    let warning =
        warning.into_iter().chain((over_budget > 0).then(|| format!("{over_budget} broke the workload's budget.")));
    let concluded = report.files.iter().flat_map(|(_, file)| conclusions(file));
    let mut findings: Vec<_> = warning.chain(concluded).collect();
    if report.files.iter().any(|(_, file)| file.experiment == Experiment::Run) {
        findings.extend(under_load(&results).into_iter().chain(at_full_speed(&results)).flatten());
    }
    if findings.is_empty() {
        findings.push("No contender was measured: the notes say why.".to_owned());
    }
    findings.extend(differences(report));
    findings
}
