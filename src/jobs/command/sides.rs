//! One command, or one set of criterion benchmarks, in the trees of two sides.

use std::rc::Rc;

use itertools::Itertools;

use super::metrics::metrics;
use super::program::{Method, Timed, with_pipefail};
use super::same_output::ExpectedOutput;
use super::suites::{self, Framework, Place, Suite};
use crate::harness::{Comparison, Contender, Failure, Metric, Metrics, Recipe, SIDES, Side, Trial, Workload};
use crate::settings::{Keys, keys_of};
use crate::support::error::{Error, Result};
use crate::support::notice::Notify;
use crate::support::units::require;

/// The names by which `--only` knows the metrics that every command has.
const SHORT_NAMES: [&str; 3] = ["wall", "cpu", "memory"];

pub struct Program(Rc<Method>);

impl Program {
    pub fn new(workload: &Workload, notify: &Notify) -> Result<Self> {
        let program = Self(Rc::new(Method::new(workload.single()?, notify)?));
        // This refuses a wrong --only before any side is built.
        program.metrics()?;
        Ok(program)
    }

    pub fn workload(&self) -> Keys {
        keys_of(&self.0.settings)
    }

    /// Those that are not to be judged are still recorded.
    pub fn metrics(&self) -> Result<Metrics> {
        let settings = &self.0.settings;
        if settings.criterion.is_some() {
            return Ok(suites::metrics());
        }
        let mut all = self.0.metrics();
        let usual = metrics().declared;
        let place_in_usual = |metric: &Metric| usual.iter().position(|usual| usual.key == metric.key);
        let name =
            |metric: &Metric| place_in_usual(metric).map_or(metric.name.clone(), |place| SHORT_NAMES[place].into());
        let names = all.declared.iter().map(name).collect_vec();
        if let Some(unknown) = settings.only.iter().find(|only| !names.contains(only)) {
            return Err(Error::invalid(format!("--only {unknown}: the metrics are {}", names.join(", "))));
        }
        for (metric, name) in all.declared.iter_mut().zip(names) {
            let is_judged = if settings.only.is_empty() {
                // Time cannot be judged as finely as instructions are.
                !settings.instructions || place_in_usual(metric).is_none()
            } else {
                settings.only.contains(&name)
            };
            if !is_judged {
                metric.gated = None;
            }
        }
        Ok(all)
    }

    pub fn recipe(&self) -> Recipe {
        self.0.settings.recipe()
    }

    /// The base comes first. The `repeatable` run of each side is not timed, and so serves as its warm-up.
    pub fn comparisons(&self, sides: [&Side; 2]) -> Result<Vec<Comparison>> {
        let settings = &self.0.settings;
        let Some(command) = settings.measurement.command.first() else { return self.of_benchmarks(sides) };
        let expected = settings.same_output.then(|| Rc::new(ExpectedOutput::new("the base".to_owned())));
        let timed = |place: usize, is_warm_up: bool| -> Result<Box<dyn Contender>> {
            let side = sides[place];
            let untimed = |line: &String| (line.clone(), side.place(side.session.untimed(line, settings.timeout)));
            let invocation = side.place(self.0.invocation(&side.session, command.args.clone())?);
            // --prepare may make the program.
            if settings.prepare.is_none() {
                require_program(side, SIDES[place], &invocation.arguments[0], &command.args[0])?;
            }
            let timed = Timed {
                method: self.0.clone(),
                session: side.session.clone(),
                name: command.name.clone(),
                pipefail_run: with_pipefail(&invocation).filter(|_| is_warm_up),
                invocation,
                prepare: settings.prepare.as_ref().map(untimed),
                expected: expected.clone(),
                is_source: place == 0,
            };
            Ok(timed.contender())
        };
        let case = self.0.case(&command.name, Keys::new());
        Ok(vec![Comparison {
            case,
            repeatable: [timed(0, true)?, timed(1, true)?],
            timed: [timed(0, false)?, timed(1, false)?],
        }])
    }

    fn of_benchmarks(&self, sides: [&Side; 2]) -> Result<Vec<Comparison>> {
        let filter = self.0.settings.criterion.clone().unwrap_or_default();
        let suite = Suite { framework: Framework::Criterion, filter, command: Vec::new() };
        let build = |place: usize| {
            let does_not_build = |why| format!("the {} does not build: {why}", SIDES[place]);
            suites::benchmarks(&suite, Place::Side(sides[place]), &self.0)
                .map_err(|error| error.reworded(does_not_build))
        };
        let benchmarks = [build(0)?, build(1)?];
        let names = benchmarks.iter().rev().flat_map(|side| side.keys()).unique().collect_vec();
        require(!names.is_empty(), "neither side has a criterion benchmark that matches: see `cargo bench -- --list`")?;
        let compare = |name: &String| {
            let contenders = || {
                benchmarks.each_ref().map(|side| match side.get(name) {
                    Some(benchmark) => Box::new(benchmark.clone()) as Box<dyn Contender>,
                    None => Box::new(Absent),
                })
            };
            Comparison { case: self.0.case(name, Keys::new()), repeatable: contenders(), timed: contenders() }
        };
        Ok(names.into_iter().map(compare).collect())
    }
}

/// `program` is what the side runs for the word `given`.
fn require_program(side: &Side, name: &str, program: &str, given: &str) -> Result<()> {
    let is_there = !program.contains('/') || side.tree.directory.join(program).exists();
    let remedy = "give a --build that makes it, or, if both sides are to share it, add --include for it";
    require(is_there, format_args!("the {name} has no {given}: {remedy}"))
}

/// Stands for a benchmark that only the other side has.
struct Absent;

impl Contender for Absent {
    fn trial(&self) -> Result<Trial, Failure> {
        Err(Failure::Skipped("no benchmark has that name".to_owned()))
    }

    fn exists(&self) -> bool {
        false
    }
}
