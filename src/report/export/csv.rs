//! The report as CSV: a row for each contender, with figures that are not rounded.

use itertools::Itertools;
use serde_json::Value;

use crate::harness::TableKind::Phases;
use crate::harness::{format1, show_setting};
use crate::report::Report;
use crate::support::error::{Error, Result};

/// A spreadsheet would run text that starts like a formula, unless an apostrophe comes first.
fn as_text(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// The columns of format 1 keep their places. The job's other columns that have figures follow, under their metrics' keys.
pub fn render(report: &Report) -> Result<Vec<u8>> {
    let (fixed, mut writer) = (format1::csv_columns(), csv::Writer::from_writer(Vec::new()));
    let is_fixed = |key: &str| fixed.iter().any(|(heading, _)| *heading == format1::file_key(key));
    let is_measured = |key: &str| report.results().iter().any(|result| result.figure(key).is_some());
    let in_tables = report.metrics.declared.iter().filter(|metric| metric.tables.iter().any(|kind| *kind != Phases));
    let further = in_tables.map(|metric| &metric.key).filter(|key| !is_fixed(key) && is_measured(key));
    let further =
        further.filter(|key| report.metrics.times_whole_trials() || !format1::has_place_for(key)).collect_vec();
    let headings = ["file"].into_iter().chain(fixed.iter().map(|(heading, _)| *heading)).chain(["settings", "notes"]);
    writer.write_record(headings.chain(further.iter().map(|key| key.as_str())).map(as_text)).map_err(Error::invalid)?;
    for (name, file) in &report.files {
        for result in &file.results {
            let (json, mut row) = (serde_json::to_value(result).map_err(Error::invalid)?, vec![as_text(name)]);
            row.extend(fixed.iter().map(|(_, pointer)| match json.pointer(pointer) {
                None | Some(Value::Null) => String::new(),
                Some(Value::String(text)) => as_text(text),
                Some(other) => other.to_string(),
            }));
            row.push(as_text(&result.case.params.iter().map(show_setting).join(" ")));
            row.push(as_text(&result.notes.join(" / ")));
            row.extend(further.iter().map(|key| result.figure(key).map_or(String::new(), |figure| figure.to_string())));
            writer.write_record(row).map_err(Error::invalid)?;
        }
    }
    writer.into_inner().map_err(Error::invalid)
}
