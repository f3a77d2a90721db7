//! A run that is left going: it obeys signals, keeps within its memory, is watched from outside, and can be resumed.

use super::checkpoint::Checkpoints;
use super::metrics::Metrics;
use super::pass::Pass;
use super::{Pipeline, Rows, Summary};
use crate::engine::Brake;
use crate::error::Result;
use crate::input::{Feed, Input};
use crate::interrupt;
use crate::notice::Notify;
use crate::units::Size;

#[derive(Default)]
pub struct Watch {
    pub max_memory: Option<Size>,
    pub metrics: Option<Metrics>,
    pub checkpoints: Option<Checkpoints>,
    /// A signal came before the input's end.
    pub is_cut_short: bool,
}

impl Watch {
    pub fn run(&mut self, pipeline: &Pipeline, input: &Input, rows: &mut dyn Rows, notify: &Notify) -> Result<Summary> {
        let known = self.checkpoints.as_ref().and_then(Checkpoints::lateness);
        pipeline.in_passes(input, known, rows, notify, |pass, rows| {
            let driven = self.drive(pass, input, rows);
            self.checkpoints.as_mut().map_or(Ok(()), Checkpoints::settle).and(driven)
        })
    }

    fn drive(&mut self, pass: &mut Pass<'_>, input: &Input, rows: &mut dyn Rows) -> Result<()> {
        self.checkpoints.iter_mut().try_for_each(|checkpoints| checkpoints.begin(pass))?;
        self.metrics.iter().for_each(|metrics| metrics.show(&pass.gauges));
        let feed = input.feed_from(&pass.gauges.sequencer.progress().position)?;
        loop {
            let brake = Brake::new(self.checkpoints.as_ref().map(|checkpoints| checkpoints.every), self.max_memory);
            pass.leg(&feed, Some(&brake), rows)?;
            // Saved before the last ticks are judged, so that an input that has grown can go on with them.
            self.checkpoints.iter_mut().try_for_each(|checkpoints| checkpoints.save(pass))?;
            self.is_cut_short = brake.is_pulled();
            if !self.is_cut_short || interrupt::is_requested() {
                break;
            }
        }
        match &mut self.checkpoints {
            Some(_) if self.is_cut_short => Ok(()),
            // Nothing would take those ticks' rows back, so they must not be judged twice.
            Some(checkpoints) if !checkpoints.is_replayed() => {
                pass.gauges.sequencer.close_all();
                pass.leg(&Feed::ended(), None, rows).and_then(|()| checkpoints.save(pass))
            }
            _ => pass.leg(&Feed::ended(), None, rows),
        }
    }
}
