//! Works out an input's format and fields from its name and its first lines.

use itertools::Itertools;

use super::archives::reject_packed;
use super::head::{HEAD_LINES, Line, Supply, is_comment, is_mostly, non_blank_lines, whole_lines};
use super::header;
use super::json::{self, Wrapping};
use super::layout::{Layout, Origin};
use super::logs::{Directive, LineSplitter, Log, LogFormat, LogSample};
use super::numeric_times;
use super::options::{Format, InputOptions, format_of_name};
use super::sample;
use super::search_layout;
use super::timestamp::TimeReader;
use crate::support::error::{Error, Result};

const BARE_RETURNS: &str = "lines end in a bare carriage return: convert them, as with tr '\\r' '\\n'";

/// An input's first bytes, and all else that its format and fields are chosen by.
struct Head<'a> {
    name: &'a str,
    bytes: &'a [u8],
    lines: Vec<Line<'a>>,
    supply: Supply,
    options: &'a InputOptions,
}

/// The origin and the offset of its first record, or `None` if more than `bytes` is needed to tell.
pub fn detect(name: &str, bytes: &[u8], supply: Supply, options: &InputOptions) -> Result<Option<(Origin, usize)>> {
    let Some((origin, start)) = detect_with_regex(name, bytes, supply, options)? else { return Ok(None) };
    let notations = sample::notations(&origin, &bytes[start..], supply, options);
    Ok(Some((Origin { notations, ..origin }, start)))
}

fn detect_with_regex(
    name: &str,
    bytes: &[u8],
    supply: Supply,
    options: &InputOptions,
) -> Result<Option<(Origin, usize)>> {
    let Some(regex) = &options.regex else { return detect_layout(name, bytes, supply, options) };
    let has_records = non_blank_lines(whole_lines(bytes, supply)).any(|line| !is_comment(line.bytes));
    let may_wait = supply == Supply::Flowing || (supply == Supply::Paused && !has_records);
    search_layout::detect(regex, options, may_wait, &|options| detect_layout(name, bytes, supply, options))
}

fn detect_layout(name: &str, bytes: &[u8], supply: Supply, options: &InputOptions) -> Result<Option<(Origin, usize)>> {
    let textless = || InputOptions { text_field: None, is_text_unused: true, ..options.clone() };
    let textless = options.without_text.iter().any(|other| other == name).then(textless);
    let options = textless.as_ref().unwrap_or(options);
    let whole = whole_lines(bytes, supply);
    let head = Head { name, bytes, lines: non_blank_lines(whole).take(HEAD_LINES).collect(), supply, options };
    match head.lines.first() {
        Some(first) => reject_unsupported(whole).map_err(|cause| Error::at_line(name, first.number, cause))?,
        None if supply == Supply::Ended => return Ok(Some((Origin::native(name, options), 0))),
        // An array on one line has records long before its line ends.
        None if json::document_start(bytes).is_some() && options.regex.is_none() => {}
        None => return Ok(None),
    }
    let Some((layout, start)) = head.layout()? else { return Ok(None) };
    let mut origin = Origin::new(name, layout, memchr::memchr_iter(b'\n', &bytes[..start]).count() as u64, options);
    if options.calendar.format.is_some() && !origin.has_times && !options.ignore_times {
        let remedy = if options.regex.is_some() { "give --regex a group named time" } else { "add --time-field" };
        return Err(Error::invalid(format!("--time-format is given, but {name} has no time: {remedy}")));
    }
    let records = whole.get(start..).unwrap_or_default();
    if origin.has_times && origin.calendar.format.is_none() {
        origin.calendar.format = format_of_numbers(&origin, records, options)?.map(str::to_owned);
    }
    origin.first_yearless_time = origin.yearless_start(records, &origin.calendar);
    Ok(Some((origin, start)))
}

/// The format of times that are numbers, if they are no Unix times. The native form's small numbers are always seconds.
fn format_of_numbers(origin: &Origin, records: &[u8], options: &InputOptions) -> Result<Option<&'static str>> {
    let times = origin.layout.first_times(records);
    match origin.layout.choices().time.first() {
        None => Ok(numeric_times::digits_pattern(&times)),
        Some(field) => numeric_times::format_for(field, &times, options.time_field.is_some())
            .map_err(|cause| Error::invalid(format!("{}: {cause}", origin.name))),
    }
}

fn text_of<'a>(line: &Line<'a>) -> std::borrow::Cow<'a, str> {
    String::from_utf8_lossy(line.bytes.trim_ascii_end())
}

fn is_server_sent(line: &Line<'_>) -> bool {
    ["data:", "event:", "id:", "retry:", ":"].iter().any(|field| line.bytes.starts_with(field.as_bytes()))
}

impl Head<'_> {
    fn whole(&self) -> &[u8] {
        whole_lines(self.bytes, self.supply)
    }

    /// Whether more lines can be had at no cost, and might change a choice.
    fn could_grow(&self) -> bool {
        self.supply == Supply::Flowing && self.lines.len() < HEAD_LINES
    }

    /// Whether more lines may still come, though perhaps only after a wait.
    fn is_partial(&self) -> bool {
        self.supply != Supply::Ended && self.lines.len() < HEAD_LINES
    }

    fn layout(&self) -> Result<Option<(Layout, usize)>> {
        let options = self.options;
        if let Some(regex) = &options.regex {
            return self.log(LineSplitter::Regex(regex.clone()), 0);
        }
        let names_fields = options.text_field.is_some()
            || options.time_field.is_some()
            || !options.columns.is_empty()
            || options.is_text_unused;
        let format = match options.format.or_else(|| format_of_name(self.name)) {
            None | Some(Format::Tsv | Format::Csv | Format::W3c)
                if let Some(directive) = Directive::opening(&self.lines) =>
            {
                directive.format
            }
            Some(Format::Jsonl) if options.format.is_none() && self.is_docker() => Format::Docker,
            Some(format) => format,
            None if !options.columns.is_empty() => Format::Csv,
            None => match self.format() {
                Some(Format::Text) if options.text_role != "text" || (names_fields && !options.fields.is_empty()) => {
                    Format::Csv
                }
                Some(format) => format,
                None => return Ok(None),
            },
        };
        match format {
            Format::Text if names_fields && self.is_partial() && options.format.is_none() => Ok(None),
            Format::Text if names_fields => Err(Error::invalid(format!(
                "{} is read as text, which has no fields: add --format, such as csv or jsonl",
                self.name
            ))),
            Format::Text => Ok(Some((Layout::Text, 0))),
            Format::Jsonl => self.json(),
            Format::Tsv | Format::Csv => self.table(format, names_fields),
            Format::Sse => self.server_sent(),
            _ => self.named_log(format),
        }
    }

    fn named_log(&self, format: Format) -> Result<Option<(Layout, usize)>> {
        let sample = LogSample::new(&self.lines, &self.options.calendar);
        let timed = if format == Format::Timed { sample.closest_timed() } else { None };
        let log = timed.or(LogFormat::of(format)).expect("the other formats are logs");
        let is_record = |line: &Line<'_>| (log.split)(&text_of(line), &Default::default(), &mut Vec::new()).is_some();
        let mut lines = self.lines.iter().zip(sample.fitting(log));
        let first = lines.find(|(line, fits)| *fits || (format == Format::Docker && is_record(line)));
        if format == Format::Timed && first.is_none() && self.is_partial() {
            return Ok(None);
        }

        let names_its_own_fields = log.names.is_empty();
        let has_records = self.lines.iter().any(|line| !is_comment(line.bytes));
        let wants_more_lines = self.supply != Supply::Ended && (self.could_grow() || !has_records);
        if names_its_own_fields && wants_more_lines {
            return Ok(None);
        }

        // What comes before the first record of a format that was detected is a banner.
        let is_detected = self.options.format.is_none() || timed.is_some();
        let start = match first {
            Some((line, _)) if is_detected => line.start,
            _ => 0,
        };
        self.log(LineSplitter::Named(log), start)
    }

    /// The format of an input whose name does not give it, unless more lines are needed.
    fn format(&self) -> Option<Format> {
        let Some(first) = self.lines.first() else { return Some(Format::Jsonl) };
        if starts_with_number(first.bytes) {
            return Some(Format::Tsv);
        } else if self.is_docker() {
            return Some(Format::Docker);
        } else if json::is_object(first.bytes) {
            let may_be_docker = first.bytes.starts_with(b"{\"log\":") && self.could_grow();
            return (!may_be_docker).then_some(Format::Jsonl);
        } else if self.could_grow() {
            return None;
        }
        let records = self.lines.iter().filter(|line| !is_comment(line.bytes)).collect_vec();
        let is_mostly = |fits: fn(&Line<'_>) -> bool| is_mostly(&records.iter().map(|line| fits(line)).collect_vec());
        let is_opening = |line: &Line<'_>| {
            let zeek = ["#separator", "#set_separator", "#empty_field", "#unset_field", "#path", "#open"];
            let mut starts = ["#Software:", "#Version:", "#Date:", ":ok"].into_iter().chain(zeek);
            starts.any(|start| line.bytes.starts_with(start.as_bytes()))
        };
        if self.lines.iter().any(|line| line.bytes.starts_with(b"#Fields:")) {
            Some(Format::W3c)
        } else if self.lines.iter().any(|line| line.bytes.starts_with(b"data:")) && is_mostly(is_server_sent) {
            Some(Format::Sse)
        } else if self.supply != Supply::Ended && self.lines.iter().all(is_opening) {
            None
        } else if self.document_start().is_some() || is_mostly(|line| json::is_object(line.bytes)) {
            Some(Format::Jsonl)
        } else if header::is_table(self.whole(), self.options) {
            Some(Format::Csv)
        } else if is_mostly(|line| starts_with_number(line.bytes)) {
            Some(Format::Tsv)
        } else {
            // With --rate a line's own time is not wanted, so it stays a part of the text.
            let may_be_timed = !self.options.ignore_times && !self.options.has_no_time_field;
            Some(LogSample::new(&self.lines, &self.options.calendar).format(may_be_timed).unwrap_or(Format::Text))
        }
    }

    /// Docker's lines are JSON too, and are read as that if other fields than its own are wanted.
    fn is_docker(&self) -> bool {
        let docker = LogFormat::of(Format::Docker).expect("it is in the table");
        let options = self.options;
        let mut times = TimeReader::new(options.calendar.clone());
        let starts_as_docker = self.lines.first().is_some_and(|first| first.bytes.starts_with(b"{\"log\":"));
        if !starts_as_docker {
            return false;
        }
        let mut wanted = options.text_field.iter().chain(&options.time_field).chain(&options.fields);
        wanted.all(|field| docker.has(field)) && self.lines.iter().any(|line| docker.fits(&text_of(line), &mut times))
    }

    fn log(&self, splitter: LineSplitter, start: usize) -> Result<Option<(Layout, usize)>> {
        let log = Log::new(splitter, &self.whole()[start..], self.options);
        Ok(Some((Layout::Log(log.map_err(|message| Error::invalid(format!("{}: {message}", self.name)))?), start)))
    }

    fn table(&self, format: Format, names_fields: bool) -> Result<Option<(Layout, usize)>> {
        if let Some(first) = self.lines.first()
            && first.bytes.trim_ascii().contains(&b'\r')
            && !starts_with_number(first.bytes)
        {
            return Err(Error::at_line(self.name, first.number, BARE_RETURNS));
        }
        if format == Format::Tsv
            && !names_fields
            && let Some(start) = self.native_start()
        {
            return Ok(Some((Layout::Native, start)));
        }
        let mut options = self.options.clone();
        if format == Format::Tsv && self.has_time_in_first_column() {
            options.time_field = Some("1".to_owned());
        }
        let found = header::find(self.name, self.whole(), self.supply, format == Format::Tsv, &options)?;
        Ok(found.map(|(columns, start)| (Layout::Table(columns), start)))
    }

    /// Naming the text's column must not take the times from a file that would otherwise be in the native form.
    fn has_time_in_first_column(&self) -> bool {
        let options = self.options;
        let is_time_settled = options.time_field.is_some()
            || options.has_no_time_field
            || options.ignore_times
            || !options.columns.is_empty();
        let first_record = self.native_start().filter(|_| !is_time_settled).map(|start| &self.bytes[start..]);
        let text_column = options.text_field.as_ref().and_then(|field| field.parse::<usize>().ok());
        let (Some(record), Some(text_column @ 2..)) = (first_record, text_column) else { return false };
        let starts_with_unix_seconds = record.iter().take_while(|byte| byte.is_ascii_digit()).count() == 10;
        text_column == 2 || starts_with_unix_seconds
    }

    /// Where a line that starts with a time and a tab is, if one comes before any header. A line with a tab that comes
    /// before it is a damaged record, and no banner.
    fn native_start(&self) -> Option<usize> {
        let mut times = TimeReader::new(self.options.calendar.clone());
        let mut is_record = |line: &[u8]| {
            starts_with_number(line) || before_tab(line).is_some_and(|field| times.looks_like_time(field))
        };
        let mut before_header = self.lines.iter().take_while(|line| !header::names_a_field(line.bytes));
        if !before_header.any(|line| is_record(line.bytes)) {
            return None;
        }
        let first = self.lines.iter().find(|line| line.bytes.contains(&b'\t'))?;
        Some(first.start)
    }

    /// Where a JSON document starts, if only comments come before it.
    fn document_start(&self) -> Option<usize> {
        let start = self.lines.iter().find(|line| !is_comment(line.bytes)).map_or(0, |line| line.start);
        Some(start + json::document_start(&self.bytes[start..])?)
    }

    fn json(&self) -> Result<Option<(Layout, usize)>> {
        match self.document_start() {
            Some(start) => self.events(Wrapping::Document, start),
            None => {
                // A line with a brace is a damaged event, and no banner.
                let first = self.lines.iter().find(|line| line.bytes.iter().any(|byte| b"{}".contains(byte)));
                self.events(Wrapping::Lines, first.map_or(0, |line| line.start))
            }
        }
    }

    fn server_sent(&self) -> Result<Option<(Layout, usize)>> {
        let data = self.lines.iter().filter_map(|line| line.bytes.strip_prefix(b"data:")).collect_vec();
        if data.iter().any(|data| data.trim_ascii_start().starts_with(b"{")) {
            return self.events(Wrapping::ServerSent, 0);
        }
        let wants_more_lines = data.is_empty() || self.could_grow();
        if wants_more_lines && self.supply != Supply::Ended {
            return Ok(None);
        }
        self.log(LineSplitter::Named(LogFormat::of(Format::Sse).expect("it is in the table")), 0)
    }

    fn events(&self, wrapping: Wrapping, start: usize) -> Result<Option<(Layout, usize)>> {
        let bytes = if wrapping == Wrapping::Document { self.bytes } else { self.whole() };
        let is_whole_document = wrapping == Wrapping::Document && self.supply == Supply::Ended;
        let is_empty_array = is_whole_document && !bytes.contains(&b'{') && bytes[start + 1..].trim_ascii() == b"]";
        if is_empty_array {
            return Ok(Some((Layout::Native, bytes.len())));
        }
        let first_line = 1 + memchr::memchr_iter(b'\n', &bytes[..start]).count() as u64;
        let paths = json::find_paths(self.name, first_line, &bytes[start..], wrapping, self.supply, self.options)?;
        Ok(paths.map(|paths| (Layout::Json(paths), start)))
    }
}

/// Rejects files, such as archives and binary data, that would parse without an error but give nonsense.
fn reject_unsupported(head: &[u8]) -> Result<(), &'static str> {
    reject_packed(head)?;
    let start = &head[..head.len().min(64)];
    if start.iter().filter(|&&byte| byte == 0).count() * 4 > start.len() {
        Err(
            "this is binary data, or UTF-16 with no byte-order mark: for that, add --encoding utf-16le, and for a trace \
             of numbers a --format such as u32be",
        )
    } else if !head.contains(&b'\n') && head.trim_ascii().contains(&b'\r') {
        Err(BARE_RETURNS)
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
