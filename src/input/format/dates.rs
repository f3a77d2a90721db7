//! Parses dates in the common machine and human formats.

use std::fmt;
use std::sync::LazyLock;

use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::{Offset, TimeZone};

use super::date_syntax::{Day, scan_whole};
use super::zones::{Fold, offset_named, split_zone_name};
use crate::support::number::ungrouped;
use crate::support::time::{self, DAY, SECOND, Time};

/// The `--time-format` of a spreadsheet's day numbers, such as 45352.25.
pub const SPREADSHEET_DAYS: &str = "spreadsheet";
/// The `--time-format` by which a number is a Unix time, whatever else it looks like.
pub const UNIX_TIME: &str = "unix";

const DATE_FORMATS: [&str; 18] = [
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
    "%a %d %b %Y",
    "%A, %B %d, %Y",
];
const TIME_FORMATS: [&str; 7] =
    [" %H:%M:%S%.f", " %H:%M:%S%.f %z", " %H:%M:%S%.f %:z", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ""];
/// Twitter's form, C's `asctime` and `date`, web servers' access logs, and syslog.
const DATETIME_FORMATS: [&str; 5] = [
    "%a %b %d %H:%M:%S %z %Y",
    "%a %b %d %H:%M:%S%.f %Y",
    "%a %b %d %I:%M:%S %p %Y",
    "%d/%b/%Y:%H:%M:%S %z",
    "%b %d %H:%M:%S%.f",
];

static PATTERNS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let joined = DATE_FORMATS.iter().flat_map(|day| TIME_FORMATS.map(|clock| format!("{day}{clock}")));
    DATETIME_FORMATS.map(String::from).into_iter().chain(joined).collect()
});

/// The strftime patterns that are tried on a date that has no given one.
pub fn usual_patterns() -> impl Iterator<Item = &'static str> {
    PATTERNS.iter().map(String::as_str)
}

/// Why a record's time could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeError {
    Unreadable,
    OutOfRange,
    /// It could be more than one date.
    Ambiguous,
    UnknownZone,
}

impl TimeError {
    /// What follows the message: for an ambiguous date, the patterns that read it.
    pub fn hint(self, field: &[u8]) -> String {
        let text = String::from_utf8_lossy(field);
        let patterns = if self == Self::Ambiguous { patterns_for(text.trim().trim_matches('"')) } else { Vec::new() };
        if patterns.is_empty() { String::new() } else { format!(" '{}'", patterns.join("' or '")) }
    }
}

impl fmt::Display for TimeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unreadable => "cannot be read (see --time-format and --time-field)",
            Self::OutOfRange => "is not in the years 1970 to 9999",
            Self::Ambiguous => "could be more than one date: say which with --time-format",
            Self::UnknownZone => {
                "names a zone that is not known, or that means several: give its place with --timezone"
            }
        })
    }
}

/// How dates are read.
#[derive(Clone, Debug, Default)]
pub struct Calendar {
    /// A strftime pattern. If it is given, no other format is tried.
    pub format: Option<String>,
    /// The zone of dates that do not name one. The default is UTC.
    pub zone: Option<TimeZone>,
    /// When the input was last written, which dates the times that have no year or no day. The default is now.
    pub written: Option<Time>,
}

impl Calendar {
    /// The latest local time that a record can have. `slack` allows for clocks that differ.
    fn latest(&self, slack: Time) -> Option<DateTime> {
        let instant =
            jiff::Timestamp::from_microsecond(self.written.unwrap_or_else(time::now).checked_add(slack)?).ok()?;
        Some(self.zone.as_ref().map_or_else(|| Offset::UTC.to_datetime(instant), |zone| zone.to_datetime(instant)))
    }

    /// A date with no year, as in syslog, gets the latest year that does not put it after the input was written.
    fn with_year(&self, month: i8, day: i8, clock: jiff::civil::Time) -> Option<DateTime> {
        let latest = self.latest(DAY)?;
        let dates = (latest.year() - 8..=latest.year()).rev().filter_map(|year| Date::new(year, month, day).ok());
        dates.map(|date| date.to_datetime(clock)).find(|local| *local <= latest)
    }

    fn with_day(&self, clock: jiff::civil::Time) -> Option<DateTime> {
        let latest = self.latest(60 * SECOND)?;
        let day = if clock <= latest.time() { latest.date() } else { latest.date().yesterday().ok()? };
        Some(day.to_datetime(clock))
    }
}

pub struct DateReader {
    calendar: Calendar,
    /// The pattern that worked last, to be tried first.
    likely: usize,
    /// The repeated stretches of local time in which it has read a date.
    pub folds: Vec<Fold>,
}

/// A date as it was written.
struct Written {
    local: DateTime,
    offset: Option<Offset>,
}

impl DateReader {
    pub fn new(mut calendar: Calendar) -> Self {
        if calendar.format.as_deref() == Some(UNIX_TIME) {
            calendar.format = None;
        }
        Self { calendar, likely: 0, folds: Vec::new() }
    }

    pub fn has_format(&self) -> bool {
        self.calendar.format.is_some()
    }

    pub fn read_iso(&mut self, text: &str) -> Option<Time> {
        let in_utc = text.strip_suffix(" UTC");
        self.instant(iso(in_utc.unwrap_or(text))?, in_utc.map(|_| "UTC"))
    }

    /// Converts a date to Unix time. It uses civil arithmetic, because `jiff::Timestamp` ends a day before the year 9999.
    fn instant(&mut self, Written { local, mut offset }: Written, zone_name: Option<&str>) -> Option<Time> {
        let zone = self.calendar.zone.as_ref();
        if let (None, Some(name)) = (offset, zone_name) {
            offset = Some(offset_named(name, local, zone)?);
        }
        if let (None, Some(zone)) = (offset, zone) {
            if let Some(fold) = Fold::around(local, zone)
                && !self.folds.contains(&fold)
            {
                self.folds.push(fold);
            }
            return Some(zone.to_timestamp(local).ok()?.as_microsecond());
        }
        let since_1970 = local.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0));
        Some(since_1970.as_micros() as Time - Time::from(offset.map_or(0, Offset::seconds)) * SECOND)
    }

    pub fn read(&mut self, text: &str) -> Result<Time, TimeError> {
        if let Some(format) = &self.calendar.format {
            // The parser knows no names of zones, so such a name is taken out first.
            let named = if format.contains("%Z") { split_zone_name(text) } else { None };
            let written = match &named {
                _ if format == SPREADSHEET_DAYS => by_day_number(text),
                Some((rest, _)) => by_pattern(&format.replace(" %Z", "").replace("%Z", ""), rest, &self.calendar),
                None => by_pattern(&format.replace("%Z", "%z"), text, &self.calendar),
            };
            let written = written.ok_or(TimeError::Unreadable)?;
            return self.instant(written, named.map(|(_, name)| name)).ok_or(TimeError::Unreadable);
        }
        let text = text.trim_start_matches('[').trim_end_matches(']');
        if let Some(scanned) = scan_whole(text) {
            let clock = scanned.clock.unwrap_or_default();
            let local = match scanned.day {
                Day::Dated { year, month, day } => Date::new(year, month, day).ok().map(|date| date.to_datetime(clock)),
                Day::Yearless { month, day } => self.calendar.with_year(month, day, clock),
                Day::Ambiguous => return Err(TimeError::Ambiguous),
            };
            let written = Written { local: local.ok_or(TimeError::Unreadable)?, offset: scanned.offset };
            return self.instant(written, scanned.zone_name).ok_or(TimeError::UnknownZone);
        }
        let named = split_zone_name(text);
        let (rest, zone_name) = named.as_ref().map_or((text, None), |(rest, name)| (rest.as_str(), Some(*name)));
        let written = self.written(rest).or_else(|error| rfc_2822(text).ok_or(error))?;
        self.instant(written, zone_name).ok_or(TimeError::UnknownZone)
    }

    fn written(&mut self, text: &str) -> Result<Written, TimeError> {
        if is_ambiguous(text) {
            return Err(TimeError::Ambiguous);
        }
        if !text.contains(|c: char| c.is_ascii_digit()) {
            return Err(TimeError::Unreadable);
        }
        let has_year_first = text.bytes().take(4).all(|byte| byte.is_ascii_digit());
        if has_year_first && let Some(written) = iso(text) {
            return Ok(written);
        }
        for index in [self.likely].into_iter().chain(0..PATTERNS.len()) {
            // `%Y` would take the 24 of 24/02/2015 for a year, and the 15 of 24 Feb 15 for the year 15.
            if (has_year_first || !PATTERNS[index].starts_with("%Y"))
                && let Some(written) = by_pattern(&PATTERNS[index], text, &self.calendar)
                && written.local.year() >= 100
            {
                self.likely = index;
                return Ok(written);
            }
            if index == self.likely
                && let Some(written) = rfc_2822(text)
            {
                return Ok(written);
            }
        }
        Err(TimeError::Unreadable)
    }
}

/// The library reads any other name of a zone, such as IST, as UTC, which would be silently wrong.
fn rfc_2822(text: &str) -> Option<Written> {
    const NAMES: [&str; 12] = ["Z", "UT", "UTC", "GMT", "EST", "EDT", "CST", "CDT", "MST", "MDT", "PST", "PDT"];
    let zone = text.split('(').next()?.split_whitespace().last()?;
    let is_known = zone.starts_with(['+', '-']) || NAMES.iter().any(|name| name.eq_ignore_ascii_case(zone));
    if !is_known {
        return None;
    }
    let zoned = rfc2822::parse(text).ok()?;
    Some(Written { local: zoned.datetime(), offset: Some(zoned.offset()) })
}

fn iso(text: &str) -> Option<Written> {
    let pieces = Pieces::parse(text).ok()?;
    Some(Written {
        local: pieces.date().to_datetime(pieces.time().unwrap_or_default()),
        offset: pieces.to_numeric_offset(),
    })
}

/// A spreadsheet's fraction of a day is not exact, so it is rounded to milliseconds.
fn by_day_number(text: &str) -> Option<Written> {
    let days = ungrouped(text).filter(|days| (0.0..3e6).contains(days))?;
    let since = jiff::SignedDuration::from_millis((days * 86_400_000.0).round() as i64);
    Some(Written { local: DateTime::constant(1899, 12, 30, 0, 0, 0, 0).checked_add(since).ok()?, offset: None })
}

fn by_pattern(pattern: &str, text: &str, calendar: &Calendar) -> Option<Written> {
    let mut parsed = strtime::parse(pattern, text).ok()?;
    if parsed.timestamp().is_some() || parsed.iana_time_zone().is_some() {
        let instant =
            parsed.to_timestamp().or_else(|_| parsed.to_zoned_datetime().map(|zoned| zoned.timestamp())).ok()?;
        return Some(Written { local: Offset::UTC.to_datetime(instant), offset: Some(Offset::UTC) });
    }
    // Beside a day of the month, a weekday adds nothing, and it is sometimes wrong.
    if parsed.day().is_some() {
        parsed.set_weekday(None);
    }
    let clock = parsed.to_time().ok()?;
    let local = match (parsed.year(), parsed.month(), parsed.day()) {
        (None, Some(month), Some(day)) => calendar.with_year(month, day, clock)?,
        (None, None, None) if parsed.hour().is_some() && parsed.to_date().is_err() => calendar.with_day(clock)?,
        _ => parsed.to_date().ok()?.to_datetime(clock),
    };
    Some(Written { local, offset: parsed.offset() })
}

/// The parts of a date that is three numbers and does not start with a whole year.
pub fn numeric_date(text: &str) -> Option<[u32; 3]> {
    let mut parts = text.split([' ', ',']).next()?.split(['/', '.', '-']).map(|part| part.parse::<u32>().ok());
    match [parts.next(), parts.next(), parts.next(), parts.next()] {
        [Some(Some(first @ ..100)), Some(Some(second @ ..100)), Some(Some(year)), None] => Some([first, second, year]),
        _ => None,
    }
}

/// Whether the date's day and month could be swapped, or its year is short, as in `231114 095957`.
fn is_ambiguous(text: &str) -> bool {
    let is_short = |date: &str| date.len() == 6 && date.parse::<u32>().is_ok_and(|date| date / 100 % 100 <= 12);
    if text.split_once(' ').is_some_and(|(date, _)| is_short(date)) {
        return true;
    }
    let Some([first, second, year]) = numeric_date(text) else { return false };
    let could_be_swapped = first <= 12 && second <= 12 && first != second;
    year < 100 || could_be_swapped
}

/// The patterns that could be meant by an ambiguous date, each of which reads it.
fn patterns_for(text: &str) -> Vec<String> {
    let day = text.split(' ').next().unwrap_or_default();
    let separator = day.matches(['/', '.', '-']).next().unwrap_or_default();
    let year = if numeric_date(text).is_some_and(|[_, _, year]| year >= 100) { "%Y" } else { "%y" };
    let mut orders = vec![vec!["%d", "%m", year], vec!["%m", "%d", year], vec!["%d", "%m"], vec!["%m", "%d"]];
    if year == "%y" {
        orders.insert(if separator.is_empty() { 0 } else { 2 }, vec![year, "%m", "%d"]);
    }
    let clocks = || TIME_FORMATS.into_iter().chain([" %H%M%S", " %H%M", " %H:%M %z", " %H:%M:%S%.f %Z", " %H:%M %Z"]);
    let clocks = || clocks().flat_map(|clock| [clock.replace("%.f", ""), clock.to_owned(), format!(",{clock}")]);
    let reads = |format: &String| {
        DateReader::new(Calendar { format: Some(format.clone()), ..Calendar::default() }).read(text).is_ok()
    };
    orders.iter().filter_map(|order| clocks().map(|clock| order.join(separator) + &clock).find(reads)).collect()
}
