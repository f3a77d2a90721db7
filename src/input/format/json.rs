//! Finds and reads the text and time of JSON Lines records.

use std::borrow::Cow;
use std::fmt;

use indexmap::IndexMap;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::fields::{self, TEXT_NAMES, TIME_NAMES};
use super::head::non_blank_lines;
use super::timestamp::TimeReader;
use crate::input::{InputOptions, Records, WHOLE_RECORD};
use crate::support::error::{Error, Result};
use crate::support::simd::set_bits;

/// How many events are searched for one that has a text. Captured streams hold many events that have none.
const HEAD_EVENTS: usize = 1000;

/// Fields are looked for no deeper than this.
const MAX_DEPTH: usize = 16;

/// An event that is nested more deeply is malformed.
const MAX_NESTING: usize = 128;

/// The key paths of the text, the time and each extra field, in that order. The time's is empty if there is none.
pub struct JsonPaths(Vec<Vec<String>>);

impl JsonPaths {
    fn new(text: Vec<String>, time: Option<Vec<String>>, options: &InputOptions) -> Self {
        let extra = options.fields.iter().map(|name| name.split('.').map(str::to_owned).collect());
        Self([text, time.unwrap_or_default()].into_iter().chain(extra).collect())
    }

    pub fn text(&self) -> &[String] {
        &self.0[0]
    }

    pub fn time(&self) -> Option<&[String]> {
        Some(&self.0[1][..]).filter(|path| !path.is_empty())
    }
}

pub fn show(path: &[String]) -> String {
    crate::support::error::excerpt(path.join(".").as_bytes())
}

/// Values stay raw, because a full parse rejects the lone surrogate that a truncated tweet can end with.
type Object<'a> = IndexMap<String, &'a RawValue>;

pub fn is_object(line: &[u8]) -> bool {
    leaves(line).is_some()
}

/// The paths of the strings and numbers in a line's object, grouped by depth.
fn leaves(line: &[u8]) -> Option<Vec<Vec<Vec<String>>>> {
    let line = String::from_utf8_lossy(line);
    let mut objects = vec![(Vec::new(), serde_json::from_str::<Object<'_>>(&line).ok()?)];
    let mut levels = Vec::new();
    while !objects.is_empty() && levels.len() < MAX_DEPTH {
        let mut level = Vec::new();
        for (parent, object) in std::mem::take(&mut objects) {
            for (key, value) in object {
                let path = [&parent[..], &[key]].concat();
                match value.get().as_bytes()[0] {
                    b'{' => objects.extend(serde_json::from_str(value.get()).ok().map(|inner| (path, inner))),
                    b'"' | b'-' | b'0'..=b'9' => level.push(path),
                    _ => {}
                }
            }
        }
        levels.push(level);
    }
    Some(levels)
}

/// A path that was asked for must match in full. A default name may be at any depth, and the shallowest wins.
fn find_path(levels: &[Vec<Vec<String>>], asked: Option<&str>, defaults: &[&str]) -> Option<Vec<String>> {
    levels.iter().find_map(|level| {
        let name = |path: &Vec<String>| if asked.is_some() { path.join(".") } else { path[path.len() - 1].clone() };
        Some(level[fields::find(&level.iter().map(name).collect::<Vec<_>>(), asked, defaults)?].clone())
    })
}

/// Detects the paths of the text and the time. Returns `None` if more input than `head` is needed.
pub fn find_paths(name: &str, head: &[u8], is_final: bool, options: &InputOptions) -> Result<Option<JsonPaths>> {
    let (asked_text, asked_time) = (options.text_field.as_deref(), options.time_field.as_deref());
    if let Some(first) = non_blank_lines(head).next()
        && matches!(first.bytes.trim_ascii(), [b'[', ..] | b"{")
    {
        let advice = "this is one JSON document, not one object a line: convert it with jq -c '.[]' or jq -c .";
        return Err(Error::at_line(name, first.number, advice));
    }
    let (mut error, mut untimed, mut events) = (None, None, 0);
    for line in non_blank_lines(head).take(HEAD_EVENTS) {
        events += 1;
        let Some(levels) = leaves(line.bytes) else { continue };
        let (role, asked) =
            match (find_path(&levels, asked_text, TEXT_NAMES), find_path(&levels, asked_time, TIME_NAMES)) {
                (Some(text), time @ Some(_)) => return Ok(Some(JsonPaths::new(text, time, options))),
                (Some(text), None) if asked_time.is_none() => {
                    untimed.get_or_insert(text);
                    continue;
                }
                (Some(_), None) => ("time", asked_time),
                (None, _) => (options.text_role, asked_text),
            };
        let names = || levels.iter().flatten().map(|path| path.join(".")).collect::<Vec<_>>();
        error.get_or_insert_with(|| Error::at_line(name, line.number, fields::missing(role, asked, &names())));
    }
    match untimed {
        Some(text) => Ok(Some(JsonPaths::new(text, None, options))),
        None if !is_final && events < HEAD_EVENTS => Ok(None),
        None => Err(error.unwrap_or_else(|| Error::at_line(name, 1, "no line is a JSON object: is --format right?"))),
    }
}

/// A string that borrows from the input when it has no escapes.
#[derive(serde::Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

/// Picks the values at some paths out of an object, and builds nothing else.
struct Picker<'p, 'de> {
    paths: &'p [Vec<String>],
    /// A bit for each path that leads through this object.
    wanted: u64,
    /// How many keys below the top this object is.
    depth: usize,
    found: &'p mut [Option<&'de RawValue>],
}

impl<'de> Visitor<'de> for Picker<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        let Self { paths, wanted, depth, found } = self;
        while let Some(Borrowed(key)) = map.next_key()? {
            let goes_on = |&path: &usize| paths[path].get(depth).is_some_and(|next| next.eq_ignore_ascii_case(&key));
            let wanted = set_bits(wanted).filter(goes_on).fold(0, |all, path| all | 1 << path);
            if wanted == 0 {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            let value: &RawValue = map.next_value()?;
            if value.get().starts_with('{') {
                // The value has been parsed once already, so this cannot fail.
                let _ = value.deserialize_map(Picker { paths, wanted, depth: depth + 1, found });
            }
            for path in set_bits(wanted).filter(|&path| paths[path].len() == depth + 1) {
                found[path] = Some(value).filter(|value| value.get() != "null");
            }
        }
        Ok(())
    }
}

/// A string's content or a number's digits. A lone surrogate, as in a truncated tweet, reads as U+FFFD.
fn scalar(value: &RawValue) -> Option<Cow<'_, [u8]>> {
    struct Bytes;

    impl<'de> Visitor<'de> for Bytes {
        type Value = Cow<'de, [u8]>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
            Ok(bytes.into())
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
            Ok(String::from_utf8_lossy(bytes).into_owned().into_bytes().into())
        }
    }

    match value.get().as_bytes() {
        [b'"', plain @ .., _] if memchr::memchr(b'\\', plain).is_none() => Some(plain.into()),
        [b'"', ..] => value.deserialize_bytes(Bytes).ok(),
        [b'{' | b'[', ..] => None,
        plain => Some(plain.into()),
    }
}

pub fn parse(input: &str, paths: &JsonPaths, mut times: Option<&mut TimeReader>, records: &mut Records) {
    let mut found = vec![None; paths.0.len()];
    let unended = (!input.is_empty() && !input.ends_with('\n')).then_some(input.len());
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', input.as_bytes()).chain(unended) {
        let line = &input[std::mem::replace(&mut start, end + 1)..end];
        if !line.trim_ascii().is_empty() {
            push_event(line, paths, &mut found, times.as_deref_mut(), records);
        }
        records.lines += 1;
    }
}

fn is_too_deep(line: &[u8]) -> bool {
    // Each level of a valid event takes two bytes.
    if line.len() <= 2 * MAX_NESTING || memchr::memchr2_iter(b'[', b'{', line).nth(MAX_NESTING).is_none() {
        return false;
    }
    let (mut bytes, mut depth, mut is_quoted) = (line.iter(), 0usize, false);
    while depth <= MAX_NESTING
        && let Some(byte) = bytes.next()
    {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_quoted = !is_quoted,
            b'[' | b'{' if !is_quoted => depth += 1,
            b']' | b'}' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > MAX_NESTING
}

fn push_event<'a>(
    line: &'a str,
    paths: &JsonPaths,
    found: &mut [Option<&'a RawValue>],
    times: Option<&mut TimeReader>,
    records: &mut Records,
) {
    if is_too_deep(line.as_bytes()) {
        return records.skip(|| format!("it is nested over {MAX_NESTING} deep"));
    }
    let mut reader = serde_json::Deserializer::from_str(line);
    found.fill(None);
    let picked = reader.deserialize_map(Picker { paths: &paths.0, wanted: (1 << paths.0.len()) - 1, depth: 0, found });
    if let Err(error) = picked.and_then(|()| reader.end()) {
        return records.skip(|| format!("not a JSON object (see column {})", error.column()));
    }
    let (text, time) = (found[0], found[1]);
    let time = time.and_then(scalar);
    match text.map(scalar) {
        Some(None) => records.skip(|| format!("{} is an object or a list, not a text", show(paths.text()))),
        None if times.is_some() && time.is_none() => records.push_empty_event(),
        text => {
            if let Some(time) = records.read_time(times, &time.unwrap_or_default()) {
                records.textless += u64::from(text.is_none());
                let text = text.flatten().unwrap_or_default();
                if found.len() == 2 {
                    return records.push_copy(time, &text);
                }
                records.fields = found.len() - 2;
                records.push_row(time, &text);
                for (path, value) in paths.0.iter().zip(found).skip(2) {
                    let cell =
                        if path[0] == WHOLE_RECORD { Some(line.as_bytes().into()) } else { value.and_then(scalar) };
                    records.push_cell(&cell.unwrap_or_default());
                }
            }
        }
    }
}
