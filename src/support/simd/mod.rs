//! Runs one piece of code on the best instruction set that the CPU has.
//!
//! A kernel is safe Rust over 64-byte blocks, and is compiled once for each instruction set. A set supplies only the
//! few operations of [`Lanes`].

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx2;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx512;
mod blocks;
mod kernel;
mod portable;
#[cfg(test)]
mod tests;
#[allow(unsafe_code)]
mod utf8;

use super::error::{Error, Result};
use super::units::choice;
pub use blocks::{Blocks, set_bits};
pub use kernel::{Addressable, AsciiSet, BLOCK, Block, Kernel, Lanes, slot_of};
use portable::Portable;
pub use utf8::Utf8Checker;

choice! {
    /// The instruction set that a user asks for.
    IsaChoice { Auto = "auto", Avx512Vbmi2 = "avx512vbmi2", Avx512 = "avx512", Avx2 = "avx2", Portable = "portable" }
}

/// An instruction set that this CPU is known to have.
#[derive(Clone, Copy, Debug)]
pub enum Isa {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512<false>),
    #[cfg(target_arch = "x86_64")]
    Avx512Vbmi2(avx512::Avx512<true>),
}

impl Isa {
    /// Every instruction set that works here, the best first.
    pub fn available() -> Vec<Self> {
        let detected = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Self::Avx512Vbmi2),
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Self::Avx2),
            Some(Self::Portable),
        ];
        detected.into_iter().flatten().collect()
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
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vbmi2(_) => "avx512vbmi2",
        }
    }

    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self {
            Self::Portable => kernel.run(Portable),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(lanes) => lanes.run(kernel),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(lanes) => lanes.run(kernel),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vbmi2(lanes) => lanes.run(kernel),
        }
    }
}

/// Starts loading `items[index]` into the cache. An index out of range is harmless.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    avx2::prefetch(items.as_ptr().wrapping_add(index).cast());
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (items, index);
}
