//! The flags of `wordstorm gate`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::cli::experiment::{ExperimentFlags, WorkloadFlagSet, flags_of_jobs};
use crate::cli::flags::{FlagList, FlagSet};
use crate::cli::program::{ProgramFlags, TreeSettings};
use crate::harness::{MAX_PAIRS, MIN_PAIRS, Metrics, Rules, Workload};
use crate::jobs::command;
use crate::settings::{Keys, Layer};
use crate::support::error::Result;
use crate::support::time::Micros;
use crate::support::units::{Count, Real, within};

const WORKLOAD_HEADING: &str = "Gating a workload, in place of timing a program";
pub const DEFAULT_TIME: Micros = Micros::seconds(100);

/// Compare two builds of a program, and fail if the new one is slower or less accurate
#[derive(Args)]
#[command(after_help = "Examples:
  wordstorm gate --base main
  wordstorm gate --base main --head . --build make --same-output -- ./parse big.json
  wordstorm gate --base main --pytest
  wordstorm gate --base './old {threshold}' --head './new {threshold}' --load 100k
  wordstorm gate --base origin/main --junit gate.xml
  wordstorm gate --base './old {input} {threshold}' --head './new {input} {threshold}'

Exit status: 0 pass, 1 fail, 2 error, 3 undecided.")]
pub struct Gate {
    /// With a program, a suite or a wordstorm.toml: a git revision or a folder. Otherwise: a wordstorm executable, a revision of
    /// wordstorm, a command line, a URL, or one of the workload's commands
    #[arg(long, value_name = "X", required_unless_present = "calibrate")]
    pub base: Option<String>,
    /// The same, for the side that is judged [default: the working tree, or else this program]
    #[arg(long, value_name = "Y")]
    pub head: Option<String>,
    /// Compare the head with itself, and tell the smallest change that this machine can detect
    #[arg(long, conflicts_with = "base")]
    pub calibrate: bool,
    /// How much worse precision, recall and memory may be
    #[arg(long, value_name = "P", default_value = "1%")]
    pub tolerance: Real,
    /// Start no more pairs after this long, once six have run. Builds are not counted [default: 100s, or 5m under a --load]
    #[arg(long, value_name = "D")]
    pub max_time: Option<Micros>,
    /// Run exactly this many pairs [default: until the gate can decide]
    #[arg(long, value_name = "N")]
    pub repetitions: Option<Count>,
    /// Exit with 0, not 3, when the gate cannot decide, unless the head is probably worse
    #[arg(long)]
    pub allow_undecided: bool,
    /// Leave both trees, and say where they are
    #[arg(long)]
    pub keep: bool,
    #[command(flatten)]
    pub trees: ProgramFlags<TreeSettings>,
    #[command(flatten)]
    pub experiment: ExperimentFlags<GateSettings>,
    /// Keep cargo's files here, so that the next gate builds its revisions of wordstorm sooner
    #[arg(long, value_name = "DIR", conflicts_with_all = ["program", "suite"], help_heading = WORKLOAD_HEADING)]
    pub build_cache: Option<PathBuf>,
    /// The program that each side runs in its own tree, with its arguments. Beside a suite's flag, the suite's command
    #[arg(last = true, value_name = "PROGRAM", help_heading = None)]
    pub program: Vec<String>,
    /// The workload of commands and suites that was named or found.
    #[arg(skip)]
    pub file: Option<PathBuf>,
}

pub struct GateSettings;

impl FlagSet for GateSettings {
    fn list() -> FlagList {
        flags_of_jobs().without(&["repetitions", "max_time", "whole_process", "setup"]).under(WORKLOAD_HEADING)
    }
}

impl WorkloadFlagSet for GateSettings {
    const HEADING: Option<&str> = Some(WORKLOAD_HEADING);
}

impl Gate {
    /// What was given for the base and for the head.
    pub fn given(&self) -> [Option<&str>; 2] {
        [if self.calibrate { &self.head } else { &self.base }, &self.head].map(Option::as_deref)
    }

    /// Whether each side is a tree in which the user's program is built.
    pub fn has_trees(&self) -> bool {
        !self.program.is_empty() || self.trees.names_suites() || self.file.is_some()
    }

    pub fn names(&self) -> [&str; 2] {
        if self.has_trees() {
            self.given().map(|name| name.filter(|name| *name != ".").unwrap_or("the working tree"))
        } else {
            self.given().map(|name| name.unwrap_or("this build"))
        }
    }

    /// The workload's settings, and the lines that only the gate knows.
    pub fn settings(&self, workload: &Workload) -> Keys {
        let mut settings = workload.layer.keys();
        settings.extend(self.trees.settings.layer.keys());
        settings.insert("args".to_owned(), self.program.clone().into());
        settings.insert("lines".to_owned(), json!([self.base, self.head]));
        settings
    }

    /// The number of pairs, if it was given.
    pub fn pairs(&self, settings: &command::Settings) -> Result<Option<usize>> {
        let Some(count) = self.repetitions.or(settings.measurement.repetitions) else { return Ok(None) };
        within("repetitions", count.0, MIN_PAIRS as u64, MAX_PAIRS as u64)?;
        Ok(Some(count.0 as usize))
    }

    pub fn rules<'a>(&self, metrics: &'a Metrics, settings: &command::Settings, max_time: Micros) -> Result<Rules<'a>> {
        Ok(Rules {
            names: self.names().map(str::to_owned),
            metrics,
            min_effect: (!self.calibrate).then_some(settings.min_effect()?),
            tolerance: self.tolerance.0,
            allow_undecided: self.allow_undecided,
            max_time,
            pairs: self.pairs(settings)?,
            stops_at_failure: false,
        })
    }
}
