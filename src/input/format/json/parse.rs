//! Reads the text, the time and the extra fields of JSON events.

use std::borrow::Cow;

use super::events::{Found, Wrapping, objects};
use super::lists::{cell_of, text_of};
use super::paths::JsonPaths;
use super::pick::pick;
use super::scan::{RawJson, Scanner, Stops, key_ends, unescape};
use super::shape;
use crate::input::format::fields::joined_time;
use crate::input::format::head::is_comment;
use crate::input::format::notations::has_doubtful_point;
use crate::input::format::shapes::{FullParser, Shape, Shapes, Tracer};
use crate::input::format::timestamp::TimeReader;
use crate::input::{Records, WHOLE_RECORD};
use crate::support::error::excerpt;
use crate::support::simd::Isa;

pub fn parse(
    input: &str,
    paths: &JsonPaths,
    shapes: &mut Shapes,
    times: Option<&mut TimeReader>,
    records: &mut Records,
) {
    if paths.wrapping != Wrapping::Lines || paths.list.is_some() {
        return parse_wrapped(input, paths, times, records);
    }
    let mut parser = LineParser { input, paths, key_ends: key_ends(&paths.all), isa: shapes.isa(), times };
    shapes.parse(input, &mut parser, records);
}

/// The parser for a chunk of JSON Lines.
struct LineParser<'a> {
    input: &'a str,
    paths: &'a JsonPaths,
    key_ends: Vec<u64>,
    isa: Isa,
    times: Option<&'a mut TimeReader>,
}

fn scanner<'a, 'p>(lines: &'a str, stops: &'p [u64], paths: &'p JsonPaths, key_ends: &'p [u64]) -> Scanner<'a, 'p> {
    let found = vec![None; paths.all.len()];
    Scanner { input: lines.as_bytes(), stops, paths: &paths.all, case_sensitive: paths.case_sensitive, key_ends, found }
}

impl<'a> FullParser<'a> for LineParser<'a> {
    fn fields(&self) -> Option<usize> {
        let fields = self.paths.fields();
        let are_single_values = self.paths.times <= 1 && fields.iter().all(|path| path != WHOLE_RECORD);
        are_single_values.then_some(fields.len())
    }

    fn parse(&mut self, lines: &'a str, records: &mut Records) {
        let bytes = lines.as_bytes();
        let stops = self.isa.run(Stops(bytes));
        let mut scanner = scanner(lines, &stops, self.paths, &self.key_ends);
        let mut start = 0;
        while start < lines.len() {
            let scanned = scanner.line(start);
            let end = scanned.or_else(|| Some(start + memchr::memchr(b'\n', &bytes[start..])?)).unwrap_or(lines.len());
            let line = &lines[start..end];
            start = end + 1;
            let times = self.times.as_deref_mut();
            match scanned {
                Some(_) => push_event(line, self.paths, &scanner.found, times, records),
                None => parse_event(line.trim_start_matches('\0'), self.paths, times, records),
            }
            records.lines += 1;
        }
    }

    fn shape(&self, line: Tracer<'_>) -> Option<Shape> {
        let stops = self.isa.run(Stops(line.rest().as_bytes()));
        let mut scanner = scanner(line.rest(), &stops, self.paths, &self.key_ends);
        scanner.line(0)?;
        shape::trace(line, self.paths, &scanner.found)
    }

    #[inline]
    fn times(&mut self) -> Option<&mut TimeReader> {
        self.times.as_deref_mut()
    }

    fn decode(&self, field: Option<usize>, [start, end]: [u32; 2], records: &mut Records) -> Cow<'a, [u8]> {
        let value = &self.input.as_bytes()[start as usize..end as usize];
        if value.contains(&b'\\') {
            return unescape(value).into();
        }
        // Of the values without escapes, only numbers are sent here.
        if let Some(field) = field.filter(|_| has_doubtful_point(value)) {
            records.note_certain_point(field);
        }
        value.into()
    }

    #[inline]
    fn counts_textless(&self) -> bool {
        self.paths.texts > 0
    }
}

fn parse_event(event: &str, paths: &JsonPaths, times: Option<&mut TimeReader>, records: &mut Records) {
    if !event.trim_ascii().is_empty() && !is_comment(event.as_bytes()) {
        let mut found = vec![None; paths.all.len()];
        match pick(event, &paths.all, paths.case_sensitive, &mut found) {
            Ok(()) => push_event(event, paths, &found, times, records),
            Err(reason) => records.skip(|| reason),
        }
    }
}

fn parse_wrapped(input: &str, paths: &JsonPaths, mut times: Option<&mut TimeReader>, records: &mut Records) {
    for (line, found) in paths.wrapping.pieces(input) {
        records.lines = line;
        match (found, &paths.list) {
            (Found::Stray, _) => records.skip(|| "not a JSON object".to_owned()),
            (Found::Unclosed, _) => records.fail("an object that opens here is never closed".to_owned()),
            (Found::Event(event), None) => parse_event(&event, paths, times.as_deref_mut(), records),
            (Found::Event(page), Some(list)) => parse_page(&page, list, paths, times.as_deref_mut(), records),
        }
    }
    records.lines = memchr::memchr_iter(b'\n', input.as_bytes()).count() as u64;
}

fn parse_page(page: &str, list: &String, paths: &JsonPaths, mut times: Option<&mut TimeReader>, records: &mut Records) {
    let mut found = [None];
    match (pick(page, std::slice::from_ref(list), 0, &mut found), found) {
        (Err(_), _) if is_comment(page.as_bytes()) => {}
        (Err(reason), _) => records.skip(|| reason),
        (Ok(()), [None]) => parse_event(page, paths, times, records),
        (Ok(()), [Some(events)]) => {
            for (_, found) in objects(&String::from_utf8_lossy(events.json)) {
                match found {
                    Found::Event(event) => parse_event(&event, paths, times.as_deref_mut(), records),
                    _ => records.skip(|| format!("an item of {} is not a JSON object", excerpt(list.as_bytes()))),
                }
            }
        }
    }
}

/// The first of the texts that is not empty. A retweet keeps its `RT @user: ` in front of the full text.
fn first_text<'a>(paths: &[String], found: &[Option<RawJson<'a>>]) -> Option<Option<Cow<'a, [u8]>>> {
    let mut given = paths.iter().zip(found).filter_map(|(path, value)| Some((path, (*value)?)));
    let Some((path, value)) = given.clone().find(|(_, value)| value.json != b"\"\"") else {
        return given.next().map(|(path, value)| text_of(value, path));
    };
    let is_of_original = |path: &String| path.contains("retweeted_status.");
    let own = if is_of_original(path) { given.find(|(path, _)| !is_of_original(path)) } else { None };
    let Some((own_path, own_value)) = own else {
        return Some(text_of(value, path));
    };
    let own = text_of(own_value, own_path)?;
    let full = text_of(value, path)?;
    Some(Some(match memchr::memmem::find(&own, b": ") {
        Some(colon) if own.starts_with(b"RT @") => [&own[..colon + 2], &full].concat().into(),
        _ => own,
    }))
}

#[inline(always)]
fn push_event(
    line: &str,
    paths: &JsonPaths,
    found: &[Option<RawJson<'_>>],
    times: Option<&mut TimeReader>,
    records: &mut Records,
) {
    let (texts, rest) = found.split_at(paths.texts);
    let time = &rest[..paths.times];
    let text = match texts {
        [text] => text.map(|text| text_of(text, &paths.all[0])),
        _ => first_text(paths.text(), texts),
    };
    // Only a text with escapes, or one that was put together, is not borrowed.
    if matches!(text, Some(Some(Cow::Owned(_)))) {
        records.has_lists |= texts.iter().flatten().any(|text| text.is_list());
    }
    let time = match time {
        [] | [None, ..] => None,
        [Some(time)] => time.scalar(),
        parts => Some(joined_time(parts.iter().filter_map(|part| (*part)?.scalar())).into()),
    };
    match text {
        Some(None) => {
            records.skip(|| format!("{} holds an object, not a text", excerpt(paths.text().join(",").as_bytes())))
        }
        None if times.is_some() && time.is_none() => records.push_empty_event(),
        text => {
            if let Some(time) = records.read_time(times, &time.unwrap_or_default()) {
                records.textless += u64::from(text.is_none() && !texts.is_empty());
                let text = text.flatten().unwrap_or_default();
                if paths.fields().is_empty() {
                    return records.push_copy(time, &text);
                }
                records.fields = paths.fields().len();
                records.push_row(time, &text);
                push_cells(line, paths, found, records);
            }
        }
    }
}

#[inline(always)]
fn push_cells(line: &str, paths: &JsonPaths, found: &[Option<RawJson<'_>>], records: &mut Records) {
    for (field, name) in paths.fields().iter().enumerate() {
        if name == WHOLE_RECORD {
            records.push_cell(&on_one_line(line, paths.wrapping));
            continue;
        }
        let Some((path, value)) = paths.values_of(field, found).find(|(_, value)| value.json != b"\"\"") else {
            records.push_cell(b"");
            continue;
        };
        if has_doubtful_point(value.json) {
            records.note_certain_point(field);
        }
        match value.scalar() {
            Some(scalar) => records.push_cell(&scalar),
            None if !paths.keeps_lists => {
                if paths.other_texts.contains(&field) && text_of(value, path).is_none() {
                    records.note_object(field);
                }
                records.push_cell(&cell_of(value, path));
            }
            None if value.is_list() && value.unfollowed == 0 => records.push_cell(value.json),
            None => records.push_cell(b""),
        }
    }
}

/// A whole record must stay on one line, and white space is all that a line break in it can be.
#[inline]
fn on_one_line(event: &str, wrapping: Wrapping) -> Cow<'_, [u8]> {
    if wrapping == Wrapping::Lines {
        return event.as_bytes().into();
    }
    event.lines().map(str::trim_ascii).collect::<String>().into_bytes().into()
}
