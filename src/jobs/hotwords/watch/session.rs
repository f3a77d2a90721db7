//! A long-running `watch`: it obeys signals, keeps within its memory, exports metrics, and can be resumed.

use std::sync::Arc;
use std::time::Duration;

use super::actions::{Actions, Progress};
use super::pass::{Pass, Rows, in_passes, stream};
use super::prometheus::Exporter;
use super::summary::WatchSummary;
use crate::engine::alert::Alert;
use crate::engine::{RuleSet, StopSignal};
use crate::input::checkpoint::{Checkpoints, Ending, EpochEnd, Resumable, run_epochs};
use crate::input::{Feed, Input, Lateness, Sequencer};
use crate::support::error::Result;
use crate::support::notice::Notify;
use crate::support::snapshot::Damaged;
use crate::support::time::{Micros, Tick};
use crate::support::units::counted;

#[derive(Default)]
pub struct WatchSession {
    pub metrics: Option<Exporter>,
    pub checkpoints: Option<Checkpoints>,
    pub actions: Actions,
    /// Whether a signal came before the input's end.
    pub is_cut_short: bool,
}

/// Gives rows to the actions too, once the output has them.
struct RowsAndActions<'a> {
    output: &'a mut dyn Rows,
    actions: &'a mut Actions,
    sequencer: &'a Sequencer,
    first_provisional: Tick,
}

impl Rows for RowsAndActions<'_> {
    fn take(&mut self, rows: &[Alert], first_open: Tick) -> Result<()> {
        self.output.take(rows, first_open)?;
        let start = self.sequencer.end_of_backlog();
        self.actions.push(rows, Progress { start, first_open, first_provisional: self.first_provisional })
    }
}

impl WatchSession {
    pub fn run(
        &mut self,
        rules: &RuleSet,
        input: &Input,
        rows: &mut dyn Rows,
        notify: &Notify,
    ) -> Result<WatchSummary> {
        let mut known = self.checkpoints.as_ref().and_then(Checkpoints::lateness);
        // A delivered alert cannot be taken back, so the disorder of a file is measured before any is made.
        let needs_survey = known.is_none() && rules.may_restart(input) && !self.actions.is_empty();
        if needs_survey {
            let quiet: Notify = Arc::new(drop);
            let (disorder, _) = stream(rules, input, Some(Lateness::ANY), &quiet).survey()?;
            known = Some(Lateness::Surveyed(disorder));
        }
        self.actions.may_start_over = rules.may_restart(input);
        let mut ending = Ending::default();
        let mut summary = in_passes(rules, input, known, rows, notify, |pass, output| {
            let sequencer = &pass.gauges.sequencer.clone();
            let rows = RowsAndActions { output, actions: &mut self.actions, sequencer, first_provisional: Tick::MAX };
            let mut job = Watching { pass, input, rows, metrics: self.metrics.as_ref() };
            ending = run_epochs(&mut job, input, self.checkpoints.as_mut(), notify)?;
            Ok(())
        })?;
        self.is_cut_short = ending.is_cut_short;
        if !self.is_cut_short {
            let is_lateness_given = rules.settings.query.lateness.is_some();
            summary.shortfalls.extend(summary.record_counts.since(ending.counted_before).shortfalls(is_lateness_given));
            summary.shortfalls.extend(rules.fields.shortfalls());
        }
        Ok(summary)
    }

    /// Gives the actions time to deliver their alerts, even after a run that failed.
    pub fn drain(&mut self, summary: Result<WatchSummary>, patience: Micros, notify: &Notify) -> Result<WatchSummary> {
        let deliveries = std::mem::take(&mut self.actions).finish(patience.duration(), notify);
        let mut summary =
            WatchSummary { delivered: deliveries.delivered, undelivered: deliveries.undelivered, ..summary? };
        for action in &deliveries.rejected {
            summary.shortfalls.push(format!("the receiver of {action} takes no alerts: check its URL"));
        }
        let is_explained = !deliveries.rejected.is_empty() || self.is_cut_short;
        if deliveries.lost > 0 && !is_explained {
            let alerts = counted(deliveries.lost as usize, "alert");
            let shortfall = format!("{alerts} could not be delivered: keep them for the next run with --state");
            summary.shortfalls.push(shortfall);
        }
        Ok(summary)
    }
}

/// A pass of a session, with the places that its rows and figures go to.
struct Watching<'a, 'r> {
    pass: &'a mut Pass<'r>,
    input: &'a Input,
    rows: RowsAndActions<'a>,
    metrics: Option<&'a Exporter>,
}

impl Resumable for Watching<'_, '_> {
    fn sequencer(&self) -> &Sequencer {
        &self.pass.gauges.sequencer
    }

    fn save(&mut self) -> Vec<Vec<u8>> {
        self.pass.save()
    }

    fn restore(&mut self, sections: Vec<Vec<u8>>) -> Result<Result<(), Damaged>> {
        self.pass.restore(sections)
    }

    fn start(&mut self) {
        if let Some(metrics) = self.metrics {
            metrics.show(&self.pass.gauges);
        }
        // Files and topics are read on from the checkpoint, but what was sent to a pipe meanwhile is gone.
        let is_topic = !self.sequencer().progress().position.partitions.is_empty();
        let is_pipe = self.input.is_live() && !self.input.is_followed() && !is_topic;
        if is_pipe {
            self.pass.resume_after_gap();
        }
    }

    fn run_epoch(&mut self, feed: &Feed, length: Option<Duration>) -> Result<EpochEnd> {
        let stop_signal = StopSignal::new(length, self.pass.rules.max_memory());
        self.pass.run_epoch(feed, Some(&stop_signal), &mut self.rows)?;
        Ok(if stop_signal.is_stopped() { EpochEnd::Paused } else { EpochEnd::EndOfInput })
    }

    fn flush(&mut self) -> Result<()> {
        self.rows.actions.sync()
    }

    fn has_actions(&self) -> bool {
        !self.rows.actions.is_empty()
    }

    fn finish(&mut self, last_line: Option<&Feed>, is_provisional: bool) -> Result<()> {
        if is_provisional {
            self.rows.first_provisional = self.sequencer().first_unsettled();
        }
        self.pass.run_epoch(last_line.unwrap_or(&Feed::ended()), None, &mut self.rows)?;
        self.rows.actions.sync()
    }
}
