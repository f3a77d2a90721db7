//! The pattern job as the harness sees it.

use std::sync::Arc;

use itertools::Itertools;

use super::batch::Setup;
use super::engine::HELD;
use super::expected::{Expected, MATCHES};
use super::settings::Settings;
use crate::harness::{Case, Cell, Comparison, Contender, Driver, Drivers, Experiment, Job, JobKind, Metric};
use crate::harness::{Metrics, Runner, Sweep, Unit, Wording, Workload, standard};
use crate::jobs::pattern::evaluate::Engine;
use crate::settings::{Keys, empty_layer, show_value};
use crate::support::error::Result;
use crate::support::notice::Notify;
use crate::support::time::Micros;
use crate::support::units::require;

pub const JOB: JobKind = JobKind { name: "pattern", settings: empty_layer::<Settings>, metrics, build };

const NO_MATCH: &str = "the pattern has no match in these events, so there is no answer to check";

const WORDING: Wording = Wording {
    title: Some("Event pattern"),
    algo: None,
    settings: &[("max_partial", "limit on partial matches")],
    subject: |workload| {
        Vec::from_iter(workload.get("pattern").map(|text| show_value(text).split_whitespace().join(" ")))
    },
    other_question: |engine| (engine == Engine::Count.name()).then_some("one match for each event that ends any"),
    facts: &[" events, "],
    ..Wording::PLAIN
};

fn metrics() -> Metrics {
    let output = [MATCHES, HELD].map(|key| Metric::new(key, key, Unit::Count)).into();
    let mut quality = standard::of_faults();
    quality.push(standard::claimed_memory());
    standard::metrics("event", output, quality).choices(&["max_partial"]).wording(WORDING)
}

struct Patterns {
    /// The cases of a group have the same stream and the same pattern.
    sweep: Sweep<Settings>,
    notify: Notify,
}

fn build(workload: &Workload, _: Experiment, notify: Notify) -> Result<Box<dyn Job>> {
    let grid: Vec<_> = workload.expand::<Settings>()?.iter().map(Settings::combinations).flatten_ok().try_collect()?;
    grid.iter().try_for_each(|(settings, _)| settings.check())?;
    let ours = grid.iter().filter(|(settings, _)| settings.measurement.runs_ours()).map(|cell| (cell, None));
    let commands =
        grid.iter().flat_map(|cell| cell.0.measurement.command.iter().map(move |command| (cell, Some(command))));
    let input = |settings: &Settings| {
        (settings.source().text, settings.parameters(), settings.input.clone(), settings.sensors())
    };
    let mut sweep = Sweep::new(workload, &grid[0].0);
    for ((settings, swept), command) in ours.chain(commands) {
        let params = workload.params(settings).into_iter().chain(swept.clone()).collect();
        let case = settings.measurement.case(JOB.name, settings.engine().name(), params);
        let case = Case { threads: Some(settings.threads.0), load: settings.load(), ..case };
        let case = match command {
            Some(command) => command.case(case),
            None => case,
        };
        let cell = Cell { case, settings: settings.clone(), command: command.cloned() };
        sweep.add(cell, |first, new| input(first) == input(new), |_| 0);
    }
    Ok(Box::new(Patterns { sweep, notify }))
}

fn contender(cell: &Cell<Settings>, expected: Arc<Expected>) -> Result<Box<dyn Contender>> {
    let command = cell.command.as_ref();
    let measurement = &cell.settings.measurement;
    let setup = Setup { settings: cell.settings.clone(), expected };
    match cell.case.load {
        Some(_) => Ok(Driver::new(command, measurement.whole_process)?.paced(setup)),
        None => Driver::new(command, measurement.times_processes())?.batch(setup),
    }
}

impl Job for Patterns {
    fn workload(&self) -> Keys {
        self.sweep.workload.clone()
    }

    fn groups(&self) -> Vec<Vec<Case>> {
        self.sweep.cases()
    }

    fn prepare(&self, group: usize) -> Result<Vec<Box<dyn Contender>>> {
        let cells = &self.sweep.groups[group];
        let expected = Arc::new(Expected::new(cells, &self.notify)?);
        if expected.matches.is_empty() {
            // A program that does nothing would be right, and the fastest.
            require(cells.iter().all(|cell| cell.command.is_none()), NO_MATCH)?;
            (self.notify)(NO_MATCH.to_owned());
        }
        cells.iter().map(|cell| contender(cell, expected.clone())).collect()
    }

    fn comparisons(&self, sides: &[Runner; 2], timeout: Micros) -> Result<Vec<Comparison>> {
        let drivers = Drivers::of_sides(sides, timeout);
        let mut comparisons = Vec::new();
        for cells in &self.sweep.groups {
            let expected = Arc::new(Expected::new(cells, &self.notify)?);
            require(!expected.matches.is_empty(), NO_MATCH)?;
            for Cell { case, settings, .. } in cells.iter().filter(|cell| cell.command.is_none()) {
                let setup = Setup { settings: settings.clone(), expected: expected.clone() };
                let on_both = || if case.load.is_some() { Ok(drivers.paced(&setup)) } else { drivers.batch(&setup) };
                comparisons.push(Comparison { case: case.clone(), repeatable: on_both()?, timed: on_both()? });
            }
        }
        Ok(comparisons)
    }
}
