//! Finds a table's header, which may sit under a title, and with it the delimiter and the columns.

use super::fields::{self, USUAL_TEXT, USUAL_TIME};
use super::layout::{HEAD_LINES, Line, filled_lines};
use super::table::RowReader;
use super::timestamp::TimeReader;
use super::{InputOptions, WHOLE_RECORD};
use crate::error::{Error, Result, excerpt};

const DELIMITERS: [u8; 4] = *b",;\t|";

#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    At(usize),
    WholeRow,
    Absent,
}

pub struct Columns {
    pub delimiter: u8,
    pub text: usize,
    pub time: Option<usize>,
    /// Where each of the further fields is.
    pub fields: Vec<Cell>,
    /// Empty if the table has no header.
    pub names: Vec<String>,
}

impl Columns {
    pub fn name(&self, column: usize) -> String {
        self.names.get(column).map_or_else(|| format!("column {}", column + 1), |name| excerpt(name.as_bytes()))
    }
}

/// One line, split one way.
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

    fn column(&self, asked: Option<&str>, usual: &[&str]) -> Option<usize> {
        match column_number(asked) {
            Some(column) => (column < self.cells.len()).then_some(column),
            None => fields::find(&self.cells, asked, usual),
        }
    }
}

fn column_number(asked: Option<&str>) -> Option<usize> {
    asked?.parse::<usize>().ok()?.checked_sub(1)
}

/// Whether a tab-separated line has a cell with a usual name for the text or the time, and no digit first.
pub fn names_a_field(line: &[u8]) -> bool {
    let row = Row::new(&Line { number: 0, start: 0, bytes: line }, &mut RowReader::new(b'\t'));
    let is_named = row.column(None, USUAL_TEXT).or(row.column(None, USUAL_TIME)).is_some();
    is_named && !line.first().is_some_and(u8::is_ascii_digit)
}

/// The columns and the offset of the first record, or `None` if more than `head` is needed to tell.
pub fn find(
    name: &str,
    head: &[u8],
    is_all: bool,
    is_tsv: bool,
    options: &InputOptions,
) -> Result<Option<(Columns, usize)>> {
    let (asked_text, asked_time) = (options.text_field.as_deref(), options.time_field.as_deref());
    let mut delimiters = DELIMITERS;
    delimiters.sort_by_key(|&delimiter| is_tsv && delimiter != b'\t');
    let lines: Vec<_> = filled_lines(head).take(HEAD_LINES).collect();
    let mut readers = delimiters.map(RowReader::new);
    let rows: Vec<_> = lines.iter().flat_map(|line| readers.each_mut().map(|reader| Row::new(line, reader))).collect();
    let text_of = |row: &Row| row.column(asked_text, USUAL_TEXT);
    let time_of = |row: &Row| row.column(asked_time, USUAL_TIME);

    // A title can pass for a header with one field, so a row that has both comes first.
    let complete = rows.iter().find(|row| text_of(row).is_some() && time_of(row).is_some());
    let with_text = match column_number(asked_text) {
        Some(_) => rows.iter().find(|row| text_of(row).is_some()),
        None => {
            let first = rows.iter().find(|row| text_of(row).is_some() && row.filled() > 1);
            first.or_else(|| rows.iter().find(|row| text_of(row).is_some()))
        }
    };
    let Some((row, text)) =
        complete.or(with_text.filter(|_| asked_time.is_none())).and_then(|row| Some((row, text_of(row)?)))
    else {
        if !is_all && lines.len() < HEAD_LINES {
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
            None => fields::find(&row.cells, None, USUAL_TEXT).is_some(),
        };
    let (names, start) = if is_header { (row.cells.clone(), row.end) } else { (Vec::new(), 0) };
    let cell = |name: &String| match fields::find(&names, Some(name), &[]) {
        _ if name == WHOLE_RECORD => Cell::WholeRow,
        found => found.map_or(Cell::Absent, Cell::At),
    };
    Ok(Some((
        Columns { delimiter: row.delimiter, text, time, fields: options.fields.iter().map(cell).collect(), names },
        start,
    )))
}
