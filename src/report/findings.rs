//! What one file's results say, in sentences.

use indexmap::IndexMap;
use itertools::Itertools;

use super::explanations;
use super::figure::show;
use super::names::{brief, listed};
use super::part::Part;
use super::ranking::{self, in_memory};
use super::sweep::LOAD;
use super::{gate, ratios};
use crate::harness::standard::{LATENCY_P99, THROUGHPUT};
use crate::harness::{Capacity, Measurement, Ramp, Results, Status};
use crate::support::units::{rounded_count, three_digits};

const INTERRUPTED: &str = "The run was interrupted, and these are the trials that had finished.";

/// `item` is what the job's throughput counts.
pub fn capacity(found: &Capacity, item: &str) -> String {
    let speeds = [found.holds_speed, found.fails_speed];
    let is_in_multiples = speeds.iter().any(Option::is_some);
    let number = |figure| if is_in_multiples { format!("{}×", three_digits(figure)) } else { rounded_count(figure) };
    let unit = if is_in_multiples { "the recorded traffic".to_owned() } else { format!("{item}s/s") };
    let rate = |figure| format!("{} {unit}", number(figure));
    let label = brief(&found.case.label());
    let fault = found.fault.as_deref().unwrap_or_default();
    let rates = [found.holds_per_second, found.fails_per_second].map(|rate| rate.map(|rate| rate as f64));
    let [low, high] = if is_in_multiples { speeds } else { rates };
    let finding = match (low.map(rate), high) {
        (Some(low), Some(high)) => {
            format!("{label} holds {low}. Its limit is below {}, where {fault}.", number(high))
        }
        (Some(low), None) => format!("{label} holds {low}. No rate is known to fail, so that is a lower bound."),
        (None, Some(high)) if found.is_settled => format!("{label}: no rate holds. Even at {}, {fault}.", rate(high)),
        (None, _) => format!("{label}: no rate holds of those that could be tried in full."),
    };
    let generator =
        if found.generator_is_limit { " The generator is the limit, so that is a lower bound." } else { "" };
    let cut_short = if found.is_settled { "" } else { " The search was cut short: give it more --max-time." };
    format!("{finding}{generator}{cut_short}")
}

/// Where a ramp broke, if the result has one.
fn ramp(result: &Measurement, item: &str) -> Option<String> {
    let Ramp { top_per_second, gave_way } = result.load.as_ref()?.ramp.as_ref()?;
    let label = brief(&result.case.label());
    let rate = |per_second: f64| format!("{} {item}s/s", rounded_count(per_second));
    Some(match (gave_way, result.fault()) {
        (Some(found), _) => {
            let seconds = three_digits(found.seconds);
            format!("{label} gave way at {}, {seconds} s into the trial: {}.", rate(found.per_second), found.cause)
        }
        (None, Some(fault)) => {
            format!("{label} does not hold its ramp to {}, though at no one rate: {fault}.", rate(*top_per_second))
        }
        (None, None) => format!("{label} holds its ramp to the top, {}.", rate(*top_per_second)),
    })
}

/// What a search, a ramp, a comparison or the ratios to a baseline concluded.
fn concluded(file: &Results) -> Vec<String> {
    let searches = file.capacity.iter().map(|found| capacity(found, &file.metrics.item));
    let ratios = file.results.iter().filter_map(|result| ratios::sentence(result, &file.metrics));
    let stands_alone = file.capacity.is_empty() && file.gate.is_none();
    let ramps = file.results.iter().filter(|_| stands_alone).filter_map(|result| ramp(result, &file.metrics.item));
    searches.chain(ramps).chain(file.advice.iter().cloned()).chain(ratios).collect()
}

/// What a terminal ends with. The eye finds the last line there, so that is where a gate's verdict goes.
pub fn conclusions(file: &Results) -> Vec<String> {
    let mut sentences = concluded(file);
    if let Some(outcome) = &file.gate {
        sentences.extend(explanations::sentences(file));
        sentences.extend(gate::closing(outcome, &file.metrics));
    }
    if file.interrupted {
        sentences.push(INTERRUPTED.to_owned());
    }
    sentences
}

/// The damaged answers come first.
fn damage(part: &Part<'_>) -> Vec<String> {
    let sentence = |result: &&Measurement| {
        let phrases = Some(part.damage(result)).filter(|phrases| !phrases.is_empty())?;
        Some(format!("{} {}.", brief(&result.case.label()), listed(phrases, usize::MAX)))
    };
    part.results.iter().sorted_by_key(|result| !part.is_damaged(result)).filter_map(sentence).collect()
}

/// For each contender the highest rate that held and the lowest that did not. The one that held the most comes first.
fn under_load(part: &Part<'_>) -> Vec<String> {
    let mut by_contender = IndexMap::<String, Vec<(f64, &Measurement)>>::new();
    for &result in part.results.iter().filter(|result| !result.case.is_limit()) {
        let Some(load) = &result.load else { continue };
        by_contender
            .entry(brief(&result.case.label_without(&[LOAD])))
            .or_default()
            .push((load.offered_per_second, result));
    }
    let finding = |(label, mut steps): (String, Vec<(f64, &Measurement)>)| {
        steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        let held = steps.iter().rfind(|(_, result)| result.holds());
        let mut sentences = Vec::new();
        if let Some((rate, result)) = held {
            let p99 = result.figure(LATENCY_P99).map(|p99| format!(", with a p99 latency of {} ms", three_digits(p99)));
            sentences.push(format!(
                "{label} holds {}{}{}.",
                part.rate(*rate),
                in_memory(result),
                p99.unwrap_or_default()
            ));
        }
        if let Some((rate, result)) = steps.iter().find(|(_, result)| !result.holds()) {
            let subject = if held.is_some() { "It" } else { &label };
            sentences.push(format!(
                "{subject} does not hold {}: {}.",
                part.rate(*rate),
                result.fault().unwrap_or_default()
            ));
        }
        (held.map_or(0.0, |(rate, _)| *rate), sentences.join(" "))
    };
    by_contender.into_iter().map(finding).sorted_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, sentence)| sentence).collect()
}

fn main_figures(part: &Part<'_>) -> Vec<String> {
    let sentence = |result: &&Measurement| {
        let main = part.metrics.main()?;
        let figure = result.figure(&main.key)?;
        let figure = if main.key == THROUGHPUT {
            part.rate(figure)
        } else {
            format!("{} {}", main.heading, show(figure, main.unit))
        };
        Some(format!("{}: {figure}.", brief(&result.case.label())))
    };
    part.results.iter().filter_map(sentence).collect()
}

fn measured(part: &Part<'_>) -> Vec<String> {
    let sentences = [damage(part), under_load(part), ranking::sentences(part)].concat();
    if sentences.is_empty() { main_figures(part) } else { sentences }
}

fn failures(file: &Results) -> Vec<String> {
    let all = &file.results;
    let failed = all.iter().filter(|result| matches!(result.status, Status::Wrong | Status::Crashed)).count();
    let over_budget = all.iter().filter(|result| !result.over_budget.is_empty()).count();
    let mut sentences = file.errors.iter().map(|error| format!("Error: {error}.")).collect_vec();
    if failed > 0 {
        sentences.push(format!("{failed} of {} contenders crashed or gave a wrong answer.", all.len()));
    }
    if over_budget > 0 {
        sentences.push(format!("{over_budget} broke the workload's budget."));
    }
    if file.interrupted {
        sentences.push(INTERRUPTED.to_owned());
    }
    sentences
}

/// What a report opens with. `parts` are those of `file`.
pub fn opening(file: &Results, parts: &[&Part<'_>]) -> Vec<String> {
    if let Some(outcome) = &file.gate {
        return [gate::opening(outcome, &file.metrics), explanations::sentences(file), failures(file)].concat();
    }
    let mut answer = concluded(file);
    if answer.is_empty() {
        answer.extend(parts.iter().flat_map(|part| measured(part)));
    }
    if answer.is_empty() {
        answer.push("No contender was measured: the caveats say why.".to_owned());
    }
    [failures(file), answer].concat()
}
