//! `wordstorm gate`.

mod flags;
mod program;
mod sides;
mod trees;
mod workload;

use std::fs::File;
use std::io::Write;

use super::Exit;
use super::program::{open, workload as of_flags};
use super::results::report_on;
use crate::harness::{GateOutcome, Metrics, Results, Verdict, Workload, without_secrets_of};
use crate::report::Contents;
use crate::report::export::markdown;
use crate::support::error::{Context, Result};
use crate::support::interrupt;
use crate::support::time::Micros;
use crate::support::units::require;
pub use flags::Gate;

impl Gate {
    pub fn execute(mut self) -> Result<Exit> {
        // A wrong --min-effect or --repetitions is refused before any side is built.
        self.rules(&Metrics::default(), &self.trees.settings.settings()?, Micros::ZERO)?;
        require(self.tolerance.0 < 1.0, "--tolerance must be under 100%: write five percent as 5%")?;
        let has_load = ["load", "url", "replay"].iter().any(|key| self.experiment.settings.has(key));
        self.file = program::file(&self)?;
        let times_a_program = !self.program.is_empty() && !has_load;
        let results = if times_a_program || self.trees.names_suites() || self.file.is_some() {
            self.time_program()?
        } else {
            let workload = workload::load(&self)?;
            self.experiment.check_outputs(&workload)?;
            self.run_experiment(&workload, || workload::gate(&self, &workload))?
        };
        let delivered = self.experiment.deliver(&results);
        let summarised = add_to_job_summary(&results);
        delivered.and(summarised)?;
        Ok(results.gate.as_ref().map_or(Exit::Undecided, exit_for))
    }

    fn time_program(&self) -> Result<Results> {
        let flags = program::flags(self)?;
        let (workload, file) = match open(self.file.as_deref(), flags.clone()) {
            Ok((workload, file)) => (workload, Ok(file)),
            // A pull request may have broken the file, and its exports should say so.
            Err(error) => (of_flags(flags), Err(error)),
        };
        self.experiment.check_exports(&[workload.files(), self.file.iter().cloned().collect()].concat())?;
        self.run_experiment(&workload, || program::gate(self, &workload, file?))
    }

    /// The exports are written after an error too. CI would otherwise show nothing, or an earlier run's pass.
    fn run_experiment(&self, workload: &Workload, gate: impl FnOnce() -> Result<Results>) -> Result<Results> {
        interrupt::catch_also_hang_up()?;
        let error = match gate() {
            Err(error) if !interrupt::is_requested() => without_secrets_of(&self.settings(workload), error),
            ended => return ended,
        };
        let results =
            self.rules(&Metrics::default(), &self.trees.settings.settings()?, Micros::ZERO)?.stopped_by(&error);
        // The gate's own error explains more than an export's would.
        let _ = self.experiment.save(&results);
        let _ = add_to_job_summary(&results);
        Err(error)
    }
}

fn exit_for(outcome: &GateOutcome) -> Exit {
    let is_calibrated = outcome.detectable_change.is_some();
    match outcome.verdict {
        Verdict::Fail => Exit::CheckFailed,
        Verdict::Pass => Exit::Done,
        Verdict::Undecided if is_calibrated || outcome.allow_undecided => Exit::Done,
        Verdict::Undecided => Exit::Undecided,
    }
}

fn add_to_job_summary(results: &Results) -> Result<()> {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return Ok(()) };
    let summary = markdown::render(&Contents::of(&report_on(results)));
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|mut file| writeln!(file, "{summary}")).context("GITHUB_STEP_SUMMARY")
}
