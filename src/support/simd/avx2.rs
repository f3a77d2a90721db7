//! The operations in AVX2. None reads through a pointer: they are `unsafe` only because they need the instructions.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::kernel::{Addressable, AsciiSet, Block, Kernel, Lanes, SEPARATOR, SLOT_MULTIPLIERS, sixteen_at};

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

    #[inline(always)]
    fn top_bits(self, low: __m256i, high: __m256i) -> u64 {
        // SAFETY: `self` proves AVX2.
        unsafe { u64::from(_mm256_movemask_epi8(low) as u32) | u64::from(_mm256_movemask_epi8(high) as u32) << 32 }
    }

    /// The range must not be all 256 bytes.
    #[inline(always)]
    fn in_range(self, bytes: __m256i, first: u8, last: u8) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe {
            // The comparison is signed, so the range is first moved down to start at -128.
            let moved = _mm256_add_epi8(bytes, splat(0x80u8.wrapping_sub(first)));
            _mm256_cmpgt_epi8(splat((last - first).wrapping_add(0x81)), moved)
        }
    }

    #[inline(always)]
    fn outside_set(self, bytes: __m256i, set: &AsciiSet) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let high_bits = _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), splat(15));
            let column = _mm256_shuffle_epi8(cast([AsciiSet::COLUMNS; 2]), high_bits);
            let row = _mm256_shuffle_epi8(cast([set.rows; 2]), bytes);
            _mm256_cmpeq_epi8(_mm256_and_si256(row, column), splat(0))
        }
    }

    #[inline(always)]
    fn fold_half(self, bytes: __m256i, keep: u32) -> __m256i {
        const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
        // SAFETY: `self` proves AVX2.
        unsafe {
            let spread = _mm256_shuffle_epi8(cast([keep; 8]), cast([0, EACH_BYTE, 2 * EACH_BYTE, 3 * EACH_BYTE]));
            let dropped = _mm256_cmpeq_epi8(_mm256_and_si256(spread, cast([0x8040_2010_0804_0201u64; 4])), splat(0));
            let case_bit = _mm256_and_si256(self.in_range(bytes, b'A', b'Z'), splat(0x20));
            _mm256_or_si256(_mm256_or_si256(bytes, case_bit), dropped)
        }
    }

    #[inline(always)]
    fn pack_two(self, first: [u8; 16], second: [u8; 16]) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let bytes = _mm256_set_m128i(cast(second), cast(first));
            let ends = _mm256_cmpeq_epi8(bytes, splat(SEPARATOR));
            // This subtracts 1 from each word's 128 bits: from the low half, and from the high one if the low is 0.
            let minus_one = _mm256_alignr_epi8::<8>(_mm256_cmpeq_epi64(ends, splat(0)), splat(0xFF));
            _mm256_andnot_si256(bytes, _mm256_add_epi64(ends, minus_one))
        }
    }

    /// Each of four keys as its low half plus eight times its high half.
    #[inline(always)]
    fn fold_keys(self, first: __m256i, second: __m256i) -> __m256 {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let high_halves = _mm256_slli_epi64::<3>(_mm256_unpackhi_epi64(first, second));
            cast(_mm256_add_epi64(_mm256_unpacklo_epi64(first, second), high_halves))
        }
    }

    /// The slots of the keys with even indexes come first.
    #[inline(always)]
    fn slots_of_eight(self, [a, b, c, d]: [__m256i; 4], bits: u32) -> __m256i {
        let first = self.fold_keys(a, b);
        let second = self.fold_keys(c, d);
        // SAFETY: `self` proves AVX2.
        unsafe {
            let low_halves = cast(_mm256_shuffle_ps::<0b10_00_10_00>(first, second));
            let high_halves = cast(_mm256_shuffle_ps::<0b11_01_11_01>(first, second));
            let hashes = _mm256_add_epi32(
                _mm256_mullo_epi32(low_halves, cast([SLOT_MULTIPLIERS[0]; 8])),
                _mm256_mullo_epi32(high_halves, cast([SLOT_MULTIPLIERS[1]; 8])),
            );
            _mm256_srlv_epi32(hashes, cast([u32::BITS - bits; 8]))
        }
    }
}

#[inline(always)]
fn splat(byte: u8) -> __m256i {
    cast([byte; 32])
}

impl Lanes for Avx2 {
    #[inline(always)]
    fn equal(self, block: &Block, byte: u8) -> u64 {
        let [low, high]: [__m256i; 2] = cast(*block);
        // SAFETY: `self` proves AVX2.
        unsafe { self.top_bits(_mm256_cmpeq_epi8(low, splat(byte)), _mm256_cmpeq_epi8(high, splat(byte))) }
    }

    #[inline(always)]
    fn within(self, block: &Block, first: u8, last: u8) -> u64 {
        let [low, high]: [__m256i; 2] = cast(*block);
        self.top_bits(self.in_range(low, first, last), self.in_range(high, first, last))
    }

    #[inline(always)]
    fn any_of(self, block: &Block, set: &AsciiSet) -> u64 {
        let [low, high]: [__m256i; 2] = cast(*block);
        !self.top_bits(self.outside_set(low, set), self.outside_set(high, set))
    }

    #[inline(always)]
    fn fold(self, block: &Block, keep: u64) -> Block {
        let [low, high]: [__m256i; 2] = cast(*block);
        cast([self.fold_half(low, keep as u32), self.fold_half(high, (keep >> 32) as u32)])
    }

    #[inline(always)]
    fn pack(self, folded: &Addressable, &[a, b, c, d]: &[u16; 4]) -> [[u8; 16]; 4] {
        let first = self.pack_two(sixteen_at(folded, a), sixteen_at(folded, b));
        cast([first, self.pack_two(sixteen_at(folded, c), sixteen_at(folded, d))])
    }

    #[inline(always)]
    fn is_ascii(self, block: &Block) -> bool {
        let [low, high]: [__m256i; 2] = cast(*block);
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_movemask_epi8(_mm256_or_si256(low, high)) == 0 }
    }

    #[inline(always)]
    fn doubled_slots(self, keys: &[[u8; 16]; 16], bits: u32) -> [u16; 16] {
        const INTERLEAVE_HALVES: [u8; 16] = [0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15];
        let [first, second]: [[__m256i; 4]; 2] = cast(*keys);
        // SAFETY: `self` proves AVX2.
        unsafe {
            let even_then_odd =
                _mm256_packus_epi32(self.slots_of_eight(first, bits), self.slots_of_eight(second, bits));
            let by_eights = _mm256_permute4x64_epi64::<0b11_01_10_00>(even_then_odd);
            let slots = _mm256_shuffle_epi8(by_eights, cast([INTERLEAVE_HALVES; 2]));
            cast(_mm256_add_epi16(slots, slots))
        }
    }

    #[inline(always)]
    fn differing(self, these: &[[u8; 16]; 8], those: [&[u8; 16]; 8]) -> u8 {
        let [a, b, c, d]: [__m256i; 4] = cast(*these);
        // SAFETY: `self` proves AVX2.
        unsafe {
            let a = _mm256_cmpeq_epi32(a, _mm256_set_m128i(cast(*those[1]), cast(*those[0])));
            let b = _mm256_cmpeq_epi32(b, _mm256_set_m128i(cast(*those[3]), cast(*those[2])));
            let c = _mm256_cmpeq_epi32(c, _mm256_set_m128i(cast(*those[5]), cast(*those[4])));
            let d = _mm256_cmpeq_epi32(d, _mm256_set_m128i(cast(*those[7]), cast(*those[6])));
            // Each key's four outcomes are narrowed to four bytes.
            let outcomes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            let even_then_odd = _mm256_cmpeq_epi32(outcomes, splat(0xFF));
            let in_order = _mm256_permutevar8x32_epi32(even_then_odd, cast([0u32, 4, 1, 5, 2, 6, 3, 7]));
            !_mm256_movemask_ps(cast(in_order)) as u8
        }
    }
}

#[inline(always)]
pub fn prefetch(address: *const i8) {
    // SAFETY: SSE is part of x86-64, and a prefetch never faults, whatever the address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}
