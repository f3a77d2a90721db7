//! Makes a history of the runs that another tool has saved.

use std::collections::HashMap;

use itertools::Itertools;

use super::ancestry::sort_by_commit;
use super::series::{History, Series, Setup};
use crate::harness::git::short;
use crate::harness::{self, Better, Revision};
use crate::support::error::Result;
use crate::support::number::Unit;

pub struct Figure {
    pub benchmark: String,
    /// In the base of its unit. The tool may have failed to read one.
    pub value: Option<f64>,
    pub unit: Unit,
    pub better: Option<Better>,
}

/// One run of a suite, which gives one sample of each figure.
pub struct Run {
    pub file: String,
    /// When it ran, in Unix milliseconds.
    pub created: i64,
    /// Its depth is 0, because no other tool records one.
    pub revision: Option<Revision>,
    pub machine: String,
    pub figures: Vec<Figure>,
}

/// Figures in a unit of another kind than the benchmark's first are a series of their own.
fn series_name(figure: &Figure, first_unit: &Unit) -> String {
    if figure.unit.converts_to(first_unit) {
        figure.benchmark.clone()
    } else {
        format!("{} ({})", figure.benchmark, figure.unit.phrase())
    }
}

/// The runs are put in the order of their commits, or, if none records that, in the order of their making.
pub fn of_runs(mut runs: Vec<Run>) -> Result<History> {
    let mut history = History::default();
    if runs.iter().any(|run| run.revision.is_some()) {
        for run in runs.extract_if(.., |run| run.revision.is_none()) {
            history.leave_out(&run.file);
        }
    }
    runs.sort_by_key(|run| run.created);
    sort_by_commit(&mut runs, |run| run.revision.as_ref())?;
    let modified = runs.iter().filter(|run| run.revision.as_ref().is_some_and(|revision| revision.modified));
    history.note_modified(&modified.map(|run| run.file.as_str()).collect_vec());

    let mut first_units = HashMap::new();
    for run in &runs {
        let commit_name = run.revision.as_ref().map_or(&run.file, |revision| &revision.commit);
        let commit = history.place_commit(commit_name);
        let setup = history.setups.insert_full(Setup { machine: run.machine.clone(), ..Setup::default() }).0;
        for figure in &run.figures {
            let Some(value) = figure.value else {
                history.gaps.push(format!("{} has no figure at {}.", figure.benchmark, short(commit_name)));
                continue;
            };
            let first_unit = first_units.entry(&figure.benchmark).or_insert(&figure.unit);
            let new = || Series::new(harness::Unit::Count, None, 0.0).in_base_unit(figure.unit.base());
            let series = history.series.entry(series_name(figure, first_unit)).or_insert_with(new);
            // If the direction was ever corrected, the newest is the right one.
            series.better = figure.better;
            series.add(setup, commit, value);
        }
    }
    Ok(history)
}
