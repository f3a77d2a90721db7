//! The HTTP job as the harness sees it.

use std::sync::Arc;

use itertools::Itertools;

use super::log;
use super::service::Service;
use super::settings::Settings;
use crate::harness::standard::{self, ERRORS};
use crate::harness::{Aggregate, Better, Case, Cell, Comparison, Contender, Experiment, Job, JobKind, Kind, Metric};
use crate::harness::{Metrics, Runner, Sweep, Tape, Unit, Wording, Workload};
use crate::input::Reading;
use crate::settings::{Keys, empty_layer, fields_of, only_one};
use crate::support::error::{Error, Result};
use crate::support::notice::Notify;
use crate::support::secrets::Redactor;
use crate::support::time::Micros;

pub const JOB: JobKind = JobKind { name: "http", settings: empty_layer::<Settings>, metrics, build };

const WORDING: Wording = Wording { title: Some("HTTP"), algo: None, engine: Some("service"), ..Wording::PLAIN };

fn metrics() -> Metrics {
    let errors = Metric::new(ERRORS, ERRORS, Unit::Whole).aggregate(Aggregate::Sum).better(Better::Lower);
    standard::metrics("request", vec![errors.top_level()], Vec::new()).wording(WORDING)
}

struct Services {
    sweep: Sweep<Settings>,
    log: Option<Arc<Tape>>,
}

fn build(workload: &Workload, experiment: Experiment, notify: Notify) -> Result<Box<dyn Job>> {
    workload.refuse_lists(&fields_of::<Reading>().iter().map(|field| field.key).collect_vec())?;
    let grid: Vec<Settings> = workload.expand()?;
    grid.iter().try_for_each(Settings::check)?;
    let first = &grid[0];
    let read = |path| log::read(path, first, first.pacing.load.is_none(), &notify).map(Arc::new);
    let log = first.replaying.replay.as_deref().map(read).transpose()?;
    let mut sweep = Sweep::new(workload, first);
    // A case is named in messages while it runs, before its result has passed any other check for secrets.
    let mut redactor = Redactor::default();
    for settings in grid {
        let mut params = workload.params(&settings);
        params.retain(|key, _| key != "url" && key != "header");
        let url = settings.url.as_deref().map(|url| redactor.url(url));
        let place = url.as_deref().map_or("service", |url| url.trim_start_matches("http://"));
        if let Some((shown, body)) = params.get_mut("body").zip(settings.body.as_deref()) {
            *shown = redactor.body(body).into();
        }
        let load = settings.load(log.as_deref(), experiment == Experiment::Capacity, &mut redactor)?;
        let case = Case { load: Some(load), ..settings.measurement.case(JOB.name, place, params) };
        let commands = settings.measurement.command.iter().cloned().map(Some).collect_vec();
        for command in if commands.is_empty() { vec![None] } else { commands } {
            let case = command.as_ref().map_or(case.clone(), |command| command.case(case.clone()));
            sweep.add(Cell { case, settings: settings.clone(), command }, |_, _| true, |_| 0);
        }
    }
    Ok(Box::new(Services { sweep, log }))
}

impl Job for Services {
    fn workload(&self) -> Keys {
        self.sweep.workload.clone()
    }

    fn groups(&self) -> Vec<Vec<Case>> {
        self.sweep.cases()
    }

    fn prepare(&self, group: usize) -> Result<Vec<Box<dyn Contender>>> {
        self.sweep.groups[group]
            .iter()
            .map(|cell| Ok(Box::new(Service::new(&cell.settings, cell.command.as_ref(), self.log.clone())?) as _))
            .collect()
    }

    fn comparisons(&self, sides: &[Runner; 2], _: Micros) -> Result<Vec<Comparison>> {
        let cells = &self.sweep.groups[0];
        // A comparison is known by its parameters, which leave out the URL, so only the first would be judged.
        let uses_url = sides.iter().filter_map(Runner::command).any(|command| command.send.is_none());
        if uses_url && !cells.iter().map(|cell| &cell.settings.url).all_equal() {
            return Err(only_one("url"));
        }
        let unnamed =
            || Error::invalid("each side is a URL, or a command that starts the service: give --base and --head");
        let compare = |Cell { case, settings, .. }: &Cell<Settings>| {
            let on = |side: &Runner| -> Result<Box<dyn Contender>> {
                Ok(Box::new(Service::new(settings, Some(side.command().ok_or_else(unnamed)?), self.log.clone())?))
            };
            let case =
                Case { kind: Kind::BuiltIn, algo: JOB.name.to_owned(), engine: "service".to_owned(), ..case.clone() };
            Ok(Comparison {
                case,
                repeatable: [on(&sides[0])?, on(&sides[1])?],
                timed: [on(&sides[0])?, on(&sides[1])?],
            })
        };
        cells.iter().unique_by(|cell| cell.case.params.clone()).map(compare).collect()
    }
}
