//! Contenders that have a process to themselves: a user's command, or our own `watch`.

use std::path::Path;
use std::rc::Rc;

use super::contender::judged;
use super::score::Terms;
use super::stream::Stream;
use super::truth::Truth;
use super::{Settings, Summary};
use crate::alert::{Alert, parse_tsv_row};
use crate::error::{Context, excerpt};
use crate::harness::{Command, Contender, Failure, Runner, Sample, Trial, run_measured, try_arguments};
use crate::time::{Span, unix_seconds};
use crate::workload::START;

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
            Runner::Wordstorm(program) => self.run_watch(program, folder.path()),
        }
    }
}

impl Outside {
    fn read_rows(&self, path: &Path) -> Result<Vec<Alert>, Failure> {
        let window = self.settings.window()?;
        let text = std::fs::read(path).context(path.display())?;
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
        Ok(Trial { sample: finished.trial(trial.sample).sample, ..trial })
    }

    fn run_command(&self, command: &Command, folder: &Path) -> Result<Trial, Failure> {
        let Settings { threshold, window, tick, threads, .. } = &self.settings;
        let values = [
            ("{threshold}", threshold.map_or(0, |threshold| threshold.0).to_string()),
            ("{window}", unix_seconds(window.0)),
            ("{tick}", unix_seconds(tick.0)),
            ("{threads}", threads.0.to_string()),
            ("{input}", self.stream.path()?.display().to_string()),
        ];
        let finished = command.run(&values, self.timeout, folder)?;
        let mut rows = self.read_rows(&finished.stdout)?;
        rows.sort_by(Alert::order);
        let score = self.truth.score(&rows, Terms::new(&self.settings, None, START)?)?;
        if let Some(difference) = score.first_difference.filter(|_| command.exact) {
            return Err(Failure::Wrong(difference));
        }
        let sample =
            Sample { tweets: score.tweets, words: score.words, accuracy: Some(score.accuracy), ..Sample::default() };
        Ok(finished.trial(sample))
    }
}
