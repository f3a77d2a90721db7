//! One bit for each byte of a text.

use std::ops::Range;

/// The last block always ends with a clear bit, so that every run of set bits has an end.
#[derive(Default)]
pub struct Bitmap(pub Vec<u64>);

impl Bitmap {
    #[inline(always)]
    pub fn get(&self, index: usize) -> bool {
        self.0[index / 64] >> (index % 64) & 1 == 1
    }

    #[inline(always)]
    pub fn is_set_before(&self, index: usize) -> bool {
        index > 0 && self.get(index - 1)
    }

    /// Sets the bits of one character.
    #[inline(always)]
    pub fn set(&mut self, start: usize, len: usize) {
        let bits = ((1u128 << len) - 1) << (start % 64);
        self.0[start / 64] |= bits as u64;
        if bits >> 64 != 0 {
            self.0[start / 64 + 1] |= (bits >> 64) as u64;
        }
    }

    #[inline(always)]
    pub fn clear(&mut self, range: Range<usize>) {
        let (first, last) = (range.start / 64, range.end / 64);
        let (before, after) = (!(!0 << (range.start % 64)), !0 << (range.end % 64));
        if first == last {
            self.0[first] &= before | after;
        } else {
            self.0[first] &= before;
            self.0[first + 1..last].fill(0);
            self.0[last] &= after;
        }
    }

    /// The first clear bit at or after `index`.
    #[inline(always)]
    pub fn run_end(&self, index: usize) -> usize {
        let mut block = index / 64;
        let mut clear = !self.0[block] & !0 << (index % 64);
        while clear == 0 {
            block += 1;
            clear = !self.0[block];
        }
        block * 64 + clear.trailing_zeros() as usize
    }

    /// The first bit of the run of set bits that holds `index`.
    #[inline(always)]
    pub fn run_start(&self, index: usize) -> usize {
        let mut block = index / 64;
        let mut clear = !self.0[block] & !(!0 << (index % 64));
        while clear == 0 && block > 0 {
            block -= 1;
            clear = !self.0[block];
        }
        block * 64 + 64 - clear.leading_zeros() as usize
    }

    /// Calls `visit` with each set bit's index, in order.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        for (block, &bits) in self.0.iter().enumerate() {
            for offset in crate::support::simd::set_bits(bits) {
                visit(block * 64 + offset);
            }
        }
    }
}
