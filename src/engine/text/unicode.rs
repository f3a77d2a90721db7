//! The Unicode properties that the tokenisers need, in one table lookup for each character.

use std::sync::{LazyLock, OnceLock};

use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};
use unicode_normalization::{IsNormalized, char::canonical_combining_class, is_nfc_quick};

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

    #[inline(always)]
    pub fn has(self, any_of: u8) -> bool {
        self.0 & any_of != 0
    }

    fn compute(character: char) -> Self {
        static STARTS: LazyLock<Vec<ClassUnicodeRange>> = LazyLock::new(|| ranges(r"[\p{L}\p{N}]"));
        static CONTINUES: LazyLock<Vec<ClassUnicodeRange>> = LazyLock::new(|| ranges(r"[\p{M}\x{200C}\x{200D}]"));
        let within = |ranges: &[ClassUnicodeRange]| {
            let next = ranges.get(ranges.partition_point(|range| range.end() < character));
            next.is_some_and(|range| range.start() <= character)
        };
        let composes =
            canonical_combining_class(character) != 0 || is_nfc_quick([character].into_iter()) != IsNormalized::Yes;
        let flags = [
            (Self::STARTS, within(&STARTS)),
            (Self::CONTINUES, within(&CONTINUES)),
            (Self::CASED, !character.to_lowercase().eq([character])),
            (Self::COMPOSES, composes),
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
    // Each page is computed on first use. A text touches few pages, and computing them all would delay startup.
    static PAGES: [OnceLock<Box<[Properties; 256]>>; 1 << 13] = [const { OnceLock::new() }; 1 << 13];
    let page = PAGES[(code >> 8) as usize % PAGES.len()].get_or_init(|| {
        let properties = |low| char::from_u32(code & !0xFF | low as u32).map(Properties::compute).unwrap_or_default();
        Box::new(std::array::from_fn(properties))
    });
    page[code as usize % 256]
}

/// The properties and length of the multi-byte character at `offset`. `text` must have at least 4 bytes from there.
#[inline(always)]
pub fn at(text: &[u8], offset: usize) -> (Properties, usize) {
    let bytes = u32::from_be_bytes(*text[offset..].first_chunk().expect("the text is padded"));
    let len = bytes.leading_ones().clamp(2, 4);
    let lead = bytes >> 24 & 0x7F >> len;
    let as_four_bytes = lead << 18 | (bytes >> 16 & 0x3F) << 12 | (bytes >> 8 & 0x3F) << 6 | bytes & 0x3F;
    (of(as_four_bytes >> (6 * (4 - len))), len as usize)
}

/// The union of the properties of the non-ASCII characters in `word`.
pub fn any_in(word: &str) -> Properties {
    let non_ascii = word.chars().filter(|character| !character.is_ascii());
    Properties(non_ascii.fold(0, |all, character| all | of(character.into()).0))
}

/// Whether these bytes start a character that lower-casing may change. The test rules out the most common characters
/// that never change: emoji, their selectors, punctuation, lower-case Latin letters and CJK.
#[inline(always)]
pub fn may_be_cased(first: u8, second: u8, _third: u8) -> bool {
    let is_known = ((first == 0xF0) & (second == 0x9F))
        | ((first == 0xEF) & (second == 0xB8))
        | ((first == 0xE2) & (second == 0x80))
        | ((first == 0xC3) & (second >= 0x9F))
        | (first.wrapping_sub(0xE3) <= 0xE9 - 0xE3);
    (first >= 0xC3) & !is_known
}

/// Whether these bytes start a character beyond ASCII that is not a flag or a pictograph (U+1F1C0 to U+1FABF).
#[inline(always)]
pub fn may_be_in_word(first: u8, second: u8, third: u8) -> bool {
    (first >= 0xC0) & !((first == 0xF0) & (second == 0x9F) & (third.wrapping_sub(0x87) <= 0xAA - 0x87))
}
