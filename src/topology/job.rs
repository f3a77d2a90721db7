//! The fault experiment, as the harness sees it: what a crash costs under each guarantee.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use super::{Command, Config, Options, Semantics, Sink, supervise};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::harness::{Contender, Entrant, Failure, Heat, Job, Sample, Trial};
use crate::time::Span;
use crate::units::{Count, Real, require, within};
use crate::workload::{Keys, Schema, Workload, keys_of};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fault {
    /// A share of the input.
    at: Real,
    command: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    job: String,
    description: Option<String>,
    tweets: Count,
    keys: Count,
    seed: Count,
    semantics: Semantics,
    replicas: Count,
    /// Also send every tuple that passes the filter to the output, so that each lost one shows.
    audit: bool,
    checkpoint_every: Span,
    timeout: Span,
    fault: Vec<Fault>,
    repetitions: Count,
}

impl Schema for Settings {
    const LISTS: &[&str] = &["fault"];
    const TEXTS: &[&str] = &[];
    const PATHS: &[&str] = &[];
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            job: super::JOB.to_owned(),
            description: None,
            tweets: Count(10_000_000),
            keys: Count(100_000),
            seed: Count(1),
            semantics: Semantics::ExactlyOnce,
            replicas: Count(2),
            audit: false,
            checkpoint_every: Span(250_000),
            timeout: Span::seconds(2),
            fault: Vec::new(),
            repetitions: Count(3),
        }
    }
}

pub struct Faults {
    workload: Keys,
    cells: Vec<(Entrant, Settings)>,
}

impl Faults {
    pub fn new(workload: &Workload) -> Result<Self> {
        workload.refuse_lists::<Settings>(&["tweets", "keys", "seed", "audit"])?;
        let (grid, swept) = (workload.cells::<Settings>()?, workload.swept::<Settings>());
        let cell = |settings: &Settings| {
            within("tweets", settings.tweets.0, 1, 100_000_000).and(within(
                "repetitions",
                settings.repetitions.0,
                1,
                10_000,
            ))?;
            require(settings.keys.0 > 0, "keys must be 1 or more")?;
            let mut params = keys_of(settings);
            params.retain(|key, _| key != "semantics" && swept.contains(&key.as_str()));
            let (algo, engine, unit) = (settings.semantics.to_string(), "timely".to_owned(), Some("tuples".to_owned()));
            Ok((
                Entrant {
                    algo,
                    engine,
                    params,
                    unit,
                    is_exact: true,
                    repetitions: settings.repetitions.0,
                    ..Entrant::default()
                },
                settings.clone(),
            ))
        };
        Ok(Self {
            workload: workload.resolved::<Settings>(keys_of(&grid[0])),
            cells: grid.iter().map(cell).collect::<Result<_>>()?,
        })
    }
}

/// The input, and the lines that it must give.
struct Truth {
    folder: tempfile::TempDir,
    lines: String,
}

impl Job for Faults {
    fn workload(&self) -> Keys {
        self.workload.clone()
    }

    fn heats(&self) -> Vec<Heat> {
        vec![self.cells.iter().map(|(entrant, _)| entrant.clone()).collect()]
    }

    fn prepare(&self, _: usize) -> Result<Vec<Box<dyn Contender>>> {
        let (Settings { tweets, keys, seed, audit, .. }, folder) =
            (&self.cells[0].1, tempfile::tempdir().context("a temporary folder")?);
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed.0);
        let (mut input, mut lines, mut seen) = (String::new(), String::new(), HashSet::new());
        for number in 0..tweets.0 {
            let (user, score) = (random.random_range(0..keys.0), random.random_range(0..100));
            let written = writeln!(input, "{number}, user{user}, {score}");
            let audited = if score > 9 && *audit { writeln!(lines, "{number},user{user},{score}") } else { Ok(()) };
            let counted = if score > 9 && seen.insert(user) { writeln!(lines, "{}", seen.len()) } else { Ok(()) };
            written.and(audited).and(counted).map_err(Error::invalid)?;
        }
        files::write_whole(&folder.path().join("posts.dat"), input.as_bytes())?;
        let truth = Rc::new(Truth { folder, lines });
        Ok(self
            .cells
            .iter()
            .map(|(_, settings)| Box::new(Run { settings: settings.clone(), truth: truth.clone() }) as _)
            .collect())
    }
}

struct Run {
    settings: Settings,
    truth: Rc<Truth>,
}

impl Contender for Run {
    fn trial(&self) -> Result<Trial, Failure> {
        let (Settings { semantics, replicas: Count(replicas), audit, .. }, folder) =
            (&self.settings, tempfile::tempdir().context("a temporary folder")?);
        let text = format!(
            "Semantics {semantics}
            FILTER input ops posts.dat rep fact {replicas} routing random operator spec FILTER 3,>,9
            UNIQ input ops FILTER rep fact {replicas} routing hashing(2) operator spec UNIQ 2
            COUNT input ops UNIQ operator spec COUNT
            {}",
            if *audit { "AUDIT input ops FILTER operator spec DUP" } else { "" }
        );
        let graph = Config::parse(&text, self.truth.folder.path(), &|_| Ok(()))
            .map_err(|(_, fault)| Error::invalid(fault))?
            .graph;
        let fault = |Fault { at, command }: &Fault| match Command::typed(command, &graph).map_err(Error::invalid)? {
            Some(command @ (Command::Crash(_) | Command::Stop(_))) => Ok((at.0, command)),
            _ => Err(Error::invalid("a fault's command is Crash or Stop")),
        };
        let output = folder.path().join("out");
        let options = Options {
            sink: Sink::File(output.clone()),
            // Only what must be replayed has to reach the disk.
            state: (*semantics != Semantics::AtMostOnce).then(|| folder.path().join("state")),
            checkpoint_every: self.settings.checkpoint_every.duration(),
            timeout: self.settings.timeout.duration().max(Duration::from_millis(200)),
            block_bytes: 512 << 10,
            remote: None,
            script: Default::default(),
            typed: None,
            faults: self.settings.fault.iter().map(fault).collect::<Result<_>>()?,
        };
        let started = Instant::now();
        let outcome = supervise(&graph, options, &(Arc::new(drop) as _))?;
        let (seconds, given) = (started.elapsed().as_secs_f64(), files::read_text(&output)?);
        crate::interrupt::check()?;
        let mut times: HashMap<_, u64, foldhash::fast::RandomState> =
            self.truth.lines.lines().map(|line| (line, 0)).collect();
        for line in given.lines() {
            *times.get_mut(line).ok_or_else(|| Failure::Wrong(format!("{line:?} should not be in the output")))? += 1;
        }
        let (lost, duplicated) = (
            times.values().filter(|&&times| times == 0).count(),
            times.values().map(|times| times.saturating_sub(1)).sum::<u64>(),
        );
        if (lost > 0 && (*semantics != Semantics::AtMostOnce || outcome.recoveries == 0))
            || (duplicated > 0 && *semantics != Semantics::AtLeastOnce)
        {
            return Err(Failure::Wrong(format!("{lost} tuples were lost and {duplicated} duplicated")));
        }
        let recovery =
            outcome.recovery_seconds.iter().copied().reduce(f64::max).map(|seconds| ("recovery_seconds", seconds));
        let details =
            [("lost", lost as f64), ("duplicated", duplicated as f64), ("recoveries", outcome.recoveries as f64)]
                .into_iter()
                .chain(recovery);
        let sample =
            Sample { seconds, tweets: self.settings.tweets.0, progress: outcome.progress, ..Sample::default() };
        Ok(Trial {
            sample,
            details: details.map(|(name, value)| (name.to_owned(), value)).collect(),
            ..Trial::default()
        })
    }
}
