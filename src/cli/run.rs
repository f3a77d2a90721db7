//! `wordstorm run`.

use clap::Args;

use super::Exit;
use super::experiment::{ExperimentFlags, WorkloadFlagSet, flags_of_jobs};
use super::flags::{FlagList, FlagSet};
use super::system::SystemFlags;
use crate::support::error::Result;

/// Measure algorithms and engines on one stream, and check their answers
#[derive(Args)]
#[command(after_help = "Examples:
  wordstorm run --algo segtree,cms --threads 1,2 --json result.json
  wordstorm run steady --load 500k,1M,2M --duration 30s
  wordstorm run steady --load 100k --command './counter {threshold} {window}'
  wordstorm run --url 'http://127.0.0.1:8080/items/{key}' --load 5k
  wordstorm run --replay orders.jsonl --load 50k --time-field time --command ./sums --reference './old-sums {input}'
  wordstorm run --url https://localhost:8443 --replay access.log --speed 10")]
pub struct Run {
    #[command(flatten)]
    experiment: ExperimentFlags<RunSettings>,
    #[command(flatten)]
    system: SystemFlags,
}

struct RunSettings;

impl FlagSet for RunSettings {
    fn list() -> FlagList {
        flags_of_jobs()
    }
}

impl WorkloadFlagSet for RunSettings {}

impl Run {
    pub fn execute(self) -> Result<Exit> {
        let (workload, repeats) = self.experiment.workload("default", self.system.commands()?)?;
        self.experiment.execute(repeats.unwrap_or_default(), &workload)
    }
}
