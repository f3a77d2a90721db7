//! Finds the fields in one record as it is written.

use std::ops::Range;

use crate::input::format::columns::Cell;
use crate::input::format::json::values_at;
use crate::input::format::layout::{Layout, Origin};
use crate::input::format::logs::backslashes;

/// The place of `part`, which must be a slice of `whole`.
fn span_in(whole: &[u8], part: &[u8]) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

fn unquoted(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] => inner,
        plain => plain,
    }
}

/// A row's cells, with their quotes. A quote opens a cell only at its start.
fn cells(row: &[u8], delimiter: u8) -> impl Iterator<Item = &[u8]> {
    let mut may_open = true;
    let mut is_quoted = false;
    row.split(move |&byte| {
        let ends_cell = byte == delimiter && !is_quoted;
        let is_closing = is_quoted && byte == b'"';
        is_quoted = if is_quoted { !is_closing } else { may_open && byte == b'"' };
        // A quote right after a closing one is the second of a pair.
        may_open = ends_cell || is_closing;
        ends_cell
    })
}

pub fn time_span(origin: &Origin, record: &[u8]) -> Option<Range<usize>> {
    let time = match &origin.layout {
        Layout::Text => return None,
        Layout::Native => record[..memchr::memchr(b'\t', record)?].trim_ascii(),
        Layout::Table(columns) => unquoted(cells(record, columns.delimiter).nth(*columns.time.first()?)?),
        Layout::Json(paths) => unquoted(values_at(record, paths.time()).first().copied()??.json),
        Layout::Log(log) => {
            let first_line = record.split(|&byte| byte == b'\n').next()?;
            let time = log.time_of(&String::from_utf8_lossy(first_line))?;
            let start = memchr::memmem::find(first_line, time.as_bytes())?;
            &first_line[start..start + time.len()]
        }
    };
    (!time.is_empty()).then(|| span_in(record, time))
}

pub fn extra_fields(origin: &Origin, record: &[u8]) -> Vec<Option<String>> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let of_columns = |fields: &[Cell], cells: Vec<String>| {
        let cell = |field: &Cell| if let Cell::At(column) = field { cells.get(*column).cloned() } else { None };
        fields.iter().map(cell).collect()
    };
    match &origin.layout {
        Layout::Text | Layout::Native => Vec::new(),
        Layout::Table(columns) => {
            let cells = cells(record, columns.delimiter).map(|cell| text(unquoted(cell)).replace("\"\"", "\""));
            of_columns(&columns.fields, cells.collect())
        }
        Layout::Json(paths) => {
            let values = values_at(record, paths.fields());
            values.into_iter().map(|value| Some(text(&value?.scalar()?))).collect()
        }
        Layout::Log(log) => {
            let cells = log.cells_of(&text(record)).unwrap_or_default();
            of_columns(&log.columns.fields, cells.iter().map(|cell| backslashes(cell).into_owned()).collect())
        }
    }
}

#[test]
fn a_delimiter_inside_quotes_ends_no_cell() {
    let row = br#"5" disk,"a,""b"",c",,7"#;
    assert_eq!(cells(row, b',').collect::<Vec<_>>(), [&b"5\" disk"[..], br#""a,""b"",c""#, b"", b"7"]);
}
