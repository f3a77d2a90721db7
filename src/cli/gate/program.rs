//! Gates the time of the user's commands, and of the benchmarks in their suites.

use std::path::{Path, PathBuf};

use super::flags::{DEFAULT_TIME, Gate};
use super::trees;
use crate::cli::progress::Bar;
use crate::cli::{console, stored};
use crate::harness::{self, Comparison, Results, Side, Tree, Workload};
use crate::jobs::command::{self, PROJECT_FILE, Program, SettingsLayer, WorkloadFile};
use crate::support::error::{Error, Result};
use crate::support::notice::NoticeBuffer;
use crate::support::time::Micros;

/// With many commands or benchmarks, the default time is this much for each.
const TIME_FOR_EACH: Micros = Micros::seconds(30);

/// The workload of commands that was named. If nothing else says what to run, it is the project's.
pub fn file(gate: &Gate) -> Result<Option<PathBuf>> {
    let Some(source) = gate.experiment.source() else {
        let is_for_own_job = gate.experiment.first_given().is_some() || gate.build_cache.is_some();
        return Ok(if is_for_own_job || !gate.program.is_empty() { None } else { WorkloadFile::find() });
    };
    let path = Path::new(source);
    let may_be_of_commands = path.is_file() && !stored::is_result_file(path);
    let is_of_commands =
        path.ends_with(PROJECT_FILE) || (may_be_of_commands && stored::workload(source)?.job == command::JOB.name);
    Ok(is_of_commands.then(|| path.to_owned()))
}

pub fn flags(gate: &Gate) -> Result<SettingsLayer> {
    let workload = gate.experiment.source().filter(|_| gate.file.is_none()).map(|name| format!("the workload {name}"));
    if let Some(flag) = workload.or(gate.experiment.first_given()) {
        return Err(Error::invalid(format!("{flag} is for wordstorm's own jobs, not for timing a program or a suite")));
    }
    let mut layer = gate.trees.layer(Vec::new(), &gate.program)?;
    if gate.max_time.is_some() {
        layer.measurement.max_time.set(gate.max_time);
    }
    // A time that is given here also takes the place of a file's number of pairs.
    if gate.max_time.is_some() || gate.repetitions.is_some() {
        layer.measurement.repetitions.set(gate.repetitions);
    }
    Ok(layer)
}

pub fn gate(gate: &Gate, workload: &Workload, file: Option<WorkloadFile>) -> Result<Results> {
    let program = Program::new(workload, file, &console::notify())?;
    let metrics = program.metrics()?;
    // A wrong limit in the file is refused before any side is built.
    gate.rules(&metrics, program.settings(), Micros::ZERO)?;
    let notices = NoticeBuffer::default();
    let notify = notices.tee(console::notify());
    let recipe_of = |place: usize, tree: &Tree| {
        if let Some(difference) = program.difference_in(place, tree) {
            notify(difference);
        }
        program.recipe_of(tree)
    };
    let judge = |comparisons: &[Comparison], sides: [&Side; 2]| {
        let default_time = DEFAULT_TIME.max(Micros(TIME_FOR_EACH.0 * comparisons.len() as i64));
        let rules = gate.rules(&metrics, program.settings(), workload.max_time().unwrap_or(default_time))?;
        let mut results = harness::gate(program.workload(), comparisons, &rules, &Bar::new())?;
        program.explain(&mut results, comparisons, sides, &Bar::new());
        Ok(results)
    };
    let mut results = trees::gate(gate, &program.recipe(), recipe_of, |sides| program.comparisons(sides, None), judge)?;
    results.notices.iter().for_each(|notice| console::say(notice));
    results.notices.extend(notices.take());
    Ok(results)
}
