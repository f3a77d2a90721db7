//! Several commands side by side, as the harness sees them.

use std::rc::Rc;

use super::filled::{Filled, Plan};
use super::metrics::metrics;
use super::program::{Method, Timed};
use super::same_output::ExpectedOutput;
use super::selection;
use super::settings::{JOB_NAME, Settings};
use super::suites::Place;
use crate::harness::{Adaptive, Case, Contender, Experiment, Job, JobKind, Member, Metrics, Session, Workload};
use crate::settings::{Keys, empty_layer, keys_of};
use crate::support::error::Result;
use crate::support::notice::Notify;
use crate::support::units::{Count, require};

pub const JOB: JobKind = JobKind { name: JOB_NAME, settings: empty_layer::<Settings>, metrics, build };

/// The fewest rounds that give a ratio an interval.
const MIN_ROUNDS: u64 = 6;
const MAX_ROUNDS: u64 = 1000;

struct Commands {
    method: Rc<Method>,
    plan: Plan,
    /// A suite tells its benchmarks only once it is set up. Without one, the set-up waits for [`Job::prepare`].
    session: Option<Rc<Session>>,
    benchmarks: Vec<(Case, Member)>,
}

/// `repetitions` are the case's own.
fn with_rounds(mut case: Case, repetitions: Option<Count>, settings: &Settings) -> Case {
    let Settings { warmup, measurement, .. } = settings;
    case.adaptive = Adaptive { warmups: warmup.0, max_repetitions: 0 };
    if let Some(repetitions) = repetitions.or(measurement.repetitions) {
        case.repetitions = repetitions.0.max(1);
    } else {
        // A time that the user gives is kept to, even if too few rounds fit in it.
        case.repetitions = if measurement.max_time.is_some() { 1 } else { MIN_ROUNDS };
        case.adaptive.max_repetitions = MAX_ROUNDS;
    }
    case
}

fn build(workload: &Workload, _: Experiment, notify: Notify) -> Result<Box<dyn Job>> {
    let method = Rc::new(Method::new(workload.single()?, &notify)?);
    let Settings { build, include, benchmarks_from, shared_program, only, explain, .. } = &method.settings;
    let makes_sides = build.is_some() || !include.is_empty() || !benchmarks_from.is_empty();
    require(
        !makes_sides && !*shared_program && only.is_empty() && !*explain,
        "build, include, benchmarks_from, shared_program, explain and only are for `wordstorm gate`, with its --base",
    )?;
    let plan = Plan::of(&method)?;
    let mut commands = Commands { method, plan, session: None, benchmarks: Vec::new() };
    commands.find_benchmarks()?;
    Ok(Box::new(commands))
}

impl Commands {
    fn set_up(&self) -> Result<Rc<Session>> {
        let session = Rc::new(Session::new()?);
        for line in &self.plan.setups {
            session.set_up(line, &session.untimed(line, self.method.settings.timeout))?;
        }
        Ok(session)
    }

    fn find_benchmarks(&mut self) -> Result<()> {
        let suites = &self.method.settings.suite;
        if suites.is_empty() {
            return Ok(());
        }
        let session = self.set_up()?;
        for suite in suites {
            let found = selection::benchmarks(suite, Place::Here(&session), &self.method)?.members;
            require(!found.is_empty(), format_args!("there is no {}", suite.wanted()))?;
            let with_case = |(name, member): (String, Member)| (selection::case(suite, &name, &self.method), member);
            self.benchmarks.extend(found.into_iter().map(with_case));
        }
        self.session = Some(session);
        selection::require_distinct(&self.groups()[0])
    }
}

impl Job for Commands {
    fn workload(&self) -> Keys {
        keys_of(&self.method.settings)
    }

    fn metrics(&self, _: &Metrics) -> Metrics {
        selection::metrics(self.method.metrics(), &self.method.settings)
    }

    fn groups(&self) -> Vec<Vec<Case>> {
        let commands = self.plan.filled.iter().map(|filled| (&filled.case, filled.command.repetitions));
        let all = commands.chain(self.benchmarks.iter().map(|(case, _)| (case, None)));
        vec![all.map(|(case, repetitions)| with_rounds(case.clone(), repetitions, &self.method.settings)).collect()]
    }

    fn prepare(&self, _: usize) -> Result<Vec<Box<dyn Contender>>> {
        let session = self.session.clone().map_or_else(|| self.set_up(), Ok)?;
        let untimed = |line: &str| session.untimed(line, self.method.settings.timeout);
        let mut all = Vec::<Timed>::new();
        for Filled { case, command, prepare, .. } in &self.plan.filled {
            let expected = match case.baseline {
                Some(baseline) => all[baseline].expected.clone(),
                None => self.method.settings.same_output.then(|| Rc::new(ExpectedOutput::new(case.label()))),
            };
            let mut invocation = self.method.invocation(&session, command.args.clone())?;
            invocation.timeout = command.timeout.unwrap_or(invocation.timeout);
            all.push(Timed {
                pipefail_run: None,
                method: self.method.clone(),
                session: session.clone(),
                name: case.label(),
                invocation,
                prepare: prepare.as_ref().map(|line| (line.clone(), untimed(line))),
                expected,
                is_source: case.baseline.is_none(),
            });
        }
        let benchmarks = self.benchmarks.iter().map(|(_, member)| Box::new(member.clone()) as Box<dyn Contender>);
        Ok(all.into_iter().map(Timed::contender).chain(benchmarks).collect())
    }
}
