//! The hot-word job as the harness sees it: a workload's cases, in groups that each share a dataset.

use std::cell::RefCell;
use std::rc::Rc;

use itertools::Itertools;
use tempfile::TempPath;

use super::advice::advise;
use super::batch::Setup;
use super::cases::case;
use super::dataset::{Dataset, DatasetSource};
use super::expected::Expected;
use super::metrics::metrics;
use super::paced::PacedSetup;
use super::pool::{PoolSource, Pools};
use super::score::NOTHING_HOT;
use super::settings::Settings;
use super::tune;
use crate::engine::select::Selection;
use crate::engine::{Engine, Query};
use crate::harness::{Case, Cell, Command, Comparison, Contender, Driver, Drivers, Experiment, Job, JobKind};
use crate::harness::{Load, Measurement, Runner, Sweep, Workload};
use crate::jobs::hotwords::Distribution;
use crate::settings::{Keys, empty_layer, keys_of};
use crate::support::error::Result;
use crate::support::notice::Notify;
use crate::support::time::Micros;
use crate::support::units::{Count, require};

pub const JOB: JobKind = JobKind { name: "hot-words", settings: empty_layer::<Settings>, metrics, build };

struct HotWords {
    sweep: Sweep<Settings>,
    /// If one contender needs a process to itself, all get one.
    times_processes: bool,
    /// The thresholds that were chosen because none was given.
    chosen: RefCell<Vec<u64>>,
    experiment: Experiment,
    /// What the last group was run on, which the advice needs again.
    latest: RefCell<Caches>,
    notify: Notify,
}

/// Makes a costly value once for all the cases that need it.
fn cached<K: PartialEq, V>(cache: &mut Vec<(K, Rc<V>)>, key: K, make: impl FnOnce() -> Result<V>) -> Result<Rc<V>> {
    if let Some((_, value)) = cache.iter().find(|(known, _)| *known == key) {
        return Ok(value.clone());
    }
    let value = Rc::new(make()?);
    cache.push((key, value.clone()));
    Ok(value)
}

type Question = (DatasetSource, (Query, Selection, Option<Count>));

#[derive(Default)]
struct Caches {
    datasets: Vec<(DatasetSource, Rc<Dataset>)>,
    answers: Vec<(Question, Rc<Expected>)>,
    native_copies: Vec<(Question, Rc<TempPath>)>,
    pools: Vec<(PoolSource, Rc<RefCell<Pools>>)>,
}

fn warn_of_load(grid: &[Settings], notify: &Notify) {
    if grid.iter().any(|settings| settings.pacing.load.is_none() && settings.pacing.duration.is_some()) {
        notify("--duration has no effect without --load; --length sets a stream's event time".to_owned());
    }
    let fits_window = |settings: &Settings| Some(settings.load()?.end() <= settings.query.window().ok()?.length().0);
    if grid.iter().any(|settings| fits_window(settings) == Some(true)) {
        notify("a trial is no longer than the window, so these figures leave out the cost of expiry".to_owned());
    }
}

/// The settings of every combination and seed.
fn grid(workload: &Workload, experiment: Experiment) -> Result<Vec<Settings>> {
    let mut grid = Vec::new();
    for mut settings in workload.expand::<Settings>()? {
        settings.settle()?;
        settings.check()?;
        if let Some(load) = settings.load() {
            settings.pacing.duration = Some(load.duration);
            settings.pacing.warmup = Some(load.warmup);
        }
        // A search goes past the limit on purpose, and has its own objective.
        settings.measurement.budget.take_if(|_| experiment == Experiment::Capacity);
        for _ in 0..settings.seeds.0 {
            grid.push(settings.clone());
            settings.generator.seed.0 = settings.generator.seed.0.wrapping_add(1);
        }
    }
    Ok(grid)
}

fn build(workload: &Workload, experiment: Experiment, notify: Notify) -> Result<Box<dyn Job>> {
    let grid = grid(workload, experiment)?;
    if experiment == Experiment::Compare && grid[0].tune {
        let seeds = grid[0].seeds.0 as usize;
        return tune::build(workload, &grid.into_iter().step_by(seeds).collect_vec(), &notify);
    }
    warn_of_load(&grid, &notify);
    let mut sweep = Sweep::new(workload, &grid[0]);
    let pacing = &workload.layer_of::<Settings>().pacing;
    if pacing.duration.all().len() > 1 && !pacing.warmup.is_given() {
        // The warm-up follows from each duration.
        sweep.workload.shift_remove("warmup");
    }
    let mut add = |settings: Settings, command: Option<&Command>| {
        let mut params = workload.params(&settings);
        // A case has no field for these, so they are among its settings even if they are not swept.
        params.extend(keys_of(&Distribution { hosts: None, ..settings.distribution.clone() }));
        let cell = Cell { case: case(&settings, command, params), settings, command: command.cloned() };
        sweep.add(cell, |first, new| new.interleave || first.source() == new.source(), |cell| cell.generator.seed.0);
    };
    let ours = || grid.iter().filter(|settings| settings.measurement.runs_ours());
    ours().for_each(|settings| add(settings.clone(), None));
    for settings in &grid {
        settings.measurement.command.iter().for_each(|command| add(settings.clone(), Some(command)));
    }
    // Under a fixed load the limit would only keep up, and double the time that the run takes.
    for settings in ours().filter(|settings| settings.pacing.load.is_none() && experiment == Experiment::Run) {
        let mut limit = Settings { distribution: Default::default(), ..settings.clone() };
        limit.execution.engine = Engine::Limit;
        add(limit, None);
    }
    let times_processes = grid.iter().any(Settings::times_processes);
    Ok(Box::new(HotWords {
        sweep,
        times_processes,
        chosen: RefCell::default(),
        experiment,
        latest: RefCell::default(),
        notify,
    }))
}

impl HotWords {
    fn setup(&self, settings: &Settings, caches: &mut Caches) -> Result<Setup> {
        let source = settings.source();
        let mut settings = settings.clone();
        let dataset = cached(&mut caches.datasets, source.clone(), || Dataset::new(&source, &self.notify))?;
        let question = (source, settings.question());
        let expected = cached(&mut caches.answers, question, || Expected::new(&dataset, &settings, &self.notify))?;
        if settings.query.threshold.is_none() && settings.top.is_none() {
            settings.query.threshold = Some(expected.threshold);
            self.chosen.borrow_mut().push(expected.threshold.count);
        }
        Ok(Setup { settings, dataset, expected, native_copy: None })
    }

    /// The same setup for a command.
    fn for_command(&self, mut setup: Setup, caches: &mut Caches) -> Result<Setup> {
        if setup.needs_native_copy(self.experiment) {
            let Setup { settings, dataset, .. } = &setup;
            let copy = || dataset.native_copy(&settings.for_reading());
            setup.native_copy =
                Some(cached(&mut caches.native_copies, (settings.source(), settings.question()), copy)?);
        }
        Ok(setup)
    }

    fn paced_setup(&self, settings: &Settings, caches: &mut Caches) -> Result<PacedSetup> {
        let make = || Pools::new(settings, self.notify.clone()).map(RefCell::new);
        let pools = cached(&mut caches.pools, PoolSource::of(settings), make)?;
        Ok(PacedSetup { settings: settings.clone(), pools })
    }

    fn contender(&self, cell: &Cell<Settings>, caches: &mut Caches) -> Result<Box<dyn Contender>> {
        let settings = &cell.settings;
        let command = cell.command.as_ref();
        let Some(load) = &cell.case.load else {
            let setup = self.setup(settings, caches)?;
            require(command.is_none() || !setup.expected.is_empty(), NOTHING_HOT)?;
            let setup = if command.is_some() { self.for_command(setup, caches)? } else { setup };
            return Driver::new(command, self.times_processes)?.batch(setup);
        };
        let setup = self.paced_setup(settings, caches)?;
        if command.is_some() {
            require_hot_words(&setup, load)?;
        }
        let whole_process = settings.measurement.whole_process || settings.distribution.is_distributed();
        Ok(Driver::new(command, whole_process)?.paced(setup))
    }

    fn comparison(&self, case: Case, settings: &Settings, sides: &Drivers, caches: &mut Caches) -> Result<Comparison> {
        if let Some(load) = &case.load {
            let setup = self.paced_setup(settings, caches)?;
            require_hot_words(&setup, load)?;
            return Ok(Comparison { case, repeatable: sides.paced(&setup), timed: sides.paced(&setup) });
        }
        let mut setup = self.setup(settings, caches)?;
        require(!setup.expected.is_empty(), NOTHING_HOT)?;
        let is_plain = !sides.has_a_command() || !setup.needs_native_copy(self.experiment);
        require(
            is_plain,
            "a gate gives a command the input as it is, so it takes no selection, trace or window of records",
        )?;
        let timed = sides.batch(&setup)?;
        // A sketch's answer and memory are the same in every run only on one thread.
        setup.settings.execution.threads = Count(1);
        Ok(Comparison { case, repeatable: sides.batch(&setup)?, timed })
    }
}

fn require_hot_words(setup: &PacedSetup, load: &Load) -> Result<()> {
    require(setup.schedule(load)?.has_hot_words()?, NOTHING_HOT)
}

impl Job for HotWords {
    fn workload(&self) -> Keys {
        let mut keys = self.sweep.workload.clone();
        if let Ok(&threshold) = self.chosen.borrow().iter().all_equal_value() {
            keys.insert("threshold".to_owned(), threshold.into());
        }
        keys
    }

    fn groups(&self) -> Vec<Vec<Case>> {
        self.sweep.cases()
    }

    fn prepare(&self, group: usize) -> Result<Vec<Box<dyn Contender>>> {
        drop(self.latest.take());
        let mut caches = Caches::default();
        let contenders = self.sweep.groups[group].iter().map(|cell| self.contender(cell, &mut caches)).collect();
        if self.experiment == Experiment::Compare {
            self.latest.replace(caches);
        }
        contenders
    }

    fn comparisons(&self, sides: &[Runner; 2], timeout: Micros) -> Result<Vec<Comparison>> {
        let commands = sides.iter().filter_map(Runner::command).collect_vec();
        let mut caches = Caches::default();
        let drivers = Drivers::of_sides(sides, timeout);
        let mut comparisons = Vec::<Comparison>::new();
        for cell @ Cell { settings, .. } in self.sweep.groups.iter().flatten().filter(|cell| cell.command.is_none()) {
            require(settings.seeds.0 == 1, "a gate times whole processes on one stream, so it takes no seeds")?;
            let mut case = match commands[..] {
                [_, head] => case(settings, Some(head), cell.case.params.clone()),
                _ => cell.case.clone(),
            };
            case.is_exact &= commands.iter().all(|command| command.exact);
            if comparisons.iter().all(|known| known.case != case) {
                comparisons.push(self.comparison(case, settings, &drivers, &mut caches)?);
            }
        }
        Ok(comparisons)
    }

    fn advise(&self, results: &[Measurement]) -> Vec<String> {
        let weigh = |case: &Case| {
            let cell = self.sweep.groups.iter().flatten().rfind(|cell| cell.case.label() == case.label())?;
            self.setup(&cell.settings, &mut self.latest.borrow_mut()).ok()?.resident_bytes()
        };
        advise(results, self.sweep.groups[0][0].settings.min_f1(), &weigh)
    }
}
