//! The Unicode properties that the tokenisers need, in one table lookup for each character.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering};

use itertools::Itertools;
use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};
use unicode_normalization::{IsNormalized, char::canonical_combining_class, is_nfc_quick};

use super::segment::is_unspaced;
use crate::support::simd::{Block, Lanes};

#[derive(Clone, Copy, Default)]
pub struct Properties(u8);

impl Properties {
    /// A letter or a number, which can start a word.
    pub const STARTS: u8 = 1;
    /// A combining mark or a joiner, which can only continue a word.
    pub const CONTINUES: u8 = 2;
    /// Lower-casing changes it.
    pub const CASED: u8 = 4;
    /// NFC may change it or its neighbour.
    pub const COMPOSES: u8 = 8;
    /// The curly apostrophe.
    pub const APOSTROPHE: u8 = 16;
    /// Its lower case is one letter of the same length, whatever its neighbours, and NFC changes neither.
    pub const CAPITAL: u8 = 32;
    /// Its script is written without spaces.
    pub const UNSPACED: u8 = 64;
    /// Set for every character, so that 0 marks one that has not been computed.
    const KNOWN: u8 = 128;

    #[inline(always)]
    pub fn has(self, any_of: u8) -> bool {
        self.0 & any_of != 0
    }

    #[cold]
    fn compute(character: char) -> Self {
        static STARTS: LazyLock<Vec<ClassUnicodeRange>> = LazyLock::new(|| ranges(r"[\p{L}\p{N}]"));
        static CONTINUES: LazyLock<Vec<ClassUnicodeRange>> = LazyLock::new(|| ranges(r"[\p{M}\x{200C}\x{200D}]"));
        let within = |ranges: &[ClassUnicodeRange]| {
            let next = ranges.get(ranges.partition_point(|range| range.end() < character));
            next.is_some_and(|range| range.start() <= character)
        };
        let composes = |character| {
            canonical_combining_class(character) != 0 || is_nfc_quick([character].into_iter()) != IsNormalized::Yes
        };
        let is_simple =
            |lower: char| lower != character && lower.len_utf8() == character.len_utf8() && !composes(lower);
        // A sigma's lower case depends on whether it ends a word.
        let is_capital = character.to_lowercase().exactly_one().is_ok_and(is_simple) && character != 'Σ';
        let flags = [
            (Self::STARTS, within(&STARTS)),
            (Self::CONTINUES, within(&CONTINUES)),
            (Self::CASED, !character.to_lowercase().eq([character])),
            (Self::COMPOSES, composes(character)),
            (Self::CAPITAL, is_capital && !composes(character)),
            (Self::UNSPACED, is_unspaced(character)),
            (Self::KNOWN, true),
            (Self::APOSTROPHE, character == '’'),
        ];
        Self(flags.iter().filter(|(_, holds)| *holds).map(|(flag, _)| flag).sum())
    }
}

fn ranges(class: &str) -> Vec<ClassUnicodeRange> {
    match regex_syntax::parse(class).map(|parsed| parsed.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => class.ranges().to_vec(),
        _ => unreachable!("{class} is a Unicode class"),
    }
}

#[inline(always)]
fn of(code: u32) -> Properties {
    // Each entry is computed on first use. A text has few characters, and computing them all would delay startup.
    static TABLE: [AtomicU8; 1 << 21] = [const { AtomicU8::new(0) }; 1 << 21];
    let entry = &TABLE[code as usize % TABLE.len()];
    if let known @ 1.. = entry.load(Ordering::Relaxed) {
        return Properties(known);
    }
    let computed = Properties::compute(char::from_u32(code).unwrap_or_default());
    entry.store(computed.0, Ordering::Relaxed);
    computed
}

/// The code point and the length of the multi-byte character that `text` starts with.
#[inline(always)]
fn decode(text: &[u8]) -> (u32, usize) {
    let bits = |index: usize, mask: u8| u32::from(text[index] & mask);
    match text[0] {
        ..0xE0 => (bits(0, 0x1F) << 6 | bits(1, 0x3F), 2),
        0xE0..0xF0 => (bits(0, 0x0F) << 12 | bits(1, 0x3F) << 6 | bits(2, 0x3F), 3),
        0xF0.. => (bits(0, 0x07) << 18 | bits(1, 0x3F) << 12 | bits(2, 0x3F) << 6 | bits(3, 0x3F), 4),
    }
}

/// The properties and length of the multi-byte character at `offset`.
#[inline(always)]
pub fn at(text: &[u8], offset: usize) -> (Properties, usize) {
    let (code, len) = decode(&text[offset..]);
    (of(code), len)
}

/// `text` must start with a character that is a [`Properties::CAPITAL`].
pub fn lower_case_first(text: &mut [u8]) {
    if let Some(lower) = char::from_u32(decode(text).0).and_then(|capital| capital.to_lowercase().next()) {
        lower.encode_utf8(text);
    }
}

/// The union of the properties of the non-ASCII characters in `word`.
pub fn any_in(word: &str) -> Properties {
    let non_ascii = word.chars().filter(|character| !character.is_ascii());
    Properties(non_ascii.fold(0, |all, character| all | of(character.into()).0))
}

/// The bytes that start a character beyond ASCII that lower-casing may change. The test looks at two bytes at most,
/// and rules out common characters that never change: emoji and their selectors, punctuation, Arabic, Hebrew, Indic
/// scripts and CJK.
#[inline(always)]
pub fn may_be_cased(lanes: impl Lanes, block: &Block) -> u64 {
    let emoji = lanes.equal(block, 0xF0) & lanes.equal(block, 0x9F) >> 1;
    let selectors = lanes.equal(block, 0xEF) & lanes.equal(block, 0xB8) >> 1;
    let punctuation = lanes.equal(block, 0xE2) & lanes.equal(block, 0x80) >> 1;
    let scripts = lanes.within(block, 0xD7, 0xE0) | lanes.within(block, 0xE3, 0xE9);
    lanes.within(block, 0xC3, 0xF0) & !(emoji | selectors | punctuation | scripts)
}
