//! From a bitmap of word bytes to packed words, with no branch on where words start or end.

use super::Words;
use super::marked::{ADDRESSABLE, Marked};
use crate::simd::{BLOCK, Kernel, Lanes};
use crate::word::{MAX_PACKED, Packed};

/// For each byte, the places of its set bits.
static PLACES: [[u16; 8]; 256] = {
    let mut places = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut bits, mut found) = (byte as u8, 0);
        while bits != 0 {
            places[byte][found] = bits.trailing_zeros() as u16;
            (bits, found) = (bits & (bits - 1), found + 1);
        }
        byte += 1;
    }
    places
};

/// The offsets at which words start and end, in turn.
pub struct Edges(Box<[u16; ADDRESSABLE]>);

impl Edges {
    pub fn new() -> Self {
        Self(vec![0; ADDRESSABLE].try_into().expect("the lengths are the same"))
    }

    #[inline(always)]
    fn find(&mut self, in_word: &[u64]) -> &[[u16; 2]] {
        let (mut found, mut carry, mut base) = (0u16, 0, [0u16; 8]);
        for &bits in in_word {
            let changes = bits ^ (bits << 1 | carry);
            carry = bits >> 63;
            for byte in changes.to_le_bytes() {
                let places = &PLACES[usize::from(byte)];
                let offsets: [u16; 8] = std::array::from_fn(|lane| places[lane].wrapping_add(base[lane]));
                self.0[usize::from(found)..][..8].copy_from_slice(&offsets);
                found = found.wrapping_add(byte.count_ones() as u16);
                base = std::array::from_fn(|lane| base[lane].wrapping_add(8));
            }
        }
        self.0[..usize::from(found)].as_chunks().0
    }
}

pub struct Extract<'a> {
    pub marked: &'a Marked,
    pub edges: &'a mut Edges,
    pub words: &'a mut Words,
}

impl Kernel for Extract<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self, _: L) {
        let Self { marked, edges, words } = self;
        if marked.in_word.0.len() * BLOCK > usize::from(u16::MAX) {
            return extract_from_huge(marked, words);
        }
        let text: &[u8; ADDRESSABLE] = marked.folded.first_chunk().expect("`folded` is never shorter");
        let spans = edges.find(&marked.in_word.0);
        let mut kept = words.short.len();
        words.short.resize(kept + spans.len(), Packed::NONE);
        let short = &mut words.short[..];
        for &[start, end] in spans {
            let (start, len) = (usize::from(start), usize::from(end.wrapping_sub(start)));
            if len <= MAX_PACKED {
                short[kept] = Packed::from_prefix(text[start..].first_chunk().expect("`text` is padded"), len);
                kept += 1;
            } else {
                words.long.push(&text[start..start + len], 1);
            }
        }
        words.short.truncate(kept);
    }
}

/// For the rare slab with no white space to cut at, whose offsets do not fit 16 bits.
#[cold]
fn extract_from_huge(marked: &Marked, words: &mut Words) {
    let mut end = 0;
    marked.in_word.for_each(|start| {
        if start >= end {
            end = marked.in_word.run_end(start);
            words.push(&marked.folded[start..end]);
        }
    });
}
