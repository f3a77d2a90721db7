//! What a reader must know beside the figures. What holds for several cases is said once.

use indexmap::IndexMap;
use itertools::Itertools;

use super::figure::{show, shown};
use super::names::{brief, listed};
use super::part::Part;
use crate::harness::{Measurement, Metric, Metrics, Results, Status};
use crate::support::placeholders;

/// The metric's note with its figures filled in, if they are all above 0.
fn declared_note(result: &Measurement, metric: &Metric, metrics: &Metrics) -> Option<String> {
    let positive = |metric: &Metric| shown(result, metric).filter(|figure| *figure > 0.0);
    let note = metric.note.as_ref()?;
    positive(metric)?;
    let mut figures = Vec::new();
    for placeholder in placeholders::find(note) {
        if let Some(other) = metrics.declared.iter().find(|other| other.key == placeholder.name()) {
            figures.push((placeholder.text, show(positive(other)?, other.unit)));
        }
    }
    Some(placeholders::fill(note, &figures))
}

/// Many cases are named by their contenders, and by the values that they have of each setting.
fn cases(part: &Part<'_>, results: &[&Measurement]) -> String {
    if results.len() <= 2 {
        return listed(results.iter().map(|result| result.case.label()), 2);
    }
    let names = listed(results.iter().map(|result| part.sweep.name(&result.case)).unique(), 8);
    let settings = part.sweep.settings.iter().filter_map(|setting| {
        let places: Option<Vec<_>> = results.iter().map(|result| setting.place_of(&result.case)).collect();
        let values = places?.into_iter().sorted().dedup().map(|place| &setting.values[place]).collect_vec();
        (values.len() < setting.values.len()).then(|| format!(", at {} {}", setting.key, listed(values, 6)))
    });
    format!("{} cases of {names}{}", results.len(), settings.collect::<String>())
}

fn grouped(parts: &[&Part<'_>], notes_of: impl Fn(&Measurement, &Metrics) -> Vec<String>) -> Vec<String> {
    let mut all = Vec::new();
    for part in parts {
        let mut holders = IndexMap::<String, Vec<&Measurement>>::new();
        for &result in &part.results {
            for note in notes_of(result, &part.metrics) {
                holders.entry(note).or_default().push(result);
            }
        }
        all.extend(holders.iter().map(|(note, results)| format!("{}: {note}", cases(part, results))));
    }
    all
}

/// A note on a result, as it stands after the names of all the cases that have it.
fn said(result: &Measurement, note: &str) -> String {
    if result.status != Status::Ok {
        let label = result.case.label();
        // A command's failure starts with its name already.
        let text = format!("{}: {note}", result.status).replacen(&format!("crashed: {label} "), "", 1);
        return text.replace(&label, &brief(&label));
    }
    // Without the algorithm's name, the same note on other algorithms is the same text.
    match note.strip_prefix(&result.case.algo).map(|rest| (rest.strip_prefix("'s "), rest.strip_prefix(' '))) {
        Some((Some(rest), _)) => format!("its {rest}"),
        Some((_, Some(rest))) => format!("it {rest}"),
        _ => note.to_owned(),
    }
}

fn has_failed(result: &Measurement) -> bool {
    matches!(result.status, Status::Wrong | Status::Crashed)
}

/// The cases that crashed or gave a wrong answer.
pub fn failures(parts: &[&Part<'_>]) -> Vec<String> {
    grouped(parts, |result, _| match &result.notes[..] {
        _ if !has_failed(result) => Vec::new(),
        [] => vec![result.status.to_string()],
        notes => notes.iter().map(|note| said(result, note)).collect(),
    })
}

pub fn over_budget(parts: &[&Part<'_>]) -> Vec<String> {
    grouped(parts, |result, _| result.over_budget.clone())
}

/// Why a case did not run, or why its figures may mislead.
pub fn caveats(parts: &[&Part<'_>]) -> Vec<String> {
    grouped(parts, |result, _| {
        if has_failed(result) {
            return Vec::new();
        }
        let mut notes = result.notes.iter().map(|note| said(result, note)).collect_vec();
        if result.load.as_ref().is_some_and(|load| load.generator_is_limit) {
            notes.push("the harness's own generator is the limit, so this rate is a lower bound".to_owned());
        }
        notes
    })
}

/// What explains a case's figures.
pub fn details(parts: &[&Part<'_>]) -> Vec<String> {
    grouped(parts, |result, metrics| {
        let fault = result.fault().map(|fault| format!("the load does not hold: {fault}"));
        fault
            .into_iter()
            .chain(metrics.declared.iter().filter_map(|metric| declared_note(result, metric, metrics)))
            .collect()
    })
}

/// What the job said while it ran: the plain facts, and the rest.
pub fn notices(file: &Results) -> (Vec<String>, Vec<String>) {
    folded_notices(file).into_iter().partition(|notice| file.metrics.wording.is_fact(notice))
}

/// Of the notices that differ only in their numbers, the first stands for all.
fn folded_notices(file: &Results) -> Vec<String> {
    let mut alike = IndexMap::<String, (&str, usize)>::new();
    for notice in &file.notices {
        let without_numbers = notice.replace(|c: char| c.is_ascii_digit() || ".,".contains(c), "");
        let (_, count) = alike.entry(without_numbers).or_insert((notice, 0));
        *count += 1;
    }
    let said = |(first, count): (&str, usize)| match count {
        1 => first.to_owned(),
        _ => format!("{first} (and {} more like it)", count - 1),
    };
    alike.into_values().map(said).collect()
}
