//! Every setting of the pattern job. Workload keys and flags have the same names.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::evaluate::{Engine, Limit};
use super::matcher::DEFAULT_LIMIT;
use super::sensors::Sensors;
use super::{Query, Source};
use crate::error::Result;
use crate::harness::{Arrivals, Budget, Command, Load, Slo};
use crate::sys::{MAX_THREADS, cores};
use crate::time::Span;
use crate::units::{Count, Rate, Real, require, within};
use crate::workload::Schema;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    job: String,
    description: Option<String>,
    /// `{high}` and `{low}` in it stand for the values that `selectivity` of all lie above and below.
    pattern: String,
    selectivity: Real,
    /// For the reader: what the file gives as it stands.
    pub matches: Option<Count>,

    pub input: Option<PathBuf>,
    sensors: Count,
    length: Span,
    ties: bool,
    seed: Count,

    pub engine: Engine,
    pub threads: Count,
    max_partial: Count,

    pub repetitions: Count,
    pub budget: Option<Budget>,
    pub command: Vec<Command>,
    pub whole_process: bool,
    load: Option<Rate>,
    duration: Option<Span>,
    warmup: Option<Span>,
    arrivals: Arrivals,
    slo: Option<Slo>,
    max_time: Option<Span>,
}

impl Schema for Settings {
    const LISTS: &[&str] = &["command"];
    const TEXTS: &[&str] = &["input", "pattern", "slo"];
    const PATHS: &[&str] = &["input"];
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            job: super::JOB.to_owned(),
            description: None,
            pattern: String::new(),
            selectivity: Real(0.01),
            matches: None,
            input: None,
            sensors: Count(1000),
            length: Span::seconds(10 * 3600),
            ties: true,
            seed: Count(1),
            engine: Engine::default(),
            threads: Count(cores().min(MAX_THREADS) as u64),
            max_partial: Count(DEFAULT_LIMIT),
            repetitions: Count(3),
            budget: None,
            command: Vec::new(),
            whole_process: false,
            load: None,
            duration: None,
            warmup: None,
            arrivals: Arrivals::Even,
            slo: None,
            max_time: None,
        }
    }
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        within("threads", self.threads.0, 1, MAX_THREADS as u64)?;
        within("repetitions", self.repetitions.0, 1, 10_000)?;
        within("sensors", self.sensors.0, 1, 1_000_000)?;
        require(self.selectivity.0 <= 1.0, "--selectivity must be at most 1, or 100%")?;
        require(self.load.is_none() || !self.whole_process, "--load cannot go with --whole-process")?;
        self.load().map_or(Ok(()), |load| load.check())?;
        self.query().map(drop)
    }

    pub fn thresholds(&self) -> [(&'static str, String); 2] {
        let rounded = |share: f64| ((share * 1e8).round() / 1e6).to_string();
        [("{high}", rounded(1.0 - self.selectivity.0)), ("{low}", rounded(self.selectivity.0))]
    }

    pub fn source(&self) -> Source {
        let text = self.thresholds().iter().fold(self.pattern.clone(), |text, (name, value)| text.replace(name, value));
        Source { name: "the workload's pattern".to_owned(), text }
    }

    pub fn query(&self) -> Result<Query> {
        self.source().parse()
    }

    pub fn sensors(&self) -> Sensors {
        Sensors { count: self.sensors.0, length: self.length, has_ties: self.ties, seed: self.seed.0 }
    }

    pub fn limit(&self) -> Limit {
        Limit(self.max_partial.0 as usize)
    }

    pub fn load(&self) -> Option<Load> {
        Some(Load {
            arrivals: self.arrivals,
            seed: self.seed.0,
            slo: self.slo.clone(),
            ..Load::new(self.load?, self.duration, self.warmup)
        })
    }
}
