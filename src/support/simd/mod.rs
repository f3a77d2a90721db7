//! Runs one piece of code on the best instruction set that the CPU has.
//!
//! A kernel is ordinary safe Rust over 64-byte blocks. It is compiled once for each instruction set, and the compiler
//! vectorises it. Only one step is written by hand for each set, because the compiler cannot find it: turning 64 flag
//! bytes into 64 bits.

mod kernel;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86;

use super::error::{Error, Result};
use super::units::choice;
use kernel::Portable;
pub use kernel::{Ahead, BLOCK, Block, Kernel, Lanes};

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
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = x86::Avx2::detect() {
            return vec![Self::Avx2(avx2), Self::Portable];
        }
        vec![Self::Portable]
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

/// The last, partial block of a text, filled up with spaces.
#[inline(always)]
pub fn padded(tail: &[u8]) -> Block {
    let mut block = [b' '; BLOCK];
    block[..tail.len()].copy_from_slice(tail);
    block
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
