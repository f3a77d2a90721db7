//! The settings of a generated stream, as flags and workloads give them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::tweets::{Burst, MAX_VOCABULARY, START, Shape};
use crate::support::error::Result;
use crate::support::time::{END_OF_TIME, Micros, SECOND};
use crate::support::units::{Count, Rate, Real, require, within};

const DEFAULT_RATE: Rate = Rate::per_second(25_000);
const DEFAULT_LENGTH: Micros = Micros::seconds(90);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct GeneratorSettings {
    pub corpus: Vec<PathBuf>,
    pub tweets: Option<Count>,
    pub length: Option<Micros>,
    pub rate: Option<Rate>,
    pub vocabulary: Count,
    pub zipf: Real,
    pub words_per_tweet: Count,
    pub fresh: Real,
    pub drift: Real,
    pub burst: Vec<Burst>,
    pub seed: Count,
}

impl Default for GeneratorSettings {
    fn default() -> Self {
        Self {
            corpus: Vec::new(),
            tweets: None,
            length: None,
            rate: None,
            vocabulary: Count(1_000_000),
            zipf: Real(1.0),
            words_per_tweet: Count(12),
            fresh: Real(0.0),
            drift: Real(0.0),
            burst: Vec::new(),
            seed: Count(1),
        }
    }
}

impl GeneratorSettings {
    pub fn check(&self) -> Result<()> {
        within("vocabulary", self.vocabulary.0, 1, MAX_VOCABULARY)?;
        within("words-per-tweet", self.words_per_tweet.0, 0, 100_000)?;
        require(self.fresh.0 <= 100_000.0, "--fresh must be at most 100000")?;
        require(self.tweets.is_none() || self.length.is_none(), "give --tweets or --length, not both")?;
        let length = self.rate().time_of(self.tweets());
        require(length < END_OF_TIME - START, "at this --rate the tweets run past the year 9999")?;
        for Burst { word, start, .. } in &self.burst {
            let share: f64 = self.burst.iter().filter(|other| other.is_on(start.0)).map(|other| other.share.0).sum();
            require(share <= 1.000_001, format_args!("the shares of the bursts at {start} add up to more than 1"))?;
            let is_one_line = !word.is_empty() && !word.contains(['\n', '\r']);
            require(is_one_line, "a burst's word must be one line, and not empty")?;
        }
        Ok(())
    }

    fn rate(&self) -> Rate {
        self.rate.unwrap_or(DEFAULT_RATE)
    }

    pub fn tweets(&self) -> u64 {
        self.tweets.map_or_else(|| self.rate().count_before(self.length.unwrap_or(DEFAULT_LENGTH).0), |tweets| tweets.0)
    }

    /// Times are in whole seconds, which every peer can read, unless `tick` needs finer ones.
    pub fn shape(&self, tick: Micros) -> Shape {
        let mut steps = std::iter::successors(Some(SECOND), |step| Some(step / 10));
        Shape {
            rate: self.rate(),
            start: START,
            resolution: Micros(steps.find(|step| tick.0 % step == 0).unwrap_or(1)),
            vocabulary: self.vocabulary.0 as u32,
            zipf: self.zipf.0,
            words_per_tweet: self.words_per_tweet.0 as usize,
            fresh: self.fresh.0,
            drift: self.drift.0,
            bursts: self.burst.clone(),
            seed: self.seed.0,
        }
    }
}
