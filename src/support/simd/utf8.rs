//! Checks UTF-8, quickly where most of the text is ASCII.
//!
//! A validator branches on whether each block is ASCII, which the emoji in tweets make unpredictable. So the other
//! blocks are first gathered without a branch, and only those are validated.

use super::blocks::Blocks;
use super::{BLOCK, Isa, Kernel, Lanes};

/// Each thread has its own, for the sake of the buffer.
pub struct Utf8Checker {
    isa: Isa,
    gathered: Vec<u8>,
}

impl Utf8Checker {
    pub fn new(isa: Isa) -> Self {
        Self { isa, gathered: Vec::new() }
    }

    /// The bytes as text, if they are valid.
    pub fn text_of<'a>(&mut self, bytes: &'a [u8]) -> Option<&'a str> {
        let gathered = self.isa.run(Gather { bytes, to: &mut self.gathered });
        simdutf8::basic::from_utf8(&self.gathered[..gathered]).ok()?;
        // SAFETY: each run of blocks with other bytes than ASCII has just been validated, between ASCII neighbours as it
        // has in `bytes`. All that lies between those runs is ASCII.
        Some(unsafe { str::from_utf8_unchecked(bytes) })
    }
}

/// Copies the blocks that are not all ASCII, with a space wherever others are left out. Returns the copy's length.
struct Gather<'a> {
    bytes: &'a [u8],
    to: &'a mut Vec<u8>,
}

impl Kernel for Gather<'_> {
    type Output = usize;

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) -> usize {
        let Self { bytes, to } = self;
        let mut len = 0;
        let mut next_index = 0;
        Blocks::new(bytes).for_each_beyond_ascii(
            lanes,
            #[inline(always)]
            |index, block| {
                if to.len() <= len + BLOCK {
                    to.resize(2 * (len + BLOCK), 0);
                }
                to[len] = b' ';
                len += usize::from(index != next_index);
                to[len..len + BLOCK].copy_from_slice(block);
                len += BLOCK;
                next_index = index + 1;
            },
        );
        len
    }
}
