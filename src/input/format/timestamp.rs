//! Reads a record's time: a number in any usual unit, or a date.

use super::dates::{Calendar, DateReader, TimeError};
use super::zones::Fold;
use crate::support::time::{END_OF_TIME, SECOND, Time};

pub struct TimeReader {
    dates: DateReader,
    /// The last date and its result. In a busy stream the next record usually has the same date.
    last_field: Vec<u8>,
    last_result: Result<Time, TimeError>,
    second: WholeSecond,
}

/// How long `2015-02-24T19:35:52` is.
const UP_TO_SECONDS: usize = 19;

/// The last date of ISO 8601's shape, without its fraction. Records that are milliseconds apart share it.
#[derive(Default)]
struct WholeSecond {
    up_to_seconds: [u8; UP_TO_SECONDS],
    zone: Vec<u8>,
    time: Option<Time>,
}

impl TimeReader {
    pub fn new(calendar: Calendar) -> Self {
        Self {
            dates: DateReader::new(calendar),
            last_field: Vec::new(),
            last_result: Err(TimeError::Unreadable),
            second: WholeSecond::default(),
        }
    }

    #[inline(always)]
    pub fn read(&mut self, field: &[u8]) -> Result<Time, TimeError> {
        let time = if self.dates.has_format() { None } else { fast_seconds(field).or_else(|| self.iso_date(field)) };
        match time {
            Some(time) => Ok(time),
            None => self.read_any(field),
        }
    }

    /// The fast path for ISO dates, which parses a date only when its second changes.
    #[inline]
    fn iso_date(&mut self, field: &[u8]) -> Option<Time> {
        let (up_to_seconds @ [_, _, _, _, b'-', .., b':', _, _], mut zone) =
            field.split_first_chunk::<UP_TO_SECONDS>()?
        else {
            return None;
        };
        let mut micros = 0;
        if let [b'.', rest @ ..] = zone {
            let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
            if !(1..=9).contains(&digits) {
                return None;
            }
            let digit = |place: usize| if place < digits { Time::from(rest[place] - b'0') } else { 0 };
            micros = (0..6).fold(0, |micros, place| micros * 10 + digit(place));
            zone = &rest[digits..];
        }
        if self.second.up_to_seconds != *up_to_seconds || !self.second.zone.iter().eq(zone) {
            self.read_second(up_to_seconds, zone);
        }
        Some(self.second.time? + micros)
    }

    fn read_second(&mut self, up_to_seconds: &[u8; UP_TO_SECONDS], zone: &[u8]) {
        let WholeSecond { zone: buffer, time, .. } = &mut self.second;
        buffer.clear();
        buffer.extend_from_slice(up_to_seconds);
        buffer.extend_from_slice(zone);
        let is_usual = matches!(zone, [] | [b'Z' | b'+' | b'-' | b' ', ..]) && up_to_seconds[13] == b':';
        *time = match str::from_utf8(buffer) {
            Ok(text) if is_usual => self.dates.read_iso(text).filter(|time| (SECOND..END_OF_TIME).contains(time)),
            _ => None,
        };
        buffer.drain(..UP_TO_SECONDS);
        self.second.up_to_seconds = *up_to_seconds;
    }

    fn read_any(&mut self, field: &[u8]) -> Result<Time, TimeError> {
        let field = match field.trim_ascii() {
            [b'"', inner @ .., b'"'] => inner,
            plain => plain,
        };
        let is_date = self.dates.has_format() || self.last_field == field;
        let number = if is_date { None } else { number(field) };
        let time = match number {
            Some(time) => time,
            None => {
                if self.last_field != field {
                    self.last_result = self.dates.read(&String::from_utf8_lossy(field));
                    field.clone_into(&mut self.last_field);
                }
                self.last_result?
            }
        };
        if (0..END_OF_TIME).contains(&time) { Ok(time) } else { Err(TimeError::OutOfRange) }
    }

    /// The repeated stretches of local time in which it has read a date. Those are read as the first of the two.
    pub fn folds(&self) -> &[Fold] {
        &self.dates.folds
    }

    pub fn has_format(&self) -> bool {
        self.dates.has_format()
    }

    pub fn looks_like_time(&mut self, field: &[u8]) -> bool {
        self.read(field) != Err(TimeError::Unreadable)
    }
}

/// The fast path for Unix seconds with ten digits and up to eight decimals. It converts eight digits at a time, and
/// does not branch on the number of decimals.
#[inline(always)]
fn fast_seconds(field: &[u8]) -> Option<Time> {
    let head = u64::from_le_bytes(*field.first_chunk()?);
    let last = u64::from_le_bytes(*field.last_chunk()?);
    let (tens, ones, fraction) = match field[8..] {
        [tens, ones] => (tens, ones, ZEROS),
        [tens, ones, b'.', ref decimals @ ..] if (1..=8).contains(&decimals.len()) => {
            (tens, ones, ((last ^ ZEROS) >> (64 - 8 * decimals.len())) ^ ZEROS)
        }
        _ => return None,
    };
    let digit = |byte: u8| byte.is_ascii_digit().then(|| Time::from(byte - b'0'));
    Some((eight_digits(head)? * 100 + digit(tens)? * 10 + digit(ones)?) * SECOND + eight_digits(fraction)? / 100)
}

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// Converts eight ASCII digits, the first in the lowest byte. Each step joins neighbours into numbers twice as long.
#[inline(always)]
fn eight_digits(bytes: u64) -> Option<Time> {
    let digits = bytes ^ ZEROS;
    let over_nine = (digits | digits.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080;
    let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = pairs.wrapping_mul(100).wrapping_add(pairs >> 16) & 0x0000_FFFF_0000_FFFF;
    (over_nine == 0).then_some(Time::from(fours.wrapping_mul(10_000).wrapping_add(fours >> 32) as u32))
}

/// Parses a Unix time, whose size tells its unit. It avoids floats, which would put 1700000000.3 in the tick before.
fn number(field: &[u8]) -> Option<Time> {
    let digits = field.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let fraction = match &field[digits..] {
        _ if digits == 0 => return None,
        [] => &[][..],
        [b'.' | b',', fraction @ ..] if fraction.iter().all(u8::is_ascii_digit) => fraction,
        _ => return number_with_exponent(field),
    };
    let push = |value: u128, digit: &u8| value.saturating_mul(10).saturating_add(u128::from(digit - b'0'));
    let whole = match digits {
        ..20 => field[..digits].iter().fold(0u64, |value, digit| value * 10 + u64::from(digit - b'0')).into(),
        _ => field[..digits].iter().fold(0, push),
    };
    let decimals = match whole {
        ..100_000_000_000 => 6,
        100_000_000_000..100_000_000_000_000 => 3,
        100_000_000_000_000..100_000_000_000_000_000 => 0,
        _ => return Some(Time::try_from(whole / 1000).unwrap_or(Time::MAX)),
    };
    Some((0..decimals).fold(whole as Time, |micros, place| {
        micros * 10 + fraction.get(place).map_or(0, |digit| Time::from(digit - b'0'))
    }))
}

/// Accepts an exponent only after ten digits or more. Spreadsheets shorten a time to `1.7E+09`, which has lost its
/// precision, whereas `1.700000001e9` has not.
fn number_with_exponent(field: &[u8]) -> Option<Time> {
    let text = str::from_utf8(field).ok()?;
    let (mantissa, _) = text.split_once(['e', 'E'])?;
    let value = text.parse::<f64>().ok().filter(|value| value.is_finite())?;
    if mantissa.bytes().filter(u8::is_ascii_digit).count() < 10 {
        return None;
    }
    number(value.to_string().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Time, TimeError> {
        TimeReader::new(Calendar::default()).read(text.as_bytes())
    }

    #[test]
    fn every_spelling_of_one_instant() {
        for text in [
            "1424806552",
            " 1424806552.0 ",
            "1424806552,0",
            "1424806552000",
            "1424806552000000",
            "1424806552000000999",
            "1.424806552E+09",
            "2015-02-24T19:35:52Z",
            "2015-02-24 19:35:52",
            "2015-02-24 19:35:52 UTC",
            "2015-02-24T20:35:52.000+01:00",
            "2015-02-24 11:35:52 -0800",
            "Tue, 24 Feb 2015 11:35:52 PST",
            "Tue, 24 Feb 2015 20:35:52 +0100 (CET)",
            "Tue Feb 24 19:35:52 +0000 2015",
            "[24/Feb/2015:11:35:52 -0800]",
            "Tue Feb 24 19:35:52 UTC 2015",
            "Tue Feb 24 08:35:52 PM CET 2015",
            "Tue 24 Feb 2015 02:35:52 PM EST",
            "Tue, 24 Feb 15 11:35:52 PST",
            "2015-02-24 19:35:52 GMT",
            "2015-02-24 20:35:52 +0100 CET",
            "2015-02-24 20:35:52 Europe/Paris",
            "20150224 193552",
            "2015/02/24 19:35:52",
            "24/02/2015 19:35:52",
            "24.02.2015 19:35:52",
            "2/24/2015 7:35:52 PM",
            "24 Feb 2015 19:35:52",
            "24. Februar 2015 19:35:52",
            "24-févr.-2015 19:35:52",
            "2015年2月24日 19:35:52",
            "2015-055T19:35:52",
            "Tue 2015-02-24 11:35:52 PST",
            "February 24, 2015 7:35:52 pm",
        ] {
            assert_eq!(read(text), Ok(1_424_806_552_000_000), "{text}");
        }
    }

    #[test]
    fn the_usual_form_is_read_as_any_other_whatever_byte_is_changed() {
        let mut times = TimeReader::new(Calendar::default());
        for len in 8..=20 {
            for (place, byte) in (0..len).flat_map(|place| (0..=255).map(move |byte| (place, byte))) {
                let mut field = b"1729384756.918273645"[..len].to_vec();
                field[place] = byte;
                if let Some(time) = fast_seconds(&field) {
                    assert_eq!(times.read_any(&field), Ok(time), "{}", field.escape_ascii());
                }
            }
        }
        assert_eq!(fast_seconds(b"9999999999.00000199"), Some(9_999_999_999_000_001));
    }

    #[test]
    fn an_iso_date_is_read_as_any_other_whatever_byte_is_changed() {
        for zone in [None, crate::input::format::zones::zone_named("-08:00")] {
            let mut times = TimeReader::new(Calendar { zone, ..Calendar::default() });
            for date in ["2016-12-31T23:59:59Z", "2015-02-24 19:35:52.25", "2015-02-24T19:35:52.123456789+01:00"] {
                assert_eq!(times.iso_date(date.as_bytes()), Some(times.read_any(date.as_bytes()).unwrap()));
                for (place, &byte) in itertools::iproduct!(0..date.len(), b"0169.,:-+ TZx\xff") {
                    let mut field = date.as_bytes().to_vec();
                    field[place] = byte;
                    assert_eq!(times.read(&field), times.read_any(&field), "{}", field.escape_ascii());
                }
            }
        }
    }

    #[test]
    fn the_unit_changes_at_the_stated_sizes() {
        assert_eq!(read("99999999999.5"), Ok(99_999_999_999_500_000));
        assert_eq!(read("100000000000.5"), Ok(100_000_000_000_500));
        assert_eq!(read("100000000000000.5"), Ok(100_000_000_000_000));
        assert_eq!(read("100000000000000000"), Ok(100_000_000_000_000));
        assert_eq!(read("9999-12-31T23:59:59Z"), Ok(END_OF_TIME - 1_000_000));
    }

    #[test]
    fn doubtful_times_are_errors() {
        for text in ["01/02/2024", "1.2.2024 10:00", "13/02/24 10:00"] {
            assert_eq!(read(text), Err(TimeError::Ambiguous), "{text}");
        }
        for text in ["1969-12-31", &"9".repeat(50)] {
            assert_eq!(read(text), Err(TimeError::OutOfRange), "{text}");
        }
        for text in ["", "-5", "soon", "1.7E+09", "2015-02-30", "12:30", "2023-11-14T22:20:1["] {
            assert_eq!(read(text), Err(TimeError::Unreadable), "{text}");
        }
    }

    #[test]
    fn a_name_that_several_zones_share_needs_the_place() {
        let date = "2015-02-25 01:05:52 IST";
        assert_eq!(read(date), Err(TimeError::UnknownZone));
        for format in [None, Some("%F %T %Z".to_owned())] {
            let zone = crate::input::format::zones::zone_named("Asia/Kolkata");
            assert_eq!(
                TimeReader::new(Calendar { format, zone, written: None }).read(date.as_bytes()),
                Ok(1_424_806_552_000_000)
            );
        }
    }

    #[test]
    fn each_pattern_of_a_hint_reads_its_date() {
        for (date, hint) in [
            ("10/16/17 12:00", " '%m/%d/%y %H:%M'"),
            ("1.2.2024", " '%d.%m.%Y' or '%m.%d.%Y'"),
            ("01-02-2024, 7:35:52 PM", " '%d-%m-%Y, %I:%M:%S %p' or '%m-%d-%Y, %I:%M:%S %p'"),
            ("231114 095957", " '%y%m%d %H%M%S' or '%d%m%y %H%M%S'"),
        ] {
            assert_eq!(read(date).unwrap_err().hint(date.as_bytes()), hint);
        }
    }

    #[test]
    fn a_format_settles_the_order() {
        let mut times = TimeReader::new(Calendar { format: Some("%d/%m/%Y".to_owned()), ..Calendar::default() });
        assert_eq!(times.read(b"01/02/1970"), Ok(31 * 86_400_000_000));
        let mut times = TimeReader::new(Calendar { format: Some("%Y%m%d".to_owned()), ..Calendar::default() });
        assert_eq!(times.read(b"19700102"), Ok(86_400_000_000));
    }
}
