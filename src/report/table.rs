//! The tables that every format shows, as plain text cells.

use itertools::Itertools;

use crate::harness::{Measurement, Status, show_setting};
use crate::latency::Latencies;
use crate::units::{rounded_count, rounded_size, three_digits};

pub struct Table {
    pub title: &'static str,
    pub headings: Vec<String>,
    /// How many columns, from the left, hold names and not numbers.
    pub text_columns: usize,
    pub rows: Vec<Vec<String>>,
}

type Column<'a> = (&'a str, &'a dyn Fn(&Measurement) -> Option<String>);

/// A table of the results that have a figure in it, without the columns that none has.
fn table(title: &'static str, results: &[&Measurement], figures: &[Column<'_>]) -> Table {
    let has_budget = figures.iter().any(|(heading, _)| *heading == "budget");
    let names: [Column<'_>; 4] = [
        ("algo", &|result| Some(result.entrant.algo.clone())),
        ("engine", &|result| Some(result.entrant.engine.clone())),
        ("settings", &|result| {
            let shown = result.entrant.params.iter().filter(|(key, _)| !(has_budget && *key == "memory"));
            Some(shown.map(show_setting).join(" ")).filter(|settings| !settings.is_empty())
        }),
        ("threads", &|result| result.entrant.threads.map(|threads| threads.to_string())),
    ];
    let results: Vec<_> =
        results.iter().filter(|result| figures.iter().any(|(_, cell)| cell(result).is_some())).collect();
    let is_used = |(_, cell): &&Column<'_>| results.iter().any(|result| cell(result).is_some());
    let unit = results.iter().map(|result| result.entrant.unit.as_deref()).all_equal_value().ok().flatten();
    let columns: Vec<_> = names.iter().chain(figures).filter(is_used).collect();
    Table {
        title,
        headings: columns.iter().map(|(heading, _)| heading.replace("tweets", unit.unwrap_or("tweets"))).collect(),
        text_columns: names[..3].iter().filter(is_used).count(),
        rows: results
            .iter()
            .map(|result| columns.iter().map(|(_, cell)| cell(result).unwrap_or_else(|| "–".to_owned())).collect())
            .collect(),
    }
}

pub fn percent(share: f64) -> String {
    format!("{}%", three_digits(100.0 * share))
}

/// Rounded down, so that only a perfect score shows as 1.
pub fn score(share: f64) -> String {
    format!("{:.3}", (share * 1000.0 + 1e-9).floor() / 1000.0)
}

fn speed(result: &Measurement) -> Option<String> {
    match result.status {
        Status::Ok => result.tweets_per_second.map(rounded_count),
        failed => Some(failed.to_string()),
    }
}

fn unpaced(result: &Measurement, figure: Option<f64>) -> Option<f64> {
    figure.filter(|_| result.load.is_none())
}

fn spread(result: &Measurement) -> Option<String> {
    let typical = unpaced(result, result.tweets_per_second)?;
    Some(format!("±{:.0}%", 100.0 * (result.tweets_per_second_interval?[1] / typical - 1.0)))
}

fn overview(results: &[&Measurement]) -> Table {
    table(
        "Results",
        results,
        &[
            ("offered/s", &|result| Some(rounded_count(result.load.as_ref()?.offered_per_second))),
            ("tweets/s", &speed),
            ("95%", &spread),
            ("words/s", &|result| result.words_per_second.map(rounded_count)),
            ("matches", &|result| result.details.get("matches").copied().map(rounded_count)),
            ("held", &|result| result.details.get("held").copied().map(rounded_count)),
            ("lost", &|result| result.details.get("lost").copied().map(rounded_count)),
            ("duplicated", &|result| result.details.get("duplicated").copied().map(rounded_count)),
            ("recovery s", &|result| result.details.get("recovery_seconds").copied().map(three_digits)),
            ("holds", &|result| Some(if result.load.as_ref()?.holds { "yes" } else { "no" }.to_owned())),
            ("peak backlog", &|result| Some(rounded_count(result.load.as_ref()?.peak_backlog as f64))),
            ("CPU s", &|result| result.resident_bytes.and(result.cpu_seconds).map(three_digits)),
            ("p50 ms", &|result| unpaced(result, result.latency_p50_ms).map(three_digits)),
            ("p99 ms", &|result| unpaced(result, result.latency_p99_ms).map(three_digits)),
            ("p99.9 ms", &|result| unpaced(result, result.latency_p999_ms).map(three_digits)),
            ("memory", &|result| result.memory_bytes.map(rounded_size)),
            ("resident", &|result| result.resident_bytes.map(rounded_size)),
            ("precision", &|result| result.precision.map(score)),
            ("recall", &|result| result.recall.map(score)),
            ("count error", &|result| result.relative_error.map(percent)),
        ],
    )
}

fn percentiles(title: &'static str, results: &[&Measurement], of: fn(&Measurement) -> Option<&Latencies>) -> Table {
    let at = |percentile| move |result: &Measurement| of(result)?.milliseconds_at(percentile).map(three_digits);
    let cells = [50.0, 90.0, 99.0, 99.9, 99.99, 100.0].map(at);
    let headings = ["p50", "p90", "p99", "p99.9", "p99.99", "max"];
    let columns: Vec<Column<'_>> =
        headings.into_iter().zip(&cells).map(|(heading, cell)| (heading, cell as _)).collect();
    table(title, results, &columns)
}

/// A mean, with how far its interval reaches if the trials differed.
fn with_reach(result: &Measurement, name: &str, mean: Option<f64>, show: fn(f64) -> String) -> Option<String> {
    let reach = result
        .intervals
        .get(name)
        .map_or(0.0, |[low, high]| (high - mean.unwrap_or(0.0)).max(mean.unwrap_or(0.0) - low));
    Some(if reach < 5e-4 { show(mean?) } else { format!("{} ±{}", show(mean?), show(reach).trim_start_matches('0')) })
}

fn comparison(results: &[&Measurement]) -> [Table; 2] {
    let budget: Column<'_> = ("budget", &|result| result.entrant.budget_bytes.map(rounded_size));
    let cost = table(
        "Results",
        results,
        &[
            budget,
            ("memory", &|result| result.memory_bytes.map(rounded_size)),
            ("engine buffers", &|result| Some(rounded_size(*result.details.get("engine_bytes")? as u64))),
            ("tweets/s", &speed),
            ("95%", &spread),
            ("precision", &|result| with_reach(result, "precision", result.precision, score)),
            ("recall", &|result| with_reach(result, "recall", result.recall, score)),
            ("F1", &|result| with_reach(result, "f1", result.f1, score)),
        ],
    );
    let measured: Vec<_> = results.iter().copied().filter(|result| result.status == Status::Ok).collect();
    let errors = table(
        "Errors, as means over seeds",
        &measured,
        &[
            budget,
            ("episodes", &|result| result.episodes.map(rounded_count)),
            ("missed", &|result| result.missed_episodes.map(rounded_count)),
            ("false", &|result| result.false_episodes.map(rounded_count)),
            ("count error", &|result| result.relative_error.map(percent)),
            ("absolute", &|result| result.absolute_error.map(rounded_count)),
            ("breaches", &|result| result.bound_breaches.map(rounded_count)),
            ("burst delay s", &|result| result.burst_delay_seconds.map(three_digits)),
            ("bursts missed", &|result| result.missed_bursts.map(rounded_count)),
        ],
    );
    [cost, errors]
}

/// The tables that have rows.
pub fn all(results: &[&Measurement], is_comparison: bool) -> Vec<Table> {
    let first = if is_comparison { comparison(results).into() } else { vec![overview(results)] };
    let latencies = [
        percentiles("Processing latency from when a tweet was due, in ms", results, |result| {
            result.load.as_ref().map(|_| &result.latency_histogram)
        }),
        percentiles("Alert latency from a tick's end, in ms", results, |result| {
            Some(&result.load.as_ref()?.alert_latency_histogram)
        }),
    ];
    first.into_iter().chain(latencies).filter(|table| !table.rows.is_empty()).collect()
}

/// A row for each worker, with the share of its time in each phase.
pub fn phases(results: &[&Measurement]) -> Table {
    let is_phase = |name: &&String| *name != "cpu";
    let names: Vec<_> = results
        .iter()
        .find_map(|result| result.workers.first())
        .into_iter()
        .flat_map(|worker| worker.keys().filter(is_phase))
        .collect();
    let mut rows = Vec::new();
    for (result, index, worker) in results
        .iter()
        .flat_map(|result| result.workers.iter().enumerate().map(move |(index, worker)| (result, index, worker)))
    {
        let total: f64 = names.iter().filter_map(|name| worker.get(*name)).sum();
        let shares = names.iter().map(|name| format!("{:.0}%", 100.0 * worker.get(*name).unwrap_or(&0.0) / total));
        let once = |name: &str| result.details.get(name).copied().filter(|value| index == 0 && *value > 0.0);
        let totals = [once("serial_share").map(percent), once("shard_imbalance").map(|ratio| format!("{ratio:.2}×"))];
        let label = if index == 0 { result.entrant.label() } else { String::new() };
        rows.push(
            [label, index.to_string()].into_iter().chain(shares).chain(totals.map(Option::unwrap_or_default)).collect(),
        );
    }
    let headings = ["contender", "worker"]
        .into_iter()
        .chain(names.iter().map(|name| name.as_str()))
        .chain(["serial", "imbalance"]);
    Table { title: "Where time goes", headings: headings.map(str::to_owned).collect(), text_columns: 1, rows }
}

/// What a reader must know beside the figures.
pub fn notes(results: &[&Measurement]) -> Vec<String> {
    let mut notes = Vec::new();
    for result in results {
        let (label, detail) =
            (result.entrant.label(), |name: &str| result.details.get(name).copied().filter(|value| *value > 0.0));
        let status = if result.status == Status::Ok { String::new() } else { format!("{}: ", result.status) };
        notes.extend(result.notes.iter().map(|note| format!("{label}: {status}{note}")));
        notes.extend(result.over_budget.iter().map(|breach| format!("{label}: {breach}")));
        notes.extend(result.fault().map(|fault| format!("{label}: the load does not hold: {fault}")));
        if result.load.as_ref().is_some_and(|load| load.generator_is_limit) {
            notes.push(format!("{label}: the generator is the limit, so this rate is a lower bound"));
        }
        if let (Some(startup), Some(rate)) = (detail("startup_seconds"), detail("tweets_per_second_after_startup")) {
            notes.push(format!(
                "{label}: {} tweets/s without its {} s of start-up",
                rounded_count(rate),
                three_digits(startup)
            ));
        }
        if let (Some(hot), Some(min), Some(mean), Some(max)) = (
            detail("detected_hot_keys"),
            detail("estimated_counts_min"),
            detail("estimated_counts_mean"),
            detail("estimated_counts_max"),
        ) && detail("sample").is_some()
        {
            notes.push(format!(
                "{label}: {hot} hot keys detected, with estimates from {min} to {max} and a mean of {mean:.0}"
            ));
        }
        if let (Some(trees), Some(words)) = (detail("words_with_trees"), detail("words_held"))
            && result.load.is_none()
        {
            notes.push(format!(
                "{label}: at the peak, {} of {} words held trees",
                rounded_count(trees),
                rounded_count(words)
            ));
        }
    }
    notes
}
