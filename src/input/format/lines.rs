//! Parses the formats that need no copy: native TSV and plain text.

use std::ops::Range;

use super::timestamp::TimeReader;
use crate::input::Records;
use crate::support::simd::{BLOCK, Blocks, Kernel, Lanes, set_bits};

/// The start of a chunk shows how long its lines are.
const SAMPLE_BYTES: usize = 2048;

/// Lists the offset of the end of each line in `text[range]`.
pub struct LineEnds<'t, 'a> {
    pub text: &'t [u8],
    pub range: Range<usize>,
    pub ends: &'a mut Vec<u32>,
}

impl<'a> Kernel for LineEnds<'_, 'a> {
    type Output = &'a [u32];

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) -> &'a [u32] {
        let Self { text, range, ends } = self;
        let text = &text[range.clone()];
        let blocks = Blocks::new(text);
        let sample = &text[..text.len().min(SAMPLE_BYTES)];
        let has_long_lines = memchr::memchr_iter(b'\n', sample).count() * 2 * BLOCK < sample.len();
        let mut found = if has_long_lines {
            list_line_feeds::<1>(lanes, &blocks, range.start, ends)
        } else {
            list_line_feeds::<3>(lanes, &blocks, range.start, ends)
        };
        if text.last().is_some_and(|&byte| byte != b'\n') {
            ends[found] = range.end as u32;
            found += 1;
        }
        &ends[..found]
    }
}

/// Returns how many there are, and leaves room for one more. `USUAL` of them are written for each block whether it has
/// them or not, which is cheaper than a mispredicted branch on how many it has.
#[inline(always)]
fn list_line_feeds<const USUAL: usize>(
    lanes: impl Lanes,
    blocks: &Blocks<'_>,
    first_offset: usize,
    ends: &mut Vec<u32>,
) -> usize {
    const GROUP: usize = 32;
    let mut found = 0;
    for first in (0..blocks.count()).step_by(GROUP) {
        if ends.len() <= found + GROUP * BLOCK {
            ends.resize(2 * (found + GROUP * BLOCK), 0);
        }
        let ends = &mut ends[..];
        for index in first..blocks.count().min(first + GROUP) {
            let mut bits = lanes.equal(blocks.get(index), b'\n');
            let base = (first_offset + index * BLOCK) as u32;
            let count = bits.count_ones() as usize;
            for slot in &mut ends[found..found + USUAL] {
                *slot = base + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
            for (place, offset) in (found + USUAL..).zip(set_bits(bits)) {
                ends[place] = base + offset as u32;
            }
            found += count;
        }
    }
    found
}

pub fn parse_text(mut start: usize, ends: &[u32], records: &mut Records) {
    for &end in ends {
        if !records.text[start..end as usize].trim_ascii().is_empty() {
            records.push_span(records.message_time(), [start as u32, end]);
        }
        records.lines += 1;
        start = end as usize + 1;
    }
}

/// The time field and tab of the previous record, which the next record nearly always repeats.
#[derive(Clone, Copy)]
struct Prefix {
    bytes: u128,
    mask: u128,
    len: u32,
}

impl Prefix {
    /// Matches nothing.
    const NONE: Self = Self { bytes: 1, mask: 0, len: 0 };
    const SPACES: u128 = u128::from_le_bytes([b' '; 16]);

    fn new(prefix: &[u8]) -> Self {
        let mut bytes = [0; 16];
        let Some(start) = bytes.get_mut(..prefix.len()) else { return Self::NONE };
        start.copy_from_slice(prefix);
        let mask = u128::MAX >> (128 - 8 * prefix.len());
        Self { bytes: u128::from_le_bytes(bytes), mask, len: prefix.len() as u32 }
    }

    #[inline(always)]
    fn blank_if_starts(self, line: &mut [u8]) -> bool {
        let Some(head) = line.first_chunk_mut() else { return false };
        let bytes = u128::from_le_bytes(*head);
        let matches = bytes & self.mask == self.bytes;
        if matches {
            *head = (bytes ^ self.bytes ^ (Self::SPACES & self.mask)).to_le_bytes();
        }
        matches
    }
}

/// Parses native TSV. Everything but the texts is overwritten with spaces, so the chunk can be tokenised in one go.
pub fn parse_native(mut start: usize, ends: &[u32], mut times: Option<&mut TimeReader>, records: &mut Records) {
    let mut prefix = Prefix::NONE;
    for (line, &end) in ends.iter().enumerate() {
        if prefix.blank_if_starts(&mut records.text[start..]) {
            records.spans.push([start as u32 + prefix.len, end]);
        } else {
            records.lines = line as u64;
            prefix = parse_native_line(start..end as usize, times.as_deref_mut(), records).unwrap_or(Prefix::NONE);
        }
        start = end as usize + 1;
    }
    records.lines = ends.len() as u64;
}

fn parse_native_line(range: Range<usize>, times: Option<&mut TimeReader>, records: &mut Records) -> Option<Prefix> {
    let mut text = std::mem::take(&mut records.text);
    let line = &mut text[range.clone()];
    let mut prefix = None;
    let mut not_text = line.len();
    match line.iter().position(|&byte| byte == b'\t') {
        _ if line.trim_ascii().is_empty() => {}
        None => records.skip(|| "no tab between a time and a text".to_owned()),
        Some(tab) => {
            if let Some(time) = records.read_time(times, &line[..tab]) {
                not_text = tab + 1;
                prefix = Some(Prefix::new(&line[..not_text]));
                records.push_span(time, [(range.start + not_text) as u32, range.end as u32]);
            }
        }
    }
    line[..not_text].fill(b' ');
    records.text = text;
    prefix
}
