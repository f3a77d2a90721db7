//! Writes any time in the way that a sample of it is written.

use std::io::Write;

use itertools::{Itertools, iproduct};
use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::{Offset, TimeZone};

use crate::input::format::dates::{Calendar, usual_patterns};
use crate::input::format::timestamp::TimeReader;
use crate::support::time::{self, SECOND, Time};

const ISO_PATTERNS: [&str; 2] = ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f"];
const FRACTION: &str = "%.f";

#[derive(Clone, Debug)]
pub struct TimeSpelling {
    whole: Whole,
    /// The decimal mark, and the number of digits after it.
    fraction: Option<(char, usize)>,
}

#[derive(Clone, Debug)]
enum Whole {
    /// A count of units since 1970, each this many nanoseconds.
    Number(i128),
    /// The patterns of what stands before a fraction and after it, and then some fixed text, such as a zone.
    Date { patterns: [String; 2], tail: String, zone: TimeZone },
}

/// The fraction that `text` starts with, and what follows it.
fn split_fraction(text: &str) -> (Option<(char, usize)>, &str) {
    let digits = text.bytes().skip(1).take_while(u8::is_ascii_digit).count();
    match text.chars().next() {
        Some(mark @ ('.' | ',')) if (1..=9).contains(&digits) => (Some((mark, digits)), &text[1 + digits..]),
        _ => (None, text),
    }
}

impl TimeSpelling {
    /// `sample` must be what `calendar` reads as `time`. It gives `None` unless the present, written in that way, would
    /// be read back to the second.
    pub fn of(sample: &str, time: Time, calendar: &Calendar) -> Option<Self> {
        let mut reader = TimeReader::new(Calendar { written: None, ..calendar.clone() });
        let now = time::now();
        let mut is_read_back = |spelling: &Self| {
            let mut written = Vec::new();
            spelling.write(now, &mut written);
            reader.read(&written).is_ok_and(|read| (0..SECOND).contains(&(now - read)))
        };
        if let Some(number) = Self::of_number(sample, time).filter(&mut is_read_back) {
            return Some(number);
        }
        let given = calendar.format.iter().map(|pattern| pattern.replace("%S", "%S%.f").replace("%.f%.f", FRACTION));
        let usual = ISO_PATTERNS.into_iter().chain(usual_patterns()).map(str::to_owned);
        // Days, months and hours may be written without their zeros.
        let unpadded = |pattern: String| {
            let bare = pattern.replace("%d", "%-d").replace("%m", "%-m").replace("%I", "%-I");
            [pattern.replace("%d", "%e"), bare, pattern].into_iter().rev()
        };
        let patterns = given.chain(usual).flat_map(unpadded).unique().collect_vec();
        // Syslog pads a day with a space, which a sample from late in a month does not show.
        let patterns = patterns.into_iter().sorted_by_key(|pattern| !pattern.starts_with("%b %e %H")).collect_vec();
        let quarters = (0..=56).chain(-48..0).filter_map(|quarters| Offset::from_seconds(quarters * 900).ok());
        let zones = calendar.zone.iter().cloned().chain(quarters.map(TimeZone::fixed));
        // Today's date may be one whose day and month the reader could swap, which says nothing against a spelling.
        let mut fitting =
            iproduct!(zones, &patterns).filter_map(|(zone, pattern)| Self::of_date(sample, time, pattern, zone));
        fitting.find(|spelling| is_read_back(spelling) || spelling.is_ambiguous_today(calendar))
    }

    fn of_number(sample: &str, time: Time) -> Option<Self> {
        let digits = sample.bytes().take_while(u8::is_ascii_digit).count();
        let (fraction, "") = split_fraction(&sample[digits..]) else { return None };
        let whole: i128 = sample[..digits].parse().ok()?;
        let is_unit = |&nanoseconds: &i128| (whole * nanoseconds / 1000 - i128::from(time)).abs() <= nanoseconds / 1000;
        let unit = [1_000_000_000, 1_000_000, 1000, 1].into_iter().find(is_unit)?;
        Some(Self { whole: Whole::Number(unit), fraction })
    }

    fn of_date(sample: &str, time: Time, pattern: &str, zone: TimeZone) -> Option<Self> {
        let (before, after) = match pattern.split_once(FRACTION) {
            Some(parts) => parts,
            None => pattern.split_at(pattern.find("%S").map_or(pattern.len(), |start| start + 2)),
        };
        let zoned = Timestamp::from_microsecond(time).ok()?.to_zoned_datetime(zone.clone());
        let (fraction, rest) = split_fraction(sample.strip_prefix(&strtime::format(before, &zoned).ok()?)?);
        let tail = rest.strip_prefix(&strtime::format(after, &zoned).ok()?)?.to_owned();
        Some(Self { whole: Whole::Date { patterns: [before, after].map(str::to_owned), tail, zone }, fraction })
    }

    fn is_ambiguous_today(&self, calendar: &Calendar) -> bool {
        let mut written = Vec::new();
        self.write(time::now(), &mut written);
        let has_seconds = matches!(&self.whole, Whole::Date { patterns, .. } if patterns[0].ends_with("%S"));
        let read = TimeReader::new(calendar.clone()).read(&written);
        has_seconds && read == Err(crate::input::format::dates::TimeError::Ambiguous)
    }

    pub fn has_whole_seconds(&self) -> bool {
        self.fraction.is_none() && matches!(self.whole, Whole::Date { .. } | Whole::Number(1_000_000_000))
    }

    pub fn write(&self, time: Time, to: &mut Vec<u8>) {
        let nanoseconds = i128::from(time) * 1000;
        let fraction_of = |unit: i128| match self.fraction {
            Some((mark, digits)) => {
                format!("{mark}{:0digits$}", nanoseconds % unit * 10_i128.pow(digits as u32) / unit)
            }
            None => String::new(),
        };
        let written = match &self.whole {
            Whole::Number(unit) => write!(to, "{}{}", nanoseconds / unit, fraction_of(*unit)),
            Whole::Date { patterns, tail, zone } => {
                let zoned = Timestamp::from_microsecond(time).unwrap_or_default().to_zoned_datetime(zone.clone());
                let [before, after] = patterns.each_ref().map(|it| strtime::format(it, &zoned).unwrap_or_default());
                write!(to, "{before}{}{after}{tail}", fraction_of(1_000_000_000))
            }
        };
        written.expect("a vector takes any bytes");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn respelled(sample: &str, format: Option<&str>) -> Option<String> {
        let calendar = Calendar { format: format.map(str::to_owned), ..Calendar::default() };
        let time = TimeReader::new(calendar.clone()).read(sample.as_bytes()).unwrap();
        let mut written = Vec::new();
        // 2027-03-04 05:06:07.089 in UTC.
        TimeSpelling::of(sample, time, &calendar)?.write(1_804_136_767_089_000, &mut written);
        String::from_utf8(written).ok()
    }

    #[test]
    fn a_time_keeps_its_unit_its_decimals_and_its_zone() {
        for (sample, expected) in [
            ("1700000000", "1804136767"),
            ("1700000000,25", "1804136767,08"),
            ("1700000000123", "1804136767089"),
            ("1700000000123456789", "1804136767089000000"),
            ("2023-11-14T22:13:20Z", "2027-03-04T05:06:07Z"),
            ("2023-11-14T22:13:20.000000+05:30", "2027-03-04T10:36:07.089000+05:30"),
            ("2023-11-14 22:13:20,500", "2027-03-04 05:06:07,089"),
            ("2023-11-14 22:13:20 UTC", "2027-03-04 05:06:07 UTC"),
            ("14/Nov/2023:22:13:20 -0800", "03/Mar/2027:21:06:07 -0800"),
            ("Tue Nov 14 22:13:20 +0000 2023", "Thu Mar 04 05:06:07 +0000 2027"),
            ("Nov 14 22:13:20", "Mar  4 05:06:07"),
            ("14.11.2023 22:13:20", "04.03.2027 05:06:07"),
            ("2/24/2015 7:35:52 PM", "3/4/2027 5:06:07 AM"),
        ] {
            assert_eq!(respelled(sample, None).as_deref(), Some(expected), "{sample}");
        }
        assert_eq!(respelled("20231114221320", Some("%Y%m%d%H%M%S")).as_deref(), Some("20270304050607"));
    }
}
