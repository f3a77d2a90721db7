//! `wordstorm run`.

use clap::Args;

use super::Exit;
use super::experiment::ExperimentFlags;
use super::flags::LoadFlags;
use crate::support::error::Result;

/// Measure algorithms and engines on one stream, and check their answers
#[derive(Args)]
#[command(after_help = "Examples:
  wordstorm run --algo segtree,cms --threads 1,2 --json result.json
  wordstorm run steady --load 500k,1M,2M --duration 30s")]
pub struct Run {
    /// Time whole processes that read a file, as is done when a workload has commands
    #[arg(long)]
    whole_process: bool,
    /// Without --repetitions, add no round to the first three that would end later than this [default: 30s]
    #[arg(long, value_name = "D")]
    max_time: Option<String>,
    #[command(flatten)]
    experiment: ExperimentFlags,
    #[command(flatten)]
    load: LoadFlags,
}

impl Run {
    pub fn execute(self) -> Result<Exit> {
        let own = serde_json::json!({ "whole_process": self.whole_process, "max_time": self.max_time });
        let (workload, repeats) = self.experiment.workload("default", (&self.load, own))?;
        self.experiment.execute(repeats.unwrap_or_default(), &workload)
    }
}
