//! The x86-64 instructions that safe Rust cannot ask for.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch, _mm256_loadu_si256, _mm256_movemask_epi8};

use super::{Block, Kernel, Lanes};

/// Proof that the CPU has AVX2 and the bit instructions that came with it.
#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt");
        present.then_some(Self(()))
    }

    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_features<K: Kernel>(lanes: Avx2, kernel: K) -> K::Output {
            kernel.run(lanes)
        }
        // SAFETY: only `detect` makes an `Avx2`, and it checked each of these features.
        unsafe { with_features(self, kernel) }
    }
}

impl Lanes for Avx2 {
    #[inline(always)]
    fn top_bits(self, block: &Block) -> u64 {
        // SAFETY: `self` proves AVX2, and the two unaligned 32-byte loads cover exactly the block.
        let (low, high) = unsafe {
            (
                _mm256_movemask_epi8(_mm256_loadu_si256(block.as_ptr().cast())),
                _mm256_movemask_epi8(_mm256_loadu_si256(block.as_ptr().add(32).cast())),
            )
        };
        u64::from(low as u32) | u64::from(high as u32) << 32
    }
}

#[inline(always)]
pub fn prefetch(address: *const i8) {
    // SAFETY: SSE is part of x86-64, and a prefetch never faults, whatever the address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}
