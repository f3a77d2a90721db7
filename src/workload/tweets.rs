//! The tweet generator. It writes native TSV in blocks that each have a seed of their own, so the
//! bytes do not depend on how many threads make them.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::alias::ZipfTable;
use super::vocabulary::{Vocabulary, write_fresh};
use crate::error::Result;
use crate::time::{SECOND, Span, Time, unix_seconds};
use crate::units::{Rate, Real};

/// When a generated stream starts, unless it is live.
pub const START: Time = 1_700_000_000 * SECOND;
pub const MAX_VOCABULARY: u64 = 100_000_000;
const BLOCK_WORDS: u64 = 1 << 16;
/// Ranks are drawn ahead of their use, so that their words can be prefetched.
const WORDS_AT_ONCE: usize = 1024;
const LOOKAHEAD: usize = 32;

/// A word that is planted in the stream for a while.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Burst {
    pub word: String,
    /// Its share of the words. With a corpus, the share of the tweets that it is added to.
    pub share: Real,
    #[serde(default)]
    pub start: Span,
    /// With none, it lasts to the end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
}

impl Burst {
    pub fn is_on(&self, since_start: Time) -> bool {
        (0..self.duration.map_or(Time::MAX, |span| span.0)).contains(&(since_start - self.start.0))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    pub rate: Rate,
    pub start: Time,
    /// Times are rounded down to this.
    pub resolution: Span,
    pub vocabulary: u32,
    pub zipf: f64,
    pub words_per_tweet: usize,
    /// How many words a tweet gets, on average, that occur nowhere else.
    pub fresh: f64,
    /// By how many places a second the words move through the ranks.
    pub drift: f64,
    pub bursts: Vec<Burst>,
    pub seed: u64,
}

enum Source {
    Zipf(ZipfTable, Vocabulary),
    /// Texts, none with a line break. Each list is drawn from equally often.
    Corpus(Vec<Vec<String>>),
}

pub struct Generator {
    shape: Shape,
    source: Source,
}

/// What holds for all the tweets that have one time.
#[derive(Default)]
struct Moment<'a> {
    /// The first tweet that has a later time.
    end: u64,
    prefix: String,
    shift: usize,
    /// Each planted word, with the top of its stretch of the numbers from 0 to 1.
    bursts: Vec<(f64, &'a str)>,
}

impl Moment<'_> {
    #[inline(always)]
    fn write_burst(&self, random: &mut Xoshiro256PlusPlus, to: &mut Vec<u8>) -> bool {
        if self.bursts.is_empty() {
            return false;
        }
        let drawn: f64 = random.random();
        let Some((_, word)) = self.bursts.iter().find(|(top, _)| drawn < *top) else { return false };
        to.extend_from_slice(word.as_bytes());
        to.push(b' ');
        true
    }
}

impl Generator {
    /// With a corpus, whose lists must not be empty, tweets are drawn from it and not made up.
    pub fn new(shape: Shape, corpus: Vec<Vec<String>>) -> Self {
        let source = match corpus.is_empty() {
            true => Source::Zipf(
                ZipfTable::new(shape.vocabulary, shape.zipf),
                Vocabulary::new(shape.vocabulary, shape.seed),
            ),
            false => Source::Corpus(corpus),
        };
        Self { shape, source }
    }

    fn block_len(&self) -> u64 {
        (BLOCK_WORDS / (self.shape.words_per_tweet as u64 + self.shape.fresh as u64 + 4)).max(1)
    }

    /// Makes the first `tweets` on rayon's threads, and hands them over in order.
    pub fn generate(&self, tweets: u64, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (len, mut buffers) = (self.block_len(), vec![Vec::new(); 2 * rayon::current_num_threads()]);
        for first in (0..tweets.div_ceil(len)).step_by(buffers.len()) {
            buffers.par_iter_mut().enumerate().for_each(|(offset, buffer)| {
                let block = first + offset as u64;
                buffer.clear();
                self.write_block(block, block * len..tweets.min((block + 1) * len), buffer);
            });
            buffers.iter().try_for_each(|buffer| take(buffer))?;
        }
        Ok(())
    }

    fn moment(&self, tweet: u64) -> Moment<'_> {
        let Shape { rate, resolution, .. } = self.shape;
        let since_start = rate.time_of(tweet) / resolution.0 * resolution.0;
        let stack = |top: &mut f64, burst: &Burst| {
            *top += burst.share.0;
            *top
        };
        Moment {
            end: rate.count_before(since_start + resolution.0),
            prefix: unix_seconds(self.shape.start + since_start) + "\t",
            shift: (self.shape.drift * since_start as f64 / SECOND as f64) as usize % self.shape.vocabulary as usize,
            bursts: self
                .shape
                .bursts
                .iter()
                .filter(|burst| burst.is_on(since_start))
                .scan(0.0, |top, burst| Some((stack(top, burst), burst.word.as_str())))
                .collect(),
        }
    }

    fn write_block(&self, block: u64, tweets: Range<u64>, to: &mut Vec<u8>) {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(
            crate::word::fold(self.shape.seed ^ 0x5851_f42d_4c95_7f2d, 0x9e37_79b9_7f4a_7c15) ^ block,
        );
        let (mut moment, mut ranks, mut next) = (Moment::default(), [0; WORDS_AT_ONCE + LOOKAHEAD], 0);
        if let Source::Zipf(table, _) = &self.source {
            table.fill(&mut ranks, &mut random);
        }
        for tweet in tweets {
            if tweet >= moment.end {
                moment = self.moment(tweet);
            }
            to.extend_from_slice(moment.prefix.as_bytes());
            match &self.source {
                Source::Zipf(table, vocabulary) => {
                    for _ in 0..self.shape.words_per_tweet {
                        if moment.write_burst(&mut random, to) {
                            continue;
                        }
                        if next == WORDS_AT_ONCE {
                            ranks.copy_within(WORDS_AT_ONCE.., 0);
                            table.fill(&mut ranks[LOOKAHEAD..], &mut random);
                            next = 0;
                        }
                        let [word, ahead] = [ranks[next], ranks[next + LOOKAHEAD]].map(|rank| {
                            let shifted = rank as usize + moment.shift;
                            shifted.min(shifted.wrapping_sub(vocabulary.len()))
                        });
                        vocabulary.prefetch(ahead);
                        vocabulary.write(word, to);
                        next += 1;
                    }
                }
                Source::Corpus(lists) => {
                    let texts = &lists[random.random_range(0..lists.len())];
                    to.extend_from_slice(texts[random.random_range(0..texts.len())].as_bytes());
                    to.push(b' ');
                    moment.write_burst(&mut random, to);
                }
            }
            let fresh_before = |tweet: u64| (tweet as f64 * self.shape.fresh) as u64;
            (fresh_before(tweet)..fresh_before(tweet + 1)).for_each(|number| write_fresh(number, to));
            to.pop_if(|last| *last == b' ');
            to.push(b'\n');
        }
    }
}
