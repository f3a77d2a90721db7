//! The columns of a table or a log: which hold the text, the time and the extra fields.

use itertools::Itertools;

use super::fields;
use super::options::{InputOptions, WHOLE_RECORD};
use super::records::Records;
use super::timestamp::TimeReader;
use crate::support::error::excerpt;
use crate::support::time::Time;

#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    At(usize),
    /// The whole row as a JSON object.
    WholeRow,
    /// The whole row as it is written.
    Written,
    Absent,
}

#[derive(Default)]
pub struct Columns {
    pub delimiter: u8,
    pub text: usize,
    /// In a log, the further columns that are counted as texts.
    pub other_texts: Vec<usize>,
    /// The columns that are joined into the time. There may be none.
    pub time: Vec<usize>,
    /// The location of each extra field in `InputOptions::fields`.
    pub fields: Vec<Cell>,
    /// Empty if the table has no header.
    pub names: Vec<String>,
}

impl Cell {
    /// Where each extra field is, given the way to find a column by its name.
    pub fn of_fields(options: &InputOptions, find: impl Fn(&str) -> Option<usize>) -> Vec<Self> {
        let cell = |name: &String| {
            if name != WHOLE_RECORD {
                options.names_of(name).into_iter().find_map(&find).map_or(Self::Absent, Self::At)
            } else if options.keeps_records_as_written {
                Self::Written
            } else {
                Self::WholeRow
            }
        };
        options.fields.iter().map(cell).collect()
    }
}

impl Columns {
    pub fn name(&self, column: usize) -> String {
        self.names.get(column).map_or_else(|| format!("column {}", column + 1), |name| excerpt(name.as_bytes()))
    }

    /// Whether any of these columns is read. While a format is being detected there are no names, and all are.
    #[inline]
    pub fn reads(&self, columns: std::ops::Range<usize>) -> bool {
        let is_read =
            |field: &Cell| matches!(field, Cell::At(column) if columns.contains(column)) || *field == Cell::WholeRow;
        self.names.is_empty()
            || columns.contains(&self.text)
            || self.time.iter().any(|column| columns.contains(column))
            || self.fields.iter().any(is_read)
    }

    /// A row's time. If it cannot be read, the row is counted as malformed.
    #[inline]
    pub fn read_time<'a>(
        &self,
        cell: impl Fn(usize) -> &'a [u8],
        times: Option<&mut TimeReader>,
        records: &mut Records,
    ) -> Option<Time> {
        match self.time[..] {
            [column] => records.read_time(times, cell(column)),
            _ => records.read_time(times, &fields::joined_time(self.time.iter().map(|&column| cell(column)))),
        }
    }

    #[inline]
    pub fn push<'a>(&self, time: Time, written: &[u8], cell: impl Fn(usize) -> &'a [u8], records: &mut Records) {
        self.push_with_text(time, cell(self.text), written, cell, records);
    }

    #[inline(always)]
    pub fn push_with_text<'a>(
        &self,
        time: Time,
        text: &[u8],
        written: &[u8],
        cell: impl Fn(usize) -> &'a [u8],
        records: &mut Records,
    ) {
        if self.fields.is_empty() {
            return records.push_copy(time, text);
        }
        records.push_row(time, text);
        for field in &self.fields {
            match *field {
                Cell::At(column) => records.push_cell(cell(column)),
                Cell::WholeRow => records.push_cell(self.as_object(&cell).as_bytes()),
                Cell::Written => records.push_cell(written),
                Cell::Absent => records.push_cell(b""),
            }
        }
    }

    /// Renders a row as a JSON object. Empty cells are left out, and a cell that is a valid JSON number is not quoted.
    fn as_object<'a>(&self, cell: impl Fn(usize) -> &'a [u8]) -> String {
        let member = |(column, name): (usize, &String)| {
            let cell = String::from_utf8_lossy(cell(column).trim_ascii());
            let is_number = cell.parse::<serde_json::Number>().is_ok();
            let value = if is_number { cell.to_string() } else { serde_json::Value::from(&*cell).to_string() };
            (!cell.is_empty()).then(|| format!("{}:{value}", serde_json::Value::from(name.as_str())))
        };
        format!("{{{}}}", self.names.iter().enumerate().filter_map(member).join(","))
    }
}
