//! The `classic` tokeniser: split on white space and `.?!",`, and drop mentions.

use super::marked::Marked;
use super::unicode::{self, Properties};
use crate::support::simd::{AsciiSet, Blocks, Kernel, Lanes};

const DELIMITERS: AsciiSet = AsciiSet::new(&[b"\t\n", b"\r\r", b" \"", b",,", b"..", b"??"]);

pub struct Mark<'a> {
    pub text: &'a [u8],
    pub marked: &'a mut Marked,
}

impl Kernel for Mark<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let blocks = Blocks::new(self.text);
        let mut in_piece = 0;
        let mut in_mention = false;
        for (index, (in_word, unusual)) in self.marked.masks(blocks.count()) {
            let block = blocks.get(index);
            let pieces = !lanes.any_of(block, &DELIMITERS);
            let mentions = pieces & !(pieces << 1 | in_piece) & lanes.equal(block, b'@');
            in_piece = pieces >> 63;
            // Adding a mention's first bit carries through its whole run of bits, which clears the mention.
            let (sum, carry) = pieces.carrying_add(mentions, in_mention);
            in_mention = carry;
            *in_word = pieces & sum;
            *unusual = 0;
        }
        let Marked { in_word, unusual, capitals, special } = self.marked;
        blocks.for_each_beyond_ascii(
            lanes,
            #[inline(always)]
            |index, block| unusual.0[index] = in_word.0[index] & unicode::may_be_cased(lanes, block),
        );
        unusual.for_each(
            #[inline(always)]
            |offset| match unicode::at(self.text, offset).0 {
                properties if properties.has(Properties::CAPITAL) => capitals.push(offset),
                properties if properties.has(Properties::CASED) => special.push(offset),
                _ => {}
            },
        );
    }
}

pub fn push_special(word: &str, push: &mut dyn FnMut(&[u8])) {
    push(word.to_lowercase().as_bytes());
}
