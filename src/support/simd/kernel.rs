//! What a kernel implements, and the operations on blocks that an instruction set gives it.

pub const BLOCK: usize = 64;
pub type Block = [u8; BLOCK];
/// A block and the two bytes after it.
pub type Ahead = [u8; BLOCK + 2];

/// `run` and all that it calls must be `#[inline(always)]`, or they are compiled for the baseline CPU.
pub trait Kernel {
    type Output;
    fn run<L: Lanes>(self, lanes: L) -> Self::Output;
}

pub trait Lanes: Copy {
    /// Bit `i` of the result is the top bit of byte `i`.
    fn top_bits(self, block: &Block) -> u64;

    /// Bit `i` of the result tells whether byte `i` passes `test`, which must not branch.
    #[inline(always)]
    fn mask<const LEN: usize>(self, block: &[u8; LEN], test: impl Fn(u8) -> bool) -> u64 {
        self.mask_of(
            #[inline(always)]
            |index| test(block[index]),
        )
    }

    /// Like `mask`, for a test that also sees the next two bytes.
    #[inline(always)]
    fn mask_ahead(self, block: &Ahead, test: impl Fn(u8, u8, u8) -> bool) -> u64 {
        self.mask_of(
            #[inline(always)]
            |index| test(block[index], block[index + 1], block[index + 2]),
        )
    }

    #[inline(always)]
    fn mask_of(self, test: impl Fn(usize) -> bool) -> u64 {
        let mut flags = [0; BLOCK];
        for (index, flag) in flags.iter_mut().enumerate() {
            *flag = 0u8.wrapping_sub(u8::from(test(index)));
        }
        self.top_bits(&flags)
    }
}

#[derive(Clone, Copy)]
pub struct Portable;

impl Lanes for Portable {
    #[inline(always)]
    fn top_bits(self, block: &Block) -> u64 {
        let mut bits = 0;
        for (index, eight) in block.as_chunks::<8>().0.iter().enumerate() {
            // The product gathers the eight top bits in its highest byte.
            let gathered = (u64::from_le_bytes(*eight) & 0x8080_8080_8080_8080).wrapping_mul(0x0002_0408_1020_4081);
            bits |= (gathered >> 56) << (8 * index);
        }
        bits
    }
}
