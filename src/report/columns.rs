//! The tables of measurements, with a column for each metric.

use std::collections::HashMap;

use itertools::Itertools;

use super::figure::{show, shown};
use super::part::Part;
use super::table::Table;
use super::{ratios, routes};
use crate::harness::{Measurement, Metric, Metrics, Status, TableKind, Unit, Wording};
use crate::settings::show_setting;
use crate::support::latency::Checked;
use crate::support::units::{rounded_size, three_digits};

/// A heading, and what gives a result's cell under it.
type Column<'a> = (&'a str, Box<dyn Fn(&Measurement) -> Option<String> + 'a>);

fn column<'a>(heading: &'a str, cell: impl Fn(&Measurement) -> Option<String> + 'a) -> Column<'a> {
    (heading, Box::new(cell))
}

/// The columns that name a case, under the job's own headings. A command's name stands where an algorithm's would.
fn name_columns<'a>(results: &[&Measurement], wording: Wording) -> Vec<Column<'a>> {
    let has_commands = results.iter().any(|result| result.case.name.is_some() || result.case.is_command());
    let has_ours = results.iter().any(|result| result.case.name.is_none() && !result.case.is_command());
    let mut columns = Vec::new();
    let heading = match (has_commands, has_ours) {
        (true, true) => Some("contender"),
        (true, false) => Some("command"),
        (false, _) => wording.algo,
    };
    if let Some(heading) = heading {
        columns.push(column(heading, |result| Some(result.case.name.as_ref().unwrap_or(&result.case.algo).clone())));
    }
    if let Some(heading) = wording.engine.filter(|_| has_ours) {
        columns.push(column(heading, |result| result.case.name.is_none().then(|| result.case.engine.clone())));
    }
    columns
}

/// A table of the results that have a figure in it, without the columns that none of them fills. With `has_budget`, a
/// column of its own says what the setting `memory` would.
fn table(title: &str, results: &[&Measurement], wording: Wording, has_budget: bool, figures: &[Column<'_>]) -> Table {
    let mut names = name_columns(results, wording);
    names.push(column("settings", move |result| {
        let is_budget = |key: &str| has_budget && key == "memory" && result.case.budget_bytes.is_some();
        let shown = result.case.params.iter().filter(|(key, _)| !is_budget(key));
        Some(shown.map(show_setting).join(" ")).filter(|settings| !settings.is_empty())
    }));
    let text_columns = names.len();
    names.push(column("threads", |result| result.case.threads.map(|threads| threads.to_string())));
    names.push(column("budget", move |result| result.case.budget_bytes.filter(|_| has_budget).map(rounded_size)));
    let results = results.iter().filter(|result| figures.iter().any(|(_, cell)| cell(result).is_some())).collect_vec();
    let is_used = |(_, cell): &&Column<'_>| results.iter().any(|result| cell(result).is_some());
    let columns = names.iter().chain(figures).filter(is_used).collect_vec();
    let row = |result: &&&Measurement| columns.iter().map(|(_, cell)| cell(result).unwrap_or("–".into())).collect();
    let headings = columns.iter().map(|(heading, _)| *heading).collect_vec();
    let has_failed = |result: &&&Measurement| {
        let has_no_answer = matches!(result.status, Status::Wrong | Status::Crashed);
        has_no_answer || !result.over_budget.is_empty() || result.fault().is_some()
    };
    Table {
        key_columns: names.iter().filter(is_used).count(),
        failing: results.iter().positions(has_failed).collect(),
        ..Table::new(
            title,
            &headings,
            names[..text_columns].iter().filter(is_used).count(),
            results.iter().map(row).collect(),
        )
    }
}

fn cell(result: &Measurement, metric: &Metric, kind: TableKind) -> Option<String> {
    let figure = shown(result, metric)?;
    let text = show(figure, metric.unit);
    // A comparison is decided by its scores, so it shows how far they differed between trials.
    if let Some([low, high]) = result.interval(&metric.key)
        && (kind, metric.unit) == (TableKind::Costs, Unit::Score)
        && high - low >= 1e-3
    {
        return Some(format!("{text} ({} to {})", show(low, metric.unit), show(high, metric.unit)));
    }
    Some(text)
}

/// How far the main figure's interval reaches above it. Under a load the throughput is what was offered.
fn spread(result: &Measurement, metric: &Metric) -> Option<String> {
    if result.load.is_some() {
        return None;
    }
    let [_, high] = result.interval(&metric.key)?;
    let figure = result.figure(&metric.key).filter(|figure| *figure > 0.0)?;
    let share = high / figure - 1.0;
    let is_meaningful = result.samples.len() >= 3 && share <= 1.0;
    if !is_meaningful {
        return Some("too few trials".into());
    }
    let decimals = if share < 0.0995 { 1 } else { 0 };
    Some(format!("±{:.decimals$}%", 100.0 * share))
}

fn of_metrics(title: &str, results: &[&Measurement], metrics: &Metrics, kind: TableKind) -> Table {
    let mut declared = metrics.declared.iter().filter(|metric| metric.tables.contains(&kind)).collect_vec();
    let mut columns = Vec::new();
    if kind != TableKind::Overview {
        // The sizes that were used stand next to the size that was allowed.
        declared.sort_by_key(|metric| metric.unit != Unit::Bytes);
    }
    for metric in declared {
        let is_main = metrics.main().is_some_and(|main| main.key == metric.key);
        columns.push(column(&metric.heading, move |result| match result.status {
            Status::Ok => cell(result, metric, kind),
            status => is_main.then(|| status.to_string()),
        }));
        if is_main {
            columns.push(column("95%", move |result| spread(result, metric)));
        }
    }
    if kind == TableKind::Overview {
        let runs = |result: &Measurement| Some(result.samples.len()).filter(|&runs| runs > 0 && result.load.is_none());
        columns.push(column("runs", move |result| runs(result).map(|runs| runs.to_string())));
    }
    table(title, results, metrics.wording, kind != TableKind::Overview, &columns)
}

fn percentiles(title: &str, part: &Part<'_>, of: fn(&Measurement) -> Option<&Checked>) -> Table {
    let results = &part.results[..];
    let all = [("p50", 50.0), ("p90", 90.0), ("p99", 99.0), ("p99.9", 99.9), ("p99.99", 99.99), ("max", 100.0)];
    // Decoding is slow, so each histogram is read once for all the columns.
    let figures = |result: &&Measurement| {
        let latencies = of(result)?.decode();
        Some((std::ptr::from_ref(*result), all.map(|(_, rank)| latencies.milliseconds_at(rank))))
    };
    let figures: &HashMap<_, _> = &results.iter().filter_map(figures).collect();
    let at = |place: usize| {
        column(all[place].0, move |result| figures.get(&std::ptr::from_ref(result))?[place].map(three_digits))
    };
    table(title, results, part.metrics.wording, false, &(0..all.len()).map(at).collect_vec())
}

/// The tables that have rows.
pub fn tables(part: &Part<'_>) -> Vec<Table> {
    let results = &part.results[..];
    let metrics = &part.metrics;
    let is_comparison = part.is_comparison();
    let first = if is_comparison { TableKind::Costs } else { TableKind::Overview };
    let mut tables = vec![of_metrics("Results", results, metrics, first)];
    if is_comparison {
        let measured = results.iter().copied().filter(|result| result.status == Status::Ok).collect_vec();
        tables.push(of_metrics("Errors, as means over seeds", &measured, metrics, TableKind::Errors));
    }
    let processing = format!("Processing latency from when each {} was due, in ms", metrics.item);
    tables.push(percentiles(&processing, part, |result| result.load.as_ref().map(|_| &result.latency_histogram)));
    let alerts = "Alert latency from when each row was due, such as a tick's end, in ms";
    tables.push(percentiles(alerts, part, |result| Some(&result.load.as_ref()?.alert_latency_histogram)));
    tables.push(routes::table(results));
    tables.push(ratios::table(results, metrics));
    tables.retain(|table| !table.rows.is_empty());
    tables
}

/// A row for each worker, with the share of its time in each phase.
pub fn phases(results: &[&Measurement], metrics: &Metrics) -> Table {
    let first_worker = results.iter().find_map(|result| result.workers.first());
    let phases = first_worker.into_iter().flat_map(|worker| worker.keys()).filter(|name| *name != "cpu").collect_vec();
    let totals = metrics.declared.iter().filter(|metric| metric.tables.contains(&TableKind::Phases)).collect_vec();
    let mut rows = Vec::new();
    for result in results {
        for (index, worker) in result.workers.iter().enumerate() {
            let seconds: f64 = phases.iter().filter_map(|name| worker.get(*name)).sum();
            let mut row = vec![result.case.label(), index.to_string()];
            row.extend(
                phases.iter().map(|name| format!("{:.0}%", 100.0 * worker.get(*name).unwrap_or(&0.0) / seconds)),
            );
            for metric in &totals {
                let figure = result.figure(&metric.key).filter(|figure| index == 0 && *figure > 0.0);
                row.push(figure.map(|figure| show(figure, metric.unit)).unwrap_or_default());
            }
            rows.push(row);
        }
    }
    let figures = phases.into_iter().chain(totals.iter().map(|metric| &metric.heading)).map(String::as_str);
    let headings = ["contender", "worker"].into_iter().chain(figures).collect_vec();
    Table { key_columns: 2, ..Table::new("Where time goes", &headings, 1, rows) }
}
