//! `wordstorm bisect`.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::Exit;
use super::console;
use super::flags::{FlagList, FlagSet};
use super::program::{self, ProgramFlags, TreeSettings};
use super::progress::Bar;
use super::results::ResultFlags;
use crate::harness::git::{commit_of, git, short};
use crate::harness::{self, Check, Conclusion, GateOutcome, Origin, Recipe, Results, Rules, Side, Subject, Tree};
use crate::jobs::command::{PROJECT_FILE, Program, WorkloadFile};
use crate::report::terminal;
use crate::support::error::{Error, Result};
use crate::support::escape::for_terminal;
use crate::support::interrupt;
use crate::support::notice::Notify;
use crate::support::time::Micros;

const DEFAULT_TIME: Micros = Micros::seconds(60);

/// Find the commit that made a program slower, or faster. Your checkout stays as it is
#[derive(Args)]
#[command(
    after_help = "The last line of standard output is the commit's hash. The exports hold the last comparison, which is that of
the commit with its parent.
Exit status: 0 found, 2 error, 3 it cannot tell.

Examples:
  wordstorm bisect --good v1.2
  wordstorm bisect --good v1.2 --bad main --build make -- ./parse big.json"
)]
pub struct Bisect {
    /// A revision from before the change
    #[arg(long, value_name = "REV")]
    good: String,
    /// A later revision that has it
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    bad: String,
    /// The most time for each comparison of two commits. Builds are not counted [default: 60s]
    #[arg(long, value_name = "D")]
    max_time: Option<Micros>,
    /// A workload of commands and suites [default: wordstorm.toml, unless there is a PROGRAM]
    workload: Option<PathBuf>,
    #[command(flatten)]
    trees: ProgramFlags<BisectSettings>,
    #[command(flatten)]
    results: ResultFlags,
    /// The program that each commit runs in its own tree, with its arguments. Beside a suite's flag, the suite's command
    #[arg(last = true, value_name = "PROGRAM", help_heading = None)]
    program: Vec<String>,
}

struct BisectSettings;

impl FlagSet for BisectSettings {
    fn list() -> FlagList {
        let min_effect = "By how much the two must differ [default: 5%, or 0.5% with --instructions]";
        TreeSettings::list().described("min_effect", min_effect)
    }
}

struct Commits {
    program: Program,
    max_time: Micros,
    good: String,
    /// The bad end's files, if every commit is to run its benchmarks.
    benchmarks: Option<Tree>,
    prepared: HashMap<String, Side>,
    last_comparison: Option<Results>,
    /// Its base and its head.
    last_commits: [String; 2],
    /// The gates' notices, most of which every comparison repeats.
    said: HashSet<String>,
}

impl Commits {
    /// The last comparison is that of the culprit with its parent. This gives the text for what `--explain` finds in it.
    fn explain(&mut self) -> Option<String> {
        let results = self.last_comparison.as_mut()?;
        let sides = self.last_commits.each_ref().map(|commit| &self.prepared[commit]);
        if self.program.settings().explain {
            self.program.explain(results, &self.program.comparisons(sides, None).ok()?, sides, &Bar::new());
        }
        Some(terminal::render_explanations(results, console::width()))
    }
}

impl Subject for Commits {
    fn prepare(&mut self, commit: &str) -> Result<()> {
        if !self.prepared.contains_key(commit) {
            let recipe = self.program.recipe();
            let mut tree = Tree::new(&Origin::Commit(commit.to_owned()), &recipe)?;
            if let Some(head) = &self.benchmarks {
                tree.take_benchmarks(head, &recipe)?;
            }
            let recipe = self.program.recipe_of(&tree);
            tree.date_against(self.prepared.get(&self.good).map_or(&tree, |good| &good.tree))?;
            let does_not_build = |why| format!("{} does not build: {why}", short(commit));
            let side = Side::build(tree, &recipe).map_err(|error| error.reworded(does_not_build))?;
            self.prepared.insert(commit.to_owned(), side);
        }
        Ok(())
    }

    fn retain(&mut self, commits: &[&str]) {
        self.prepared.retain(|commit, _| *commit == self.good || commits.contains(&commit.as_str()));
    }

    fn compare(&mut self, commits: [&str; 2], min_effect: f64, only: Option<&Check>) -> Result<GateOutcome> {
        let mut metrics = self.program.metrics()?;
        metrics.declared.retain(|metric| only.is_none_or(|check| metric.check_name() == check.metric));
        let rules = Rules {
            names: commits.map(|commit| short(commit).to_owned()),
            metrics: &metrics,
            min_effect: Some(min_effect),
            tolerance: 0.0,
            allow_undecided: false,
            max_time: self.max_time,
            pairs: None,
            stops_at_failure: true,
        };
        let sides = self.prepared.get_disjoint_mut(commits).map(|side| side.expect("both are prepared"));
        let contender = only.map(|check| check.contender.as_str());
        let compare = |sides: [&Side; 2]| self.program.comparisons(sides, contender);
        let recipe = Recipe { is_partial: only.is_some() && self.program.has_several(), ..self.program.recipe() };
        let mut comparisons = harness::rehearse(sides, commits.map(short), &recipe, &compare, &console::notify())?;
        if only.is_some() {
            comparisons.iter_mut().for_each(|comparison| comparison.case.min_effect = None);
        }
        let results = harness::gate(self.program.workload(), &comparisons, &rules, &Bar::new())?;
        for notice in results.notices.iter().filter(|notice| self.said.insert((*notice).clone())) {
            console::say(notice);
        }
        let outcome = results.gate.clone().expect("a gate has an outcome");
        self.last_comparison = Some(Results { measured: self.prepared[commits[1]].tree.revision.clone(), ..results });
        self.last_commits = commits.map(str::to_owned);
        Ok(outcome)
    }
}

impl Bisect {
    fn file(&self) -> Result<Option<PathBuf>> {
        if self.workload.is_some() || !self.program.is_empty() {
            return Ok(self.workload.clone());
        }
        match WorkloadFile::find() {
            None if !self.trees.names_suites() => Err(Error::invalid(format!(
                "there is nothing to measure: name a program after --, or a suite such as --pytest, or write a {PROJECT_FILE}"
            ))),
            found => Ok(found),
        }
    }

    pub fn execute(self) -> Result<Exit> {
        let resolve = |flag: &str, name: &str| {
            commit_of(name).map_err(|error| Error::invalid(format!("--{flag} {name} is not a revision here: {error}")))
        };
        let good = resolve("good", &self.good)?;
        let bad = resolve("bad", &self.bad)?;
        let notify = console::notify();
        let path = self.file()?;
        let (workload, file) = program::open(path.as_deref(), self.trees.layer(Vec::new(), &self.program)?)?;
        self.results.check(&[workload.files(), path.into_iter().collect()].concat())?;
        interrupt::catch_also_hang_up()?;
        let program = Program::new(&workload, file, &notify)?;
        let min_effect = program.settings().min_effect()?;
        let recipe = program.recipe();
        let benchmarks = (!recipe.from_head.is_empty()).then(|| Tree::new(&Origin::Commit(bad.clone()), &recipe));
        let mut commits = Commits {
            program,
            max_time: self.max_time.or(workload.max_time()).unwrap_or(DEFAULT_TIME),
            benchmarks: benchmarks.transpose()?,
            good: good.clone(),
            prepared: HashMap::new(),
            last_comparison: None,
            last_commits: Default::default(),
            said: HashSet::new(),
        };
        let hide = |error| harness::without_secrets_of(&workload.layer.keys(), error);
        // A commit that does not build is skipped, and a notice quotes its build.
        let settings = workload.layer.keys();
        let notify: Notify =
            Arc::new(move |notice| notify(harness::without_secrets_of(&settings, Error::Invalid(notice)).to_string()));
        let conclusion = harness::bisect(&mut commits, [&good, &bad], min_effect, &notify).map_err(hide)?;
        let explanation = if matches!(conclusion, Conclusion::Culprit(..)) { commits.explain() } else { None };
        let saved = commits.last_comparison.iter().try_for_each(|results| self.results.save(results));
        // The conclusion is printed even if an export could not be saved.
        console::print(&explanation.unwrap_or_default())?;
        let exit = print(conclusion)?;
        saved.map(|()| exit)
    }
}

fn print(conclusion: Conclusion) -> Result<Exit> {
    match conclusion {
        Conclusion::Culprit(commit, change) => {
            let about = git(&["log", "-1", "--no-show-signature", "--format=%s (%an, %as)", &commit, "--"])?;
            let about = for_terminal(&about);
            console::print(&format!("{about}\nAgainst its parent: {}\n{commit}\n", for_terminal(&change)))?;
            Ok(Exit::Done)
        }
        Conclusion::Unknown(reason) => {
            console::print(&format!("Cannot tell: {}.\n", for_terminal(&reason)))?;
            Ok(Exit::Undecided)
        }
    }
}
