//! `wordstorm run`.

use std::path::PathBuf;

use clap::Args;

use super::Exit;
use super::console::{self, Bar};
use super::flags::{self, ContenderFlags, InputFlags, QuestionFlags, ShapeFlags};
use crate::error::Result;
use crate::harness::{self, Results, Status};
use crate::hotwords::{HotWords, Settings};
use crate::workload::Workload;
use crate::{files, report};

/// Measure algorithms and engines on one stream, and check their answers
#[derive(Args)]
#[command(after_help = "Example:\n  wordstorm run --algo segtree,cms --threads 1,2 --json result.json")]
pub struct Run {
    /// A TOML file, or the name of a built-in workload [default: default]
    workload: Option<String>,
    /// Measure on this file, not on a generated stream
    #[arg(long, value_name = "FILE")]
    input: Option<String>,
    /// How many times each contender runs [default: 3]
    #[arg(long, value_name = "N")]
    repetitions: Option<String>,
    /// Time whole processes that read a file, as is done when a workload has commands
    #[arg(long)]
    whole_process: bool,
    /// Also show where each worker's time went
    #[arg(long)]
    phases: bool,
    /// Write the results, with their raw samples, to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    question: QuestionFlags,
    #[command(flatten)]
    contender: ContenderFlags,
    #[command(flatten)]
    shape: ShapeFlags,
    #[command(flatten)]
    reading: InputFlags,
}

impl Run {
    pub fn execute(self) -> Result<Exit> {
        let mut workload = Workload::load::<Settings>(self.workload.as_deref().unwrap_or("default"))?;
        if self.input.is_some() {
            // The generator's rate would replace the file's own times, and the default threshold suits no file.
            let is_unsuited = |key: &str| {
                ["rate", "burst"].contains(&key)
                    || (self.workload.is_none() && ["threshold", "description"].contains(&key))
            };
            workload.keys.retain(|key, _| !is_unsuited(key));
        }
        let own = serde_json::json!({ "input": self.input, "repetitions": self.repetitions, "whole_process": self.whole_process });
        flags::apply(&mut workload, (&self.question, &self.contender, &self.shape, &self.reading, own))?;
        self.json.as_deref().map(files::check_writable).transpose()?;

        let bar = Bar::new();
        let results = harness::measure(&HotWords::new(&workload, bar.notify())?, &bar)?;
        drop(bar);
        self.json.map(|path| files::write_json(&path, &results)).transpose()?;
        console::print(&report::terminal::render(&results, self.phases))?;
        Ok(verdict(&results))
    }
}

fn verdict(results: &Results) -> Exit {
    let counting =
        || results.results.iter().filter(|result| result.entrant.engine != "limit").map(|result| result.status);
    if results.results.iter().any(|result| matches!(result.status, Status::Wrong | Status::Crashed)) {
        Exit::CheckFailed
    } else if counting().next().is_some() && counting().all(|status| status == Status::Skipped) {
        Exit::Error
    } else {
        Exit::Done
    }
}
