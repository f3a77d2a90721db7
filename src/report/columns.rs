//! The tables of measurements, with a column for each metric.

use std::collections::HashMap;

use itertools::Itertools;

use super::figure::{show, shown};
use super::part::Part;
use super::table::Table;
use super::{ratios, routes};
use crate::harness::{Measurement, Metric, Metrics, Status, TableKind, Unit};
use crate::settings::show_setting;
use crate::support::latency::Checked;
use crate::support::units::{rounded_size, three_digits};

/// A heading, and what gives a result's cell under it.
type Column<'a> = (&'a str, Box<dyn Fn(&Measurement) -> Option<String> + 'a>);

fn column<'a>(heading: &'a str, cell: impl Fn(&Measurement) -> Option<String> + 'a) -> Column<'a> {
    (heading, Box::new(cell))
}

/// A table of the results that have a figure in it, without the columns that none of them fills.
fn table(title: &str, results: &[&Measurement], figures: &[Column<'_>]) -> Table {
    // The column of the budget says what the setting `memory` would.
    let has_budget = figures.iter().any(|(heading, _)| *heading == "budget");
    let names = [
        column("command", |result| result.case.name.clone()),
        column("algo", |result| result.case.name.is_none().then(|| result.case.algo.clone())),
        column("engine", |result| result.case.name.is_none().then(|| result.case.engine.clone())),
        column("settings", |result| {
            let shown = result.case.params.iter().filter(|(key, _)| !(has_budget && *key == "memory"));
            Some(shown.map(show_setting).join(" ")).filter(|settings| !settings.is_empty())
        }),
        column("threads", |result| result.case.threads.map(|threads| threads.to_string())),
    ];
    let results = results.iter().filter(|result| figures.iter().any(|(_, cell)| cell(result).is_some())).collect_vec();
    let is_used = |(_, cell): &&Column<'_>| results.iter().any(|result| cell(result).is_some());
    let columns = names.iter().chain(figures).filter(is_used).collect_vec();
    let row = |result: &&&Measurement| columns.iter().map(|(_, cell)| cell(result).unwrap_or("–".into())).collect();
    let headings = columns.iter().map(|(heading, _)| *heading).collect_vec();
    let has_failed = |result: &&&Measurement| {
        matches!(result.status, Status::Wrong | Status::Crashed) || !result.over_budget.is_empty()
    };
    Table {
        key_columns: names.iter().filter(is_used).count(),
        failing: results.iter().positions(has_failed).collect(),
        ..Table::new(title, &headings, names[..4].iter().filter(is_used).count(), results.iter().map(row).collect())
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
        columns.push(column("budget", |result| result.case.budget_bytes.map(rounded_size)));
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
    table(title, results, &columns)
}

fn percentiles(title: &str, results: &[&Measurement], of: fn(&Measurement) -> Option<&Checked>) -> Table {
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
    table(title, results, &(0..all.len()).map(at).collect_vec())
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
    tables.push(percentiles(&processing, results, |result| result.load.as_ref().map(|_| &result.latency_histogram)));
    let alerts = "Alert latency from when each row was due, such as a tick's end, in ms";
    tables.push(percentiles(alerts, results, |result| Some(&result.load.as_ref()?.alert_latency_histogram)));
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
            let mut row = vec![if index == 0 { result.case.label() } else { String::new() }, index.to_string()];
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
