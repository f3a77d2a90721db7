//! Figures by commit and by machine.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};

use crate::harness::stats::summary::median;
use crate::harness::{Better, Unit};

#[derive(Default)]
pub struct Series {
    pub unit: Unit,
    pub better: Option<Better>,
    /// No difference this small is a change.
    pub resolution: f64,
    /// By the places of the machine and of the commit in the history's lists. All are above 0.
    samples: BTreeMap<usize, BTreeMap<usize, Vec<f64>>>,
    /// How many samples were 0 or less. Changes are ratios, so these are left out.
    pub unusable: usize,
}

impl Series {
    pub fn new(unit: Unit, better: Option<Better>, resolution: f64) -> Self {
        Self { unit, better, resolution, ..Self::default() }
    }

    pub fn samples(&self) -> impl Iterator<Item = f64> {
        self.samples.values().flat_map(BTreeMap::values).flatten().copied()
    }

    /// For each machine, its commits in order, each with the median of its samples.
    pub fn by_machine(&self) -> impl Iterator<Item = (usize, Vec<(usize, f64)>)> {
        self.samples.iter().map(|(&machine, commits)| {
            (machine, commits.iter().filter_map(|(&commit, samples)| Some((commit, median(samples)?))).collect())
        })
    }
}

#[derive(Default)]
pub struct History {
    /// The oldest comes first.
    pub commits: IndexSet<String>,
    pub machines: IndexSet<String>,
    pub series: IndexMap<String, Series>,
    /// What a reader must know about the input.
    pub notes: Vec<String>,
}

impl History {
    /// A commit that has not been seen yet is the newest. `new` declares the series, if it is the first of its name.
    pub fn add(&mut self, [commit, machine, name]: [&str; 3], figure: f64, new: impl FnOnce() -> Series) {
        let (commit, machine) =
            (self.commits.insert_full(commit.into()).0, self.machines.insert_full(machine.into()).0);
        let series = self.series.entry(name.to_owned()).or_insert_with(new);
        if figure > 0.0 {
            series.samples.entry(machine).or_default().entry(commit).or_default().push(figure);
        } else {
            series.unusable += 1;
        }
    }
}
