//! Finds the layout of a file whose records need no text.

use std::io::{BufRead, Read};
use std::sync::Arc;

use crate::input::format::columns::Columns;
use crate::input::format::header::first_rows;
use crate::input::format::json::Wrapping;
use crate::input::format::layout::{Layout, Origin};
use crate::input::source::opened::Opened;
use crate::input::{Format, InputOptions, MAX_RECORD, NamedInput, TimeReader, format_of_name};
use crate::support::error::{Context, Result};
use crate::support::units::require;

/// Gives the origin, and the offset of the first record.
pub fn detect(input: &NamedInput, options: &InputOptions, fields: &[&str]) -> Result<(Arc<Origin>, u64)> {
    let open = |options: &InputOptions| Opened::new(input, options, false).map(|it| (it.origin, it.records_start));
    let asked_time = options.time_field.as_deref();
    // The native form is found only while no field is named.
    if fields.is_empty()
        && asked_time.is_none_or(|field| field == "1")
        && let Ok(found) = open(&InputOptions { time_field: None, ..options.clone() })
        && matches!(found.0.layout, Layout::Native)
    {
        return Ok(found);
    }
    // Only a text's column that is given by number tells the reader that a table may have no header.
    let text_field = asked_time.filter(|field| field.parse::<usize>().is_ok()).map(str::to_owned);
    let fields = fields.iter().map(|&field| field.to_owned()).collect();
    open(&InputOptions { is_text_unused: true, text_field, fields, ..options.clone() })
}

/// Whether [`detect`] has recognised where the records start. It takes a table with no usual names for one without a header.
pub fn is_certain(origin: &Origin, records_start: u64) -> bool {
    matches!(origin.layout, Layout::Json(_) | Layout::Log(_)) || (origin.is_table() && records_start > 0)
}

/// The same for a file in which no field is known. Its first line is a header if it has a text where the second has a number
/// or a date. In a file that is said to be a table, it is one also if it has only texts.
pub fn of_unknown_fields(name: &str, options: &InputOptions, file: &mut impl BufRead) -> Result<(Arc<Origin>, u64)> {
    let mut file = file.take(MAX_RECORD as u64);
    let mut next_line = || -> Result<_> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty() && file.read_until(b'\n', &mut line).context(name)? > 0 {}
        Ok(line)
    };
    let lines = [next_line()?, next_line()?];
    let occurrences = |delimiter: &u8| lines[0].iter().filter(|byte| *byte == delimiter).count();
    let delimiter = b"|,;\t".iter().copied().max_by_key(occurrences).unwrap_or(b',');
    let mut times = TimeReader::new(options.calendar.clone());
    let mut is_value = |cell: &String| cell.parse::<f64>().is_ok() || times.looks_like_time(cell.as_bytes());
    let [first, second]: [Vec<bool>; 2] =
        lines.each_ref().map(|line| first_rows(line, delimiter).iter().flatten().map(&mut is_value).collect());
    let names_a_value = first.len() == second.len() && first.iter().zip(&second).any(|pair| pair == (&false, &true));
    let is_called_a_table = matches!(options.format.or_else(|| format_of_name(name)), Some(Format::Csv | Format::Tsv));
    let looks_like_a_table = options.format.is_none() && names_a_value && first.len() > 1;
    if !is_called_a_table && !looks_like_a_table {
        return Ok((Origin::new(name, Layout::Text, 0, options).into(), 0));
    }
    let names_years = first.first() == Some(&false) && first[1..].len() > 1 && are_years(&lines[0], delimiter);
    let has_header = options.columns.is_empty() && (names_a_value || names_years || !first.contains(&true));
    let layout = Layout::Table(Columns { delimiter, ..Columns::default() });
    Ok((Origin::new(name, layout, 0, options).into(), if has_header { lines[0].len() as u64 } else { 0 }))
}

/// Whether all the cells but the first are years, one after another.
fn are_years(line: &[u8], delimiter: u8) -> bool {
    let cells = first_rows(line, delimiter).concat();
    let years: Option<Vec<u32>> = cells[1..].iter().map(|cell| cell.parse().ok()).collect();
    years.is_some_and(|years| (1900..2200).contains(&years[0]) && years.is_sorted_by(|a, b| a + 1 == *b))
}

pub fn check(origin: &Origin, needs_times: bool) -> Result<()> {
    let name = &origin.name;
    if let Layout::Json(paths) = &origin.layout {
        let has_a_line_for_each = paths.wrapping == Wrapping::Lines && (paths.list.is_none() || !needs_times);
        let remedy = "write one on each line, as jq -c '.[]' does";
        require(has_a_line_for_each, format_args!("{name} holds its records in a JSON document: {remedy}"))?;
    }
    if !needs_times {
        return Ok(());
    }
    require(
        origin.has_times,
        format_args!("{name} has no time that we know: name it with --time-field, or give --load"),
    )?;
    let parts = origin.choices().time;
    require(
        parts.len() <= 1,
        format_args!("{name} has its time in {}, and --replay needs it in one field", parts.join(" and ")),
    )
}

/// A spreadsheet saves an empty row as its delimiters.
pub fn is_blank(origin: &Origin, line: &[u8]) -> bool {
    let delimiter = if let Layout::Table(columns) = &origin.layout { Some(columns.delimiter) } else { None };
    line.iter().all(|&byte| byte.is_ascii_whitespace() || Some(byte) == delimiter)
}
