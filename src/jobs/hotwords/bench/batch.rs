//! Hot words in one whole dataset.

use std::path::Path;
use std::rc::Rc;

use tempfile::TempPath;

use super::arguments::{placeholders, watch_arguments};
use super::checked::checked_trial;
use super::dataset::Dataset;
use super::expected::Expected;
use super::metrics::WORDS;
use super::score::Criteria;
use super::settings::Settings;
use crate::engine::RuleSet;
use crate::engine::alert::{Alert, State, parse_tsv_row};
use crate::engine::select::Selection;
use crate::harness::standard::RESIDENT;
use crate::harness::{BatchJob, BuildOutput, Driver, Experiment, Failure, Trial};
use crate::input::generator::START;
use crate::jobs::hotwords::{WatchSummary, watch};
use crate::support::error::{Result, excerpt};
use crate::support::files::read_text;
use crate::support::notice::NoticeBuffer;

const SUMMARY_FILE: &str = "summary.json";

/// A case's settings, with the threshold filled in, and what it runs on and must answer.
#[derive(Clone)]
pub struct Setup {
    pub settings: Settings,
    pub dataset: Rc<Dataset>,
    pub expected: Rc<Expected>,
    /// What a command reads in place of the dataset's own file.
    pub native_copy: Option<Rc<TempPath>>,
}

impl Setup {
    /// Whether a command is given the selected records in the native form. Only `run` leaves it a plain file as it is.
    pub fn needs_native_copy(&self, experiment: Experiment) -> bool {
        let Settings { input, query, selection, reading, .. } = &self.settings;
        let is_trace = reading.options().is_ok_and(|options| options.trace.is_some());
        let is_compared_file = input.is_some() && experiment == Experiment::Compare;
        *selection != Selection::default() || query.is_by_records() || is_trace || is_compared_file
    }

    /// The most memory that it takes as a process of its own.
    pub fn resident_bytes(self) -> Option<f64> {
        Driver::new(None, true).ok()?.batch(self).ok()?.trial().ok()?.sample.figure(RESIDENT)
    }

    fn parse_rows(&self, text: &str) -> Result<Vec<Alert>, Failure> {
        let window = self.settings.query.window()?;
        let parse = |(number, line): (u64, &str)| {
            parse_tsv_row(line, window).filter(|row| row.state == State::Hot).ok_or_else(|| {
                let line = excerpt(line.as_bytes());
                Failure::Wrong(format!("line {number} of its output is not time, hot, word and count: {line}"))
            })
        };
        (1..).zip(text.lines()).filter(|(_, line)| !line.is_empty()).map(parse).collect()
    }

    fn check_engine(
        &self,
        mut rows: Vec<Alert>,
        summary: WatchSummary,
        notices: Vec<String>,
    ) -> Result<Trial, Failure> {
        // A ranking comes in the order of its counts. Any other order of rows is part of what is checked.
        if self.settings.top.is_some() {
            rows.sort_by(Alert::order);
        }
        let score = self.expected.score(&rows, Criteria::new(&self.settings, Some(&summary), START)?)?;
        checked_trial(&self.settings, summary, score, notices)
    }
}

impl BatchJob for Setup {
    fn input(&self) -> Result<&Path> {
        self.native_copy.as_ref().map_or_else(|| self.dataset.path(), |copy| Ok(copy))
    }

    fn placeholders(&self) -> Vec<(&'static str, String)> {
        placeholders(&self.settings, self.expected.threshold)
    }

    fn check_command(&self, rows: &str, is_exact: bool) -> Result<Trial, Failure> {
        let mut rows = self.parse_rows(rows)?;
        rows.sort_by(Alert::order);
        let score = self.expected.score(&rows, Criteria::new(&self.settings, None, START)?)?;
        if is_exact && let Some(difference) = score.first_difference {
            return Err(Failure::Wrong(difference));
        }
        let trial = Trial::new(score.tweets, 0.0).with(WORDS, score.words as f64);
        Ok(score.accuracy.record(trial))
    }

    fn run_engine(&self) -> Result<Trial, Failure> {
        let rules = RuleSet::new(self.settings.watch())?;
        let input = self.dataset.open(&rules)?;
        let mut rows = Vec::new();
        let notices = NoticeBuffer::default();
        let summary = watch(&rules, &input, &mut rows, &notices.notify())?;
        self.check_engine(rows, summary, notices.take())
    }

    fn build_arguments(&self, input: &Path, folder: &Path) -> Result<Vec<String>, Failure> {
        let mut arguments = watch_arguments(&self.settings);
        arguments.push(format!("--summary={}", folder.join(SUMMARY_FILE).display()));
        arguments.extend(["--".to_owned(), input.display().to_string()]);
        Ok(arguments)
    }

    fn check_build(&self, output: &BuildOutput<'_>) -> Result<Trial, Failure> {
        let summary = serde_json::from_str(&read_text(&output.folder.join(SUMMARY_FILE))?)
            .map_err(|error| Failure::Crashed(format!("its summary: {error}")))?;
        self.check_engine(self.parse_rows(output.rows)?, summary, output.notices.clone())
    }
}
