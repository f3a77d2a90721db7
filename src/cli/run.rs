//! `wordstorm run`.

use clap::Args;

use super::Exit;
use super::experiment::ExperimentFlags;
use super::flags::LoadFlags;
use super::system::{HttpFlags, SystemFlags};
use crate::support::error::Result;

/// Measure algorithms and engines on one stream, and check their answers
#[derive(Args)]
#[command(after_help = "Examples:
  wordstorm run --algo segtree,cms --threads 1,2 --json result.json
  wordstorm run steady --load 500k,1M,2M --duration 30s
  wordstorm run steady --load 100k --command './counter {threshold} {window}'
  wordstorm run --url 'http://127.0.0.1:8080/items/{key}' --load 5k")]
pub struct Run {
    /// Run our own contenders as whole processes, which read a file or, under a --load, a pipe
    #[arg(long)]
    whole_process: bool,
    /// Without --repetitions, add no round to the first three that would end later than this [default: 30s]
    #[arg(long, value_name = "D")]
    max_time: Option<String>,
    #[command(flatten)]
    experiment: ExperimentFlags,
    #[command(flatten)]
    load: LoadFlags,
    #[command(flatten)]
    system: SystemFlags,
    #[command(flatten)]
    http: HttpFlags,
}

impl Run {
    pub fn execute(self) -> Result<Exit> {
        let own = serde_json::json!({ "whole_process": self.whole_process, "max_time": self.max_time });
        let (mut workload, repeats) =
            self.experiment.workload(self.http.workload_or("default"), (&self.load, &self.http, own))?;
        self.system.apply(&mut workload, self.experiment.asks_for_ours())?;
        self.experiment.execute(repeats.unwrap_or_default(), &workload)
    }
}
