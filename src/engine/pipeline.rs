//! Builds the tokeniser, the alert rule and the counters that some settings ask for.

use std::sync::Arc;

use super::Shard;
use super::alert::{AlertWriter, Output, Rule};
use super::count::Spec;
use super::settings::WatchSettings;
use super::text::{Splitter, StopWords};
use super::word::Word;
use crate::input::Input;
use crate::support::error::{Error, Result};
use crate::support::simd::Isa;
use crate::support::time::{Micros, Window};
use crate::support::units::require;

/// Beyond this many, a sketch's open ticks would take memory from its window, so they wait outside it.
const MAX_OPEN_TICKS: i64 = 16;

pub struct Pipeline {
    pub settings: WatchSettings,
    pub window: Window,
    pub rule: Rule,
    pub splitter: Splitter,
    /// The record counts are logged after every this many records.
    pub log_every: Option<u64>,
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
        Ok(Self { settings, window, rule, splitter, log_every: None })
    }

    /// Whether a run over `input` first assumes time order, and so may have to take its rows back and start again.
    pub fn may_restart(&self, input: &Input) -> bool {
        self.settings.query.lateness.is_none() && !input.is_live()
    }

    /// Fails if the counters cannot be built in the memory given, or cannot do what is asked.
    pub fn check_counters(&self) -> Result<()> {
        self.shards(self.settings.query.lateness.unwrap_or(Micros::ZERO)).map(drop)
    }

    pub fn shards(&self, lateness: Micros) -> Result<Vec<Shard>> {
        let Self { settings: WatchSettings { counting, seed, .. }, rule, window, .. } = self;
        let open_ticks = (1 + (lateness.0 + window.tick.0 - 1) / window.tick.0).min(MAX_OPEN_TICKS);
        let spec = Spec {
            window_ticks: rule.window_ticks + rule.baseline_ticks,
            open_ticks,
            floor: rule.floor,
            sizing: counting.sizing(),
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
