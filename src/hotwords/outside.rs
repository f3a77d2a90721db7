//! Contenders that have a process to themselves: a user's command, or our own `watch`.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::contender::judged;
use super::score::Terms;
use super::stream::Stream;
use super::truth::Truth;
use super::{Settings, Summary};
use crate::alert::{Alert, parse_tsv_row};
use crate::error::{Context, Error, Result, excerpt};
use crate::harness::{Contender, Failure, Finished, Sample, Trial, run_measured, try_arguments};
use crate::time::{Span, unix_seconds};
use crate::units::Count;
use crate::workload::START;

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

    pub fn mentions(&self, placeholder: &str) -> bool {
        self.args.iter().any(|argument| argument.contains(placeholder))
    }

    fn arguments(&self, settings: &Settings, input: &Path, output: &Path) -> Vec<String> {
        let values = [
            ("{threshold}", settings.threshold.map_or(0, |threshold| threshold.0).to_string()),
            ("{window}", unix_seconds(settings.window.0)),
            ("{tick}", unix_seconds(settings.tick.0)),
            ("{threads}", settings.threads.0.to_string()),
            ("{output}", output.display().to_string()),
            ("{input}", input.display().to_string()),
        ];
        self.args
            .iter()
            .map(|argument| values.iter().fold(argument.clone(), |text, (name, value)| text.replace(name, value)))
            .collect()
    }
}

/// The arguments with which `program watch` does what `settings` say.
fn watch_arguments(program: &Path, settings: &Settings, input: &Path, summary: &Path) -> Vec<String> {
    let mut arguments =
        vec![program.display().to_string(), "watch".to_owned(), "--emit=ticks".to_owned(), "--output=tsv".to_owned()];
    let flag = |(key, value): (String, serde_json::Value)| {
        format!("--{}={}", key.replace('_', "-"), value.as_str().map_or(value.to_string(), str::to_owned))
    };
    arguments.extend(settings.watch_keys().into_iter().map(flag));
    arguments.extend([format!("--summary={}", summary.display()), "--".to_owned(), input.display().to_string()]);
    arguments
}

#[derive(Clone)]
pub enum Runner {
    /// A `wordstorm` executable.
    Watch(PathBuf),
    Command(Command),
}

impl Runner {
    pub fn this_program() -> Result<Self> {
        std::env::current_exe().map(Self::Watch).context("finding this program")
    }
}

#[derive(Clone)]
pub struct Outside {
    pub runner: Runner,
    pub timeout: Span,
    pub settings: Settings,
    pub stream: Rc<Stream>,
    pub truth: Rc<Truth>,
}

impl Contender for Outside {
    fn trial(&self) -> Result<Trial, Failure> {
        let folder = tempfile::tempdir().context("a temporary folder")?;
        match &self.runner {
            Runner::Command(command) => self.run_command(command, folder.path()),
            Runner::Watch(program) => self.run_watch(program, folder.path()),
        }
    }
}

impl Outside {
    fn read_rows(&self, path: &Path) -> Result<Vec<Alert>, Failure> {
        let window = self.settings.window()?;
        let text = std::fs::read(path).map_err(|_| Failure::Wrong("it wrote no file at {output}".to_owned()))?;
        let parse = |(number, line): (u64, &str)| {
            let fault = || {
                format!("line {number} of its output is not time, state, word and count: {}", excerpt(line.as_bytes()))
            };
            parse_tsv_row(line, window).ok_or_else(|| Failure::Wrong(fault()))
        };
        (1..).zip(String::from_utf8_lossy(&text).lines()).filter(|(_, line)| !line.is_empty()).map(parse).collect()
    }

    fn run_watch(&self, program: &Path, folder: &Path) -> Result<Trial, Failure> {
        let summary = folder.join("summary.json");
        let arguments = |input: &Path| watch_arguments(program, &self.settings, input, &summary);
        let finished = run_measured(&arguments(self.stream.path()?), self.timeout, folder).map_err(|crash| {
            // If it also refuses an empty input, it is the settings that it cannot work with.
            let refusal = try_arguments(&arguments(Path::new("/dev/null")), self.timeout, folder).err();
            refusal.filter(|failure| matches!(failure, Failure::Skipped(_))).unwrap_or(crash)
        })?;
        let summary: Summary = serde_json::from_str(&crate::files::read_text(&summary)?)
            .map_err(|error| Failure::Crashed(format!("its summary: {error}")))?;
        let notices =
            finished.stderr.lines().filter_map(|line| line.strip_prefix("wordstorm: ")).map(str::to_owned).collect();
        let terms = Terms::new(&self.settings, Some(&summary), START)?;
        let trial =
            judged(&self.settings, summary, self.truth.score(&self.read_rows(&finished.stdout)?, terms)?, notices)?;
        Ok(Trial { sample: with_usage(trial.sample, &finished), ..trial })
    }

    fn run_command(&self, command: &Command, folder: &Path) -> Result<Trial, Failure> {
        let output = folder.join("rows.tsv");
        let arguments = command.arguments(&self.settings, self.stream.path()?, &output);
        if arguments.is_empty() {
            return Err(Error::invalid("its args are empty").into());
        }
        let finished = run_measured(&arguments, command.timeout.unwrap_or(self.timeout), folder)?;
        let mut rows = self.read_rows(if command.mentions("{output}") { &output } else { &finished.stdout })?;
        rows.sort_by(Alert::order);
        let score = self.truth.score(&rows, Terms::new(&self.settings, None, START)?)?;
        if let Some(difference) = score.first_difference.filter(|_| command.exact) {
            return Err(Failure::Wrong(difference));
        }
        let sample =
            Sample { tweets: score.tweets, words: score.words, accuracy: Some(score.accuracy), ..Sample::default() };
        let mut trial = Trial { sample: with_usage(sample, &finished), ..Trial::default() };
        let startup =
            finished.stderr.lines().find_map(|line| line.strip_prefix(STARTUP_PREFIX)?.trim().parse::<f64>().ok());
        if let Some(startup) = startup.filter(|startup| (0.0..trial.sample.seconds).contains(startup)) {
            let rate = score.tweets as f64 / (trial.sample.seconds - startup);
            trial.details.extend([
                ("startup_seconds".to_owned(), startup),
                ("tweets_per_second_after_startup".to_owned(), rate),
            ]);
        }
        Ok(trial)
    }
}

fn with_usage(sample: Sample, Finished { usage, .. }: &Finished) -> Sample {
    Sample {
        seconds: usage.seconds,
        cpu_seconds: usage.cpu_seconds,
        resident_bytes: Some(usage.resident_bytes),
        ..sample
    }
}
