//! `wordstorm history`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use itertools::Itertools;

use super::exports::{make_folder, write_pictures};
use super::{Exit, console, stored};
use crate::harness::history::{self, Files};
use crate::input::{Calendar, TimeReader};
use crate::report;
use crate::report::export::html;
use crate::support::error::{Error, Result};
use crate::support::files::{check_outputs, folder_of, write_whole};
use crate::support::units::{Real, require};

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    /// A table and sentences, for people
    Text,
    /// commit, metric and change, where 0.1 is 10% more
    Tsv,
}

/// Find the commits at which a metric changed, in result files or in a CSV file
#[derive(Args)]
#[command(after_help = "Examples:
  wordstorm history results/*.json --html history.html
  wordstorm history times.csv --output tsv
  wordstorm history .benchmarks")]
pub struct History {
    /// Files that --json or pytest-benchmark wrote, or folders of them; github-action-benchmark's data.js; or CSV files
    /// with a commit column and columns of numbers, oldest first
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Leave out smaller changes
    #[arg(long, value_name = "P", default_value = "3%")]
    min_effect: Real,
    #[arg(long, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: Output,
    /// Draw each series, with its changes marked
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Each of those charts as a picture of its own
    #[arg(long, value_name = "DIR")]
    svg: Option<PathBuf>,
}

impl History {
    pub fn execute(self) -> Result<Exit> {
        require(self.min_effect.0 < 1.0, "--min-effect must be under 100%: write five percent as 5%")?;
        if let Some(path) = &self.html {
            make_folder(folder_of(path))?;
        }
        let paths = history::find_files(&self.files)?;
        check_outputs(self.html.as_deref(), &paths)?;
        if let Some(folder) = &self.svg {
            make_folder(folder)?;
        }
        let history = read(&paths)?;
        require(!history.series.is_empty(), "these files hold no figures")?;

        let findings = history::find(&history, self.min_effect.0);
        let contents = || report::history::contents(&history, &findings);
        if let Some(path) = &self.html {
            write_whole(path, html::render(&contents())?.as_bytes())?;
        }
        if let Some(folder) = &self.svg {
            write_pictures(folder, &contents())?;
        }
        match self.output {
            Output::Text => console::print(&report::history::text(&history, &findings, console::width()))?,
            Output::Tsv => {
                for note in findings.notes.iter().chain(&findings.gaps) {
                    console::say(note);
                }
                console::print(&report::history::tsv(&history, &findings))?;
            }
        }
        match findings.refusal {
            Some(cause) => Err(Error::invalid(cause)),
            None => Ok(Exit::Done),
        }
    }
}

fn read(paths: &[PathBuf]) -> Result<history::History> {
    match Files::read(paths)? {
        Files::Results(paths) => {
            let named = paths.iter().map(|path| stored::results(path).map(|file| (path.display().to_string(), file)));
            history::of_results(named.try_collect()?)
        }
        Files::Tables(tables) => {
            let read_date = |date: &str| TimeReader::new(Calendar::default()).read(date.as_bytes()).ok();
            history::of_tables(tables, &read_date)
        }
        Files::Runs(runs) => history::of_runs(runs),
    }
}
