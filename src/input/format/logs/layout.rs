//! Finds the fields of a log, and whether its lines are of a format.

use std::collections::HashSet;

use itertools::Itertools;
use regex::Regex;

use super::colours::without_colours;
use super::directive::Directive;
use super::formats::{Continues, FORMATS, LogFormat, SYNONYMS, TIME_IN_FIRST_WORDS};
use super::split::{WHOLE_LINE, pairs};
use crate::input::format::boundary::Framing;
use crate::input::format::columns::{Cell, Columns};
use crate::input::format::fields::{self, TIME_NAMES, same_name};
use crate::input::format::head::{HEAD_LINES, is_comment, non_blank_lines};
use crate::input::format::options::{Format, InputOptions, WHOLE_RECORD};
use crate::input::format::time_field;
use crate::input::format::timestamp::TimeReader;

/// How many lines of logfmt are searched for keys.
const KEYED_LINES: usize = 1000;

#[derive(Clone)]
pub enum LineSplitter {
    Named(&'static LogFormat),
    /// Its groups are the columns, so the first is the whole match.
    Regex(Regex),
}

pub struct Log {
    pub splitter: LineSplitter,
    pub columns: Columns,
}

fn find(names: &[String], asked: &str) -> Option<usize> {
    let synonyms = SYNONYMS.iter().find(|synonyms| synonyms.iter().any(|name| same_name(name, asked)));
    fields::find(names, Some(asked), &[]).or_else(|| fields::find(names, None, synonyms?))
}

/// As in JSON, keys that differ only in letter case are one field, unless some line has both.
fn logfmt_keys<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let keys_of = |line| pairs(line).filter(|(_, value)| value.is_some()).map(|(key, _)| key).unique().collect_vec();
    let lines = lines.map(keys_of).collect_vec();
    let in_two_cases: HashSet<_> =
        lines.iter().flat_map(|keys| keys.iter().map(|key| key.to_ascii_lowercase()).duplicates()).collect();
    let identity = |key: &String| {
        let lower = key.to_ascii_lowercase();
        if in_two_cases.contains(&lower) { key.clone() } else { lower }
    };
    lines.into_iter().flatten().map(str::to_owned).unique_by(identity).take(KEYED_LINES).collect()
}

impl LogFormat {
    pub fn of(format: Format) -> Option<&'static Self> {
        FORMATS.iter().chain([TIME_IN_FIRST_WORDS]).find(|known| known.format == format)
    }

    /// Whether this line alone shows that a log is of this format.
    pub fn fits(&self, line: &str, times: &mut TimeReader) -> bool {
        let mut cells = Vec::new();
        if (self.split)(line, &Columns::default(), &mut cells).is_none() || !(self.is_typical)(line, &cells) {
            return false;
        }
        self.names.is_empty() || times.looks_like_time(cells[0].as_bytes())
    }

    /// Only a record with a time can be told from a line that has none.
    pub fn continues_with(&self, columns: &Columns) -> Option<Continues> {
        if columns.time.is_empty() { None } else { self.continues }
    }

    /// Whether a field is always among those of this format.
    pub fn has(&self, asked: &str) -> bool {
        asked == WHOLE_RECORD || find(&self.names.iter().map(|&name| name.to_owned()).collect_vec(), asked).is_some()
    }

    fn names_in(&self, head: &str, options: &InputOptions) -> Vec<String> {
        match self.format {
            Format::W3c | Format::Zeek => head.lines().find_map(Directive::of).map_or(Vec::new(), |found| found.names),
            Format::Logfmt => {
                let lines = head.lines().filter(|line| !is_comment(line.as_bytes())).take(KEYED_LINES);
                let mut names = logfmt_keys(lines);
                // A key that the first lines lack may still come.
                let asked = options.fields.iter().chain(&options.text_field).filter(|name| *name != WHOLE_RECORD);
                names.extend(
                    asked.filter(|name| *name != WHOLE_LINE && find(&names, name).is_none()).cloned().collect_vec(),
                );
                names.into_iter().chain([WHOLE_LINE.to_owned()]).collect()
            }
            _ => self.names.iter().map(|&name| name.to_owned()).collect(),
        }
    }
}

impl Log {
    /// Gives the message for a field that the log lacks.
    pub fn new(splitter: LineSplitter, head: &[u8], options: &InputOptions) -> Result<Self, String> {
        let (names, texts) = match &splitter {
            LineSplitter::Named(format) => (format.names_in(&String::from_utf8_lossy(head), options), format.texts),
            LineSplitter::Regex(regex) => {
                (regex.capture_names().map(|name| name.unwrap_or_default().to_owned()).collect(), options.text_names)
            }
        };
        let asked_text = options.text_field.as_deref();
        let asked_time = options.time_field.as_deref();
        let missing = |role, asked| {
            fields::missing(role, asked, &names.iter().filter(|name| !name.is_empty()).cloned().collect_vec())
        };
        let text = match asked_text {
            Some(asked) => find(&names, asked),
            None => fields::find(&names, None, texts),
        };
        let may_be_any_column = options.is_text_unused && asked_text.is_none() && !names.is_empty();
        let text = match text {
            Some(text) => text,
            None if may_be_any_column => 0,
            None => return Err(missing(options.text_role, asked_text)),
        };
        let asked = match asked_time {
            Some(asked) => {
                Some(fields::find_each(asked, |name| find(&names, name)).ok_or_else(|| missing("time", asked_time))?)
            }
            None => None,
        };
        let fields = Cell::of_fields(options, |name| find(&names, name));
        let directive = non_blank_lines(head).find_map(|line| Directive::of(str::from_utf8(line.bytes).ok()?));
        let delimiter = directive.map_or(b'\t', |directive| directive.delimiter);
        let other_texts = options.other_texts.iter().filter_map(|name| find(&names, name)).collect();
        let columns = Columns { delimiter, text, other_texts, fields, names, ..Columns::default() };
        let mut log = Self { splitter, columns };
        log.columns.time = asked.or_else(|| log.usual_time(head, options)).unwrap_or_default();
        Ok(log)
    }

    fn usual_time(&self, head: &[u8], options: &InputOptions) -> Option<Vec<usize>> {
        let names = &self.columns.names;
        let named = ["date", "time"].iter().filter_map(|name| fields::find(names, Some(name), &[])).collect_vec();
        match self.format() {
            Some(Format::Zeek) => {
                Some(vec![fields::find(names, None, &["ts"]).or(fields::find(names, None, TIME_NAMES))?])
            }
            Some(Format::Logfmt) => Some(self.time_by_content(head, options)),
            Some(Format::W3c) if named.is_empty() => Some(self.time_by_content(head, options)),
            _ => Some(named),
        }
    }

    fn time_by_content(&self, head: &[u8], options: &InputOptions) -> Vec<usize> {
        let lines = non_blank_lines(head).filter(|line| !is_comment(line.bytes)).take(HEAD_LINES);
        let rows = lines.filter_map(|line| self.cells_of(&String::from_utf8_lossy(line.bytes))).collect_vec();
        let values = |column: usize| rows.iter().filter_map(|row| row.get(column).cloned()).collect();
        time_field::choose(&self.columns.names, values, Some(self.columns.text), &options.calendar)
    }

    /// The cells as they are written. A record of several lines has none.
    pub fn cells_of(&self, line: &str) -> Option<Vec<String>> {
        match &self.splitter {
            LineSplitter::Named(format) => {
                let line = without_colours(line.trim_ascii_end());
                let mut cells = Vec::new();
                (format.split)(&line, &self.columns, &mut cells)?;
                Some(cells.iter().map(|cell| cell.to_string()).collect())
            }
            LineSplitter::Regex(regex) => {
                let groups = regex.captures(line.trim_end_matches(['\r', '\n']))?;
                Some(groups.iter().map(|group| group.map_or("", |group| group.as_str()).to_owned()).collect())
            }
        }
    }

    /// A line's time as it is written.
    pub fn time_of(&self, line: &str) -> Option<String> {
        let cells = self.cells_of(line)?;
        let parts = self.columns.time.iter().filter_map(|&column| cells.get(column));
        Some(parts.map(|part| part.trim()).join(" "))
    }

    pub fn continues(&self) -> Option<Continues> {
        if let LineSplitter::Named(format) = self.splitter { format.continues_with(&self.columns) } else { None }
    }

    pub fn format(&self) -> Option<Format> {
        if let LineSplitter::Named(format) = self.splitter { Some(format.format) } else { None }
    }

    pub fn framing(&self) -> Framing {
        match self.splitter {
            LineSplitter::Named(format) => format.framing,
            LineSplitter::Regex(_) => Framing::Lines,
        }
    }
}
