//! The report as CSV: a row for each contender, with figures that are not rounded.

use serde_json::Value;

use super::Report;
use crate::error::{Error, Result};

/// Paths into a result's JSON. The last part is the heading.
const FIGURES: &str = "algo engine threads status tweets_per_second words_per_second cpu_seconds load/offered_per_second \
    load/holds load/peak_backlog latency_p50_ms latency_p99_ms latency_p999_ms latency_p9999_ms latency_max_ms \
    load/alert_latency_p50_ms load/alert_latency_p99_ms load/alert_latency_max_ms budget_bytes memory_bytes \
    resident_bytes precision recall f1 relative_error absolute_error missed_episodes false_episodes bound_breaches \
    burst_delay_seconds details/engine_bytes";

/// A spreadsheet would run text that starts like a formula, unless an apostrophe comes first.
fn as_text(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

pub fn render(report: &Report) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let headings = FIGURES.split(' ').map(|path| path.rsplit('/').next().unwrap_or(path));
    let more = ["tweets_per_second_low", "tweets_per_second_high", "settings", "notes"];
    writer.write_record(["file"].into_iter().chain(headings).chain(more)).map_err(Error::invalid)?;
    for (name, result) in
        report.files.iter().flat_map(|(name, file)| file.results.iter().map(move |result| (name, result)))
    {
        let json = serde_json::to_value(result).map_err(Error::invalid)?;
        let paths = FIGURES.split(' ').chain(["tweets_per_second_interval/0", "tweets_per_second_interval/1"]);
        let figures = paths.map(|path| match json.pointer(&format!("/{path}")) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => as_text(text),
            Some(other) => other.to_string(),
        });
        let texts = [result.entrant.settings().join(" "), result.notes.join(" / ")].map(|text| as_text(&text));
        writer.write_record([as_text(name)].into_iter().chain(figures).chain(texts)).map_err(Error::invalid)?;
    }
    writer.into_inner().map_err(Error::invalid)
}
