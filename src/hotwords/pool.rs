//! The tweets of a paced trial. They are made beforehand, and used again and again with new times.

use std::collections::hash_map::{Entry, HashMap};
use std::ops::Range;
use std::sync::Arc;

use compact_str::CompactString;
use foldhash::fast::RandomState;

use super::reference::{Numbering, PlainTokenizer};
use super::{Settings, generator};
use crate::error::{Error, Result};
use crate::notice::Notify;
use crate::time::{Span, Time};
use crate::workload::{Burst, Shape};

/// Some items for each tweet, end to end.
pub struct Cycle<T> {
    items: Vec<T>,
    /// Where each tweet's items start, and where the last one's end.
    starts: Vec<u32>,
}

impl<T> Cycle<T> {
    fn new() -> Self {
        Self { items: Vec::new(), starts: vec![0] }
    }

    fn push(&mut self, tweet: impl IntoIterator<Item = T>) {
        self.items.extend(tweet);
        self.starts.push(self.items.len() as u32);
    }

    pub fn tweets(&self) -> u64 {
        self.starts.len() as u64 - 1
    }

    /// The items of some tweets of the endless stream.
    pub fn pieces(&self, mut tweets: Range<u64>) -> impl Iterator<Item = &[T]> {
        std::iter::from_fn(move || {
            let first = tweets.start % self.tweets();
            let count = Some((tweets.end - tweets.start).min(self.tweets() - first)).filter(|&count| count > 0)?;
            tweets.start += count;
            Some(&self.items[self.starts[first as usize] as usize..self.starts[(first + count) as usize] as usize])
        })
    }
}

pub struct Pool {
    /// Native TSV.
    pub lines: Cycle<u8>,
    /// As the reference finds and numbers them.
    pub words: Cycle<u32>,
    /// It has reached its size, so more tweets will repeat it.
    pub is_full: bool,
}

impl Pool {
    pub fn bytes_per_tweet(&self) -> u64 {
        self.lines.items.len() as u64 / self.lines.tweets()
    }
}

/// Which of the workload's bursts are on.
pub type Phase = Vec<bool>;

pub fn phase_at(bursts: &[Burst], time: Time) -> Phase {
    bursts.iter().map(|burst| burst.is_on(time)).collect()
}

/// A pool for each phase, so that a planted word comes at its time however often the tweets repeat.
pub struct Pools {
    settings: Settings,
    tokenizer: PlainTokenizer,
    notify: Notify,
    made: HashMap<Phase, Arc<Pool>>,
    pub numbering: Numbering,
}

impl Pools {
    pub fn new(settings: &Settings, tokenizer: PlainTokenizer, notify: Notify) -> Self {
        let corpus = settings.input.clone().map_or(settings.corpus.clone(), |file| vec![file]);
        let settings = Settings { corpus, ..settings.clone() };
        Self { settings, tokenizer, notify, made: HashMap::new(), numbering: Numbering::default() }
    }

    /// A pool that is full or has `tweets`. A larger one starts with the same tweets as a smaller.
    pub fn get(&mut self, phase: &Phase, tweets: u64) -> Result<Arc<Pool>> {
        if let Entry::Occupied(known) = self.made.entry(phase.clone()) {
            if known.get().is_full || known.get().lines.tweets() >= tweets {
                return Ok(known.get().clone());
            }
            known.remove();
        }
        let (lines, is_full) = self.generate(phase, tweets.max(1))?;
        let pool = Arc::new(Pool { words: self.tokenise(&lines)?, lines, is_full });
        self.made.insert(phase.clone(), pool.clone());
        Ok(pool)
    }

    fn generate(&self, phase: &Phase, tweets: u64) -> Result<(Cycle<u8>, bool)> {
        let on = self.settings.burst.iter().zip(phase).filter(|(_, is_on)| **is_on);
        let bursts = on.map(|(burst, _)| Burst { start: Span::ZERO, duration: None, ..burst.clone() }).collect();
        let generator = generator(&self.settings, Shape { bursts, ..self.settings.shape() }, &self.notify)?;
        let mut lines = Cycle::new();
        let generated = generator.generate(tweets, |block| {
            block.split_inclusive(|&byte| byte == b'\n').try_for_each(|line| {
                lines.push(line.iter().copied());
                if (lines.items.len() as u64) < self.settings.pool.0 { Ok(()) } else { Err(Error::Stopped) }
            })
        });
        Ok((lines, generated.is_err()))
    }

    fn tokenise(&mut self, lines: &Cycle<u8>) -> Result<Cycle<u32>> {
        // The tokeniser's patterns are slow, so each different piece of text goes through them only once.
        let (mut known, mut numbered) = (HashMap::<CompactString, Box<[u32]>, RandomState>::default(), Cycle::new());
        for line in str::from_utf8(&lines.items).map_err(Error::invalid)?.split_terminator('\n') {
            crate::interrupt::check()?;
            for piece in self.tokenizer.pieces(line.split_once('\t').map_or("", |(_, text)| text)) {
                let number = |word: String| self.numbering.insert_full(word.into()).0 as u32;
                let words = known
                    .entry(piece.into())
                    .or_insert_with(|| self.tokenizer.words(piece).into_iter().map(number).collect());
                numbered.items.extend_from_slice(words);
            }
            numbered.push([]);
        }
        Ok(numbered)
    }
}
