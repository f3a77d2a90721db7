//! Builds the tokeniser, the alert rule and the counters that the settings of one rule ask for.

use std::sync::Arc;

use rand::SeedableRng;

use super::Shard;
use super::alert::{RowFormat, Rule, Threshold};
use super::count::{Sizing, Spec};
use super::select::{Fields, Selector};
use super::settings::{Counting, WatchSettings};
use super::shard::MAX_OPEN_TICKS;
use super::text::{Splitter, StopWords};
use super::word::Word;
use crate::support::error::{Error, Result};
use crate::support::machine;
use crate::support::simd::Isa;
use crate::support::time::{Micros, Tick, Window};
use crate::support::units::{Size, require, rounded_size};

/// Each shard of a sketch that is sized by its error takes the full size, so it gets no more than this many unasked.
const MAX_EPSILON_SHARDS: usize = 8;
const SKETCH_BYTES_PER_SLOT: u64 = 4;
const WORDS_PER_SLOT_AND_FLUSH: usize = 4;
const MIN_WORDS_PER_FLUSH: usize = 4096;

pub struct Pipeline {
    pub settings: WatchSettings,
    pub window: Window,
    pub rule: Rule,
    pub splitter: Splitter,
    pub name: Option<String>,
    pub max_memory: Option<Size>,
}

impl Pipeline {
    pub fn new(settings: WatchSettings) -> Result<Self> {
        settings.check()?;
        let WatchSettings { query, alerting, execution, .. } = &settings;
        let window = settings.query.window()?;
        let Some(threshold) = query.threshold.or(alerting.top.map(|_| Threshold::of_count(1))) else {
            return Err(Error::invalid("--threshold is needed: how many times make a word hot?"));
        };
        // This only checks the selection. The rule set builds the selectors that are used.
        Selector::new(&settings.selection, None, None, None, &mut Fields::default())?;
        let stop_words = query.stop_list()?.map(|list| Arc::new(StopWords::new(&list, query.tokenizer)));
        let rule = Rule::new(*alerting, query.raised(threshold), window, settings.sampling())?;
        let splitter = Splitter::new(query.tokenizer, Isa::choose(execution.isa)?, stop_words);
        Ok(Self { settings, window, rule, splitter, name: None, max_memory: None })
    }

    /// Fails if the counters cannot be built in the memory given, or cannot do what is asked.
    pub fn check_counters(&self) -> Result<()> {
        self.shards(self.settings.query.lateness.unwrap_or(Micros::ZERO))?;
        Ok(())
    }

    /// The least of the limits on memory, and its name.
    pub(super) fn memory_limit(&self) -> Option<(u64, &'static str)> {
        let asked = self.max_memory.map(|size| (size.0, "--max-memory"));
        asked.into_iter().chain(machine::memory_limit()).min()
    }

    /// How many words a worker's combiner may hold. A small sketch gets a small one, or it would not be small.
    pub(super) fn combiner_slots(&self) -> usize {
        match self.settings.counting.sizing() {
            Sizing::Memory(bytes) if !self.settings.counting.algo.is_exact() => {
                (bytes / SKETCH_BYTES_PER_SLOT) as usize
            }
            _ => usize::MAX,
        }
    }

    /// How many words a combiner may take before it is flushed within a tick. While it holds a word's counts back, the word
    /// looks idle to a small sketch, which then evicts it with all that it had counted.
    pub(super) fn words_per_flush(&self) -> usize {
        self.combiner_slots().saturating_mul(WORDS_PER_SLOT_AND_FLUSH).max(MIN_WORDS_PER_FLUSH)
    }

    /// What the counters take if they are a sketch, and otherwise 0.
    pub(super) fn sketch_bytes(&self, lateness: Micros) -> Result<u64> {
        let Counting { algo, shards, .. } = self.settings.counting;
        Ok(match self.settings.counting.sizing() {
            _ if algo.is_exact() => 0,
            Sizing::Memory(bytes) => bytes,
            Sizing::Epsilon(_) | Sizing::Width(_) => {
                let counters = algo.counters(&self.spec(lateness)?, shards.map(|shards| shards.0 as usize))?;
                counters.iter().map(|counter| counter.stats().bytes).sum()
            }
        })
    }

    /// Why the run stops at this tick of the input, at which its sketch is overloaded.
    pub fn overload_error(&self, tick: Tick) -> Error {
        let counting = self.settings.counting;
        let owner = self.name.as_ref().map(|name| format!("rule {name:?}: ")).unwrap_or_default();
        let format = RowFormat { is_by_records: self.settings.query.is_by_records(), ..RowFormat::plain(self.window) };
        let time = format.shown_time(self.window.start_of(tick / self.rule.stride));
        Error::invalid(format!(
            "{owner}{}'s default of {} is too small for the window at {time}, so many alerts would be wrong: give a \
             larger --memory, which `compare --tune` can find, use a longer --tick, or count exactly with --algo panes",
            counting.algo,
            Size(counting.memory_bytes())
        ))
    }

    /// The most memory that a sketch may take. One that is sized beyond it is refused before anything is allocated.
    fn max_sketch_bytes(&self) -> Result<u64> {
        let Counting { algo, .. } = self.settings.counting;
        if algo.is_exact() {
            return Ok(u64::MAX);
        }
        let Some((limit, name)) = self.memory_limit() else { return Ok(u64::MAX) };
        match self.settings.counting.sizing() {
            Sizing::Memory(bytes) if bytes >= limit => Err(Error::invalid(format!(
                "{algo} would take {}, and {name} is {}: lower --memory",
                Size(bytes),
                rounded_size(limit)
            ))),
            _ => Ok(limit),
        }
    }

    fn spec(&self, lateness: Micros) -> Result<Spec> {
        let Self { settings: WatchSettings { counting, seed, .. }, rule, .. } = self;
        Ok(Spec {
            window_ticks: rule.window_ticks + rule.baseline_ticks,
            open_ticks: self.open_ticks(lateness).min(MAX_OPEN_TICKS),
            floor: rule.floor,
            sizing: counting.sizing(),
            is_default_size: counting.has_default_size(),
            depth: counting.depth.map(|depth| depth.0 as usize),
            max_bytes: self.max_sketch_bytes()?,
            confidence: counting.confidence.0,
            seed: seed.0,
        })
    }

    fn open_ticks(&self, lateness: Micros) -> i64 {
        1 + (lateness.0 + self.window.tick.0 - 1) / self.window.tick.0
    }

    /// Whether the number of shards depends on the threads, and so may differ from a checkpoint's.
    fn has_a_shard_for_each_thread(&self) -> bool {
        let Counting { algo, shards, epsilon, .. } = self.settings.counting;
        !algo.is_exact() && shards.is_none() && epsilon.is_some()
    }

    /// The shards that the settings ask for, whatever the number of threads.
    pub fn shards(&self, lateness: Micros) -> Result<Vec<Shard>> {
        self.build_shards(lateness, self.settings.counting.shards.map(|shards| shards.0 as usize))
    }

    /// The same, except that a sketch sized by its error gets a shard for each thread, within half of the memory limit.
    pub fn shards_for_threads(&self, lateness: Micros, threads: usize) -> Result<Vec<Shard>> {
        if !self.has_a_shard_for_each_thread() {
            return self.shards(lateness);
        }
        let spec = self.spec(lateness)?;
        let each = self.settings.counting.algo.counters(&spec, Some(1))?[0].stats().bytes;
        let fitting = (spec.max_bytes / 2 / each.max(1)).clamp(1, MAX_EPSILON_SHARDS as u64);
        self.build_shards(lateness, Some(threads.min(fitting as usize)))
    }

    /// Replaces new `shards` with as many as a checkpoint has, if their number is free to differ.
    pub fn match_stored_shards(&self, shards: &mut Vec<Shard>, lateness: Micros, stored: usize) -> Result<()> {
        let is_other_number = stored != shards.len() && (1..=MAX_EPSILON_SHARDS).contains(&stored);
        if self.has_a_shard_for_each_thread() && is_other_number {
            shards.clear();
            *shards = self.build_shards(lateness, Some(stored))?;
        }
        Ok(())
    }

    fn build_shards(&self, lateness: Micros, shards: Option<usize>) -> Result<Vec<Shard>> {
        let algo = self.settings.counting.algo;
        let counters = algo.counters(&self.spec(lateness)?, shards)?;
        let has_sums = counters[0].range_sum(Word::new(b"any"), 0..=0).is_some();
        let is_early = self.rule.is_early;
        let flag = if is_early { "--early" } else { "--spike" };
        let needs_sums = is_early || self.rule.baseline_ticks > 0;
        require(
            has_sums || !needs_sums,
            format_args!("{flag} needs range sums, which {algo} cannot give: use --algo segtree"),
        )?;
        let shard = |counter| {
            let mut shard = Shard::new(counter, self.open_ticks(lateness), self.rule);
            shard.stops_at_overload = self.settings.counting.has_default_size();
            let seed = self.settings.seed;
            let varies_order =
                !algo.is_exact() && seed != WatchSettings::default().seed && !self.settings.is_one_by_one();
            shard.reordering = varies_order.then(|| SeedableRng::seed_from_u64(seed.0));
            shard
        };
        Ok(counters.into_iter().map(shard).collect())
    }
}
