//! The shape of a line of JSON: all but its strings, numbers and booleans is fixed text.

use itertools::Itertools;

use super::paths::JsonPaths;
use super::scan::RawJson;
use crate::input::format::shapes::{Kind, Shape, Slots, Tracer};

/// The scanner must have taken the line, and `found` is what it found there at each path.
pub fn trace(mut line: Tracer<'_>, paths: &JsonPaths, found: &[Option<RawJson<'_>>]) -> Option<Shape> {
    let (texts, rest) = found.split_at(paths.texts);
    let time = &rest[..paths.times];
    let value_of = |field| paths.values_of(field, found).map(|(_, value)| value).at_most_one().ok();
    let fields: Vec<_> = (0..paths.fields().len()).map(value_of).collect::<Option<_>>()?;
    let are_scalars = found.iter().flatten().all(|value| !matches!(value.json[0], b'{' | b'['));
    // Which of several texts is read depends on what they hold.
    let has_one_text_at_most = texts.iter().flatten().count() <= 1;
    if !are_scalars || !has_one_text_at_most || time.iter().any(Option::is_none) {
        return None;
    }
    loop {
        let rest = line.rest();
        let is_here = |value: &Option<RawJson<'_>>| value.is_some_and(|value| value.json.as_ptr() == rest.as_ptr());
        let slots = || Slots::new(texts.iter().any(is_here), time.iter().any(is_here), fields.iter().map(is_here));
        match rest.as_bytes().first()? {
            b'"' if let Some(key) = key_at_start(rest) => line.fixed(key)?,
            b'"' => {
                line.fixed("\"")?;
                line.value(Kind::JsonString, slots())?;
                line.fixed("\"")?;
            }
            b'-' | b'0'..=b'9' => {
                line.value(Kind::JsonNumber, slots())?;
                if !line.rest().trim_ascii_start().starts_with([',', '}', ']']) {
                    return None;
                }
            }
            b't' | b'f' => line.value(Kind::JsonBoolean, slots())?,
            b'\n' => return Some(line.end()),
            _ => line.fixed(rest.get(..1)?)?,
        }
    }
}

/// The string that starts `json`, with its quotes, if it is a key. The scanner takes no key with escapes.
fn key_at_start(json: &str) -> Option<&str> {
    let end = 1 + json[1..].find(['"', '\\'])?;
    let is_key = json[end..].strip_prefix('"')?.trim_ascii_start().starts_with(':');
    is_key.then(|| &json[..=end])
}
