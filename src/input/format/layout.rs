//! How an input is laid out, and what users are told about that.

use itertools::Itertools;

use super::boundary::Framing;
use super::columns::{Cell, Columns};
use super::dates::Calendar;
use super::fields;
use super::head::{HEAD_LINES, non_blank_lines};
use super::header;
use super::json::{JsonPaths, Wrapping};
use super::logs::{Continues, Log};
use super::notations::Notations;
use super::options::{Format, InputOptions, Markup};
use super::search::Search;
use super::years;
use super::zones::machine_zone;
use crate::input::names::{nearest, same_name};
use crate::support::error::excerpt;
use crate::support::time::Time;

pub enum Layout {
    Text,
    /// `time<TAB>text`, with no header and no quoting.
    Native,
    Table(Columns),
    Json(JsonPaths),
    Log(Log),
}

/// What was chosen for an input, in the words that the flags take.
pub struct Choices {
    /// A log that is read by `--regex` has none.
    pub format: Option<Format>,
    /// All the fields that the input is known to have.
    pub fields: Vec<String>,
    /// The first of these fields that a record has is its text.
    pub text: Vec<String>,
    /// These are joined into the time.
    pub time: Vec<String>,
}

impl Layout {
    pub fn choices(&self) -> Choices {
        let of_columns = |format, columns: &Columns| {
            let name = |&column: &usize| columns.names.get(column).cloned().unwrap_or_else(|| (column + 1).to_string());
            let fields = columns.names.iter().filter(|name| !name.is_empty()).cloned().collect();
            Choices { format, fields, text: vec![name(&columns.text)], time: columns.time.iter().map(name).collect() }
        };
        let plain = |format| Choices { format: Some(format), fields: Vec::new(), text: Vec::new(), time: Vec::new() };
        match self {
            Self::Text => plain(Format::Text),
            Self::Native => plain(Format::Tsv),
            Self::Table(columns) => {
                of_columns(Some(if columns.delimiter == b'\t' { Format::Tsv } else { Format::Csv }), columns)
            }
            Self::Log(log) => of_columns(log.format(), &log.columns),
            Self::Json(paths) => Choices {
                format: Some(if paths.wrapping == Wrapping::ServerSent { Format::Sse } else { Format::Jsonl }),
                fields: paths.seen.clone(),
                text: paths.text().into(),
                time: paths.time().into(),
            },
        }
    }

    /// The times of the first of these records as they are written, if one field holds them.
    pub fn first_times(&self, records: &[u8]) -> Vec<String> {
        let lines = non_blank_lines(records).take(HEAD_LINES).map(|line| String::from_utf8_lossy(line.bytes));
        let times = match self {
            Self::Native => lines.filter_map(|line| Some(line.split_once('\t')?.0.to_owned())).collect(),
            Self::Table(Columns { time, delimiter, .. }) => {
                let rows = header::first_rows(records, *delimiter);
                fields::joined_times(&time.iter().map(|column| header::values_in(&rows, *column)).collect_vec())
            }
            Self::Json(paths) => paths.first_times.clone(),
            Self::Log(log) => lines.filter_map(|line| log.time_of(&line)).collect(),
            _ => Vec::new(),
        };
        times.into_iter().filter(|time| !time.is_empty()).collect()
    }

    /// Whether this kind of input has HTML in an extra field, or without a name in its text.
    fn holds_html(&self, field: Option<&str>) -> bool {
        let Self::Json(paths) = self else { return false };
        let Some(names) = field else { return paths.is_html };
        let first = names.split_once(',').map_or(names, |(first, _)| first);
        paths.html_paths.iter().any(|path| same_name(path, first))
    }

    /// Whether a time with no zone is that of the machine which wrote it. W3C's are UTC by their standard.
    fn is_in_local_time(&self) -> bool {
        matches!(self, Self::Log(log) if !matches!(log.format(), Some(Format::W3c | Format::Zeek | Format::Sse)))
    }

    /// The kind of input, and where its text and its time are, for a sentence.
    fn in_words(&self) -> (String, String, Option<String>) {
        let time_of = |parts: Vec<String>| Some(parts.join(" and ")).filter(|time| !time.is_empty());
        let of_columns = |kind: &str, columns: &Columns| {
            let time = time_of(columns.time.iter().map(|&column| columns.name(column)).collect());
            (kind.to_owned(), columns.name(columns.text), time)
        };
        match self {
            Self::Text => ("text".to_owned(), "each line".to_owned(), None),
            Self::Native => ("tsv".to_owned(), "column 2".to_owned(), Some("column 1".to_owned())),
            Self::Table(columns) => of_columns("a table", columns),
            Self::Log(log) => of_columns(log.format().map_or("a log", Format::name), &log.columns),
            Self::Json(paths) => {
                let kind = match paths.wrapping {
                    Wrapping::Lines => "JSON Lines",
                    Wrapping::Document => "JSON",
                    Wrapping::ServerSent => "server-sent JSON",
                };
                let list = paths.list.as_ref().map(|list| format!(" with events in {}", excerpt(list.as_bytes())));
                let seen = paths.text().iter().filter(|path| paths.texts == 1 || paths.seen.contains(path));
                let text = Some(seen.map(|path| excerpt(path.as_bytes())).join(" or ")).filter(|text| !text.is_empty());
                let time = time_of(paths.time().iter().map(|path| excerpt(path.as_bytes())).collect());
                (
                    kind.to_owned() + &list.unwrap_or_default(),
                    text.or(paths.all.first().map(|path| excerpt(path.as_bytes()))).unwrap_or_default(),
                    time,
                )
            }
        }
    }
}

/// The name and detected layout of one input, which parsers and messages need.
pub struct Origin {
    pub name: String,
    pub layout: Layout,
    /// `--regex`, if it is sought in the records that the layout gives.
    pub(in crate::input) search: Option<Search>,
    /// The title and header lines before the first record.
    pub skipped_lines: u64,
    pub calendar: Calendar,
    /// The time of the first record, if this is a log whose dates have no year.
    pub first_yearless_time: Option<Time>,
    /// It is given if a line with no time belongs to the record before it.
    pub continues: Option<Continues>,
    /// Whether times are read from a field of the records.
    pub has_times: bool,
    pub(in crate::input) has_message_times: bool,
    pub is_html: bool,
    pub notations: Notations,
    pub text_role: &'static str,
    /// A notice of the format and fields that were detected. `None` if there was nothing to choose.
    pub description: Option<String>,
    /// It is a file at rest, and yet its records are stamped on arrival.
    pub is_stamped_file: bool,
}

impl Origin {
    pub fn native(name: &str, options: &InputOptions) -> Self {
        Self::new(name, Layout::Native, 0, options)
    }

    pub fn new(name: &str, layout: Layout, skipped_lines: u64, options: &InputOptions) -> Self {
        let (kind, text, time) = match options.trace {
            Some(_) => ("a binary trace".to_owned(), "each key".to_owned(), None),
            None => layout.in_words(),
        };
        let has_times = time.is_some() && !options.ignore_times && !options.has_no_time_field;
        let is_html = match options.markup {
            Some(markup) => markup == Markup::Html,
            None => layout.holds_html(None),
        };
        let is_obvious = (has_times || options.numbers_records) && matches!(layout, Layout::Native);
        let has_message_times = options.has_message_times && !options.ignore_times;
        let fallback = if has_message_times { "its message's timestamp" } else { "its arrival" };
        let time = match time {
            _ if options.numbers_records => "each record's number".to_owned(),
            _ if options.ignore_times => "--rate".to_owned(),
            _ if options.has_no_time_field => fallback.to_owned(),
            Some(field) => field,
            None if matches!(layout, Layout::Text | Layout::Log(_)) => fallback.to_owned(),
            None => format!("{fallback} (to use a field, name it with --time-field)"),
        };
        let markup = if is_html { " as HTML" } else { "" };
        let source = if options.text_role == "text" && !options.is_text_unused {
            format!("the text from {text}{markup},")
        } else {
            "with".to_owned()
        };
        let mut calendar = options.calendar.clone();
        if calendar.zone.is_none() && options.has_local_times && layout.is_in_local_time() {
            calendar.zone = machine_zone();
        }
        // Each message of a topic is a record.
        let continues = match &layout {
            Layout::Log(log) if !options.has_message_times => log.continues(),
            _ => None,
        };
        Self {
            name: name.to_owned(),
            layout,
            search: None,
            skipped_lines,
            calendar,
            first_yearless_time: None,
            continues,
            has_times,
            has_message_times,
            is_html,
            notations: Notations::default(),
            text_role: options.text_role,
            description: (!is_obvious).then(|| format!("read as {kind}, {source} the time from {time}")),
            is_stamped_file: false,
        }
    }

    /// The time of the first of a log's `lines` by this calendar, if it has no year.
    pub fn yearless_start(&self, lines: &[u8], calendar: &Calendar) -> Option<Time> {
        let Layout::Log(log) = &self.layout else { return None };
        let dates = non_blank_lines(lines).filter_map(|line| log.time_of(&String::from_utf8_lossy(line.bytes)));
        if self.has_times { years::first_time(dates, calendar) } else { None }
    }

    /// Whether records have their own times, from a field or from their messages.
    pub fn has_times(&self) -> bool {
        self.has_times || self.has_message_times
    }

    pub fn choices(&self) -> Choices {
        let mut choices = self.layout.choices();
        if let Some(Search { regex, columns, .. }) = &self.search {
            let groups = regex.capture_names().flatten().map(str::to_owned);
            choices.fields = groups.chain(choices.fields).unique().collect();
            choices.text = vec![columns.names[columns.text].clone()];
            if !columns.time.is_empty() {
                choices.time = columns.time.iter().map(|&group| columns.names[group].clone()).collect();
            }
        }
        choices
    }

    /// Whether this kind of input has HTML in an extra field, or without a name in its text. A group of `--regex` is taken
    /// to be a part of the format's own text.
    pub fn holds_html(&self, field: Option<&str>) -> bool {
        let Some(search) = &self.search else { return self.layout.holds_html(field) };
        let name = field.unwrap_or(&search.columns.names[search.columns.text]);
        self.layout.holds_html(Some(name).filter(|name| !search.has_group(name)))
    }

    pub fn is_table(&self) -> bool {
        matches!(self.layout, Layout::Table(_))
    }

    /// Whether the first lines of the input name its fields.
    pub fn has_header(&self) -> bool {
        self.is_table() || matches!(self.layout.choices().format, Some(Format::W3c | Format::Zeek))
    }

    /// Whether a record is only a text and perhaps a time, so that it has no cells for extra fields.
    pub fn is_only_text(&self) -> bool {
        self.search.is_none() && matches!(self.layout, Layout::Text | Layout::Native)
    }

    /// If the input cannot have the extra field with this index, returns a list of the fields that it has.
    pub fn lacks(&self, field: usize) -> Option<String> {
        let columns = match (&self.search, &self.layout) {
            (Some(Search { columns, .. }), _) | (_, Layout::Table(columns) | Layout::Log(Log { columns, .. })) => {
                columns
            }
            _ => return None,
        };
        (columns.fields[field] == Cell::Absent).then(|| fields::listed(&self.choices().fields))
    }

    /// Whether a header or the first JSON events show this extra field, though it may have no value.
    pub fn shows(&self, name: &str) -> bool {
        match &self.layout {
            Layout::Table(columns) => columns.names.iter().any(|known| same_name(known, name)),
            Layout::Json(paths) => paths.known.iter().any(|known| same_name(known, name)),
            _ => false,
        }
    }

    /// The field that `name` looks like a misspelling of. Those that are `asked` for in their own right do not count.
    pub fn similar_field(&self, name: &str, asked: &[&str]) -> Option<String> {
        let names = if let Layout::Json(paths) = &self.layout { &paths.known } else { &self.choices().fields };
        let is_other = |known: &&str| !asked.iter().any(|asked| same_name(asked, known));
        nearest(name, names.iter().map(String::as_str).filter(is_other)).map(str::to_owned)
    }

    pub fn framing(&self) -> Framing {
        match &self.layout {
            Layout::Text | Layout::Native => Framing::Lines,
            Layout::Table(columns) => Framing::Rows(columns.delimiter),
            Layout::Json(paths) => paths.wrapping.framing(),
            Layout::Log(log) => log.framing(),
        }
    }
}
