//! Reads CSV files into one sheet of cells, whose columns are matched by their headings.

use std::fmt::Display;
use std::ops::Range;

use compact_str::CompactString;
use csv::StringRecord;
use itertools::Itertools;

use super::headings::commit_column;
use crate::support::error::{Error, Result, excerpt};
use crate::support::files::lines;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header is looked for in this many rows, as a title may stand above it.
const HEAD_ROWS: usize = 50;

pub struct CsvFile {
    pub name: String,
    pub text: String,
}

pub struct SheetFile {
    pub name: String,
    pub rows: Range<usize>,
    pub is_comma_separated: bool,
}

#[derive(Default)]
pub struct Sheet {
    pub files: Vec<SheetFile>,
    /// Each row's line in its file.
    lines: Vec<u64>,
    pub commits: Vec<CompactString>,
    /// Those of the other columns.
    pub headings: Vec<String>,
    /// A cell is empty where its file lacks the column.
    pub columns: Vec<Vec<CompactString>>,
}

/// The rows that are not blank.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut format = csv::ReaderBuilder::new();
    format.delimiter(delimiter).has_headers(false).flexible(true);
    // With text as its input and any number of cells allowed, the reader has no error to give.
    let records = format.from_reader(text.as_bytes()).into_records().flatten();
    records.filter(|record| cells(record).any(|cell| !cell.is_empty()))
}

fn cells(record: &StringRecord) -> impl Iterator<Item = &str> {
    record.iter().map(str::trim)
}

fn has_figure(text: &str) -> bool {
    text.contains(|character: char| character.is_ascii_digit())
}

struct Header {
    /// How many rows stand above it.
    place: usize,
    delimiter: u8,
    headings: Vec<String>,
    commit: usize,
}

impl Header {
    fn find(text: &str) -> Option<Self> {
        let with = |delimiter: u8| {
            rows(text, delimiter).take(HEAD_ROWS).enumerate().find_map(|(place, record)| {
                let headings = cells(&record).map(str::to_owned).collect_vec();
                let has_several = headings.iter().filter(|heading| !heading.is_empty()).count() > 1;
                let commit = commit_column(&headings).filter(|_| has_several)?;
                Some(Self { place, delimiter, headings, commit })
            })
        };
        DELIMITERS.into_iter().filter_map(with).min_by_key(|header| header.place)
    }

    /// The commit of a row, or what is wrong with the row.
    fn commit_in<'a>(&self, record: &'a StringRecord) -> Result<&'a str, &'static str> {
        if cells(record).any(|cell| self.has_swallowed_rows(cell)) {
            return Err("a quote is not closed, and takes in the rows below");
        }
        if cells(record).skip(self.headings.len()).any(|cell| !cell.is_empty()) {
            return Err("this row has more cells than the header");
        }
        cells(record).nth(self.commit).filter(|commit| !commit.is_empty()).ok_or("this row has no commit")
    }

    /// A commit's message may have several lines, but they do not each have a row's cells.
    fn has_swallowed_rows(&self, cell: &str) -> bool {
        let is_row = |line: &str| line.split(char::from(self.delimiter)).count() >= self.headings.len();
        cell.contains('\n') && cell.lines().skip(1).all(|line| is_row(line) && has_figure(line))
    }
}

impl Sheet {
    pub fn read(files: Vec<CsvFile>) -> Result<Self> {
        let mut sheet = Self::default();
        for file in files {
            sheet.add_file(file)?;
        }
        Ok(sheet)
    }

    /// The sheet's column for each of the header's. The commit has none.
    fn match_columns(&mut self, header: &Header) -> Vec<Option<usize>> {
        let mut matched = Vec::new();
        for (place, heading) in header.headings.iter().enumerate() {
            if place == header.commit {
                matched.push(None);
                continue;
            }
            let mut known = self.headings.iter().positions(|known| known.eq_ignore_ascii_case(heading));
            let column = known.find(|&column| !matched.contains(&Some(column))).unwrap_or(self.headings.len());
            if column == self.headings.len() {
                self.headings.push(heading.clone());
                self.columns.push(vec![CompactString::default(); self.lines.len()]);
            }
            matched.push(Some(column));
        }
        matched
    }

    fn add_file(&mut self, CsvFile { name, text }: CsvFile) -> Result<()> {
        // The reader numbers a row by where the last one ended, so blank lines get a cell to make them rows.
        let text = lines(&text).map(|line| if line.is_empty() { " " } else { line }).join("\n");
        let missing = "it has no header with a column named commit and a column of numbers";
        let header = Header::find(&text).ok_or_else(|| Error::at_line(&name, 1, missing))?;
        let columns = self.match_columns(&header);
        let first_row = self.lines.len();
        for record in rows(&text, header.delimiter).skip(header.place + 1) {
            let is_repeated_header = cells(&record).eq(&header.headings);
            let is_comment = record[0].trim().starts_with("# ");
            if is_repeated_header || is_comment {
                continue;
            }
            let line = record.position().map_or(0, csv::Position::line);
            let commit = header.commit_in(&record).map_err(|fault| Error::at_line(&name, line, fault))?;
            self.commits.push(commit.into());
            self.lines.push(line);
            for (column, cell) in columns.iter().zip(cells(&record).chain(std::iter::repeat(""))) {
                if let Some(column) = *column {
                    self.columns[column].push(cell.into());
                }
            }
        }
        for column in &mut self.columns {
            column.resize(self.lines.len(), CompactString::default());
        }
        let is_comma_separated = header.delimiter == b',';
        self.files.push(SheetFile { name, rows: first_row..self.lines.len(), is_comma_separated });
        Ok(())
    }

    pub fn file_of(&self, row: usize) -> usize {
        self.files.partition_point(|file| file.rows.end <= row)
    }

    /// An error that names a cell, and then says what is wrong with it.
    pub fn fault(&self, row: usize, column: usize, fault: impl Display) -> Error {
        let cell = excerpt(self.columns[column][row].as_bytes());
        let message = format!("{}: {cell} {fault}", self.headings[column]);
        Error::at_line(&self.files[self.file_of(row)].name, self.lines[row], message)
    }
}
