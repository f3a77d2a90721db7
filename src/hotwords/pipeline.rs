//! Puts input, tokeniser, counters and engine together, and runs them from an input to its rows.

use std::sync::Arc;

use super::Settings;
use super::pass::Pass;
use super::summary::{Started, Summary};
use crate::alert::{Alert, Alerting, Rule};
use crate::count::Spec;
use crate::engine::Shard;
use crate::error::{Error, Result};
use crate::input::{Input, Lateness, Passes, Stamps};
use crate::notice::Notify;
use crate::simd::Isa;
use crate::text::{Splitter, StopWords, stop_list};
use crate::time::{Span, Tick, Window};
use crate::word::Word;

/// Beyond this many, a sketch's open ticks would take memory from its window, so they wait outside it.
const MAX_OPEN_TICKS: i64 = 16;

/// Takes the rows of a run.
pub trait Rows {
    /// `first_open` is the first tick that has not been judged yet.
    fn take(&mut self, rows: &[Alert], first_open: Tick) -> Result<()>;

    /// Forgets all rows, because the run starts again. Only a pass that [`Pipeline::may_restart`] calls it.
    fn discard(&mut self) -> Result<()>;
}

impl Rows for Vec<Alert> {
    fn take(&mut self, rows: &[Alert], _: Tick) -> Result<()> {
        self.extend_from_slice(rows);
        Ok(())
    }

    fn discard(&mut self) -> Result<()> {
        self.clear();
        Ok(())
    }
}

pub struct Pipeline {
    pub(super) settings: Settings,
    pub(super) alerting: Alerting,
    pub window: Window,
    pub(super) rule: Rule,
    pub(super) splitter: Splitter,
    /// On a live input, the silence after which the watermark moves with the clock.
    pub idle: Option<Span>,
    /// Tell how the records have fared, after every this many.
    pub log_every: Option<u64>,
}

impl Pipeline {
    pub fn new(settings: &Settings, alerting: impl Into<Alerting>) -> Result<Self> {
        settings.check()?;
        let (alerting, window): (Alerting, _) = (alerting.into(), settings.window()?);
        let threshold = settings.threshold.map(|threshold| threshold.0).or(alerting.top.map(|_| 1));
        let threshold =
            threshold.ok_or_else(|| Error::invalid("--threshold is needed: how many times make a word hot?"))?;
        let stop_list = settings.stop_words.as_deref().map(stop_list).transpose()?;
        let stop_words = stop_list.map(|list| Arc::new(StopWords::new(&list, settings.tokenizer)));
        Ok(Self {
            settings: settings.clone(),
            alerting,
            window,
            rule: Rule::new(alerting, threshold, window, settings.sampling())?,
            splitter: Splitter::new(settings.tokenizer, Isa::choose(settings.isa)?, stop_words),
            idle: None,
            log_every: None,
        })
    }

    /// Whether a run over `input` hopes for time order, and so may have to take its rows back.
    pub fn may_restart(&self, input: &Input) -> bool {
        self.settings.lateness.is_none() && !input.is_live()
    }

    pub fn run(&self, input: &Input, rows: &mut dyn Rows, notify: &Notify) -> Result<Summary> {
        self.in_passes(input, None, rows, notify, |pass, rows| pass.leg(&input.feed()?, None, rows))
    }

    /// `drive` takes a pass to its end. If that meets disorder, it is given another, which allows for it.
    pub(super) fn in_passes(
        &self,
        input: &Input,
        known: Option<Lateness>,
        rows: &mut dyn Rows,
        notify: &Notify,
        mut drive: impl FnMut(&mut Pass<'_>, &mut dyn Rows) -> Result<()>,
    ) -> Result<Summary> {
        let (started, Settings { rate, lateness, .. }) = (Started::now(), &self.settings);
        let stamps = rate.filter(|_| input.ignores_times()).map_or(Stamps::Own, Stamps::Rate);
        Passes { input, window: self.window, stamps, idle: self.idle, lateness: *lateness }.run(
            known,
            notify,
            |timing, notify, is_again| {
                if is_again {
                    rows.discard()?;
                }
                let mut pass = Pass::new(self, timing, input.is_live(), Arc::default(), notify.clone())?;
                drive(&mut pass, rows).and_then(|()| pass.finish(started))
            },
        )
    }

    /// Fails if the counters cannot be built in the memory given, or cannot do what is asked.
    pub fn check_counters(&self) -> Result<()> {
        self.shards(self.settings.lateness.unwrap_or(Span::ZERO)).map(drop)
    }

    pub(super) fn shards(&self, lateness: Span) -> Result<Vec<Shard>> {
        let Self { settings, rule, .. } = self;
        let open_ticks = (1 + (lateness.0 + self.window.tick.0 - 1) / self.window.tick.0).min(MAX_OPEN_TICKS);
        let spec = Spec {
            window_ticks: rule.window_ticks + rule.baseline_ticks,
            open_ticks,
            floor: rule.floor,
            sizing: settings.sizing(),
            confidence: settings.confidence.0,
            seed: settings.seed.0,
        };
        let counters = settings.algo.counters(&spec, settings.shards.map(|shards| shards.0 as usize))?;
        if rule.baseline_ticks > 0 && counters[0].range_sum(Word::new(b"any"), 0..=0).is_none() {
            return Err(Error::invalid(format!(
                "--spike needs range sums, which {} cannot give: use --algo segtree",
                settings.algo
            )));
        }
        Ok(counters.into_iter().map(|counter| Shard::new(counter, open_ticks, *rule)).collect())
    }
}
