//! One run of the engine over an input, in one leg or in several.

use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::summary::{Detections, Started, Summary, summarise};
use super::{Pipeline, Rows};
use crate::alert::keep_leaders;
use crate::engine::{Brake, Meter, Outcome, Shard, Work};
use crate::error::Result;
use crate::input::{Feed, Lateness, Sequencer, Timing};
use crate::notice::Notify;
use crate::state::{Damaged, Decoder, Encoder, ensure};
use crate::sync::lock;

const MAX_PATIENCE: i64 = 32;

/// What other threads may read while a pass goes on.
pub struct Gauges {
    pub timing: Timing,
    pub sequencer: Sequencer,
    pub meter: Arc<Meter>,
    pub detections: Mutex<Detections>,
}

pub struct Pass<'a> {
    pipeline: &'a Pipeline,
    pub gauges: Arc<Gauges>,
    shards: Vec<Shard>,
    is_live: bool,
    notify: Notify,
    outcome: Outcome,
    /// Of a sketch's overflow, and of its bound.
    warned: [bool; 2],
}

impl<'a> Pass<'a> {
    pub fn new(
        pipeline: &'a Pipeline,
        timing: Timing,
        is_live: bool,
        meter: Arc<Meter>,
        notify: Notify,
    ) -> Result<Self> {
        let shards = pipeline.shards(timing.lateness.span())?;
        let sequencer = Sequencer::new(timing.clone(), notify.clone()).logging_every(pipeline.log_every);
        let gauges = Arc::new(Gauges { timing, sequencer, meter, detections: Mutex::new(Detections::new()) });
        Ok(Self { pipeline, gauges, shards, is_live, notify, outcome: Outcome::default(), warned: [false; 2] })
    }

    pub fn leg(&mut self, feed: &Feed, brake: Option<&Brake>, rows: &mut dyn Rows) -> Result<()> {
        let Pipeline { settings, window, rule, splitter, .. } = self.pipeline;
        let Gauges { timing, sequencer, meter, detections } = &*self.gauges;
        // Nobody waits for a hopeful pass's rows. But a sketch has no room for ticks that wait.
        let is_patient = timing.lateness == Lateness::HopeForOrder && settings.algo.is_exact();
        let work = Work {
            feed,
            sequencer,
            splitter,
            sampling: settings.sampling(),
            threads: settings.threads.0 as usize,
            meter,
            patience: if is_patient { (window.ticks / 2).min(MAX_PATIENCE) } else { 0 },
            is_live: self.is_live,
            brake,
        };
        let outcome = settings.engine.run(&work, &mut self.shards, &mut |alerts, first_open| {
            let mut leaders = rule.top.map(|top| {
                let mut leaders = alerts.to_vec();
                keep_leaders(&mut leaders, 0, top);
                leaders
            });
            let alerts = leaders.as_deref_mut().unwrap_or(alerts);
            if let Some(sampling) = work.sampling {
                alerts.iter_mut().for_each(|alert| alert.count = sampling.estimate(alert.count));
            }
            lock(detections).note(alerts);
            warn_of_sketch(self.pipeline, meter, &mut self.warned, &self.notify);
            rows.take(alerts, first_open).and_then(|()| brake.map_or(Ok(()), Brake::check_memory))
        })?;
        self.outcome.extend(outcome);
        Ok(())
    }

    pub fn save_shards(&mut self) -> Vec<Vec<u8>> {
        let save = |shard: &mut Shard| {
            let mut to = Encoder::default();
            shard.save(&mut to);
            to.0
        };
        self.shards.par_iter_mut().map(save).collect()
    }

    pub fn restore_shards(&mut self, saved: Vec<Vec<u8>>) -> Result<(), Damaged> {
        ensure(saved.len() == self.shards.len())?;
        let meter = &self.gauges.meter;
        self.shards.par_iter_mut().zip(saved).try_for_each(|(shard, bytes)| shard.restore(&mut Decoder(&bytes), meter))
    }

    pub fn finish(mut self, started: Started) -> Result<Summary> {
        self.shards.drain(..).for_each(|shard| self.outcome.note_shard(&shard));
        let Gauges { sequencer, meter, detections, .. } = &*self.gauges;
        Ok(summarise(self.outcome, sequencer.finish()?, &lock(detections), meter, started))
    }
}

fn warn_of_sketch(pipeline: &Pipeline, meter: &Meter, [of_overflow, of_bound]: &mut [bool; 2], notify: &Notify) {
    let algo = pipeline.settings.algo;
    if meter.overflows() > 0 && !std::mem::replace(of_overflow, true) {
        notify(format!(
            "{algo} ran out of room for candidate words, so it may miss hot ones: raise --memory or --threshold"
        ));
    }
    if meter.error_bound() > pipeline.rule.floor && !std::mem::replace(of_bound, true) {
        notify(format!(
            "{algo}'s error bound is above the threshold, so any alert may be wrong: raise --memory or lower --epsilon"
        ));
    }
}
