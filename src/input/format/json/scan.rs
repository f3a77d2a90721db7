//! The fast path for JSON Lines. It checks a line's syntax and finds the wanted values, and builds nothing.
//!
//! A bitmap of the bytes at which a string can end is made with SIMD, so that passing over a string takes one step.

use std::borrow::Cow;

use crate::support::simd::{AsciiSet, BLOCK, Blocks, Kernel, Lanes, set_bits};

/// A line that is nested more deeply is left to the full parser.
const MAX_DEPTH: usize = 32;

const STOPS: AsciiSet = AsciiSet::new(&[b"\0\x1f", b"\"\"", b"\\\\"]);

/// A value that is known to be valid JSON, and is not null.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RawJson<'a> {
    pub json: &'a [u8],
    pub has_escapes: bool,
    /// If this is a list on the way to the path's end, how many bytes of the path lead on from its items.
    pub unfollowed: u32,
}

impl<'a> RawJson<'a> {
    #[inline(always)]
    pub fn new(json: &'a [u8], has_escapes: bool) -> Option<Self> {
        (json != b"null").then_some(Self { json, has_escapes, unfollowed: 0 })
    }

    pub fn of_raw(json: &'a str) -> Option<Self> {
        Self::new(json.as_bytes(), json.starts_with('"') && json.contains('\\'))
    }

    #[inline(always)]
    pub fn is_list(self) -> bool {
        self.json[0] == b'['
    }

    /// A string's content or a number's digits.
    #[inline(always)]
    pub fn scalar(self) -> Option<Cow<'a, [u8]>> {
        match self.json {
            [b'"', content @ .., _] => Some(if self.has_escapes { unescape(content).into() } else { content.into() }),
            [b'{' | b'[', ..] => None,
            plain => Some(plain.into()),
        }
    }
}

/// Keeps the value of a key that ends `key_end` bytes into `path`, if the path ends there or goes on through a list.
/// Returns whether it did.
#[inline(always)]
pub fn keep<'a>(value: Option<RawJson<'a>>, path: &str, key_end: usize, found: &mut Option<RawJson<'a>>) -> bool {
    if path.len() == key_end {
        *found = value;
        return true;
    }
    let Some(list) = value.filter(|value| value.is_list() && found.is_none()) else { return false };
    *found = Some(RawJson { unfollowed: (path.len() - key_end) as u32, ..list });
    true
}

/// A lone surrogate, as at the end of a truncated tweet, reads as three invalid bytes of UTF-8 would.
pub fn unescape(mut content: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(content.len());
    while let Some(backslash) = content.iter().position(|&byte| byte == b'\\') {
        text.extend_from_slice(&content[..backslash]);
        content = &content[backslash..];
        let units = std::iter::from_fn(|| {
            let unit = code_unit(content)?;
            content = &content[6..];
            Some(unit)
        });
        let len = text.len();
        for decoded in char::decode_utf16(units) {
            let mut buffer = [0; 4];
            text.extend_from_slice(
                decoded.map_or("\u{fffd}\u{fffd}\u{fffd}", |c| c.encode_utf8(&mut buffer)).as_bytes(),
            );
        }
        if text.len() == len {
            text.push(escaped_byte(content[1]).unwrap_or_default());
            content = &content[2..];
        }
    }
    text.extend_from_slice(content);
    text
}

/// The number in an escape such as `\u00e9` at the start of `text`.
#[inline]
fn code_unit(text: &[u8]) -> Option<u16> {
    let [b'\\', b'u', digits @ ..] = text.first_chunk::<6>()? else { return None };
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

#[inline]
fn escaped_byte(letter: u8) -> Option<u8> {
    Some(match letter {
        b'"' | b'\\' | b'/' => letter,
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        _ => return None,
    })
}

/// A set with a bit for each path.
pub fn all_of(paths: &[String]) -> u64 {
    u64::MAX >> (64 - paths.len())
}

/// Those of the `wanted` paths that go on with `key`, in any letter case, after `offset` bytes.
#[inline(always)]
pub fn following(paths: &[String], wanted: u64, offset: usize, key: &[u8]) -> u64 {
    let end = offset + key.len();
    let has_key = |path: &[u8]| {
        // Keys are short, and nearly always in the case that was asked for.
        let is_same = |(own, other): (&u8, &u8)| own == other || own.eq_ignore_ascii_case(other);
        (path.len() == end || path.get(end) == Some(&b'.')) && path[offset..end].iter().zip(key).all(is_same)
    };
    // This runs for each key of each line, and a `fold` is not inlined.
    let mut found = 0;
    for path in set_bits(wanted) {
        found |= u64::from(has_key(paths[path].as_bytes())) << path;
    }
    found
}

/// Those of the paths that [`following`] has found which have the key in its own case.
#[inline(always)]
pub fn in_same_case(paths: &[String], following: u64, offset: usize, key: &[u8]) -> u64 {
    let has_key = |path: &[u8]| path[offset..].iter().zip(key).all(|(own, other)| own == other);
    set_bits(following).filter(|&path| has_key(paths[path].as_bytes())).fold(0, |all, path| all | 1 << path)
}

/// For each length, the paths in which a key ends after that many bytes. Most keys are ruled out by this alone.
pub fn key_ends(paths: &[String]) -> Vec<u64> {
    let mut ends = vec![0; paths.iter().map(|path| path.len() + 1).max().unwrap_or(0)];
    for (index, path) in paths.iter().enumerate() {
        memchr::memchr_iter(b'.', path.as_bytes()).chain([path.len()]).for_each(|end| ends[end] |= 1 << index);
    }
    ends
}

/// Makes the bitmap of a text's quotes, backslashes and control characters.
pub struct Stops<'a>(pub &'a [u8]);

impl Kernel for Stops<'_> {
    type Output = Vec<u64>;

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) -> Vec<u64> {
        let blocks = Blocks::new(self.0);
        let mut stops = vec![0; blocks.count()];
        for (index, stops) in stops.iter_mut().enumerate() {
            *stops = lanes.any_of(blocks.get(index), &STOPS);
        }
        stops
    }
}

/// Each method takes the offset of something, and returns the offset after it, or `None` to leave the line.
pub struct Scanner<'a, 'p> {
    pub input: &'a [u8],
    /// The output of [`Stops`] for `input`.
    pub stops: &'p [u64],
    pub paths: &'p [String],
    /// See [`JsonPaths::case_sensitive`](super::JsonPaths::case_sensitive).
    pub case_sensitive: u64,
    /// The output of [`key_ends`] for `paths`.
    pub key_ends: &'p [u64],
    /// The value at each path.
    pub found: Vec<Option<RawJson<'a>>>,
}

impl Scanner<'_, '_> {
    /// Fills `found`, and returns the offset of the line's line feed.
    #[inline]
    pub fn line(&mut self, start: usize) -> Option<usize> {
        self.found.fill(None);
        let end = self.object(self.expect(start, b'{')?, all_of(self.paths), 0, 0)?;
        Some(self.expect(end, b'\n')? - 1)
    }

    /// The first byte from `at` on that is not white space within a line, and the offset after it.
    #[inline(always)]
    fn token(&self, mut at: usize) -> Option<(u8, usize)> {
        loop {
            let byte = *self.input.get(at)?;
            at += 1;
            if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\r') {
                return Some((byte, at));
            }
        }
    }

    #[inline(always)]
    fn expect(&self, at: usize, byte: u8) -> Option<usize> {
        if self.input.get(at) == Some(&byte) {
            return Some(at + 1);
        }
        self.token(at).filter(|&(found, _)| found == byte).map(|(_, after)| after)
    }

    /// `at` is just inside the opening quote. The flag tells whether the string has escapes.
    #[inline(always)]
    fn string(&self, mut at: usize) -> Option<(usize, bool)> {
        let mut has_escapes = false;
        loop {
            let ahead = *self.stops.get(at / BLOCK)? >> (at % BLOCK);
            if ahead == 0 {
                at = (at / BLOCK + 1) * BLOCK;
                continue;
            }
            at += ahead.trailing_zeros() as usize;
            match *self.input.get(at..)? {
                [b'"', ..] => return Some((at + 1, has_escapes)),
                [b'\\', letter, ..] if escaped_byte(letter).is_some() => at += 2,
                ref escape if code_unit(escape).is_some() => at += 6,
                _ => return None,
            }
            has_escapes = true;
        }
    }

    /// `at` is just inside the opening brace, and `wanted` has a bit for each path that leads through the object.
    /// The keys that lead there take `offset` bytes of those paths.
    fn object(&mut self, mut at: usize, wanted: u64, offset: usize, depth: usize) -> Option<usize> {
        if let (b'}', after) = self.token(at)? {
            return Some(after);
        }
        loop {
            let key = self.expect(at, b'"')?;
            let (after_key, key_has_escapes) = self.string(key)?;
            if key_has_escapes {
                return None;
            }
            let key_end = offset + after_key - 1 - key;
            let wanted = wanted & self.key_ends.get(key_end).unwrap_or(&0);
            let key = &self.input[key..after_key - 1];
            let in_any_case = following(self.paths, wanted, offset, key);
            let wanted = in_same_case(self.paths, in_any_case, offset, key);
            // A key in another case counts only if the event has no better one, which the full parser finds out.
            if in_any_case & !wanted & !self.case_sensitive != 0 {
                return None;
            }
            let (first, after_first) = self.token(self.expect(after_key, b':')?)?;
            let (end, has_escapes) = self.value(first, after_first, wanted, key_end + 1, depth)?;
            for path in set_bits(wanted) {
                let value = RawJson::new(&self.input[after_first - 1..end], has_escapes);
                keep(value, &self.paths[path], key_end, &mut self.found[path]);
            }
            match self.token(end)? {
                (b',', after) => at = after,
                (last, after) => return (last == b'}').then_some(after),
            }
        }
    }

    /// `at` is just inside the opening bracket.
    fn array(&mut self, at: usize, depth: usize) -> Option<usize> {
        let (mut first, mut at) = self.token(at)?;
        if first == b']' {
            return Some(at);
        }
        loop {
            let (end, _) = self.value(first, at, 0, 0, depth)?;
            match self.token(end)? {
                (b',', after) => (first, at) = self.token(after)?,
                (last, after) => return (last == b']').then_some(after),
            }
        }
    }

    /// `at` is just after the value's first byte. The flag tells whether it is a string with escapes.
    #[inline(always)]
    fn value(&mut self, first: u8, at: usize, wanted: u64, offset: usize, depth: usize) -> Option<(usize, bool)> {
        let word = |rest: &[u8]| self.input[at..].starts_with(rest).then_some(at + rest.len());
        let end = match first {
            b'"' => return self.string(at),
            b'0'..=b'9' => self.number(at - 1),
            b'-' => self.number(at),
            b't' => word(b"rue"),
            b'f' => word(b"alse"),
            b'n' => word(b"ull"),
            b'{' if depth < MAX_DEPTH => self.object(at, wanted, offset, depth + 1),
            b'[' if depth < MAX_DEPTH => self.array(at, depth + 1),
            _ => None,
        };
        Some((end?, false))
    }

    /// `at` is after any sign.
    #[inline(always)]
    fn number(&self, at: usize) -> Option<usize> {
        let digits = |at: usize| {
            Some(at + self.input[at..].iter().position(|byte| !byte.is_ascii_digit())?).filter(|&end| end > at)
        };
        let mut end = if *self.input.get(at)? == b'0' { at + 1 } else { digits(at)? };
        if *self.input.get(end)? == b'.' {
            end = digits(end + 1)?;
        }
        match self.input[end..] {
            [b'e' | b'E', b'+' | b'-', ..] => digits(end + 2),
            [b'e' | b'E', ..] => digits(end + 1),
            _ => Some(end),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::input::format::json::pick::pick;
    use crate::support::simd::Isa;

    #[test]
    fn a_line_that_the_scanner_takes_reads_the_same_in_the_full_parser() {
        let event = r#"{"id":-10.5e+3, "text":"a \"b\" \u00e9\\","u":{"n":0,"time":null,"time":"x"},"l":[true,[],{},{"text":false}]}"#;
        let odd =
            ["", " ", "\t", "\r", "\0", "\"", "\\", ",", ":", "{", "}", "[", "]", "0", "e", ".", "-", "u", "null"];
        let paths = ["text", "u.time", "id", "l.text"].map(str::to_owned);
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        let mut taken = 0;
        for turn in 0..30_000 {
            let mut line = event.to_owned();
            for _ in 0..turn % 3 {
                let place = random.random_range(0..line.len());
                line.replace_range(place..place + random.random_range(0..2), odd.choose(&mut random).unwrap());
            }
            let start = turn % 130;
            let mut expected = [None; 4];
            let input = format!("{:start$}{line}\n", "");
            let is_valid = pick(&line, &paths, 0, &mut expected).is_ok();
            let isa = *Isa::available().choose(&mut random).unwrap();
            let stops = &isa.run(Stops(input.as_bytes()));
            let mut scanner = Scanner {
                input: input.as_bytes(),
                stops,
                paths: &paths,
                case_sensitive: 0,
                key_ends: &key_ends(&paths),
                found: vec![None; 4],
            };
            match scanner.line(start) {
                Some(end) => {
                    assert_eq!((is_valid, end + 1, &scanner.found[..]), (true, input.len(), &expected[..]), "{line}")
                }
                None => assert!(
                    !is_valid || line.matches('\\').count() > event.matches('\\').count() || turn % 3 == 2,
                    "{line}"
                ),
            }
            taken += usize::from(is_valid);
        }
        assert!((12_000..25_000).contains(&taken), "{taken}");
    }

    #[test]
    fn escapes_are_read_as_their_characters() {
        let text = |content: &str| String::from_utf8(unescape(content.as_bytes())).unwrap();
        let all = r#"a\"\\\/\b\f\n\r\t\u0000\u00E9\ud83d\ude02\\u0041"#;
        assert_eq!(text(all), serde_json::from_str::<String>(&format!("\"{all}\"")).unwrap());
        assert_eq!(text(r"\ud83d\ud83d\ude02\ude02\n\ud83d"), "���😂���\n���");
    }
}
