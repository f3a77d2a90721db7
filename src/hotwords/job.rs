//! The hot-word job as the harness sees it: a workload's cells, in heats that each share a stream.

use std::cell::RefCell;
use std::collections::hash_map::{Entry, HashMap};
use std::rc::Rc;

use itertools::Itertools;
use serde_json::json;

use super::Settings;
use super::contender::InProcess;
use super::outside::Outside;
use super::paced::Paced;
use super::pool::Pools;
use super::reference::PlainTokenizer;
use super::stream::Stream;
use super::truth::{Truth, WORDS_TO_FIND};
use crate::count::Sizing;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::harness::{Command, Contender, DEFAULT_TIMEOUT, Duel, Entrant, Experiment, Heat, Job, Runner};
use crate::notice::{Notify, once_each};
use crate::text::stop_list;
use crate::time::Span;
use crate::units::{Count, rounded_count};
use crate::workload::{Keys, Workload};

/// One entrant, and what it runs.
struct Cell {
    entrant: Entrant,
    settings: Settings,
    command: Option<Command>,
}

#[derive(Default)]
struct Inputs {
    streams: HashMap<String, Rc<Stream>>,
    truths: HashMap<String, Rc<Truth>>,
}

pub struct HotWords {
    workload: Keys,
    heats: Vec<Vec<Cell>>,
    /// If one contender needs a process to itself, all get one.
    times_processes: bool,
    /// The thresholds that were chosen because none was given.
    chosen: RefCell<Vec<u64>>,
    notify: Notify,
}

fn stream_of(settings: &Settings) -> String {
    // A file is the same stream for every seed, and so is tallied once.
    let generated = settings.input.is_none().then(|| (&settings.corpus, settings.tweets(), settings.shape()));
    let reading = settings.input_options().ok().map(|options| (options.text_field, options.format));
    format!("{:?}", (&settings.input, settings.rate, &settings.regex, generated, reading))
}

fn question_of(settings: &Settings) -> String {
    let keys = settings.keys();
    let asked = "threshold window tick tokenizer stop_words lateness time_field time_format timezone regex encoding";
    json!(asked.split(' ').map(|key| keys.get(key)).collect::<Vec<_>>()).to_string()
}

impl Cell {
    fn new(settings: Settings, command: Option<Command>, swept: &[&str]) -> Self {
        let counts = command.is_none() && settings.engine != Engine::Limit;
        let is_sketch = counts && !settings.algo.is_exact();
        let mut params = settings.keys();
        params.retain(|key, _| {
            let has_effect = match key.as_str() {
                // These have fields of their own.
                "algo" | "engine" | "threads" => false,
                "memory" | "epsilon" | "confidence" => is_sketch,
                "shards" | "sample" => counts,
                "isa" | "read_size" | "processes" => command.is_none(),
                _ => true,
            };
            has_effect && (swept.contains(&key.as_str()) || key == "processes")
        });
        if let Some((load, rate)) = params.get_mut("load").zip(settings.load) {
            let rounded = rounded_count(rate.as_f64());
            if rounded.parse() == Ok(rate) {
                *load = rounded.into();
            }
        }
        let ours = Entrant {
            algo: if counts { settings.algo.name } else { "none" }.to_owned(),
            engine: if settings.processes.is_some() { "timely" } else { settings.engine.name() }.to_owned(),
            threads: settings.processes.is_none().then_some(settings.threads.0),
            params,
            budget_bytes: if let (true, Sizing::Memory(bytes)) = (is_sketch, settings.sizing()) {
                Some(bytes)
            } else {
                None
            },
            is_exact: counts && settings.is_exact(),
            repetitions: settings.repetitions.0,
            unit: None,
            load: settings.load(),
            budget: settings.budget.filter(|_| settings.engine != Engine::Limit),
        };
        let entrant = command.as_ref().map_or(ours.clone(), |command| command.entrant(ours));
        Self { entrant, settings, command }
    }
}

fn plain_tokenizer(settings: &Settings) -> Result<PlainTokenizer> {
    let stop_list = settings.stop_words.as_deref().map(stop_list).transpose()?.unwrap_or_default();
    Ok(PlainTokenizer::new(settings.tokenizer, &stop_list))
}

fn warn_of_load(grid: &[Settings], notify: &Notify) {
    if grid.iter().any(|settings| settings.load.is_none() && settings.duration.is_some()) {
        notify("--duration has no effect without --load; --length sets a stream's event time".to_owned());
    }
    if grid.iter().any(|settings| settings.load().is_some_and(|load| load.end() <= settings.window.0)) {
        notify("a trial is no longer than the window, so these figures leave out the cost of expiry".to_owned());
    }
}

impl HotWords {
    pub fn new(workload: &Workload, experiment: Experiment, notify: Notify) -> Result<Self> {
        workload.refuse_lists::<Settings>(&["seeds", "min_f1", "max_time"])?;
        let (grid, swept) = (workload.cells::<Settings>()?, workload.swept::<Settings>());
        grid.iter().try_for_each(Settings::check)?;
        warn_of_load(&grid, &notify);
        let mut resolved = workload.resolved::<Settings>(grid[0].keys());
        if swept.contains(&"duration") && !workload.keys.contains_key("warmup") {
            // It follows from each duration.
            resolved.shift_remove("warmup");
        }

        let each_seed = |mut settings: Settings| {
            // A search goes past the limit on purpose, and has its own objective.
            settings.budget = settings.budget.filter(|_| experiment != Experiment::Capacity);
            (0..settings.seeds.0)
                .map(move |step| Settings { seed: Count(settings.seed.0.wrapping_add(step)), ..settings.clone() })
        };
        let grid: Vec<_> = grid.into_iter().flat_map(each_seed).collect();
        let ours = grid.iter().map(|settings| (settings.clone(), None));
        let commands = grid
            .iter()
            .flat_map(|settings| settings.command.iter().map(|command| (settings.clone(), Some(command.clone()))));
        // Under a fixed load the limit would only keep up, and double the time that the run takes.
        let limits = grid
            .iter()
            .filter(|settings| settings.load.is_none() && experiment == Experiment::Run)
            .map(|settings| (Settings { engine: Engine::Limit, processes: None, ..settings.clone() }, None));
        let mut heats: Vec<Vec<Cell>> = Vec::new();
        for cell in ours.chain(commands).chain(limits).map(|(settings, command)| Cell::new(settings, command, &swept)) {
            let stream = stream_of(&cell.settings);
            match heats.iter_mut().find(|heat| cell.settings.interleave || stream_of(&heat[0].settings) == stream) {
                Some(heat)
                    if heat
                        .iter()
                        .any(|known| known.entrant == cell.entrant && known.settings.seed == cell.settings.seed) => {}
                Some(heat) => heat.push(cell),
                None => heats.push(vec![cell]),
            }
        }
        let times_processes = grid
            .iter()
            .any(|settings| settings.whole_process || !settings.command.is_empty() || settings.processes.is_some());
        Ok(Self { workload: resolved, heats, times_processes, chosen: RefCell::default(), notify: once_each(notify) })
    }

    /// The stream and its right answer, and the settings with the threshold that this is for.
    fn input(&self, settings: &Settings, made: &mut Inputs) -> Result<(Settings, Rc<Stream>, Rc<Truth>)> {
        let stream = shared(&mut made.streams, stream_of(settings), || Stream::new(settings, &self.notify))?;
        let truth =
            shared(&mut made.truths, stream_of(settings) + &question_of(settings), || self.truth(&stream, settings))?;
        Ok((Settings { threshold: Some(Count(truth.threshold)), ..settings.clone() }, stream, truth))
    }

    fn truth(&self, stream: &Stream, settings: &Settings) -> Result<Truth> {
        let tally = stream.tally(settings, &plain_tokenizer(settings)?, &self.notify)?;
        let window = settings.window()?;
        let threshold =
            settings.threshold.map_or_else(|| tally.threshold_for(window.ticks, WORDS_TO_FIND), |given| Ok(given.0))?;
        let truth = Truth::new(tally, window, threshold)?;
        self.chosen.borrow_mut().extend(settings.threshold.is_none().then_some(threshold));
        let [tweets, words, pairs] = [truth.tally.tweets, truth.tally.occurrences, truth.hot_pairs() as u64]
            .map(|count| rounded_count(count as f64));
        let chosen = if settings.threshold.is_none() { " (chosen; set it with --threshold)" } else { "" };
        (self.notify)(format!(
            "{tweets} tweets, {words} words; window {}, threshold {threshold}{chosen}: {pairs} hot (tick, word) pairs",
            window.span()
        ));
        if truth.tally.ticks_spanned() <= window.ticks {
            (self.notify)(
                "the stream is no longer than the window, so these figures leave out the cost of expiry".to_owned(),
            );
        }
        Ok(truth)
    }
}

impl Job for HotWords {
    fn duels(&self, sides: &[Runner; 2], timeout: Span) -> Result<Vec<Duel>> {
        let commands =
            || sides.iter().filter_map(|side| if let Runner::Command(command) = side { Some(command) } else { None });
        let (mut inputs, mut duels) = (Inputs::default(), Vec::<Duel>::new());
        for Cell { entrant, settings, .. } in self.heats.iter().flatten().filter(|cell| cell.command.is_none()) {
            if settings.load.is_some() || settings.seeds.0 > 1 {
                return Err(Error::invalid(
                    "a gate times whole processes on one stream, so it takes no load and no seeds",
                ));
            }
            let entrant = match commands().collect::<Vec<_>>()[..] {
                [_, head] => {
                    let swept: Vec<_> = entrant.params.keys().map(String::as_str).collect();
                    let entrant = Cell::new(settings.clone(), Some(head.clone()), &swept).entrant;
                    Entrant { is_exact: commands().all(|command| command.exact), ..entrant }
                }
                _ => {
                    Entrant { is_exact: entrant.is_exact && commands().all(|command| command.exact), ..entrant.clone() }
                }
            };
            if duels.iter().any(|known| known.entrant == entrant) {
                continue;
            }
            let (settings, stream, truth) = self.input(settings, &mut inputs)?;
            stream.path()?;
            let on_both = |settings: Settings| {
                sides.clone().map(|runner| -> Box<dyn Contender> {
                    let (settings, stream, truth) = (settings.clone(), stream.clone(), truth.clone());
                    Box::new(Outside { runner, timeout, settings, stream, truth })
                })
            };
            let repeatable = on_both(Settings { threads: Count(1), ..settings.clone() });
            duels.push(Duel { entrant, repeatable, timed: on_both(settings) });
        }
        Ok(duels)
    }

    fn workload(&self) -> Keys {
        let chosen = self.chosen.borrow().iter().all_equal_value().ok().map(|&threshold| threshold.into());
        self.workload.clone().into_iter().chain(chosen.map(|threshold| ("threshold".to_owned(), threshold))).collect()
    }

    fn heats(&self) -> Vec<Heat> {
        self.heats.iter().map(|heat| heat.iter().map(|cell| cell.entrant.clone()).collect()).collect()
    }

    fn prepare(&self, heat: usize) -> Result<Vec<Box<dyn Contender>>> {
        let (mut inputs, mut pools) = (Inputs::default(), HashMap::new());
        let contender = |Cell { settings, command, .. }: &Cell| -> Result<Box<dyn Contender>> {
            if settings.load.is_some() && command.is_some() {
                return Ok(Box::new(Unpaced));
            }
            if settings.load.is_some() {
                let key =
                    stream_of(settings) + &json!([settings.tokenizer, settings.stop_words, settings.pool]).to_string();
                let make = || Ok(RefCell::new(Pools::new(settings, plain_tokenizer(settings)?, self.notify.clone())));
                let pools = shared(&mut pools, key, make)?;
                return Ok(Box::new(Paced { settings: settings.clone(), pools }));
            }
            let (settings, stream, truth) = self.input(settings, &mut inputs)?;
            if !self.times_processes {
                return Ok(Box::new(InProcess { settings, stream, truth }));
            }
            stream.path()?;
            let runner = Runner::of(command.clone())?;
            Ok(Box::new(Outside { runner, timeout: DEFAULT_TIMEOUT, settings, stream, truth }))
        };
        self.heats[heat].iter().map(contender).collect()
    }
}

/// Stands for a command in a paced run, to be reported as skipped.
struct Unpaced;

impl Contender for Unpaced {}

/// Makes a costly thing once for all the cells that need it.
fn shared<T>(made: &mut HashMap<String, Rc<T>>, key: String, make: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
    Ok(match made.entry(key) {
        Entry::Occupied(known) => known.get().clone(),
        Entry::Vacant(new) => new.insert(Rc::new(make()?)).clone(),
    })
}
