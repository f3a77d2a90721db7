//! The `words` tokeniser: letters and digits of any script, with tags, mentions and apostrophes.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use super::bitmap::Bitmap;
use super::marked::Marked;
use super::segment::{needs_segmenting, segments};
use super::unicode::{self, Properties};
use crate::support::simd::{AsciiSet, BLOCK, Blocks, Kernel, Lanes, set_bits};

const ESCAPE: u8 = 0x1B;
const PLAIN: AsciiSet = AsciiSet::new(&[b"09", b"AZ", b"__", b"az"]);
/// A character with any of these is not finished with when it has been marked as a letter or not.
const UNUSUAL: u8 = Properties::CONTINUES | Properties::CASED | Properties::COMPOSES | Properties::APOSTROPHE;

pub struct Mark<'a> {
    pub text: &'a [u8],
    pub marked: &'a mut Marked,
    /// Whether runs in scripts without spaces are special, so that they can be split.
    pub finds_unspaced: bool,
}

impl Kernel for Mark<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let text = self.text;
        let blocks = Blocks::new(self.text);
        for (index, (in_word, unusual)) in self.marked.masks(blocks.count()) {
            let block = blocks.get(index);
            let plain = lanes.any_of(block, &PLAIN);
            // The usual tags, mentions and apostrophes are settled here. Those at a block's edge are left for later.
            let tags = lanes.equal(block, b'#') | lanes.equal(block, b'@');
            let apostrophes = lanes.equal(block, b'\'');
            let joined = (tags & lanes.within(block, 0, b' ') << 1 | apostrophes & plain << 1) & plain >> 1;
            let links = lanes.equal(block, b':') & (lanes.equal(block, b'/') >> 1 | 1 << 63);
            *in_word = plain | joined;
            *unusual = (tags | apostrophes) & !joined | links | lanes.equal(block, b'&') | lanes.equal(block, ESCAPE);
        }
        let unspaced = if self.finds_unspaced { Properties::UNSPACED } else { 0 };
        mark_letters(lanes, text, &blocks, UNUSUAL | unspaced, self.marked);
        let Marked { in_word, unusual, capitals, special } = self.marked;
        let mut resolver = Resolver { text, blocks: &blocks, in_word, capitals, special, unspaced, skipped_end: 0 };
        unusual.for_each(
            #[inline(always)]
            |offset| resolver.resolve(lanes, offset),
        );
    }
}

/// Marks the letters and numbers beyond ASCII.
#[inline(always)]
fn mark_letters(lanes: impl Lanes, text: &[u8], blocks: &Blocks<'_>, unusual_properties: u8, marked: &mut Marked) {
    let mut in_letter = false;
    blocks.for_each_beyond_ascii(
        lanes,
        #[inline(always)]
        |index, block| {
            let mut letters = 0;
            let mut others = 0;
            for offset in set_bits(lanes.within(block, 0xC0, 0xFF)) {
                let properties = unicode::at(text, index * BLOCK + offset).0;
                letters |= u64::from(properties.has(Properties::STARTS)) << offset;
                others |= u64::from(properties.has(unusual_properties)) << offset;
            }
            // Adding a bit just after a letter's first byte carries through its other bytes, and clears them. A carry
            // from a block that is no neighbour does nothing, because no character continues at the start of this one.
            let continuations = lanes.within(block, 0x80, 0xBF);
            let (sum, carries) = continuations.carrying_add(letters << 1, in_letter);
            in_letter = carries || letters >> 63 == 1;
            marked.in_word.0[index] |= letters | continuations & !sum;
            marked.unusual.0[index] |= others;
        },
    );
}

/// Decides which unusual characters belong to words. It works from left to right, so `in_word` is already correct for
/// everything before the current one.
struct Resolver<'a> {
    text: &'a [u8],
    blocks: &'a Blocks<'a>,
    in_word: &'a mut Bitmap,
    capitals: &'a mut Vec<usize>,
    special: &'a mut Vec<usize>,
    /// [`Properties::UNSPACED`], or none.
    unspaced: u8,
    skipped_end: usize,
}

impl Resolver<'_> {
    #[inline(always)]
    fn resolve(&mut self, lanes: impl Lanes, offset: usize) {
        if offset < self.skipped_end {
            return;
        }
        match self.text[offset] {
            0xC0.. => self.resolve_non_ascii(offset),
            b':' => self.skip_link(lanes, offset),
            b'&' => self.skip_entity(offset),
            ESCAPE => self.skip_colour_code(offset),
            symbol => {
                let is_apostrophe = symbol == b'\'';
                let after_word = self.in_word.is_set_before(offset);
                if (after_word || !is_apostrophe) && self.in_word.get(offset + 1) {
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
    fn resolve_non_ascii(&mut self, offset: usize) {
        let (properties, len) = unicode::at(self.text, offset);
        let joins = || {
            properties.has(Properties::CONTINUES)
                || (properties.has(Properties::APOSTROPHE) && self.in_word.get(offset + len))
        };
        if properties.has(Properties::STARTS) || (joins() && self.in_word.is_set_before(offset)) {
            self.in_word.set(offset, len);
            if properties.has(Properties::CAPITAL) {
                self.capitals.push(offset);
            } else if properties.has(Properties::CASED | Properties::COMPOSES | Properties::APOSTROPHE | self.unspaced)
            {
                self.special.push(offset);
            }
        }
    }

    #[inline(always)]
    fn skip_link(&mut self, lanes: impl Lanes, colon: usize) {
        let (before, after) = self.text.split_at(colon);
        let before = match before {
            [rest @ .., b's' | b'S'] => rest,
            _ => before,
        };
        // A colour code may have taken the scheme's first letter.
        let Some((before, scheme)) = before.split_last_chunk::<4>() else { return };
        let is_http = scheme.map(|byte| byte | 0x20) == *b"http" && before.len() >= self.skipped_end;
        if !is_http || !after.starts_with(b"://") {
            return;
        }
        // A symbol just before the scheme was marked as part of a word with it, so it is cleared along with the link.
        let before = match before {
            [rest @ .., b'#' | b'@' | b'\''] => rest,
            _ => before.strip_suffix("’".as_bytes()).unwrap_or(before),
        };
        let mut index = colon / BLOCK;
        let mut from = !0 << (colon % BLOCK);
        self.skipped_end = loop {
            let ends = !lanes.within(self.blocks.get(index), b'!', b'~') & from;
            if ends != 0 {
                break index * BLOCK + ends.trailing_zeros() as usize;
            }
            index += 1;
            from = !0;
        };
        self.in_word.clear(before.len()..self.skipped_end);
    }

    #[cold]
    fn skip_colour_code(&mut self, offset: usize) {
        let Some(rest) = self.text[offset + 1..].strip_prefix(b"[") else { return };
        let numbers = rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b';')).count();
        if rest.get(numbers).is_some_and(u8::is_ascii_alphabetic) {
            self.skipped_end = offset + numbers + 3;
            // An apostrophe after the code's letter was marked as joining that letter to the next word.
            let apostrophe = usize::from(self.text.get(self.skipped_end) == Some(&b'\''));
            self.in_word.clear(offset..self.skipped_end + apostrophe);
        }
    }

    fn skip_entity(&mut self, offset: usize) {
        let entities: [&[u8]; 3] = [b"&amp;", b"&lt;", b"&gt;"];
        if let Some(entity) = entities.iter().find(|entity| self.text[offset..].starts_with(entity)) {
            self.in_word.clear(offset..offset + entity.len());
        }
    }
}

/// Splits a run at each tag or mention inside it, and normalises the words.
fn each_word(run: &str, mut take: impl FnMut(&str)) {
    let mut start = 0;
    let symbols = run.bytes().enumerate().skip(1).filter(|(_, byte)| matches!(byte, b'#' | b'@'));
    for end in symbols.map(|(offset, _)| offset).chain([run.len()]) {
        take(&normalised(&run[start..end]));
        start = end;
    }
}

pub fn push_special(run: &str, push: &mut dyn FnMut(&[u8])) {
    each_word(run, |word| push(word.as_bytes()));
}

/// The same, and splits the scripts without spaces by dictionary.
pub fn push_segmented(run: &str, push: &mut dyn FnMut(&[u8])) {
    each_word(run, |word| {
        if needs_segmenting(word) {
            segments(word).for_each(|piece| push(piece.as_bytes()));
        } else {
            push(word.as_bytes());
        }
    });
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
