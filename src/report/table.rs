//! The tables that every format shows, as plain text cells.

use crate::harness::{Measurement, Status};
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
    let names: [Column<'_>; 4] = [
        ("algo", &|result| Some(result.entrant.algo.clone())),
        ("engine", &|result| Some(result.entrant.engine.clone())),
        ("settings", &|result| Some(result.entrant.settings().join(" ")).filter(|settings| !settings.is_empty())),
        ("threads", &|result| result.entrant.threads.map(|threads| threads.to_string())),
    ];
    let results: Vec<_> =
        results.iter().filter(|result| figures.iter().any(|(_, cell)| cell(result).is_some())).collect();
    let is_used = |(_, cell): &&Column<'_>| results.iter().any(|result| cell(result).is_some());
    let columns: Vec<_> = names.iter().chain(figures).filter(is_used).collect();
    Table {
        title,
        headings: columns.iter().map(|(heading, _)| (*heading).to_owned()).collect(),
        text_columns: names[..3].iter().filter(is_used).count(),
        rows: results
            .iter()
            .map(|result| columns.iter().map(|(_, cell)| cell(result).unwrap_or_else(|| "–".to_owned())).collect())
            .collect(),
    }
}

fn percent(share: f64) -> String {
    format!("{}%", three_digits(100.0 * share))
}

/// Rounded down, so that only a perfect score shows as 1.
fn score(share: f64) -> String {
    format!("{:.3}", (share * 1000.0 + 1e-9).floor() / 1000.0)
}

pub fn overview(results: &[&Measurement]) -> Table {
    let spread = |result: &Measurement| {
        Some(format!("±{:.0}%", 100.0 * (result.tweets_per_second_interval?[1] / result.tweets_per_second? - 1.0)))
    };
    table(
        "Results",
        results,
        &[
            ("tweets/s", &|result| {
                if result.status == Status::Ok {
                    result.tweets_per_second.map(rounded_count)
                } else {
                    Some(result.status.to_string())
                }
            }),
            ("95%", &spread),
            ("words/s", &|result| result.words_per_second.map(rounded_count)),
            ("p50 ms", &|result| result.latency_p50_ms.map(three_digits)),
            ("p99 ms", &|result| result.latency_p99_ms.map(three_digits)),
            ("p99.9 ms", &|result| result.latency_p999_ms.map(three_digits)),
            ("memory", &|result| result.memory_bytes.map(rounded_size)),
            ("resident", &|result| result.resident_bytes.map(rounded_size)),
            ("precision", &|result| result.precision.map(score)),
            ("recall", &|result| result.recall.map(score)),
            ("count error", &|result| result.relative_error.map(percent)),
        ],
    )
}

/// What a reader must know beside the figures.
pub fn notes(results: &[&Measurement]) -> Vec<String> {
    let mut notes = Vec::new();
    for result in results {
        let (label, detail) =
            (result.entrant.label(), |name: &str| result.details.get(name).copied().filter(|value| *value > 0.0));
        let status = if result.status == Status::Ok { String::new() } else { format!("{}: ", result.status) };
        notes.extend(result.notes.iter().map(|note| format!("{label}: {status}{note}")));
        if let (Some(trees), Some(words)) = (detail("words_with_trees"), detail("words_held")) {
            notes.push(format!(
                "{label}: at the peak, {} of {} words held trees",
                rounded_count(trees),
                rounded_count(words)
            ));
        }
    }
    notes
}
