//! What one file's results say, in sentences.

use std::cmp::Ordering;

use indexmap::IndexMap;
use itertools::Itertools;

use super::figure::show;
use super::finding::{self, Finding, Weight};
use super::names::{brief, listed};
use super::part::Part;
use super::ranking::{self, in_memory};
use super::sweep::LOAD;
use super::{explanations, gate, notes, ratios};
use crate::harness::standard::{LATENCY_P99, THROUGHPUT};
use crate::harness::{Capacity, Measurement, Ramp, Results};
use crate::support::units::{rounded_count, three_digits};

const INTERRUPTED: &str = "The run was interrupted, and these are the trials that had finished.";

/// `item` is what the job's throughput counts.
pub fn capacity(found: &Capacity, item: &str) -> Finding {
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
    let weight = match found.holds_per_second {
        None => Weight::Worse,
        Some(_) if found.is_settled => Weight::Good,
        Some(_) => Weight::Undecided,
    };
    weight.of(format!("{finding}{generator}{cut_short}"))
}

/// Where a ramp broke, if the result has one.
fn ramp(result: &Measurement, item: &str) -> Option<Finding> {
    let Ramp { top_per_second, gave_way } = result.load.as_ref()?.ramp.as_ref()?;
    let label = brief(&result.case.label());
    let rate = |per_second: f64| format!("{} {item}s/s", rounded_count(per_second));
    let weight = if gave_way.is_some() || result.fault().is_some() { Weight::Worse } else { Weight::Good };
    let text = match (gave_way, result.fault()) {
        (Some(found), _) => {
            let seconds = three_digits(found.seconds);
            format!("{label} gave way at {}, {seconds} s into the trial: {}.", rate(found.per_second), found.cause)
        }
        (None, Some(fault)) => {
            format!("{label} does not hold its ramp to {}, though at no one rate: {fault}.", rate(*top_per_second))
        }
        (None, None) => format!("{label} holds its ramp to the top, {}.", rate(*top_per_second)),
    };
    Some(weight.of(text))
}

fn advice(file: &Results) -> impl Iterator<Item = Finding> {
    file.advice.iter().map(|sentence| {
        let falls_short = file.metrics.wording.shortfalls.iter().any(|phrase| sentence.contains(phrase));
        let weight = if falls_short { Weight::Worse } else { Weight::Measured };
        weight.of(sentence)
    })
}

/// What a search, a ramp, a comparison or the ratios to a baseline concluded.
fn concluded(file: &Results) -> Vec<Finding> {
    let searches = file.capacity.iter().map(|found| capacity(found, &file.metrics.item));
    let ratios = file.results.iter().filter_map(|result| ratios::main_finding(result, &file.metrics));
    let stands_alone = file.capacity.is_empty() && file.gate.is_none();
    let ramps = file.results.iter().filter(|_| stands_alone).filter_map(|result| ramp(result, &file.metrics.item));
    searches.chain(ramps).chain(advice(file)).chain(ratios).collect()
}

/// What a terminal ends with. The eye finds the last line there, so that is where a gate's verdict goes.
pub fn conclusions(file: &Results) -> Vec<String> {
    let mut sentences = finding::texts(concluded(file));
    if let Some(outcome) = &file.gate {
        sentences.extend(explanations::sentences(file));
        sentences.extend(gate::closing(outcome, &file.metrics));
    }
    if file.interrupted {
        sentences.push(INTERRUPTED.to_owned());
    }
    sentences
}

/// What faults did. A contender that only took time to recover has come through.
fn damage(part: &Part<'_>) -> Vec<Finding> {
    let finding = |result: &&Measurement| {
        let phrases = Some(part.damage(result)).filter(|phrases| !phrases.is_empty())?;
        let weight = if part.is_damaged(result) { Weight::Worse } else { Weight::Good };
        Some(weight.of(format!("{} {}.", brief(&result.case.label()), listed(phrases, usize::MAX))))
    };
    part.results.iter().filter_map(finding).collect()
}

/// Why a result under a load fell short, if it did: it was not sustained, or requests failed.
fn shortfall(file: &Results, result: &Measurement) -> Option<String> {
    let broken_limits = file.broken_limits(result).into_iter().filter(|limit| !result.over_budget.contains(limit));
    let causes = result.fault().map(str::to_owned).into_iter().chain(broken_limits).unique().join("; ");
    (!causes.is_empty()).then_some(causes)
}

/// For each contender the lowest rate that did not hold and the highest that did. The one that held the most comes first,
/// and of those that held the same, the slowest.
fn under_load(part: &Part<'_>) -> Vec<Finding> {
    let mut by_contender = IndexMap::<String, Vec<(f64, &Measurement)>>::new();
    for &result in part.results.iter().filter(|result| !result.case.is_limit()) {
        let Some(load) = result.load.as_ref().filter(|load| load.ramp.is_none()) else { continue };
        by_contender
            .entry(brief(&result.case.label_without(&[LOAD])))
            .or_default()
            .push((load.offered_per_second, result));
    }
    let finding = |(label, mut steps): (String, Vec<(f64, &Measurement)>)| {
        steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        let failed = steps.iter().find_map(|(rate, result)| Some((rate, shortfall(part.file, result)?)));
        let held = steps.iter().rfind(|(_, result)| shortfall(part.file, result).is_none());
        let mut sentences = Vec::new();
        if let Some((rate, cause)) = &failed {
            sentences.push(format!("{label} does not hold {}: {cause}.", part.rate(**rate)));
        }
        if let Some((rate, result)) = held {
            let subject = if failed.is_some() { "It" } else { &label };
            let p99 = result.figure(LATENCY_P99).map(|p99| format!(", with a p99 latency of {} ms", three_digits(p99)));
            let rate = part.rate(*rate);
            sentences.push(format!("{subject} holds {rate}{}{}.", in_memory(result), p99.unwrap_or_default()));
        }
        let weight = if failed.is_some() { Weight::Worse } else { Weight::Good };
        let standing = held.map_or((0.0, None), |(rate, result)| (*rate, result.figure(LATENCY_P99)));
        (standing, weight.of(sentences.join(" ")))
    };
    let findings = by_contender.into_iter().map(finding);
    findings.sorted_by(|a, b| b.0.partial_cmp(&a.0).unwrap_or(Ordering::Equal)).map(|(_, finding)| finding).collect()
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

/// What went wrong in a run as a whole.
fn mishaps(file: &Results) -> Vec<Finding> {
    let errors = file.errors.iter().map(|error| Weight::Wrong.of(format!("Error: {error}.")));
    errors.chain(file.interrupted.then(|| Weight::Undecided.of(INTERRUPTED))).collect()
}

/// What a report says of a file, in no order yet. `parts` are those of `file`.
pub fn of_file(file: &Results, parts: &[&Part<'_>]) -> Vec<Finding> {
    let sentence = |weight: Weight| move |note: String| weight.of(note + ".");
    if let Some(outcome) = &file.gate {
        let explanations = explanations::sentences(file).into_iter().map(|text| Weight::Measured.of(text));
        let others = gate::reasons(outcome, &file.metrics).into_iter().chain(explanations).chain(mishaps(file));
        return gate::with_verdict(outcome, &file.metrics, others.collect());
    }
    let mut findings = mishaps(file);
    findings.extend(notes::failures(parts).into_iter().map(sentence(Weight::Wrong)));
    // The steps of a search go past the limits on purpose.
    let are_steps = !file.capacity.is_empty();
    if !are_steps {
        findings.extend(notes::over_budget(parts).into_iter().map(sentence(Weight::Worse)));
    }
    let mut answer = concluded(file);
    let is_concluded = !answer.is_empty();
    for part in parts.iter().filter(|_| !are_steps) {
        let mut of_part = [damage(part), under_load(part)].concat();
        if !is_concluded {
            let mut sentences = ranking::sentences(part);
            if sentences.is_empty() && of_part.is_empty() {
                sentences = main_figures(part);
            }
            of_part.extend(sentences.into_iter().map(|text| Weight::Measured.of(text)));
        }
        answer.extend(of_part);
    }
    if answer.is_empty() && findings.is_empty() {
        answer.push(Weight::Undecided.of("No contender was measured: the caveats say why."));
    }
    [findings, answer].concat()
}
