//! Figures by commit and by setup.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};

use crate::harness::stats::summary::median;
use crate::harness::{Better, Unit};

/// A change needs two commits on each side.
pub const MIN_COMMITS: usize = 4;

/// What figures must have in common to be compared.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Setup {
    pub machine: String,
    /// How the workload differs from the first one. It is empty for that one.
    pub workload: String,
}

impl Setup {
    pub fn name(&self) -> String {
        match (self.machine.as_str(), self.workload.as_str()) {
            (only, "") | ("", only) => only.to_owned(),
            (machine, workload) => format!("{machine}, {workload}"),
        }
    }
}

#[derive(Default)]
pub struct Series {
    /// What a page calls it, if its name is a key of a result file.
    pub title: Option<String>,
    pub unit: Unit,
    /// The base unit, such as `ops/s`, where `unit` does not show it.
    pub suffix: String,
    pub better: Option<Better>,
    /// No difference this small is a change.
    pub resolution: f64,
    /// The step of the last digit that the figures were written with.
    pub last_digit: f64,
    /// By the places of the setup and of the commit in the history's lists.
    samples: BTreeMap<usize, BTreeMap<usize, Vec<f64>>>,
}

impl Series {
    pub fn new(unit: Unit, better: Option<Better>, resolution: f64) -> Self {
        Self { unit, better, resolution, last_digit: f64::INFINITY, ..Self::default() }
    }

    /// Shows the figures in a base unit, such as `s`.
    pub fn in_base_unit(self, base: &str) -> Self {
        let unit = Unit::of_base(base);
        Self { unit, suffix: if unit == Unit::Count { base.to_owned() } else { String::new() }, ..self }
    }

    pub fn add(&mut self, setup: usize, commit: usize, figure: f64) {
        self.samples.entry(setup).or_default().entry(commit).or_default().push(figure);
        self.last_digit = self.last_digit.min(last_digit(figure));
    }

    /// For each setup, its commits in order, each with the median of its samples.
    pub fn by_setup(&self) -> impl Iterator<Item = (usize, Vec<(usize, f64)>)> {
        self.samples.iter().map(|(&setup, commits)| {
            (setup, commits.iter().filter_map(|(&commit, samples)| Some((commit, median(samples)?))).collect())
        })
    }

    /// For each setup, its commits in order.
    pub fn commits(&self) -> impl Iterator<Item = (usize, Vec<usize>)> {
        self.samples.iter().map(|(&setup, commits)| (setup, commits.keys().copied().collect()))
    }

    pub fn last_commit(&self) -> Option<usize> {
        self.samples.values().filter_map(|commits| commits.keys().next_back()).max().copied()
    }

    /// Whether some setup has enough commits to show a change.
    pub fn is_judged(&self) -> bool {
        self.samples.values().any(|commits| commits.len() >= MIN_COMMITS)
    }
}

fn last_digit(figure: f64) -> f64 {
    let written = compact_str::format_compact!("{figure}");
    0.1f64.powi(written.split_once('.').map_or(0, |(_, decimals)| decimals.len()) as i32)
}

#[derive(Default)]
pub struct History {
    /// The oldest comes first.
    pub commits: IndexSet<String>,
    pub setups: IndexSet<Setup>,
    pub series: IndexMap<String, Series>,
    /// What a reader must know about the input.
    pub notes: Vec<String>,
    /// A sentence for each part of the input that is left out.
    pub gaps: Vec<String>,
}

impl History {
    /// Says that a file has no place among those that record a commit.
    pub fn leave_out(&mut self, file: &str) {
        self.gaps.push(format!("{file} records no commit of this repository, and is left out."));
    }

    /// Says that these files, if there are any, measured more than their commits hold.
    pub fn note_modified(&mut self, files: &[&str]) {
        if let Some(first) = files.first() {
            self.notes.push(format!("{} of the files, such as {first}, measured uncommitted changes.", files.len()));
        }
    }

    /// Returns a commit's place. One that has not been seen yet is the newest.
    pub fn place_commit(&mut self, commit: &str) -> usize {
        self.commits.get_index_of(commit).unwrap_or_else(|| self.commits.insert_full(commit.to_owned()).0)
    }
}
