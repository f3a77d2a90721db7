//! Several commands side by side, as the harness sees them.

use std::rc::Rc;

use itertools::Itertools;

use super::metrics::metrics;
use super::params::Params;
use super::program::{Method, Timed};
use super::same_output::ExpectedOutput;
use super::settings::Settings;
use crate::harness::in_shell;
use crate::harness::{Adaptive, Case, Command, Contender, Experiment, Job, JobKind, Metrics, Session, Workload};
use crate::settings::{Keys, empty_layer, keys_of, show_setting};
use crate::support::error::Result;
use crate::support::notice::Notify;
use crate::support::units::require;

pub const JOB: JobKind = JobKind { name: "command", settings: empty_layer::<Settings>, metrics, build };

/// The fewest rounds that give a ratio an interval.
const MIN_ROUNDS: u64 = 6;
const MAX_ROUNDS: u64 = 1000;

/// A command with its parameters filled in.
struct Filled {
    /// The place of its command among those that were given.
    source: usize,
    case: Case,
    command: Command,
    prepare: Option<String>,
}

struct Commands {
    method: Rc<Method>,
    setups: Vec<String>,
    filled: Vec<Filled>,
}

/// The command's name with its parameters filled in, and then those that it uses and does not name.
fn case_of(method: &Method, command: &Command, params: &Params) -> Case {
    let Settings { prepare, warmup, measurement, .. } = &method.settings;
    let used = params.used_in(&command.args.iter().chain(prepare).collect_vec());
    let named = params.used_in(&[&command.name]);
    let unnamed = used.iter().filter(|(key, _)| !named.contains_key(*key)).map(show_setting);
    let name = std::iter::once(params.fill(&command.name)).chain(unnamed).join(" ");
    let mut case = method.case(&name, used);
    case.template = (!case.params.is_empty()).then(|| command.name.clone());
    case.adaptive = Adaptive { warmups: warmup.0, max_repetitions: 0 };
    if let Some(repetitions) = command.repetitions.or(measurement.repetitions) {
        case.repetitions = repetitions.0.max(1);
    } else {
        // A time that the user gives is kept to, even if too few rounds fit in it.
        case.repetitions = if measurement.max_time.is_some() { 1 } else { MIN_ROUNDS };
        case.adaptive.max_repetitions = MAX_ROUNDS;
    }
    case
}

fn fill(method: &Method, source: usize, params: &Params) -> Filled {
    let commands = &method.settings.measurement.command;
    let command = &commands[source];
    let mut case = case_of(method, command, params);
    // The same line may be given twice, to see the noise.
    let earlier = commands[..source].iter().filter(|other| other.name == command.name).count();
    if earlier > 0 {
        for name in case.name.iter_mut().chain(&mut case.template) {
            *name += &format!(" ({})", earlier + 1);
        }
    }
    let mut args = command.args.iter().map(|argument| params.fill(argument)).collect_vec();
    if command.shell {
        args = in_shell(&args.join(" "));
    }
    let prepare = method.settings.prepare.as_ref().map(|line| params.fill(line));
    Filled { source, case, command: Command { args, shell: false, ..command.clone() }, prepare }
}

/// Each command with each combination, but only once if it does not use the parameters in which they differ.
fn fill_all(method: &Method, combinations: &[Params]) -> Vec<Filled> {
    let commands = method.settings.measurement.command.len();
    let mut all = Vec::<Filled>::new();
    for params in combinations {
        // Several commands are compared with the first that has the same values. One alone is compared across them.
        let mut baseline = (commands == 1 && !all.is_empty()).then_some(0);
        for source in 0..commands {
            let mut new = fill(method, source, params);
            new.case.baseline = baseline;
            let known = all.iter().position(|known| known.source == source && known.case.params == new.case.params);
            let place = known.unwrap_or(all.len());
            if known.is_none() {
                all.push(new);
            }
            baseline = baseline.or(Some(place));
        }
    }
    all
}

fn build(workload: &Workload, _: Experiment, notify: Notify) -> Result<Box<dyn Job>> {
    let method = Method::new(workload.single()?, &notify)?;
    let Settings { param, setup, prepare, build, include, shared_program, criterion, only, measurement, .. } =
        &method.settings;
    let is_for_gates =
        build.is_some() || !include.is_empty() || *shared_program || criterion.is_some() || !only.is_empty();
    require(
        !is_for_gates,
        "build, include, shared_program, criterion and only are for `wordstorm gate`, with its --base",
    )?;
    let commands = &measurement.command;
    require(!commands.is_empty(), "there is no command to time")?;
    let texts = commands.iter().flat_map(|command| &command.args).chain(prepare).collect_vec();
    let combinations = Params::combinations(param, &texts)?;

    let filled = fill_all(&method, &combinations);
    let setups = setup.iter().flat_map(|line| combinations.iter().map(|params| params.fill(line))).unique().collect();
    Ok(Box::new(Commands { method: Rc::new(method), setups, filled }))
}

impl Job for Commands {
    fn workload(&self) -> Keys {
        keys_of(&self.method.settings)
    }

    fn metrics(&self, _: &Metrics) -> Metrics {
        self.method.metrics()
    }

    fn groups(&self) -> Vec<Vec<Case>> {
        vec![self.filled.iter().map(|filled| filled.case.clone()).collect()]
    }

    fn prepare(&self, _: usize) -> Result<Vec<Box<dyn Contender>>> {
        let session = Rc::new(Session::new()?);
        let untimed = |line: &str| session.untimed(line, self.method.settings.timeout);
        for line in &self.setups {
            session.set_up(line, &untimed(line))?;
        }
        let mut all = Vec::<Timed>::new();
        for Filled { case, command, prepare, .. } in &self.filled {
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
        Ok(all.into_iter().map(Timed::contender).collect())
    }
}
