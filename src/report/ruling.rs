//! A gate's verdict, as a table and in sentences.

use super::table::{Table, percent, score};
use crate::harness::{Check, Ruling, Verdict};
use crate::units::{rounded_size, three_digits};

fn signed(change: f64) -> String {
    format!("{:+.1}%", 100.0 * change)
}

pub fn table(ruling: &Ruling) -> Table {
    let row = |check: &Check| {
        let figure = |value: f64| match check.metric.as_str() {
            "memory bytes" => rounded_size(value as u64),
            "precision" | "recall" => score(value),
            _ => three_digits(value),
        };
        let is_judged = ruling.min_effect.is_some() || check.pairs.is_none();
        let cells = [
            Some(check.contender.clone()),
            Some(check.metric.replace(" bytes", "")),
            is_judged.then(|| check.verdict.to_string()),
            check.base.map(figure),
            check.head.map(figure),
            check.change.map(signed),
            check.change_interval.map(|[low, high]| format!("{} to {}", signed(low), signed(high))),
            check.pairs.map(|pairs| pairs.to_string()),
        ];
        cells.map(Option::unwrap_or_default).into()
    };
    let headings = ["contender", "metric", "verdict", "base", "head", "change", "interval", "pairs"];
    Table {
        title: "Checks",
        headings: headings.map(str::to_owned).into(),
        text_columns: 3,
        rows: ruling.checks.iter().map(row).collect(),
    }
}

/// Each check that did not pass, and then the verdict.
pub fn sentences(ruling: &Ruling) -> Vec<String> {
    let Ruling { base, head, seconds, .. } = ruling;
    let reason = |check: &Check| {
        Some(format!("{}, {}: {}: {}.", check.contender, check.metric, check.verdict, check.note.as_ref()?))
    };
    let verdict = match (ruling.min_effect.map(percent), ruling.detectable_change.map(percent), ruling.verdict) {
        (_, _, Verdict::Fail) => format!("Fail: {head} is worse than {base}."),
        (None, Some(change), _) => format!(
            "The smallest change that this machine detects in {seconds:.0} s is {change}. Set --min-effect no lower."
        ),
        (None, None, _) => "Undecided: too few pairs ran to calibrate. Raise --max-time.".to_owned(),
        (Some(effect), _, Verdict::Pass) => format!("Pass: {head} is not {effect} slower than {base}, nor less right."),
        _ if ruling.allow_undecided => format!("Undecided between {head} and {base}, which is allowed to pass."),
        _ => format!("Undecided between {head} and {base}."),
    };
    ruling.checks.iter().filter_map(reason).chain([verdict]).collect()
}
