//! The columns of a table: which hold the text, the time and the extra fields.

use crate::support::error::excerpt;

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
    /// The location of each extra field in `InputOptions::fields`.
    pub fields: Vec<Cell>,
    /// Empty if the table has no header.
    pub names: Vec<String>,
}

impl Columns {
    pub fn name(&self, column: usize) -> String {
        self.names.get(column).map_or_else(|| format!("column {}", column + 1), |name| excerpt(name.as_bytes()))
    }
}
