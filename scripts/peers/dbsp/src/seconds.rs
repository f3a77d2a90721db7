//! Cuts the input into seconds, and sums each second's words before they go into the circuit.

use dbsp::ZWeight;
use dbsp::utils::Tup2;
use foldhash::HashMap;

/// A word of up to 15 bytes, with its length in the last byte.
pub type Packed = Tup2<u64, u64>;
const MAX_PACKED: usize = 15;

const IS_DELIMITER: [bool; 256] = {
    let delimiters = b" \t\r\n.?!\",";
    let mut table = [false; 256];
    let mut index = 0;
    while index < delimiters.len() {
        table[delimiters[index] as usize] = true;
        index += 1;
    }
    table
};

/// Packs the first `len` bytes of `text`.
fn pack(text: &[u8], len: usize) -> u128 {
    let bytes = text.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| *text.get(at).unwrap_or(&0)));
    u128::from_le_bytes(bytes) & ((1 << (8 * len)) - 1) | (len as u128) << 120
}

pub fn unpack(&Tup2(low, high): &Packed) -> String {
    let bytes = (u128::from(low) | u128::from(high) << 64).to_le_bytes();
    String::from_utf8_lossy(&bytes[..usize::from(bytes[MAX_PACKED])]).into_owned()
}

fn second_at(line: &[u8]) -> u64 {
    let digits = line.iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |second, digit| second * 10 + u64::from(digit - b'0'))
}

/// Every second from the first to the last, with its lines. Their ends are found by bisection.
pub fn split(mut text: &[u8]) -> Vec<(u64, &[u8])> {
    let mut seconds = Vec::new();
    let mut second = second_at(text);
    while !text.is_empty() {
        let line_of = |offset: usize| memchr::memrchr(b'\n', &text[..offset]).map_or(0, |end| end + 1);
        let mut range = 0..text.len();
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            if second_at(&text[line_of(middle)..]) <= second { range.start = middle + 1 } else { range.end = middle }
        }
        let (lines, rest) = text.split_at(range.start);
        seconds.push((second, lines));
        text = rest;
        second += 1;
    }
    seconds
}

/// A word may be there several times, once for each way that it was spelled.
#[derive(Default)]
pub struct Counts {
    pub short: Vec<Tup2<Packed, ZWeight>>,
    pub long: Vec<Tup2<String, ZWeight>>,
}

impl Counts {
    fn push_short(&mut self, word: u128, count: ZWeight) {
        self.short.push(Tup2(Tup2(word as u64, (word >> 64) as u64), count));
    }

    fn push_in_lower_case(&mut self, piece: &[u8], count: ZWeight) {
        let word = String::from_utf8_lossy(piece).to_lowercase();
        if word.len() <= MAX_PACKED {
            self.push_short(pack(word.as_bytes(), word.len()), count);
        } else {
            self.long.push(Tup2(word, count));
        }
    }
}

/// Counts the pieces as they are written, which leaves far fewer to lower-case.
#[derive(Default)]
pub struct Counter<'a> {
    short: HashMap<u128, ZWeight>,
    long: HashMap<&'a [u8], ZWeight>,
    /// Looking these up in a loop of their own lets their cache misses overlap.
    waiting: Vec<u128>,
}

impl<'a> Counter<'a> {
    pub fn count(&mut self, mut lines: &'a [u8]) -> Counts {
        while let Some(tab) = memchr::memchr(b'\t', lines) {
            lines = self.add_line(&lines[tab + 1..]);
            if self.waiting.len() >= 512 {
                self.count_waiting();
            }
        }
        self.count_waiting();
        let mut counts = Counts::default();
        for (piece, count) in self.short.drain() {
            let mut bytes = piece.to_le_bytes();
            if bytes.is_ascii() {
                bytes.make_ascii_lowercase();
                counts.push_short(u128::from_le_bytes(bytes), count);
            } else {
                counts.push_in_lower_case(&bytes[..usize::from(bytes[MAX_PACKED])], count);
            }
        }
        self.long.drain().for_each(|(piece, count)| counts.push_in_lower_case(piece, count));
        counts
    }

    /// Returns what follows the line. A mask of each 64 bytes' delimiters spares it a branch on each byte.
    fn add_line(&mut self, text: &'a [u8]) -> &'a [u8] {
        let end = memchr::memchr(b'\n', text).unwrap_or(text.len());
        let mut start = 0;
        for (block, bytes) in text[..end].chunks(64).enumerate() {
            let mut bits = bytes.iter().rfold(0u64, |bits, &byte| bits << 1 | u64::from(IS_DELIMITER[usize::from(byte)]));
            while bits != 0 {
                let delimiter = 64 * block + bits.trailing_zeros() as usize;
                self.add_piece(&text[start..], delimiter - start);
                start = delimiter + 1;
                bits &= bits - 1;
            }
        }
        self.add_piece(&text[start..], end - start);
        &text[end..]
    }

    #[inline(always)]
    fn add_piece(&mut self, text: &'a [u8], len: usize) {
        if len == 0 || text[0] == b'@' {
            return;
        }
        if len <= MAX_PACKED {
            self.waiting.push(pack(text, len));
        } else {
            *self.long.entry(&text[..len]).or_default() += 1;
        }
    }

    fn count_waiting(&mut self) {
        for piece in self.waiting.drain(..) {
            *self.short.entry(piece).or_default() += 1;
        }
    }
}
