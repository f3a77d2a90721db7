//! A gate's verdict, as a table and in sentences.

use super::figure::show;
use super::table::Table;
use crate::harness::{Check, GateOutcome, Metrics, SIDES, Unit, Verdict};
use crate::support::units::{percent, signed_percent};

pub fn table(outcome: &GateOutcome, metrics: &Metrics) -> Table {
    let row = |check: &Check| {
        let metric = metrics.declared.iter().find(|metric| metric.check_name() == check.metric);
        let figure = |figure| show(figure, metric.map_or(Unit::Count, |metric| metric.unit));
        let is_judged = outcome.min_effect.is_some() || check.pairs.is_none();
        let cells = [
            Some(check.contender.clone()),
            Some(metric.map_or(check.metric.clone(), |metric| {
                // A time's unit stands beside each of its figures.
                if metric.unit == Unit::Time { metric.heading.clone() } else { metric.name.clone() }
            })),
            is_judged.then(|| check.verdict.to_string()),
            check.base.map(figure),
            check.head.map(figure),
            check.change.map(signed_percent),
            check.change_interval.map(|[low, high]| format!("{} to {}", signed_percent(low), signed_percent(high))),
            check.pairs.map(|pairs| pairs.to_string()),
        ];
        cells.map(Option::unwrap_or_default).into()
    };
    let headings = ["contender", "metric", "verdict", "base", "head", "change", "interval", "pairs"];
    Table {
        title: "Checks".to_owned(),
        headings: headings.map(str::to_owned).into(),
        text_columns: 3,
        rows: outcome.checks.iter().map(row).collect(),
    }
}

/// Names the side that is at fault.
fn failure(GateOutcome { base, head, checks, .. }: &GateOutcome) -> String {
    let failed = || checks.iter().filter(|check| check.verdict == Verdict::Fail);
    let [base_is_wrong, head_is_wrong] =
        SIDES.map(|side| failed().flat_map(|check| &check.wrong_sides).any(|wrong| wrong == side));
    let head_has_faults = failed().any(|check| check.wrong_sides.is_empty());
    match (base_is_wrong, head_is_wrong) {
        (true, true) => format!("both the base ({base}) and the head ({head}) give a wrong answer"),
        (false, true) => format!("the head ({head}) gives a wrong answer"),
        (true, false) if head_has_faults => {
            format!("the base ({base}) gives a wrong answer, and {head} fails a check too")
        }
        (true, false) => format!("the base ({base}) gives a wrong answer, so the head cannot be compared with it"),
        _ if failed().all(|check| check.metric == "budget") => format!("{head} breaks the workload's budget"),
        _ => format!("{head} is worse than {base}"),
    }
}

/// Each check that did not pass, and then the verdict.
pub fn sentences(outcome: &GateOutcome, metrics: &Metrics) -> Vec<String> {
    let GateOutcome { base, head, seconds, .. } = outcome;
    let reason = |check: &Check| {
        Some(format!("{}, {}: {}: {}.", check.contender, check.metric, check.verdict, check.note.as_ref()?))
    };
    let verdict = match (outcome.min_effect.map(percent), outcome.detectable_change.map(percent), outcome.verdict) {
        (_, _, Verdict::Fail) => format!("Fail: {}.", failure(outcome)),
        (None, Some(change), _) => format!(
            "The smallest change that this machine detects in {seconds:.0} s is {change}. Set --min-effect no lower."
        ),
        (None, None, _) => "Undecided: too few pairs ran to calibrate. Raise --max-time.".to_owned(),
        (Some(effect), _, Verdict::Pass) if metrics.times_whole_trials() => {
            format!("Pass: {head} is not {effect} worse than {base}.")
        }
        (Some(effect), _, Verdict::Pass) => {
            format!("Pass: {head} is not {effect} slower than {base}, nor less accurate.")
        }
        _ if outcome.allow_undecided => format!("Undecided between {head} and {base}, which is allowed to pass."),
        _ => format!("Undecided between {head} and {base}."),
    };
    outcome.checks.iter().filter_map(reason).chain([verdict]).collect()
}
