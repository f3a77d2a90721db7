//! Explains the worst contenders of a gate. Nothing that goes wrong here touches the verdict.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::difference::{Difference, Measured, Shortfall};
use super::explanation::{CostUnit, Explanation, ProfileSummary};
use super::profiler::{Profiler, Recording, Subject};
use super::project::Project;
use crate::harness::standard::{CPU_SECONDS, INSTRUCTIONS, WALL_SECONDS};
use crate::harness::stats::summary::median;
use crate::harness::{Check, Comparison, Failure, GateOutcome, Metric, Metrics, Progress, Results, SIDES, Side};
use crate::harness::{Unit, Verdict, without_secrets_of};
use crate::settings::Keys;
use crate::support::error::Error;

const MAX_CONTENDERS: usize = 3;
/// After this long on one contender, the look that is under way is the last.
const TIME_FOR_EACH: Duration = Duration::from_secs(45);

fn worse_checks(outcome: &GateOutcome) -> impl Iterator<Item = &Check> {
    let is_worse = |check: &&Check| check.verdict == Verdict::Fail || check.is_probably_worse;
    outcome.checks.iter().filter(is_worse).filter(|check| check.base.is_some())
}

/// The check's metric, if that is a measure of work, which a profile can show.
fn work_metric<'a>(check: &Check, metrics: &'a Metrics) -> Option<&'a Metric> {
    let metric = metrics.declared.iter().find(|metric| metric.check_name() == check.metric)?;
    let is_work = metric.unit == Unit::Time || metric.key == INSTRUCTIONS;
    (is_work && check.change.is_some_and(|change| change > 0.0)).then_some(metric)
}

/// Whether `--explain` would profile anything.
pub fn has_slowdown(outcome: &GateOutcome, metrics: &Metrics) -> bool {
    worse_checks(outcome).any(|check| work_metric(check, metrics).is_some())
}

/// One check for each of the worst contenders, the worst first.
fn worst<'a>(outcome: &'a GateOutcome, metrics: &Metrics) -> Vec<&'a Check> {
    // Of one contender's metrics, the best to explain is the one that is nearest to what a profiler measures.
    let distance = |check: &&Check| match work_metric(check, metrics).map(|metric| metric.key.as_str()) {
        Some(INSTRUCTIONS) => 0,
        Some(CPU_SECONDS) => 1,
        Some(_) => 2,
        None => 3,
    };
    let harm = |check: &Check| if work_metric(check, metrics).is_some() { check.change.unwrap_or(0.0) } else { 0.0 };
    let chosen = worse_checks(outcome).sorted_by_key(distance).unique_by(|check| &check.contender);
    chosen.sorted_by(|a, b| harm(b).total_cmp(&harm(a))).take(MAX_CONTENDERS).collect()
}

fn measured(check: &Check, metric: &Metric, results: &Results) -> Measured {
    let change = check.change.unwrap_or(0.0);
    let seconds = check.base.filter(|_| metric.unit == Unit::Time).map(|base| base * change);
    let of_base = results.results.iter().filter(|result| result.case.is_base());
    let of_contender = of_base.filter(|result| result.case.label_without(&["side"]) == check.contender);
    let cpu_times = of_contender.flat_map(|result| &result.samples).map(|sample| sample.cpu_seconds).collect_vec();
    // A program that mostly waits would have to do many times its work to take twice as long.
    let ratio = match (seconds, median(&cpu_times)) {
        (Some(seconds), Some(cpu)) if metric.key == WALL_SECONDS && cpu > 0.0 => seconds / cpu,
        _ => change,
    };
    Measured { ratio, seconds }
}

fn reason(shortfall: &Shortfall, unit: CostUnit) -> &'static str {
    match (shortfall, unit) {
        (Shortfall::Elsewhere, CostUnit::Instructions) => {
            "the head runs too few more instructions to account for it, so look for waiting, lost parallelism, cache \
             misses or work in a server"
        }
        (Shortfall::Elsewhere, CostUnit::Seconds) => {
            "the head's functions take too little more time to account for it, so look for waiting, lost parallelism \
             or work in a server"
        }
        (Shortfall::Stripped, _) => "it is in code that has no symbols, so build without stripping them",
        (Shortfall::Noise, _) => "too little of it is in functions that stand out from the profiles' noise",
    }
}

/// One contender on both sides, and the change that is to be explained.
struct Inquiry<'a> {
    check: &'a Check,
    subjects: [Subject; 2],
    measured: Measured,
    tell: &'a dyn Fn(&str),
}

impl Inquiry<'_> {
    fn record_pair(&self, profiler: Profiler, number: usize) -> Result<[Recording; 2], Failure> {
        (self.tell)(&format!("profiling {}, pair {}", self.check.contender, number + 1));
        let long = profiler.length(self.check.head.unwrap_or(1.0));
        let record = |side: usize| {
            let about_side = |failure| Failure::Crashed(format!("the {} has no profile: {failure}", SIDES[side]));
            self.subjects[side].record(profiler, long).map_err(about_side)
        };
        // The sides take turns to run first.
        let first = number % 2;
        let mut pair = [record(first)?, record(1 - first)?];
        pair.rotate_left(first);
        Ok(pair)
    }

    fn explain(&self) -> Result<Explanation, Failure> {
        let by_callgrind = || self.explain_by(Profiler::Callgrind, self.record_pair(Profiler::Callgrind, 0)?);
        let pair = self.record_pair(Profiler::Interpreters, 0)?;
        if !pair.iter().any(Recording::has_own_code) {
            return by_callgrind();
        }
        let may_be_native = pair.iter().all(Recording::misses_most);
        let interpreted = self.explain_by(Profiler::Interpreters, pair)?;
        if interpreted.functions.is_empty() && may_be_native { by_callgrind() } else { Ok(interpreted) }
    }

    fn explain_by(&self, profiler: Profiler, first: [Recording; 2]) -> Result<Explanation, Failure> {
        let started = Instant::now();
        let names: BTreeSet<_> = first.iter().flat_map(|recording| recording.profilers.clone()).collect();
        let is_per_iteration = first[0].is_per_iteration;
        let unit = profiler.unit();
        let mut pairs = vec![first.map(|recording| recording.profile)];
        let difference = loop {
            pairs.push(self.record_pair(profiler, pairs.len())?.map(|recording| recording.profile));
            if !profiler.looks().contains(&pairs.len()) {
                continue;
            }
            let difference = Difference::of(&pairs, unit, self.measured);
            let is_last = profiler.looks().last() == Some(&pairs.len()) || started.elapsed() >= TIME_FOR_EACH;
            if is_last || difference.is_settled() {
                break difference;
            }
        };
        let summary =
            ProfileSummary { profiler: names.iter().join(" and "), unit, is_per_iteration, pairs: pairs.len() };
        let explanation = match difference.shortfall() {
            Some(shortfall) => unexplained(self.check, reason(&shortfall, unit)),
            None => match difference.functions() {
                functions if functions.is_empty() => unexplained(self.check, "it is spread thinly over many functions"),
                functions => Explanation { functions, ..about(self.check) },
            },
        };
        Ok(Explanation { profile: Some(summary), ..explanation })
    }
}

fn about(check: &Check) -> Explanation {
    Explanation { contender: check.contender.clone(), metric: check.metric.clone(), ..Explanation::default() }
}

fn unexplained(check: &Check, reason: &str) -> Explanation {
    Explanation { note: Some(reason.to_owned()), ..about(check) }
}

fn subjects(comparison: &Comparison, sides: [&Side; 2], metric: &Metric) -> Option<[Subject; 2]> {
    let weighs_system_calls = metric.unit == Unit::Time;
    let subject = |side: usize| {
        let member = comparison.timed[side].member()?;
        Some(Subject { member, project: Project::of(sides[side]), weighs_system_calls })
    };
    Some([subject(0)?, subject(1)?])
}

/// Adds the explanations to the results of a gate of these comparisons. `workload` still has its secrets, which the
/// results have lost.
pub fn explain(
    results: &mut Results,
    workload: &Keys,
    comparisons: &[Comparison],
    sides: [&Side; 2],
    progress: &dyn Progress,
) {
    let hidden = |text: String| without_secrets_of(workload, Error::Invalid(text)).to_string();
    let Some(outcome) = &results.gate else { return };
    let checks = worst(outcome, &results.metrics);
    let explain_one = |(place, &check): (usize, &&Check)| {
        let Some(metric) = work_metric(check, &results.metrics) else {
            return unexplained(check, "a profile shows only where time and instructions go");
        };
        let comparison = comparisons.iter().find(|comparison| hidden(comparison.case.label()) == check.contender);
        let Some(subjects) = comparison.and_then(|comparison| subjects(comparison, sides, metric)) else {
            return unexplained(check, "this kind of contender cannot be profiled");
        };
        let tell = |next: &str| progress.advance(place as u64, checks.len() as u64, next);
        let inquiry = Inquiry { check, subjects, measured: measured(check, metric, results), tell: &tell };
        inquiry.explain().unwrap_or_else(|failure| unexplained(check, &hidden(failure.to_string())))
    };
    let explanations = checks.iter().enumerate().map(explain_one).collect();
    if let Some(outcome) = &mut results.gate {
        outcome.explanations = explanations;
    }
    results.hide_secrets();
}
