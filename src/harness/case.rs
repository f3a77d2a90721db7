//! One combination of settings that is measured: a row of the results.

use serde::{Deserialize, Serialize};

use super::budget::Budget;
use super::load::schedule::Load;
use super::metric::Metrics;
use crate::settings::{Keys, show_setting};
use crate::support::units::choice;

/// The values of the setting `side` in a gate's results.
pub const SIDES: [&str; 2] = ["base", "head"];

choice! {
    /// What a case measures.
    #[derive(Default)]
    Kind {
        /// One of the job's own configurations.
        #[default]
        BuiltIn = "built-in",
        /// It gives no answer, and only marks the speed that no contender can pass.
        Limit = "limit",
        /// The user's own program.
        Command = "command",
    }
}

/// The trials that a case gets beyond its repetitions, unless it is under a load.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Adaptive {
    /// These come first, and are not counted.
    pub warmups: u64,
    /// Up to this many are counted, while the intervals are wide and there is time.
    pub max_repetitions: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    /// A case that is no algorithm on an engine, such as a command line, is known by this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The name before the values of `params` were filled in, which the cases of one sweep share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    pub kind: Kind,
    pub algo: String,
    pub engine: String,
    pub threads: Option<u64>,
    /// The other settings that the run swept over.
    pub params: Keys,
    /// The memory that an approximate algorithm was given.
    pub budget_bytes: Option<u64>,
    #[serde(rename = "exact")]
    pub is_exact: bool,
    pub repetitions: u64,
    /// What its throughput counts, in the plural. The harness fills it in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Without a load, the contender runs as fast as it can.
    #[serde(skip)]
    pub load: Option<Load>,
    #[serde(skip)]
    pub budget: Option<Budget>,
    /// A gate judges it by this, in place of its own minimum effect.
    #[serde(skip)]
    pub min_effect: Option<f64>,
    /// The keys of the metrics by which a gate judges only other cases.
    #[serde(skip)]
    pub unjudged: Vec<String>,
    /// Its program is meant to be the same on both sides of a gate.
    #[serde(skip)]
    pub shares_program: bool,
    #[serde(skip)]
    pub adaptive: Adaptive,
    /// The place in its group of the case that it is compared with, round by round.
    #[serde(skip)]
    pub baseline: Option<usize>,
}

impl Case {
    pub fn label(&self) -> String {
        self.label_without(&[])
    }

    /// The label that it shares with the cases that differ from it only in these settings.
    pub fn label_without(&self, keys: &[&str]) -> String {
        let mut words = vec![self.name.clone().unwrap_or_else(|| format!("{}/{}", self.algo, self.engine))];
        if let Some(threads) = self.threads.filter(|_| !keys.contains(&"threads")) {
            words.push(format!("×{threads}"));
        }
        for (key, value) in &self.params {
            // A name holds the job's own settings already, but not the side that a gate adds.
            let is_in_name = self.name.is_some() && key != "side";
            if !is_in_name && !keys.contains(&key.as_str()) {
                words.push(show_setting((key, value)));
            }
        }
        words.join(" ")
    }

    /// What its throughput counts, in the plural.
    pub fn items(&self, metrics: &Metrics) -> String {
        self.unit.clone().unwrap_or_else(|| metrics.items())
    }

    /// Whether its output is checked. That of a named case is only if it must be exact.
    pub fn has_answer(&self) -> bool {
        self.name.is_none() || self.is_exact
    }

    pub fn is_base(&self) -> bool {
        self.params.get("side").is_some_and(|side| side == SIDES[0])
    }

    pub fn is_command(&self) -> bool {
        self.kind == Kind::Command
    }

    pub fn is_limit(&self) -> bool {
        self.kind == Kind::Limit
    }
}
