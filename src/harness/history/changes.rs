//! Finds the changes in a history. A figure is only ever compared with others from the same setup.

use itertools::Itertools;
use rayon::prelude::*;

use super::gaps;
use super::series::{History, MIN_COMMITS, Series};
use crate::harness::git::short;
use crate::harness::stats::change_points::segment;
use crate::harness::stats::summary::median;
use crate::support::units::signed_percent;

/// Smaller changes are left out, unless the user asks for them.
pub const MIN_STEP: f64 = 0.03;
/// A change's size is taken from this many commits on each side at most, so that drift adds little to it.
const NEIGHBOURS: usize = 15;
/// Figures that repeat exactly would otherwise make the noise seem to be 0, and every wobble a step.
const MIN_NOISE_SHARE: f64 = 0.1;
/// The last digit is taken for noise, but not so far that a count which goes from 1 to 2 is.
const MAX_ROUNDING_NOISE: f64 = 0.15;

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
    /// 0.1 is 10% more. A change from 0 is infinite.
    pub fn size(&self) -> f64 {
        if self.after == self.before { 0.0 } else { (self.after - self.before) / self.before.abs() }
    }

    /// Such as `+10.0%`, or `up from 0`.
    pub fn described(&self) -> String {
        match self.size() {
            f64::INFINITY => "up from 0".to_owned(),
            f64::NEG_INFINITY => "down from 0".to_owned(),
            size => signed_percent(size),
        }
    }
}

pub struct Findings {
    /// In the order of their commits.
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
    /// A sentence for each thing that could not be judged. With any, "no change" would be untrue.
    pub gaps: Vec<String>,
    /// Why most of the figures could not be judged, if that is so.
    pub refusal: Option<String>,
}

#[derive(Default)]
struct Found {
    steps: Vec<Change>,
    /// The series' newest figure, if it stands apart from those before it.
    unconfirmed: Option<Change>,
}

/// The figures on a scale where equal ratios are equal distances, and the least noise that they can have there.
fn scaled(figures: &[f64], last_digit: f64, min_effect: f64) -> (Vec<f64>, f64) {
    let sizes = figures.iter().map(|figure| figure.abs()).filter(|size| *size > 0.0).collect_vec();
    let typical = median(&sizes).unwrap_or(1.0);
    let rounding = (0.4 * last_digit / typical).min(MAX_ROUNDING_NOISE);
    let min_noise = rounding.max(MIN_NOISE_SHARE * min_effect).max(1e-6);
    if figures.iter().all(|figure| *figure > 0.0) {
        return (figures.iter().map(|figure| figure.ln()).collect(), min_noise);
    }
    // The inverse hyperbolic sine is like the logarithm for large figures, but passes through 0.
    let scale = |figure: &f64| (2.0 * (figure / typical)).clamp(-1e100, 1e100).asinh();
    (figures.iter().map(scale).collect(), min_noise)
}

/// The changes among the points of one setup.
fn in_points(index: usize, points: &[(usize, f64)], last_digit: f64, min_effect: f64) -> Found {
    let figures = points.iter().map(|(_, figure)| *figure).collect_vec();
    let (values, min_noise) = scaled(&figures, last_digit, min_effect);
    let found = segment(&values, min_noise);
    // The old level lasts from `start` to `step`, and the new one from there to `end`.
    let change = |start: usize, step: usize, end: usize| {
        let before = median(&figures[start.max(step.saturating_sub(NEIGHBOURS))..step])?;
        let after = median(&figures[step..end.min(step + NEIGHBOURS)])?;
        Some(Change { series: index, last_old: points[step - 1].0, commit: points[step].0, before, after })
    };
    let bounds = [0].into_iter().chain(found.steps.iter().copied()).chain([points.len()]);
    let steps = bounds.tuple_windows().filter_map(|(start, step, end)| change(start, step, end)).collect();
    let last_step = found.steps.last().copied().unwrap_or(0);
    let unconfirmed = if found.is_last_apart { change(last_step, points.len() - 1, points.len()) } else { None };
    Found { steps, unconfirmed }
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

fn in_series(index: usize, series: &Series, min_effect: f64) -> Found {
    let matters =
        |change: &Change| change.size().abs() >= min_effect && (change.after - change.before).abs() > series.resolution;
    let mut all = Found::default();
    for (_, points) in series.by_setup().filter(|(_, points)| points.len() >= MIN_COMMITS) {
        let found = in_points(index, &points, series.last_digit, min_effect);
        all.steps.extend(found.steps.into_iter().filter(matters));
        let newest = found.unconfirmed.filter(|last| Some(last.commit) == series.last_commit());
        all.unconfirmed = all.unconfirmed.or(newest.filter(matters));
    }
    Found { steps: merge(all.steps), ..all }
}

/// Changes under `min_effect` are left out.
pub fn find(history: &History, min_effect: f64) -> Findings {
    let each = (0..history.series.len()).into_par_iter();
    let found: Vec<_> = each.map(|index| in_series(index, &history.series[index], min_effect)).collect();
    let mut changes = Vec::new();
    let mut gaps = [history.gaps.clone(), gaps::find(history)].concat();
    for (name, Found { steps, unconfirmed }) in history.series.keys().zip(found) {
        changes.extend(steps);
        if let Some(last) = unconfirmed {
            let size = last.described();
            let commit = short(&history.commits[last.commit]);
            gaps.push(format!(
                "{name} is {size} at the last commit, {commit}: the next will tell a change from an outlier."
            ));
        }
    }
    changes.sort_by_key(|change| (change.commit, change.series));
    Findings { changes, notes: history.notes.clone(), gaps, refusal: gaps::refusal(history) }
}
