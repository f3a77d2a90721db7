//! The kinds of value that a shape can have, and where each ends.
//!
//! No value holds a line feed. One may also end at a byte that does not belong there, since the fixed text that must
//! follow it then fails to match.

use crate::support::simd::{AsciiSet, BLOCK, Block, Lanes};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// No value, because more fixed text follows or the line has ended.
    Nothing,
    /// What stands between the quotes.
    JsonString,
    /// One without an exponent.
    JsonNumber,
    JsonBoolean,
    /// What stands between quotes in a log, where a backslash escapes any character.
    Quoted,
    /// All up to a space, unless a quote starts it. It may be empty.
    Unquoted,
    /// A word without quotes, commas or backslashes.
    Word,
    /// Such a word that starts as a host's name or address does.
    Address,
    /// Such a word that starts with `HTTP/`.
    Protocol,
    /// A word without brackets or colons.
    Tag,
    Bracketed,
    /// The part of a URL from its first slash to its query.
    Path,
    Query,
    /// The rest of the line, without the white space at its end.
    Message,
    /// The rest of the line, which is not looked at.
    Ignored,
    Measured(Measure),
}

/// A format's own function, which gives the length of the value that starts the rest of a line.
#[derive(Clone, Copy)]
pub struct Measure(pub fn(&[u8]) -> Option<usize>);

impl PartialEq for Measure {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::fn_addr_eq(self.0, other.0)
    }
}

#[derive(Clone, Copy)]
pub struct ValueEnd {
    pub at: usize,
    /// Whether the value may mean something other than its bytes, as one with escapes does.
    pub needs_decoding: bool,
}

impl ValueEnd {
    #[inline(always)]
    pub fn plain(at: usize) -> Self {
        Self { at, needs_decoding: false }
    }
}

const JSON_STRING_STOPS: AsciiSet = AsciiSet::new(&[b"\0\x1f", b"\"\"", b"\\\\"]);
const QUOTED_STOPS: AsciiSet = AsciiSet::new(&[b"\n\n", b"\"\"", b"%%", b"\\\\"]);
const UNQUOTED_STOPS: AsciiSet = AsciiSet::new(&[b"\0 "]);
const WORD_STOPS: AsciiSet = AsciiSet::new(&[b"\0 ", b"\"\"", b",,", b"\\\\"]);
const TAG_STOPS: AsciiSet = AsciiSet::new(&[b"\0 ", b"::", b"[]"]);
const BRACKETED_STOPS: AsciiSet = AsciiSet::new(&[b"\0\x1f", b"\"\"", b"[]"]);
const PATH_STOPS: AsciiSet = AsciiSet::new(&[b"\0 ", b"\"\"", b"%%", b"??", b"\\\\"]);
const QUERY_STOPS: AsciiSet = AsciiSet::new(&[b"\0 ", b"\"\"", b"%%", b"\\\\"]);
const MESSAGE_STOPS: AsciiSet = AsciiSet::new(&[b"\n\n", b"##"]);

/// Each method takes the offset at which a value starts. It gives `None` if the value is not of its kind, or if it is so
/// near the end of the text that no block can be loaded.
///
/// Unless the values are long, only half of a block is searched at a time.
#[derive(Clone, Copy)]
pub struct Values<'a, L, const IS_LONG: bool> {
    pub lanes: L,
    pub text: &'a [u8],
}

impl<'a, L: Lanes, const IS_LONG: bool> Values<'a, L, IS_LONG> {
    const STRIDE: usize = if IS_LONG { BLOCK } else { BLOCK / 2 };

    #[inline(always)]
    fn block(self, at: usize) -> Option<&'a Block> {
        self.text.get(at..at + BLOCK)?.first_chunk()
    }

    /// The offset of the first of `stops`, and that byte.
    #[inline(always)]
    fn find(self, mut at: usize, stops: &AsciiSet) -> Option<(usize, u8)> {
        loop {
            let block = self.block(at)?;
            let found = self.lanes.any_of(block, stops) & u64::MAX >> (BLOCK - Self::STRIDE);
            if found != 0 {
                let offset = found.trailing_zeros() as usize;
                return Some((at + offset, block[offset]));
            }
            std::hint::cold_path();
            at += Self::STRIDE;
        }
    }

    /// `escape_len` takes a stop and its offset, and gives the length of the escape that it starts, if it starts one.
    #[inline(always)]
    fn with_escapes(
        self,
        mut at: usize,
        stops: &AsciiSet,
        escape_len: impl Fn(u8, usize) -> Option<usize>,
    ) -> Option<ValueEnd> {
        let mut needs_decoding = false;
        loop {
            let (stop, byte) = self.find(at, stops)?;
            let Some(len) = escape_len(byte, stop) else { return Some(ValueEnd { at: stop, needs_decoding }) };
            std::hint::cold_path();
            needs_decoding = true;
            at = stop + len;
        }
    }

    #[inline(always)]
    fn not_empty(self, at: usize, stops: &AsciiSet) -> Option<ValueEnd> {
        let (end, _) = self.find(at, stops)?;
        (end > at).then_some(ValueEnd::plain(end))
    }

    #[inline(always)]
    pub fn json_string(self, at: usize) -> Option<ValueEnd> {
        self.with_escapes(at, &JSON_STRING_STOPS, |byte, at| {
            if byte != b'\\' {
                return None;
            }
            match self.text.get(at + 1..at + 6)? {
                [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Some(2),
                [b'u', digits @ ..] if digits.iter().all(u8::is_ascii_hexdigit) => Some(6),
                _ => None,
            }
        })
    }

    /// A number with three decimals needs decoding, because elsewhere its point could mark thousands.
    #[inline(always)]
    pub fn json_number(self, mut at: usize) -> Option<ValueEnd> {
        let mut block = self.block(at)?;
        if block[0] == b'-' {
            at += 1;
            block = self.block(at)?;
        }
        let digits = self.lanes.within(block, b'0', b'9') as u32;
        let whole = digits.trailing_ones() as usize;
        let has_leading_zero = (block[0] == b'0') & (whole > 1);
        if whole == 0 || has_leading_zero {
            return None;
        }
        if block[whole] != b'.' {
            return Some(ValueEnd::plain(at + whole));
        }
        let decimals = (u64::from(digits) >> (whole + 1)).trailing_ones() as usize;
        let needs_decoding = (decimals == 3) & (whole <= 3);
        (decimals > 0).then_some(ValueEnd { at: at + whole + 1 + decimals, needs_decoding })
    }

    #[inline(always)]
    pub fn json_boolean(self, at: usize) -> Option<ValueEnd> {
        let block = self.block(at)?;
        let is_false = block.starts_with(b"false");
        (is_false | block.starts_with(b"true")).then_some(ValueEnd::plain(at + "true".len() + usize::from(is_false)))
    }

    #[inline(always)]
    pub fn quoted(self, at: usize) -> Option<ValueEnd> {
        self.with_escapes(at, &QUOTED_STOPS, |byte, at| match byte {
            b'%' => Some(1),
            b'\\' if self.text.get(at + 1) != Some(&b'\n') => Some(2),
            _ => None,
        })
    }

    #[inline(always)]
    pub fn unquoted(self, at: usize) -> Option<ValueEnd> {
        let (end, _) = self.find(at, &UNQUOTED_STOPS)?;
        (self.block(at)?[0] != b'"').then_some(ValueEnd::plain(end))
    }

    #[inline(always)]
    pub fn word(self, at: usize) -> Option<ValueEnd> {
        self.not_empty(at, &WORD_STOPS)
    }

    #[inline(always)]
    pub fn address(self, at: usize) -> Option<ValueEnd> {
        let first = self.block(at)?[0];
        if first.is_ascii_alphanumeric() || first == b':' { self.word(at) } else { None }
    }

    #[inline(always)]
    pub fn protocol(self, at: usize) -> Option<ValueEnd> {
        if self.block(at)?.starts_with(b"HTTP/") { self.word(at) } else { None }
    }

    #[inline(always)]
    pub fn tag(self, at: usize) -> Option<ValueEnd> {
        self.not_empty(at, &TAG_STOPS)
    }

    #[inline(always)]
    pub fn bracketed(self, at: usize) -> Option<ValueEnd> {
        self.not_empty(at, &BRACKETED_STOPS)
    }

    #[inline(always)]
    pub fn path(self, at: usize) -> Option<ValueEnd> {
        if self.block(at)?[0] != b'/' {
            return None;
        }
        self.with_escapes(at, &PATH_STOPS, |byte, _| (byte == b'%').then_some(1))
    }

    #[inline(always)]
    pub fn query(self, at: usize) -> Option<ValueEnd> {
        self.with_escapes(at, &QUERY_STOPS, |byte, _| (byte == b'%').then_some(1))
    }

    #[inline(always)]
    pub fn message(self, at: usize) -> Option<ValueEnd> {
        let end = self.with_escapes(at, &MESSAGE_STOPS, |byte, _| (byte == b'#').then_some(1))?;
        Some(ValueEnd { at: at + self.text.get(at..end.at)?.trim_ascii_end().len(), ..end })
    }

    /// The line ends before `line_end`, with its line feed.
    #[inline(always)]
    pub fn measured(self, Measure(len_of): Measure, at: usize, line_end: usize) -> Option<ValueEnd> {
        Some(ValueEnd::plain(at + len_of(self.text.get(at..line_end)?)?))
    }
}
