//! Finds the changes in a history. A figure is only ever compared with others from the same machine.

use itertools::Itertools;

use super::series::{History, Series};
use crate::harness::git::short;
use crate::harness::stats::change_points::segment;
use crate::harness::stats::summary::median;

/// A change's size is taken from this many commits on each side at most, so that drift adds little to it.
const NEIGHBOURS: usize = 15;
/// Figures that repeat exactly would otherwise make the noise seem to be 0, and every wobble a step.
const MIN_NOISE_SHARE: f64 = 0.1;

/// Commits and series are given by their places in the history.
#[derive(Clone, Debug)]
pub struct Change {
    pub series: usize,
    /// The last commit that is known to have the old level, and the first that is known to have the new one.
    pub last_old: usize,
    pub commit: usize,
    pub before: f64,
    pub after: f64,
}

impl Change {
    /// 0.1 is 10% more.
    pub fn size(&self) -> f64 {
        self.after / self.before - 1.0
    }
}

pub struct Findings {
    /// In the order of their commits.
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
}

/// The least noise that the logarithms can have: 0.4 of the last digit that the figures are written with, or more.
fn min_noise(series: &Series, min_effect: f64) -> f64 {
    let decimals = |figure: f64| figure.to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
    let digit = 0.1f64.powi(series.samples().map(decimals).max().unwrap_or(0) as i32);
    let typical = median(&series.samples().collect_vec()).unwrap_or(1.0);
    (0.4 * digit / typical).max(MIN_NOISE_SHARE * min_effect).max(1e-6)
}

/// Each step, with the levels on its two sides, and whether the last point stands apart.
fn steps(index: usize, points: &[(usize, f64)], min_noise: f64) -> (Vec<Change>, Option<Change>) {
    let found = segment(&points.iter().map(|(_, figure)| figure.ln()).collect_vec(), min_noise);
    let level = |points: &[(usize, f64)]| median(&points.iter().map(|(_, figure)| *figure).collect_vec());
    let change = |(start, step, end): (usize, usize, usize)| {
        let before = level(&points[start.max(step.saturating_sub(NEIGHBOURS))..step])?;
        let after = level(&points[step..end.min(step + NEIGHBOURS)])?;
        Some(Change { series: index, last_old: points[step - 1].0, commit: points[step].0, before, after })
    };
    let bounds = [0].into_iter().chain(found.steps.iter().copied()).chain([points.len()]);
    let last = found.is_last_apart.then(|| (found.steps.last().copied().unwrap_or(0), points.len() - 1, points.len()));
    (bounds.tuple_windows().filter_map(change).collect(), last.and_then(change))
}

/// Machines that take turns each see a change at the first commit that they measure after it.
fn merge(mut changes: Vec<Change>) -> Vec<Change> {
    changes.sort_by_key(|change| change.commit);
    let merged = changes.into_iter().coalesce(|first, next| {
        let is_same = next.last_old < first.commit && first.size() * next.size() > 0.0;
        if is_same { Ok(Change { last_old: first.last_old.max(next.last_old), ..first }) } else { Err((first, next)) }
    });
    merged.collect()
}

fn machine_notes(history: &History) -> Vec<String> {
    let each = history.series.values().flat_map(Series::by_machine);
    let firsts = each.filter_map(|(machine, points)| Some((points.first()?.0, machine))).sorted();
    let firsts = firsts.unique_by(|(_, machine)| *machine).collect_vec();
    let note = |&(commit, machine): &(usize, usize)| {
        let (commit, old, new) =
            (short(&history.commits[commit]), &history.machines[firsts[0].1], &history.machines[machine]);
        format!("The machine changed at {commit}, to {new}. The first was {old}. Their figures are not compared.")
    };
    firsts.iter().skip(1).map(note).collect()
}

/// Changes under `min_effect` are left out.
pub fn find(history: &History, min_effect: f64) -> Findings {
    let (mut changes, mut notes) = (Vec::new(), [history.notes.clone(), machine_notes(history)].concat());
    for (index, (name, series)) in history.series.iter().enumerate() {
        let matters = |change: &Change| {
            change.size().abs() >= min_effect && (change.after - change.before).abs() > series.resolution
        };
        let (mut found, noise) = (Vec::new(), min_noise(series, min_effect));
        for (_, points) in series.by_machine() {
            let (steps, last) = steps(index, &points, noise);
            found.extend(steps.into_iter().filter(matters));
            if let Some(last) = last.filter(matters).filter(|last| last.commit + 1 == history.commits.len()) {
                let size = crate::support::units::signed_percent(last.size());
                notes
                    .push(format!("{name} is {size} at the last commit: the next will tell a change from an outlier."));
            }
        }
        changes.extend(merge(found));
        if series.unusable > 0 && series.samples().next().is_some() {
            notes.push(format!("{name}: {} figures that are not above 0 are left out.", series.unusable));
        }
    }
    if history.commits.len() < 4 {
        notes.push("A change can show only among four commits or more.".to_owned());
    }
    changes.sort_by_key(|change| (change.commit, change.series));
    Findings { changes, notes }
}
