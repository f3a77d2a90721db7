//! The full parser for JSON Lines, which takes the lines that the fast path leaves.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::scan::{RawJson, all_of, following, in_same_case, keep};
use crate::support::simd::set_bits;

/// An event that is nested more deeply is malformed.
const MAX_NESTING: usize = 128;

/// Finds the value at each path, or says why the line is malformed. A key in another letter case counts if the event
/// lacks the exact one, unless the path has a bit in `case_sensitive`.
pub fn pick<'a>(
    line: &'a str,
    paths: &[String],
    case_sensitive: u64,
    found: &mut [Option<RawJson<'a>>],
) -> Result<(), String> {
    if is_too_deep(line.as_bytes()) {
        return Err(format!("it is nested over {MAX_NESTING} deep"));
    }
    found.fill(None);
    let mut search = PathSearch { paths, ignores_case: false, reached: 0, in_other_case: 0, found };
    search.run(line, all_of(paths))?;
    let left = search.in_other_case & !search.reached & !case_sensitive;
    search.ignores_case = true;
    if left == 0 { Ok(()) } else { search.run(line, left) }
}

/// The value at each path of one line. A malformed line has none.
pub fn values_at<'a>(line: &'a [u8], paths: &[String]) -> Vec<Option<RawJson<'a>>> {
    let mut found = vec![None; paths.len()];
    if !str::from_utf8(line).is_ok_and(|line| pick(line, paths, 0, &mut found).is_ok()) {
        found.fill(None);
    }
    found
}

struct PathSearch<'p, 'de> {
    paths: &'p [String],
    ignores_case: bool,
    /// A bit for each path that the event has, even if its value is null.
    reached: u64,
    /// A bit for each path of which the event has a key in another case.
    in_other_case: u64,
    found: &'p mut [Option<RawJson<'de>>],
}

impl<'de> PathSearch<'_, 'de> {
    fn run(&mut self, line: &'de str, wanted: u64) -> Result<(), String> {
        let mut reader = serde_json::Deserializer::from_str(line);
        let fault = |error: serde_json::Error| format!("not a JSON object (see column {})", error.column());
        reader.deserialize_map(Picker { search: self, wanted, offset: 0 }).map_err(fault)?;
        reader.end().map_err(fault)
    }
}

/// A string that borrows from the input when it has no escapes.
#[derive(serde::Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

/// Picks the values at some paths out of an object, and builds nothing else.
struct Picker<'s, 'p, 'de> {
    search: &'s mut PathSearch<'p, 'de>,
    /// A bit for each path that leads through this object.
    wanted: u64,
    /// How many bytes of those paths the keys that lead here take.
    offset: usize,
}

impl<'de> Visitor<'de> for Picker<'_, '_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        let Self { search, wanted, offset } = self;
        let paths = search.paths;
        while let Some(Borrowed(key)) = map.next_key()? {
            let in_any_case = following(paths, wanted, offset, key.as_bytes());
            let exact = in_same_case(paths, in_any_case, offset, key.as_bytes());
            search.in_other_case |= in_any_case & !exact;
            let wanted = if search.ignores_case { in_any_case } else { exact };
            if wanted == 0 {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            let value: &RawValue = map.next_value()?;
            if value.get().starts_with('{') {
                // The value has been parsed once already, so this cannot fail.
                let _ = value.deserialize_map(Picker { search, wanted, offset: offset + key.len() + 1 });
            }
            for path in set_bits(wanted) {
                if keep(RawJson::of_raw(value.get()), &paths[path], offset + key.len(), &mut search.found[path]) {
                    search.reached |= 1 << path;
                }
            }
        }
        Ok(())
    }
}

fn is_too_deep(line: &[u8]) -> bool {
    // Each level of a valid event takes two bytes.
    if line.len() <= 2 * MAX_NESTING || memchr::memchr2_iter(b'[', b'{', line).nth(MAX_NESTING).is_none() {
        return false;
    }
    let mut bytes = line.iter();
    let mut depth = 0usize;
    let mut is_quoted = false;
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
