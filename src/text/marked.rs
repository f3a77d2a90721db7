//! A slab of text with its words marked.

use super::bitmap::Bitmap;
use crate::simd::{BLOCK, Block, padded};

/// `folded` is never shorter than this, so a 16-byte load at any 16-bit offset needs no check.
pub const ADDRESSABLE: usize = (1 << 16) + BLOCK;

pub struct Marked {
    /// The text with ASCII in lower case, followed by spaces.
    pub folded: Vec<u8>,
    /// The bytes that belong to words.
    pub in_word: Bitmap,
    /// The bytes that the vector pass cannot judge alone.
    pub unusual: Bitmap,
    /// The bytes that a link may hold.
    pub printable: Bitmap,
    /// Rising places inside runs that cannot be packed as they stand.
    pub special: Vec<usize>,
}

impl Marked {
    pub fn new() -> Self {
        let bitmap = Bitmap::default;
        Self {
            folded: vec![0; ADDRESSABLE],
            in_word: bitmap(),
            unusual: bitmap(),
            printable: bitmap(),
            special: Vec::new(),
        }
    }

    /// Folds `text`, and fills `in_word`, `unusual` and `printable` with what `classify` says of each block.
    #[inline(always)]
    pub fn scan(&mut self, text: &[u8], mut classify: impl FnMut(&Block) -> [u64; 3]) {
        let (whole, tail) = text.as_chunks::<BLOCK>();
        let (tail, blocks) = (padded(tail), whole.len() + 1);
        self.folded.resize(ADDRESSABLE.max((blocks + 1) * BLOCK), 0);
        let [in_word, unusual, printable] = [&mut self.in_word, &mut self.unusual, &mut self.printable].map(|bitmap| {
            bitmap.0.resize(blocks, 0);
            &mut bitmap.0[..blocks]
        });
        let folded = &mut self.folded.as_chunks_mut::<BLOCK>().0[..blocks];
        for index in 0..blocks {
            let mut block = *whole.get(index).unwrap_or(&tail);
            for byte in &mut block {
                *byte |= u8::from(byte.wrapping_sub(b'A') < 26) << 5;
            }
            folded[index] = block;
            [in_word[index], unusual[index], printable[index]] = classify(&block);
        }
    }

    /// Unmarks each run that holds a special place, and hands it over.
    pub fn take_special(&mut self, mut take: impl FnMut(&str)) {
        for place in self.special.drain(..) {
            if self.in_word.get(place) {
                let run = self.in_word.run_start(place)..self.in_word.run_end(place);
                take(&String::from_utf8_lossy(&self.folded[run.clone()]));
                self.in_word.clear(run);
            }
        }
    }
}
