//! Builds the tokeniser, the alert rule and the counters that some settings ask for.

use std::sync::Arc;

use super::Shard;
use super::alert::{AlertWriter, Output, Rule};
use super::count::{Sizing, Spec};
use super::settings::{Counting, WatchSettings};
use super::shard::MAX_OPEN_TICKS;
use super::text::{Splitter, StopWords};
use super::word::Word;
use crate::input::Input;
use crate::support::error::{Error, Result};
use crate::support::machine;
use crate::support::simd::Isa;
use crate::support::time::{Micros, Window};
use crate::support::units::{Size, require, rounded_size};

pub struct Pipeline {
    pub settings: WatchSettings,
    pub window: Window,
    pub rule: Rule,
    pub splitter: Splitter,
    /// The record counts are logged after every this many records.
    pub log_every: Option<u64>,
    pub max_memory: Option<Size>,
}

impl Pipeline {
    pub fn new(settings: WatchSettings) -> Result<Self> {
        settings.check()?;
        let (WatchSettings { query, alerting, execution, .. }, window) = (&settings, settings.query.window()?);
        let Some(threshold) = query.threshold.map(|threshold| threshold.0).or(alerting.top.map(|_| 1)) else {
            return Err(Error::invalid("--threshold is needed: how many times make a word hot?"));
        };
        let stop_words = query.stop_list()?.map(|list| Arc::new(StopWords::new(&list, query.tokenizer)));
        let rule = Rule::new(*alerting, threshold, window, settings.sampling())?;
        let splitter = Splitter::new(query.tokenizer, Isa::choose(execution.isa)?, stop_words);
        Ok(Self { settings, window, rule, splitter, log_every: None, max_memory: None })
    }

    /// Whether a run over `input` first assumes time order, and so may have to take its rows back and start again.
    pub fn may_restart(&self, input: &Input) -> bool {
        self.settings.query.lateness.is_none() && !input.is_live()
    }

    /// Fails if the counters cannot be built in the memory given, or cannot do what is asked.
    pub fn check_counters(&self) -> Result<()> {
        self.shards(self.settings.query.lateness.unwrap_or(Micros::ZERO)).map(drop)
    }

    /// The most memory that a sketch may take. One that is sized beyond it is refused before anything is allocated.
    fn max_sketch_bytes(&self) -> Result<u64> {
        let Counting { algo, .. } = self.settings.counting;
        if algo.is_exact() {
            return Ok(u64::MAX);
        }
        let asked = self.max_memory.map(|size| (size.0, "--max-memory"));
        let Some((limit, name)) = asked.into_iter().chain(machine::memory_limit()).min() else { return Ok(u64::MAX) };
        match self.settings.counting.sizing() {
            Sizing::Memory(bytes) if bytes >= limit => Err(Error::invalid(format!(
                "{algo} would take {}, and {name} is {}: lower --memory",
                Size(bytes),
                rounded_size(limit)
            ))),
            _ => Ok(limit),
        }
    }

    pub fn shards(&self, lateness: Micros) -> Result<Vec<Shard>> {
        let Self { settings: WatchSettings { counting, seed, .. }, rule, window, .. } = self;
        let open_ticks = 1 + (lateness.0 + window.tick.0 - 1) / window.tick.0;
        let spec = Spec {
            window_ticks: rule.window_ticks + rule.baseline_ticks,
            open_ticks: open_ticks.min(MAX_OPEN_TICKS),
            floor: rule.floor,
            sizing: counting.sizing(),
            max_bytes: self.max_sketch_bytes()?,
            confidence: counting.confidence.0,
            seed: seed.0,
        };
        let counters = counting.algo.counters(&spec, counting.shards.map(|shards| shards.0 as usize))?;
        require(
            rule.baseline_ticks == 0 || counters[0].range_sum(Word::new(b"any"), 0..=0).is_some(),
            format_args!("--spike needs range sums, which {} cannot give: use --algo segtree", counting.algo),
        )?;
        Ok(counters.into_iter().map(|counter| Shard::new(counter, open_ticks, *rule)).collect())
    }

    pub fn writer(&self, output: Output, is_terminal: bool) -> AlertWriter {
        let mut writer = AlertWriter::new(output, self.window, is_terminal);
        writer.sampling = self.settings.sampling();
        writer
    }
}
