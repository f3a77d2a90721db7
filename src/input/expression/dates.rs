//! Texts are ordered by their bytes, which is the order of time only for dates that are written alike, with the year first.

use std::sync::LazyLock;

use regex::Regex;

/// The length of `2024-03-01T10:00:00`.
const TO_THE_SECOND: usize = 19;

static YEAR_FIRST: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[0-9]{4}[-/.][0-9]{2}").expect("it is valid"));
static YEAR_LATER: LazyLock<Regex> = LazyLock::new(|| {
    let numeric = r"[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}";
    let month = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*";
    let named = format!("[0-9]{{1,2}}[-/ ]{month}|{month} +[0-9]{{1,2}}");
    Regex::new(&format!(r"(?i)^({numeric}|{named})\b")).expect("it is valid")
});

pub fn starts_with_year(text: &str) -> bool {
    YEAR_FIRST.is_match(text)
}

pub fn starts_with_day_or_month(text: &str) -> bool {
    YEAR_LATER.is_match(text)
}

/// What follows the time of day and its fraction.
fn zone(date: &str) -> &str {
    let clock = date.get("2024-03-01T".len()..).unwrap_or_default();
    clock.trim_start_matches(|character: char| character.is_ascii_digit() || ":.,".contains(character))
}

/// Whether `value` has its digits and separators where `date` has, and the zone that `date` names, if it names one.
pub fn is_written_like(value: &str, date: &str) -> bool {
    let is_alike = |(a, b): (u8, u8)| a == b || (a.is_ascii_digit() && b.is_ascii_digit());
    let has_same_shape = value.bytes().zip(date.bytes()).take(TO_THE_SECOND).all(is_alike);
    let has_same_zone = zone(date).is_empty() || zone(date) == zone(value);
    starts_with_year(value) && has_same_shape && has_same_zone
}
