//! Parses a chunk of a log.

use std::borrow::Cow;

use itertools::Either;

use super::by_regex;
use super::colours::without_colours;
use super::continuation::{self, continued_records};
use super::directive::Directive;
use super::escapes::{Decoder, backslashes};
use super::formats::{Continues, LogFormat};
use super::layout::LineSplitter;
use super::repeats::{MESSAGE, has_room, repetition};
use super::split::{self, Cells};
use crate::input::Records;
use crate::input::format::boundary::{Framing, joined_lines};
use crate::input::format::columns::{Cell, Columns};
use crate::input::format::fields;
use crate::input::format::head::is_comment;
use crate::input::format::options::Format;
use crate::input::format::shapes::{FullParser, Shape, Shapes, Tracer};
use crate::input::format::timestamp::TimeReader;
use crate::support::error::excerpt;
use crate::support::time::Time;

/// `line_before` gives the first line of the last record of the chunks before, and may wait for them.
pub fn parse(
    input: &str,
    splitter: &LineSplitter,
    columns: &Columns,
    shapes: &mut Shapes,
    times: Option<&mut TimeReader>,
    line_before: &dyn Fn() -> String,
    records: &mut Records,
) {
    records.fields = columns.fields.len();
    match splitter {
        LineSplitter::Regex(regex) => by_regex::parse(input, regex, columns, times, line_before, records),
        LineSplitter::Named(format) => {
            let input = &*without_colours(input);
            // Each message of a topic is a record.
            let continues = if records.message_times.is_empty() { format.continues_with(columns) } else { None };
            let mut parser = NamedParser {
                input,
                format,
                columns,
                times,
                line_before,
                continues,
                message: if continues.is_some() { message_column(format, columns) } else { None },
                decoders: decoders(format, columns),
                cells: Cells::new(),
                last_line: None,
            };
            shapes.parse(input, &mut parser, records);
            let next_chunk_needs_it = format.format == Format::Syslog || continues.is_some();
            records.last_line = parser.last_line.filter(|_| next_chunk_needs_it).map(str::to_owned);
        }
    }
}

/// The columns that are read and may hold escapes.
fn decoders(format: &LogFormat, columns: &Columns) -> Vec<(usize, Decoder)> {
    let read = columns.names.iter().enumerate().filter(|&(column, _)| columns.reads(column..column + 1));
    read.filter_map(|(column, name)| Some((column, (format.escapes)(name, &columns.names)?))).collect()
}

#[inline]
fn decode(decoders: &[(usize, Decoder)], cells: &mut Cells<'_>) {
    for &(column, decode) in decoders {
        if let Some(&Cow::Borrowed(text)) = cells.get(column) {
            cells[column] = decode(text);
        }
    }
}

fn push_repeated(count: usize, time: Time, record: &str, cells: &Cells<'_>, columns: &Columns, records: &mut Records) {
    if has_room(count, cells.iter().map(|cell| cell.len()).sum::<usize>().max(record.len()), records) {
        (0..count).for_each(|_| columns.push(time, record.as_bytes(), |column| cells[column].as_bytes(), records));
    }
}

/// Adds lines that continue a record which was counted before they came, as a live log's may. They take its time and
/// its fields.
fn push_late_continuation(
    lines: &str,
    format: &LogFormat,
    columns: &Columns,
    times: Option<&mut TimeReader>,
    line_before: &dyn Fn() -> String,
    records: &mut Records,
) {
    let first_line = records.lines;
    let before = if lines.lines().any(continuation::is_text) { line_before() } else { String::new() };
    let mut cells = Cells::new();
    if before.is_empty() || (format.split)(&before, columns, &mut cells).is_none() {
        for (place, line) in (0..).zip(lines.lines()).filter(|(_, line)| continuation::is_text(line)) {
            records.lines = first_line + place;
            records.skip(|| format!("{} is not of --format {}", excerpt(line.as_bytes()), format.format));
        }
    } else if let Some(message) = message_column(format, columns)
        && (message == columns.text || columns.other_texts.contains(&message))
        && let Some(time) = columns.read_time(|column| cells[column].as_bytes(), times, records)
    {
        decode(&decoders(format, columns), &mut cells);
        cells[message] = "".into();
        continuation::append(lines, &mut cells[message]);
        columns.push(time, lines.trim_ascii_end().as_bytes(), |column| cells[column].as_bytes(), records);
    }
    records.lines = first_line + lines.lines().count() as u64;
}

fn time_of_syslog(line: &str) -> String {
    let mut cells = Cells::new();
    match split::syslog(line, &Columns::default(), &mut cells) {
        Some(()) => cells[0].to_string(),
        None => String::new(),
    }
}

fn message_column(format: &LogFormat, columns: &Columns) -> Option<usize> {
    fields::find(&columns.names, None, format.texts)
}

/// The parser for a chunk of a log whose format has a name.
struct NamedParser<'a> {
    input: &'a str,
    format: &'a LogFormat,
    columns: &'a Columns,
    times: Option<&'a mut TimeReader>,
    line_before: &'a dyn Fn() -> String,
    continues: Option<Continues>,
    /// The column to which a record's further lines are added.
    message: Option<usize>,
    decoders: Vec<(usize, Decoder)>,
    cells: Cells<'a>,
    /// The first line of the last record.
    last_line: Option<&'a str>,
}

impl<'a> FullParser<'a> for NamedParser<'a> {
    fn fields(&self) -> Option<usize> {
        let Columns { time, fields, .. } = self.columns;
        let are_single_values =
            time.len() <= 1 && fields.iter().all(|field| matches!(field, Cell::At(_) | Cell::Absent));
        (are_single_values && self.format.trace.is_some()).then_some(fields.len())
    }

    fn parse(&mut self, lines: &'a str, records: &mut Records) {
        parse_named(lines, self, records);
    }

    fn shape(&self, line: Tracer<'_>) -> Option<Shape> {
        (self.format.split)(line.rest().trim_ascii_end(), self.columns, &mut Cells::new())?;
        self.format.trace?(line, self.columns)
    }

    #[inline]
    fn times(&mut self) -> Option<&mut TimeReader> {
        self.times.as_deref_mut()
    }

    fn decode(&self, field: Option<usize>, [start, end]: [u32; 2], _: &mut Records) -> Cow<'a, [u8]> {
        let value = &self.input[start as usize..end as usize];
        let cell = field.map_or(Cell::At(self.columns.text), |field| self.columns.fields[field]);
        let decoded = match self.decoders.iter().find(|(column, _)| cell == Cell::At(*column)) {
            Some((_, decode)) => decode(value),
            // In logfmt the quotes say that a value has escapes, and not its column.
            None => backslashes(value),
        };
        match decoded {
            Cow::Borrowed(text) => text.as_bytes().into(),
            Cow::Owned(text) => text.into_bytes().into(),
        }
    }

    fn is_continuation(&self, lines: &str) -> bool {
        let first = || lines.split_inclusive('\n').next().unwrap_or_default();
        self.continues.is_some_and(|continues| continues(first().as_bytes()))
    }

    fn note_record(&mut self, line: &'a str) {
        self.last_line = Some(line.trim_ascii_end());
    }
}

fn parse_named<'a>(input: &'a str, parser: &mut NamedParser<'a>, records: &mut Records) {
    let NamedParser { format, columns, line_before, continues, message, .. } = *parser;
    let NamedParser { times, decoders, cells, last_line, .. } = parser;
    let is_syslog = format.format == Format::Syslog;
    let wholes = match format.framing {
        Framing::Pieces(pieces) => Either::Left(pieces.records(input)),
        Framing::LastLine(is_last) => Either::Right(joined_lines(input, is_last)),
        _ => Either::Right(joined_lines(input, |_| true)),
    };
    let wholes = match continues {
        Some(continues) => Either::Left(continued_records(input, continues)),
        None => Either::Right(wholes.map(|whole| [whole, ""])),
    };
    for [whole, continuation] in wholes {
        if continues.is_some() && continuation.len() == whole.len() {
            push_late_continuation(continuation, format, columns, times.as_deref_mut(), line_before, records);
            continue;
        }
        let record = whole[..whole.len() - continuation.len()].trim_start_matches('\0').trim_ascii_end();
        cells.clear();
        if record.is_empty() || (continues.is_none() && is_comment(record.as_bytes())) {
            if Directive::of(record).is_some_and(|new| new.format == format.format && new.names != columns.names) {
                records.fail("the log's fields change here: split the file at this line".to_owned());
            }
        } else if (format.split)(record, columns, cells).is_none() {
            records.skip(|| format!("{} is not of --format {}", excerpt(record.as_bytes()), format.format));
        } else if is_syslog && cells[0].is_empty() && times.is_some() {
            // RFC 5424 lets a sender that has no clock leave the time out. Its record takes that of the one before.
            let before = last_line.map_or_else(line_before, str::to_owned);
            cells[0] = time_of_syslog(&before).into();
            decode(decoders, cells);
            if let Some(time) = columns.read_time(|column| cells[column].as_bytes(), times.as_deref_mut(), records) {
                continuation::append(continuation, &mut cells[MESSAGE]);
                columns.push(time, record.as_bytes(), |column| cells[column].as_bytes(), records);
            }
        } else if !cells.is_empty()
            && let Some(time) = columns.read_time(|column| cells[column].as_bytes(), times.as_deref_mut(), records)
        {
            decode(decoders, cells);
            let repeat = if is_syslog { repetition(&cells[MESSAGE]) } else { None };
            match repeat {
                None => {
                    let mut written = record;
                    if let Some(message) = message
                        && !continuation.is_empty()
                        && continuation.lines().any(continuation::is_text)
                    {
                        continuation::append(continuation, &mut cells[message]);
                        written = whole.trim_start_matches('\0').trim_ascii_end();
                    }
                    columns.push(time, written.as_bytes(), |column| cells[column].as_bytes(), records);
                    *last_line = Some(record);
                }
                Some((count, Some(message))) => {
                    let mut repeated = cells.clone();
                    repeated[MESSAGE] = message.into();
                    push_repeated(count, time, record, &repeated, columns, records);
                }
                Some((count, None)) => {
                    let line = last_line.map_or_else(line_before, str::to_owned);
                    let mut repeated = Cells::new();
                    match (format.split)(&line, columns, &mut repeated) {
                        Some(()) => {
                            decode(decoders, &mut repeated);
                            push_repeated(count, time, &line, &repeated, columns, records);
                        }
                        None => records.skip(|| "the message that it repeats is not in the input".to_owned()),
                    }
                }
            }
        }
        let has_lines = matches!(format.framing, Framing::LastLine(_)) || !continuation.is_empty();
        records.lines += if has_lines { whole.lines().count() as u64 } else { 1 };
    }
}
