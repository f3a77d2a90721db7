//! Finds a table's header, which may sit under a title, and with it the delimiter and the columns.

use super::columns::{Cell, Columns};
use super::fields::{self, TEXT_NAMES, TIME_NAMES};
use super::head::{HEAD_LINES, Line, Supply, non_blank_lines};
use super::table::RowReader;
use super::time_field;
use super::timestamp::TimeReader;
use crate::input::InputOptions;
use crate::support::error::{Error, Result};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// One line, split by one candidate delimiter.
struct SplitLine {
    line: u64,
    end: usize,
    delimiter: u8,
    cells: Vec<String>,
}

impl SplitLine {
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

    fn time(&self, asked: Option<&str>) -> Option<Vec<usize>> {
        match asked {
            Some(asked) => fields::find_each(asked, |name| self.column(Some(name), &[])),
            None => Some(vec![self.column(None, TIME_NAMES)?]),
        }
    }
}

fn column_number(asked: Option<&str>) -> Option<usize> {
    asked?.parse::<usize>().ok()?.checked_sub(1)
}

/// Whether a tab-separated line looks like a header: a cell has a default field name, and the first byte is no digit.
pub fn names_a_field(line: &[u8]) -> bool {
    let row = SplitLine::new(&Line { number: 0, start: 0, bytes: line }, &mut RowReader::new(b'\t'));
    let is_named = row.column(None, TEXT_NAMES).or(row.column(None, TIME_NAMES)).is_some();
    is_named && !line.first().is_some_and(u8::is_ascii_digit)
}

/// Whether an input that could be anything is a table: a row names the fields, and most of those below are as wide.
pub fn is_table(head: &[u8], options: &InputOptions) -> bool {
    let asked_text = options.text_field.as_deref();
    let asked_time = options.time_field.as_deref();
    let lines: Vec<_> = non_blank_lines(head).take(HEAD_LINES).collect();
    for mut reader in DELIMITERS.map(RowReader::new) {
        let rows: Vec<_> = lines.iter().map(|line| SplitLine::new(line, &mut reader)).collect();
        let has_text = |row: &SplitLine| fields::find(&row.cells, asked_text, options.text_names).is_some();
        let has_time = |row: &SplitLine| column_number(asked_time).is_none() && row.time(asked_time).is_some();
        let is_header = |row: &SplitLine| row.filled() > 1 && (has_text(row) || has_time(row));
        let Some(place) = rows.iter().position(is_header) else { continue };
        let header = &rows[place];
        let below = &rows[place + 1..];
        // Prose may have a cell such as "text" by chance, but it would hardly have the time too.
        let is_certain = has_text(header) && has_time(header);
        let as_wide = below.iter().filter(|row| row.cells.len() == header.cells.len()).count();
        if is_certain || (2 * as_wide > below.len() && as_wide >= place) {
            return true;
        }
    }
    false
}

/// The cells of the first rows of `records`.
pub fn first_rows(mut records: &[u8], delimiter: u8) -> Vec<Vec<String>> {
    let mut reader = RowReader::new(delimiter);
    reader.reset();
    let mut rows = Vec::new();
    while rows.len() < HEAD_LINES && reader.next_row(&mut records) {
        let cell = |column| Some(String::from_utf8_lossy(reader.cell(column)?).trim().to_owned());
        rows.push((0..).map_while(cell).collect());
    }
    rows
}

pub fn values_in(rows: &[Vec<String>], column: usize) -> Vec<String> {
    rows.iter().filter_map(|row| row.get(column).cloned()).collect()
}

/// The columns of a table that has no header, by the names that `--columns` gives.
fn given_columns(
    name: &str,
    head: &[u8],
    rows: &[SplitLine],
    options: &InputOptions,
    text_of: &dyn Fn(&SplitLine) -> Option<usize>,
) -> Result<Columns> {
    let names = options.columns.clone();
    let asked_time = options.time_field.as_deref();
    let Some(first) = rows.iter().find(|row| row.cells.len() == names.len()) else {
        let (line, cells) =
            rows.iter().map(|row| (row.line, row.cells.len())).max_by_key(|row| row.1).unwrap_or((1, 0));
        return Err(Error::at_line(name, line, format!("this has {cells} cells, and --columns names {}", names.len())));
    };
    let header = SplitLine { cells: names.clone(), ..*first };
    let time = match asked_time {
        Some(_) => header.time(asked_time),
        None => {
            let records = first_rows(head, first.delimiter);
            let values = |column| values_in(&records, column);
            let time = time_field::choose(&names, values, text_of(&header), &options.calendar);
            Some(time).filter(|time| !time.is_empty() || !options.is_text_unused)
        }
    };
    let missing = |role, asked| Error::invalid(format!("--columns: {}", fields::missing(role, asked, &names)));
    let time = time.ok_or_else(|| missing("time", asked_time))?;
    let text = text_of(&header).ok_or_else(|| missing(options.text_role, options.text_field.as_deref()))?;
    let fields = Cell::of_fields(options, |name| header.column(Some(name), &[]));
    Ok(Columns { delimiter: first.delimiter, text, time, fields, names, ..Columns::default() })
}

/// The columns and the offset of the first record, or `None` if more than `head` is needed to tell.
pub fn find(
    name: &str,
    head: &[u8],
    supply: Supply,
    is_tsv: bool,
    options: &InputOptions,
) -> Result<Option<(Columns, usize)>> {
    let asked_text = options.text_field.as_deref();
    let asked_time = options.time_field.as_deref();
    let mut delimiters = DELIMITERS;
    delimiters.sort_by_key(|&delimiter| is_tsv && delimiter != b'\t');
    let lines: Vec<_> = non_blank_lines(head).take(HEAD_LINES).collect();
    let mut readers = delimiters.map(RowReader::new);
    let rows: Vec<_> =
        lines.iter().flat_map(|line| readers.each_mut().map(|reader| SplitLine::new(line, reader))).collect();
    let time_of = |row: &SplitLine| row.time(asked_time);
    let text_of = |row: &SplitLine| {
        if options.is_text_unused && asked_text.is_none() {
            // A window of records needs no time, so its header may be known by a text instead.
            let other_text = options.other_texts.first().map(String::as_str);
            let by_text = || row.column(other_text, options.text_names).filter(|_| options.numbers_records);
            time_of(row).and_then(|time| time.first().copied()).or_else(by_text)
        } else {
            row.column(asked_text, options.text_names)
        }
    };
    let is_named =
        |row: &SplitLine| row.cells.iter().all(|cell| fields::find(&options.columns, Some(cell), &[]).is_some());
    let is_header = |row: &SplitLine| is_named(row) || row.column(None, TIME_NAMES).is_some();
    if !options.columns.is_empty() && !rows.iter().any(is_header) {
        return given_columns(name, head, &rows, options, &text_of).map(|columns| Some((columns, 0)));
    }

    // A title line can look like a header with one field, so a row with both a text and a time field is preferred.
    let complete = rows.iter().find(|row| text_of(row).is_some() && time_of(row).is_some());
    let mut with_text = rows.iter().find(|row| text_of(row).is_some());
    if column_number(asked_text).is_none() {
        with_text = rows.iter().find(|row| text_of(row).is_some() && row.filled() > 1).or(with_text);
    }
    let header = if asked_time.is_none() { complete.or(with_text) } else { complete };
    let Some((row, text)) = header.and_then(|row| Some((row, text_of(row)?))) else {
        if supply != Supply::Ended && lines.len() < HEAD_LINES {
            return Ok(None);
        }
        let likely = with_text.or_else(|| rows.iter().find(|row| time_of(row).is_some() && row.filled() > 1));
        let row = likely.or_else(|| rows.iter().take(DELIMITERS.len()).rev().max_by_key(|row| row.filled()));
        let (line, cells) = row.map_or((1, &[][..]), |row| (row.line, &row.cells));
        let (role, asked) = if with_text.is_some() || options.is_text_unused {
            ("time", asked_time)
        } else {
            (options.text_role, asked_text)
        };
        return Err(Error::at_line(name, line, fields::missing(role, asked, cells)));
    };

    let mut time = time_of(row).unwrap_or_default();
    // With columns given by number, the row is data unless it plainly is a header.
    let is_header = column_number(asked_text).is_none()
        || match time[..] {
            [] => fields::find(&row.cells, None, TEXT_NAMES).is_some(),
            _ => {
                let joined = fields::joined_time(time.iter().map(|&column| &row.cells[column]));
                !TimeReader::new(options.calendar.clone()).looks_like_time(&joined)
            }
        };
    if is_header && asked_time.is_none() {
        // Only records show which columns hold the time.
        let records = first_rows(&head[row.end..], row.delimiter);
        if supply != Supply::Ended && records.iter().flatten().all(String::is_empty) {
            return Ok(None);
        }
        time = time_field::choose(&row.cells, |column| values_in(&records, column), Some(text), &options.calendar);
    }
    let (names, start) = if is_header { (row.cells.clone(), row.end) } else { (Vec::new(), 0) };
    let fields =
        Cell::of_fields(options, |name| fields::find(&names, Some(name), &[]).or_else(|| column_number(Some(name))));
    Ok(Some((Columns { delimiter: row.delimiter, text, time, fields, names, ..Columns::default() }, start)))
}
