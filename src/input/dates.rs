//! Dates as programs and people write them. With no zone, they are UTC.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::Offset;

use super::timestamp::TimeFault;
use crate::time::Time;

const DAYS: [&str; 17] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%m.%d.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%a, %d %b %Y",
    "%A, %B %d, %Y",
];
const CLOCKS: [&str; 7] =
    [" %H:%M:%S%.f", " %H:%M:%S%.f %z", " %H:%M:%S%.f %:z", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ""];
/// Twitter's form, C's `asctime`, and web servers' access logs.
const WHOLE: [&str; 3] = ["%a %b %d %H:%M:%S %z %Y", "%a %b %d %H:%M:%S %Y", "%d/%b/%Y:%H:%M:%S %z"];

static PATTERNS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let joined = DAYS.iter().flat_map(|day| CLOCKS.map(|clock| format!("{day}{clock}")));
    WHOLE.map(String::from).into_iter().chain(joined).collect()
});

pub struct DateReader {
    format: Option<String>,
    /// The pattern that worked last, to be tried first.
    likely: usize,
}

impl DateReader {
    pub fn new(format: Option<String>) -> Self {
        Self { format, likely: 0 }
    }

    pub fn has_format(&self) -> bool {
        self.format.is_some()
    }

    pub fn read(&mut self, text: &str) -> Result<Time, TimeFault> {
        if let Some(format) = &self.format {
            return by_pattern(format, text).ok_or(TimeFault::Unreadable);
        }
        let text = text.trim_matches(['[', ']']).trim_end_matches(" UTC");
        if let Some(time) = iso(text) {
            return Ok(time);
        }
        if is_ambiguous(text) {
            return Err(TimeFault::Ambiguous);
        }
        if !text.contains(|c: char| c.is_ascii_digit()) {
            return Err(TimeFault::Unreadable);
        }
        for index in [self.likely].into_iter().chain(0..PATTERNS.len()) {
            // `%Y` would take the 24 of 24/02/2015 for a year.
            if (!PATTERNS[index].starts_with("%Y") || text.bytes().take(4).all(|byte| byte.is_ascii_digit()))
                && let Some(time) = by_pattern(&PATTERNS[index], text)
            {
                self.likely = index;
                return Ok(time);
            }
            if index == self.likely
                && let Ok(zoned) = rfc2822::parse(text)
            {
                return Ok(zoned.timestamp().as_microsecond());
            }
        }
        Err(TimeFault::Unreadable)
    }
}

/// By civil arithmetic, because a `jiff::Timestamp` ends a day before the year 9999 does.
fn instant(date: Date, clock: Option<jiff::civil::Time>, offset: Option<Offset>) -> Time {
    let since_1970 =
        date.to_datetime(clock.unwrap_or_default()).duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0));
    since_1970.as_micros() as Time - Time::from(offset.map_or(0, Offset::seconds)) * 1_000_000
}

fn iso(text: &str) -> Option<Time> {
    let pieces = Pieces::parse(text).ok()?;
    Some(instant(pieces.date(), pieces.time(), pieces.to_numeric_offset()))
}

fn by_pattern(pattern: &str, text: &str) -> Option<Time> {
    let parsed = strtime::parse(pattern, text).ok()?;
    match parsed.to_timestamp().or_else(|_| parsed.to_zoned_datetime().map(|zoned| zoned.timestamp())) {
        Ok(timestamp) => Some(timestamp.as_microsecond()),
        Err(_) => Some(instant(parsed.to_date().ok()?, Some(parsed.to_time().ok()?), parsed.offset())),
    }
}

/// Whether the date is three numbers whose day and month could be swapped, or whose year is short.
fn is_ambiguous(text: &str) -> bool {
    let mut parts =
        text.split([' ', ',']).next().unwrap_or_default().split(['/', '.', '-']).map(|part| part.parse::<u32>().ok());
    match [parts.next(), parts.next(), parts.next(), parts.next()] {
        [Some(Some(first @ ..100)), Some(Some(second @ ..100)), Some(Some(year)), None] => {
            year < 100 || (first <= 12 && second <= 12 && first != second)
        }
        _ => false,
    }
}
