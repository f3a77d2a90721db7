//! Works out an input's format and fields from its name and first lines.

use super::columns::{Cell, Columns};
use super::dates::Calendar;
use super::head::{HEAD_LINES, non_blank_lines};
use super::json::{self, JsonPaths};
use super::options::{Format, InputOptions, format_of_name};
use super::timestamp::TimeReader;
use super::{fields, header};
use crate::support::error::{Error, Result};

pub enum Layout {
    Text,
    /// `time<TAB>text`, with no header and no quoting.
    Native,
    Table(Columns),
    Json(JsonPaths),
    Log(regex::Regex),
}

/// The name and detected layout of one input, which parsers and messages need.
pub struct Origin {
    pub name: String,
    pub layout: Layout,
    /// The title and header lines before the first record.
    pub skipped_lines: u64,
    pub calendar: Calendar,
    /// Whether times are read from a field of the records.
    pub has_times: bool,
    has_message_times: bool,
    pub text_role: &'static str,
    /// A notice of the format and fields that were detected. `None` if there was nothing to choose.
    pub description: Option<String>,
}

impl Origin {
    pub fn native(name: &str, options: &InputOptions) -> Self {
        Self::new(name, Layout::Native, 0, options)
    }

    fn new(name: &str, layout: Layout, skipped_lines: u64, options: &InputOptions) -> Self {
        let (kind, text, time) = match &layout {
            Layout::Text => ("text", "each line".to_owned(), None),
            Layout::Native => ("tsv", "column 2".to_owned(), Some("column 1".to_owned())),
            Layout::Table(columns) => {
                ("a table", columns.name(columns.text), columns.time.map(|time| columns.name(time)))
            }
            Layout::Log(regex) => {
                let has_time = regex.capture_names().any(|name| name == Some("time"));
                ("a log", "its group".to_owned(), has_time.then(|| "its group".to_owned()))
            }
            Layout::Json(paths) => ("JSON Lines", json::show(paths.text()), paths.time().map(json::show)),
        };
        let has_times = time.is_some() && !options.ignore_times;
        let is_obvious = has_times && matches!(layout, Layout::Native);
        let has_message_times = options.has_message_times && !options.ignore_times;
        let fallback = if has_message_times { "its message's timestamp" } else { "its arrival" };
        let time = match time {
            _ if options.ignore_times => "--rate".to_owned(),
            Some(field) => field,
            None if matches!(layout, Layout::Text | Layout::Log(_)) => fallback.to_owned(),
            None => format!("{fallback} (to use a field, name it with --time-field)"),
        };
        let source = if options.fields.is_empty() { format!("the text from {text},") } else { "with".to_owned() };
        let description = (!is_obvious).then(|| format!("read as {kind}, {source} the time from {time}"));
        let (calendar, text_role) = (options.calendar.clone(), options.text_role);
        Self {
            name: name.to_owned(),
            layout,
            skipped_lines,
            calendar,
            has_times,
            has_message_times,
            text_role,
            description,
        }
    }

    /// The origin and the offset of its first record, or `None` if more than `head` is needed to tell.
    pub fn detect(name: &str, head: &[u8], is_final: bool, options: &InputOptions) -> Result<Option<(Self, usize)>> {
        let head = if is_final { head } else { &head[..memchr::memrchr(b'\n', head).map_or(0, |end| end + 1)] };
        let Some(first) = non_blank_lines(head).next() else {
            return Ok(is_final.then(|| (Self::native(name, options), 0)));
        };
        reject_unsupported(head).map_err(|cause| Error::at_line(name, first.number, cause))?;
        let format =
            options.format.or_else(|| format_of_name(name)).unwrap_or_else(|| match format_of_line(first.bytes) {
                Format::Text if !options.fields.is_empty() && options.text_field.is_some() => Format::Csv,
                format => format,
            });
        let names_fields = options.text_field.is_some() || options.time_field.is_some();
        let found = match format {
            _ if let Some(regex) = &options.regex => Some((Layout::Log(regex.clone()), 0)),
            Format::Text if names_fields => {
                return Err(Error::invalid(format!(
                    "{name} is read as text, which has no fields: add --format csv, tsv or jsonl"
                )));
            }
            Format::Text => Some((Layout::Text, 0)),
            Format::Jsonl => json::find_paths(name, head, is_final, options)?.map(|paths| (Layout::Json(paths), 0)),
            Format::Tsv if !names_fields && is_native(head, options) => Some((Layout::Native, 0)),
            Format::Tsv | Format::Csv => {
                let found = header::find(name, head, is_final, format == Format::Tsv, options)?;
                found.map(|(columns, start)| (Layout::Table(columns), start))
            }
        };
        let Some((layout, start)) = found else { return Ok(None) };
        let origin = Self::new(name, layout, memchr::memchr_iter(b'\n', &head[..start]).count() as u64, options);
        if options.calendar.format.is_some() && !origin.has_times && !options.ignore_times {
            let remedy = if options.regex.is_some() { "give --regex a group named time" } else { "add --time-field" };
            return Err(Error::invalid(format!("--time-format is given, but {name} has no time: {remedy}")));
        }
        Ok(Some((origin, start)))
    }

    /// Whether records have their own times, from a field or from their messages.
    pub fn has_times(&self) -> bool {
        self.has_times || self.has_message_times
    }

    pub fn is_table(&self) -> bool {
        self.delimiter().is_some()
    }

    /// If this is a table that lacks the extra field with this index, returns a list of the columns that it has.
    pub fn lacks(&self, field: usize) -> Option<String> {
        match &self.layout {
            Layout::Table(columns) if columns.fields[field] == Cell::Absent => Some(fields::listed(&columns.names)),
            _ => None,
        }
    }

    /// The delimiter, if records may be quoted.
    pub fn delimiter(&self) -> Option<u8> {
        match &self.layout {
            Layout::Table(columns) => Some(columns.delimiter),
            _ => None,
        }
    }
}

/// Rejects files, such as archives and binary data, that would parse without an error but give nonsense.
fn reject_unsupported(head: &[u8]) -> Result<(), &'static str> {
    let start = &head[..head.len().min(64)];
    if start.starts_with(b"PK\x03\x04") || start.starts_with(b"\xD0\xCF\x11\xE0") {
        Err("this is a zip archive or a spreadsheet: unpack it, or save it as CSV")
    } else if matches!(
        start,
        [0xFD, b'7', b'z', b'X', b'Z', 0, ..] | [b'7', b'z', 0xBC, 0xAF, ..] | [4, 0x22, 0x4D, 0x18, ..]
    ) || (start.starts_with(b"BZh") && start.get(4..10) == Some(b"1AY&SY"))
    {
        Err("this is compressed with xz, bzip2, LZ4 or 7-Zip, and only gzip and zstd are read: unpack it")
    } else if start.iter().filter(|&&byte| byte == 0).count() * 4 > start.len() {
        Err("this is binary data, or UTF-16 with no byte-order mark: for that, add --encoding utf-16le")
    } else if !head.contains(&b'\n') && head.trim_ascii().contains(&b'\r') {
        Err("lines end in a bare carriage return: convert them, as with tr '\\r' '\\n'")
    } else {
        Ok(())
    }
}

fn before_tab(line: &[u8]) -> Option<&[u8]> {
    Some(&line[..memchr::memchr(b'\t', line)?])
}

fn starts_with_number(line: &[u8]) -> bool {
    let is_number = |field: &[u8]| {
        field.first().is_some_and(u8::is_ascii_digit) && String::from_utf8_lossy(field).parse::<f64>().is_ok()
    };
    before_tab(line).is_some_and(is_number)
}

fn format_of_line(line: &[u8]) -> Format {
    if starts_with_number(line) {
        Format::Tsv
    } else if json::is_object(line) {
        Format::Jsonl
    } else {
        Format::Text
    }
}

/// Whether a line that starts with a time and a tab comes before any header.
fn is_native(head: &[u8], options: &InputOptions) -> bool {
    let mut times = TimeReader::new(options.calendar.clone());
    let mut is_record =
        |line: &[u8]| starts_with_number(line) || before_tab(line).is_some_and(|field| times.looks_like_time(field));
    let mut before_header =
        non_blank_lines(head).take(HEAD_LINES).take_while(|line| !header::names_a_field(line.bytes));
    non_blank_lines(head).next().is_some_and(|first| starts_with_number(first.bytes))
        || before_header.any(|line| is_record(line.bytes))
}
