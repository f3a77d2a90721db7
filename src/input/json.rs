//! Finds and reads the text and time of JSON Lines records.

use std::borrow::Cow;
use std::fmt;

use indexmap::IndexMap;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::fields::{self, USUAL_TEXT, USUAL_TIME};
use super::layout::filled_lines;
use super::timestamp::TimeReader;
use super::{InputOptions, Records};
use crate::error::{Error, Result};

/// How many events are searched for one that has a text. Captures hold many that have none.
const HEAD_EVENTS: usize = 1000;

/// Fields are looked for no deeper than this.
const MAX_DEPTH: usize = 16;

/// An event that is nested more deeply is malformed.
const MAX_NESTING: usize = 128;

/// Keys from the top of an object down, spelled as the input spells them.
pub struct JsonPaths {
    pub text: Vec<String>,
    pub time: Option<Vec<String>>,
}

pub fn show(path: &[String]) -> String {
    crate::error::excerpt(path.join(".").as_bytes())
}

/// Values stay raw, because a full parse refuses the half of a surrogate pair that a cut tweet ends with.
type Object<'a> = IndexMap<String, &'a RawValue>;

pub fn is_object(line: &[u8]) -> bool {
    leaves(line).is_some()
}

/// The paths of the strings and numbers in a line's object, a level at a time.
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

/// A path that was asked for must match whole. A usual name may be at any depth, and the highest wins.
fn find_path(levels: &[Vec<Vec<String>>], asked: Option<&str>, usual: &[&str]) -> Option<Vec<String>> {
    levels.iter().find_map(|level| {
        let name = |path: &Vec<String>| if asked.is_some() { path.join(".") } else { path[path.len() - 1].clone() };
        Some(level[fields::find(&level.iter().map(name).collect::<Vec<_>>(), asked, usual)?].clone())
    })
}

/// `None` if more than `head` is needed to tell.
pub fn find_paths(name: &str, head: &[u8], is_all: bool, options: &InputOptions) -> Result<Option<JsonPaths>> {
    let (asked_text, asked_time) = (options.text_field.as_deref(), options.time_field.as_deref());
    if let Some(first) = filled_lines(head).next().filter(|line| matches!(line.bytes.trim_ascii(), [b'[', ..] | b"{")) {
        let advice = "this is one JSON document, not one object a line: convert it with jq -c '.[]' or jq -c .";
        return Err(Error::at_line(name, first.number, advice));
    }
    let (mut fault, mut untimed, mut events) = (None, None, 0);
    for line in filled_lines(head).take(HEAD_EVENTS) {
        events += 1;
        let Some(levels) = leaves(line.bytes) else { continue };
        let (role, asked) =
            match (find_path(&levels, asked_text, USUAL_TEXT), find_path(&levels, asked_time, USUAL_TIME)) {
                (Some(text), time @ Some(_)) => return Ok(Some(JsonPaths { text, time })),
                (Some(text), None) if asked_time.is_none() => {
                    untimed.get_or_insert(text);
                    continue;
                }
                (Some(_), None) => ("time", asked_time),
                (None, _) => ("text", asked_text),
            };
        let names = || levels.iter().flatten().map(|path| path.join(".")).collect::<Vec<_>>();
        fault.get_or_insert_with(|| Error::at_line(name, line.number, fields::missing(role, asked, &names())));
    }
    match untimed {
        Some(text) => Ok(Some(JsonPaths { text, time: None })),
        None if !is_all && events < HEAD_EVENTS => Ok(None),
        None => Err(fault.unwrap_or_else(|| Error::at_line(name, 1, "no line is a JSON object: is --format right?"))),
    }
}

/// A string that borrows from the input when it has no escapes.
#[derive(serde::Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

/// Picks the values at two paths out of an object, and builds nothing else.
struct Pick<'p>([Option<&'p [String]>; 2]);

impl<'de> DeserializeSeed<'de> for Pick<'_> {
    type Value = [Option<&'de RawValue>; 2];

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        from.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Pick<'_> {
    type Value = [Option<&'de RawValue>; 2];

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut found = [None; 2];
        while let Some(Borrowed(key)) = map.next_key()? {
            let below = self.0.map(|path| {
                path?.split_first().filter(|(first, _)| first.eq_ignore_ascii_case(&key)).map(|(_, rest)| rest)
            });
            if below == [None; 2] {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            let value: &RawValue = map.next_value()?;
            let inner = if value.get().starts_with('{') {
                Pick(below).deserialize(value).unwrap_or_default()
            } else {
                [None; 2]
            };
            for (index, below) in below.iter().enumerate() {
                match below {
                    Some([]) => found[index] = Some(value).filter(|value| value.get() != "null"),
                    Some(_) => found[index] = inner[index],
                    None => {}
                }
            }
        }
        Ok(found)
    }
}

/// A string's content or a number's digits. Half of a surrogate pair, as cut tweets have, reads as U+FFFD.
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
        [b'"', ..] => value.deserialize_bytes(Bytes).ok(),
        [b'{' | b'[', ..] => None,
        plain => Some(plain.into()),
    }
}

pub fn parse(input: &str, paths: &JsonPaths, mut times: Option<&mut TimeReader>, records: &mut Records) {
    for line in input.split_terminator('\n') {
        if !line.trim_ascii().is_empty() {
            push_event(line, paths, times.as_deref_mut(), records);
        }
        records.lines += 1;
    }
}

fn is_too_deep(line: &[u8]) -> bool {
    if line.len() <= MAX_NESTING || memchr::memchr2_iter(b'[', b'{', line).nth(MAX_NESTING).is_none() {
        return false;
    }
    let (mut bytes, mut depth, mut is_quoted) = (line.iter(), 0usize, false);
    while let Some(byte) = bytes.next().filter(|_| depth <= MAX_NESTING) {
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

fn push_event(line: &str, paths: &JsonPaths, times: Option<&mut TimeReader>, records: &mut Records) {
    if is_too_deep(line.as_bytes()) {
        return records.skip(|| format!("it is nested over {MAX_NESTING} deep"));
    }
    let mut reader = serde_json::Deserializer::from_str(line);
    let picked = Pick([Some(&paths.text), paths.time.as_deref()]).deserialize(&mut reader);
    let [text, time] = match picked.and_then(|found| reader.end().map(|()| found)) {
        Ok(found) => found,
        Err(error) => return records.skip(|| format!("not a JSON object (see column {})", error.column())),
    };
    let time = time.and_then(scalar);
    match text.map(scalar) {
        Some(None) => records.skip(|| format!("{} is an object or a list, not a text", show(&paths.text))),
        None if times.is_some() && time.is_none() => records.push_bare(),
        text => {
            if let Some(time) = records.read_time(times, &time.unwrap_or_default()) {
                records.textless += u64::from(text.is_none());
                records.push_copy(time, &text.flatten().unwrap_or_default());
            }
        }
    }
}
