//! What the runs of one case on both sides have shown, and the checks that follow from that.

use itertools::Itertools;

use super::outcome::{Check, crash};
use super::rules::Rules;
use crate::harness::shared_core::{PARALLEL, Sharing};
use crate::harness::standard::{ALERT_LATENCY_P99, ERRORS, LATENCY_P99, ROWS_RIGHT};
use crate::harness::stats::paired::{MAX_PAIRS, Paired, Verdict};
use crate::harness::stats::pairs::{MIN_PAIRS, PairKind};
use crate::harness::stats::summary::{mean, median};
use crate::harness::{Better, Comparison, Failure, Gated, Measurement, Metric, SIDES, Trial};
use crate::support::error::{Error, Result};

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
    if head.case.load.as_ref().is_some_and(|load| load.slos().next().is_some()) {
        checks.push(check("SLO", head.slo_breach().map(str::to_owned)));
    }
    checks
}

pub struct Evidence<'a> {
    pub comparison: &'a Comparison,
    rules: &'a Rules<'a>,
    checks: Vec<Check>,
    /// Each side's ordinary trials, or why it has none.
    outcomes: [Result<Vec<Trial>, Failure>; 2],
    paired: Vec<(&'a Metric, Paired)>,
    sharing: Sharing,
    shared_pairs: usize,
    /// Both sides have answered in the warm-up.
    is_warm: bool,
}

impl<'a> Evidence<'a> {
    /// `tests` is the number of metrics that the whole gate judges in pairs.
    pub fn new(comparison: &'a Comparison, rules: &'a Rules<'a>, tests: usize) -> Self {
        let case = &comparison.case;
        Self {
            comparison,
            rules,
            checks: Vec::new(),
            outcomes: [Ok(Vec::new()), Ok(Vec::new())],
            paired: rules.gated(Gated::InPairs, case).map(|metric| (metric, rules.paired(case, tests))).collect(),
            sharing: Sharing::Untried,
            shared_pairs: 0,
            is_warm: false,
        }
    }

    fn check(&self, metric: &str, verdict: Verdict, note: Option<String>) -> Check {
        Check { contender: self.comparison.case.label(), metric: metric.to_owned(), verdict, note, ..Check::default() }
    }

    pub fn both_answered(&self) -> bool {
        self.outcomes.iter().all(Result::is_ok)
    }

    /// The number of ordinary pairs.
    pub fn pairs(&self) -> usize {
        self.outcomes[0].as_ref().map_or(0, Vec::len)
    }

    /// Whether the head has added this benchmark.
    fn is_new(&self) -> bool {
        !self.comparison.timed[0].exists() && self.outcomes[1].is_ok()
    }

    pub fn shared_pairs(&self) -> usize {
        self.shared_pairs
    }

    pub fn sharing(&self) -> &Sharing {
        &self.sharing
    }

    /// Why a side runs nothing for this case. A benchmark that the head has added is no fault of the base.
    pub fn skip_of(&self, side: usize) -> Option<&Failure> {
        self.outcomes[side].as_ref().err().filter(|failure| matches!(failure, Failure::Skipped(_)) && !self.is_new())
    }

    /// For each metric, the smallest change that would show.
    pub fn detectable_changes(&self) -> impl Iterator<Item = Option<f64>> {
        self.paired.iter().map(|(_, paired)| paired.detectable())
    }

    /// Whether some open metric would gain most from a pair of this kind.
    pub fn wants(&self, kind: PairKind) -> bool {
        let may_share = self.rules.pairs.is_none() && !self.sharing.is_refused();
        let wanted = |paired: &Paired| if may_share { paired.wanted() } else { PairKind::Ordinary };
        self.wants_pairs() && self.paired.iter().any(|(_, paired)| paired.is_open() && wanted(paired) == kind)
    }

    fn wants_pairs(&self) -> bool {
        let has_failed = self.paired.first().is_some_and(|(_, paired)| paired.has_failed());
        let is_cut_short = has_failed && self.rules.stops_at_failure;
        let is_open = self.paired.iter().any(|(_, paired)| paired.is_open());
        self.both_answered() && is_open && !is_cut_short
    }

    /// Gives `None` if the side gave no right answer. A crash ends the whole gate.
    pub fn accept(&mut self, outcome: Result<Trial, Failure>, side: usize, run: &str) -> Result<Option<Trial>> {
        let has_errors = |trial: &Trial| {
            let has_budget = trial.sample.load.as_ref().is_some_and(|load| load.errors_have_budget);
            trial.sample.figure(ERRORS).is_some_and(|errors| errors > 0.0) && !has_budget
        };
        match outcome {
            Ok(trial) if has_errors(&trial) => {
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
            // What keeps one trial under a load from being judged, such as a reference that fails, is no verdict.
            Err(Failure::Skipped(reason)) if self.comparison.case.load.is_some() && self.is_warm => {
                return Err(Error::invalid(format!("{run} could not be judged: {reason}")));
            }
            Err(failure) => self.outcomes[side] = Err(failure),
        }
        Ok(None)
    }

    /// Judges the metrics that do not vary between runs.
    pub fn add_warm_up(&mut self, [base, head]: [Trial; 2]) {
        self.is_warm = true;
        let case = &self.comparison.case;
        for metric in self.rules.gated(Gated::Once, case) {
            let [base, head] = [&base, &head].map(|trial| trial.sample.figure(&metric.key));
            let (Some(before), Some(after)) = (base, head) else { continue };
            let is_worse = worse(metric) * (after - before) > self.rules.tolerance * before;
            let note = is_worse.then(|| "it is worse by more than --tolerance".to_owned());
            let check = self.check(&metric.check_name(), if is_worse { Verdict::Fail } else { Verdict::Pass }, note);
            self.checks.push(Check { base, head, change: (before > 0.0).then(|| after / before - 1.0), ..check });
        }
    }

    pub fn add_pair(&mut self, [base, head]: [Trial; 2]) {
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
            let parts = base.time_parts(metric).zip(head.time_parts(metric));
            paired.add(|pairs| {
                if worse(metric) > 0.0 {
                    pairs.add(before, after)
                } else {
                    pairs.add(after, before)
                }
                if let Some((base, head)) = parts {
                    pairs.add_parts(base, head);
                }
            });
        }
        if self.paired.iter().any(|(metric, _)| base.is_parallel(metric) || head.is_parallel(metric)) {
            self.set_sharing(Sharing::Refused(PARALLEL.to_owned()));
        }
        for (trials, trial) in self.outcomes.iter_mut().flatten().zip([base, head]) {
            trials.push(trial);
        }
    }

    pub fn add_shared_pair(&mut self, [base, head]: [Trial; 2]) {
        self.shared_pairs += 1;
        let mut times = self.paired.iter().filter(|(_, paired)| paired.pairs.has_parts());
        if times.any(|(metric, _)| base.cpu_time(metric).zip(head.cpu_time(metric)).is_none()) {
            return self.set_sharing(Sharing::Refused("they gave no CPU time when they ran together".to_owned()));
        }
        for (metric, paired) in &mut self.paired {
            if let Some((before, after)) = base.cpu_time(metric).zip(head.cpu_time(metric)) {
                paired.add(|pairs| pairs.add_shared(before, after));
            }
        }
    }

    /// A refusal is final.
    pub fn set_sharing(&mut self, sharing: Sharing) {
        if self.sharing.is_refused() {
            return;
        }
        if sharing.is_refused() {
            self.paired.iter_mut().for_each(|(_, paired)| paired.forget_shared_pairs());
        }
        self.sharing = sharing;
    }

    /// Why the sides did not share a core, if a time needed more than the fewest pairs.
    pub fn refusal(&self) -> Option<&str> {
        let needed_more = |paired: &Paired| paired.is_open() || paired.pairs.total() > MIN_PAIRS;
        let mut times = self.paired.iter().filter(|(metric, paired)| metric.cpu_key.is_some() && needed_more(paired));
        let (_, paired) = times.next().filter(|_| self.both_answered() && self.rules.pairs.is_none())?;
        match &self.sharing {
            Sharing::Refused(reason) => Some(reason),
            _ if paired.pairs.is_contradicted() => Some("on one core, the change in CPU time was clearly another"),
            _ => (!paired.pairs.has_parts()).then_some("the CPU time of one iteration is not known"),
        }
    }

    fn check_answer(&self) -> Check {
        let (verdict, note) = match &self.outcomes {
            [Ok(_), Ok(_)] => return self.check("answer", Verdict::Pass, None),
            _ if self.is_new() => {
                return self.check("new", Verdict::Pass, Some("the base has no benchmark of this name".to_owned()));
            }
            _ if self.comparison.timed.iter().all(|side| !side.exists()) => {
                let remedy = "give them what it needs, as with --include for a file that git ignores, or filter it out";
                (Verdict::Undecided, format!("it skips itself, so neither side has measured it: {remedy}"))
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
            None => format!(
                "{MAX_PAIRS} pairs would not settle it: its runs vary too much for its distance from --min-effect"
            ),
        };
        let probably = "the head is worse, and probably by more than --min-effect";
        Some(if paired.is_probably_worse() { format!("{probably}; {remedy}") } else { remedy })
    }

    fn check_pairs(&self, metric: &Metric, paired: &Paired) -> Check {
        let verdict = paired.look();
        let mut check = self.check(&metric.check_name(), verdict, self.note_on(paired, verdict));
        let ordinary_pairs = paired.pairs.count(PairKind::Ordinary);
        check.pairs = Some(ordinary_pairs);
        check.shared_pairs = paired.pairs.deciding_shared_pairs();
        check.min_effect =
            self.rules.min_effect_of(&self.comparison.case).filter(|&own| Some(own) != self.rules.min_effect);
        check.is_probably_worse = verdict == Verdict::Undecided && paired.is_probably_worse();

        let figures = self.outcomes.each_ref().map(|outcome| {
            let trials = outcome.iter().flatten().take(ordinary_pairs);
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

    pub fn conclude(mut self) -> (Vec<Check>, Vec<Measurement>) {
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
