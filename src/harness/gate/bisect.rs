//! Finds the commit that made a program worse, or better, by comparing commits in pairs of runs.
//!
//! The two ends are gated first, which shows the contender and the metric that got worse, and by how much. Each step
//! then asks whether a commit is worse in that than the good end by half as much. A step that noise decides wrongly ends at a commit that does not
//! differ from its parent, so that comparison comes last.
//!
//! A change for the better is sought in the same way, with the two commits of each comparison swapped.
//!
//! A merged branch may lack a speed-up that the good end has, and so look slow. The search therefore follows first
//! parents, and enters a branch only if its merge is to blame. The branch is then compared with its own fork point.

use itertools::Itertools;

use super::outcome::{Check, GateOutcome};
use crate::harness::Verdict;
use crate::harness::git::{git, short};
use crate::harness::stats::pairs::log_ratio;
use crate::support::error::{Error, Result};
use crate::support::notice::Notify;
use crate::support::units::percent;

/// What a search needs of the program that it measures.
pub trait Subject {
    /// Builds a commit. Here and in `compare`, [`Error::Invalid`] means that this commit cannot be measured.
    fn prepare(&mut self, commit: &str) -> Result<()>;

    /// Frees all the prepared commits but these.
    fn retain(&mut self, commits: &[&str]);

    /// Gates two prepared commits, the base first. With `only`, nothing but that check's contender is run, and nothing but
    /// its metric is judged, by `min_effect` even if it has its own.
    fn compare(&mut self, commits: [&str; 2], min_effect: f64, only: Option<&Check>) -> Result<GateOutcome>;
}

pub enum Conclusion {
    /// The commit, and its change against its parent.
    Culprit(String, String),
    /// Why the search cannot tell.
    Unknown(String),
}

/// The size of a check's change, as the logarithm of the ratio.
fn size(check: &Check) -> f64 {
    signed_size(check).abs()
}

fn signed_size(check: &Check) -> f64 {
    check.base.zip(check.head).map_or(0.0, |(base, head)| log_ratio(base, head))
}

/// Each contender's first check that has failed, the largest change first.
fn failures(outcome: &GateOutcome) -> Vec<Check> {
    let failed = outcome.checks.iter().filter(|check| check.verdict == Verdict::Fail && check.pairs.is_some());
    by_size(failed.unique_by(|check| &check.contender)).cloned().collect()
}

fn by_size<'a>(checks: impl Iterator<Item = &'a Check>) -> impl Iterator<Item = &'a Check> {
    checks.sorted_by(|one, other| size(other).total_cmp(&size(one)))
}

/// What is said of a check, after its contender's name if there are several.
fn about(check: &Check, has_several: bool, text: String) -> String {
    if has_several { format!("{}: {text}", check.contender) } else { text }
}

/// Why ends that do not clearly differ leave nothing to search for.
fn no_difference(ends: &GateOutcome, has_several: bool, min_effect: f64) -> String {
    /// A suite may have hundreds of checks.
    const MOST_SHOWN: usize = 6;
    let said = |check: &Check| {
        let text = if check.pairs.is_some() { Some(check.summary()) } else { check.note.clone() };
        Some(about(check, has_several, text?))
    };
    let found = if has_several {
        by_size(ends.checks.iter()).filter_map(said).take(MOST_SHOWN).join(", ")
    } else {
        ends.checks.iter().filter_map(said).join(", ")
    };
    let hint = if ends.verdict == Verdict::Undecided { ". More --max-time may settle it" } else { "" };
    format!("--bad is not clearly {} worse than --good, or better: {found}{hint}", percent(min_effect))
}

struct Bisection<'a, S> {
    subject: &'a mut S,
    notify: &'a Notify,
    /// The first of the good commits is the one that the others are compared with.
    good: Vec<String>,
    bad: String,
    skipped: Vec<String>,
    /// The check that the bad end failed.
    regression: Check,
    /// The later commit is the better one, so it is the base of each comparison.
    seeks_improvement: bool,
    /// The ends had other contenders too.
    has_several: bool,
}

impl<S: Subject> Bisection<'_, S> {
    /// A check as it reads from the earlier commit to the later one.
    fn in_order(&self, check: &Check) -> Check {
        if self.seeks_improvement { check.reversed() } else { check.clone() }
    }

    fn summary(&self, check: &Check) -> String {
        about(check, self.has_several, self.in_order(check).summary())
    }

    /// The commits that may be the culprit, with those that halve them best first.
    fn suspects(&self) -> Result<Vec<String>> {
        let mut arguments = vec!["rev-list", "--bisect-all", "--first-parent", &self.bad, "--not"];
        arguments.extend(self.good.iter().map(String::as_str));
        Ok(git(&arguments)?.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect())
    }

    /// The regression's figure for `head` against `base`, or `None` if either cannot be measured.
    fn measure(&mut self, [base, head]: [&str; 2], min_effect: f64) -> Result<Option<Check>> {
        let reason = match self.compare([base, head], min_effect) {
            Ok(GateOutcome { checks, .. }) => {
                let Check { contender, metric, .. } = &self.regression;
                match checks.iter().find(|check| check.contender == *contender && check.metric == *metric) {
                    Some(check) => return Ok(Some(check.clone())),
                    None => checks.into_iter().filter_map(|check| check.note).join("; "),
                }
            }
            Err(Error::Invalid(reason)) => reason,
            Err(other) => return Err(other),
        };
        (self.notify)(format!("{} is passed over: {reason}", short(head)));
        Ok(None)
    }

    fn compare(&mut self, [earlier, later]: [&str; 2], min_effect: f64) -> Result<GateOutcome> {
        self.subject.prepare(earlier)?;
        self.subject.prepare(later)?;
        let commits = if self.seeks_improvement { [later, earlier] } else { [earlier, later] };
        self.subject.compare(commits, min_effect, Some(&self.regression))
    }

    /// Whether `commit` has the regression and `base` does not, unless one cannot be measured.
    fn is_bad(&mut self, [base, commit]: [&str; 2], progress: &str) -> Result<Option<bool>> {
        let half = size(&self.regression) / 2.0;
        let Some(check) = self.measure([base, commit], half.exp_m1())? else { return Ok(None) };
        let is_same_way = signed_size(&check) * signed_size(&self.regression) > 0.0;
        let is_bad = match check.verdict {
            Verdict::Undecided => is_same_way && size(&check) > half,
            verdict => verdict == Verdict::Fail,
        };
        let doubt = if check.verdict == Verdict::Undecided { "probably " } else { "" };
        let side = match (self.seeks_improvement, is_bad) {
            (false, false) => "good",
            (false, true) => "bad",
            (true, false) => "old",
            (true, true) => "new",
        };
        (self.notify)(format!("{progress}; {} is {doubt}{side}: {}", short(commit), self.in_order(&check).summary()));
        Ok(Some(is_bad))
    }

    fn step(&mut self, commit: String, suspects: usize) -> Result<()> {
        let base = self.good[0].clone();
        match self.is_bad([&base, &commit], &format!("{suspects} commits left"))? {
            Some(true) => self.bad = commit,
            Some(false) => self.good.push(commit),
            None => self.skipped.push(commit),
        }
        self.subject.retain(&[&base, &self.bad, &self.good[self.good.len() - 1]]);
        Ok(())
    }

    /// If the bad commit merges a branch that has the regression, goes on in that branch.
    fn enter_branch(&mut self) -> Result<bool> {
        let parents = git(&["rev-parse", &format!("{}^@", self.bad)])?;
        let Some((first, branches)) = parents.split_once('\n') else { return Ok(false) };
        for branch in branches.lines() {
            // Unrelated histories have no fork point.
            let Ok(fork) = git(&["merge-base", first, branch]) else { continue };
            if self.is_bad([&fork, branch], &format!("{} is a merge", short(&self.bad)))? == Some(true) {
                self.good = vec![fork, first.to_owned()];
                self.bad = branch.to_owned();
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The culprit may hold only a part of the regression, so half the minimum effect is enough.
    fn confirm(mut self, min_effect: f64) -> Result<Conclusion> {
        let min_effect = self.regression.min_effect.unwrap_or(min_effect);
        let culprit = self.bad.clone();
        let mut found = "no parent could be measured".to_owned();
        for parent in git(&["rev-parse", &format!("{culprit}^@")])?.lines() {
            match self.measure([parent, &culprit], min_effect / 2.0)? {
                Some(check) if check.verdict == Verdict::Fail => {
                    return Ok(Conclusion::Culprit(culprit, self.summary(&check)));
                }
                Some(check) => found = self.summary(&check),
                None => {}
            }
        }
        Ok(Conclusion::Unknown(format!(
            "the search ended at {}, which is not clearly {} {} than its parent: {found}. The change may be spread \
             over many commits, or a step may need more --max-time",
            short(&culprit),
            percent(min_effect / 2.0),
            if self.seeks_improvement { "better" } else { "worse" },
        )))
    }
}

/// The search is for the contender that has failed by most, in the first of its checks that failed. If none has, it is for
/// the one that got better by most.
pub fn bisect(
    subject: &mut impl Subject,
    [good, bad]: [&str; 2],
    min_effect: f64,
    notify: &Notify,
) -> Result<Conclusion> {
    if good == bad || git(&["merge-base", "--is-ancestor", good, bad]).is_err() {
        return Err(Error::invalid("--good must be an ancestor of --bad: `git merge-base` finds one that is"));
    }
    subject.prepare(good)?;
    subject.prepare(bad)?;
    let ends = subject.compare([good, bad], min_effect, None)?;
    let has_several = !ends.checks.iter().map(|check| &check.contender).all_equal();
    let mut found = failures(&ends);
    let has_moved =
        |check: &Check| size(check) > check.min_effect.unwrap_or(min_effect).ln_1p() && check.verdict == Verdict::Pass;
    let may_be_worse = !found.is_empty() || ends.checks.iter().any(|check| check.is_probably_worse);
    let seeks_improvement = !may_be_worse && ends.checks.iter().any(has_moved);
    if seeks_improvement {
        found = failures(&subject.compare([bad, good], min_effect, None)?);
    }
    let Some((regression, others)) = found.split_first() else {
        return Ok(Conclusion::Unknown(no_difference(&ends, has_several, min_effect)));
    };

    let good = vec![good.to_owned()];
    let bad = bad.to_owned();
    let mut search = Bisection {
        subject,
        notify,
        good,
        bad,
        skipped: Vec::new(),
        regression: regression.clone(),
        seeks_improvement,
        has_several,
    };
    notify(format!("the ends differ: {}", search.summary(regression)));
    if !others.is_empty() {
        let names = others.iter().map(|check| &check.contender).join(", ");
        notify(format!("these differ less, and are not followed: {names}"));
    }
    loop {
        let suspects = search.suspects()?;
        match suspects.iter().find(|commit| **commit != search.bad && !search.skipped.contains(commit)) {
            Some(commit) => search.step(commit.clone(), suspects.len())?,
            None if suspects.len() == 1 && search.enter_branch()? => {}
            None if suspects.len() == 1 => return search.confirm(min_effect),
            None => {
                let all = suspects.iter().map(|commit| short(commit)).join(", ");
                let bad = short(&search.bad);
                return Ok(Conclusion::Unknown(format!("it is one of {all}, of which only {bad} could be measured")));
            }
        }
    }
}
