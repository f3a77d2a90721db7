//! Every setting of the hot-word job. Workload keys and flags have the same names.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::count::{ALGORITHMS, Algorithm, MAX_SHARDS, Sizing};
use crate::engine::Engine;
use crate::error::Result;
use crate::harness::{Arrivals, Budget, Command, Load, SLOT, Slo, Stage};
use crate::input::{Format, InputOptions, MAX_RECORD, Reading};
use crate::simd::IsaChoice;
use crate::sys::MAX_THREADS;
use crate::text::{Sampling, Tokenizer};
use crate::time::{END_OF_TIME, SECOND, Span, Window};
use crate::units::{Count, Rate, Real, Size, require, within};
use crate::workload::{Burst, Keys, MAX_VOCABULARY, START, Schema, Shape, is_among, keys_of};

const DEFAULT_RATE: Rate = Rate::per_second(25_000);
const DEFAULT_LENGTH: Span = Span::seconds(90);
const DEFAULT_MEMORY: u64 = 16 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub job: Option<String>,
    pub description: Option<String>,

    // The stream.
    pub input: Option<PathBuf>,
    pub corpus: Vec<PathBuf>,
    pub tweets: Option<Count>,
    pub length: Option<Span>,
    pub rate: Option<Rate>,
    pub vocabulary: Count,
    pub zipf: Real,
    pub words_per_tweet: Count,
    pub fresh: Real,
    pub drift: Real,
    pub burst: Vec<Burst>,
    pub seed: Count,

    // How a file is read.
    pub format: Option<Format>,
    pub text_field: Option<Field>,
    pub time_field: Option<Field>,
    pub time_format: Option<String>,
    pub timezone: Option<String>,
    pub regex: Option<String>,
    pub encoding: Option<String>,
    pub lateness: Option<Span>,

    // The question.
    pub threshold: Option<Count>,
    pub window: Span,
    pub tick: Span,
    pub tokenizer: Tokenizer,
    pub stop_words: Option<String>,

    // The contender.
    pub algo: Algorithm,
    pub engine: Engine,
    pub threads: Count,
    /// In place of threads. 0 means threads, so that a list can hold both.
    #[serde(deserialize_with = "none_for_zero")]
    pub processes: Option<Count>,
    pub shards: Option<Count>,
    pub memory: Option<Size>,
    pub epsilon: Option<Real>,
    pub confidence: Real,
    pub sample: Real,
    pub isa: IsaChoice,
    pub read_size: Size,

    // The measurement.
    pub repetitions: Count,
    /// How many seeds, from `seed` on, the repetitions are run for.
    pub seeds: Count,
    pub min_f1: Option<Real>,
    pub budget: Option<Budget>,
    pub command: Vec<Command>,
    pub whole_process: bool,
    /// Keeps all the streams of a sweep at once, so that cells on different ones take turns too.
    pub interleave: bool,

    // The offered load.
    pub load: Option<Rate>,
    pub duration: Option<Span>,
    pub warmup: Option<Span>,
    pub arrivals: Arrivals,
    pub stage: Vec<Stage>,
    pub pool: Size,
    pub slo: Option<Slo>,
    pub max_time: Option<Span>,
}

/// A field's name, or its column number.
#[derive(Clone, Debug, Serialize)]
pub struct Field(String);

crate::units::deserialize_from_str!(Field);

impl std::str::FromStr for Field {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(text.to_owned()))
    }
}

impl Schema for Settings {
    const LISTS: &[&str] = &["corpus", "burst", "command", "stage"];
    const TEXTS: &[&str] = &["input", "text_field", "time_field", "time_format", "regex", "stop_words", "slo"];
    const PATHS: &[&str] = &["input", "corpus", "stop_words"];
}

/// A list cannot hold "no value", so 0 processes stands for threads.
fn none_for_zero<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Count>, D::Error> {
    Ok(Option::<Count>::deserialize(from)?.filter(|count| count.0 > 0))
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            job: None,
            description: None,
            input: None,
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
            format: None,
            text_field: None,
            time_field: None,
            time_format: None,
            timezone: None,
            regex: None,
            encoding: None,
            lateness: None,
            threshold: None,
            window: Span::seconds(60),
            tick: Span::seconds(1),
            tokenizer: Tokenizer::Words,
            stop_words: None,
            algo: ALGORITHMS[0],
            engine: Engine::Sharded,
            threads: Count(crate::sys::cores().min(MAX_THREADS) as u64),
            processes: None,
            shards: None,
            memory: None,
            epsilon: None,
            confidence: Real(0.95),
            sample: Real(1.0),
            isa: IsaChoice::Auto,
            read_size: Size(InputOptions::default().read_size as u64),
            repetitions: Count(3),
            seeds: Count(1),
            min_f1: None,
            budget: None,
            command: Vec::new(),
            whole_process: false,
            interleave: false,
            load: None,
            duration: None,
            warmup: None,
            arrivals: Arrivals::Even,
            stage: Vec::new(),
            pool: Size(256 << 20),
            slo: None,
            max_time: None,
        }
    }
}

impl Settings {
    /// With the next, those that one run of the engine over one input takes.
    pub const COUNTING_KEYS: &str = "threshold window tick lateness tokenizer stop_words algo engine threads shards \
                                     memory epsilon confidence sample isa read_size seed";
    pub const READING_KEYS: &str = "rate format text_field time_field time_format timezone regex encoding";

    /// Whether a key bears on the bytes that are generated.
    pub fn shapes_the_stream(key: &str) -> bool {
        let stream =
            "input corpus tweets length rate vocabulary zipf words_per_tweet fresh drift burst seed window tick";
        is_among(key, &[stream, "format text_field regex encoding"])
    }

    /// Every setting that has a value, as a workload would give it.
    pub fn keys(&self) -> Keys {
        let mut keys = keys_of(self);
        if let Some(load) = self.load() {
            keys.extend(
                [("duration", load.duration), ("warmup", load.warmup)]
                    .map(|(key, span)| (key.to_owned(), span.to_string().into())),
            );
        }

        keys
    }

    /// The settings that `watch` needs to do the same on a file of the stream.
    pub fn watch_keys(&self) -> Keys {
        let reading = if self.input.is_some() { Self::READING_KEYS } else { "" };
        let defaults = Self::default().keys();
        let mut keys = self.keys();
        // A default is left unsaid, so that a build with other defaults shows their effect.
        keys.retain(|key, value| {
            is_among(key, &[Self::COUNTING_KEYS, "processes", reading]) && defaults.get(key) != Some(value)
        });
        keys
    }

    /// Refuses, before any work starts, values that are each well formed but cannot be used.
    pub fn check(&self) -> Result<()> {
        self.window()?;
        self.input_options()?;
        require(self.threshold != Some(Count(0)), "--threshold must be 1 or more")?;
        within("threads", self.threads.0, 1, MAX_THREADS as u64)?;
        within("processes", self.processes.map_or(1, |processes| processes.0), 0, 64)?;
        within("shards", self.shards.map_or(1, |shards| shards.0), 1, MAX_SHARDS as u64)?;
        within("read-size", self.read_size.0, 1, MAX_RECORD as u64)?;
        within("repetitions", self.repetitions.0, 1, 10_000)?;
        within("seeds", self.seeds.0, 1, 1000)?;
        require((1e-9..=1.0).contains(&self.sample.0), "--sample must be above 0 and at most 1")?;
        require(self.min_f1.is_none_or(|f1| f1.0 <= 1.0), "--min-f1 must be at most 1")?;
        let mut shares = self.budget.iter().flat_map(|budget| [budget.min_recall, budget.min_precision]).flatten();
        require(
            shares.all(|share| share.0 <= 1.0),
            "a budget's min_recall and min_precision must be at most 1, or 100%",
        )?;
        within("vocabulary", self.vocabulary.0, 1, MAX_VOCABULARY)?;
        within("words-per-tweet", self.words_per_tweet.0, 0, 100_000)?;
        require(self.fresh.0 <= 100_000.0, "--fresh must be at most 100000")?;
        require(
            self.memory.is_none() || self.epsilon.is_none(),
            "size a sketch by --memory or by --epsilon, not both",
        )?;
        require(self.memory.is_none_or(|size| size.0 <= 64 << 30), "--memory must be at most 64GiB")?;
        require(
            self.epsilon.is_none_or(|Real(epsilon)| 0.0 < epsilon && epsilon < 1.0),
            "--epsilon must be between 0 and 1",
        )?;
        require(
            0.0 < self.confidence.0 && self.confidence.0 <= 0.999_999,
            "--confidence must be above 0 and at most 0.999999",
        )?;
        require(self.tweets.is_none() || self.length.is_none(), "give --tweets or --length, not both")?;
        require(
            self.rate().time_of(self.tweets()) < END_OF_TIME - START,
            "at this --rate the tweets run past the year 9999",
        )?;
        for burst in &self.burst {
            let share: f64 =
                self.burst.iter().filter(|other| other.is_on(burst.start.0)).map(|other| other.share.0).sum();
            require(
                share <= 1.000_001,
                format_args!("the shares of the bursts at {} add up to more than 1", burst.start),
            )?;
            require(
                !burst.word.is_empty() && !burst.word.contains(['\n', '\r']),
                "a burst's word must be one line, and not empty",
            )?;
        }
        self.load().map_or(Ok(()), |load| self.check_load(&load))
    }

    fn check_load(&self, load: &Load) -> Result<()> {
        require(
            !self.whole_process && self.processes.is_none(),
            "--load is offered inside this process, so it cannot go with --whole-process or --processes",
        )?;
        require(self.seeds.0 == 1, "under --load there is one seed: use --repetitions, or a list for --seed")?;
        load.check()?;
        require(self.tick.0 % SLOT == 0, "under --load, --tick must be whole milliseconds")?;
        require((1..=2 << 30).contains(&self.pool.0), "--pool must be from 1B to 2GiB")
    }

    pub fn load(&self) -> Option<Load> {
        let steady = Load::new(self.load?, self.duration, self.warmup);
        Some(Load {
            stages: self.stage.clone(),
            arrivals: self.arrivals,
            seed: self.seed.0,
            slo: self.slo.clone(),
            ..steady
        })
    }

    pub fn window(&self) -> Result<Window> {
        Window::new(self.window, self.tick)
    }

    pub fn sampling(&self) -> Option<Sampling> {
        (self.sample.0 < 1.0).then_some(Sampling { chance: self.sample.0, seed: self.seed.0 })
    }

    /// Whether its rows must be the reference's.
    pub fn is_exact(&self) -> bool {
        self.algo.is_exact() && self.sampling().is_none()
    }

    pub fn sizing(&self) -> Sizing {
        self.epsilon.map_or(Sizing::Memory(self.memory.map_or(DEFAULT_MEMORY, |size| size.0)), |epsilon| {
            Sizing::Epsilon(epsilon.0)
        })
    }

    /// Of the generated stream.
    pub fn rate(&self) -> Rate {
        self.rate.unwrap_or(DEFAULT_RATE)
    }

    pub fn tweets(&self) -> u64 {
        self.tweets.map_or_else(|| self.rate().count_before(self.length.unwrap_or(DEFAULT_LENGTH).0), |tweets| tweets.0)
    }

    pub fn shape(&self) -> Shape {
        // Whole seconds, which every peer reads, unless a tick needs more.
        let resolution =
            std::iter::successors(Some(SECOND), |step| Some(step / 10)).find(|step| self.tick.0 % step == 0);
        Shape {
            rate: self.rate(),
            start: START,
            resolution: Span(resolution.unwrap_or(1)),
            vocabulary: self.vocabulary.0 as u32,
            zipf: self.zipf.0,
            words_per_tweet: self.words_per_tweet.0 as usize,
            fresh: self.fresh.0,
            drift: self.drift.0,
            bursts: self.burst.clone(),
            seed: self.seed.0,
        }
    }

    pub fn input_options(&self) -> Result<InputOptions> {
        let field = |field: &Option<Field>| field.clone().map(|field| field.0);
        let named = Reading {
            format: self.format,
            text_field: field(&self.text_field),
            time_field: field(&self.time_field),
            time_format: self.time_format.clone(),
            timezone: self.timezone.clone(),
            regex: self.regex.clone(),
            encoding: self.encoding.clone(),
        };
        Ok(InputOptions { ignore_times: self.rate.is_some(), read_size: self.read_size.0 as usize, ..named.options()? })
    }
}
