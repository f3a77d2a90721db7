//! The `classic` tokeniser: split on white space and `.?!",`, and drop mentions.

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
                // Adding a mention's first bit carries through its whole run of bits, which clears the mention.
                let sum;
                (sum, in_mention) = pieces.carrying_add(mentions, in_mention);
                [pieces & sum, lanes.mask_ahead(block, unicode::may_be_cased), 0]
            },
        );
        let Marked { folded, unusual, special, .. } = self.marked;
        unusual.for_each(|offset| {
            if unicode::at(folded, offset).0.has(Properties::CASED) {
                special.push(offset);
            }
        });
    }
}

pub fn push_special(word: &str, words: &mut Words) {
    words.push(word.to_lowercase().as_bytes());
}
