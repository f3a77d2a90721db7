//! All that one experiment found.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::harness::standard::ERRORS;
use crate::harness::{Case, GateOutcome, Measurement, Metric, Metrics, Revision, Status};
use crate::settings::Keys;
use crate::support::interrupt;
use crate::support::machine::{self, Machine};
use crate::support::units::{choice, rounded_size};

choice! {
    /// The command that made a result file.
    #[derive(Default)]
    Experiment { #[default] Run = "run", Capacity = "capacity", Compare = "compare", Gate = "gate", Bench = "bench" }
}

/// Store it with `write`, which puts the figures in their places.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Results {
    #[serde(default)]
    pub experiment: Experiment,
    pub version: String,
    /// None if the program was not built from a repository.
    pub commit: Option<String>,
    /// The commit of the user's repository, if a program from there was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured: Option<Revision>,
    pub created: String,
    pub machine: Machine,
    pub workload: Keys,
    /// The peak of the harness itself, with its input and reference.
    pub peak_resident_bytes: u64,
    #[serde(default)]
    pub interrupted: bool,
    /// Why something that was asked for did not run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    /// What the job said on standard error about its input and its settings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capacity: Vec<Capacity>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<GateOutcome>,
    pub results: Vec<Measurement>,
    /// The job's declarations. A file from the first release has none, and the reader supplies them.
    #[serde(default)]
    pub metrics: Metrics,
}

/// What a search found: the limit lies between the two rates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capacity {
    #[serde(flatten)]
    pub case: Case,
    pub holds_per_second: Option<u64>,
    pub fails_per_second: Option<u64>,
    /// The same two as multiples of a recording's pace, if one was played.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holds_speed: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fails_speed: Option<f64>,
    /// What gave way at the rate that fails.
    pub fault: Option<String>,
    pub generator_is_limit: bool,
    /// The search came to its end, and did not run out of time.
    #[serde(rename = "settled")]
    pub is_settled: bool,
}

impl Results {
    pub fn new(workload: Keys, metrics: &Metrics) -> Self {
        Self {
            experiment: Experiment::Run,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            commit: option_env!("WORDSTORM_COMMIT").map(str::to_owned),
            measured: None,
            created: format!("{:.0}", jiff::Timestamp::now()),
            machine: Machine::detect(),
            workload,
            peak_resident_bytes: 0,
            interrupted: false,
            errors: Vec::new(),
            notices: Vec::new(),
            capacity: Vec::new(),
            advice: Vec::new(),
            gate: None,
            results: Vec::new(),
            metrics: metrics.clone(),
        }
    }

    fn name_units(&mut self) {
        let measured = self.results.iter_mut().map(|result| &mut result.case);
        let searched = self.capacity.iter_mut().map(|capacity| &mut capacity.case);
        for case in measured.chain(searched) {
            case.unit = Some(match self.metrics.item_of_engine {
                Some(item_of) => format!("{}s", item_of(&case.engine)),
                None => self.metrics.items(),
            });
        }
    }

    /// Gives a stored file the words that its job uses today.
    pub fn update(&mut self, current: Metrics) {
        self.metrics.update(current);
        self.name_units();
    }

    /// Fills in what is known only once the experiment is over, and hides its secrets. All results pass here.
    pub fn ended(mut self) -> Self {
        self.name_units();
        self.metrics.declared.iter_mut().for_each(Metric::adopt_printed_unit);
        for result in &self.results {
            if result.status == Status::Skipped && result.case.is_command() {
                self.errors.push(format!("{} did not run: {}", result.case.label(), result.notes.join("; ")));
            }
        }
        self.peak_resident_bytes = machine::peak_resident_bytes();
        self.interrupted = interrupt::is_requested();
        self.hide_secrets();
        self
    }

    /// Why a result that has figures fails its run: its budget, its SLO, and requests that failed.
    pub fn broken_limits(&self, result: &Measurement) -> Vec<String> {
        let mut reasons = result.over_budget.clone();
        // A search goes past the limit on purpose.
        if self.capacity.is_empty() {
            let has_budget = result.load.as_ref().is_some_and(|load| load.errors_have_budget);
            if let Some(errors) = result.figure(ERRORS).filter(|errors| *errors > 0.0 && !has_budget) {
                let causes = result.load.as_ref().and_then(|load| load.errors.summary());
                reasons.push(causes.unwrap_or_else(|| format!("{errors} requests failed")));
            }
            reasons.extend(result.slo_breach().map(str::to_owned));
        }
        reasons
    }

    /// Files whose machines have the same description can be compared.
    pub fn kind_of_machine(&self) -> String {
        let Machine { cpu, cores, memory_bytes, os, .. } = &self.machine;
        // The memory that a kernel reports varies a little from boot to boot.
        let memory = rounded_size((*memory_bytes).checked_next_power_of_two().unwrap_or(u64::MAX));
        format!("{cpu}, {cores} cores, up to {memory}, {os}")
    }

    /// The commit that the figures are of. Our own says nothing about the user's program.
    pub fn measured_commit(&self) -> Option<&str> {
        match &self.measured {
            Some(revision) => Some(&revision.commit),
            None if self.results.iter().any(|result| result.case.is_command()) => None,
            None => self.commit.as_deref(),
        }
    }

    /// The settings that may give the same cases other figures than they have in `earlier`.
    pub fn changed_settings<'a>(&'a self, earlier: &'a Self) -> Vec<&'a str> {
        // These give other cases, or more trials of them.
        const HARMLESS: [&str; 9] =
            ["description", "algo", "engine", "threads", "load", "repetitions", "max_time", "min_effect", "command"];
        // A setting that one release stores and another does not has not changed.
        let is_same_build = self.version == earlier.version && self.commit == earlier.commit;
        let differs = |key: &&str| match [self, earlier].map(|file| file.workload.get(*key)) {
            [Some(now), Some(before)] => now != before,
            _ => is_same_build || *key == "input",
        };
        let keys = self.workload.keys().chain(earlier.workload.keys()).map(String::as_str).unique();
        keys.filter(|key| !HARMLESS.contains(key)).filter(differs).collect()
    }
}
