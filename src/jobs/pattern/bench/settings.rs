//! Every setting of the pattern job. Workload keys and flags have the same names.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::sensors::Sensors;
use crate::harness::{Load, LoadSettings, MeasurementSettings};
use crate::jobs::pattern::evaluate::{Engine, Limit};
use crate::jobs::pattern::matcher::DEFAULT_LIMIT;
use crate::jobs::pattern::{Query, Source};
use crate::support::error::Result;
use crate::support::machine::{MAX_THREADS, default_threads};
use crate::support::time::Micros;
use crate::support::units::{Count, Real, require, within};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    job: Option<String>,
    description: Option<String>,
    /// `{high}` and `{low}` in it stand for the values that `selectivity` of all lie above and below.
    pattern: String,
    selectivity: Real,
    /// It only tells the reader how many matches the workload gives when no flag changes it.
    pub matches: Option<Count>,

    pub input: Option<PathBuf>,
    sensors: Count,
    length: Micros,
    ties: bool,
    seed: Count,

    pub engine: Engine,
    pub threads: Count,
    max_partial: Count,

    #[serde(flatten)]
    pub measurement: MeasurementSettings,
    #[serde(flatten)]
    pacing: LoadSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            job: None,
            description: None,
            pattern: String::new(),
            selectivity: Real(0.01),
            matches: None,
            input: None,
            sensors: Count(1000),
            length: Micros::seconds(10 * 3600),
            ties: true,
            seed: Count(1),
            engine: Engine::default(),
            threads: default_threads(),
            max_partial: Count(DEFAULT_LIMIT),
            measurement: Default::default(),
            pacing: Default::default(),
        }
    }
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        within("threads", self.threads.0, 1, MAX_THREADS as u64)?;
        self.measurement.check()?;
        within("sensors", self.sensors.0, 1, 1_000_000)?;
        require(self.selectivity.0 <= 1.0, "--selectivity must be at most 1, or 100%")?;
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
        self.pacing.load(self.seed)
    }
}
