//! The result file.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Entrant, Measurement, Ruling};
use crate::error::{Error, Result};
use crate::sys::Machine;
use crate::units::choice;
use crate::workload::Keys;

const FORMAT: u64 = 1;

choice! {
    /// The command that made a result file.
    #[derive(Default)]
    Experiment { #[default] Run = "run", Capacity = "capacity", Compare = "compare", Gate = "gate" }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Results {
    pub format: u64,
    #[serde(default)]
    pub experiment: Experiment,
    pub version: String,
    /// None if the program was not built from a repository.
    pub commit: Option<String>,
    pub created: String,
    pub machine: Machine,
    pub workload: Keys,
    /// Of the harness, with its input and reference.
    pub peak_resident_bytes: u64,
    #[serde(default)]
    pub interrupted: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capacity: Vec<Capacity>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<Ruling>,
    pub results: Vec<Measurement>,
}

/// What a search found: the limit lies between the two rates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capacity {
    #[serde(flatten)]
    pub entrant: Entrant,
    pub holds_per_second: Option<u64>,
    pub fails_per_second: Option<u64>,
    /// What gave way at the rate that fails.
    pub fault: Option<String>,
    pub generator_is_limit: bool,
    /// The search came to its end, and did not run out of time.
    #[serde(rename = "settled")]
    pub is_settled: bool,
}

impl Results {
    pub fn new(workload: Keys, results: Vec<Measurement>) -> Self {
        Self {
            format: FORMAT,
            experiment: Experiment::Run,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            commit: option_env!("WORDSTORM_COMMIT").map(str::to_owned),
            created: format!("{:.0}", jiff::Timestamp::now()),
            machine: Machine::detect(),
            workload,
            peak_resident_bytes: 0,
            interrupted: false,
            capacity: Vec::new(),
            advice: Vec::new(),
            gate: None,
            results,
        }
    }

    pub(super) fn ended(self) -> Self {
        Self {
            peak_resident_bytes: crate::sys::peak_resident_bytes(),
            interrupted: crate::interrupt::is_requested(),
            ..self
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u64,
        }

        let text = crate::files::read_text(path)?;
        let damaged = |error: serde_json::Error| {
            let message = format!("this is not a result file, or it is damaged: {error}");
            Error::at_line(path.display(), error.line() as u64, message)
        };
        match serde_json::from_str::<Versioned>(&text).map_err(damaged)?.format {
            FORMAT => serde_json::from_str(&text).map_err(damaged),
            other => Err(Error::invalid(format!(
                "{}: this wordstorm reads results of format {FORMAT}, not {other}: upgrade it",
                path.display()
            ))),
        }
    }
}
