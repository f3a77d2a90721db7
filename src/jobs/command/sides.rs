//! A workload's commands and suites, in the trees of two sides.

use std::rc::Rc;

use itertools::Itertools;

use super::file::WorkloadFile;
use super::filled::{Filled, Plan};
use super::judged;
use super::program::{Method, Timed, with_pipefail};
use super::same_output::ExpectedOutput;
use super::selection;
use super::settings::{Settings, SuiteSettings};
use super::suites::{self, Found, Place};
use crate::harness::{Case, Comparison, Contender, Failure, Metrics, Recipe, SIDES, Side, Tree, Trial, Workload};
use crate::harness::{Progress, Results, explain, is_native, require_native_profiler};
use crate::settings::{Keys, keys_of};
use crate::support::error::{Error, Result};
use crate::support::interrupt;
use crate::support::notice::Notify;
use crate::support::units::require;

pub struct Program {
    method: Rc<Method>,
    plan: Plan,
    file: Option<WorkloadFile>,
}

impl Program {
    /// `file` is the one that the workload came from.
    pub fn new(workload: &Workload, file: Option<WorkloadFile>, notify: &Notify) -> Result<Self> {
        let method = Rc::new(Method::new(workload.single()?, notify)?);
        let program = Self { plan: Plan::of(&method)?, method, file };
        // This refuses a wrong --only before any side is built.
        program.metrics()?;
        program.require_profiler()?;
        Ok(program)
    }

    pub fn settings(&self) -> &Settings {
        &self.method.settings
    }

    pub fn workload(&self) -> Keys {
        keys_of(self.settings())
    }

    pub fn metrics(&self) -> Result<Metrics> {
        judged::metrics(&self.method)
    }

    /// Whether there may be more than one case.
    pub fn has_several(&self) -> bool {
        self.plan.filled.len() > 1 || !self.settings().suite.is_empty()
    }

    /// A program that is yet to be built may turn out to need no valgrind.
    fn require_profiler(&self) -> Result<()> {
        let Settings { explain, suite, measurement, .. } = self.settings();
        let mut programs = measurement.command.iter().filter_map(|command| command.args.first());
        let has_native_suite = suite.iter().any(|suite| suite.framework.is_native());
        if *explain && (has_native_suite || programs.any(|program| is_native(program))) {
            require_native_profiler()?;
        }
        Ok(())
    }

    /// With `--explain`, adds to the results of a gate of these sides.
    pub fn explain(
        &self,
        results: &mut Results,
        comparisons: &[Comparison],
        sides: [&Side; 2],
        progress: &dyn Progress,
    ) {
        if self.settings().explain {
            explain(results, &self.workload(), comparisons, sides, progress);
        }
    }

    pub fn recipe(&self) -> Recipe {
        let directory = self.file.as_ref().map(|file| file.directory.clone());
        Recipe { directory, setups: self.plan.setups.clone(), ..self.settings().recipe() }
    }

    /// A tree is built as its own file says, because a change to the build is a change to the program.
    pub fn recipe_of(&self, tree: &Tree) -> Recipe {
        let recipe = self.recipe();
        let own_build = self.settings_in(tree).and_then(|own| own.build);
        Recipe { build: own_build.or(recipe.build.clone()), ..recipe }
    }

    /// What a reviewer should know, if the file of the side at `place` is not the checkout's.
    pub fn difference_in(&self, place: usize, tree: &Tree) -> Option<String> {
        let file = self.file.as_ref().filter(|file| file.differs_in(tree))?;
        let current = names_in(self.settings());
        let own = self.settings_in(tree).map_or(Vec::new(), |own| names_in(&own));
        let dropped = own.iter().filter(|name| !current.contains(name)).join(", ");
        let not_measured = if dropped.is_empty() { dropped } else { format!(". Not measured: {dropped}") };
        Some(format!(
            "the {} has another {}: only its build is used, and the checkout's says what is measured and what fails{not_measured}",
            SIDES[place],
            file.name()
        ))
    }

    fn settings_in(&self, tree: &Tree) -> Option<Settings> {
        self.file.as_ref()?.settings_in(tree)
    }

    /// The base comes first. With `only`, there is just the case of that name.
    pub fn comparisons(&self, sides: [&Side; 2], only: Option<&str>) -> Result<Vec<Comparison>> {
        let is_wanted = |case: &Case| only.is_none_or(|name| case.label() == name);
        let commands = self.plan.filled.iter().filter(|filled| is_wanted(&filled.case));
        let mut all: Vec<_> = commands.map(|filled| self.of_command(filled, sides)).try_collect()?;
        for suite in &self.settings().suite {
            let prefix = selection::prefix(suite, self.settings());
            if only.is_none_or(|name| all.is_empty() && name.starts_with(&prefix)) {
                all.extend(self.of_suite(suite, sides)?.into_iter().filter(|comparison| is_wanted(&comparison.case)));
            }
        }
        require(!all.is_empty(), format_args!("neither side has {}", only.unwrap_or_default()))?;
        selection::require_distinct(all.iter().map(|comparison| &comparison.case))?;
        Ok(all)
    }

    /// The `repeatable` run of each side is not timed, and so serves as its warm-up.
    fn of_command(&self, filled: &Filled, sides: [&Side; 2]) -> Result<Comparison> {
        let lacks = [self.lacks(filled, sides[0], sides[1])?, self.lacks(filled, sides[1], sides[0])?];
        // A command that runs on neither side is not new but broken, and its first run will say how.
        let is_absent = |place: usize| lacks[place] && !lacks[1 - place];
        let is_compared = self.settings().same_output && !is_absent(0);
        let expected = is_compared.then(|| Rc::new(ExpectedOutput::new("the base".to_owned())));
        let contender = |place: usize, is_warm_up: bool| -> Result<Box<dyn Contender>> {
            if is_absent(place) {
                return Ok(Box::new(Absent));
            }
            let timed = self.timed(filled, sides[place])?;
            // --prepare may make the program.
            if filled.prepare.is_none() {
                require_program(sides[place], SIDES[place], &timed.invocation.arguments[0], &filled.command.args[0])?;
            }
            let pipefail_run = with_pipefail(&timed.invocation).filter(|_| is_warm_up);
            Ok(Timed { pipefail_run, expected: expected.clone(), is_source: place == 0, ..timed }.contender())
        };
        Ok(Comparison {
            case: Case { unjudged: selection::keys_of(&suites::metrics()), baseline: None, ..filled.case.clone() },
            repeatable: [contender(0, true)?, contender(1, true)?],
            timed: [contender(0, false)?, contender(1, false)?],
        })
    }

    /// The command in a side's tree, with no check of its output.
    fn timed(&self, Filled { case, command, prepare, .. }: &Filled, side: &Side) -> Result<Timed> {
        let untimed = |line: &String| (line.clone(), side.place(side.session.untimed(line, self.settings().timeout)));
        let mut invocation = side.place(self.method.invocation(&side.session, command.args.clone())?);
        invocation.timeout = command.timeout.unwrap_or(invocation.timeout);
        Ok(Timed {
            method: self.method.clone(),
            session: side.session.clone(),
            name: case.label(),
            invocation,
            prepare: prepare.as_ref().map(untimed),
            expected: None,
            is_source: false,
            pipefail_run: None,
        })
    }

    /// Whether a command of the file is newer than a side: the side does not list it, and cannot run it.
    fn lacks(&self, filled: &Filled, side: &Side, other: &Side) -> Result<bool> {
        if !self.file.as_ref().is_some_and(WorkloadFile::gives_commands) {
            return Ok(false);
        }
        let is_unlisted = match self.settings_in(&side.tree) {
            Some(own) => own.measurement.command.iter().all(|command| command.name != filled.command.name),
            // A side from before the file lists nothing, and any fault of its set-up would make every command new.
            None => lacks_named_file(&filled.command.args, side, other),
        };
        if !is_unlisted {
            return Ok(false);
        }
        let timed = self.timed(filled, side)?;
        let outcome = Timed { pipefail_run: with_pipefail(&timed.invocation), ..timed }.contender().trial();
        interrupt::check()?;
        Ok(outcome.is_err())
    }

    fn of_suite(&self, suite: &SuiteSettings, sides: [&Side; 2]) -> Result<Vec<Comparison>> {
        let lacks_suite = |own: Settings| own.suite.iter().all(|listed| listed.name() != suite.name());
        let is_unlisted = sides.map(|side| self.settings_in(&side.tree).is_some_and(lacks_suite));
        let find = |place: usize| match selection::benchmarks(suite, Place::Side(sides[place]), &self.method) {
            // The suite is newer than this side.
            Err(Error::Invalid(_)) if is_unlisted[place] && !is_unlisted[1 - place] => Ok(Found::default()),
            found => found.map_err(|error| {
                error.reworded(|why| format!("the {} cannot run its {} suite: {why}", SIDES[place], suite.name()))
            }),
        };
        let benchmarks = [find(0)?, find(1)?];
        let running = benchmarks.iter().rev().flat_map(|side| side.members.keys());
        let names = running.chain(&benchmarks[1].skipped).unique().collect_vec();
        require(!names.is_empty(), format_args!("neither side has a {}", suite.wanted()))?;
        let compare = |name: &String| {
            let contenders = || {
                benchmarks.each_ref().map(|side| match side.members.get(name) {
                    Some(benchmark) => Box::new(benchmark.clone()) as Box<dyn Contender>,
                    None => Box::new(Absent),
                })
            };
            let case = selection::case(suite, name, &self.method);
            Comparison { case, repeatable: contenders(), timed: contenders() }
        };
        Ok(names.into_iter().map(compare).collect())
    }
}

/// Those of the commands, and then those of the suites.
fn names_in(settings: &Settings) -> Vec<String> {
    let commands = settings.measurement.command.iter().map(|command| command.name.clone());
    commands.chain(settings.suite.iter().map(|suite| suite.name().to_owned())).collect()
}

/// Whether a word of the command, or of a shell line in it, names a file that only the other side has.
fn lacks_named_file(arguments: &[String], side: &Side, other: &Side) -> bool {
    let in_lines = arguments.iter().filter_map(|argument| shlex::split(argument)).flatten();
    let has = |side: &Side, word: &String| {
        side.redirect(std::slice::from_ref(word)).iter().all(|path| side.tree.directory.join(path).exists())
    };
    arguments.iter().cloned().chain(in_lines).any(|word| has(other, &word) && !has(side, &word))
}

/// `program` is what the side runs for the word `given`.
fn require_program(side: &Side, name: &str, program: &str, given: &str) -> Result<()> {
    let is_there = !program.contains('/') || side.tree.directory.join(program).exists();
    let remedy = "give a --build that makes it, or, if both sides are to share it, add --include for it";
    require(is_there, format_args!("the {name} has no {given}: {remedy}"))
}

/// Stands for a command or a benchmark that only the other side has.
struct Absent;

impl Contender for Absent {
    fn trial(&self) -> Result<Trial, Failure> {
        Err(Failure::Skipped("it lacks or skips the benchmark".to_owned()))
    }

    fn exists(&self) -> bool {
        false
    }
}
