//! Dates as programs and people write them.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::{Offset, TimeZone};

use super::timestamp::TimeFault;
use crate::time::{SECOND, Time};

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
/// Twitter's form, C's `asctime`, web servers' access logs, and syslog.
const WHOLE: [&str; 4] =
    ["%a %b %d %H:%M:%S %z %Y", "%a %b %d %H:%M:%S %Y", "%d/%b/%Y:%H:%M:%S %z", "%b %d %H:%M:%S%.f"];

static PATTERNS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let joined = DAYS.iter().flat_map(|day| CLOCKS.map(|clock| format!("{day}{clock}")));
    WHOLE.map(String::from).into_iter().chain(joined).collect()
});

/// How dates are read.
#[derive(Clone, Debug, Default)]
pub struct Calendar {
    /// A strftime pattern, which then replaces all guessing.
    pub format: Option<String>,
    /// For dates that name none. The default is UTC.
    pub zone: Option<TimeZone>,
}

/// Takes a name such as `Europe/Paris`, or an offset such as `-08:00` or `UTC+2`.
pub fn zone_named(name: &str) -> Option<TimeZone> {
    let offset = name.strip_prefix("UTC").or(name.strip_prefix("GMT")).unwrap_or(name);
    let offset =
        if offset.len() == 2 { format!("{}0{}", offset.get(..1)?, offset.get(1..)?) } else { offset.to_owned() };
    TimeZone::get(name).or_else(|_| jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(offset)).ok()
}

pub struct DateReader {
    calendar: Calendar,
    /// The pattern that worked last, to be tried first.
    likely: usize,
}

impl DateReader {
    pub fn new(calendar: Calendar) -> Self {
        Self { calendar, likely: 0 }
    }

    pub fn has_format(&self) -> bool {
        self.calendar.format.is_some()
    }

    pub fn read(&mut self, text: &str) -> Result<Time, TimeFault> {
        let zone = self.calendar.zone.as_ref();
        if let Some(format) = &self.calendar.format {
            return by_pattern(format, text, zone).ok_or(TimeFault::Unreadable);
        }
        let text = text.trim_matches(['[', ']']);
        let (text, zone) = text.strip_suffix(" UTC").map_or((text, zone), |text| (text, None));
        if let Some(time) = iso(text, zone) {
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
                && let Some(time) = by_pattern(&PATTERNS[index], text, zone)
            {
                self.likely = index;
                return Ok(time);
            }
            if index == self.likely
                && has_known_zone(text)
                && let Ok(zoned) = rfc2822::parse(text)
            {
                return Ok(zoned.timestamp().as_microsecond());
            }
        }
        Err(TimeFault::Unreadable)
    }
}

/// RFC 2822 would have any other name, such as CEST, read as UTC.
fn has_known_zone(text: &str) -> bool {
    const NAMES: [&str; 12] = ["Z", "UT", "UTC", "GMT", "EST", "EDT", "CST", "CDT", "MST", "MDT", "PST", "PDT"];
    let zone = text.split('(').next().and_then(|date| date.split_whitespace().last()).unwrap_or_default();
    zone.starts_with(['+', '-']) || NAMES.iter().any(|name| name.eq_ignore_ascii_case(zone))
}

/// By civil arithmetic, because a `jiff::Timestamp` ends a day before the year 9999 does.
fn instant(
    date: Date,
    clock: Option<jiff::civil::Time>,
    offset: Option<Offset>,
    zone: Option<&TimeZone>,
) -> Option<Time> {
    let civil = date.to_datetime(clock.unwrap_or_default());
    if let Some(zone) = zone.filter(|_| offset.is_none()) {
        return Some(zone.to_timestamp(civil).ok()?.as_microsecond());
    }
    let since_1970 = civil.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0));
    Some(since_1970.as_micros() as Time - Time::from(offset.map_or(0, Offset::seconds)) * SECOND)
}

fn iso(text: &str, zone: Option<&TimeZone>) -> Option<Time> {
    let pieces = Pieces::parse(text).ok()?;
    instant(pieces.date(), pieces.time(), pieces.to_numeric_offset(), zone)
}

fn by_pattern(pattern: &str, text: &str, zone: Option<&TimeZone>) -> Option<Time> {
    let mut parsed = strtime::parse(pattern, text).ok()?;
    if let Ok(timestamp) = parsed.to_timestamp().or_else(|_| parsed.to_zoned_datetime().map(|zoned| zoned.timestamp()))
    {
        return Some(timestamp.as_microsecond());
    }
    let whole = |parsed: &strtime::BrokenDownTime| {
        instant(parsed.to_date().ok()?, Some(parsed.to_time().ok()?), parsed.offset(), zone)
    };
    if parsed.year().is_some() || parsed.month().is_none() {
        return whole(&parsed);
    }
    // With no year, as in syslog, it is the latest such date that is not in the future. Clocks may be a day apart.
    let limit = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24);
    let this_year = Offset::UTC.to_datetime(limit).year();
    (this_year - 8..=this_year).rev().find_map(|year| {
        parsed.set_year(Some(year)).ok()?;
        whole(&parsed).filter(|&time| time <= limit.as_microsecond())
    })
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
