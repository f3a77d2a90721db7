//! One command, or one set of criterion benchmarks, in the trees of two sides.

use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;
use tempfile::TempDir;

use super::criterion::{self, Benchmark};
use super::metrics::metrics;
use super::program::{Method, Session, Timed};
use super::same_output::ExpectedOutput;
use crate::harness::{Comparison, Contender, Failure, Keys, Metric, Metrics, Tree, Trial, Workload, in_shell, keys_of};
use crate::support::error::{Context, Error, Result};
use crate::support::notice::Notify;
use crate::support::units::require;

/// The names by which `--only` knows the metrics that every command has.
const SHORT_NAMES: [&str; 3] = ["wall", "cpu", "memory"];

pub struct Program(Rc<Method>);

/// A tree that has been built and set up. Its processes end before its files are removed.
pub struct Side {
    benchmarks: IndexMap<String, Benchmark>,
    session: Rc<Session>,
    pub tree: Tree,
    _log: TempDir,
}

impl Program {
    pub fn new(workload: &Workload, notify: &Notify) -> Result<Self> {
        let program = Self(Rc::new(Method::new(workload.single()?, notify)?));
        program.metrics().map(|_| program)
    }

    pub fn workload(&self) -> Keys {
        keys_of(&self.0.settings)
    }

    /// Those that are not to be judged are still recorded.
    pub fn metrics(&self) -> Result<Metrics> {
        let (settings, mut all, usual) = (&self.0.settings, self.0.metrics(), metrics().declared);
        if settings.criterion.is_some() {
            return Ok(criterion::metrics());
        }
        let place_in_usual = |metric: &Metric| usual.iter().position(|usual| usual.key == metric.key);
        let name =
            |metric: &Metric| place_in_usual(metric).map_or(metric.name.clone(), |place| SHORT_NAMES[place].into());
        let names = all.declared.iter().map(name).collect_vec();
        if let Some(unknown) = settings.only.iter().find(|only| !names.contains(only)) {
            return Err(Error::invalid(format!("--only {unknown}: the metrics are {}", names.join(", "))));
        }
        for (metric, name) in all.declared.iter_mut().zip(names) {
            // Time cannot be judged as finely as instructions are.
            let is_judged = match settings.only.is_empty() {
                true => !settings.instructions || place_in_usual(metric).is_none(),
                false => settings.only.contains(&name),
            };
            metric.gated.take_if(|_| !is_judged);
        }
        Ok(all)
    }

    /// The error of a side that does not build is [`Error::Invalid`].
    pub fn build(&self, tree: Tree) -> Result<Side> {
        let (settings, log) = (&self.0.settings, tempfile::tempdir().context("a temporary folder")?);
        require(tree.directory.is_dir(), "it does not have the current folder")?;
        if let Some(line) = &settings.build {
            tree.build(line, in_shell(line), log.path())?;
        }
        let session = Session::new(&self.0)?;
        if let Some(line) = &settings.setup {
            session.set_up(line, &tree.place(session.untimed(line)))?;
        }
        for program in settings.measurement.command.iter().map(|command| &command.args[0]) {
            let remedy = "give a --build that makes it, or the full path of a file that is not in the repository";
            let is_there = !program.contains('/') || tree.directory.join(program).exists();
            require(is_there, format_args!("it has no {program}: {remedy}"))?;
        }
        let benchmarks =
            settings.criterion.as_ref().map(|filter| criterion::benchmarks(&tree, filter, &session, log.path()));
        Ok(Side { benchmarks: benchmarks.transpose()?.unwrap_or_default(), session, tree, _log: log })
    }

    /// The base comes first. A first run of each side is not counted, and so is its warm-up.
    pub fn comparisons(&self, sides: [&Side; 2]) -> Result<Vec<Comparison>> {
        let Some(command) = self.0.settings.measurement.command.first() else { return self.of_benchmarks(sides) };
        let expected = self.0.settings.same_output.then(|| Rc::new(ExpectedOutput::new("the base".to_owned())));
        let timed = |place: usize| -> Result<Box<dyn Contender>> {
            let Side { session, tree, .. } = sides[place];
            Ok(Box::new(Timed {
                session: session.clone(),
                name: command.name.clone(),
                invocation: tree.place(session.timed(command.args.clone())?),
                prepare: self.0.settings.prepare.as_ref().map(|line| (line.clone(), tree.place(session.untimed(line)))),
                expected: expected.clone(),
                is_source: place == 0,
            }))
        };
        let case = self.0.case(&command.name, Keys::new());
        Ok(vec![Comparison { case, repeatable: [timed(0)?, timed(1)?], timed: [timed(0)?, timed(1)?] }])
    }

    fn of_benchmarks(&self, sides: [&Side; 2]) -> Result<Vec<Comparison>> {
        let names = sides.iter().rev().flat_map(|side| side.benchmarks.keys()).unique().collect_vec();
        require(!names.is_empty(), "neither side has a criterion benchmark that matches: see `cargo bench -- --list`")?;
        let compare = |name: &String| {
            let contender = |side: &Side| match side.benchmarks.get(name) {
                Some(benchmark) => Box::new(benchmark.clone()) as Box<dyn Contender>,
                None => Box::new(Absent),
            };
            Comparison {
                case: self.0.case(name, Keys::new()),
                repeatable: sides.map(contender),
                timed: sides.map(contender),
            }
        };
        Ok(names.into_iter().map(compare).collect())
    }
}

/// Stands for a benchmark that only the other side has.
struct Absent;

impl Contender for Absent {
    fn trial(&self) -> Result<Trial, Failure> {
        Err(Failure::Skipped("no benchmark has that name".to_owned()))
    }
}
