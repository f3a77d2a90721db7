//! `wordstorm capacity`.

use clap::Args;

use super::Exit;
use super::experiment::ExperimentFlags;
use super::flags::LoadFlags;
use crate::harness::Experiment;
use crate::support::error::Result;

const FIRST_LOAD: &str = "1M";

/// Search for the highest load that holds, starting from --load [default workload: steady]
#[derive(Args)]
#[command(after_help = "Example:\n  wordstorm capacity --slo 'p99<50ms' --json capacity.json")]
pub struct Capacity {
    /// The most time that each contender spends in trials [default: 3m]
    #[arg(long, value_name = "D")]
    max_time: Option<String>,
    #[command(flatten)]
    experiment: ExperimentFlags,
    #[command(flatten)]
    load: LoadFlags,
}

impl Capacity {
    pub fn execute(self) -> Result<Exit> {
        let own = serde_json::json!({ "max_time": self.max_time });
        let (mut workload, _) = self.experiment.workload("steady", (&self.load, own))?;
        workload.keys.entry("load").or_insert(FIRST_LOAD.into());
        self.experiment.execute(Experiment::Capacity, &workload)
    }
}
