//! Judges a head against a base: first what does not vary, and then time.

use std::time::Instant;

use super::paired::{MAX_PAIRS, Paired};
use super::ruling::{Check, Ruling};
use super::statistics::median;
use super::{Contender, Entrant, Experiment, Failure, Measurement, Progress, Results, SIDES, Sample, Trial, Verdict};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::time::Span;
use crate::workload::Keys;

type Metric = (&'static str, fn(&Sample) -> f64);
const TIMES: [Metric; 2] = [("wall seconds", |sample| sample.seconds), ("CPU seconds", |sample| sample.cpu_seconds)];

/// One contender on both sides, base first.
pub struct Duel {
    pub entrant: Entrant,
    /// Their accuracy and memory are the same on every run. A side that lacks the contender skips it.
    pub repeatable: [Box<dyn Contender>; 2],
    pub timed: [Box<dyn Contender>; 2],
}

pub struct Rules {
    pub names: [String; 2],
    /// With none, all the time is used to find how small a change would show.
    pub min_effect: Option<f64>,
    pub tolerance: f64,
    pub allow_undecided: bool,
    pub max_time: Span,
}

/// A duel under way.
struct Bout<'a> {
    duel: &'a Duel,
    checks: Vec<Check>,
    outcomes: [Result<Vec<Trial>, Failure>; 2],
    times: [Paired; 2],
}

impl Bout<'_> {
    fn check(&self, metric: &str, verdict: Verdict, note: Option<String>) -> Check {
        Check::new(self.duel.entrant.label(), metric, verdict, note)
    }

    fn is_sound(&self) -> bool {
        self.outcomes.iter().all(Result::is_ok)
    }

    fn wants_pairs(&self) -> bool {
        self.is_sound() && self.times.iter().any(Paired::is_open)
    }

    /// None if the side gave no right answer. A crash ends the whole gate.
    fn run(&mut self, contenders: &[Box<dyn Contender>; 2], side: usize, rules: &Rules) -> Result<Option<Trial>> {
        let outcome = contenders[side].trial();
        interrupt::check()?;
        match outcome {
            Ok(trial) => return Ok(Some(trial)),
            Err(Failure::Crashed(reason)) => {
                let (label, name) = (self.duel.entrant.label(), &rules.names[side]);
                return Err(Error::invalid(format!("the {} ({name}) did not finish {label}: {reason}", SIDES[side])));
            }
            Err(failure) => self.outcomes[side] = Err(failure),
        }
        Ok(None)
    }

    fn check_steady_figures(&mut self, rules: &Rules) -> Result<()> {
        let contenders = &self.duel.repeatable;
        let (Some(base), Some(head)) = (self.run(contenders, 0, rules)?, self.run(contenders, 1, rules)?) else {
            return Ok(());
        };
        let is_scored = !self.duel.entrant.is_exact;
        let figures = |Trial { sample, .. }: &Trial| {
            let accuracy = sample.accuracy.filter(|_| is_scored);
            [
                accuracy.map(|accuracy| accuracy.precision),
                accuracy.map(|accuracy| accuracy.recall),
                sample.memory_bytes.map(|bytes| bytes as f64),
            ]
        };
        let metrics = [("precision", -1.0), ("recall", -1.0), ("memory bytes", 1.0)];
        for ((metric, worse), base, head) in itertools::izip!(metrics, figures(&base), figures(&head)) {
            let (Some(before), Some(after)) = (base, head) else { continue };
            let is_worse = worse * (after - before) > rules.tolerance * before;
            let note = is_worse.then(|| "it is worse by more than --tolerance".to_owned());
            let check = self.check(metric, if is_worse { Verdict::Fail } else { Verdict::Pass }, note);
            self.checks.push(Check { base, head, change: (before > 0.0).then(|| after / before - 1.0), ..check });
        }
        Ok(())
    }

    fn run_pair(&mut self, rules: &Rules) -> Result<()> {
        let (first, mut pair) = (usize::from(rand::random::<bool>()), [None, None]);
        for side in [first, 1 - first] {
            pair[side] = self.run(&self.duel.timed, side, rules)?;
        }
        let [Some(base), Some(head)] = pair else { return Ok(()) };
        for (paired, (_, time)) in self.times.iter_mut().zip(TIMES) {
            paired.add(time(&base.sample), time(&head.sample));
        }
        self.outcomes.iter_mut().flatten().zip([base, head]).for_each(|(trials, trial)| trials.push(trial));
        Ok(())
    }

    fn answer(&self) -> Check {
        let (verdict, note) = match &self.outcomes {
            [Ok(_), Ok(_)] => return self.check("answer", Verdict::Pass, None),
            [_, Err(Failure::Wrong(reason))] => (Verdict::Fail, format!("the head's is wrong: {reason}")),
            [Err(Failure::Wrong(reason)), _] => (Verdict::Fail, format!("the base's is wrong: {reason}")),
            [_, Err(failure)] => (Verdict::Fail, format!("it is missing from the head: {failure}")),
            [Err(failure), _] => (Verdict::Undecided, format!("it is missing from the base: {failure}")),
        };
        self.check("answer", verdict, Some(note))
    }

    fn time(&self, paired: &Paired, (metric, time): Metric, rules: &Rules) -> Check {
        let typical = |side: usize| {
            median(&self.outcomes[side].iter().flatten().map(|trial| time(&trial.sample)).collect::<Vec<_>>())
        };
        let (verdict, estimate) = (paired.look(), paired.estimate());
        let note = match (verdict, paired.pairs_to_settle()) {
            (Verdict::Pass, _) => None,
            (Verdict::Fail, _) => Some("the whole interval is worse than --min-effect".to_owned()),
            (_, Some(more)) => Some(format!("about {more} more pairs would settle it: raise --max-time")),
            (_, None) => Some(format!("it is so near --min-effect that {MAX_PAIRS} pairs would not settle it")),
        };
        Check {
            base: typical(0),
            head: typical(1),
            change: estimate.map(|found| found.centre.exp_m1()),
            change_interval: estimate.map(|found| [-found.reach, found.reach].map(|end| (found.centre + end).exp_m1())),
            pairs: Some(paired.pairs()),
            ..self.check(metric, verdict, note.filter(|_| rules.min_effect.is_some()))
        }
    }

    fn conclude(mut self, rules: &Rules) -> (Vec<Check>, Vec<Measurement>) {
        let mut checks: Vec<_> = [self.answer()].into_iter().chain(std::mem::take(&mut self.checks)).collect();
        let times = self.times.iter().zip(TIMES).filter(|_| self.is_sound());
        checks.extend(times.map(|(paired, metric)| self.time(paired, metric, rules)));
        let measure = |(side, outcome): (&str, Result<Vec<Trial>, Failure>)| {
            let mut entrant = self.duel.entrant.clone();
            entrant.params.insert("side".to_owned(), side.into());
            entrant.repetitions = outcome.as_ref().map_or(0, |trials| trials.len() as u64);
            entrant.budget = entrant.budget.filter(|_| side == SIDES[1]);
            (!outcome.as_ref().is_ok_and(Vec::is_empty)).then(|| Measurement::new(entrant, outcome))
        };
        let results: Vec<_> = SIDES.into_iter().zip(self.outcomes).filter_map(measure).collect();
        if let Some(head) = results.last().filter(|head| head.entrant.budget.is_some() && !head.samples.is_empty()) {
            let note = Some(head.over_budget.join("; ")).filter(|note| !note.is_empty());
            let verdict = if note.is_some() { Verdict::Fail } else { Verdict::Pass };
            checks.push(Check::new(self.duel.entrant.label(), "budget", verdict, note));
        }
        (checks, results)
    }
}

pub fn gate(workload: Keys, duels: &[Duel], rules: Rules, progress: &dyn Progress) -> Result<Results> {
    let (started, allowed) = (Instant::now(), rules.max_time.duration());
    let tell = |next: &str| progress.advance(started.elapsed().as_secs(), allowed.as_secs(), next);
    let mut bouts = Vec::new();
    for duel in duels {
        tell(&format!("checking {}", duel.entrant.label()));
        let times = TIMES.map(|_| Paired::new(TIMES.len() * duels.len(), rules.min_effect));
        let mut bout = Bout { duel, checks: Vec::new(), outcomes: [Ok(Vec::new()), Ok(Vec::new())], times };
        bout.check_steady_figures(&rules)?;
        bouts.push(bout);
    }
    for (side, name) in SIDES.iter().enumerate() {
        let lacks = |bout: &Bout<'_>| matches!(bout.outcomes[side], Err(Failure::Skipped(_)));
        if let Some(Err(reason)) = bouts.first().map(|bout| &bout.outcomes[side]).filter(|_| bouts.iter().all(lacks)) {
            return Err(Error::invalid(format!("the {name} ({}) runs no contender: {reason}", rules.names[side])));
        }
    }
    // Every contender gets a first pair in any case, because a budget is held against its figures.
    let is_due = |bout: &Bout<'_>| bout.wants_pairs() && (started.elapsed() < allowed || bout.times[0].pairs() == 0);
    while bouts.iter().any(is_due) {
        for bout in bouts.iter_mut().filter(|bout| is_due(bout)) {
            tell(&format!("timing {}", bout.duel.entrant.label()));
            bout.run_pair(&rules)?;
        }
    }

    let detectable: Option<Vec<_>> = bouts.iter().flat_map(|bout| &bout.times).map(Paired::detectable).collect();
    let (checks, results): (Vec<_>, Vec<_>) = bouts.into_iter().map(|bout| bout.conclude(&rules)).unzip();
    let (checks, Rules { names: [base, head], min_effect, tolerance, allow_undecided, .. }) = (checks.concat(), rules);
    let ruling = Ruling {
        base,
        head,
        min_effect,
        tolerance,
        allow_undecided,
        verdict: checks.iter().map(|check| check.verdict).max().unwrap_or(Verdict::Undecided),
        detectable_change: detectable.filter(|_| min_effect.is_none()).and_then(|all| all.into_iter().reduce(f64::max)),
        seconds: started.elapsed().as_secs_f64(),
        checks,
    };
    Ok(Results { experiment: Experiment::Gate, gate: Some(ruling), ..Results::new(workload, results.concat()).ended() })
}
