//! Turns a bitmap of word bytes into packed words, without branching on where words start or end.

use super::marked::{ADDRESSABLE, Marked};
use crate::engine::word::{MAX_PACKED, Packed, Words};
use crate::support::simd::{BLOCK, Kernel, Lanes, set_bits};

/// For each value of a byte, the positions of its set bits.
static BIT_POSITIONS: [[u16; 8]; 256] = {
    let mut positions = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut bits, mut found) = (byte as u8, 0);
        while bits != 0 {
            positions[byte][found] = bits.trailing_zeros() as u16;
            (bits, found) = (bits & (bits - 1), found + 1);
        }
        byte += 1;
    }
    positions
};

/// The offsets of the word boundaries. Starts and ends alternate.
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
                let positions = &BIT_POSITIONS[usize::from(byte)];
                let offsets: [u16; 8] = std::array::from_fn(|lane| positions[lane].wrapping_add(base[lane]));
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
    fn run<L: Lanes>(self, lanes: L) {
        let Self { marked, edges, words } = self;
        if marked.in_word.0.len() * BLOCK > usize::from(u16::MAX) {
            return extract_from_huge(marked, words);
        }
        let text: &[u8; ADDRESSABLE] = marked.folded.first_chunk().expect("`folded` is never shorter");
        let spans = edges.find(&marked.in_word.0);
        // Every word is packed, so that this loop has no branch. Long words give garbage, which is removed below.
        let first = words.short.len();
        words.short.extend(spans.iter().map(|&[start, end]| {
            let bytes = text[usize::from(start)..].first_chunk().expect("`text` is padded");
            Packed::from_prefix(bytes, usize::from(end.wrapping_sub(start)))
        }));
        // Going backwards means that the word that `swap_remove` moves has already been checked.
        for (group, group_spans) in spans.chunks(BLOCK).enumerate().rev() {
            for index in set_bits(long_word_mask(group_spans, lanes).reverse_bits()).map(|index| 63 - index) {
                let [start, end] = group_spans[index].map(usize::from);
                words.long.push(&text[start..end], 1);
                words.short.swap_remove(first + BLOCK * group + index);
            }
        }
    }
}

#[inline(always)]
fn long_word_mask(spans: &[[u16; 2]], lanes: impl Lanes) -> u64 {
    let mut flags = [0; BLOCK];
    for (flag, &span) in flags.iter_mut().zip(spans) {
        let both = u32::from(span[0]) | u32::from(span[1]) << 16;
        *flag = 0u8.wrapping_sub(u8::from((both >> 16).wrapping_sub(both & 0xFFFF) > MAX_PACKED as u32));
    }
    lanes.top_bits(&flags)
}

/// The slow path for a slab whose offsets do not fit 16 bits, because it had no white space to cut at.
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
