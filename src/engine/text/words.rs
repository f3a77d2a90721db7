//! The `words` tokeniser: letters and digits of any script, with tags, mentions and apostrophes.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use super::bitmap::Bitmap;
use super::marked::Marked;
use super::unicode::{self, Properties};
use crate::engine::word::Words;
use crate::support::simd::{Kernel, Lanes};

pub struct Mark<'a> {
    pub text: &'a [u8],
    pub marked: &'a mut Marked,
}

impl Kernel for Mark<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        self.marked.scan(
            self.text,
            #[inline(always)]
            |block| {
                let plain = |byte: u8| (byte.wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10) | (byte == b'_');
                let unusual = |byte: u8, second, third| {
                    unicode::may_be_in_word(byte, second, third)
                        | (byte == b'#')
                        | (byte == b'@')
                        | (byte | 1 == b'\'')
                        | (byte == b':')
                };
                let printable = |byte: u8| byte.wrapping_sub(b'!') <= b'~' - b'!';
                [lanes.mask(block, plain), lanes.mask_ahead(block, unusual), lanes.mask(block, printable)]
            },
        );
        let Marked { folded, in_word, unusual, printable, special } = self.marked;
        let mut resolver = Resolver { text: self.text, folded, printable, in_word, special, link_end: 0 };
        unusual.for_each(
            #[inline(always)]
            |offset| resolver.resolve(offset),
        );
    }
}

/// Decides which unusual bytes belong to words. It works from left to right, so `in_word` is already correct for
/// everything before the current byte.
struct Resolver<'a> {
    text: &'a [u8],
    folded: &'a [u8],
    printable: &'a Bitmap,
    in_word: &'a mut Bitmap,
    special: &'a mut Vec<usize>,
    link_end: usize,
}

impl Resolver<'_> {
    #[inline(always)]
    fn resolve(&mut self, offset: usize) {
        if offset < self.link_end {
            return;
        }
        match self.folded[offset] {
            0xC0.. => self.resolve_non_ascii(offset),
            b':' => self.skip_link(offset),
            b'&' => self.skip_entity(offset),
            symbol => {
                let (is_apostrophe, after_word) = (symbol == b'\'', self.in_word.is_set_before(offset));
                if (after_word || !is_apostrophe) && self.starts_run(offset + 1) {
                    self.in_word.set(offset, 1);
                    // In `#a#b` two words touch, which the bitmap cannot show.
                    if after_word && !is_apostrophe {
                        self.special.push(offset);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn starts_run(&self, offset: usize) -> bool {
        self.in_word.get(offset)
            || (self.folded[offset] >= 0xC0 && unicode::at(self.folded, offset).0.has(Properties::STARTS))
    }

    #[inline(always)]
    fn resolve_non_ascii(&mut self, offset: usize) {
        let (properties, len) = unicode::at(self.folded, offset);
        let joins = || {
            properties.has(Properties::CONTINUES)
                || (properties.has(Properties::APOSTROPHE) && self.starts_run(offset + len))
        };
        if properties.has(Properties::STARTS) || (joins() && self.in_word.is_set_before(offset)) {
            self.in_word.set(offset, len);
            if properties.has(Properties::CASED | Properties::COMPOSES | Properties::APOSTROPHE) {
                self.special.push(offset);
            }
        }
    }

    #[inline(always)]
    fn skip_link(&mut self, colon: usize) {
        let (before, after) = self.folded.split_at(colon);
        if !after.starts_with(b"://") {
            return;
        }
        let Some(before) = before.strip_suffix(b"https").or_else(|| before.strip_suffix(b"http")) else { return };
        // A symbol just before the scheme was marked as part of a word with it, so it is cleared along with the link.
        let before = match before {
            [rest @ .., b'#' | b'@' | b'\''] => rest,
            _ => before.strip_suffix("’".as_bytes()).unwrap_or(before),
        };
        self.link_end = self.printable.run_end(colon);
        self.in_word.clear(before.len()..self.link_end);
    }

    fn skip_entity(&mut self, offset: usize) {
        let entities: [&[u8]; 3] = [b"&amp;", b"&lt;", b"&gt;"];
        if let Some(entity) = entities.iter().find(|entity| self.text[offset..].starts_with(entity)) {
            self.in_word.clear(offset..offset + entity.len());
        }
    }
}

/// Splits a run at each tag or mention inside it, and normalises the words.
pub fn push_special(run: &str, words: &mut Words) {
    let mut start = 0;
    let symbols = run.bytes().enumerate().skip(1).filter(|(_, byte)| matches!(byte, b'#' | b'@'));
    for end in symbols.map(|(offset, _)| offset).chain([run.len()]) {
        words.push(normalised(&run[start..end]).as_bytes());
        start = end;
    }
}

fn normalised(word: &str) -> Cow<'_, str> {
    let mut word = Cow::Borrowed(word);
    let mut properties = unicode::any_in(&word);
    if properties.has(Properties::CASED) {
        word = word.to_lowercase().into();
        properties = unicode::any_in(&word);
    }
    if properties.has(Properties::COMPOSES) {
        word = word.nfc().collect::<String>().into();
    }
    if properties.has(Properties::APOSTROPHE) {
        word = word.replace('’', "'").into();
    }
    word
}
