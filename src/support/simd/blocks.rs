//! A text as blocks, and the bits of the masks that are made of them.

use super::kernel::{BLOCK, Block, Lanes};

/// A text as blocks. The last is partial or empty, and is filled up with spaces.
pub struct Blocks<'a> {
    whole: &'a [Block],
    last: Block,
}

impl<'a> Blocks<'a> {
    #[inline(always)]
    pub fn new(text: &'a [u8]) -> Self {
        let (whole, tail) = text.as_chunks();
        let mut last = [b' '; BLOCK];
        last[..tail.len()].copy_from_slice(tail);
        Self { whole, last }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.whole.len() + 1
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> &Block {
        self.whole.get(index).unwrap_or(&self.last)
    }

    /// Visits the blocks that are not all ASCII, in order, each with its index. A branch on each block would often be
    /// mispredicted, so a mask lists them first.
    #[inline(always)]
    pub fn for_each_beyond_ascii(&self, lanes: impl Lanes, mut visit: impl FnMut(usize, &Block)) {
        const GROUP: usize = u64::BITS as usize;
        for first in (0..self.count()).step_by(GROUP) {
            let whole = &self.whole[first..self.whole.len().min(first + GROUP)];
            let mut listed = u64::from(whole.len() < GROUP && !lanes.is_ascii(&self.last));
            for block in whole.iter().rev() {
                listed = listed << 1 | u64::from(!lanes.is_ascii(block));
            }
            for place in set_bits(listed) {
                visit(first + place, self.get(first + place));
            }
        }
    }
}

/// The positions of a mask's set bits, lowest first.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}
