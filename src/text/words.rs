//! The `words` tokeniser: letters and digits of any script, with tags, mentions and apostrophes.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use super::Words;
use super::bitmap::Bitmap;
use super::marked::Marked;
use super::unicode::{self, Traits};
use crate::simd::{Kernel, Lanes};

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
        let mut judge = Judge { text: self.text, folded, printable, in_word, special, link_end: 0 };
        unusual.for_each(
            #[inline(always)]
            |place| judge.judge(place),
        );
    }
}

/// Settles the unusual bytes from left to right, so all that lies before one is already right.
struct Judge<'a> {
    text: &'a [u8],
    folded: &'a [u8],
    printable: &'a Bitmap,
    in_word: &'a mut Bitmap,
    special: &'a mut Vec<usize>,
    link_end: usize,
}

impl Judge<'_> {
    #[inline(always)]
    fn judge(&mut self, place: usize) {
        if place < self.link_end {
            return;
        }
        match self.folded[place] {
            0xC0.. => self.beyond_ascii(place),
            b':' => self.skip_link(place),
            b'&' => self.skip_entity(place),
            sign => {
                let (is_apostrophe, after_word) = (sign == b'\'', self.in_word.is_set_before(place));
                if (after_word || !is_apostrophe) && self.starts_run(place + 1) {
                    self.in_word.set(place, 1);
                    // In `#a#b` two words touch, which the bitmap cannot show.
                    if after_word && !is_apostrophe {
                        self.special.push(place);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn starts_run(&self, place: usize) -> bool {
        self.in_word.get(place) || (self.folded[place] >= 0xC0 && unicode::at(self.folded, place).0.has(Traits::STARTS))
    }

    #[inline(always)]
    fn beyond_ascii(&mut self, place: usize) {
        let (traits, len) = unicode::at(self.folded, place);
        let joins =
            || traits.has(Traits::CONTINUES) || (traits.has(Traits::APOSTROPHE) && self.starts_run(place + len));
        if traits.has(Traits::STARTS) || (joins() && self.in_word.is_set_before(place)) {
            self.in_word.set(place, len);
            if traits.has(Traits::CASED | Traits::COMPOSES | Traits::APOSTROPHE) {
                self.special.push(place);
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
        // A sign that was joined to the scheme's letters now has nothing to join.
        let before = match before {
            [rest @ .., b'#' | b'@' | b'\''] => rest,
            _ => before.strip_suffix("’".as_bytes()).unwrap_or(before),
        };
        self.link_end = self.printable.run_end(colon);
        self.in_word.clear(before.len()..self.link_end);
    }

    fn skip_entity(&mut self, place: usize) {
        let entities: [&[u8]; 3] = [b"&amp;", b"&lt;", b"&gt;"];
        if let Some(entity) = entities.iter().find(|entity| self.text[place..].starts_with(entity)) {
            self.in_word.clear(place..place + entity.len());
        }
    }
}

/// Splits a run at each tag or mention inside it, and normalises the words.
pub fn push_special(run: &str, words: &mut Words) {
    let mut start = 0;
    let signs = run.bytes().enumerate().skip(1).filter(|(_, byte)| matches!(byte, b'#' | b'@'));
    for end in signs.map(|(place, _)| place).chain([run.len()]) {
        words.push(normalised(&run[start..end]).as_bytes());
        start = end;
    }
}

fn normalised(word: &str) -> Cow<'_, str> {
    let mut word = Cow::Borrowed(word);
    let mut traits = unicode::any_in(&word);
    if traits.has(Traits::CASED) {
        word = word.to_lowercase().into();
        traits = unicode::any_in(&word);
    }
    if traits.has(Traits::COMPOSES) {
        word = word.nfc().collect::<String>().into();
    }
    if traits.has(Traits::APOSTROPHE) {
        word = word.replace('’', "'").into();
    }
    word
}
