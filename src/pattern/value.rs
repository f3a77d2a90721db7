//! The value of an event's field.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::word::Text;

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

    /// Codes such as `007`, and ids too long for a float, stay text unless the pattern computes with them.
    #[inline(always)]
    pub fn read(bytes: &[u8], is_numeric: bool) -> Self {
        match is_numeric.then(|| fast_float2::parse(bytes)) {
            Some(Ok(number)) => Self::of(number),
            _ => Self::read_any(bytes, is_numeric),
        }
    }

    fn read_any(bytes: &[u8], is_numeric: bool) -> Self {
        let bytes = bytes.trim_ascii();
        let is_code = |number: f64| {
            bytes.iter().all(u8::is_ascii_digit) && (number >= EXACT || (bytes.len() > 1 && bytes[0] == b'0'))
        };
        match fast_float2::parse::<f64, _>(bytes).ok().or_else(|| with_decimal_comma(bytes)) {
            Some(number) if is_numeric || (number.is_finite() && !is_code(number)) => Self::of(number),
            _ if bytes.is_empty() => Self::Missing,
            _ => Self::Text(Arc::new(Text::from_utf8_lossy(bytes))),
        }
    }

    #[inline]
    pub fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    #[inline]
    pub fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.partial_cmp(b),
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }
}

/// `1,234` could be a thousand, so it is not read.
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
