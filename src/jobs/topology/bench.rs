//! The fault experiment, as the harness sees it: what a crash costs under each guarantee.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use super::{Command, Config, Options, Semantics, Sink, supervise};
use crate::harness::{Better, Cell, Unit, Wording, Workload, standard};
use crate::harness::{Case, Contender, Experiment, Failure, Job, JobKind, Metric, Metrics, Sweep, Trial};
use crate::settings::{Keys, Value, declare_settings, empty_layer, value_from_str};
use crate::support::error::{Error, Result};
use crate::support::notice::{self, Notify};
use crate::support::time::Micros;
use crate::support::units::{Count, Real, percent, require, within};
use crate::support::{files, interrupt, machine};

pub const JOB: JobKind = JobKind { name: "topology", settings: empty_layer::<Settings>, metrics, build };

const WORDING: Wording = Wording {
    title: Some("Faults in an operator graph"),
    algo: Some("guarantee"),
    engine: None,
    settings: &[("checkpoint_every", "time between checkpoints")],
    subject,
    facts: &[" starts as process ", " moves to process ", " is lost", "resuming from checkpoint"],
    ..Wording::PLAIN
};

fn subject(workload: &Keys) -> Vec<String> {
    let faults = workload.get("fault").and_then(|faults| Vec::<Fault>::deserialize(faults).ok()).unwrap_or_default();
    if faults.is_empty() {
        return vec!["No fault is injected.".to_owned()];
    }
    let promises = "At-most-once is allowed to lose tuples, and at-least-once to duplicate them.".to_owned();
    let line = |Fault { at, command }: &Fault| format!("Fault: {command}, at {} of the input.", percent(at.0));
    faults.iter().map(line).chain([promises]).collect()
}

fn metrics() -> Metrics {
    let cost = |key, heading, unit| Metric::new(key, heading, unit).better(Better::Lower);
    let recovery = cost("recovery_seconds", "recovery s", Unit::Seconds).damage("recovered in {} s");
    let own = vec![
        cost("lost", "lost", Unit::Count).damage("lost {} tuples"),
        cost("duplicated", "duplicated", Unit::Count).damage("duplicated {} tuples"),
        Metric::detail("recoveries", Unit::Count),
        Metric { name: "recovery time".into(), ..recovery },
    ];
    standard::metrics("tuple", own, Vec::new()).choices(&["replicas", "checkpoint_every", "timeout"]).wording(WORDING)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// A share of the input.
    at: Real,
    command: String,
}

impl Value for Fault {}
value_from_str!(Semantics);

declare_settings! {
    #[derive(Debug)]
    pub struct Settings, SettingsLayer, "" {
        pub job: String = JOB.name.to_owned(),
        pub description: Option<String>,
        #[setting(single)]
        pub tweets: Count = Count(10_000_000),
        #[setting(single)]
        pub keys: Count = Count(100_000),
        #[setting(single)]
        pub seed: Count = Count(1),
        pub semantics: Semantics = Semantics::ExactlyOnce,
        pub replicas: Count = Count(2),
        /// Also send every tuple that passes the filter to the output, so that each lost or repeated one shows.
        #[setting(single)]
        pub audit: bool,
        pub checkpoint_every: Micros = Micros(250_000),
        pub timeout: Micros = Micros::seconds(2),
        pub fault: Vec<Fault>,
        pub repetitions: Count = Count(3),
    }
}

struct Faults {
    sweep: Sweep<Settings>,
    notify: Notify,
}

fn build(workload: &Workload, _: Experiment, notify: Notify) -> Result<Box<dyn Job>> {
    let grid: Vec<Settings> = workload.expand()?;
    let mut sweep = Sweep::new(workload, &grid[0]);
    for settings in grid {
        let mut params = workload.params(&settings);
        let repetitions = settings.repetitions.0;
        within("tweets", settings.tweets.0, 1, 100_000_000)?;
        within("repetitions", repetitions, 1, 10_000)?;
        require(settings.keys.0 > 0, "keys must be 1 or more")?;
        params.shift_remove("semantics");
        let algo = settings.semantics.to_string();
        let engine = "timely".to_owned();
        let case = Case { algo, engine, params, is_exact: true, repetitions, ..Case::default() };
        sweep.add(Cell { case, settings, command: None }, |_, _| true, |_| 0);
    }
    Ok(Box::new(Faults { sweep, notify }))
}

/// The input, and the lines that it must give.
struct Expected {
    folder: tempfile::TempDir,
    lines: String,
}

impl Expected {
    fn new(settings: &Settings, notify: &Notify) -> Result<Self> {
        let Settings { tweets, keys, seed, audit, .. } = settings;
        let folder = files::temporary_folder()?;
        // A tuple is about 24 bytes, in the input and again in an audit's output.
        if let Some(notice) = notice::of_temporary_file("the tuples", tweets.0 * 24 * (1 + u64::from(*audit))) {
            notify(notice);
        }
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed.0);
        let mut input = String::new();
        let mut lines = String::new();
        let mut seen = HashSet::new();
        for number in 0..tweets.0 {
            interrupt::check()?;
            let user = random.random_range(0..keys.0);
            let score = random.random_range(0..100);
            writeln!(input, "{number}, user{user}, {score}").map_err(Error::invalid)?;
            if score > 9 && *audit {
                writeln!(lines, "{number},user{user},{score}").map_err(Error::invalid)?;
            }
            if score > 9 && seen.insert(user) {
                writeln!(lines, "{}", seen.len()).map_err(Error::invalid)?;
            }
        }
        files::write_whole(&folder.path().join("posts.dat"), input.as_bytes())?;
        Ok(Self { folder, lines })
    }

    /// Gives how many of the lines are missing from `output`, and how many are there once too often.
    fn compare(&self, output: &str) -> Result<(u64, u64), Failure> {
        let mut times: HashMap<_, u64, foldhash::fast::RandomState> =
            self.lines.lines().map(|line| (line, 0)).collect();
        for line in output.lines() {
            *times.get_mut(line).ok_or_else(|| Failure::Wrong(format!("{line:?} should not be in the output")))? += 1;
        }
        let missing = times.values().filter(|&&times| times == 0).count() as u64;
        let duplicated = times.values().map(|times| times.saturating_sub(1)).sum();
        Ok((missing, duplicated))
    }
}

impl Job for Faults {
    fn workload(&self) -> Keys {
        self.sweep.workload.clone()
    }

    fn groups(&self) -> Vec<Vec<Case>> {
        self.sweep.cases()
    }

    fn prepare(&self, _: usize) -> Result<Vec<Box<dyn Contender>>> {
        let expected = Rc::new(Expected::new(&self.sweep.groups[0][0].settings, &self.notify)?);
        let run =
            |cell: &Cell<Settings>| Box::new(Run { settings: cell.settings.clone(), expected: expected.clone() }) as _;
        Ok(self.sweep.groups[0].iter().map(run).collect())
    }
}

struct Run {
    settings: Settings,
    expected: Rc<Expected>,
}

impl Contender for Run {
    fn trial(&self) -> Result<Trial, Failure> {
        let Settings { semantics, replicas: Count(replicas), audit, .. } = &self.settings;
        let folder = files::temporary_folder()?;
        let text = format!(
            "Semantics {semantics}
            FILTER input ops posts.dat rep fact {replicas} routing random operator spec FILTER 3,>,9
            UNIQ input ops FILTER rep fact {replicas} routing hashing(2) operator spec UNIQ 2
            COUNT input ops UNIQ operator spec COUNT
            {}",
            if *audit { "AUDIT input ops FILTER operator spec DUP" } else { "" }
        );
        let graph = Config::parse(&text, &super::Layout::new(self.expected.folder.path()), &|_| Ok(()))
            .map_err(|(_, fault)| Error::invalid(fault))?
            .graph;
        let fault = |Fault { at, command }: &Fault| match Command::typed(command, &graph).map_err(Error::invalid)? {
            Some(command @ (Command::Crash(_) | Command::Stop(_))) => Ok((at.0, command)),
            _ => Err(Error::invalid("a fault's command is Crash or Stop")),
        };
        let output = folder.path().join("out");
        let options = Options {
            // Only what must be replayed has to reach the disk.
            state: (*semantics != Semantics::AtMostOnce).then(|| folder.path().join("state")),
            checkpoint_every: self.settings.checkpoint_every.duration(),
            timeout: self.settings.timeout.duration().max(Duration::from_millis(200)),
            faults: self.settings.fault.iter().map(fault).collect::<Result<_>>()?,
            ..Options::new(Sink::File(output.clone()))
        };
        let started = Instant::now();
        let cpu_before = machine::process_cpu_time();
        let outcome = supervise(&graph, options, &(Arc::new(drop) as _))?;
        let cpu = machine::process_cpu_time() - cpu_before + outcome.cpu_time();
        let seconds = started.elapsed().as_secs_f64();
        let given = files::read_text(&output)?;
        interrupt::check()?;
        let (missing, duplicated) = self.expected.compare(&given)?;
        let lost = outcome.totals.lost;
        // A tuple gives at most two lines: its count, and its audit.
        let hides_losses = missing > 2 * lost;
        let may_duplicate = *semantics == Semantics::AtLeastOnce;
        if hides_losses || (duplicated > 0 && !may_duplicate) {
            return Err(Failure::Wrong(format!(
                "{missing} lines are missing and {duplicated} duplicated, with {lost} tuples reported lost"
            )));
        }
        let mut trial = Trial::new(self.settings.tweets.0, seconds).with("recoveries", outcome.recoveries as f64);
        trial.sample.progress = outcome.progress;
        trial.sample.cpu_seconds = cpu.as_secs_f64();
        let slowest = outcome.recovery_seconds.iter().copied().reduce(f64::max);
        Ok(trial.with("lost", lost as f64).with("duplicated", duplicated as f64).with("recovery_seconds", slowest))
    }
}
