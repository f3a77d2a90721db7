//! Stop words, which are left out of the counts.

use std::collections::HashSet;

use crate::engine::word::{Packed, Word};
use crate::support::error::Result;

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
    crate::support::files::read_text(source.as_ref())
}

impl StopWords {
    pub(super) fn insert(&mut self, word: Word<'_>) {
        match word {
            Word::Short(packed) => self.short.insert(packed),
            Word::Long(bytes) => self.long.insert(bytes.into()),
        };
    }

    #[inline]
    pub fn contains(&self, word: Word<'_>) -> bool {
        match word {
            Word::Short(packed) => self.short.contains(&packed),
            Word::Long(bytes) => self.long.contains(bytes),
        }
    }
}
