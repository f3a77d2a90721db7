//! `wordstorm bench`.

use clap::Args;

use super::Exit;
use super::flags::{FlagList, FlagSet};
use super::measure::{exit_of, measure};
use super::program::{self, ProgramFlags};
use super::results::ResultFlags;
use crate::harness::{Experiment, is_line};
use crate::jobs::command::{self, SettingsLayer};
use crate::support::error::Result;

/// Time any commands in interleaved rounds, and compare each with the first
#[derive(Args)]
#[command(after_help = "Exit status: 0 done, 1 an output differs, 2 a command failed.

Examples:
  wordstorm bench 'gzip -c big.log' 'zstd -c big.log'
  wordstorm bench --param cores=1,2 --same-output 'sort --parallel {cores} words.txt' --json sort.json
  wordstorm bench --pytest parse")]
#[command(mut_arg("repetitions", |flag| flag.conflicts_with("max_time")))]
pub struct Bench {
    /// Each is one line, in quotes. It is split as a shell would, and run without one
    #[arg(value_name = "COMMAND", required_unless_present_any = ["last", "suite"])]
    commands: Vec<String>,
    #[command(flatten)]
    program: ProgramFlags<BenchSettings>,
    #[command(flatten)]
    results: ResultFlags,
    /// One more command, with its arguments. Beside a suite's flag, the command that runs the suite
    #[arg(last = true, value_name = "PROGRAM", help_heading = None)]
    last: Vec<String>,
}

struct BenchSettings;

impl FlagSet for BenchSettings {
    fn list() -> FlagList {
        let max_time =
            "Stop after this long, if the intervals are not narrow before [default: 30s, and at least six rounds]";
        FlagList::of::<command::Settings>()
            .without(&[
                "build",
                "include",
                "benchmarks_from",
                "min_effect",
                "shared_program",
                "only",
                "explain",
                "whole_process",
            ])
            .described("max_time", max_time)
            .described("repetitions", "Run exactly this many rounds")
    }
}

impl Bench {
    fn layer(&self) -> Result<SettingsLayer> {
        let has_more_lines = !self.program.names_suites() && self.last.first().is_some_and(|first| is_line(first));
        let (more_lines, last) = self.last.split_at(if has_more_lines { self.last.len() } else { 0 });
        let commands = self.commands.iter().chain(more_lines).map(|line| self.program.command_of_line(line));
        self.program.layer(commands.collect::<Result<_>>()?, last)
    }

    pub fn execute(self) -> Result<Exit> {
        let workload = program::workload(self.layer()?);
        self.results.check(&workload.files())?;
        let results = measure(Experiment::Bench, &workload)?;
        exit_of(&results, self.results.deliver(&results, false))
    }
}
