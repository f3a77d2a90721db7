//! A slab of text with its words marked.

use super::bitmap::Bitmap;
use crate::support::simd::{Ahead, BLOCK};

/// `folded` is never shorter than this, so a 16-byte load at any 16-bit offset needs no check.
pub const ADDRESSABLE: usize = (1 << 16) + BLOCK;

#[derive(Default)]
pub struct Marked {
    /// The text with ASCII in lower case, followed by spaces.
    pub folded: Vec<u8>,
    /// The bytes that belong to words.
    pub in_word: Bitmap,
    /// The bytes that the vector pass cannot classify without their context.
    pub unusual: Bitmap,
    /// The bytes that a link may hold.
    pub printable: Bitmap,
    /// Ascending offsets inside the runs that must be normalised or split before they can be packed.
    pub special: Vec<usize>,
}

impl Marked {
    pub fn new() -> Self {
        Self { folded: vec![0; ADDRESSABLE], ..Self::default() }
    }

    /// Lower-cases the ASCII in `text`, and fills `in_word`, `unusual` and `printable` with the masks that `classify`
    /// returns for each block.
    #[inline(always)]
    pub fn scan(&mut self, text: &[u8], mut classify: impl FnMut(&Ahead) -> [u64; 3]) {
        let blocks = text.len() / BLOCK + 1;
        self.folded.resize(ADDRESSABLE.max((blocks + 1) * BLOCK), 0);
        for (folded, byte) in self.folded.iter_mut().zip(text) {
            *folded = byte | u8::from(byte.wrapping_sub(b'A') < 26) << 5;
        }
        self.folded[text.len()..][..BLOCK].fill(b' ');
        let [in_word, unusual, printable] = [&mut self.in_word, &mut self.unusual, &mut self.printable].map(|bitmap| {
            bitmap.0.resize(blocks, 0);
            &mut bitmap.0[..blocks]
        });
        for index in 0..blocks {
            let block = self.folded[index * BLOCK..].first_chunk().expect("`folded` has a spare block");
            [in_word[index], unusual[index], printable[index]] = classify(block);
        }
    }

    /// Passes each run that contains a special offset to `take`, and clears it from `in_word`.
    pub fn take_special(&mut self, mut take: impl FnMut(&str)) {
        for offset in self.special.drain(..) {
            if self.in_word.get(offset) {
                let run = self.in_word.run_start(offset)..self.in_word.run_end(offset);
                take(str::from_utf8(&self.folded[run.clone()]).expect("a run holds whole characters"));
                self.in_word.clear(run);
            }
        }
    }
}
