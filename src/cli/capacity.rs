//! `wordstorm capacity`.

use clap::Args;

use super::Exit;
use super::experiment::{ExperimentFlags, WorkloadFlagSet, flags_of_jobs};
use super::flags::{FlagList, FlagSet};
use super::system::SystemFlags;
use crate::harness::{Experiment, LoadLayer};
use crate::support::error::Result;
use crate::support::units::Rate;

const FIRST_LOAD: Rate = Rate::per_second(1_000_000);

/// Search for the highest load that holds, starting from --load, or for the highest --speed of a replay
#[derive(Args)]
#[command(after_help = "Example:\n  wordstorm capacity --slo 'p99<50ms' --json capacity.json")]
pub struct Capacity {
    #[command(flatten)]
    experiment: ExperimentFlags<CapacitySettings>,
    #[command(flatten)]
    system: SystemFlags,
}

struct CapacitySettings;

impl FlagSet for CapacitySettings {
    fn list() -> FlagList {
        flags_of_jobs()
            .without(&["whole_process"])
            .described("max_time", "The most time that each contender spends in trials [default: 3m]")
            .described("repetitions", "How many trials must hold at the load that is found [default: 3]")
    }
}

impl WorkloadFlagSet for CapacitySettings {}

impl Capacity {
    pub fn execute(self) -> Result<Exit> {
        let (mut workload, _) = self.experiment.workload("steady", self.system.commands()?)?;
        if !workload.replays()
            && let Some(pacing) = workload.layer.find_mut::<LoadLayer>()
        {
            pacing.load.set_default(Some(FIRST_LOAD));
        }
        self.experiment.execute(Experiment::Capacity, &workload)
    }
}
