//! Tells which functions differ between the sides by more than noise, and whether they account for a measured change.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::explanation::{CostUnit, FunctionChange};
use super::profile::{Function, Profile};
use crate::harness::stats::summary::{Estimate, deviation, mean, t_quantile, trimmed_mean};

/// The chance, at one look, that noise gets any function blamed.
const CHANCE_OF_ERROR: f64 = 0.01;
/// Functions account for a change if they make up this much of it. Instructions differ in how long they take, so more
/// cannot be asked.
const ENOUGH: f64 = 0.25;
/// Further pairs are not needed once the functions that stand out make up this much of the profiles' difference.
const SETTLED: f64 = 0.75;
const MIN_SHARE: f64 = 0.02;
const MAX_FUNCTIONS: usize = 10;

/// The change that the gate has measured.
#[derive(Clone, Copy)]
pub struct Measured {
    /// As a share of the base's work.
    pub ratio: f64,
    /// There are none if the metric is no time.
    pub seconds: Option<f64>,
}

#[derive(Debug, PartialEq)]
pub enum Shortfall {
    /// The profiles differ by too little.
    Elsewhere,
    Stripped,
    Noise,
}

pub struct Difference {
    unit: CostUnit,
    /// Each side's mean profile.
    means: [Profile; 2],
    /// The functions that differ by more than noise, with the head's cost less the base's.
    clear: Vec<(Function, f64)>,
    total: Estimate,
    /// The measured change, in the profile's unit.
    expected: f64,
}

fn estimate(values: Vec<f64>, confidence: f64) -> Estimate {
    if let [_, _] = values[..] {
        let errors = t_quantile(confidence, 1.0).unwrap_or(f64::MAX);
        return Estimate { centre: mean(&values), half_width: errors * deviation(&values) / 2f64.sqrt() };
    }
    trimmed_mean(values, confidence).unwrap_or(Estimate { centre: 0.0, half_width: f64::INFINITY })
}

fn beyond_noise(estimate: Estimate) -> Option<f64> {
    (estimate.centre.abs() > estimate.half_width).then_some(estimate.centre)
}

fn figure<K: Ord>(figures: &BTreeMap<K, f64>, key: &K) -> f64 {
    figures.get(key).copied().unwrap_or(0.0)
}

/// The same pairs, in which a function that the head has moved to another file is one function.
fn with_moves_followed(pairs: &[[Profile; 2]]) -> Vec<[Profile; 2]> {
    let [base, head]: [BTreeSet<_>; 2] =
        [0, 1].map(|side| pairs.iter().flat_map(|pair| pair[side].costs.keys()).collect());
    let gone = base.difference(&head).copied().into_group_map_by(|function| &function.name);
    let added = head.difference(&base).copied().into_group_map_by(|function| &function.name);
    let mut moves = BTreeMap::new();
    for (name, from) in &gone {
        // Names such as `<module>` and `(anonymous)` do not tell one function from another.
        let is_telling = !name.starts_with('(') && !name.ends_with('>');
        if let ([from], Some([to])) = (&from[..], added.get(name).map(Vec::as_slice))
            && is_telling
        {
            moves.insert(*from, *to);
        }
    }
    let follow = |[base, head]: &[Profile; 2]| {
        let mut moved = Profile::default();
        moved.add_as(base, 1.0, |function| moves.get(function).copied().unwrap_or(function).clone());
        [moved, head.clone()]
    };
    pairs.iter().map(follow).collect()
}

impl Difference {
    /// Each pair has the base's profile first.
    pub fn of(pairs: &[[Profile; 2]], unit: CostUnit, measured: Measured) -> Self {
        let pairs = with_moves_followed(pairs);
        let mut means = [Profile::default(), Profile::default()];
        for pair in &pairs {
            for (mean, profile) in means.iter_mut().zip(pair) {
                mean.add(profile, 1.0 / pairs.len() as f64);
            }
        }
        let base_work = || {
            let work = |[base, _]: &[Profile; 2]| base.total();
            estimate(pairs.iter().map(work).collect(), 0.5).centre.abs()
        };
        let expected = match measured.seconds {
            Some(seconds) if unit == CostUnit::Seconds => seconds,
            _ => measured.ratio * base_work(),
        };

        let could_matter = |(_, cost): &(&Function, &f64)| **cost >= MIN_SHARE * ENOUGH * expected;
        let candidates: BTreeSet<_> =
            means.iter().flat_map(|mean| &mean.costs).filter(could_matter).map(|(function, _)| function).collect();
        let confidence = 1.0 - CHANCE_OF_ERROR / candidates.len().max(1) as f64;
        let if_clear = |function: &Function| {
            let costs = || pairs.iter().map(|pair| pair.each_ref().map(|profile| figure(&profile.costs, function)));
            // Noise multiplies a cost, so it is the relative difference that is tested. The floor serves for costs near 0.
            let relative = |[base, head]: [f64; 2]| (head - base) / (base.abs() + head.abs() + MIN_SHARE * expected);
            beyond_noise(estimate(costs().map(relative).collect(), confidence))?;
            let change = estimate(costs().map(|[base, head]| head - base).collect(), confidence).centre;
            Some((function.clone(), change))
        };
        let clear = candidates.into_iter().filter_map(if_clear).collect();
        let total =
            estimate(pairs.iter().map(|[base, head]| head.total() - base.total()).collect(), 1.0 - CHANCE_OF_ERROR);
        Self { unit, clear, total, expected, means }
    }

    /// The net change in the functions that stand out and have a name, or in those that have none.
    fn sum(&self, is_stripped: bool) -> f64 {
        self.clear.iter().filter(|(function, _)| function.is_stripped() == is_stripped).map(|(_, change)| change).sum()
    }

    /// Why the functions that stand out do not account for the measured change.
    pub fn shortfall(&self) -> Option<Shortfall> {
        let needed = ENOUGH * self.expected;
        let named = self.sum(false);
        let stripped = self.sum(true);
        // A suite may find its benchmark's code by a symbol.
        let is_empty = self.means.iter().all(|mean| mean.total() == 0.0);
        if is_empty || (stripped > named && stripped + named >= needed) {
            Some(Shortfall::Stripped)
        } else if named > 0.0 && named + stripped >= needed {
            None
        } else if self.total.ends()[1] < needed || self.total.half_width == 0.0 {
            Some(Shortfall::Elsewhere)
        } else {
            Some(Shortfall::Noise)
        }
    }

    /// Whether more pairs would tell nothing new.
    pub fn is_settled(&self) -> bool {
        match self.shortfall() {
            None => self.sum(false) + self.sum(true) >= SETTLED * self.total.centre,
            Some(shortfall) => shortfall != Shortfall::Noise,
        }
    }

    /// The largest difference comes first.
    pub fn functions(&self) -> Vec<FunctionChange> {
        let mut whole = (self.sum(false) + self.sum(true)).max(beyond_noise(self.total).unwrap_or(0.0));
        if self.unit == CostUnit::Seconds {
            whole = whole.max(self.expected);
        }
        let large = self.clear.iter().filter(|(_, change)| change.abs() >= MIN_SHARE * whole);
        let largest = large.sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs())).take(MAX_FUNCTIONS);
        largest.map(|(function, change)| self.row(function, *change, whole)).collect()
    }

    fn row(&self, function: &Function, change: f64, whole: f64) -> FunctionChange {
        // As in a check, the head's figure is the base's with the change that the pairs show.
        let base = figure(&self.means[0].costs, function).max(-change).max(0.0);
        let is_gone = !self.means[1].costs.contains_key(function);
        let base = if is_gone { -change } else { base };
        let is_counted = self.means.iter().any(|mean| figure(&mean.calls, function) > 0.0);
        FunctionChange {
            name: function.name.clone(),
            file: function.file.clone(),
            base,
            head: base + change,
            share: change / whole,
            calls: is_counted.then(|| self.means.each_ref().map(|mean| figure(&mean.calls, function).max(0.0))),
            caller: self.own_caller(function, change.signum()).map(|caller| caller.name.clone()),
        }
    }

    /// Goes up from a function, each time along the call whose cost has moved most in `direction`, until it comes to
    /// the project's code.
    fn own_caller<'a>(&'a self, function: &'a Function, direction: f64) -> Option<&'a Function> {
        let [base, head] = &self.means;
        let mut path = vec![function];
        loop {
            let callee = *path.last()?;
            let calls = base.edges.keys().chain(head.edges.keys());
            let calls = calls.filter(|[from, to]| to == callee && !path.contains(&from));
            let growth = |call| direction * (figure(&head.edges, call) - figure(&base.edges, call));
            let [caller, _] = calls.filter(|call| growth(call) > 0.0).max_by(|a, b| growth(a).total_cmp(&growth(b)))?;
            if caller.is_own {
                return Some(caller);
            }
            path.push(caller);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOUBLED: Measured = Measured { ratio: 1.0, seconds: Some(100.0) };

    /// A name is `function` or `function@file`. The project's start with a capital.
    fn function(name: &str) -> Function {
        let (name, file) = name.split_once('@').unwrap_or((name, ""));
        Function { name: name.into(), file: file.into(), is_own: !name.starts_with(char::is_lowercase) }
    }

    fn profile(costs: &[(&str, f64)]) -> Profile {
        Profile { costs: costs.iter().map(|(name, cost)| (function(name), *cost)).collect(), ..Profile::default() }
    }

    fn counted(base: Profile, head: Profile) -> Difference {
        Difference::of(&vec![[base, head]; 2], CostUnit::Instructions, DOUBLED)
    }

    fn shares(difference: &Difference) -> Vec<(String, f64)> {
        difference.functions().into_iter().map(|function| (function.name, function.share)).collect()
    }

    #[test]
    fn the_largest_difference_is_first_and_a_function_that_only_moved_is_not_listed() {
        let base = profile(&[("A", 10.0), ("B", 20.0), ("C", 20.0), ("Moved@old", 50.0)]);
        let head = profile(&[("A", 40.0), ("B", 100.0), ("C", 10.0), ("Moved@new", 50.0)]);
        assert_eq!(shares(&counted(base, head)), [("B".into(), 0.8), ("A".into(), 0.3), ("C".into(), -0.1)]);
    }

    #[test]
    fn a_library_function_is_traced_to_the_caller_that_uses_it_more() {
        let side = |extra: f64| {
            let edges = [("Big", "copy", 90.0), ("Small", "clone", 1.0 + extra), ("clone", "copy", 1.0 + extra)];
            let edges = edges.into_iter().map(|(from, to, cost)| ([from, to].map(function), cost)).collect();
            Profile { edges, ..profile(&[("copy", 91.0 + extra)]) }
        };
        assert_eq!(counted(side(0.0), side(60.0)).functions()[0].caller.as_deref(), Some("Small"));
    }

    #[test]
    fn a_change_that_the_profiles_lack_blames_nobody() {
        let shortfall = |head: &[_]| counted(profile(&[("A", 100.0)]), profile(head)).shortfall();
        assert_eq!(shortfall(&[("A", 100.0)]), Some(Shortfall::Elsewhere));
        assert_eq!(shortfall(&[("A", 103.0)]), Some(Shortfall::Elsewhere));
        assert_eq!(shortfall(&[("A", 102.0), (Function::UNNAMED, 98.0)]), Some(Shortfall::Stripped));
    }

    #[test]
    fn a_function_that_varies_as_much_as_it_differs_is_not_blamed() {
        let timed = |steady: f64| {
            let pair = |noisy| [profile(&[("Noisy", 300.0)]), profile(&[("Noisy", noisy), ("Steady", steady)])];
            Difference::of(&[500.0, 250.0, 420.0, 280.0, 600.0, 330.0].map(pair), CostUnit::Seconds, DOUBLED)
        };
        assert_eq!(timed(0.0).shortfall(), Some(Shortfall::Noise));
        assert_eq!(shares(&timed(50.0)), [("Steady".into(), 0.5)]);
    }
}
