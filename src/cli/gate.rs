//! `wordstorm gate`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;

use super::console::{self, Bar};
use super::experiment::ExperimentFlags;
use super::exports::ExportFlags;
use super::{Exit, stored};
use crate::harness::{self, Command, Experiment, Rules, Runner, SIDES, Verdict};
use crate::report::Report;
use crate::report::export::markdown;
use crate::support::error::{Context, Error, Result};
use crate::support::interrupt;
use crate::support::time::Micros;
use crate::support::units::Real;

const DEFAULT_TIME: Micros = Micros::seconds(100);

/// Compare two builds, and fail if the new one is slower or less accurate [default workload: gate]
#[derive(Args)]
#[command(after_help = "Exit status: 0 pass, 1 fail, 2 error, 3 undecided.

Examples:
  wordstorm gate --base origin/main --junit gate.xml
  wordstorm gate --base './old {input} {threshold}' --head './new {input} {threshold}'")]
pub struct Gate {
    /// A wordstorm executable, a git revision, a command line with {input}, or one of the workload's commands
    #[arg(long, value_name = "X", required_unless_present = "calibrate")]
    base: Option<String>,
    /// The same, for the side that is judged [default: this program]
    #[arg(long, value_name = "Y")]
    head: Option<String>,
    /// Compare the head with itself, and tell the smallest change that this machine can detect
    #[arg(long, conflicts_with = "base")]
    calibrate: bool,
    /// The slowdown that matters
    #[arg(long, value_name = "P", default_value = "5%")]
    min_effect: Real,
    /// How much worse precision, recall and memory may be
    #[arg(long, value_name = "P", default_value = "1%")]
    tolerance: Real,
    /// Start no more pairs after this long. Builds are not counted [default: 100s]
    #[arg(long, value_name = "D")]
    max_time: Option<String>,
    /// One run that takes longer has hung
    #[arg(long, value_name = "D", default_value = "60s")]
    timeout: Micros,
    /// Exit with 0, not 3, when the gate cannot decide
    #[arg(long)]
    allow_undecided: bool,
    /// Keep cargo's files here, so that the next gate builds its revisions sooner
    #[arg(long, value_name = "DIR")]
    build_cache: Option<PathBuf>,
    #[command(flatten)]
    experiment: ExperimentFlags,
    #[command(flatten)]
    exports: ExportFlags,
}

impl Gate {
    pub fn execute(self) -> Result<Exit> {
        if self.min_effect.0 >= 1.0 || self.tolerance.0 >= 1.0 {
            return Err(Error::invalid("--min-effect and --tolerance must be under 100%: write five percent as 5%"));
        }
        let (workload, _) = self.experiment.workload("gate", [serde_json::json!({ "max_time": self.max_time })])?;
        self.experiment.check_outputs(&workload, self.exports.paths())?;
        interrupt::catch()?;
        let commands: Vec<Command> = workload.get("command")?.unwrap_or_default();
        let job = (stored::job_of(&workload)?.build)(&workload, Experiment::Gate, console::notify())?;
        let folder = tempfile::tempdir().context("a temporary folder")?;
        let given = [if self.calibrate { &self.head } else { &self.base }, &self.head].map(Option::as_deref);
        let runner = |side: usize| self.runner(SIDES[side], given[side], &commands, folder.path());
        let comparisons = job.comparisons(&[runner(0)?, runner(1)?], self.timeout)?;
        let rules = Rules {
            names: given.map(|name| name.unwrap_or("this build").to_owned()),
            metrics: &workload.metrics,
            min_effect: (!self.calibrate).then_some(self.min_effect.0),
            tolerance: self.tolerance.0,
            allow_undecided: self.allow_undecided,
            max_time: workload.get("max_time")?.unwrap_or(DEFAULT_TIME),
        };
        let results = harness::gate(job.workload(), &comparisons, &rules, &Bar::new())?;
        let exit = match &results.gate {
            Some(outcome) if outcome.verdict == Verdict::Fail => Exit::CheckFailed,
            Some(outcome) if outcome.verdict == Verdict::Pass || outcome.detectable_change.is_some() => Exit::Done,
            _ if self.allow_undecided => Exit::Done,
            _ => Exit::Undecided,
        };
        let delivered = self.experiment.deliver(&results);
        let report = Report::new(vec![("gate".to_owned(), results)]);
        self.exports.write(&report).and(add_to_job_summary(&report)).and(delivered).map(|()| exit)
    }

    fn runner(&self, side: &str, given: Option<&str>, commands: &[Command], folder: &Path) -> Result<Runner> {
        let Some(given) = given else { return Runner::of(None) };
        let refuse = |why: String| Error::invalid(format!("the {side} ({given}) {why}"));
        if let Some(command) = commands.iter().find(|command| command.name == given) {
            return Ok(Runner::Command(command.clone()));
        }
        if given.contains("{input}") {
            let args = shlex::split(given).ok_or_else(|| refuse("has a quote that is not closed".to_owned()))?;
            return Ok(Runner::Command(Command::new(side, args)));
        }
        if Path::new(given).is_file() {
            return Ok(Runner::Wordstorm(std::path::absolute(given).context(given)?));
        }
        let commit = harness::commit_of(given).map_err(|error| {
            refuse(format!("is not a file, a command with {{input}}, or a revision that has been fetched: {error}"))
        })?;
        console::say(&format!("building {given}, which is commit {commit}"));
        match harness::build(&commit, folder, self.build_cache.as_ref().unwrap_or(&folder.join("target"))) {
            Err(Error::Invalid(why)) => Err(refuse(format!("does not build: {why}"))),
            built => built.map(Runner::Wordstorm),
        }
    }
}

fn add_to_job_summary(report: &Report) -> Result<()> {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return Ok(()) };
    let summary = File::options().create(true).append(true).open(path);
    summary.and_then(|mut file| writeln!(file, "{}", markdown::render(report))).context("GITHUB_STEP_SUMMARY")
}
