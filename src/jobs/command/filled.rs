//! The commands of a workload, with each combination of the parameters filled in.

use itertools::Itertools;

use super::params::Params;
use super::program::Method;
use super::settings::Settings;
use crate::harness::{Case, Command, in_shell};
use crate::settings::show_setting;
use crate::support::error::Result;

/// A command with its parameters filled in.
pub struct Filled {
    /// The place of its command among those that were given.
    pub source: usize,
    pub case: Case,
    pub command: Command,
    pub prepare: Option<String>,
}

/// All that a workload's commands run.
pub struct Plan {
    /// The line of the set-up, once for each value of the parameters that it uses.
    pub setups: Vec<String>,
    pub filled: Vec<Filled>,
}

impl Plan {
    pub fn of(method: &Method) -> Result<Self> {
        let Settings { param, setup, prepare, measurement, .. } = &method.settings;
        let texts = measurement.command.iter().flat_map(|command| &command.args).chain(prepare).collect_vec();
        let combinations = Params::combinations(param, &texts)?;
        let setups = setup.iter().flat_map(|line| combinations.iter().map(|params| params.fill(line)));
        Ok(Self { setups: setups.unique().collect(), filled: fill_all(method, &combinations) })
    }
}

/// The command's name with its parameters filled in, and then those that it uses and does not name.
fn case_of(method: &Method, command: &Command, params: &Params) -> Case {
    let prepare = &method.settings.prepare;
    let used = params.used_in(&command.args.iter().chain(prepare).collect_vec());
    let named = params.used_in(&[&command.name]);
    let unnamed = used.iter().filter(|(key, _)| !named.contains_key(*key)).map(show_setting);
    let name = std::iter::once(params.fill(&command.name)).chain(unnamed).join(" ");
    let mut case = method.case(&name, used);
    case.template = (!case.params.is_empty()).then(|| command.name.clone());
    case.min_effect = command.min_effect.map(|effect| effect.0);
    case.shares_program = command.shared_program;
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
