//! How cases compare with their baselines, as a table and in sentences.

use super::finding::{Finding, Weight};
use super::names::brief;
use super::table::Table;
use crate::harness::{Better, Measurement, Metric, Metrics, Ratio};

/// Ratios near 1 need a third decimal to show their intervals.
fn times(ratio: f64) -> String {
    if (0.1..10.0).contains(&ratio) { format!("{ratio:.3}") } else { crate::support::units::three_digits(ratio) }
}

fn interval(ratio: &Ratio) -> Option<String> {
    ratio.interval.map(|ends| ends.map(times).join(" to "))
}

fn finding(ratio: &Ratio, metric: &Metric) -> &'static str {
    match ratio.interval {
        None => "too few runs",
        Some(_) if !ratio.shows_difference() => "no difference shows",
        Some(_) if (ratio.ratio > 1.0) == (metric.better == Some(Better::Higher)) => "better",
        Some(_) => "worse",
    }
}

pub fn table(results: &[&Measurement], metrics: &Metrics) -> Table {
    let mut rows = Vec::new();
    for (result, ratios) in results.iter().filter_map(|result| Some((result, result.ratios.as_ref()?))) {
        for metric in &metrics.declared {
            let Some(ratio) = ratios.metrics.get(&metric.key) else { continue };
            let names =
                [result.case.label(), ratios.baseline.clone(), metric.heading.clone(), finding(ratio, metric).into()];
            let method = ratio.shared_pairs.map_or("in turn", |_| "shared core");
            let figures = [times(ratio.ratio), interval(ratio).unwrap_or("–".into()), method.to_owned()];
            rows.push(names.into_iter().chain(figures).collect());
        }
    }
    let headings = ["command", "against", "metric", "finding", "ratio", "99%", "method"];
    Table::new("Ratios, from pairs of runs", &headings, 4, rows)
}

/// What the main metric shows.
pub fn main_finding(result: &Measurement, metrics: &Metrics) -> Option<Finding> {
    let metric = metrics.main()?;
    let ratios = result.ratios.as_ref()?;
    let ratio = ratios.metrics.get(&metric.key)?;
    let what = &metric.heading;
    let name = brief(&result.case.label());
    let baseline = brief(&ratios.baseline);
    Some(match interval(ratio) {
        None => Weight::Undecided
            .of(format!("'{name}' ran too few times to be compared with '{baseline}': it needs six runs.")),
        Some(ends) if ratio.shows_difference() => {
            Weight::Measured.of(format!("'{name}' has {}× the {what} of '{baseline}' ({ends}).", times(ratio.ratio)))
        }
        Some(ends) => {
            Weight::Unchanged.of(format!("No difference shows in {what} between '{name}' and '{baseline}' ({ends})."))
        }
    })
}
