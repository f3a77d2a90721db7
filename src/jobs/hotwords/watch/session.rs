//! A long-running `watch`: it obeys signals, keeps within its memory, exports metrics, and can be resumed.

use super::checkpoint::Checkpoints;
use super::pass::{Pass, Rows, in_passes};
use super::prometheus::Exporter;
use super::summary::Summary;
use crate::engine::{Pipeline, StopSignal};
use crate::input::{Feed, Input};
use crate::support::error::Result;
use crate::support::interrupt;
use crate::support::notice::Notify;

#[derive(Default)]
pub struct Session {
    pub metrics: Option<Exporter>,
    pub checkpoints: Option<Checkpoints>,
    /// Whether a signal came before the input's end.
    pub is_cut_short: bool,
}

impl Session {
    pub fn run(&mut self, pipeline: &Pipeline, input: &Input, rows: &mut dyn Rows, notify: &Notify) -> Result<Summary> {
        let known = self.checkpoints.as_ref().and_then(Checkpoints::lateness);
        in_passes(pipeline, input, known, rows, notify, |pass, rows| {
            let driven = self.drive(pass, input, rows);
            self.checkpoints.as_mut().map_or(Ok(()), Checkpoints::wait).and(driven)
        })
    }

    fn drive(&mut self, pass: &mut Pass<'_>, input: &Input, rows: &mut dyn Rows) -> Result<()> {
        if let Some(checkpoints) = &mut self.checkpoints {
            checkpoints.begin(pass)?;
        }
        if let Some(metrics) = &self.metrics {
            metrics.show(&pass.gauges);
        }
        let every = self.checkpoints.as_ref().map(|checkpoints| checkpoints.every);
        let position = pass.gauges.sequencer.progress().position;
        // Files and topics are read on from the checkpoint, but what was sent to a pipe meanwhile is gone.
        if input.is_live() && position.partitions.is_empty() {
            pass.resume_after_gap();
        }
        let feed = input.feed_from(&position)?;
        loop {
            let stop_signal = StopSignal::new(every, pass.pipeline.max_memory);
            pass.run_epoch(&feed, Some(&stop_signal), rows)?;
            // This is saved before the last ticks are judged, so that an input that has grown can still add to them.
            if let Some(checkpoints) = &mut self.checkpoints {
                checkpoints.save(pass)?;
            }
            self.is_cut_short = stop_signal.is_stopped();
            if !self.is_cut_short || interrupt::is_requested() {
                break;
            }
        }
        match &mut self.checkpoints {
            Some(_) if self.is_cut_short => Ok(()),
            // These rows cannot be taken back at a restart, so the checkpoint must record that their ticks are closed.
            Some(checkpoints) if !checkpoints.is_replayed() => {
                pass.gauges.sequencer.close_all();
                pass.run_epoch(&Feed::ended(), None, rows).and_then(|()| checkpoints.save(pass))
            }
            _ => pass.run_epoch(&Feed::ended(), None, rows),
        }
    }
}
