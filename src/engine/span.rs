//! The value of `--window`.

use std::fmt;
use std::str::FromStr;

use crate::support::time::Micros;
use crate::support::units::{deserialize_from_str, serialize_as_text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Span {
    Of(Micros),
    /// The whole input, which is judged once at its end.
    All,
}

deserialize_from_str!(Span);
serialize_as_text!(Span);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("all") { Ok(Self::All) } else { text.parse().map(Self::Of) }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Of(length) => length.fmt(f),
            Self::All => f.write_str("all"),
        }
    }
}
