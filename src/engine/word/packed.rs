//! A short word and a small count in 16 bytes.

use bytemuck::{Pod, Zeroable};

use crate::support::hash::fold;

/// The longest word that can be packed. It covers about 97% of the words in tweets.
pub const MAX_PACKED: usize = 14;

const COUNT_SHIFT: u32 = 48;
const WORD_BITS: u64 = (1 << COUNT_SHIFT) - 1;

/// Bytes 0 to 13 hold the word's bytes inverted, then zeros. UTF-8 never has the byte 0xFF, so the
/// first zero ends the word, and all zeros is no word. Bytes 14 and 15 hold a count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Packed {
    pub low: u64,
    pub high: u64,
}

impl Packed {
    pub const NONE: Self = Self { low: 0, high: 0 };
    pub const MAX_COUNT: u64 = u16::MAX as u64;

    /// It reads the word's two ends, which may overlap. A copy of any length would be a call, and reading the copy back
    /// would stall.
    #[inline]
    pub fn new(word: &[u8]) -> Self {
        let len = word.len();
        if let Some((&first, &last)) = word.first_chunk().zip(word.last_chunk()) {
            let high = (!u64::from_le_bytes(last)).unbounded_shr(8 * (16 - len) as u32);
            return Self { low: !u64::from_le_bytes(first), high };
        }
        let low = match word.first_chunk().zip(word.last_chunk()) {
            Some((&first, &last)) => {
                u64::from(!u32::from_le_bytes(first)) | u64::from(!u32::from_le_bytes(last)) << (8 * (len - 4))
            }
            None => word.iter().rfold(0, |low, &byte| low << 8 | u64::from(!byte)),
        };
        Self { low, high: 0 }
    }

    fn word_bits(self) -> u128 {
        u128::from(self.low) | u128::from(self.high & WORD_BITS) << 64
    }

    pub(super) fn unpack(self) -> [u8; 16] {
        (!self.word_bits()).to_le_bytes()
    }

    pub(crate) fn len(self) -> usize {
        16 - self.word_bits().leading_zeros() as usize / 8
    }

    #[inline(always)]
    pub fn count(self) -> u64 {
        self.high >> COUNT_SHIFT
    }

    /// The sum must not pass [`Self::MAX_COUNT`].
    #[inline(always)]
    pub fn plus(self, count: u64) -> Self {
        Self { low: self.low, high: self.high + (count << COUNT_SHIFT) }
    }

    /// The word with the sum of both counts, if the words are the same and the sum fits.
    #[inline(always)]
    pub fn merged(self, other: Self) -> Option<Self> {
        let (high, overflows) = self.high.overflowing_add(other.high & !WORD_BITS);
        let is_same_word = (self.low ^ other.low) | (self.high ^ other.high) & WORD_BITS == 0;
        (is_same_word && !overflows).then_some(Self { low: self.low, high })
    }

    /// The word alone, with a count of 0.
    #[inline(always)]
    pub fn word(self) -> Self {
        Self { low: self.low, high: self.high & WORD_BITS }
    }

    /// A hash of one multiplication. It spreads words well enough for a table, but not for a sketch's error bound.
    #[inline(always)]
    pub fn quick_hash(self, keys: [u64; 2]) -> u64 {
        fold(self.low ^ keys[0], self.high ^ keys[1])
    }

    #[inline(always)]
    pub fn stable_hash(self, seed: u64) -> u64 {
        // The keys are digits of pi. The second has its top bits set, so no word can XOR it to zero.
        let mixed = self.quick_hash([0x243f_6a88_85a3_08d3, 0xa409_3822_299f_31d0]);
        fold(mixed ^ seed, 0x9e37_79b9_7f4a_7c15)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::word::Word;

    #[test]
    fn packing_keeps_every_byte() {
        for text in ["a", "a\0", "\0", "été", "exactly8", "fourteen-bytes", "fifteen---bytes"] {
            assert_eq!(Word::new(text.as_bytes()).to_text(), text);
        }
        for len in 1..=MAX_PACKED {
            let word = &b"abcdefghijklmn"[..len];
            let plainly: [u8; 16] = std::array::from_fn(|index| word.get(index).map_or(0, |byte| !byte));
            assert_eq!(Packed::new(word), bytemuck::cast(plainly));
        }
        assert_ne!(Packed::new(b"a"), Packed::new(b"a\0"));
    }

    #[test]
    fn the_count_does_not_touch_the_word() {
        let word = Packed::new(b"fourteen-bytes");
        assert_eq!((word.plus(65_535).word(), word.plus(65_535).count()), (word, 65_535));
    }
}
