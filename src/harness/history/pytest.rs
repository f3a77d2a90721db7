//! Reads what pytest-benchmark writes with `--benchmark-json`, `--benchmark-save` and `--benchmark-autosave`.

use std::borrow::Cow;
use std::sync::LazyLock;

use itertools::Itertools;
use jiff::Timestamp;
use regex::Regex;
use serde::Deserialize;

use super::runs::{Figure, Run};
use crate::harness::{Better, Revision};
use crate::support::error::excerpt;
use crate::support::number::{SECONDS, Unit};

/// What stands for the commit outside a repository, and when git has failed.
const NO_COMMIT: [&str; 3] = ["unversioned", "unknown", ""];

#[derive(Deserialize)]
struct SavedRun {
    machine_info: Machine,
    #[serde(default)]
    commit_info: Commit,
    benchmarks: Vec<Benchmark>,
    datetime: String,
}

/// A project's hooks can remove any of these.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Machine {
    cpu: Cpu,
    machine: String,
    system: String,
    python_implementation: String,
    python_version: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cpu {
    #[serde(alias = "brand")]
    brand_raw: String,
    count: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Commit {
    id: String,
    time: Option<String>,
    dirty: bool,
}

#[derive(Deserialize)]
struct Benchmark {
    fullname: String,
    stats: Stats,
}

#[derive(Deserialize)]
struct Stats {
    /// In seconds, whatever unit the table was printed in.
    median: f64,
}

impl Machine {
    /// The host's name is left out, because a CI runner gets a new one for each job.
    fn kind(&self) -> String {
        let cores = self.cpu.count.map(|count| format!("{count} cores")).unwrap_or_default();
        let release = self.python_version.split('.').take(2).join(".");
        let python = format!("{} {release}", self.python_implementation);
        let parts = [self.cpu.brand_raw.as_str(), &cores, &self.machine, &self.system, python.trim()];
        parts.iter().filter(|part| !part.is_empty()).join(", ")
    }
}

/// Python writes a test's parameter of `inf` or `nan` as a word that JSON lacks. This takes those words for `null`.
pub fn as_strict_json(text: &str) -> Cow<'_, str> {
    static STRING_OR_WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|-?Infinity|NaN"#).expect("the pattern is valid"));
    STRING_OR_WORD.replace_all(
        text,
        |found: &regex::Captures<'_>| {
            if found[0].starts_with('"') { found[0].to_owned() } else { "null".to_owned() }
        },
    )
}

/// Older releases write UTC without saying so.
fn timestamp(text: &str) -> Result<Timestamp, String> {
    let read = text.parse().or_else(|_| format!("{text}Z").parse::<Timestamp>());
    read.map_err(|_| format!("{} is not a time such as 2026-03-01T09:30:00Z", excerpt(text.as_bytes())))
}

pub fn read(file: &str, json: &str) -> Result<Run, String> {
    let saved: SavedRun = serde_json::from_str(json).map_err(|error| error.to_string())?;
    let created = timestamp(&saved.datetime)?;
    let Commit { id, time, dirty } = saved.commit_info;
    let committed = time.as_deref().map_or(Ok(created), timestamp)?;
    let has_commit = !NO_COMMIT.contains(&id.as_str());
    let figure = |benchmark: Benchmark| Figure {
        benchmark: benchmark.fullname,
        value: Some(benchmark.stats.median),
        unit: Unit::named(SECONDS),
        better: Some(Better::Lower),
    };
    Ok(Run {
        file: file.to_owned(),
        created: created.as_millisecond(),
        revision: has_commit.then(|| Revision { commit: id, modified: dirty, time: committed.as_second(), depth: 0 }),
        machine: saved.machine_info.kind(),
        figures: saved.benchmarks.into_iter().map(figure).collect(),
    })
}
