//! `wordstorm gate`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::console::{self, Bar};
use super::experiment::ExperimentFlags;
use super::exports::ExportFlags;
use super::program::{self, TreeFlags};
use super::{Exit, flags, stored};
use crate::harness::{
    self, Command, Experiment, Metrics, Origin, Results, Revision, Rules, Runner, SIDES, Tree, Verdict,
};
use crate::jobs::command::Program;
use crate::report::Report;
use crate::report::export::markdown;
use crate::support::error::{Context, Error, Result};
use crate::support::interrupt;
use crate::support::time::Micros;
use crate::support::units::{Real, require};

const DEFAULT_TIME: Micros = Micros::seconds(100);
/// With many of criterion's benchmarks, the default time is this much for each.
const TIME_FOR_EACH: Micros = Micros::seconds(30);

/// Compare two builds of your program or of wordstorm, and fail if the new one is slower or less accurate
#[derive(Args)]
#[command(after_help = "Exit status: 0 pass, 1 fail, 2 error, 3 undecided.

Examples:
  wordstorm gate --base main --head . --build make --same-output -- ./parse big.json
  wordstorm gate --base main --criterion
  wordstorm gate --base origin/main --junit gate.xml
  wordstorm gate --base './old {input} {threshold}' --head './new {input} {threshold}'")]
pub struct Gate {
    /// With a program or --criterion: a git revision or a folder. Otherwise: a wordstorm executable, a revision of
    /// wordstorm, a command line with {input}, or one of the workload's commands
    #[arg(long, value_name = "X", required_unless_present = "calibrate")]
    base: Option<String>,
    /// The same, for the side that is judged [default: the working tree, or else this program]
    #[arg(long, value_name = "Y")]
    head: Option<String>,
    /// Compare the head with itself, and tell the smallest change that this machine can detect
    #[arg(long, conflicts_with = "base")]
    calibrate: bool,
    /// The slowdown that matters. With --instructions the default is 0.5%
    #[arg(long, value_name = "P", default_value = "5%", default_value_if("instructions", "true", "0.5%"))]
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
    /// Keep cargo's files here, so that the next gate builds its revisions of wordstorm sooner
    #[arg(long, value_name = "DIR", conflicts_with_all = ["program", "criterion"])]
    build_cache: Option<PathBuf>,
    /// Judge each of a Rust project's criterion benchmarks, or those whose names match
    #[arg(long, value_name = "FILTER", num_args = 0..=1, default_missing_value = "")]
    #[arg(conflicts_with_all = ["program", "prepare", "shell", "stdin", "same_output", "metric", "instructions", "only"])]
    criterion: Option<String>,
    #[command(flatten)]
    trees: TreeFlags,
    #[command(flatten, next_help_heading = None)]
    experiment: ExperimentFlags,
    #[command(flatten)]
    exports: ExportFlags,
    /// The program that each side runs in its own tree, with its arguments
    #[arg(last = true, value_name = "PROGRAM", help_heading = None)]
    program: Vec<String>,
}

impl Gate {
    pub fn execute(self) -> Result<Exit> {
        if self.min_effect.0 >= 1.0 || self.tolerance.0 >= 1.0 {
            return Err(Error::invalid("--min-effect and --tolerance must be under 100%: write five percent as 5%"));
        }
        let is_users = !self.program.is_empty() || self.criterion.is_some();
        let results = if is_users { self.gate_trees()? } else { self.gate_workload()? };
        let exit = match &results.gate {
            Some(outcome) if outcome.verdict == Verdict::Fail => Exit::CheckFailed,
            Some(outcome) if outcome.verdict == Verdict::Pass || outcome.detectable_change.is_some() => Exit::Done,
            _ if self.allow_undecided => Exit::Done,
            _ => Exit::Undecided,
        };
        let delivered = self.experiment.delivery().deliver(&results);
        let report = Report::new(vec![("gate".to_owned(), results)]);
        self.exports.write(&report).and(add_to_job_summary(&report)).and(delivered).map(|()| exit)
    }

    /// What was given for the base and for the head.
    fn given(&self) -> [Option<&str>; 2] {
        [if self.calibrate { &self.head } else { &self.base }, &self.head].map(Option::as_deref)
    }

    fn rules<'a>(&self, names: [&str; 2], metrics: &'a Metrics, max_time: Micros) -> Rules<'a> {
        Rules {
            names: names.map(str::to_owned),
            metrics,
            min_effect: (!self.calibrate).then_some(self.min_effect.0),
            tolerance: self.tolerance.0,
            allow_undecided: self.allow_undecided,
            max_time,
            stops_at_failure: false,
        }
    }

    /// Gates the user's program, or criterion's benchmarks, in two trees.
    fn gate_trees(&self) -> Result<Results> {
        if let Some(flag) = self.experiment.first_given() {
            return Err(Error::invalid(format!(
                "{flag} is for wordstorm's own jobs, not for a program or --criterion"
            )));
        }
        let command = (!self.program.is_empty()).then(|| self.trees.program.command_of_arguments(&self.program));
        let own = json!({ "max_time": self.max_time, "timeout": self.timeout, "criterion": self.criterion });
        let workload = program::workload(command.as_slice(), (&self.trees, own))?;
        self.experiment.check_outputs(&workload, self.exports.paths())?;
        interrupt::catch()?;
        let (program, given) =
            (Program::new(&workload, &console::notify())?, self.given().map(|name| name.unwrap_or(".")));
        let refuse = |side: usize, why: String| Error::invalid(format!("the {} ({}) {why}", SIDES[side], given[side]));
        let origin = |side: usize| Origin::of(given[side]).map_err(|why| refuse(side, why));
        let origins = [origin(0)?, origin(1)?];
        // Both trees are made first, so that an edit during the base's build does not reach the head.
        let [base, head] = [Tree::beside(&origins[0], &origins[1])?, Tree::beside(&origins[1], &origins[0])?];
        let build = |side: usize, tree: Tree| {
            console::say(&format!("preparing the {} ({})", SIDES[side], given[side]));
            program.build(tree).map_err(|error| match error {
                Error::Invalid(why) => refuse(side, format!("does not build: {why}")),
                other => other,
            })
        };
        let (base, head, metrics) = (build(0, base)?, build(1, head)?, program.metrics()?);
        let comparisons = program.comparisons([&base, &head])?;
        let default_time = DEFAULT_TIME.max(Micros(TIME_FOR_EACH.0 * comparisons.len() as i64));
        let names = given.map(|name| if name == "." { "the working tree" } else { name });
        let rules = self.rules(names, &metrics, workload.get("max_time")?.unwrap_or(default_time));
        let results = harness::gate(program.workload(), &comparisons, &rules, &Bar::new())?;
        Ok(with_revisions(results, [base.tree.revision.clone(), head.tree.revision.clone()]))
    }

    /// Gates one of our own jobs.
    fn gate_workload(&self) -> Result<Results> {
        let is_unused = self.trees.program.is_unused() && flags::first_given([&self.trees]).is_none();
        require(is_unused, "these flags need a program to run: name it after --, as in `-- ./parse big.json`")?;
        let (workload, _) = self.experiment.workload("gate", [json!({ "max_time": self.max_time })])?;
        self.experiment.check_outputs(&workload, self.exports.paths())?;
        interrupt::catch()?;
        let commands: Vec<Command> = workload.get("command")?.unwrap_or_default();
        let job = (stored::job_of(&workload)?.build)(&workload, Experiment::Gate, console::notify())?;
        let (folder, given) = (tempfile::tempdir().context("a temporary folder")?, self.given());
        let runner = |side: usize| self.runner(SIDES[side], given[side], &commands, folder.path());
        let ((base, base_revision), (head, head_revision)) = (runner(0)?, runner(1)?);
        let comparisons = job.comparisons(&[base, head], self.timeout)?;
        let max_time = workload.get("max_time")?.unwrap_or(DEFAULT_TIME);
        let rules = self.rules(given.map(|name| name.unwrap_or("this build")), &workload.metrics, max_time);
        let results = harness::gate(job.workload(), &comparisons, &rules, &Bar::new())?;
        Ok(with_revisions(results, [base_revision, head_revision]))
    }

    /// What a side runs, and the commit of that if it is known.
    fn runner(
        &self,
        side: &str,
        given: Option<&str>,
        commands: &[Command],
        folder: &Path,
    ) -> Result<(Runner, Option<Revision>)> {
        let Some(given) = given else { return Ok((Runner::of(None)?, None)) };
        let (refuse, here) = (|why: String| Error::invalid(format!("the {side} ({given}) {why}")), Path::new("."));
        if let Some(command) = commands.iter().find(|command| command.name == given) {
            return Ok((Runner::Command(command.clone()), Revision::checked_out(here)));
        }
        if given.contains("{input}") {
            let args = shlex::split(given).ok_or_else(|| refuse("has a quote that is not closed".to_owned()))?;
            return Ok((Runner::Command(Command::new(side, args)), Revision::checked_out(here)));
        }
        if Path::new(given).is_file() {
            return Ok((Runner::Wordstorm(std::path::absolute(given).context(given)?), None));
        }
        let commit = harness::git::commit_of(given).map_err(|error| {
            refuse(format!("is not a file, a command with {{input}}, or a revision that has been fetched: {error}"))
        })?;
        console::say(&format!("building {given}, which is commit {commit}"));
        match harness::build(&commit, folder, self.build_cache.as_ref().unwrap_or(&folder.join("target"))) {
            Err(Error::Invalid(why)) => {
                Err(refuse(format!("does not build: {why}; to gate a program of your own, name it after --")))
            }
            built => Ok((Runner::Wordstorm(built?), Revision::named(here, &commit))),
        }
    }
}

fn with_revisions(mut results: Results, [base, head]: [Option<Revision>; 2]) -> Results {
    if let Some(outcome) = &mut results.gate {
        outcome.base_commit = base.map(|revision| revision.commit);
    }
    Results { measured: head, ..results }
}

fn add_to_job_summary(report: &Report) -> Result<()> {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return Ok(()) };
    let summary = File::options().create(true).append(true).open(path);
    summary.and_then(|mut file| writeln!(file, "{}", markdown::render(report))).context("GITHUB_STEP_SUMMARY")
}
