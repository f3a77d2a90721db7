//! Finds the time in a line of a log that has no format of its own. All the rest of the line is its message.

use std::borrow::Cow;
use std::ops::Range;

use super::colours::without_colours;
use crate::input::format::date_syntax::{scan, timestamp_len, unix_time_len};
use crate::input::format::head::is_comment;

/// A time is looked for in no more of a line than this.
const LONGEST_PREFIX: usize = 256;
const LEVELS: [&str; 9] = ["TRACE", "DEBUG", "INFO", "NOTICE", "WARN", "WARNING", "ERROR", "FATAL", "CRITICAL"];

/// Where a log's lines have their times. It is the same for all of them, so that a time in a message is passed over.
pub trait TimePlace {
    fn find(line: &[u8]) -> Option<Range<usize>>;

    /// Whether the line has no time in that place, and so belongs to the record before it.
    fn continues(line: &[u8]) -> bool {
        is_indented(line) || is_detail(line) || Self::find(&plain(line)).is_none()
    }
}

/// A date and a clock start the line, perhaps in brackets or after klog's letter.
pub struct DateFirst;
pub struct UnixTimeFirst;
/// A date and a clock follow at most this many words.
pub struct DateAfter<const WORDS: usize>;
pub struct UnixTimeAfter<const WORDS: usize>;
/// The first word or two, or what the first brackets hold, in whatever spelling `--time-format` gives.
pub struct FirstWords;
/// A date starts a line that has no clock.
pub struct DayFirst;

pub fn is_indented(line: &[u8]) -> bool {
    line.first().is_none_or(u8::is_ascii_whitespace)
}

/// A line that explains the one before it may quote a time.
fn is_detail(line: &[u8]) -> bool {
    let first_word = line.split(|&byte| byte == b' ').next().unwrap_or_default();
    let is_label = matches!(first_word, b"Cause:" | b"Caused" | b"Reason:" | b"Detail:" | b"Details:");
    is_label
        || first_word.ends_with(b"Exception:")
        || matches!(first_word, [.., b'a'..=b'z', b'E', b'r', b'r', b'o', b'r', b':'])
}

/// A line as it will be parsed: in UTF-8, and without colours or the NULs that a rotation leaves.
fn plain(line: &[u8]) -> Cow<'_, [u8]> {
    let line = &line[line.iter().take_while(|&&byte| byte == 0).count()..];
    match line {
        [0x1b, ..] => without_colours(&String::from_utf8_lossy(line)).as_bytes().to_vec().into(),
        _ if line.is_ascii() => line.into(),
        _ => String::from_utf8_lossy(line).as_bytes().to_vec().into(),
    }
}

/// Whether there is something like `9:05:07` in the text.
pub fn has_clock(text: &[u8]) -> bool {
    text.windows(7).any(|part| matches!(part, [b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9', b':', b'0'..=b'6', _]))
}

/// The usual starts of a record. One that has a damaged time is then malformed, and no part of the record before.
#[inline]
fn has_usual_start(line: &[u8]) -> bool {
    matches!(
        line,
        [b'0'..=b'9', _, _, b'0'..=b'9', b'-', _, b'0'..=b'9', b'-', ..]
            | [b'[', b'0'..=b'9', _, _, b'0'..=b'9', b'-', _, b'0'..=b'9', b'-', ..]
            | [b'A'..=b'z', _, _, b' ', _, b'0'..=b'9', b' ', _, b'0'..=b'9', b':', ..]
    )
}

/// Another logger may write to the same file, as in `WARN 2024-03-01 10:00:00`.
fn has_time_after_level(line: &[u8]) -> bool {
    let line = line.strip_prefix(b"[").unwrap_or(line);
    let level = line.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    LEVELS.iter().any(|known| known.as_bytes() == &line[..level]) && DateAfter::<1>::find(line).is_some()
}

/// Whether the line starts with a time, in a spelling that we may not know.
fn starts_with_a_time(line: &[u8]) -> bool {
    let starts_with_digit = matches!(line, [b'0'..=b'9', ..] | [b'[', b'0'..=b'9', ..]);
    has_usual_start(line)
        || DateFirst::find(line).is_some()
        || has_time_after_level(line)
        || (starts_with_digit && has_clock(&line[..line.len().min(24)]))
}

#[inline]
pub fn continues_syslog(line: &[u8]) -> bool {
    let starts_record = |line: &[u8]| matches!(line, [b'<', b'0'..=b'9', ..]) || unix_time_len(line).is_some();
    DateFirst::continues(line) && !starts_record(&plain(line))
}

/// A line of logfmt has a pair among its first two words, while a message that is printed beside it seldom has.
#[inline]
pub fn continues_logfmt(line: &[u8]) -> bool {
    let first_words = line.trim_ascii_start().split(|&byte| byte == b' ').take(2);
    let has_pair = first_words.flatten().any(|&byte| byte == b'=');
    line.starts_with(b"\t") || is_comment(line) || !(has_pair || starts_with_a_time(&plain(line)))
}

#[inline]
fn at_start(line: &[u8], len_of: impl Fn(&[u8]) -> Option<usize>) -> Option<Range<usize>> {
    let start = usize::from(matches!(line, [b'[' | b'(' | b'"', ..] | [b'I' | b'W' | b'E' | b'F', b'0' | b'1', ..]));
    Some(start..start + len_of(&line[start..])?)
}

fn after_words(line: &[u8], most: usize, len_of: impl Fn(&[u8]) -> Option<usize>) -> Option<Range<usize>> {
    let mut words = 0;
    for start in 0..line.len().min(LONGEST_PREFIX) {
        let before = &line[..start];
        if !line[start].is_ascii_whitespace() && before.last().is_some_and(u8::is_ascii_whitespace) {
            words += 1;
        }
        if words > most {
            return None;
        }
        // A date in the name of a file, or the end of a longer number, is not the line's time.
        let is_inside_word = match before {
            [.., b'0'..=b'9', b':'] => true,
            [.., b' ', b'I' | b'W' | b'E' | b'F'] | [b'I' | b'W' | b'E' | b'F'] => false,
            [.., last] => last.is_ascii_alphanumeric() || !last.is_ascii() || b"./-_".contains(last),
            [] => false,
        };
        if !is_inside_word && let Some(len) = len_of(&line[start..]) {
            return Some(start..start + len);
        }
    }
    None
}

impl TimePlace for DateFirst {
    #[inline]
    fn find(line: &[u8]) -> Option<Range<usize>> {
        at_start(line, timestamp_len)
    }

    #[inline]
    fn continues(line: &[u8]) -> bool {
        !has_usual_start(line) && !starts_with_a_time(&plain(line))
    }
}

impl TimePlace for UnixTimeFirst {
    fn find(line: &[u8]) -> Option<Range<usize>> {
        at_start(line, unix_time_len)
    }
}

impl<const WORDS: usize> TimePlace for DateAfter<WORDS> {
    fn find(line: &[u8]) -> Option<Range<usize>> {
        after_words(line, WORDS, timestamp_len)
    }
}

impl<const WORDS: usize> TimePlace for UnixTimeAfter<WORDS> {
    fn find(line: &[u8]) -> Option<Range<usize>> {
        after_words(line, WORDS, unix_time_len)
    }
}

impl TimePlace for FirstWords {
    fn find(line: &[u8]) -> Option<Range<usize>> {
        let found = at_start(line, |text| {
            if line.starts_with(b"[") {
                return memchr::memchr(b']', text);
            }
            let mut words = text.split(u8::is_ascii_whitespace).peekable();
            let first = words.next()?;
            let clock = words.next_if(|_| !first.contains(&b':'));
            let half_day = words.next_if(|word| matches!(*word, b"AM" | b"PM" | b"am" | b"pm" | b"AM:" | b"PM:"));
            let zone = words.next_if(|word| matches!(*word, [b'+' | b'-', b'0' | b'1', _, _, _, ..] | b"UTC" | b"GMT"));
            let len =
                first.len() + clock.into_iter().chain(half_day).chain(zone).map(|word| 1 + word.len()).sum::<usize>();
            Some(len - usize::from(text[..len].ends_with(b":")))
        })?;
        line[found.clone()].first().is_some_and(u8::is_ascii_digit).then_some(found)
    }
}

impl TimePlace for DayFirst {
    fn find(line: &[u8]) -> Option<Range<usize>> {
        let found = at_start(line, |text| Some(scan(text)?.len))?;
        let next = line[found.end..].iter().find(|byte| byte.is_ascii_alphanumeric());
        (!next.is_some_and(u8::is_ascii_digit) && !has_clock(line)).then_some(found)
    }
}

/// A line's time, and its message.
#[inline]
pub fn time_and_message<P: TimePlace>(line: &str) -> Option<[Cow<'_, str>; 2]> {
    let time = P::find(line.as_bytes())?;
    let mut prefix = line.get(..time.start)?;
    let mut rest = line.get(time.end..)?;
    for (opening, closing) in [('[', ']'), ('(', ')'), ('"', '"')] {
        if let Some(before) = prefix.strip_suffix(opening) {
            prefix = before;
            rest = rest.strip_prefix(closing).unwrap_or(rest);
            break;
        }
    }
    let rest = rest.strip_prefix([':', ',', ';', '|']).unwrap_or(rest).trim_ascii_start();
    let message = match prefix.trim_ascii_end() {
        "" => rest.into(),
        prefix => [prefix, rest].join(" ").into(),
    };
    Some([line[time].into(), message])
}
