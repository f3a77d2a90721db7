//! The value of an event's field.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::engine::word::Text;

/// A whole number beyond this would be rounded, and so could equal another.
const EXACT: f64 = (1u64 << 53) as f64;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Missing,
    /// Always finite.
    Number(f64),
    Text(Arc<Text>),
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Missing => {}
            // Adding 0 turns −0 into 0.
            Self::Number(number) => (number + 0.0).to_bits().hash(state),
            Self::Text(text) => text.hash(state),
        }
    }
}

impl Value {
    pub fn of(number: f64) -> Self {
        if number.is_finite() { Self::Number(number) } else { Self::Missing }
    }

    /// Parses a cell. A code such as `007` stays text, so that it is printed unchanged and equals only itself.
    #[inline(always)]
    pub fn read(bytes: &[u8]) -> Self {
        match fast_float2::parse::<f64, _>(bytes) {
            // Most cells are measurements, and no code has a fraction.
            Ok(number) if number.abs() < EXACT && number as i64 as f64 != number => Self::Number(number),
            _ => Self::read_any(bytes.trim_ascii()),
        }
    }

    fn read_any(bytes: &[u8]) -> Self {
        match number_in(bytes) {
            Some(number) if !is_code(bytes, number) => Self::Number(number),
            _ if bytes.is_empty() => Self::Missing,
            _ => Self::Text(Arc::new(Text::from_utf8_lossy(bytes))),
        }
    }

    /// The numeric value. A code such as `007` has one too.
    #[inline]
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Missing => None,
            Self::Number(number) => Some(*number),
            Self::Text(text) => number_in(text.as_bytes()),
        }
    }

    /// Numbers and codes are ordered by value, and other texts by their bytes. A number and a text are unordered.
    pub fn order(&self, other: &Self) -> Option<Ordering> {
        let whole = |text: &Text| text.parse::<i128>().ok();
        match (self, other, self.number(), other.number()) {
            (Self::Text(a), Self::Text(b), None, None) => Some(a.cmp(b)),
            (Self::Text(a), Self::Text(b), ..) if let Some((a, b)) = whole(a).zip(whole(b)) => Some(a.cmp(&b)),
            (.., a, b) => a?.partial_cmp(&b?),
        }
    }
}

fn number_in(bytes: &[u8]) -> Option<f64> {
    fast_float2::parse(bytes).ok().or_else(|| with_decimal_comma(bytes)).filter(|number: &f64| number.is_finite())
}

/// Whether text that parses as a number is really an identifier, such as `007`, the phone number `+4917612345`, the
/// hash `12e3`, or an id too long for a float.
fn is_code(bytes: &[u8], number: f64) -> bool {
    let would_change = matches!(bytes, [b'0', _, ..] | [b'+', _, _, _, _, _, _, _, ..])
        || number.abs() >= EXACT
        || bytes.iter().any(u8::is_ascii_alphabetic);
    would_change && bytes[1..].iter().all(u8::is_ascii_alphanumeric)
}

/// Parses a number with a decimal comma. It rejects `1,234`, whose comma could mark thousands.
fn with_decimal_comma(bytes: &[u8]) -> Option<f64> {
    let (whole, fraction) = str::from_utf8(bytes).ok()?.split_once(',')?;
    (fraction.len() != 3 || whole.trim_start_matches('-') == "0").then(|| format!("{whole}.{fraction}").parse().ok())?
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => Ok(()),
            Self::Number(number) => (number + 0.0).fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}
