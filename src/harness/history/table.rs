//! Makes a history of CSV files: a `commit` column, and a series for each column of numbers.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::numbers::{Column, is_missing, read_column};
use super::series::{History, Series};
use crate::support::error::{Error, Result, excerpt};
use crate::support::files::read_text;
use crate::support::time::Time;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header is looked for in this many rows, as a title may stand above it.
const HEAD_ROWS: usize = 50;
/// Headings are compared in lower case, and without what is not a letter or a digit. The first in a list wins.
const COMMIT: [&str; 7] = ["commit", "commithash", "commitid", "commitsha", "sha", "hash", "revision"];
const MACHINE: [&str; 5] = ["machine", "host", "hostname", "runner", "cpumodel"];
const DATE: [&str; 7] = ["commitdate", "date", "datetime", "timestamp", "created", "createdat", "time"];
/// These columns number the rows, and measure nothing.
const NUMBERING: [&str; 10] = ["", "id", "index", "run", "sample", "iteration", "repetition", "trial", "build", "pr"];
const NAMING: [&str; 5] = ["benchmark", "name", "test", "case", "metric"];

/// Reads a date in any of the usual spellings.
pub type ReadDate<'a> = &'a dyn Fn(&str) -> Option<Time>;

struct Table {
    header: Vec<String>,
    /// Each row's line and cells.
    rows: Vec<(u64, Vec<String>)>,
    commit: usize,
}

fn plain(heading: &str) -> String {
    heading.to_lowercase().chars().filter(|character| character.is_alphanumeric()).collect()
}

fn find(header: &[String], names: &[&str]) -> Option<usize> {
    names.iter().find_map(|name| header.iter().position(|heading| plain(heading) == *name))
}

/// The rows that are not blank.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, Vec<String>)> {
    let mut format = csv::ReaderBuilder::new();
    format.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    // With text as its input and any number of cells allowed, the reader has no error to give.
    let records = format.from_reader(text.as_bytes()).into_records().flatten();
    records
        .filter(|record| record.iter().any(|cell| !cell.is_empty()))
        .map(|record| (record.position().map_or(0, csv::Position::line), record.iter().map(str::to_owned).collect()))
}

impl Table {
    fn read(path: &Path) -> Result<Self> {
        // The reader numbers a row by where the last one ended, so blank lines get a cell to make them rows.
        let text = read_text(path)?;
        let text = crate::support::files::lines(&text).map(|line| if line.is_empty() { " " } else { line }).join("\n");
        let header_with = |delimiter: u8| {
            rows(&text, delimiter).take(HEAD_ROWS).enumerate().find_map(|(place, (_, header))| {
                let commit =
                    find(&header, &COMMIT).filter(|_| header.iter().filter(|cell| !cell.is_empty()).count() > 1)?;
                Some((place, delimiter, header, commit))
            })
        };
        let found = DELIMITERS.into_iter().filter_map(header_with).min_by_key(|(place, ..)| *place);
        let missing = "it has no header with a column named commit and a column of numbers";
        let (place, delimiter, header, commit) = found.ok_or_else(|| Error::at_line(path.display(), 1, missing))?;
        let is_data = |(_, cells): &(u64, Vec<String>)| *cells != header && !cells[0].starts_with("# ");
        let rows = rows(&text, delimiter).skip(place + 1).filter(is_data).collect_vec();
        for (line, cells) in &rows {
            if cells.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
                return Err(Error::at_line(path.display(), *line, "this row has more cells than the header"));
            } else if cells.get(commit).is_none_or(String::is_empty) {
                return Err(Error::at_line(path.display(), *line, "this row has no commit"));
            }
        }
        Ok(Self { header, rows, commit })
    }

    fn column(&self, column: usize) -> Vec<&str> {
        self.rows.iter().map(|(_, cells)| cells.get(column).map_or("", String::as_str)).collect()
    }

    /// The column that holds dates, if there is one. A `time` that is a number is a measurement.
    fn date_column(&self) -> Option<usize> {
        let is_measured = |column: usize| !matches!(read_column(&self.column(column)), Column::Text);
        find(&self.header, &DATE).filter(|&column| plain(&self.header[column]) != "time" || !is_measured(column))
    }

    /// Whether a column of text tells apart the benchmarks of one commit, as a date or a run's id does not.
    fn names_benchmarks(&self, column: usize) -> bool {
        let (commits, cells) = (self.column(self.commit), self.column(column));
        let distinct = |cells: &[&str]| cells.iter().collect::<HashSet<_>>().len();
        let pairs = commits.iter().zip(&cells).collect::<HashSet<_>>().len();
        let is_named = NAMING.contains(&plain(&self.header[column]).as_str());
        pairs > distinct(&commits) && (is_named || pairs >= 2 * distinct(&cells))
    }
}

/// One number of a table.
struct Figure {
    time: Option<Time>,
    /// Its commit, its machine and its series.
    names: [String; 3],
    value: f64,
}

/// The figures come in the order of the rows, or in the reverse order if the dates fall.
fn figures_of(path: &Path, read_date: ReadDate<'_>, notes: &mut Vec<String>) -> Result<Vec<Figure>> {
    let table = Table::read(path)?;
    let (machine, dates) = (find(&table.header, &MACHINE), table.date_column());
    let (mut measured, mut naming) = (Vec::new(), Vec::new());
    for (column, heading) in table.header.iter().enumerate() {
        if [Some(table.commit), machine, dates].contains(&Some(column)) || NUMBERING.contains(&plain(heading).as_str())
        {
            continue;
        }
        let cells = table.column(column);
        match read_column(&cells) {
            Column::Numbers(_) if measured.iter().any(|(known, _)| *known == heading) => {
                return Err(Error::invalid(format!("{}: two columns are named {heading}", path.display())));
            }
            Column::Numbers(numbers) => measured.push((heading, numbers)),
            Column::Fault(row, fault) => {
                let message = format!("{heading}: {} {fault}", excerpt(cells[row].as_bytes()));
                return Err(Error::at_line(path.display(), table.rows[row].0, message));
            }
            Column::Text if table.names_benchmarks(column) => naming.push(cells),
            Column::Text if cells.iter().all(|cell| is_missing(cell)) => {}
            Column::Text => notes.push(format!("{}: {heading} is text, and is not used.", path.display())),
        }
    }
    if measured.is_empty() {
        return Err(Error::invalid(format!("{}: it has no column of numbers, without units", path.display())));
    }
    let times: Option<Vec<_>> = dates.and_then(|column| table.column(column).into_iter().map(read_date).collect());
    if dates.is_some() && times.is_none() {
        notes.push(format!(
            "{} has unreadable or ambiguous dates, so its first row is taken as the oldest.",
            path.display()
        ));
    }
    let (commits, machines, mut figures) =
        (table.column(table.commit), machine.map(|column| table.column(column)), Vec::new());
    let mut order = (0..commits.len()).collect_vec();
    if times.as_ref().is_some_and(|times| times.first() > times.last()) {
        order.reverse();
    }
    for row in order {
        let (benchmark, machine) =
            (naming.iter().map(|cells| cells[row]).join(" "), machines.as_ref().map_or("", |all| all[row]));
        for (heading, value) in measured.iter().filter_map(|(heading, numbers)| Some((heading, numbers[row]?))) {
            let name = if benchmark.is_empty() { heading.to_string() } else { format!("{benchmark}: {heading}") };
            let time = times.as_ref().map(|times| times[row]);
            figures.push(Figure { time, names: [commits[row].to_owned(), machine.to_owned(), name], value });
        }
    }
    Ok(figures)
}

/// The rows of all the files are put in the order of their dates, if they all have one.
pub fn of_tables(paths: &[&PathBuf], read_date: ReadDate<'_>) -> Result<History> {
    let mut history = History::default();
    let files: Vec<_> = paths.iter().map(|path| figures_of(path, read_date, &mut history.notes)).try_collect()?;
    let in_each = files.iter().flat_map(|figures| figures.iter().map(|figure| &figure.names).unique());
    if let Some([commit, _, name]) = in_each.duplicates().next() {
        history.notes.push(format!("Several files give {name} at {commit}, and are taken as samples of one series."));
    }
    let mut figures = files.into_iter().flatten().collect_vec();
    if figures.iter().all(|figure| figure.time.is_some()) {
        figures.sort_by_key(|figure| figure.time);
    } else if paths.len() > 1 {
        history.notes.push("Without dates, the files are taken in the order in which they were named.".to_owned());
    }
    for Figure { names, value, .. } in &figures {
        history.add(names.each_ref().map(String::as_str), *value, Series::default);
    }
    Ok(history)
}
