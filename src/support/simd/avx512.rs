//! The operations in AVX-512. None reads through a pointer: they are `unsafe` only because they need the instructions.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::avx2::Avx2;
use super::kernel::{Addressable, AsciiSet, BLOCK, Block, Kernel, Lanes, SEPARATOR, sixteen_at};

/// Proof that the CPU has AVX-512BW and, if `VBMI2` is true, that extension too.
#[derive(Clone, Copy, Debug)]
pub struct Avx512<const VBMI2: bool>(Avx2);

impl<const VBMI2: bool> Avx512<VBMI2> {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && (!VBMI2 || is_x86_feature_detected!("avx512vbmi2"));
        Avx2::detect().filter(|_| present).map(Self)
    }

    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        #[target_feature(enable = "avx512f,avx512bw,bmi1,bmi2,lzcnt,popcnt")]
        fn with_bw<K: Kernel>(lanes: impl Lanes, kernel: K) -> K::Output {
            kernel.run(lanes)
        }
        #[target_feature(enable = "avx512f,avx512bw,avx512vbmi2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_vbmi2<K: Kernel>(lanes: impl Lanes, kernel: K) -> K::Output {
            kernel.run(lanes)
        }
        // SAFETY: only `detect` makes an `Avx512`, and it checked each of these features.
        unsafe { if VBMI2 { with_vbmi2(self, kernel) } else { with_bw(self, kernel) } }
    }

    #[inline(always)]
    fn join(self, [a, b, c, d]: [[u8; 16]; 4]) -> __m512i {
        // SAFETY: `self` proves AVX-512F.
        unsafe {
            let low = _mm256_set_m128i(cast(b), cast(a));
            let high = _mm256_set_m128i(cast(d), cast(c));
            _mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high)
        }
    }
}

#[inline(always)]
fn splat(byte: u8) -> __m512i {
    cast([byte; BLOCK])
}

impl<const VBMI2: bool> Lanes for Avx512<VBMI2> {
    #[inline(always)]
    fn equal(self, block: &Block, byte: u8) -> u64 {
        // SAFETY: `self` proves AVX-512BW.
        unsafe { _mm512_cmpeq_epi8_mask(cast(*block), splat(byte)) }
    }

    #[inline(always)]
    fn within(self, block: &Block, first: u8, last: u8) -> u64 {
        // SAFETY: `self` proves AVX-512BW.
        unsafe { _mm512_cmple_epu8_mask(_mm512_sub_epi8(cast(*block), splat(first)), splat(last - first)) }
    }

    #[inline(always)]
    fn any_of(self, block: &Block, set: &AsciiSet) -> u64 {
        // SAFETY: `self` proves AVX-512BW.
        unsafe {
            let high_bits = _mm512_and_si512(_mm512_srli_epi16::<4>(cast(*block)), splat(15));
            let column = _mm512_shuffle_epi8(cast([AsciiSet::COLUMNS; 4]), high_bits);
            _mm512_test_epi8_mask(_mm512_shuffle_epi8(cast([set.rows; 4]), cast(*block)), column)
        }
    }

    #[inline(always)]
    fn fold(self, block: &Block, keep: u64) -> Block {
        // SAFETY: `self` proves AVX-512BW.
        unsafe {
            let lower = _mm512_mask_add_epi8(cast(*block), self.within(block, b'A', b'Z'), cast(*block), splat(0x20));
            cast(_mm512_mask_mov_epi8(splat(SEPARATOR), keep, lower))
        }
    }

    #[inline(always)]
    fn pack(self, folded: &Addressable, &[a, b, c, d]: &[u16; 4]) -> [[u8; 16]; 4] {
        // SAFETY: `self` proves AVX-512BW.
        unsafe {
            let bytes =
                self.join([sixteen_at(folded, a), sixteen_at(folded, b), sixteen_at(folded, c), sixteen_at(folded, d)]);
            let ends = _mm512_movm_epi8(_mm512_cmpeq_epi8_mask(bytes, splat(SEPARATOR)));
            // This subtracts 1 from each word's 128 bits: from the low half, and from the high one if the low is 0.
            let borrows = _mm512_cmpeq_epi64_mask(_mm512_bslli_epi128::<8>(ends), splat(0));
            cast(_mm512_andnot_si512(bytes, _mm512_mask_add_epi64(ends, borrows, ends, splat(0xFF))))
        }
    }

    #[inline(always)]
    fn doubled_slots(self, keys: &[[u8; 16]; 16], bits: u32) -> [u16; 16] {
        self.0.doubled_slots(keys, bits)
    }

    #[inline(always)]
    fn differing(self, these: &[[u8; 16]; 8], those: [&[u8; 16]; 8]) -> u8 {
        self.0.differing(these, those)
    }

    #[inline(always)]
    fn offsets(self, bits: u64, base: u16, to: &mut [u16; BLOCK]) {
        if !VBMI2 || bits.count_ones() as usize > BLOCK / 2 {
            return self.0.offsets(bits, base, to);
        }
        let positions: Block = std::array::from_fn(|position| position as u8);
        // SAFETY: `self` proves AVX-512BW and, past the check above, VBMI2.
        let offsets: [u16; BLOCK / 2] = unsafe {
            let found = _mm512_castsi512_si256(_mm512_maskz_compress_epi8(bits, cast(positions)));
            cast(_mm512_add_epi16(_mm512_cvtepu8_epi16(found), _mm512_set1_epi16(base as i16)))
        };
        to[..BLOCK / 2].copy_from_slice(&offsets);
    }
}
