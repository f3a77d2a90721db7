//! Bytes to words.
//!
//! `words` and `classic` work in three steps: mark each byte that is part of a word in a bitmap,
//! take out the few words that need Unicode's rules, and pack the rest straight from the bitmap.

mod bitmap;
mod classic;
mod extract;
mod marked;
mod sample;
mod stop;
mod unicode;
mod words;

use std::sync::Arc;

use crate::simd::Isa;
use crate::units::choice;
use crate::word::{LongWords, Packed, Word};
use marked::Marked;
pub use sample::Sampling;
pub use stop::{StopWords, stop_list};

choice! {
    /// What a word is.
    Tokenizer { Words = "words", Classic = "classic", Key = "key" }
}

/// How much text is tokenised at once: with its words, it stays in the nearest caches.
const SLAB: usize = 10 * 1024;

/// The words of some text, in no particular order.
#[derive(Default)]
pub struct Words {
    pub short: Vec<Packed>,
    pub long: LongWords,
}

impl Words {
    fn push(&mut self, word: &[u8]) {
        match Word::new(word) {
            Word::Short(packed) => self.short.push(packed),
            Word::Long(bytes) => self.long.push(bytes, 1),
        }
    }

    pub fn count(&self) -> usize {
        self.short.len() + self.long.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Word<'_>> {
        self.short.iter().map(|&packed| Word::Short(packed)).chain(self.long.iter().map(|(word, _)| Word::Long(word)))
    }

    pub fn retain(&mut self, mut keep: impl FnMut(Word<'_>) -> bool) {
        self.short.retain(|&packed| keep(Word::Short(packed)));
        self.long.retain(|word| keep(Word::Long(word)));
    }
}

/// One thread's tokeniser, with its buffers.
pub struct Splitter {
    tokenizer: Tokenizer,
    isa: Isa,
    stop_words: Option<Arc<StopWords>>,
    marked: Marked,
    edges: extract::Edges,
    words: Words,
}

impl Splitter {
    pub fn new(tokenizer: Tokenizer, isa: Isa, stop_words: Option<Arc<StopWords>>) -> Self {
        Self {
            tokenizer,
            isa,
            stop_words,
            marked: Marked::new(),
            edges: extract::Edges::new(),
            words: Words::default(),
        }
    }

    /// The same rules, with buffers of its own.
    pub fn for_another_thread(&self) -> Self {
        Self::new(self.tokenizer, self.isa, self.stop_words.clone())
    }

    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// Hands over the words of some records, a slab at a time.
    ///
    /// `records` are rising ranges of `text`. They are UTF-8, and only white space lies between them.
    pub fn split(&mut self, text: &[u8], records: &[[u32; 2]], mut take: impl FnMut(&mut Words)) {
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return };
        if self.tokenizer == Tokenizer::Key {
            for slab in records.chunks(1024) {
                slab.iter().for_each(|&[start, end]| self.push_key(&text[start as usize..end as usize]));
                self.hand_over(&mut take);
            }
            return;
        }
        let mut rest = &text[first[0] as usize..last[1] as usize];
        while !rest.is_empty() {
            // White space ends every word and every link, so it is a safe place to cut.
            let beyond = rest.get(SLAB..).and_then(|tail| memchr::memchr2(b' ', b'\n', tail));
            let slab;
            (slab, rest) = rest.split_at(beyond.map_or(rest.len(), |offset| SLAB + offset));
            self.push_slab(slab);
            self.hand_over(&mut take);
        }
    }

    /// The words of one text, for callers that are not in a hurry.
    pub fn words_of(&mut self, text: &str) -> Vec<crate::word::Text> {
        let mut found = Vec::new();
        self.split(text.as_bytes(), &[[0, text.len() as u32]], |words| found.extend(words.iter().map(Word::to_text)));
        found
    }

    fn push_key(&mut self, record: &[u8]) {
        match record {
            [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => self.words.push(record),
            _ => match String::from_utf8_lossy(record).trim() {
                "" => {}
                key => self.words.push(key.as_bytes()),
            },
        }
    }

    fn push_slab(&mut self, text: &[u8]) {
        let (marked, words) = (&mut self.marked, &mut self.words);
        if self.tokenizer == Tokenizer::Classic {
            self.isa.run(classic::Mark { text, marked });
            marked.take_special(|word| classic::push_special(word, words));
        } else {
            self.isa.run(words::Mark { text, marked });
            marked.take_special(|run| words::push_special(run, words));
        }
        self.isa.run(extract::Extract { marked, edges: &mut self.edges, words });
    }

    fn hand_over(&mut self, take: &mut impl FnMut(&mut Words)) {
        if let Some(stop_words) = &self.stop_words {
            self.words.retain(|word| !stop_words.contains(word));
        }
        take(&mut self.words);
        self.words.short.clear();
        self.words.long.clear();
    }
}
