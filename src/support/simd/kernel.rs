//! What a kernel implements, and the operations on blocks that an instruction set gives it.

use bytemuck::cast;
use wide::u16x8;

pub const BLOCK: usize = 64;
pub type Block = [u8; BLOCK];

/// Stands between words in folded text. UTF-8 never has this byte.
pub const SEPARATOR: u8 = 0xFF;
/// A text in which a 16-byte load at any 16-bit offset needs no bounds check.
pub type Addressable = [u8; (1 << 16) + 16];

/// `run` and all that it calls must be `#[inline(always)]`, or they are compiled for the baseline CPU.
pub trait Kernel {
    type Output;
    fn run<L: Lanes>(self, lanes: L) -> Self::Output;
}

/// In each mask, bit `i` stands for byte `i` of the block.
pub trait Lanes: Copy {
    fn equal(self, block: &Block, byte: u8) -> u64;

    /// The bytes from `first` to `last`, inclusive.
    fn within(self, block: &Block, first: u8, last: u8) -> u64;

    fn any_of(self, block: &Block, set: &AsciiSet) -> u64;

    #[inline(always)]
    fn is_ascii(self, block: &Block) -> bool {
        self.within(block, 0x80, 0xFF) == 0
    }

    /// Lower-cases the ASCII letters, and replaces each byte outside `keep` with [`SEPARATOR`].
    fn fold(self, block: &Block, keep: u64) -> Block;

    /// The 16 bytes at each start, inverted, with zeros from the first [`SEPARATOR`] on.
    fn pack(self, folded: &Addressable, starts: &[u16; 4]) -> [[u8; 16]; 4];

    /// Twice the [`slot_of`] each key. An address can scale that by 8, though not a slot by 16.
    #[inline(always)]
    fn doubled_slots(self, keys: &[[u8; 16]; 16], bits: u32) -> [u16; 16] {
        keys.each_ref().map(|key| 2 * slot_of(key, bits))
    }

    /// Compares eight pairs of keys. Bit `i` is set if the `i`th differ.
    #[inline(always)]
    fn differing(self, these: &[[u8; 16]; 8], those: [&[u8; 16]; 8]) -> u8 {
        these.iter().zip(those).rfold(0, |bits, (this, that)| bits << 1 | u8::from(this != that))
    }

    /// Writes `base` plus the position of each set bit, and garbage after those.
    #[inline(always)]
    fn offsets(self, bits: u64, base: u16, to: &mut [u16; BLOCK]) {
        let mut found = 0;
        let mut bases = u16x8::splat(base);
        for byte in bits.to_le_bytes() {
            let offsets = u16x8::from_array(BIT_POSITIONS[usize::from(byte)]) + bases;
            to[found..][..8].copy_from_slice(&offsets.to_array());
            found += byte.count_ones() as usize;
            bases += u16x8::splat(8);
        }
    }
}

pub(super) const SLOT_MULTIPLIERS: [u32; 2] = [0x9e37_79b1, 0x85eb_ca6b];

/// A key's slot in a table of 2^`bits`, for 1 to 15 bits. The hash has no secret, and multiplies only 32 bits at a
/// time, as AVX2 can.
#[inline(always)]
pub fn slot_of(key: &[u8; 16], bits: u32) -> u16 {
    let [low, high] = cast::<_, [u64; 2]>(*key);
    let folded = low.wrapping_add(high << 3);
    let of_low_half = (folded as u32).wrapping_mul(SLOT_MULTIPLIERS[0]);
    let of_high_half = ((folded >> 32) as u32).wrapping_mul(SLOT_MULTIPLIERS[1]);
    (of_low_half.wrapping_add(of_high_half) >> (u32::BITS - bits)) as u16
}

/// For each value of a byte, the positions of its set bits.
static BIT_POSITIONS: [[u16; 8]; 256] = {
    let mut positions = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let mut bits = byte as u8;
        let mut found = 0;
        while bits != 0 {
            positions[byte][found] = bits.trailing_zeros() as u16;
            bits = bits & (bits - 1);
            found += 1;
        }
        byte += 1;
    }
    positions
};

/// A set of ASCII characters, in the forms that different instruction sets can test quickly.
pub struct AsciiSet {
    pub(super) ranges: &'static [&'static [u8; 2]],
    /// Indexed by a character's low four bits. Bit `i` is set if the character whose high bits are `i` is a member.
    pub(super) rows: [u8; 16],
}

impl AsciiSet {
    /// Indexed by a character's high four bits, it gives the bit to look for in `rows`.
    pub(super) const COLUMNS: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0];

    /// Each range is its first and its last character.
    pub const fn new(ranges: &'static [&'static [u8; 2]]) -> Self {
        let mut rows = [0; 16];
        let mut index = 0;
        while index < ranges.len() {
            let [mut byte, last] = *ranges[index];
            while byte <= last {
                rows[byte as usize % 16] |= 1 << (byte / 16);
                byte += 1;
            }
            index += 1;
        }
        Self { ranges, rows }
    }
}

#[inline(always)]
pub fn sixteen_at(text: &Addressable, offset: u16) -> [u8; 16] {
    *text[usize::from(offset)..].first_chunk().expect("any offset has 16 bytes after it")
}
