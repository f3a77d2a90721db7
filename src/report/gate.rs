//! A gate's verdict, in sentences.

use indexmap::IndexMap;
use itertools::{Itertools, MinMaxResult};

use super::checks::{Checks, Standing, metric_name};
use super::finding::{self, Finding, Weight};
use super::names::{brief, listed};
use crate::harness::{Check, GateOutcome, Metrics, SIDES, Verdict};
use crate::support::units::{counted, percent};

/// More checks than these that have one reason share a sentence.
const MAX_APART: usize = 3;
/// How many different reasons are given for one standing.
const MAX_REASONS: usize = 10;
const MAX_NEW_NAMES: usize = 30;

/// The rules by which the checks were judged.
fn rules(outcome: &GateOutcome) -> Option<String> {
    if outcome.error.is_some() {
        return None;
    }
    let effect = percent(outcome.min_effect?);
    let has_own_effect = outcome.checks.iter().any(|check| check.min_effect.is_some());
    let exception = if has_own_effect { ", except where a check has its own" } else { "" };
    let tolerance = percent(outcome.tolerance);
    let has_once = outcome.checks.iter().any(|check| check.pairs.is_none() && check.change.is_some());
    let once = has_once.then(|| format!(" What is measured only once has a --tolerance of {tolerance}."));
    Some(format!(
        "A gate errs with a chance of at most 5%: a failure needs an interval whose chance of error is shared out over \
         all checks, and a pass needs only its own. --min-effect is {effect}{exception}.{}",
        once.unwrap_or_default()
    ))
}

/// Which kind of pairs the checks rest on.
fn method(outcome: &GateOutcome) -> Option<String> {
    let paired = outcome.checks.iter().filter(|check| check.pairs.is_some()).count();
    let shared = outcome.checks.iter().filter(|check| check.shared_pairs.is_some()).count();
    let on_one_core = "pairs that ran at once on one core";
    match shared {
        _ if paired == 0 => None,
        0 => Some("Judged by ordinary pairs, in which one side runs after the other.".to_owned()),
        _ if shared >= paired => Some(format!("Judged by {on_one_core}, besides ordinary pairs.")),
        _ => Some(format!(
            "Judged by {on_one_core}, besides ordinary pairs: {}. By ordinary pairs alone: {}.",
            counted(shared, "check"),
            paired - shared
        )),
    }
}

/// Names the side that is at fault.
fn failure(GateOutcome { base, head, checks, .. }: &GateOutcome) -> String {
    let base = brief(base);
    let head = brief(head);
    let failed = || checks.iter().filter(|check| check.verdict == Verdict::Fail);
    let [base_is_wrong, head_is_wrong] =
        SIDES.map(|side| failed().flat_map(|check| &check.wrong_sides).any(|wrong| wrong == side));
    let head_has_faults = failed().any(|check| check.wrong_sides.is_empty());
    match (base_is_wrong, head_is_wrong) {
        (true, true) => format!("both the base ({base}) and the head ({head}) give a wrong answer"),
        (false, true) => format!("the head ({head}) gives a wrong answer"),
        (true, false) if head_has_faults => {
            format!("the base ({base}) gives a wrong answer, and {head} fails a check too")
        }
        (true, false) => format!("the base ({base}) gives a wrong answer, so the head cannot be compared with it"),
        _ if failed().all(|check| check.metric == "budget") => format!("{head} breaks the workload's budget"),
        _ => format!("{head} is worse than {base}"),
    }
}

fn reason(check: &Check, metrics: &Metrics) -> String {
    let note = check.note.as_deref().unwrap_or_default();
    let own_effect = check.min_effect.filter(|_| check.pairs.is_some());
    let own_effect = own_effect.map(|effect| format!(" Its own --min-effect is {}.", percent(effect)));
    format!(
        "{}, {}: {}: {note}.{}",
        brief(&check.contender),
        metric_name(check, metrics),
        check.verdict,
        own_effect.unwrap_or_default()
    )
}

/// What is said of checks that have the same standing for the same reason. The worst comes first.
fn reasons_of_alike(standing: Standing, alike: &[&Check], metrics: &Metrics) -> Vec<String> {
    if alike.len() <= MAX_APART {
        return alike.iter().map(|check| reason(check, metrics)).collect();
    }
    let count = alike.len();
    let names = |most| listed(alike.iter().map(|check| &check.contender).unique(), most);
    let state = match standing {
        Standing::New => return vec![format!("{count} benchmarks are new, and pass: {}.", names(MAX_NEW_NAMES))],
        Standing::Failed => "fail",
        Standing::ProbablyWorse => "are probably worse",
        _ => "are undecided",
    };
    vec![format!("{count} checks {state}, of {}. For example, {}", names(MAX_APART + 1), reason(alike[0], metrics))]
}

/// Why checks did not pass, with the bad first, and which are new. It stays short for any number of checks.
pub fn reasons(outcome: &GateOutcome, metrics: &Metrics) -> Vec<Finding> {
    let checks = Checks { outcome, metrics };
    let mut findings = Vec::new();
    for of_standing in checks.ranked().chunk_by(|a, b| a.0 == b.0) {
        let standing = of_standing[0].0;
        let mut by_reason = IndexMap::<Option<&String>, Vec<&Check>>::new();
        for (_, check) in of_standing.iter().filter(|(_, check)| check.note.is_some()) {
            // The notes on pairs differ only in how many more are needed.
            let reason = check.note.as_ref().filter(|_| check.pairs.is_none());
            by_reason.entry(reason).or_default().push(check);
        }
        for alike in by_reason.values().take(MAX_REASONS) {
            let is_wrong = standing == Standing::Failed && alike[0].metric == "answer";
            let weight = if is_wrong { Weight::Wrong } else { standing.weight() };
            findings.extend(reasons_of_alike(standing, alike, metrics).into_iter().map(|text| weight.of(text)));
        }
        let unexplained: usize = by_reason.values().skip(MAX_REASONS).map(Vec::len).sum();
        if unexplained > 0 {
            let text = format!("--json has the reasons for {}.", counted(unexplained, "more such check"));
            findings.push(standing.weight().of(text));
        }
    }
    findings
}

/// The checks whose changes a reader needs with the verdict: all that are bad, or else all that are better, or else
/// the undecided. A pass with none of those is told by its main metric, and not by the noise in another.
fn deciding(checks: Checks<'_>) -> Vec<&Check> {
    let ranked = checks.ranked().into_iter().filter(|(_, check)| check.shown_change().is_some()).collect_vec();
    let with = |is_wanted: &dyn Fn(Standing) -> bool| {
        ranked.iter().filter(|(standing, _)| is_wanted(*standing)).map(|(_, check)| *check).collect_vec()
    };
    let main_first = |is_wanted: &dyn Fn(Standing) -> bool| {
        with(is_wanted).into_iter().sorted_by_key(|check| !checks.is_of_main_metric(check)).collect_vec()
    };
    match checks.outcome.verdict {
        Verdict::Fail => with(&|standing| standing == Standing::Failed),
        Verdict::Undecided => {
            let open = with(&|standing| matches!(standing, Standing::ProbablyWorse | Standing::Undecided));
            open.into_iter().take(1).collect()
        }
        Verdict::Pass => match main_first(&|standing| standing == Standing::Better) {
            better if !better.is_empty() => better,
            _ => main_first(&|_| true).into_iter().find(|check| check.pairs.is_some()).into_iter().collect(),
        },
    }
}

/// The sizes of the changes that decided the verdict.
fn sizes(checks: Checks<'_>) -> String {
    let deciding = if checks.outcome.min_effect.is_some() { deciding(checks) } else { Vec::new() };
    let clause = |(place, check): (usize, &&Check)| {
        let name = metric_name(check, checks.metrics);
        let is_named_already = place > 0 && deciding[place - 1].contender == check.contender;
        let owner = if is_named_already { String::new() } else { format!(" of {}", brief(&check.contender)) };
        format!("in {name}{owner} is {}", check.change_with_interval().unwrap_or_default())
    };
    let (named, others) = deciding.split_at(deciding.len().min(MAX_APART));
    let mut text = String::new();
    if deciding.first().is_some_and(|check| checks.standing(check) == Standing::Better) {
        text += " It is better.";
    }
    if !named.is_empty() {
        text += &format!(" The change {}.", named.iter().enumerate().map(clause).join("; "));
    }
    if !others.is_empty() {
        text += &format!(" The table has {}.", counted(others.len(), "more such check"));
    }
    text
}

/// Puts the verdict before a gate's other findings. It weighs as much as any of them, so that it stays there.
pub fn with_verdict(outcome: &GateOutcome, metrics: &Metrics, others: Vec<Finding>) -> Vec<Finding> {
    let own_weight = match outcome.verdict {
        _ if outcome.error.is_some() => Weight::Wrong,
        Verdict::Fail => Weight::Worse,
        _ if outcome.min_effect.is_none() && outcome.detectable_change.is_some() => Weight::Measured,
        Verdict::Undecided => Weight::Undecided,
        Verdict::Pass => Weight::Good,
    };
    let weight = others.iter().map(|finding| finding.weight).fold(own_weight, Weight::min);
    let text = verdict(outcome, metrics) + &sizes(Checks { outcome, metrics });
    [weight.of(text)].into_iter().chain(others).collect()
}

/// How the verdict was reached.
pub fn notes(outcome: &GateOutcome) -> Vec<String> {
    method(outcome).into_iter().chain(rules(outcome)).collect()
}

/// The reasons, the method, and last the verdict.
pub fn closing(outcome: &GateOutcome, metrics: &Metrics) -> Vec<String> {
    let mut sentences = finding::texts(reasons(outcome, metrics));
    sentences.extend(method(outcome));
    sentences.push(verdict(outcome, metrics));
    sentences
}

/// What a pass has shown. `effect` is the gate's minimum effect, which each check may have replaced.
fn pass(checks: Checks<'_>, effect: f64) -> String {
    let base = brief(&checks.outcome.base);
    let head = brief(&checks.outcome.head);
    let (worse, accuracy) =
        if checks.metrics.times_whole_trials() { ("worse", "") } else { ("slower", ", nor less accurate") };
    let effect = match checks.outcome.checks.iter().filter_map(|check| checks.min_effect(check)).minmax() {
        MinMaxResult::MinMax(least, most) if least < most => {
            let range = [least, most].map(percent).join(" to ");
            return format!("{head} is not {worse} than {base} by any check's minimum effect ({range}){accuracy}");
        }
        MinMaxResult::MinMax(of_all, _) | MinMaxResult::OneElement(of_all) => of_all,
        MinMaxResult::NoElements => effect,
    };
    format!("{head} is not {} {worse} than {base}{accuracy}", percent(effect))
}

fn verdict(outcome: &GateOutcome, metrics: &Metrics) -> String {
    let base = brief(&outcome.base);
    let head = brief(&outcome.head);
    let seconds = outcome.seconds;
    if let Some(error) = &outcome.error {
        return format!("No verdict: {error}.");
    }
    let is_all_new = outcome.checks.iter().all(|check| check.metric == "new");
    match (outcome.min_effect, outcome.detectable_change.map(percent), outcome.verdict) {
        (_, _, Verdict::Fail) => format!("Fail: {}.", failure(outcome)),
        (None, Some(change), _) => format!(
            "The smallest change that this machine detects in {seconds:.0} s is {change}. Set --min-effect no lower."
        ),
        (None, None, _) => "Undecided: too few pairs ran to calibrate. Raise --max-time.".to_owned(),
        (_, _, Verdict::Pass) if is_all_new => format!("Pass: every benchmark of {head} is new, so none was compared."),
        (Some(effect), _, Verdict::Pass) => format!("Pass: {}.", pass(Checks { outcome, metrics }, effect)),
        _ if outcome.checks.iter().any(|check| check.is_probably_worse) => {
            format!("Undecided, but {head} is probably worse than {base}, so it does not pass.")
        }
        _ if outcome.allow_undecided => format!("Undecided between {head} and {base}, which is allowed to pass."),
        _ => format!("Undecided between {head} and {base}."),
    }
}
