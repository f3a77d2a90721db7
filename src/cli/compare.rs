//! `wordstorm compare`.

use clap::Args;

use super::Exit;
use super::experiment::{ExperimentFlags, WorkloadFlagSet};
use super::flags::{FlagList, FlagSet};
use super::system::CommandFlags;
use crate::harness::{Experiment, LoadSettings};
use crate::jobs::hotwords::{self, prepare_to_compare};
use crate::support::error::{Error, Result};

/// Compare algorithms on one stream in the same memory, and advise which to use
#[derive(Args)]
#[command(
    after_help = "Example:\n  wordstorm compare --input tweets.csv --algo cms,space-saving --memory 64KiB,1MiB\n  wordstorm compare --input tweets.csv --threshold 40 --tune\n  wordstorm compare --input web.trace.xz --format u32be --window all --top 100 --tune"
)]
pub struct Compare {
    #[command(flatten)]
    experiment: ExperimentFlags<CompareSettings>,
    #[command(flatten)]
    commands: CommandFlags,
}

struct CompareSettings;

impl FlagSet for CompareSettings {
    fn list() -> FlagList {
        FlagList::of::<hotwords::Settings>()
            .except(&FlagList::of::<LoadSettings>())
            .without(&["pool", "max_time", "whole_process", "examples"])
            .described("repetitions", "How many times each contender runs on each seed [default: 1]")
    }
}

impl WorkloadFlagSet for CompareSettings {}

impl Compare {
    pub fn execute(self) -> Result<Exit> {
        let (mut workload, _) = self.experiment.workload("compare", self.commands.commands()?)?;
        let Some(layer) = workload.layer.find_mut() else {
            return Err(Error::invalid("compare is for hot words: for another job, give `run` a list of engines"));
        };
        prepare_to_compare(layer);
        self.experiment.execute(Experiment::Compare, &workload)
    }
}
