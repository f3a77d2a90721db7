//! Words to leave out.

use std::collections::HashSet;

use super::{Splitter, Tokenizer};
use crate::error::Result;
use crate::simd::Isa;
use crate::word::{Packed, Word};

#[derive(Default)]
pub struct StopWords {
    short: HashSet<Packed, foldhash::fast::RandomState>,
    long: HashSet<Box<[u8]>, foldhash::fast::RandomState>,
}

/// The text of the built-in list `english`, or of the file at `source`.
pub fn stop_list(source: &str) -> Result<String> {
    if source.eq_ignore_ascii_case("english") {
        return Ok(include_str!("english.txt").to_owned());
    }
    crate::files::read_text(source.as_ref())
}

impl StopWords {
    /// Each line is tokenised like a tweet, so an entry matches however it is capitalised.
    pub fn new(list: &str, tokenizer: Tokenizer) -> Self {
        let mut splitter = Splitter::new(tokenizer, Isa::Portable, None);
        let mut all = Self::default();
        for text in crate::files::lines(list).flat_map(|line| splitter.words_of(line)) {
            match Word::new(text.as_bytes()) {
                Word::Short(packed) => all.short.insert(packed),
                Word::Long(bytes) => all.long.insert(bytes.into()),
            };
        }
        all
    }

    #[inline]
    pub fn contains(&self, word: Word<'_>) -> bool {
        match word {
            Word::Short(packed) => self.short.contains(&packed),
            Word::Long(bytes) => self.long.contains(bytes),
        }
    }
}
