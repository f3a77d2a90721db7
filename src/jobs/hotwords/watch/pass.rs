//! One pass of the engine over an input, in one epoch or in several.

use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::summary::{Detections, Started, Summary, summarise};
use crate::engine::alert::{Alert, keep_top};
use crate::engine::{Meter, Outcome, Pipeline, Shard, StopSignal, Work};
use crate::input::{Feed, Input, Lateness, Sequencer, Stream};
use crate::support::error::Result;
use crate::support::notice::Notify;
use crate::support::snapshot::{Damaged, Decoder, Encoder, ensure};
use crate::support::sync::lock;
use crate::support::time::Tick;

const MAX_CLOSING_DELAY: i64 = 32;

/// Takes the rows of a run.
pub trait Rows {
    /// `first_open` is the first tick that has not been judged yet.
    fn take(&mut self, rows: &[Alert], first_open: Tick) -> Result<()>;

    /// Forgets all rows, because the run starts again. It is called only if [`Pipeline::may_restart`].
    fn discard(&mut self) -> Result<()> {
        unreachable!("these rows cannot be taken back")
    }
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

/// Reads the whole input, and gives its alerts to `rows`.
pub fn watch(pipeline: &Pipeline, input: &Input, rows: &mut dyn Rows, notify: &Notify) -> Result<Summary> {
    in_passes(pipeline, input, None, rows, notify, |pass, rows| pass.run_epoch(&input.feed()?, None, rows))
}

/// `drive` takes a pass to its end. If a file turns out not to be in time order, `drive` gets a second pass that allows
/// for the disorder. `known` is the lateness that a checkpoint was made with.
pub fn in_passes(
    pipeline: &Pipeline,
    input: &Input,
    known: Option<Lateness>,
    rows: &mut dyn Rows,
    notify: &Notify,
    mut drive: impl FnMut(&mut Pass<'_>, &mut dyn Rows) -> Result<()>,
) -> Result<Summary> {
    let (started, Pipeline { settings, window, .. }) = (Started::now(), pipeline);
    let lateness = known.or(settings.query.lateness.map(Lateness::Allow));
    let stream = Stream { input, window: *window, rate: settings.rate, lateness, idle: Some(settings.idle), notify };
    let (summary, record_counts) = stream.passes(|reading| {
        if reading.is_restart {
            rows.discard()?;
        }
        let (sequencer, notify) = (reading.sequencer.clone(), reading.notify.clone());
        let mut pass = Pass::new(pipeline, sequencer, input.is_live(), Arc::default(), notify)?;
        drive(&mut pass, rows).map(|()| pass.finish(started))
    })?;
    Ok(Summary { record_counts, ..summary })
}

/// What other threads may read while a pass goes on.
pub struct Gauges {
    pub sequencer: Arc<Sequencer>,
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
    /// Whether the warnings about a sketch's overflow and about its error bound have been given.
    warned: [bool; 2],
}

impl<'a> Pass<'a> {
    pub fn new(
        pipeline: &'a Pipeline,
        sequencer: Arc<Sequencer>,
        is_live: bool,
        meter: Arc<Meter>,
        notify: Notify,
    ) -> Result<Self> {
        let shards = pipeline.shards(sequencer.timing().lateness.allowed())?;
        sequencer.log_every(pipeline.log_every);
        let gauges = Arc::new(Gauges { sequencer, meter, detections: Mutex::new(Detections::new()) });
        Ok(Self { pipeline, gauges, shards, is_live, notify, outcome: Outcome::default(), warned: [false; 2] })
    }

    pub fn run_epoch(&mut self, feed: &Feed, stop_signal: Option<&StopSignal>, rows: &mut dyn Rows) -> Result<()> {
        let Pipeline { settings, window, rule, splitter, .. } = self.pipeline;
        let Gauges { sequencer, meter, detections } = &*self.gauges;
        // On a file, rows are not urgent, so ticks close in batches. A sketch closes each at once, because open ticks
        // use its fixed memory.
        let may_delay = sequencer.timing().lateness == Lateness::AssumeOrder && settings.counting.algo.is_exact();
        let work = Work {
            feed,
            sequencer,
            splitter,
            sampling: settings.sampling(),
            threads: settings.execution.threads.0 as usize,
            meter,
            closing_delay: if may_delay { (window.ticks / 2).min(MAX_CLOSING_DELAY) } else { 0 },
            is_live: self.is_live,
            stop_signal,
        };
        let outcome = settings.execution.engine.run(&work, &mut self.shards, &mut |alerts, first_open| {
            let mut leaders = rule.top.map(|top| {
                let mut leaders = alerts.to_vec();
                keep_top(&mut leaders, 0, top);
                leaders
            });
            let alerts = leaders.as_deref_mut().unwrap_or(alerts);
            if let Some(sampling) = work.sampling {
                alerts.iter_mut().for_each(|alert| alert.count = sampling.estimate(alert.count));
            }
            lock(detections).note(alerts);
            warn_of_sketch(self.pipeline, meter, &mut self.warned, &self.notify);
            rows.take(alerts, first_open)?;
            stop_signal.map_or(Ok(()), StopSignal::check_memory)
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

    pub fn finish(mut self, started: Started) -> Summary {
        self.shards.drain(..).for_each(|shard| self.outcome.add_shard(&shard));
        let Gauges { sequencer, meter, detections, .. } = &*self.gauges;
        summarise(self.outcome, sequencer.record_counts(), &lock(detections), meter, started)
    }
}

fn warn_of_sketch(pipeline: &Pipeline, meter: &Meter, [of_overflow, of_bound]: &mut [bool; 2], notify: &Notify) {
    let algo = pipeline.settings.counting.algo;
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
