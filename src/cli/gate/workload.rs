//! Gates two implementations of one of our own jobs, at full speed or under a load.

use super::flags::{DEFAULT_TIME, Gate};
use super::sides::{self, is_url};
use super::trees;
use crate::cli::console;
use crate::cli::progress::Bar;
use crate::harness::{
    self, Command, Comparison, Experiment, LoadLayer, MeasurementLayer, Recipe, Results, Runner, Side, Workload,
    is_line, standard,
};
use crate::jobs::{self, http};
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::notice::NoticeBuffer;
use crate::support::time::Micros;
use crate::support::units::require;

const DEFAULT_TIME_UNDER_LOAD: Micros = Micros::seconds(300);
/// Each pair takes two trials, so they are short.
const DEFAULT_TRIAL: Micros = Micros::seconds(2);

fn refuse_unused_flags(gate: &Gate, is_http: bool) -> Result<()> {
    let of_trees = ["timeout", "min_effect", "build", "setup", "include", "benchmarks_from", "shared_program"];
    let allowed: &[&str] = match (gate.has_trees(), is_http) {
        (true, _) => &of_trees,
        (false, true) => &["timeout", "min_effect", "setup"],
        (false, false) => &["timeout", "min_effect"],
    };
    let keeps_nothing = gate.keep && !gate.has_trees();
    match gate.trees.first_given_but(allowed).or(keeps_nothing.then(|| "--keep".to_owned())) {
        Some(flag) if gate.has_trees() => {
            Err(Error::invalid(format!("{flag} is for timing a program, not for a --load")))
        }
        Some(flag) => {
            Err(Error::invalid(format!("{flag} needs a program to run: name it after --, as in `-- ./parse big.json`")))
        }
        None => Ok(()),
    }
}

pub fn load(gate: &Gate) -> Result<Workload> {
    let flags = &gate.experiment.settings;
    let is_http = flags.has("url") || gate.given().into_iter().flatten().any(is_url);
    let default = if is_http {
        "http"
    } else if flags.has("load") {
        "gate-load"
    } else {
        "gate"
    };
    let (mut workload, _) = gate.experiment.workload(default, Vec::new())?;
    refuse_unused_flags(gate, workload.job == http::JOB.name)?;
    let is_short = is_http || workload.replays();
    let has_own_pace = workload.replays() && !workload.pacing().is_some_and(|pacing| pacing.load.is_given());
    if is_short
        && !has_own_pace
        && let Some(pacing) = workload.layer.find_mut::<LoadLayer>()
    {
        pacing.duration.set_default(Some(DEFAULT_TRIAL));
    }
    // With trees, the flag sets each of those up, and only the workload's key is the service's.
    if !gate.has_trees()
        && let Some(service) = workload.layer.find_mut::<http::SettingsLayer>()
        && let Some(line) = gate.trees.settings.settings()?.setup
    {
        service.setup.set(Some(line));
    }
    if let Some(measurement) = workload.layer.find_mut::<MeasurementLayer>() {
        // A gate's sides take the place of the workload's contenders.
        measurement.only_commands.clear();
        let has_own = measurement.command.all().iter().flatten().any(|command| command.min_effect.is_some());
        require(!has_own, "a command's own min_effect is for job = \"command\": use --min-effect")?;
    }
    Ok(workload)
}

pub fn gate(gate: &Gate, workload: &Workload) -> Result<Results> {
    let notices = NoticeBuffer::default();
    let job = (jobs::of(workload).build)(workload, Experiment::Gate, notices.tee(console::notify()))?;
    let has_load = workload.has_load();
    let metrics = if has_load { standard::under_load(&workload.metrics) } else { workload.metrics.clone() };
    let default_time = if has_load { DEFAULT_TIME_UNDER_LOAD } else { DEFAULT_TIME };
    let program_settings = gate.trees.settings.settings()?;
    let max_time = gate.max_time.or(workload.max_time()).unwrap_or(default_time);
    let rules = gate.rules(&metrics, &program_settings, max_time)?;
    let timeout = program_settings.timeout;
    let judge = |comparisons: &[Comparison]| harness::gate(job.workload(), comparisons, &rules, &Bar::new());
    let results = if gate.has_trees() {
        let command = match &gate.program[..] {
            [line] if is_line(line) => Command::of_line(line, line)?,
            arguments => Command::new(&arguments.join(" "), arguments.into()),
        };
        let runner = |side: &Side| {
            let placed = Command { args: side.redirect(&command.args), placement: side.placement(), ..command.clone() };
            Runner::Command(placed.into())
        };
        let recipe = Recipe { inputs: workload.files(), ..program_settings.recipe() };
        let judge = |comparisons: &[Comparison], _: [&Side; 2]| judge(comparisons);
        trees::gate(gate, &recipe, |_, _| recipe.clone(), |sides| job.comparisons(&sides.map(runner), timeout), judge)?
    } else {
        let folder = files::temporary_folder()?;
        workload.refuse_lists(&["command"])?;
        let commands = workload.measurement().and_then(|measurement| measurement.command.first());
        let sides = sides::pair(gate, commands.map_or(&[], Vec::as_slice), folder.path())?;
        let comparisons = job.comparisons(&sides.each_ref().map(|side| side.runner.clone()), timeout)?;
        trees::with_revisions(judge(&comparisons)?, sides.map(|side| side.revision))
    };
    Ok(Results { notices: notices.take(), ..results })
}
