//! The `classic` tokeniser: split on white space and `.?!",`, and drop mentions.

use super::Words;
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
        let (mut in_piece, mut in_mention) = (0, false);
        self.marked.scan(
            self.text,
            #[inline(always)]
            |block| {
                let pieces = !lanes.mask(block, |byte| {
                    (byte.wrapping_sub(b' ') < 3)
                        | (byte.wrapping_sub(b'\t') < 2)
                        | (byte == b'\r')
                        | (byte | 2 == b'.')
                        | (byte == b'?')
                });
                let mentions = pieces & !(pieces << 1 | in_piece) & lanes.mask(block, |byte| byte == b'@');
                in_piece = pieces >> 63;
                // Adding a run's first bit carries through the whole run, and so clears it.
                let sum;
                (sum, in_mention) = pieces.carrying_add(mentions, in_mention);
                [pieces & sum, lanes.mask_ahead(block, unicode::may_be_cased), 0]
            },
        );
        let Marked { folded, unusual, special, .. } = self.marked;
        unusual.for_each(|place| {
            if unicode::at(folded, place).0.has(Traits::CASED) {
                special.push(place);
            }
        });
    }
}

pub fn push_special(word: &str, words: &mut Words) {
    words.push(word.to_lowercase().as_bytes());
}
