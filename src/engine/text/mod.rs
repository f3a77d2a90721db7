//! Tokenisers, which split text into words.
//!
//! All but `key` work in three steps: mark each byte that is part of a word in a bitmap,
//! take out the few words that need Unicode's rules, and pack the rest straight from the bitmap.

mod bitmap;
mod classic;
mod extract;
mod marked;
mod sample;
mod segment;
mod stop;
mod unicode;
mod words;

use std::sync::Arc;

use super::word::{Text, Word, Words};
use crate::support::simd::Isa;
use crate::support::units::choice;
use extract::{Buffers, Extract, PushSpecial};
use marked::Marked;
pub use sample::Sampling;
pub use segment::{needs_segmenting, segments};
pub use stop::{StopWords, stop_list};

choice! {
    /// The rules that decide what counts as a word.
    Tokenizer { Words = "words", Classic = "classic", Key = "key", Unicode = "unicode" }
}

/// How much text is tokenised at once. This much text and its words fit in the nearest CPU caches.
const SLAB: usize = 10 * 1024;

/// One thread's tokeniser, with its buffers.
pub struct Splitter {
    tokenizer: Tokenizer,
    isa: Isa,
    stop_words: Option<Arc<StopWords>>,
    marked: Marked,
    buffers: Buffers,
    words: Words,
}

impl Splitter {
    pub fn new(tokenizer: Tokenizer, isa: Isa, stop_words: Option<Arc<StopWords>>) -> Self {
        Self { tokenizer, isa, stop_words, marked: Marked::default(), buffers: Buffers::new(), words: Words::default() }
    }

    /// Returns a splitter with the same rules and its own buffers.
    pub fn for_another_thread(&self) -> Self {
        Self::new(self.tokenizer, self.isa, self.stop_words.clone())
    }

    pub fn tokenizer(&self) -> Tokenizer {
        self.tokenizer
    }

    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// Passes the words of some records to `take`, a slab at a time.
    ///
    /// `records` are ranges of `text` in ascending order. They must be UTF-8, with only white space between them.
    pub fn split(&mut self, text: &[u8], records: &[[u32; 2]], mut take: impl FnMut(&mut Words)) {
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return };
        if self.tokenizer == Tokenizer::Key {
            for slab in records.chunks(1024) {
                self.words.clear();
                for &[start, end] in slab {
                    with_key(&text[start as usize..end as usize], |key| self.words.push(key));
                }
                self.emit(&mut take);
            }
            return;
        }
        let mut rest = &text[first[0] as usize..last[1] as usize];
        while !rest.is_empty() {
            // White space ends every word and every link, so it is a safe place to cut.
            let beyond = rest.get(SLAB..).and_then(|tail| memchr::memchr2(b' ', b'\n', tail));
            let (slab, after) = rest.split_at(beyond.map_or(rest.len(), |offset| SLAB + offset));
            rest = after;
            self.push_slab(slab);
            self.emit(&mut take);
        }
    }

    /// Returns the words of one text. It allocates, so it is not for hot paths.
    pub fn words_of(&mut self, text: &str) -> Vec<Text> {
        let mut found = Vec::new();
        self.split(text.as_bytes(), &[[0, text.len() as u32]], |words| found.extend(words.iter().map(Word::to_text)));
        found
    }

    /// Passes the words of one text to `take` in their order. It is a few times slower than [`Self::split`].
    #[inline]
    pub fn in_order(&mut self, text: &[u8], mut take: impl FnMut(&[u8])) {
        let push_special = if self.tokenizer == Tokenizer::Key { None } else { Some(self.mark(text)) };
        let Self { stop_words, marked, .. } = self;
        let mut keep = |word: &[u8]| {
            if stop_words.as_ref().is_none_or(|stop_words| !stop_words.contains(Word::new(word))) {
                take(word);
            }
        };
        let Some(push_special) = push_special else { return with_key(text, keep) };
        let mut end = 0;
        while let Some(start) = (end..text.len()).find(|&offset| marked.in_word.get(offset)) {
            end = marked.in_word.run_end(start);
            let mut run = Text::from_utf8_lossy(&text[start..end]);
            run.make_ascii_lowercase();
            push_special(&run, &mut keep);
        }
        marked.capitals.clear();
        marked.special.clear();
    }

    fn mark(&mut self, text: &[u8]) -> PushSpecial {
        let marked = &mut self.marked;
        if self.tokenizer == Tokenizer::Classic {
            self.isa.run(classic::Mark { text, marked });
            classic::push_special
        } else {
            let finds_unspaced = self.tokenizer == Tokenizer::Unicode;
            self.isa.run(words::Mark { text, marked, finds_unspaced });
            if finds_unspaced { words::push_segmented } else { words::push_special }
        }
    }

    fn push_slab(&mut self, text: &[u8]) {
        let push_special = self.mark(text);
        let marked = &mut self.marked;
        let words = &mut self.words;
        self.isa.run(Extract { text, marked, push_special, buffers: &mut self.buffers, words });
    }

    fn emit(&mut self, take: &mut impl FnMut(&mut Words)) {
        if let Some(stop_words) = &self.stop_words {
            self.words.retain(|word| !stop_words.contains(word));
        }
        take(&mut self.words);
    }
}

/// Passes a record's text to `take` without the white space around it, unless nothing is left.
#[inline]
fn with_key(record: &[u8], mut take: impl FnMut(&[u8])) {
    match record {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => take(record),
        _ => match String::from_utf8_lossy(record).trim() {
            "" => {}
            key => take(key.as_bytes()),
        },
    }
}

impl StopWords {
    /// Each line of `list` is tokenised like the input, so an entry matches however it is capitalised.
    pub fn new(list: &str, tokenizer: Tokenizer) -> Self {
        let mut splitter = Splitter::new(tokenizer, Isa::Portable, None);
        let mut stop_words = Self::default();
        for text in crate::support::files::lines(list).flat_map(|line| splitter.words_of(line)) {
            stop_words.insert(Word::new(text.as_bytes()));
        }
        stop_words
    }
}
