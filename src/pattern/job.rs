//! The pattern job as the harness sees it.

use std::rc::Rc;

use itertools::Itertools;

use super::Settings;
use super::contender::{InMemory, Outside, Truth};
use crate::error::{Error, Result};
use crate::harness::{Command, Contender, DEFAULT_TIMEOUT, Duel, Entrant, Heat, Job, Runner};
use crate::notice::Notify;
use crate::time::Span;
use crate::workload::{Keys, Workload, keys_of};

type Cell = (Entrant, Settings, Option<Command>);

pub struct Patterns {
    workload: Keys,
    /// Each has one stream and one pattern.
    heats: Vec<Vec<Cell>>,
    notify: Notify,
}

impl Patterns {
    pub fn new(workload: &Workload, notify: Notify) -> Result<Self> {
        let (grid, swept) = (workload.cells::<Settings>()?, workload.swept::<Settings>());
        grid.iter().try_for_each(Settings::check)?;
        let cell = |settings: &Settings, command: Option<&Command>| {
            let mut params = keys_of(settings);
            params.retain(|key, _| swept.contains(&key.as_str()) && !["engine", "threads"].contains(&key.as_str()));
            let ours = Entrant {
                algo: super::JOB.to_owned(),
                engine: settings.engine.to_string(),
                threads: Some(settings.threads.0),
                params,
                is_exact: true,
                repetitions: settings.repetitions.0,
                unit: Some("events".to_owned()),
                load: settings.load(),
                budget: settings.budget,
                ..Entrant::default()
            };
            (command.map_or(ours.clone(), |command| command.entrant(ours)), settings.clone(), command.cloned())
        };
        let commands =
            grid.iter().flat_map(|settings| settings.command.iter().map(move |command| cell(settings, Some(command))));
        let question = |(_, settings, _): &Cell| (settings.source().text, settings.input.clone(), settings.sensors());
        let mut heats: Vec<Vec<Cell>> = Vec::new();
        for cell in grid.iter().map(|settings| cell(settings, None)).chain(commands) {
            match heats.iter_mut().find(|heat| question(&heat[0]) == question(&cell)) {
                Some(heat) if heat.iter().any(|known| known.0 == cell.0) => {}
                Some(heat) => heat.push(cell),
                None => heats.push(vec![cell]),
            }
        }
        Ok(Self { workload: workload.resolved::<Settings>(keys_of(&grid[0])), heats, notify })
    }
}

impl Job for Patterns {
    fn workload(&self) -> Keys {
        self.workload.clone()
    }

    fn heats(&self) -> Vec<Heat> {
        self.heats.iter().map(|heat| heat.iter().map(|(entrant, ..)| entrant.clone()).collect()).collect()
    }

    fn prepare(&self, heat: usize) -> Result<Vec<Box<dyn Contender>>> {
        let truth = Rc::new(Truth::new(&self.heats[heat][0].1, &self.notify)?);
        let contender = |(_, settings, command): &Cell| -> Result<Box<dyn Contender>> {
            let (settings, truth) = (settings.clone(), truth.clone());
            Ok(match settings.whole_process || !settings.command.is_empty() {
                true => Box::new(Outside {
                    runner: Runner::of(command.clone())?,
                    timeout: DEFAULT_TIMEOUT,
                    settings,
                    truth,
                }),
                false => Box::new(InMemory { settings, truth }),
            })
        };
        self.heats[heat].iter().map(contender).collect()
    }

    fn duels(&self, sides: &[Runner; 2], timeout: Span) -> Result<Vec<Duel>> {
        let of_heat = |heat: &Vec<Cell>| {
            let truth = Rc::new(Truth::new(&heat[0].1, &self.notify)?);
            let duel = |(entrant, settings, _): &Cell| {
                let on_both = || {
                    sides.clone().map(|runner| {
                        Box::new(Outside { runner, timeout, settings: settings.clone(), truth: truth.clone() })
                            as Box<dyn Contender>
                    })
                };
                Duel { entrant: entrant.clone(), repeatable: on_both(), timed: on_both() }
            };
            match heat[0].0.load {
                Some(_) => Err(Error::invalid("a gate times whole processes, so it takes no load")),
                None => Ok(heat.iter().filter(|(.., command)| command.is_none()).map(duel).collect::<Vec<_>>()),
            }
        };
        self.heats.iter().map(of_heat).flatten_ok().collect()
    }
}
