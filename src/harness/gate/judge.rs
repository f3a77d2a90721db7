//! Judges a head against a base: first the metrics that do not vary between runs, and then the timed ones, in pairs.
//!
//! The cases that one process measures run together, and a case drops out once it is decided.

use std::time::Instant;

use itertools::Itertools;

use super::evidence::Evidence;
use super::outcome::GateOutcome;
use super::rules::Rules;
use crate::harness::contender::{by_process, run_together};
use crate::harness::shared_core::{SharedCore, Sharing, find_sharing, refusal_notices};
use crate::harness::stats::pairs::{MIN_PAIRS, PairKind};
use crate::harness::{Comparison, Contender, Experiment, Gated, Progress, Results, SIDES, Trial};
use crate::settings::Keys;
use crate::support::error::{Error, Result};
use crate::support::interrupt;

/// Chooses a comparison's `repeatable` or its `timed` contenders.
type Contenders = fn(&Comparison) -> &[Box<dyn Contender>; 2];
const REPEATABLE: Contenders = |comparison| &comparison.repeatable;
const TIMED: Contenders = |comparison| &comparison.timed;

type Group<'a, 'b> = Vec<&'b mut Evidence<'a>>;

struct Judge<'a> {
    rules: &'a Rules<'a>,
    progress: &'a dyn Progress,
    started: Instant,
    shared_core: SharedCore,
}

fn contenders_of<'a>(group: &Group<'a, '_>, which: Contenders, side: usize) -> Vec<&'a dyn Contender> {
    group.iter().map(|evidence| &*which(evidence.comparison)[side]).collect()
}

impl Judge<'_> {
    fn tell(&self, doing: &str, group: &Group<'_, '_>) {
        let what = match &group[..] {
            [only] => only.comparison.case.label(),
            all => format!("{} benchmarks", all.len()),
        };
        let allowed = self.rules.max_time.duration();
        self.progress.advance(self.started.elapsed().as_secs(), allowed.as_secs(), &format!("{doing} {what}"));
    }

    fn may_start_pair(&self, evidence: &Evidence<'_>) -> bool {
        match self.rules.pairs {
            Some(pairs) => evidence.pairs() < pairs,
            None => evidence.pairs() < MIN_PAIRS || self.started.elapsed() < self.rules.max_time.duration(),
        }
    }

    /// Runs the sides in turn. A case gets no pair if one of its sides gave no right answer.
    fn run_pair(
        &self,
        group: &mut Group<'_, '_>,
        which: Contenders,
        first: usize,
        run: &str,
    ) -> Result<Vec<Option<[Trial; 2]>>> {
        let load = group[0].comparison.case.load.as_ref().map(|load| load.shown_in(self.progress.live_figures()));
        let mut trials = [Vec::new(), Vec::new()];
        for side in [first, 1 - first] {
            let outcomes = run_together(&contenders_of(group, which, side), load.as_ref());
            interrupt::check()?;
            for (evidence, outcome) in group.iter_mut().zip(outcomes) {
                trials[side].push(evidence.accept(outcome, side, run)?);
            }
        }
        let [bases, heads] = trials;
        Ok(bases.into_iter().zip(heads).map(|(base, head)| Some([base?, head?])).collect())
    }

    fn warm_up(&self, all: &mut [Evidence<'_>]) -> Result<()> {
        for mut group in by_process(all, |evidence| &*evidence.comparison.repeatable[1]) {
            self.tell("checking", &group);
            let pairs = self.run_pair(&mut group, REPEATABLE, 0, "its warm-up")?;
            for (evidence, pair) in group.into_iter().zip(pairs) {
                pair.into_iter().for_each(|pair| evidence.add_warm_up(pair));
            }
        }
        Ok(())
    }

    /// Gives each case that wants them a block of two pairs of this kind. Tells whether any did.
    fn run_blocks(&self, all: &mut [Evidence<'_>], kind: PairKind) -> Result<bool> {
        let due = all.iter_mut().filter(|evidence| evidence.wants(kind) && self.may_start_pair(evidence));
        let groups = by_process(due, |evidence| &*evidence.comparison.timed[1]);
        let is_any_due = !groups.is_empty();
        for group in groups {
            self.tell("timing", &group);
            match kind {
                PairKind::Ordinary => self.run_ordinary_block(group)?,
                PairKind::SharedCore => self.run_shared_block(group)?,
            }
        }
        Ok(is_any_due)
    }

    /// Chance decides which order opens the block.
    fn run_ordinary_block(&self, mut group: Group<'_, '_>) -> Result<()> {
        let opening = usize::from(rand::random::<bool>());
        for first in [opening, 1 - opening] {
            group.retain(|evidence| evidence.both_answered() && self.may_start_pair(evidence));
            let Some(number) = group.first().map(|evidence| evidence.pairs() + 1) else { break };
            let pairs = self.run_pair(&mut group, TIMED, first, &format!("pair {number}"))?;
            for (evidence, pair) in group.iter_mut().zip(pairs) {
                pair.into_iter().for_each(|pair| evidence.add_pair(pair));
            }
        }
        Ok(())
    }

    fn run_shared_block(&self, mut group: Group<'_, '_>) -> Result<()> {
        for _ in 0..2 {
            group.retain(|evidence| !evidence.sharing().is_refused() && self.may_start_pair(evidence));
            if !group.is_empty() {
                self.run_shared_pair(&mut group);
                interrupt::check()?;
            }
        }
        Ok(())
    }

    fn run_shared_pair(&self, group: &mut Group<'_, '_>) {
        let [bases, heads] = [0, 1].map(|side| contenders_of(group, TIMED, side));
        let is_known_safe = group.iter().all(|evidence| *evidence.sharing() == Sharing::Safe);
        let sharing = if is_known_safe { Sharing::Safe } else { find_sharing([&bases, &heads]) };
        group.iter_mut().for_each(|evidence| evidence.set_sharing(sharing.clone()));
        if sharing.is_refused() {
            return;
        }
        match self.shared_core.run([&bases, &heads], group[0].shared_pairs()) {
            Ok([bases, heads]) => {
                for (evidence, pair) in group.iter_mut().zip(bases.into_iter().zip(heads)) {
                    evidence.add_shared_pair(pair.into());
                }
            }
            Err(reason) => group.iter_mut().for_each(|evidence| evidence.set_sharing(Sharing::Refused(reason.clone()))),
        }
    }
}

/// Fails if the side has skipped every case.
fn require_contender(all: &[Evidence<'_>], side: usize, rules: &Rules<'_>) -> Result<()> {
    let skips: Option<Vec<_>> = all.iter().map(|evidence| evidence.skip_of(side)).collect();
    match skips.unwrap_or_default().first() {
        Some(reason) => {
            Err(Error::invalid(format!("the {} ({}) runs no contender: {reason}", SIDES[side], rules.names[side])))
        }
        None => Ok(()),
    }
}

/// The smallest change that every metric of every case would show.
fn detectable_change(all: &[Evidence<'_>]) -> Option<f64> {
    let each: Vec<_> = all.iter().flat_map(Evidence::detectable_changes).collect::<Option<_>>()?;
    each.into_iter().reduce(f64::max)
}

pub fn gate(workload: Keys, comparisons: &[Comparison], rules: &Rules<'_>, progress: &dyn Progress) -> Result<Results> {
    let judge = Judge { rules, progress, started: Instant::now(), shared_core: SharedCore::default() };
    let tests = comparisons.iter().map(|comparison| rules.gated(Gated::InPairs, &comparison.case).count()).sum();
    let mut all = comparisons.iter().map(|comparison| Evidence::new(comparison, rules, tests)).collect_vec();
    judge.warm_up(&mut all)?;
    for side in 0..2 {
        require_contender(&all, side, rules)?;
    }
    loop {
        let has_run_in_turn = judge.run_blocks(&mut all, PairKind::Ordinary)?;
        let has_shared = judge.run_blocks(&mut all, PairKind::SharedCore)?;
        if !has_run_in_turn && !has_shared {
            break;
        }
    }

    let refusals = all.iter().filter_map(|evidence| Some((evidence.comparison.case.label(), evidence.refusal()?)));
    let notices = refusal_notices(refusals);
    let detectable_change = if rules.min_effect.is_none() { detectable_change(&all) } else { None };
    let (checks, results): (Vec<_>, Vec<_>) = all.into_iter().map(Evidence::conclude).unzip();
    let seconds = judge.started.elapsed().as_secs_f64();
    let gate = Some(GateOutcome { detectable_change, seconds, ..rules.outcome(checks.concat()) });
    let empty = Results::new(workload, rules.metrics);
    Ok(Results { experiment: Experiment::Gate, gate, results: results.concat(), notices, ..empty }.ended())
}
