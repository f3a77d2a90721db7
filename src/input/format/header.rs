//! Finds a table's header, which may sit under a title, and with it the delimiter and the columns.

use super::columns::{Cell, Columns};
use super::fields::{self, TEXT_NAMES, TIME_NAMES};
use super::head::{HEAD_LINES, Line, non_blank_lines};
use super::table::RowReader;
use super::timestamp::TimeReader;
use crate::input::{InputOptions, WHOLE_RECORD};
use crate::support::error::{Error, Result};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// One line, split by one candidate delimiter.
struct Row {
    line: u64,
    end: usize,
    delimiter: u8,
    cells: Vec<String>,
}

impl Row {
    fn new(line: &Line<'_>, reader: &mut RowReader) -> Self {
        reader.reset();
        let found = reader.next_row(&mut &line.bytes[..]);
        let cell = |column| Some(String::from_utf8_lossy(reader.cell(column)?).trim().to_owned());
        let cells = if found { (0..).map_while(cell).collect() } else { Vec::new() };
        Self { line: line.number, end: line.start + line.bytes.len(), delimiter: reader.delimiter, cells }
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn column(&self, asked: Option<&str>, defaults: &[&str]) -> Option<usize> {
        match column_number(asked) {
            Some(column) => (column < self.cells.len()).then_some(column),
            None => fields::find(&self.cells, asked, defaults),
        }
    }
}

fn column_number(asked: Option<&str>) -> Option<usize> {
    asked?.parse::<usize>().ok()?.checked_sub(1)
}

/// Whether a tab-separated line looks like a header: a cell has a default field name, and the first byte is no digit.
pub fn names_a_field(line: &[u8]) -> bool {
    let row = Row::new(&Line { number: 0, start: 0, bytes: line }, &mut RowReader::new(b'\t'));
    let is_named = row.column(None, TEXT_NAMES).or(row.column(None, TIME_NAMES)).is_some();
    is_named && !line.first().is_some_and(u8::is_ascii_digit)
}

/// The columns and the offset of the first record, or `None` if more than `head` is needed to tell.
pub fn find(
    name: &str,
    head: &[u8],
    is_final: bool,
    is_tsv: bool,
    options: &InputOptions,
) -> Result<Option<(Columns, usize)>> {
    let (asked_text, asked_time) = (options.text_field.as_deref(), options.time_field.as_deref());
    let mut delimiters = DELIMITERS;
    delimiters.sort_by_key(|&delimiter| is_tsv && delimiter != b'\t');
    let lines: Vec<_> = non_blank_lines(head).take(HEAD_LINES).collect();
    let mut readers = delimiters.map(RowReader::new);
    let rows: Vec<_> = lines.iter().flat_map(|line| readers.each_mut().map(|reader| Row::new(line, reader))).collect();
    let text_of = |row: &Row| row.column(asked_text, TEXT_NAMES);
    let time_of = |row: &Row| row.column(asked_time, TIME_NAMES);

    // A title line can look like a header with one field, so a row with both a text and a time field is preferred.
    let complete = rows.iter().find(|row| text_of(row).is_some() && time_of(row).is_some());
    let mut with_text = rows.iter().find(|row| text_of(row).is_some());
    if column_number(asked_text).is_none() {
        with_text = rows.iter().find(|row| text_of(row).is_some() && row.filled() > 1).or(with_text);
    }
    let header = if asked_time.is_none() { complete.or(with_text) } else { complete };
    let Some((row, text)) = header.and_then(|row| Some((row, text_of(row)?))) else {
        if !is_final && lines.len() < HEAD_LINES {
            return Ok(None);
        }
        let likely = with_text.or_else(|| rows.iter().find(|row| time_of(row).is_some() && row.filled() > 1));
        let row = likely.or_else(|| rows.iter().take(DELIMITERS.len()).rev().max_by_key(|row| row.filled()));
        let (line, cells) = row.map_or((1, &[][..]), |row| (row.line, &row.cells));
        let (role, asked) = if with_text.is_some() { ("time", asked_time) } else { (options.text_role, asked_text) };
        return Err(Error::at_line(name, line, fields::missing(role, asked, cells)));
    };

    let time = time_of(row);
    // With columns given by number, the row is data unless it plainly is a header.
    let is_header = column_number(asked_text).is_none()
        || match time {
            Some(time) => !TimeReader::new(options.calendar.clone()).looks_like_time(row.cells[time].as_bytes()),
            None => fields::find(&row.cells, None, TEXT_NAMES).is_some(),
        };
    let (names, start) = if is_header { (row.cells.clone(), row.end) } else { (Vec::new(), 0) };
    let cell = |name: &String| match fields::find(&names, Some(name), &[]) {
        _ if name == WHOLE_RECORD => Cell::WholeRow,
        found => found.map_or(Cell::Absent, Cell::At),
    };
    let fields = options.fields.iter().map(cell).collect();
    Ok(Some((Columns { delimiter: row.delimiter, text, time, fields, names }, start)))
}
