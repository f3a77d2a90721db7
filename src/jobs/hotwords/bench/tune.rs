//! `compare --tune`: a search for the least memory in which each algorithm is accurate enough.
//!
//! The stream is tallied once, and only the seed of the hashes and of the order changes from trial to trial. The
//! search ends before the harness measures anything. The cases are then what it found, with the trials that showed it.

use std::cell::RefCell;
use std::rc::Rc;

use itertools::Itertools;
use tempfile::TempPath;

use super::advice::{advise, choose};
use super::batch::Setup;
use super::cases::{case, is_choice, takes_budget};
use super::dataset::Dataset;
use super::expected::Expected;
use super::search::{Found, Search};
use super::settings::Settings;
use crate::engine::alert::Alerting;
use crate::engine::count::BASELINE;
use crate::engine::{Counting, WatchSettings};
use crate::harness::standard::MEMORY;
use crate::harness::{
    BatchJob, Case, Cell, Command, Contender, Driver, Experiment, Failure, Job, Measurement, Sweep, Trial, Workload,
};
use crate::settings::{Keys, flag_of, keys_of, show_value};
use crate::support::error::{Error, Result};
use crate::support::interrupt;
use crate::support::notice::Notify;
use crate::support::units::{Count, Size, require, rounded_size};

const VARIES: &str = "On several threads a sketch's answer changes from run to run, and some runs may fall short. With \
                      --threads 1 it is always the same.";

type Outcome = Result<Trial, Failure>;

struct Tuned {
    sweep: Sweep<Settings>,
    dataset: Rc<Dataset>,
    expected: Rc<Expected>,
    /// What the commands read, unless that is the dataset's own file.
    native_copy: Option<Rc<TempPath>>,
    times_processes: bool,
    /// What the search has seen of each case, by its label and its seed.
    seen: RefCell<Vec<(String, Count, Outcome)>>,
}

/// A contender whose first trial the search has run. On several threads another would differ, and could contradict it.
struct Searched {
    first: RefCell<Option<Outcome>>,
    again: Box<dyn Contender>,
}

impl Contender for Searched {
    fn trial(&self) -> Result<Trial, Failure> {
        self.first.take().unwrap_or_else(|| self.again.trial())
    }
}

/// `grid` has every combination of the workload's settings.
pub fn build(workload: &Workload, grid: &[Settings], notify: &Notify) -> Result<Box<dyn Job>> {
    let first = &grid[0];
    let must_be_single = workload.swept().into_iter().filter(|key| !is_choice(key) || *key == "memory");
    workload.refuse_lists(&must_be_single.collect_vec())?;
    let Counting { memory, epsilon, width, .. } = first.counting;
    require(epsilon.is_none() && width.is_none(), "--tune chooses --memory, so it takes no --epsilon or --width")?;
    let dataset = Dataset::new(&first.source(), notify)?;
    let expected = Expected::new(&dataset, first, notify)?;
    require(!expected.is_empty(), "no word is ever hot, so there is nothing to tune for: lower --threshold")?;
    let mut tuned = Tuned {
        sweep: Sweep::new(workload, first),
        times_processes: grid.iter().any(Settings::times_processes),
        dataset: Rc::new(dataset),
        expected: Rc::new(expected),
        native_copy: None,
        seen: RefCell::default(),
    };
    if first.top.is_none() {
        tuned.sweep.workload.entry("threshold").or_insert(tuned.expected.threshold.count.into());
    }
    let setup = tuned.setup(first, None);
    if !first.measurement.command.is_empty() && setup.needs_native_copy(Experiment::Compare) {
        tuned.native_copy = Some(tuned.dataset.native_copy(&setup.settings.for_reading())?.into());
    }
    let most = memory.map_or_else(|| tuned.exact_bytes(first), |memory| Ok(memory.0))?;

    let mut searched = Vec::new();
    for settings in grid {
        let ours = settings.measurement.runs_ours().then_some(None);
        for command in ours.into_iter().chain(settings.measurement.command.iter().map(Some)) {
            let mut params = workload.params(settings);
            let mut settings = settings.clone();
            let untuned = case(&settings, command, params.clone());
            if searched.contains(&untuned) {
                continue;
            }
            let mut outcomes = Vec::new();
            if takes_budget(&settings, command) {
                let (bytes, finding) = match tuned.search(&settings, command, most)? {
                    Found::Enough(bytes, trials) => {
                        outcomes.extend(trials.into_iter().map(Ok));
                        (bytes, "is accurate enough in")
                    }
                    Found::NotEnough => (most, "is not accurate enough even in"),
                    Found::Failed(bytes, failure) => {
                        let is_refusal = matches!(failure, Failure::Skipped(_));
                        outcomes.push(Err(failure));
                        (bytes, if is_refusal { "cannot run in" } else { "cannot be tuned, because it failed in" })
                    }
                };
                notify(format!("{} {finding} {}", untuned.algo, rounded_size(bytes)));
                settings.counting.memory = Some(Size(bytes));
                params.insert("memory".to_owned(), Size(bytes).to_string().into());
            }
            let mut outcomes = outcomes.into_iter();
            for seed in 0..settings.seeds.0 {
                let settings = with_seed(&settings, seed);
                let cell = Cell { case: case(&settings, command, params.clone()), settings, command: command.cloned() };
                let seen = outcomes.next().map(|outcome| (cell.case.label(), cell.settings.generator.seed, outcome));
                tuned.seen.get_mut().extend(seen);
                tuned.sweep.add(cell, |_, _| true, |settings| settings.generator.seed.0);
            }
            searched.push(untuned);
        }
    }
    Ok(Box::new(tuned))
}

fn with_seed(settings: &Settings, later_by: u64) -> Settings {
    let mut settings = settings.clone();
    settings.generator.seed = Count(settings.generator.seed.0.wrapping_add(later_by));
    settings
}

impl Tuned {
    fn setup(&self, settings: &Settings, command: Option<&Command>) -> Setup {
        let mut settings = settings.clone();
        settings.query.threshold.get_or_insert(self.expected.threshold);
        let native_copy = command.and(self.native_copy.clone());
        Setup { settings, dataset: self.dataset.clone(), expected: self.expected.clone(), native_copy }
    }

    fn contender(&self, settings: &Settings, command: Option<&Command>) -> Result<Box<dyn Contender>> {
        Driver::new(command, self.times_processes)?.batch(self.setup(settings, command))
    }

    /// A sketch is of no use in more memory than this.
    fn exact_bytes(&self, settings: &Settings) -> Result<u64> {
        let exact = Settings { counting: Counting { algo: BASELINE, ..Counting::default() }, ..settings.clone() };
        let trial = self.setup(&exact, None).run_engine();
        interrupt::check()?;
        let bytes = trial.map_err(Error::invalid)?.sample.figure(MEMORY).unwrap_or(0.0);
        Ok((bytes as u64).next_multiple_of(1 << 10))
    }

    /// Seeks the least size, up to `most`, at which the contender is accurate enough.
    fn search(&self, settings: &Settings, command: Option<&Command>, most: u64) -> Result<Found> {
        let run = |size: u64, seed: u64| {
            let mut settings = with_seed(settings, seed);
            settings.counting.memory = Some(Size(size));
            let outcome = self.contender(&settings, command)?.trial();
            interrupt::check().map(|()| outcome)
        };
        Search { min_f1: settings.min_f1(), seeds: settings.seeds.0, most, run: &run }.least()
    }

    /// The line that does on the user's stream what a case did.
    fn watch_line(&self, settings: &Settings) -> String {
        let defaults = WatchSettings::default();
        let alerting = Alerting { top: settings.top, ..defaults.alerting };
        let mut watch = WatchSettings { alerting, ..settings.watch() };
        watch.query.threshold = settings.query.threshold.or(settings.top.is_none().then_some(self.expected.threshold));
        if settings.counting.algo.is_exact() {
            watch.counting.memory = None;
            watch.execution.threads = defaults.execution.threads;
        }
        let defaults = keys_of(&defaults);
        let mut words = vec!["wordstorm".to_owned(), "watch".to_owned()];
        words.extend(settings.input.iter().map(|path| path.display().to_string()));
        for (key, value) in keys_of(&watch).iter().filter(|(key, value)| defaults.get(*key) != Some(*value)) {
            words.extend([flag_of(key), show_value(value)]);
        }
        words.iter().map(|word| shlex::try_quote(word).unwrap_or(word.into())).join(" ")
    }
}

impl Job for Tuned {
    fn workload(&self) -> Keys {
        self.sweep.workload.clone()
    }

    fn groups(&self) -> Vec<Vec<Case>> {
        self.sweep.cases()
    }

    fn prepare(&self, group: usize) -> Result<Vec<Box<dyn Contender>>> {
        let contender = |Cell { case, settings, command }: &Cell<Settings>| {
            let seen = &mut *self.seen.borrow_mut();
            let place =
                seen.iter().position(|(label, seed, _)| *label == case.label() && *seed == settings.generator.seed);
            let first = place.map(|place| seen.remove(place).2).into();
            Ok(Box::new(Searched { first, again: self.contender(settings, command.as_ref())? }) as _)
        };
        self.sweep.groups[group].iter().map(contender).collect()
    }

    fn advise(&self, results: &[Measurement]) -> Vec<String> {
        let cells = &self.sweep.groups[0];
        let min_f1 = cells[0].settings.min_f1();
        let ours = results.iter().filter(|result| !result.case.is_command());
        let chosen = choose(&ours.collect_vec(), min_f1);
        let settings_of = |case: &Case| Some(&cells.iter().find(|cell| cell.case.label() == case.label())?.settings);
        let weigh = |case: &Case| self.setup(settings_of(case)?, None).resident_bytes();
        let line = chosen.and_then(|chosen| Some(self.watch_line(settings_of(&chosen.case)?)));
        let varies = |settings: &Settings| !settings.counting.algo.is_exact() && settings.execution.threads.0 > 1;
        let caveat = chosen.and_then(|chosen| settings_of(&chosen.case)).is_some_and(varies).then(|| VARIES.to_owned());
        advise(results, min_f1, &weigh).into_iter().chain(caveat).chain(line).collect()
    }
}
