//! What a reader must know beside the figures.

use super::figure::{show, shown};
use crate::harness::{Measurement, Metric, Metrics, Status};

/// The metric's note with its figures filled in, if they are all above 0.
fn declared_note(result: &Measurement, metric: &Metric, metrics: &Metrics) -> Option<String> {
    let positive = |metric: &Metric| shown(result, metric).filter(|figure| *figure > 0.0);
    let mut note = metric.note.clone()?;
    positive(metric)?;
    for other in &metrics.declared {
        let placeholder = format!("{{{}}}", other.key);
        if metric.note.as_ref()?.contains(&placeholder) {
            note = note.replacen(&placeholder, &show(positive(other)?, other.unit), 1);
        }
    }
    Some(note)
}

pub fn all(results: &[&Measurement], metrics: &Metrics) -> Vec<String> {
    let mut all = Vec::new();
    for result in results {
        let status = if result.status == Status::Ok { String::new() } else { format!("{}: ", result.status) };
        let mut notes: Vec<_> = result.notes.iter().map(|note| format!("{status}{note}")).collect();
        notes.extend_from_slice(&result.over_budget);
        notes.extend(result.fault().map(|fault| format!("the load does not hold: {fault}")));
        if result.load.as_ref().is_some_and(|load| load.generator_is_limit) {
            notes.push("the harness's own generator is the limit, so this rate is a lower bound".to_owned());
        }
        notes.extend(metrics.declared.iter().filter_map(|metric| declared_note(result, metric, metrics)));
        let label = result.case.label();
        // A command's failure starts with its name already.
        all.extend(
            notes.iter().map(|note| format!("{label}: {}", note.replacen(&format!("crashed: {label} "), "", 1))),
        );
    }
    all
}
