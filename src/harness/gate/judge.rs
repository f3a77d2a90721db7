//! Judges a head against a base: first the metrics that do not vary between runs, and then the timed ones, in pairs.

use std::time::Instant;

use itertools::Itertools;

use super::outcome::{Check, GateOutcome, crash};
use crate::harness::standard::{ALERT_LATENCY_P99, ERRORS, LATENCY_P99, ROWS_RIGHT};
use crate::harness::stats::paired::{MAX_PAIRS, MIN_PAIRS, Paired, Verdict, balanced_orders};
use crate::harness::stats::summary::{mean, median};
use crate::harness::{Better, Case, Comparison, Contender, Experiment, Failure, Gated, Measurement, Metric, Metrics};
use crate::harness::{Progress, Results, SIDES, Trial, Unit};
use crate::settings::Keys;
use crate::support::error::{Error, Result};
use crate::support::interrupt;
use crate::support::time::Micros;

pub struct Rules<'a> {
    /// The names of the base and the head.
    pub names: [String; 2],
    pub metrics: &'a Metrics,
    /// Without one, the gate calibrates: it uses all the time to find how small a change would show.
    pub min_effect: Option<f64>,
    pub tolerance: f64,
    pub allow_undecided: bool,
    /// After this long no pair is started, but for the fewest that a verdict needs.
    pub max_time: Micros,
    /// Run exactly this many pairs, however long they take.
    pub pairs: Option<usize>,
    /// Stop as soon as the first timed metric has failed, although the others are still open.
    pub stops_at_failure: bool,
}

impl<'a> Rules<'a> {
    /// Of the metrics that are gated once, accuracy comes before cost.
    fn gated(&self, gated: Gated, case: &Case) -> impl Iterator<Item = &'a Metric> + use<'a> {
        // An exact contender's answer has been checked, so its scores are perfect.
        let is_perfect = |metric: &Metric| case.is_exact && metric.unit == Unit::Score;
        let judged = self.metrics.declared.iter().filter(|metric| metric.gated == Some(gated) && !is_perfect(metric));
        let judged = judged.filter(|metric| !case.unjudged.contains(&metric.key));
        judged.sorted_by_key(|metric| metric.better.filter(|_| gated == Gated::Once))
    }

    fn paired(&self, tests: usize) -> Paired {
        let paired = Paired::new(tests, self.min_effect);
        if self.pairs.is_some() { paired.without_early_stop() } else { paired }
    }

    fn outcome(&self, checks: Vec<Check>) -> GateOutcome {
        let [base, head] = self.names.clone();
        GateOutcome {
            base,
            head,
            base_commit: None,
            min_effect: self.min_effect,
            tolerance: self.tolerance,
            allow_undecided: self.allow_undecided && !checks.iter().any(|check| check.is_probably_worse),
            verdict: checks.iter().map(|check| check.verdict).max().unwrap_or(Verdict::Undecided),
            detectable_change: None,
            seconds: 0.0,
            checks,
            explanations: Vec::new(),
            error: None,
        }
    }

    /// The results of a gate that an error has ended, so that its exports say why.
    pub fn stopped_by(&self, error: &Error) -> Results {
        let outcome =
            GateOutcome { allow_undecided: false, error: Some(error.to_string()), ..self.outcome(Vec::new()) };
        Results { experiment: Experiment::Gate, gate: Some(outcome), ..Results::new(Keys::new(), self.metrics) }.ended()
    }
}

/// 1 if a rise in the metric counts against the head, and -1 if a fall does.
fn worse(metric: &Metric) -> f64 {
    if metric.better == Some(Better::Higher) { -1.0 } else { 1.0 }
}

/// Whether the head keeps its budget and its SLO, if it has them. The base is held to neither.
fn limit_checks(contender: &str, head: &Measurement) -> Vec<Check> {
    let check = |metric: &str, breach: Option<String>| Check {
        contender: contender.to_owned(),
        metric: metric.to_owned(),
        verdict: if breach.is_some() { Verdict::Fail } else { Verdict::Pass },
        note: breach,
        ..Check::default()
    };
    let mut checks = Vec::new();
    if head.case.budget.is_some() {
        checks.push(check("budget", Some(head.over_budget.join("; ")).filter(|breach| !breach.is_empty())));
    }
    if head.case.load.as_ref().is_some_and(|load| load.slo.is_some()) {
        checks.push(check("SLO", head.slo_breach().map(str::to_owned)));
    }
    checks
}

/// What one comparison has shown so far.
struct Evidence<'a> {
    comparison: &'a Comparison,
    rules: &'a Rules<'a>,
    checks: Vec<Check>,
    /// Each side's timed trials, or why it has none.
    outcomes: [Result<Vec<Trial>, Failure>; 2],
    paired: Vec<(&'a Metric, Paired)>,
    orders: Box<dyn Iterator<Item = usize>>,
}

impl Evidence<'_> {
    fn check(&self, metric: &str, verdict: Verdict, note: Option<String>) -> Check {
        Check { contender: self.comparison.case.label(), metric: metric.to_owned(), verdict, note, ..Check::default() }
    }

    fn both_answered(&self) -> bool {
        self.outcomes.iter().all(Result::is_ok)
    }

    fn pairs(&self) -> usize {
        self.outcomes[0].as_ref().map_or(0, Vec::len)
    }

    /// Whether the head has added this benchmark.
    fn is_new(&self) -> bool {
        !self.comparison.timed[0].exists() && self.outcomes[1].is_ok()
    }

    fn wants_pairs(&self) -> bool {
        let has_failed = self.paired.first().is_some_and(|(_, paired)| paired.has_failed());
        let is_cut_short = has_failed && self.rules.stops_at_failure;
        let is_open = self.paired.iter().any(|(_, paired)| paired.is_open());
        self.both_answered() && is_open && !is_cut_short
    }

    /// Gives `None` if the side gave no right answer. A crash ends the whole gate.
    fn run(&mut self, contenders: &[Box<dyn Contender>; 2], side: usize, run: &str) -> Result<Option<Trial>> {
        let outcome = contenders[side].run(self.comparison.case.load.as_ref());
        interrupt::check()?;
        match outcome {
            Ok(trial) if trial.sample.figure(ERRORS).is_some_and(|errors| errors > 0.0) => {
                let reason = trial.sample.load.and_then(|load| load.fault).unwrap_or_default();
                self.outcomes[side] = Err(Failure::Wrong(reason));
            }
            // Its latencies would be cut off by the trial's end, and could then look as good as the other side's.
            Ok(trial) if trial.sample.load.as_ref().is_some_and(|load| load.gave_up) => {
                self.outcomes[side] = Err(Failure::Wrong("it did not keep up with the load".to_owned()));
            }
            Ok(trial) if trial.sample.figure(ROWS_RIGHT) == Some(0.0) => {
                self.outcomes[side] = Err(Failure::Wrong("it gave none of the true rows".to_owned()));
            }
            Ok(trial) if trial.sample.load.is_some() => {
                let [p99, of_alerts] = [&trial.latency, &trial.alert_latency].map(|all| all.milliseconds_at(99.0));
                return Ok(Some(trial.with(LATENCY_P99, p99).with(ALERT_LATENCY_P99, of_alerts)));
            }
            Ok(trial) => return Ok(Some(trial)),
            Err(Failure::Crashed(reason)) => {
                return Err(crash(side, &self.rules.names[side], &self.comparison.case.label(), run, &reason));
            }
            Err(failure) => self.outcomes[side] = Err(failure),
        }
        Ok(None)
    }

    fn check_repeatable_metrics(&mut self) -> Result<()> {
        let Comparison { case, repeatable, .. } = self.comparison;
        let base = self.run(repeatable, 0, "its warm-up")?;
        let head = self.run(repeatable, 1, "its warm-up")?;
        let (Some(base), Some(head)) = (base, head) else { return Ok(()) };
        for metric in self.rules.gated(Gated::Once, case) {
            let [base, head] = [&base, &head].map(|trial| trial.sample.figure(&metric.key));
            let (Some(before), Some(after)) = (base, head) else { continue };
            let is_worse = worse(metric) * (after - before) > self.rules.tolerance * before;
            let note = is_worse.then(|| "it is worse by more than --tolerance".to_owned());
            let check = self.check(&metric.check_name(), if is_worse { Verdict::Fail } else { Verdict::Pass }, note);
            self.checks.push(Check { base, head, change: (before > 0.0).then(|| after / before - 1.0), ..check });
        }
        Ok(())
    }

    fn run_pair(&mut self) -> Result<()> {
        let first = self.orders.next().unwrap_or_default();
        let mut pair = [None, None];
        let name = format!("pair {}", self.pairs() + 1);
        for side in [first, 1 - first] {
            pair[side] = self.run(&self.comparison.timed, side, &name)?;
        }
        let [Some(base), Some(head)] = pair else { return Ok(()) };
        let figures = |metric: &Metric| base.sample.figure(&metric.key).zip(head.sample.figure(&metric.key));
        // A job whose contenders run inside the harness has no resident memory to judge.
        self.paired.retain(|(metric, _)| figures(metric).is_some());
        for (metric, paired) in &mut self.paired {
            let Some((before, after)) = figures(metric) else { continue };
            if let Some(resolution) = metric.resolution {
                let earlier = self.outcomes[0].iter().flatten().filter_map(|trial| trial.sample.figure(&metric.key));
                let typical = median(&earlier.chain([before]).collect_vec()).filter(|typical| *typical > 0.0);
                paired.ignore_up_to(typical.map_or(0.0, |typical| resolution / typical));
            }
            if worse(metric) > 0.0 { paired.add(before, after) } else { paired.add(after, before) }
        }
        for (trials, trial) in self.outcomes.iter_mut().flatten().zip([base, head]) {
            trials.push(trial);
        }
        Ok(())
    }

    fn check_answer(&self) -> Check {
        let (verdict, note) = match &self.outcomes {
            [Ok(_), Ok(_)] => return self.check("answer", Verdict::Pass, None),
            _ if self.is_new() => {
                return self.check("new", Verdict::Pass, Some("the base has no benchmark of this name".to_owned()));
            }
            [Err(Failure::Wrong(base)), Err(Failure::Wrong(head))] => {
                (Verdict::Fail, format!("the base's is wrong: {base}; and the head's is wrong: {head}"))
            }
            [_, Err(Failure::Wrong(reason))] => (Verdict::Fail, format!("the head's is wrong: {reason}")),
            [Err(Failure::Wrong(reason)), _] => (Verdict::Fail, format!("the base's is wrong: {reason}")),
            [_, Err(failure)] => (Verdict::Fail, format!("it is missing from the head: {failure}")),
            [Err(failure), _] => (Verdict::Undecided, format!("it is missing from the base: {failure}")),
        };
        let is_wrong = self.outcomes.each_ref().map(|outcome| matches!(outcome, Err(Failure::Wrong(_))));
        let wrong_sides =
            SIDES.iter().zip(is_wrong).filter(|(_, is_wrong)| *is_wrong).map(|(side, _)| side.to_string());
        Check { wrong_sides: wrong_sides.collect(), ..self.check("answer", verdict, Some(note)) }
    }

    /// Why a metric that is judged in pairs did not pass.
    fn note_on(&self, paired: &Paired, verdict: Verdict) -> Option<String> {
        let is_calibration = self.rules.min_effect.is_none();
        if verdict == Verdict::Pass || is_calibration {
            return None;
        }
        if verdict == Verdict::Fail {
            return Some("the whole interval is worse than --min-effect".to_owned());
        }
        let more = if self.rules.pairs.is_some() { "--repetitions" } else { "--max-time" };
        let remedy = match paired.pairs_to_settle() {
            Some(pairs) => format!("about {pairs} more pairs would settle it: raise {more}"),
            None => format!("it is so near --min-effect that {MAX_PAIRS} pairs would not settle it"),
        };
        let probably = "the head is worse, and probably by more than --min-effect";
        Some(if paired.is_probably_worse() { format!("{probably}; {remedy}") } else { remedy })
    }

    fn check_pairs(&self, metric: &Metric, paired: &Paired) -> Check {
        let verdict = paired.look();
        let mut check = self.check(&metric.check_name(), verdict, self.note_on(paired, verdict));
        check.pairs = Some(paired.pairs());
        check.is_probably_worse = verdict == Verdict::Undecided && paired.is_probably_worse();

        let figures = self.outcomes.each_ref().map(|outcome| {
            let trials = outcome.iter().flatten().take(paired.pairs());
            trials.filter_map(|trial| trial.sample.figure(&metric.key)).collect_vec()
        });
        let (Some(base), Some(found)) = (median(&figures[0]), paired.estimate()) else { return check };
        // A ratio to 0 was cut off at some size, which would show as if it had been measured.
        if figures.iter().flatten().contains(&0.0) {
            let [base, head] = figures.map(|figures| mean(&figures));
            let change = if base > 0.0 { Some(head / base - 1.0) } else { (head == 0.0).then_some(0.0) };
            return Check { base: Some(base), head: Some(head), change, ..check };
        }
        let centre = worse(metric) * found.centre;
        Check {
            base: Some(base),
            // The head's own median could lie on the other side of the base's, because the machine drifts between pairs.
            head: Some(base * centre.exp()),
            change: Some(centre.exp_m1()),
            change_interval: Some([centre - found.half_width, centre + found.half_width].map(f64::exp_m1)),
            ..check
        }
    }

    fn conclude(mut self) -> (Vec<Check>, Vec<Measurement>) {
        let mut checks = vec![self.check_answer()];
        checks.retain(|check| self.comparison.case.has_answer() || check.note.is_some());
        checks.append(&mut self.checks);
        if self.both_answered() {
            checks.extend(self.paired.iter().map(|(metric, paired)| self.check_pairs(metric, paired)));
        }
        let is_new = self.is_new();
        let contender = self.comparison.case.label();
        let mut results = Vec::new();
        for (side, outcome) in SIDES.into_iter().zip(self.outcomes) {
            if is_new || outcome.as_ref().is_ok_and(Vec::is_empty) {
                continue;
            }
            let mut case = self.comparison.case.clone();
            case.params.insert("side".to_owned(), side.into());
            case.repetitions = outcome.as_ref().map_or(0, |trials| trials.len() as u64);
            if side == SIDES[0] {
                case.budget = None;
            }
            results.push(Measurement::new(case, outcome, self.rules.metrics));
        }
        if let Some(head) = results.last().filter(|head| !head.samples.is_empty()) {
            checks.extend(limit_checks(&contender, head));
        }
        (checks, results)
    }
}

/// Fails if the side has skipped every case. One that the head has added is no fault of the base.
fn require_contender(all: &[Evidence<'_>], side: usize, rules: &Rules<'_>) -> Result<()> {
    let is_skipped =
        |evidence: &Evidence<'_>| matches!(evidence.outcomes[side], Err(Failure::Skipped(_))) && !evidence.is_new();
    match all.first().map(|evidence| &evidence.outcomes[side]) {
        Some(Err(reason)) if all.iter().all(is_skipped) => {
            Err(Error::invalid(format!("the {} ({}) runs no contender: {reason}", SIDES[side], rules.names[side])))
        }
        _ => Ok(()),
    }
}

/// The smallest change that every metric of every case would show.
fn detectable_change(all: &[Evidence<'_>]) -> Option<f64> {
    let paired = all.iter().flat_map(|evidence| &evidence.paired);
    let each: Vec<_> = paired.map(|(_, paired)| paired.detectable()).collect::<Option<_>>()?;
    each.into_iter().reduce(f64::max)
}

pub fn gate(workload: Keys, comparisons: &[Comparison], rules: &Rules<'_>, progress: &dyn Progress) -> Result<Results> {
    let started = Instant::now();
    let allowed = rules.max_time.duration();
    let tell = |next: &str| progress.advance(started.elapsed().as_secs(), allowed.as_secs(), next);
    let tests = comparisons.iter().map(|comparison| rules.gated(Gated::InPairs, &comparison.case).count()).sum();
    let mut all = Vec::new();
    for comparison in comparisons {
        tell(&format!("checking {}", comparison.case.label()));
        let paired =
            rules.gated(Gated::InPairs, &comparison.case).map(|metric| (metric, rules.paired(tests))).collect();
        let outcomes = [Ok(Vec::new()), Ok(Vec::new())];
        let orders = Box::new(balanced_orders(rand::rng()));
        let mut evidence = Evidence { comparison, rules, checks: Vec::new(), outcomes, paired, orders };
        evidence.check_repeatable_metrics()?;
        all.push(evidence);
    }
    for side in 0..2 {
        require_contender(&all, side, rules)?;
    }
    let is_due = |evidence: &Evidence<'_>| {
        let has_time = evidence.pairs() < MIN_PAIRS || started.elapsed() < allowed;
        evidence.wants_pairs() && rules.pairs.map_or(has_time, |pairs| evidence.pairs() < pairs)
    };
    while all.iter().any(is_due) {
        for evidence in all.iter_mut().filter(|evidence| is_due(evidence)) {
            tell(&format!("timing {}", evidence.comparison.case.label()));
            evidence.run_pair()?;
        }
    }

    let detectable_change = if rules.min_effect.is_none() { detectable_change(&all) } else { None };
    let (checks, results): (Vec<_>, Vec<_>) = all.into_iter().map(Evidence::conclude).unzip();
    let gate = Some(GateOutcome {
        detectable_change,
        seconds: started.elapsed().as_secs_f64(),
        ..rules.outcome(checks.concat())
    });
    let empty = Results::new(workload, rules.metrics);
    Ok(Results { experiment: Experiment::Gate, gate, results: results.concat(), ..empty }.ended())
}
