//! Turns marked text into packed words, without branching on where words start or end.

use super::bitmap::Bitmap;
use super::marked::Marked;
use super::unicode;
use crate::engine::word::{MAX_PACKED, Packed, Words};
use crate::support::simd::{Addressable, BLOCK, Blocks, Kernel, Lanes};

/// How many blocks' words are found before they are packed.
const STRIDE: usize = 256;
/// A block has at most this many words.
const MAX_WORDS: usize = BLOCK / 2;

pub struct Buffers {
    /// The words in lower case, with separators between them. An [`Addressable`] fits at the start of each block.
    folded: Vec<u8>,
    short_starts: Vec<u64>,
    long_starts: Bitmap,
    offsets: Vec<u16>,
    /// Room for the short words that needed Unicode's rules.
    special: Vec<Packed>,
}

impl Buffers {
    pub fn new() -> Self {
        let offsets = vec![0; STRIDE * MAX_WORDS + BLOCK];
        Self {
            folded: Vec::new(),
            short_starts: Vec::new(),
            long_starts: Bitmap::default(),
            offsets,
            special: Vec::new(),
        }
    }

    #[inline(always)]
    fn fold(&mut self, lanes: impl Lanes, text: &[u8], marked: &mut Marked) {
        let blocks = Blocks::new(text);
        let needed = text.len() + size_of::<Addressable>();
        if self.folded.len() < needed {
            self.folded.resize(needed, 0);
        }
        for (index, (folded, &in_word)) in self.folded.as_chunks_mut().0.iter_mut().zip(&marked.in_word.0).enumerate() {
            *folded = lanes.fold(blocks.get(index), in_word);
        }
        for offset in marked.capitals.drain(..) {
            unicode::lower_case_first(&mut self.folded[offset..]);
        }
    }

    /// Passes each run that contains a special offset to `take`, and clears it from `in_word`.
    #[inline(always)]
    fn take_special(&self, Marked { in_word, special, .. }: &mut Marked, mut take: impl FnMut(&str)) {
        for offset in special.drain(..) {
            if in_word.get(offset) {
                let run = in_word.run_start(offset)..in_word.run_end(offset);
                take(str::from_utf8(&self.folded[run.clone()]).expect("a run holds whole characters"));
                in_word.clear(run);
            }
        }
    }

    /// The loop has no dependency between blocks, so that the compiler vectorises it.
    #[inline(always)]
    fn find_starts(&mut self, in_word: &mut Vec<u64>) {
        let blocks = in_word.len();
        self.short_starts.resize(blocks, 0);
        self.long_starts.0.resize(blocks, 0);
        in_word.insert(0, 0);
        in_word.push(0);
        let starts = self.short_starts.iter_mut().zip(&mut self.long_starts.0);
        for ((short, long), &[before, bits, after]) in starts.zip(in_word.array_windows()) {
            let all = bits & !(bits << 1 | before >> 63);
            let too_long = too_long_from(bits) | too_long_from(bits >> 48 | after << 16) << 48;
            *short = all & !too_long;
            *long = all & too_long;
        }
        in_word.remove(0);
    }

    /// Writes over what `short` holds from `len` on, which costs less than to clear it and fill it with zeros first.
    #[inline(always)]
    fn pack_short(&mut self, lanes: impl Lanes, short: &mut Vec<Packed>, mut len: usize) {
        for (stride, starts) in self.short_starts.chunks(STRIDE).enumerate() {
            let offsets = &mut self.offsets[..];
            let mut found = 0;
            for (index, &bits) in starts.iter().enumerate() {
                let room = offsets[found..].first_chunk_mut().expect("there is room for every word");
                lanes.offsets(bits, (index * BLOCK) as u16, room);
                found += bits.count_ones() as usize;
            }
            let folded = self.folded[stride * STRIDE * BLOCK..].first_chunk().expect("`folded` is padded");
            let groups = offsets[..found.next_multiple_of(4)].as_chunks().0;
            short.resize(len + 4 * groups.len(), Packed::NONE);
            for (words, group) in short[len..].as_chunks_mut::<4>().0.iter_mut().zip(groups) {
                *words = bytemuck::cast(lanes.pack(folded, group));
            }
            len += found;
        }
        short.truncate(len);
    }
}

/// The bits from which more than [`MAX_PACKED`] bits in a row are set.
#[inline(always)]
fn too_long_from(bits: u64) -> u64 {
    let two = bits & bits >> 1;
    let four = two & two >> 2;
    let eight = four & four >> 4;
    eight & eight >> (MAX_PACKED + 1 - 8)
}

/// Gives the words of a run whose ASCII letters are in lower case already.
pub type PushSpecial = fn(&str, &mut dyn FnMut(&[u8]));

pub struct Extract<'a> {
    pub text: &'a [u8],
    pub marked: &'a mut Marked,
    pub push_special: PushSpecial,
    pub buffers: &'a mut Buffers,
    /// What it holds is replaced.
    pub words: &'a mut Words,
}

impl Kernel for Extract<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let Self { text, marked, push_special, buffers, words } = self;
        buffers.fold(lanes, text, marked);
        let mut short = std::mem::replace(&mut words.short, std::mem::take(&mut buffers.special));
        words.clear();
        buffers.take_special(marked, |run| push_special(run, &mut |word| words.push(word)));
        let special_len = words.short.len();
        short.splice(..special_len.min(short.len()), words.short.drain(..));
        buffers.special = std::mem::replace(&mut words.short, short);
        buffers.find_starts(&mut marked.in_word.0);
        buffers.pack_short(lanes, &mut words.short, special_len);
        buffers.long_starts.for_each(
            #[inline(always)]
            |start| words.long.push_prefix(&buffers.folded[start..], marked.in_word.run_len(start)),
        );
    }
}
