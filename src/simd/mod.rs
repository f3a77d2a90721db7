//! Runs one piece of code on the best instruction set that the CPU has.
//!
//! A kernel is ordinary safe Rust over 64-byte blocks. It is compiled once for each instruction set,
//! and the compiler vectorises it. Only the step that it cannot find by itself, from 64 flags to 64
//! bits, is written for each.

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86;

use crate::error::{Error, Result};
use crate::units::choice;

pub const BLOCK: usize = 64;
pub type Block = [u8; BLOCK];
/// A block and the two bytes after it.
pub type Ahead = [u8; BLOCK + 2];

choice! {
    /// The instruction set that a user asks for.
    IsaChoice { Auto = "auto", Avx2 = "avx2", Portable = "portable" }
}

/// An instruction set that this CPU is known to have.
#[derive(Clone, Copy, Debug)]
pub enum Isa {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
}

impl Isa {
    /// Every instruction set that works here, the best first.
    pub fn available() -> Vec<Self> {
        let vector = [
            #[cfg(target_arch = "x86_64")]
            x86::Avx2::detect().map(Self::Avx2),
            None,
        ];
        vector.into_iter().flatten().chain([Self::Portable]).collect()
    }

    pub fn best() -> Self {
        Self::available()[0]
    }

    pub fn choose(choice: IsaChoice) -> Result<Self> {
        let found = Self::available().into_iter().find(|isa| choice == IsaChoice::Auto || isa.name() == choice.name());
        found.ok_or_else(|| Error::invalid(format!("this CPU does not have {choice}: use --isa auto")))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
        }
    }

    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self {
            Self::Portable => kernel.run(Portable),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => avx2.run(kernel),
        }
    }
}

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

    /// The same, for a test that also sees the next two bytes.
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
struct Portable;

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

/// The last, partial block of a text, filled up with spaces.
#[inline(always)]
pub fn padded(tail: &[u8]) -> Block {
    let mut block = [b' '; BLOCK];
    block[..tail.len()].copy_from_slice(tail);
    block
}

/// The places of a mask's set bits, from the lowest.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        place
    })
}

/// Starts loading `items[index]` into the cache. An index out of range is harmless.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    x86::prefetch(items.as_ptr().wrapping_add(index).cast());
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (items, index);
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Digits(Block);

    impl Kernel for Digits {
        type Output = u64;

        fn run<L: Lanes>(self, lanes: L) -> u64 {
            lanes.mask(&self.0, |byte| byte.is_ascii_digit())
        }
    }

    #[test]
    fn each_byte_in_each_lane_gives_its_own_bit() {
        for isa in Isa::available() {
            for (lane, byte) in (0..BLOCK).flat_map(|lane| (0..=255).map(move |byte| (lane, byte))) {
                let mut block = [b'7'; BLOCK];
                block[lane] = byte;
                assert_eq!(!isa.run(Digits(block)), u64::from(!byte.is_ascii_digit()) << lane);
            }
        }
    }
}
