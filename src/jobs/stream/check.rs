//! Holds a trial's rows against the reference's, and finds when each was due.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use itertools::Itertools;

use super::matching::{Outcome, match_rows};
use super::partitions::{Entry, Partitions};
use super::row::{Cells, Row};
use super::separator::Separator;
use super::settings::Settings;
use crate::harness::{Observed, RowSpool, Surplus, Tally, Trial, text_of_rows};
use crate::input::TimeReader;
use crate::support::error::{Context, Error, Result};
use crate::support::interrupt;
use crate::support::time::Micros;
use crate::support::units::require;

pub const ROWS: &str = "rows";
pub const NOT_CHECKED: &str = "nothing was checked, because there is no --reference";
const SHOWN_BYTES: usize = 200;
/// This many rows show what separates their columns.
const SAMPLED_ROWS: usize = 100;
/// A system that has all its input, and has given no row for this long, is taken to have no more.
const QUIET: Duration = Duration::from_secs(2);

pub fn describe(row: &str) -> String {
    let end = row.floor_char_boundary(SHOWN_BYTES);
    format!("{}{}", &row[..end], if end < row.len() { "…" } else { "" })
}

fn lacking(flag: &str, field: &str, row: &str) -> Error {
    let hint = if row.starts_with(['{', '[']) { "" } else { ": outside JSON, a field is a column's number" };
    Error::invalid(format!("{flag} {field:?} is not in the row {row}{hint}"))
}

fn for_each_expected(path: &Path, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let what = "the reference's rows";
    for line in BufReader::new(File::open(path).context(what)?).split(b'\n') {
        interrupt::check()?;
        let line = line.context(what)?;
        let line = text_of_rows(line.strip_suffix(b"\r").unwrap_or(&line));
        if !line.is_empty() {
            visit(&line)?;
        }
    }
    Ok(())
}

/// The rows that did not say when they were due.
#[derive(Default)]
struct Undated {
    count: u64,
    last: String,
}

pub struct Check<'a> {
    settings: &'a Settings,
    observed: &'a Observed<String>,
    spool: &'a RowSpool,
    cells: Cells,
    times: TimeReader,
    /// Records were sent after the load, so the rows that are due after it are left out on both sides.
    has_heartbeats: bool,
    /// It is set unless the system was given up, with input that it had not read.
    finished_at: Option<Duration>,
    has_kept_up: bool,
    undated: Undated,
}

impl<'a> Check<'a> {
    pub fn new(
        settings: &'a Settings,
        observed: &'a Observed<String>,
        trial: &Trial,
        has_heartbeats: bool,
    ) -> Result<Self> {
        // The rows may write their times in another way than the records do.
        let calendar = crate::input::Calendar { format: None, ..settings.reading.options()?.calendar };
        let sample = trial.sample.load.as_ref().filter(|sample| !sample.gave_up);
        Ok(Self {
            settings,
            observed,
            spool: observed.spool.as_ref().expect("this job's rows are spooled"),
            cells: Cells::WholeLine,
            times: TimeReader::new(calendar),
            has_heartbeats,
            finished_at: sample.map(|sample| Duration::from_secs_f64(sample.elapsed_seconds)),
            has_kept_up: sample.is_some_and(|sample| !sample.backlog_grows),
            undated: Undated::default(),
        })
    }

    /// Chooses how to read the rows that are no JSON. The reference's rows show that, or else the system's.
    fn find_columns(&mut self, expected: Option<&Path>) -> Result<()> {
        let Settings { float_tolerance, due_field, ignore_field, last_by, .. } = self.settings;
        if float_tolerance.is_none() && due_field.is_none() && ignore_field.is_empty() && last_by.is_empty() {
            return Ok(());
        }
        let mut rows = Vec::new();
        let mut note = |line: &str| {
            rows.extend((rows.len() < SAMPLED_ROWS).then(|| line.to_owned()));
            Ok(())
        };
        match expected {
            Some(path) => for_each_expected(path, note)?,
            None => self.spool.for_each(|line, _| note(line))?,
        }
        let cells = if float_tolerance.is_some() { Cells::Numbers } else { Cells::Texts };
        self.cells = cells(Separator::of(&rows));
        Ok(())
    }

    /// From the trial's start.
    fn due(&mut self, row: &Row) -> Option<Duration> {
        let time = self.times.read(row.text_of(self.settings.due_field.as_ref()?)?.as_bytes()).ok()?;
        Some(Micros((time - self.observed.origin).max(0)).duration())
    }

    fn is_after_load(&self, due: Option<Duration>) -> bool {
        self.has_heartbeats && due.is_some_and(|due| due > Micros(self.observed.load.end()).duration())
    }

    fn note_true(&mut self, due: Option<Duration>, arrival: Duration, shown: &str, tally: &mut Tally<String>) {
        if due.is_some() || self.settings.due_field.is_none() {
            return tally.row_is_true(due, arrival);
        }
        self.undated.count += 1;
        self.undated.last = describe(shown);
    }

    /// Gives the trial with its figures and notes, or the error that no row has shown its time.
    fn finish(self, rows: u64, tally: &Tally<String>, mut trial: Trial) -> Result<Trial> {
        if let Some(field) = &self.settings.due_field {
            // A header says no time, and nor may half a row that a killed system has left.
            let excused = if self.observed.outage.is_some() { 3 } else { 1 };
            if self.undated.count > excused || (self.undated.count > 0 && self.undated.count == rows) {
                return Err(lacking("a time in --due-field", field, &self.undated.last));
            }
            if !tally.has_latencies() {
                trial.notes.push("no row was due within --duration, so there is no alert latency".to_owned());
            }
        }
        Ok(trial.with(ROWS, rows as f64))
    }

    pub fn without_reference(mut self, tally: &mut Tally<String>, mut trial: Trial) -> Result<Trial> {
        tally.is_checked = false;
        self.find_columns(None)?;
        let mut rows = 0;
        self.spool.for_each(|line, arrival| {
            let due = if self.settings.due_field.is_some() { self.due(&Row::read(line, self.cells)) } else { None };
            if !self.is_after_load(due) {
                rows += 1;
                self.note_true(due, arrival, line, tally);
            }
            interrupt::check()
        })?;
        trial.notes.push(NOT_CHECKED.to_owned());
        self.finish(rows, tally, trial)
    }

    /// Visits the reference's rows, and then the system's, which have an arrival.
    fn for_each_line(
        spool: &RowSpool,
        expected: &Path,
        mut visit: impl FnMut(&str, Option<Duration>) -> Result<()>,
    ) -> Result<()> {
        for_each_expected(expected, |line| visit(line, None))?;
        spool.for_each(|line, arrival| interrupt::check().and_then(|()| visit(line, Some(arrival))))
    }

    /// The fields in which some row has a fraction. Any other holds ids, counts or times, which must be equal.
    fn tolerant_paths(&self, expected: &Path) -> Result<HashSet<String>> {
        let mut paths = HashSet::new();
        if self.settings.float_tolerance.is_some() {
            Self::for_each_line(self.spool, expected, |line, _| {
                paths.extend(Row::read(line, self.cells).paths_of_fractions().cloned());
                Ok(())
            })?;
        }
        Ok(paths)
    }

    fn partition(&mut self, expected: &Path) -> Result<(Partitions, Seen)> {
        let Settings { ignore_field, last_by, .. } = self.settings;
        let tolerant = self.tolerant_paths(expected)?;
        let expected_bytes = expected.metadata().map_or(0, |metadata| metadata.len());
        let mut partitions = Partitions::for_lines_of(self.spool.bytes() + expected_bytes)?;
        let mut seen = Seen::default();
        let mut unseen = ignore_field.iter().collect_vec();
        let mut last_shown = String::new();
        Self::for_each_line(self.spool, expected, |line, arrival| {
            let row = Row::read(line, self.cells);
            unseen.retain(|field| !row.has(field));
            let due = self.due(&row);
            let shown = describe(line);
            // A row of the system that lacks its key is one that is not true.
            if let Some(field) = last_by.iter().find(|field| arrival.is_none() && !row.has(field)) {
                return Err(lacking("--last-by", field, &shown));
            }
            let key_parts = last_by.iter().map(|field| row.text_of(field)).collect_vec();
            let revises = (!last_by.is_empty()).then(|| format!("{key_parts:?}"));
            let (key, numbers) = row.compared(ignore_field, &tolerant);
            require(
                arrival.is_some() || !key.is_empty() || ignore_field.is_empty(),
                format_args!("--ignore-field leaves nothing to compare of the row {shown}"),
            )?;
            if !self.is_after_load(due) {
                *(if arrival.is_some() { &mut seen.given } else { &mut seen.expected }) += 1;
                seen.last_arrival = seen.last_arrival.max(arrival);
            }
            last_shown.clone_from(&shown);
            partitions.push(&Entry { revises, key, numbers, shown, due, arrival })
        })?;
        // A program that does nothing would be right, and the fastest.
        let remedy = "raise --duration or --load, so that there is an answer to check";
        require(seen.expected > 0, format_args!("the reference gives no row for what was sent: {remedy}"))?;
        match unseen.first() {
            Some(field) if seen.given > 0 => Err(lacking("--ignore-field", field, &last_shown)),
            _ => Ok((partitions, seen)),
        }
    }

    /// `expected` is the file of the reference's rows.
    pub fn against(mut self, expected: &Path, tally: &mut Tally<String>, trial: Trial) -> Result<Trial> {
        self.find_columns(Some(expected))?;
        let (partitions, seen) = self.partition(expected)?;
        let end_of_load = Micros(self.observed.load.end()).duration();
        let last_activity = seen.last_arrival.unwrap_or_default().max(end_of_load);
        let is_quiet = self.finished_at.is_some_and(|end| end.saturating_sub(last_activity) >= QUIET);
        // Without times, nothing else tells a row that is lost from one that is slow.
        tally.has_ended |= is_quiet && self.settings.due_field.is_none();
        tally.is_idle = is_quiet && self.has_kept_up;
        let is_revising = !self.settings.last_by.is_empty();
        let may_still_revise = is_revising && !tally.has_ended && !is_quiet;
        for entries in partitions.into_entries() {
            match_rows(entries?, self.settings.float_tolerance, |outcome| match outcome {
                Outcome::Matched { expected: row, .. } | Outcome::Missing(row) | Outcome::Revised(row)
                    if self.is_after_load(row.due) => {}
                // What came before the load's end cannot be due to the records that followed it.
                Outcome::Surplus { given, .. }
                    if self.is_after_load(given.due) && (is_revising || given.arrival > Some(end_of_load)) => {}
                Outcome::Revised(row) => tally.row_is_revised(row.due, row.arrival.unwrap_or_default()),
                Outcome::Matched { given, expected } => {
                    self.note_true(given.due.or(expected.due), given.arrival.unwrap_or_default(), &given.shown, tally)
                }
                Outcome::Missing(row) => tally.row_is_missing(row.due, row.shown.clone()),
                Outcome::Surplus { .. } if may_still_revise => {}
                Outcome::Surplus { given, is_repeat } => {
                    let arrival = given.arrival.unwrap_or_default();
                    tally.row_is_surplus(Surplus { row: given.shown.clone(), arrival, is_repeat })
                }
            });
        }
        self.finish(seen.given, tally, trial)
    }
}

/// How many rows each side has, and when the system's last one came.
#[derive(Default)]
struct Seen {
    given: u64,
    expected: u64,
    last_arrival: Option<Duration>,
}
