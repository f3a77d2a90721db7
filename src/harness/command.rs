//! Contenders that have a process to themselves.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Entrant, Failure, Finished, Sample, Trial, run_measured};
use crate::error::{Context, Result};
use crate::time::Span;
use crate::units::Count;

pub const DEFAULT_TIMEOUT: Span = Span::seconds(600);
/// A command may tell, on a line of standard error, how much of its time went to starting up.
const STARTUP_PREFIX: &str = "startup_seconds=";

/// Somebody's own implementation of the job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub name: String,
    /// The program and its arguments, with placeholders.
    pub args: Vec<String>,
    /// An inexact command is scored, and its rows are never called wrong.
    #[serde(default = "yes")]
    pub exact: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repetitions: Option<Count>,
}

fn yes() -> bool {
    true
}

impl Command {
    pub fn new(name: &str, args: Vec<String>) -> Self {
        Self { name: name.to_owned(), args, exact: true, timeout: None, repetitions: None }
    }

    fn mentions(&self, placeholder: &str) -> bool {
        self.args.iter().any(|argument| argument.contains(placeholder))
    }

    /// Its entrant, where `ours` is that of our own contender with the same settings.
    pub fn entrant(&self, ours: Entrant) -> Entrant {
        Entrant {
            algo: self.name.clone(),
            engine: "command".to_owned(),
            threads: ours.threads.filter(|_| self.mentions("{threads}")),
            is_exact: self.exact,
            repetitions: self
                .repetitions
                .map_or(ours.repetitions, |repetitions| repetitions.0.clamp(1, ours.repetitions)),
            ..ours
        }
    }

    /// `values` fill its placeholders. Its rows are then in `stdout`, also if it wrote them to `{output}`.
    pub fn run(&self, values: &[(&str, String)], timeout: Span, folder: &Path) -> Result<Finished, Failure> {
        let output = folder.join("rows.tsv");
        let fill = |argument: &String| {
            values.iter().fold(argument.replace("{output}", &output.to_string_lossy()), |text, (name, value)| {
                text.replace(name, value)
            })
        };
        if self.args.is_empty() {
            return Err(Failure::Skipped("its args are empty".to_owned()));
        }
        let finished =
            run_measured(&self.args.iter().map(fill).collect::<Vec<_>>(), self.timeout.unwrap_or(timeout), folder)?;
        match self.mentions("{output}") {
            true if !output.is_file() => Err(Failure::Wrong("it wrote no file at {output}".to_owned())),
            true => Ok(Finished { stdout: output, ..finished }),
            false => Ok(finished),
        }
    }
}

#[derive(Clone)]
pub enum Runner {
    Wordstorm(PathBuf),
    Command(Command),
}

impl Runner {
    /// With no command, it is this program.
    pub fn of(command: Option<Command>) -> Result<Self> {
        let this_program = || std::env::current_exe().map(Self::Wordstorm).context("finding this program");
        command.map_or_else(this_program, |command| Ok(Self::Command(command)))
    }
}

impl Finished {
    /// Puts the process's own times and memory into `sample`.
    pub fn trial(&self, sample: Sample) -> Trial {
        let (usage, mut trial) = (&self.usage, Trial::default());
        let startup =
            self.stderr.lines().find_map(|line| line.strip_prefix(STARTUP_PREFIX)?.trim().parse::<f64>().ok());
        if let Some(startup) = startup.filter(|startup| (0.0..usage.seconds).contains(startup)) {
            let rate = sample.tweets as f64 / (usage.seconds - startup);
            trial.details.extend([
                ("startup_seconds".to_owned(), startup),
                ("tweets_per_second_after_startup".to_owned(), rate),
            ]);
        }
        Trial {
            sample: Sample {
                seconds: usage.seconds,
                cpu_seconds: usage.cpu_seconds,
                resident_bytes: Some(usage.resident_bytes),
                ..sample
            },
            ..trial
        }
    }
}
