//! The stream job as the harness sees it.

use std::sync::Arc;

use itertools::Itertools;

use super::check::{NOT_CHECKED, ROWS};
use super::records::Records;
use super::replay::Setup;
use super::settings::Settings;
use crate::harness::{Case, Cell, Command, Comparison, Contender, Driver, Drivers, Experiment, Job, JobKind, Metric};
use crate::harness::{Metrics, Runner, Sweep, Unit, Wording, Workload, standard};
use crate::input::Reading;
use crate::settings::{Keys, empty_layer, fields_of, show_value};
use crate::support::error::{Error, Result};
use crate::support::notice::Notify;
use crate::support::time::Micros;
use crate::support::units::{Rate, require};

pub const JOB: JobKind = JobKind { name: "stream", settings: empty_layer::<Settings>, metrics, build };

const FIRST_LOAD_OF_SEARCH: Rate = Rate::per_second(10_000);

const WORDING: Wording = Wording { title: Some("Replay"), algo: None, subject, ..Wording::PLAIN };

fn subject(workload: &Keys) -> Vec<String> {
    let file = workload.get("replay").map(|file| format!("The records of {}.", show_value(file)));
    let reference = workload.get("reference").map(|line| format!("The rows are checked against {}.", show_value(line)));
    file.into_iter().chain(reference).collect()
}

fn metrics() -> Metrics {
    standard::metrics("event", vec![Metric::new(ROWS, ROWS, Unit::Count)], standard::of_faults()).wording(WORDING)
}

struct Streams {
    sweep: Sweep<Settings>,
    records: Arc<Records>,
}

fn build(workload: &Workload, experiment: Experiment, notify: Notify) -> Result<Box<dyn Job>> {
    workload.refuse_lists(&fields_of::<Reading>().iter().map(|field| field.key).collect_vec())?;
    let is_search = experiment == Experiment::Capacity;
    let mut grid: Vec<Settings> = workload.expand()?;
    for settings in &mut grid {
        settings.check()?;
        if is_search && settings.replaying.speed.is_none() {
            settings.pacing.load.get_or_insert(FIRST_LOAD_OF_SEARCH);
        }
    }
    let first = &grid[0];
    let has_system = experiment == Experiment::Gate || !first.measurement.command.is_empty();
    require(has_system, "--replay needs a system to send to: give a --command, or a --url")?;
    let path = first.replaying.replay.as_ref().ok_or_else(|| Error::invalid("give a file to --replay"))?;
    let records = Records::read(path, first, first.pacing.load.is_none(), &notify)?;
    if first.reference.is_none() && experiment != Experiment::Run {
        notify(NOT_CHECKED.to_owned());
    }

    let mut sweep = Sweep::new(workload, first);
    for settings in &grid {
        let load = settings.replaying.load(&settings.pacing, settings.seed, &records.tape, is_search)?;
        let case =
            Case { load: Some(load), ..settings.measurement.case(JOB.name, "replay", workload.params(settings)) };
        let commands = settings.measurement.command.iter().filter(|_| experiment != Experiment::Gate);
        for command in commands.cloned().map(Some).pad_using(1, |_| None) {
            let case = command.as_ref().map_or(case.clone(), |command| command.case(case.clone()));
            let case = Case { is_exact: case.is_exact && settings.reference.is_some(), ..case };
            sweep.add(Cell { case, settings: settings.clone(), command }, |_, _| true, |_| 0);
        }
    }
    Ok(Box::new(Streams { sweep, records: records.into() }))
}

impl Streams {
    fn setup(&self, settings: &Settings) -> Result<Setup> {
        let reference = settings.reference.as_ref().map(|line| Command::of_line("the reference", line)).transpose()?;
        Ok(Setup { settings: settings.clone(), records: self.records.clone(), reference })
    }
}

impl Job for Streams {
    fn workload(&self) -> Keys {
        self.sweep.workload.clone()
    }

    fn groups(&self) -> Vec<Vec<Case>> {
        self.sweep.cases()
    }

    fn prepare(&self, group: usize) -> Result<Vec<Box<dyn Contender>>> {
        let contender =
            |cell: &Cell<Settings>| Ok(Driver::new(cell.command.as_ref(), false)?.paced(self.setup(&cell.settings)?));
        self.sweep.groups[group].iter().map(contender).collect()
    }

    fn comparisons(&self, sides: &[Runner; 2], timeout: Micros) -> Result<Vec<Comparison>> {
        let are_commands = sides.iter().all(|side| side.command().is_some());
        require(are_commands, "each side of a replay is a command: give --base and --head, or a program after --")?;
        let drivers = Drivers::of_sides(sides, timeout);
        let compare = |Cell { case, settings, .. }: &Cell<Settings>| {
            let setup = self.setup(settings)?;
            Ok(Comparison { case: case.clone(), repeatable: drivers.paced(&setup), timed: drivers.paced(&setup) })
        };
        self.sweep.groups[0].iter().map(compare).collect()
    }
}
