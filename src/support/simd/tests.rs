//! Each operation on each instruction set, against a loop over single bytes.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::kernel::SEPARATOR;
use super::*;

fn plain_mask(block: &Block, test: impl Fn(u8) -> bool) -> u64 {
    (0..BLOCK).map(|lane| u64::from(test(block[lane])) << lane).sum()
}

struct Classify(Block, u64);

impl Kernel for Classify {
    type Output = ([u64; 5], Block);

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) -> Self::Output {
        const SET: AsciiSet = AsciiSet::new(&[&[0, 0], b"09", b"__", b"az", &[127, 127]]);
        let Self(block, keep) = &self;
        let [low, middle, high] =
            [lanes.within(block, 0, b' '), lanes.within(block, b'!', 0xBF), lanes.within(block, 0xC0, 0xFF)];
        ([lanes.equal(block, b'\n'), low, middle, high, lanes.any_of(block, &SET)], lanes.fold(block, *keep))
    }
}

#[test]
fn each_byte_in_each_lane_is_classified_and_folded() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for (lane, byte) in (0..BLOCK).flat_map(|lane| (0..=255).map(move |byte| (lane, byte))) {
        let mut block: Block = std::array::from_fn(|_| random.random());
        let keep: u64 = random.random();
        block[lane] = byte;
        let masks = [
            plain_mask(&block, |byte| byte == b'\n'),
            plain_mask(&block, |byte| byte <= b' '),
            plain_mask(&block, |byte| (b'!'..=0xBF).contains(&byte)),
            plain_mask(&block, |byte| byte >= 0xC0),
            plain_mask(&block, |byte| matches!(byte, 0 | b'0'..=b'9' | b'_' | b'a'..=b'z' | 127)),
        ];
        let fold = |lane: usize| if keep >> lane & 1 == 1 { block[lane].to_ascii_lowercase() } else { SEPARATOR };
        for isa in Isa::available() {
            assert_eq!(isa.run(Classify(block, keep)), (masks, std::array::from_fn(fold)), "{isa:?}");
        }
    }
}

struct Pack<'a>(&'a Addressable, [u16; 4]);

impl Kernel for Pack<'_> {
    type Output = [[u8; 16]; 4];

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) -> Self::Output {
        lanes.pack(self.0, &self.1)
    }
}

#[test]
fn words_of_any_length_are_packed_from_any_offset() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    let text: Addressable =
        std::array::from_fn(|_| if random.random_ratio(1, 9) { SEPARATOR } else { random.random() });
    for start in 0..=u16::MAX {
        let starts = [start, !start, start.wrapping_add(1), random.random()];
        let expected = starts.map(|start| {
            let mut word = text[usize::from(start)..].iter().take_while(|&&byte| byte != SEPARATOR);
            std::array::from_fn(|_| word.next().map_or(0, |byte| !byte))
        });
        for isa in Isa::available() {
            assert_eq!(isa.run(Pack(&text, starts)), expected, "{isa:?}");
        }
    }
}

struct Offsets(u64, u16);

impl Kernel for Offsets {
    type Output = Vec<u16>;

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) -> Vec<u16> {
        let mut offsets = [0; BLOCK];
        lanes.offsets(self.0, self.1, &mut offsets);
        offsets[..self.0.count_ones() as usize].to_vec()
    }
}

#[test]
fn the_offsets_of_set_bits_are_listed() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
    for bits in std::iter::repeat_with(|| random.random()).take(5000).chain([0, 1 << 63, u64::MAX / 3, u64::MAX]) {
        for (isa, base) in Isa::available().into_iter().flat_map(|isa| [(isa, 0), (isa, 65_472)]) {
            let expected: Vec<_> = (0..64).filter(|bit| bits >> bit & 1 == 1).map(|bit| base + bit).collect();
            assert_eq!(isa.run(Offsets(bits, base)), expected, "{isa:?}");
        }
    }
}

struct Differing([[u8; 16]; 8], [[u8; 16]; 8]);

impl Kernel for Differing {
    type Output = u8;

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) -> u8 {
        lanes.differing(&self.0, self.1.each_ref())
    }
}

#[test]
fn a_difference_in_any_byte_is_seen_in_its_own_key() {
    let these: [[u8; 16]; 8] = Xoshiro256PlusPlus::seed_from_u64(4).random();
    for (isa, byte) in itertools::iproduct!(Isa::available(), 0..2 * BLOCK) {
        let mut those = these;
        those[byte / 16][byte % 16] ^= 1 << (byte % 7);
        assert_eq!(isa.run(Differing(these, those)), 1 << (byte / 16), "{isa:?}");
    }
}

struct DoubledSlots([[u8; 16]; 16], u32);

impl Kernel for DoubledSlots {
    type Output = [u16; 16];

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) -> [u16; 16] {
        lanes.doubled_slots(&self.0, self.1)
    }
}

#[test]
fn keys_get_the_same_slots_together_as_alone() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(5);
    for (isa, bits, _) in itertools::iproduct!(Isa::available(), 1..=15, 0..20) {
        let keys: [[u8; 16]; 16] = random.random();
        assert_eq!(isa.run(DoubledSlots(keys, bits)), keys.map(|key| 2 * slot_of(&key, bits)), "{isa:?}");
    }
}

#[test]
fn utf8_is_judged_as_the_standard_library_does_wherever_its_parts_lie() {
    let emoji = "😀".as_bytes();
    let near_edges = || [0, 1, 64, 65].into_iter().flat_map(|block| (58..70).map(move |offset| block * BLOCK + offset));
    for isa in Isa::available() {
        let mut checker = Utf8Checker::new(isa);
        for (start, cut, gap, tail) in itertools::iproduct!(near_edges(), 1..=4, [0, 1, BLOCK, 2 * BLOCK], [0, 70]) {
            for lost in [0, usize::from(cut < 4)] {
                let parts =
                    [&vec![b'a'; start], &emoji[..cut], &vec![b'b'; gap], &emoji[cut + lost..], &vec![b'c'; tail]];
                let bytes = parts.concat();
                assert_eq!(checker.text_of(&bytes), str::from_utf8(&bytes).ok(), "{isa:?}: {start}, {cut}, {gap}");
            }
        }
    }
}
