//! The settings of one run of the engine, with a struct for each concern.

use super::alert::{Alerting, Threshold};
use super::count::{ALGORITHMS, Algorithm, MAX_DEPTH, MAX_SHARDS, Sizing, algorithms};
use super::select::Selection;
use super::span::Span;
use super::text::{Sampling, Tokenizer, stop_list};
use crate::input::{DEFAULT_IDLE, InputOptions, MAX_RECORD, Reading};
use crate::settings::{declare_settings, value_from_str};
use crate::support::error::Result;
use crate::support::machine::{MAX_THREADS, default_threads};
use crate::support::simd::{Isa, IsaChoice};
use crate::support::time::{END_OF_TIME, Micros, SECOND, Window};
use crate::support::units::{Count, Rate, Real, Size, choice, require, within};

const DEFAULT_MEMORY: Size = Size(16 << 20);
/// A window of records has up to this many ticks, unless it is told their length.
const TICKS_OF_RECORDS: u64 = 10;
/// In a window that goes by records, a record's time is its number.
const ONE_A_SECOND: Rate = Rate::per_second(1);

choice! {
    Engine { Sharded = "sharded", Routed = "routed", Shared = "shared", Limit = "limit" }
}

value_from_str!(Engine, Algorithm, Span, Threshold, Tokenizer);

declare_settings! {
    /// What is asked of a stream. The right answer depends only on this and on the stream.
    #[derive(Debug, PartialEq)]
    pub struct Query, QueryLayer, "Window and words" {
        /// A word is hot when it occurs this often in the window, or is this share of its words, such as 0.1%
        #[setting(flag("N"))]
        pub threshold: Option<Threshold>,
        /// With a share as the threshold, a word must also occur this often [default: 1]
        #[setting(flag("N"))]
        pub min_count: Option<Count>,
        /// The sliding window, a whole number of ticks, or all for the whole input, which is judged once at its end
        #[setting(flag("D"), displaces(&["window_records", "tick_records"]))]
        pub window: Span = Span::Of(Micros::seconds(60)),
        /// The step by which the window slides
        #[setting(flag("D"))]
        pub tick: Micros = Micros::seconds(1),
        /// The window is the last N records, whatever their times
        #[setting(flag("N"), displaces(&["window", "tick"]))]
        pub window_records: Option<Count>,
        /// The step by which a window of records slides [default: a tenth of it, or the next larger part that is whole]
        #[setting(flag("N"))]
        pub tick_records: Option<Count>,
        /// What a word is: unicode, words (which does not split Chinese, Japanese or Thai), classic or key
        #[setting(flag("T"))]
        pub tokenizer: Tokenizer = Tokenizer::Unicode,
        /// Words to leave out: english, or a file with one a line
        #[setting(flag("S"), path_or("english"))]
        pub stop_words: Option<String>,
        /// How far out of order events may come [default: 5s on a pipe; in a file, nothing is late]
        #[setting(flag("D"))]
        pub lateness: Option<Micros>,
    }
}

impl Query {
    pub fn window(&self) -> Result<Window> {
        require(self.window_records.is_some() || self.tick_records.is_none(), "--tick-records needs --window-records")?;
        match (self.window_records, self.window) {
            (Some(Count(records)), _) => self.window_of_records(records),
            (None, Span::Of(length)) => Window::new(length, self.tick),
            (None, Span::All) => Ok(Window::WHOLE_INPUT),
        }
    }

    fn window_of_records(&self, records: u64) -> Result<Window> {
        let defaults = Self::default();
        let has_no_times = (self.window, self.tick) == (defaults.window, defaults.tick);
        require(has_no_times, "--window-records takes the place of --window and --tick: see --tick-records")?;
        within("window-records", records, 1, (END_OF_TIME / SECOND / 2) as u64)?;
        let ticks = (1..=TICKS_OF_RECORDS).rfind(|&ticks| records.is_multiple_of(ticks)).unwrap_or(1);
        let tick = self.tick_records.map_or(records / ticks, |tick| tick.0);
        require(records.is_multiple_of(tick), "--window-records must be a whole number of --tick-records")?;
        let reworded =
            |cause: String| cause.replace("--window", "--window-records").replace("--tick", "--tick-records");
        Window::new(Micros::seconds(records as i64), Micros::seconds(tick as i64))
            .map_err(|error| error.reworded(reworded))
    }

    /// Whether the window goes by the records' order, and not by their times.
    pub fn is_by_records(&self) -> bool {
        self.window_records.is_some() || self.window == Span::All
    }

    /// A threshold, raised to this query's least count.
    pub fn raised(&self, threshold: Threshold) -> Threshold {
        threshold.with_count(self.min_count.map_or(threshold.count, |least| least.0.max(threshold.count)))
    }

    /// The stop words, one on each line.
    pub fn stop_list(&self) -> Result<Option<String>> {
        self.stop_words.as_deref().map(stop_list).transpose()
    }
}

fn algorithms_help() -> String {
    let names: Vec<_> = algorithms().iter().map(|algorithm| algorithm.name).collect();
    format!("The algorithm: {}", names.join(", "))
}

declare_settings! {
    /// The algorithm and its size. The counters' state depends on all of this.
    #[derive(Copy, Debug)]
    pub struct Counting, CountingLayer, "Counting" {
        #[setting(flag("A"), help(algorithms_help))]
        pub algo: Algorithm = ALGORITHMS[0],
        /// Parts that the words are split into [default: 64; for a sketch, one for each 2MiB]
        #[setting(flag("N"))]
        pub shards: Option<Count>,
        /// A sketch's memory, for all its panes and shards [default: 16MiB]
        #[setting(flag("SIZE"), displaces(&["epsilon", "width"]))]
        pub memory: Option<Size>,
        /// Size a sketch by its error instead, as a share of the window's words
        #[setting(flag("E"), displaces(&["memory", "width"]))]
        pub epsilon: Option<Real>,
        /// Size a sketch by the columns in each row instead, or by its number of counters
        #[setting(flag("N"), displaces(&["memory", "epsilon"]))]
        pub width: Option<Count>,
        /// The rows of cms, cms-cu, sliding-sketch or heavykeeper [default: by --confidence; 2 for heavykeeper]
        #[setting(flag("N"))]
        pub depth: Option<Count>,
        /// The chance that a sketch's estimate is within its bound
        #[setting(flag("C"))]
        pub confidence: Real = Real(0.95),
        /// Count each occurrence with this chance, and scale the counts up
        #[setting(flag("P"))]
        pub sample: Real = Real(1.0),
    }
}

impl Counting {
    fn check(&self) -> Result<()> {
        within("shards", self.shards.map_or(1, |shards| shards.0), 1, MAX_SHARDS as u64)?;
        require((1e-9..=1.0).contains(&self.sample.0), "--sample must be above 0 and at most 1")?;
        let sizings = [self.memory.is_some(), self.epsilon.is_some(), self.width.is_some()];
        let sizings_given = sizings.into_iter().filter(|&is_given| is_given).count();
        require(sizings_given <= 1, "size a sketch by only one of --memory, --epsilon and --width")?;
        within("width", self.width.map_or(1, |width| width.0), 1, 1 << 30)?;
        within("depth", self.depth.map_or(1, |depth| depth.0), 1, MAX_DEPTH as u64)?;
        require(self.memory.is_none_or(|size| size.0 <= 64 << 30), "--memory must be at most 64GiB")?;
        let is_share = |Real(share)| 0.0 < share && share < 1.0;
        require(self.epsilon.is_none_or(is_share), "--epsilon must be between 0 and 1")?;
        let Real(confidence) = self.confidence;
        require(0.0 < confidence && confidence <= 0.999_999, "--confidence must be above 0 and at most 0.999999")
    }

    /// Whether its rows must be the same as the reference's.
    pub fn is_exact(&self) -> bool {
        self.algo.is_exact() && self.sample.0 >= 1.0
    }

    pub fn is_sized(&self) -> bool {
        self.memory.is_some() || self.epsilon.is_some() || self.width.is_some()
    }

    /// Whether it is a sketch whose size the user has not chosen.
    pub fn has_default_size(&self) -> bool {
        !self.algo.is_exact() && !self.is_sized()
    }

    pub fn memory_bytes(&self) -> u64 {
        self.memory.unwrap_or(DEFAULT_MEMORY).0
    }

    pub fn sizing(&self) -> Sizing {
        match (self.epsilon, self.width) {
            (Some(epsilon), _) => Sizing::Epsilon(epsilon.0),
            (None, Some(width)) => Sizing::Width(width.0),
            (None, None) => Sizing::Memory(self.memory_bytes()),
        }
    }
}

declare_settings! {
    /// How the work is spread over the machine. It may change between a checkpoint and its restart.
    #[derive(Copy, Debug)]
    pub struct Execution, ExecutionLayer, "Counting" {
        /// How the work is spread: sharded, routed or shared; for a pattern, see `wordstorm list`
        #[setting(flag("E"))]
        pub engine: Engine = Engine::Sharded,
        /// Worker threads [default: one for each core]
        #[setting(flag("N"))]
        pub threads: Count = default_threads(),
        /// The instruction set: auto, avx512vbmi2, avx512, avx2 or portable
        #[setting(flag("I"))]
        pub isa: IsaChoice = IsaChoice::Auto,
        /// How much a worker reads at a time
        #[setting(flag("SIZE"))]
        pub read_size: Size = Size(InputOptions::default().read_size as u64),
    }
}

declare_settings! {
    /// All that decides the rows of one rule, and how they are computed.
    #[derive(Debug)]
    pub struct WatchSettings, WatchLayer, "" {
        /// Stamp record i at i / N seconds, in place of its own time or its arrival
        #[setting(flag("N"))]
        pub rate: Option<Rate>,
        /// Seeds a sketch's hashes and the sampling
        #[setting(flag("N"))]
        pub seed: Count = Count(1),
        /// After this long a silence on a live input, time moves on with the clock
        #[setting(flag("D"), under("Leaving it running"))]
        pub idle: Micros = DEFAULT_IDLE,
    } with {
        pub query: Query,
        pub selection: Selection,
        pub alerting: Alerting,
        pub reading: Reading,
        pub counting: Counting,
        pub execution: Execution,
    }
}

impl WatchSettings {
    /// Refuses, before any work starts, values that are each well formed but cannot be used.
    pub fn check(&self) -> Result<()> {
        self.query.window()?;
        self.reading.options()?;
        require(self.query.threshold != Some(Threshold::of_count(0)), "--threshold must be 1 or more")?;
        within("threads", self.execution.threads.0, 1, MAX_THREADS as u64)?;
        within("read-size", self.execution.read_size.0, 1, MAX_RECORD as u64)?;
        self.counting.check()?;
        let tokenizer = self.query.tokenizer;
        let has_phrases = tokenizer != Tokenizer::Key || self.selection.ngrams.is_none_or(|ngrams| ngrams.0 == 1);
        require(has_phrases, "--ngrams cannot go with --tokenizer key, for which a record has one word")?;
        require(self.sampling().is_none() || self.selection.count_field.is_none(), "--count-field takes no --sample")?;
        let has_no_rate = self.rate.is_none_or(|rate| rate == ONE_A_SECOND);
        require(has_no_rate || !self.query.is_by_records(), "--window all and --window-records need no --rate")?;
        let has_no_lateness = self.query.lateness.is_none_or(|lateness| lateness == Micros::ZERO);
        require(has_no_lateness || !self.query.is_by_records(), "in a window that goes by records, none is late")?;
        let is_routed = matches!(self.execution.engine, Engine::Sharded | Engine::Routed);
        require(is_routed || self.alerting.early != Some(true), "--early needs --engine sharded or routed")
    }

    /// Stamps each record with its number, so that a window of records is one of time.
    pub(super) fn number_records(&mut self) {
        self.rate = Some(ONE_A_SECOND);
    }

    /// Whether the counters get their words in the same order in every run, which is that of the input.
    pub fn is_one_by_one(&self) -> bool {
        self.execution.engine == Engine::Routed && self.execution.threads == Count(1)
    }

    pub fn sampling(&self) -> Option<Sampling> {
        let Real(chance) = self.counting.sample;
        (chance < 1.0).then_some(Sampling { chance, seed: self.seed.0 })
    }

    pub fn input_options(&self) -> Result<InputOptions> {
        let read_size = self.execution.read_size.0 as usize;
        let isa = Isa::choose(self.execution.isa)?;
        let options = self.reading.options()?;
        let sample_timeout = options.sample_timeout.min(self.query.tick.duration() * 3 / 4);
        Ok(InputOptions { ignore_times: self.rate.is_some(), sample_timeout, read_size, isa, ..options })
    }
}
