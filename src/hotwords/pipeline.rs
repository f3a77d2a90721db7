//! Puts input, tokeniser, counters and engine together, and runs them from an input to its rows.

use std::sync::Arc;

use super::Settings;
use super::summary::{Detections, Started, Summary, summarise};
use crate::alert::{Alert, Emit};
use crate::count::Spec;
use crate::engine::{Meter, Shard, Work};
use crate::error::{Error, Result};
use crate::input::{Feed, Input, Lateness, Reader, Sequencer, Stamps, Timing};
use crate::notice::{Notebook, Notify};
use crate::simd::Isa;
use crate::text::{Splitter, StopWords, stop_list};
use crate::time::{Span, Tick, Window};

const LIVE_LATENESS: Span = Span::seconds(5);
/// Beyond this many, a sketch's open ticks would take memory from its window, so they wait outside it.
const MAX_OPEN_TICKS: i64 = 16;

const MAX_PATIENCE: i64 = 32;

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
    settings: Settings,
    pub window: Window,
    /// The threshold, in the counts that the counters see.
    floor: u64,
    emit: Emit,
    splitter: Splitter,
    /// On a live input, the silence after which the watermark moves with the clock.
    pub idle: Option<Span>,
    /// Tell how the records have fared, after every this many.
    pub log_every: Option<u64>,
}

impl Pipeline {
    pub fn new(settings: &Settings, emit: Emit) -> Result<Self> {
        settings.check()?;
        let threshold = settings
            .threshold
            .ok_or_else(|| Error::invalid("--threshold is needed: how many times make a word hot?"))?
            .0;
        let floor = settings.sampling().map_or(threshold, |sampling| sampling.floor(threshold));
        let stop_list = settings.stop_words.as_deref().map(stop_list).transpose()?;
        let stop_words = stop_list.map(|list| Arc::new(StopWords::new(&list, settings.tokenizer)));
        let splitter = Splitter::new(settings.tokenizer, Isa::choose(settings.isa)?, stop_words);
        Ok(Self {
            settings: settings.clone(),
            window: settings.window()?,
            floor,
            emit,
            splitter,
            idle: None,
            log_every: None,
        })
    }

    /// Whether a run over `input` hopes for time order, and so may have to take its rows back.
    pub fn may_restart(&self, input: &Input) -> bool {
        self.settings.lateness.is_none() && !input.is_live()
    }

    pub fn run(&self, input: &Input, rows: &mut dyn Rows, notify: &Notify) -> Result<Summary> {
        let started = Started::now();
        let timing = |lateness| Timing {
            window: self.window,
            stamps: self.settings.rate.filter(|_| input.ignores_times()).map_or(Stamps::Own, Stamps::Rate),
            lateness,
            idle: self.idle.filter(|_| input.is_live()),
        };
        let mut pass = |lateness, notify: &Notify, discard| {
            if discard {
                rows.discard()?;
            }
            let (feed, meter) = (&input.feed()?, &Meter::default());
            self.pass(Pass { feed, timing: timing(lateness), is_live: input.is_live(), meter, started }, rows, notify)
        };
        if !self.may_restart(input) {
            return pass(Lateness::Allow(self.settings.lateness.unwrap_or(LIVE_LATENESS)), notify, false);
        }

        let notebook = Notebook::default();
        match pass(Lateness::HopeForOrder, &notebook.notify(), false) {
            Err(Error::Disordered) => {}
            finished => {
                notebook.take().into_iter().for_each(|notice| notify(notice));
                return finished;
            }
        }
        let survey = Sequencer::new(timing(Lateness::Allow(Span::ZERO)), Arc::new(drop));
        Reader::new(self.splitter.isa()).read_all(&input.feed()?, &survey, |_| {})?;
        pass(Lateness::Allow(survey.disorder()), notify, true)
    }

    /// Fails if the counters cannot be built in the memory given.
    pub fn check_size(&self) -> Result<()> {
        self.shards(self.settings.lateness.unwrap_or(Span::ZERO)).map(drop)
    }

    fn shards(&self, lateness: Span) -> Result<Vec<Shard>> {
        let settings = &self.settings;
        let open_ticks = (1 + (lateness.0 + self.window.tick.0 - 1) / self.window.tick.0).min(MAX_OPEN_TICKS);
        let spec = Spec {
            window_ticks: self.window.ticks,
            open_ticks,
            floor: self.floor,
            sizing: settings.sizing(),
            confidence: settings.confidence.0,
            seed: settings.seed.0,
        };
        let counters = settings.algo.counters(&spec, settings.shards.map(|shards| shards.0 as usize))?;
        Ok(counters.into_iter().map(|counter| Shard::new(counter, open_ticks, self.emit)).collect())
    }

    pub(super) fn pass(&self, pass: Pass<'_>, rows: &mut dyn Rows, notify: &Notify) -> Result<Summary> {
        let Pass { feed, timing, is_live, meter, started } = pass;
        let shards = self.shards(timing.lateness.span())?;
        // Nobody sees a hopeful pass's rows before its end. But a sketch has no room for ticks that wait.
        let is_patient = timing.lateness == Lateness::HopeForOrder && self.settings.algo.is_exact();
        let patience = if is_patient { (self.window.ticks / 2).min(MAX_PATIENCE) } else { 0 };
        let sequencer = &Sequencer::new(timing, notify.clone()).logging_every(self.log_every);
        let work = Work {
            feed,
            sequencer,
            splitter: &self.splitter,
            sampling: self.settings.sampling(),
            threads: self.settings.threads.0 as usize,
            meter,
            patience,
            is_live,
        };
        let (mut detections, mut warned) = (Detections::new(), [false; 2]);
        let outcome = self.settings.engine.run(&work, shards, &mut |alerts, first_open| {
            if let Some(sampling) = work.sampling {
                alerts.iter_mut().for_each(|alert| alert.count = sampling.estimate(alert.count));
            }
            detections.note(alerts);
            self.warn_of_sketch(meter, &mut warned, notify);
            rows.take(alerts, first_open)
        })?;
        Ok(summarise(outcome, sequencer.finish()?, &detections, meter, started))
    }

    fn warn_of_sketch(&self, meter: &Meter, [of_overflow, of_bound]: &mut [bool; 2], notify: &Notify) {
        let algo = self.settings.algo;
        if meter.overflows() > 0 && !std::mem::replace(of_overflow, true) {
            notify(format!(
                "{algo} ran out of room for candidate words, so it may miss hot ones: raise --memory or --threshold"
            ));
        }
        if meter.error_bound() > self.floor && !std::mem::replace(of_bound, true) {
            notify(format!(
                "{algo}'s error bound is above the threshold, so any alert may be wrong: raise --memory or lower --epsilon"
            ));
        }
    }
}

/// One run of the engine over a feed.
pub(super) struct Pass<'a> {
    pub feed: &'a Feed,
    pub timing: Timing,
    pub is_live: bool,
    pub meter: &'a Meter,
    pub started: Started,
}
