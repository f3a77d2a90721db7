//! A gate's checks, sorted by what they mean to a reader, and the tables of them.

use indexmap::IndexSet;
use itertools::Itertools;

use super::figure::show;
use super::finding::Weight;
use super::names::brief;
use super::table::Table;
use crate::harness::{Better, Check, GateOutcome, Metric, Metrics, Unit, Verdict};
use crate::support::units::{percent, signed_percent};

pub const TITLE: &str = "Checks";
const CAPTION: &str = "A change is the head's figure over the base's, less 1, within a pair. The base's figure is its median, or its mean if a run gave 0, and the head's is that with the change. A difference that is too small to measure passes, whatever its share.";
/// A terminal shows every check of a gate that has no more than these.
const SCREENFUL: usize = 40;
/// Of the checks that are better, and of those that are undecided, a short table has this many.
const MAX_ALIKE: usize = 10;

/// In the order in which a reader needs to know.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Standing {
    Failed,
    ProbablyWorse,
    Better,
    Undecided,
    New,
    Passed,
}

impl Standing {
    pub fn is_bad(self) -> bool {
        self.weight().is_bad()
    }

    pub fn weight(self) -> Weight {
        match self {
            Self::Failed | Self::ProbablyWorse => Weight::Worse,
            Self::Undecided => Weight::Undecided,
            Self::Better => Weight::Good,
            Self::New => Weight::Measured,
            Self::Passed => Weight::Unchanged,
        }
    }
}

fn metric_of<'a>(check: &Check, metrics: &'a Metrics) -> Option<&'a Metric> {
    metrics.declared.iter().find(|metric| metric.check_name() == check.metric)
}

/// What a reader calls the metric that a check judged.
pub fn metric_name<'a>(check: &'a Check, metrics: &'a Metrics) -> &'a str {
    // A time's or a size's unit stands beside each of its figures.
    let name = |metric: &'a Metric| -> &'a str {
        if matches!(metric.unit, Unit::Time | Unit::Bytes) || metric.base_unit.is_some() {
            &metric.heading
        } else {
            &metric.name
        }
    };
    metric_of(check, metrics).map_or(&check.metric, name)
}

#[derive(Clone, Copy)]
pub struct Checks<'a> {
    pub outcome: &'a GateOutcome,
    pub metrics: &'a Metrics,
}

/// The tables of a short summary.
pub struct Summary {
    /// All that got worse, and then what improved most.
    pub changes: Table,
    /// How many improvements are left to the other table.
    pub more_better: usize,
    pub others: Table,
}

impl<'a> Checks<'a> {
    /// 1 if a rise counts against the head, and -1 if a fall does.
    fn direction(self, check: &Check) -> f64 {
        let better = metric_of(check, self.metrics).and_then(|metric| metric.better);
        if better == Some(Better::Higher) { -1.0 } else { 1.0 }
    }

    /// The change, with the sign that makes more worse.
    pub fn harm(self, check: &Check) -> Option<f64> {
        let change = check.change.or(check.shown_change().map(|_| f64::INFINITY))?;
        Some(self.direction(check) * change)
    }

    /// A calibration has none, and nor has what was not measured in pairs.
    pub fn min_effect(self, check: &Check) -> Option<f64> {
        let of_gate = check.pairs.and(self.outcome.min_effect)?;
        Some(check.min_effect.unwrap_or(of_gate))
    }

    /// The change at which it would fail. A fall is judged by the inverse ratio, as the same time for more work.
    pub fn limit(self, check: &Check) -> Option<f64> {
        if check.pairs.is_none() {
            return Some(self.direction(check) * self.outcome.tolerance);
        }
        Some((1.0 + self.min_effect(check)?).powf(self.direction(check)) - 1.0)
    }

    /// Whether it judges the first of the metrics that were measured in pairs.
    pub fn is_of_main_metric(self, check: &Check) -> bool {
        self.outcome.checks.iter().find(|check| check.pairs.is_some()).is_some_and(|main| main.metric == check.metric)
    }

    /// Among hundreds of checks, some intervals miss 0 by chance. So the gain must also be as large as a loss that fails.
    fn is_better(self, check: &Check) -> bool {
        let (Some(harm), Some(base), Some(head)) = (self.harm(check), check.base, check.head) else { return false };
        if check.pairs.is_none() {
            return -harm > self.outcome.tolerance;
        }
        let is_large = self.min_effect(check).is_some_and(|effect| -harm >= effect);
        let resolution = metric_of(check, self.metrics).and_then(|metric| metric.resolution).unwrap_or(0.0);
        let is_measurable = (head - base).abs() > resolution;
        let is_certain = match check.change_interval {
            Some(ends) => ends.iter().all(|end| self.direction(check) * end < 0.0),
            None => base == 0.0 || head == 0.0,
        };
        is_large && is_measurable && is_certain
    }

    pub fn standing(self, check: &Check) -> Standing {
        match check.verdict {
            Verdict::Fail => Standing::Failed,
            Verdict::Undecided if check.is_probably_worse => Standing::ProbablyWorse,
            Verdict::Undecided => Standing::Undecided,
            Verdict::Pass if check.metric == "new" => Standing::New,
            Verdict::Pass if self.is_better(check) => Standing::Better,
            Verdict::Pass => Standing::Passed,
        }
    }

    /// By their standing, and then with the largest change first. A wrong answer comes before any change.
    pub fn ranked(self) -> Vec<(Standing, &'a Check)> {
        let weighed = |check: &'a Check| {
            let standing = self.standing(check);
            let weight = match (standing, self.harm(check)) {
                (Standing::Better, Some(harm)) => -harm,
                (_, Some(harm)) => harm,
                (Standing::Passed, None) => f64::NEG_INFINITY,
                (_, None) => f64::INFINITY,
            };
            (standing, weight, check)
        };
        let all = self.outcome.checks.iter().map(weighed).sorted_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        all.map(|(standing, _, check)| (standing, check)).collect()
    }

    /// A calibration decides nothing, and so leaves nothing open.
    fn is_left_open(self, check: &Check) -> bool {
        self.outcome.min_effect.is_some() && self.standing(check) == Standing::Undecided
    }

    fn verdict_cell(self, check: &Check) -> Option<String> {
        let is_judged = self.outcome.min_effect.is_some() || check.pairs.is_none();
        is_judged.then(|| match self.standing(check) {
            Standing::ProbablyWorse => "probably worse".to_owned(),
            Standing::Better => "better".to_owned(),
            _ => check.verdict.to_string(),
        })
    }

    fn table_of(self, checks: &[&Check]) -> Table {
        let has_shared = checks.iter().any(|check| check.shared_pairs.is_some());
        let has_own_effect = checks.iter().any(|check| check.min_effect.and(self.min_effect(check)).is_some());
        let row = |check: &&Check| {
            let unit = metric_of(check, self.metrics).map_or(Unit::Count, |metric| metric.unit);
            let mut cells = vec![
                Some(check.contender.clone()),
                Some(metric_name(check, self.metrics).to_owned()),
                self.verdict_cell(check),
                check.base.map(|figure| show(figure, unit)),
                check.head.map(|figure| show(figure, unit)),
                check.shown_change(),
                check.change_interval.map(|ends| ends.map(signed_percent).join(" to ")),
                check.pairs.map(|pairs| pairs.to_string()),
            ];
            cells.extend(has_shared.then(|| check.shared_pairs.map(|pairs| pairs.to_string())));
            cells.extend(has_own_effect.then(|| self.min_effect(check).map(percent)));
            cells.into_iter().map(Option::unwrap_or_default).collect()
        };
        let mut headings = vec!["contender", "metric", "verdict", "base", "head", "change", "interval", "pairs"];
        headings.extend(has_shared.then_some("on one core"));
        headings.extend(has_own_effect.then_some("min effect"));
        Table {
            caption: CAPTION.to_owned(),
            failing: checks.iter().positions(|check| self.standing(check).is_bad()).collect(),
            undecided: checks.iter().positions(|check| self.is_left_open(check)).collect(),
            ..Table::new(TITLE, &headings, 3, checks.iter().map(row).collect())
        }
    }

    /// Every check. A contender's checks stay together, and the contenders with a bad one come first.
    pub fn table(self) -> Table {
        let bad = self.ranked().into_iter().filter(|(standing, _)| standing.is_bad());
        let worst_first: IndexSet<_> = bad.map(|(_, check)| &check.contender).collect();
        let place = |check: &&Check| worst_first.get_index_of(&check.contender).unwrap_or(usize::MAX);
        self.table_of(&self.outcome.checks.iter().sorted_by_key(place).collect_vec())
    }

    /// The ranked checks in two parts: all the bad with the first few of each standing that is `wanted`, and the rest.
    fn split(self, wanted: &[Standing]) -> [Vec<&'a Check>; 2] {
        let mut shown = Vec::new();
        let mut rest = Vec::new();
        for alike in self.ranked().chunk_by(|a, b| a.0 == b.0) {
            for (place, &(standing, check)) in alike.iter().enumerate() {
                let is_shown = standing.is_bad() || (wanted.contains(&standing) && place < MAX_ALIKE);
                if is_shown { shown.push(check) } else { rest.push(check) }
            }
        }
        [shown, rest]
    }

    /// Such as `3 better, 1 undecided, 40 passed`.
    fn tally(self, checks: &[&Check]) -> String {
        let counted = |(count, standing)| match standing {
            Standing::Failed => format!("{count} failed"),
            Standing::ProbablyWorse => format!("{count} probably worse"),
            Standing::Better => format!("{count} better"),
            Standing::Undecided => format!("{count} undecided"),
            Standing::New => format!("{count} new"),
            Standing::Passed => format!("{count} passed"),
        };
        checks.iter().map(|check| self.standing(check)).dedup_with_count().map(counted).join(", ")
    }

    /// The table for a terminal, and a sentence if that leaves checks out.
    pub fn for_terminal(self) -> (Table, Option<String>) {
        if self.outcome.checks.len() <= SCREENFUL {
            return (self.table(), None);
        }
        let [shown, rest] = self.split(&[Standing::Better, Standing::Undecided]);
        let sentence = format!("Checks not shown: {}. --html and --json have them all.", self.tally(&rest));
        (self.table_of(&shown), (!rest.is_empty()).then_some(sentence))
    }

    pub fn summary(self) -> Summary {
        let with_brief_names = |checks: &[&Check]| {
            let mut table = self.table_of(checks);
            for row in &mut table.rows {
                row[0] = brief(&row[0]);
            }
            table
        };
        let [shown, rest] = self.split(&[Standing::Better]);
        let title = if rest.is_empty() { "Details".to_owned() } else { format!("Other checks: {}", self.tally(&rest)) };
        Summary {
            changes: with_brief_names(&shown),
            more_better: rest.iter().filter(|check| self.standing(check) == Standing::Better).count(),
            others: Table { title, ..with_brief_names(&rest) },
        }
    }
}

#[test]
fn a_terminal_shows_the_bad_of_a_large_suite_first_and_counts_the_rest() {
    let check = |place: u32| {
        let verdict = match place {
            499 => Verdict::Fail,
            100..200 => Verdict::Undecided,
            _ => Verdict::Pass,
        };
        Check { contender: format!("b{place}"), verdict, ..Check::default() }
    };
    let outcome = serde_json::json!({
        "base": "v1", "head": "v2", "min_effect": 0.05, "tolerance": 0.01, "allow_undecided": false, "verdict": "fail",
        "seconds": 9.0, "checks": (0..500).map(check).collect_vec(),
    });
    let outcome = serde_json::from_value(outcome).unwrap();
    let (table, left_out) = Checks { outcome: &outcome, metrics: &Metrics::default() }.for_terminal();
    assert_eq!((table.rows.len(), table.rows[0][0].as_str()), (11, "b499"));
    assert!(left_out.unwrap().starts_with("Checks not shown: 90 undecided, 399 passed."));
}

#[test]
fn a_figure_that_is_better_higher_fails_below_no_change() {
    let outcome = serde_json::json!({
        "base": "v1", "head": "v2", "min_effect": 0.25, "tolerance": 0.01, "allow_undecided": false, "verdict": "pass",
        "seconds": 9.0, "checks": [],
    });
    let declared = [("rate", Better::Higher), ("time", Better::Lower)];
    let metrics = Metrics::new("run", declared.map(|(key, way)| Metric::new(key, key, Unit::Count).better(way)).into());
    let checks = Checks { outcome: &serde_json::from_value(outcome).unwrap(), metrics: &metrics };
    let limit = |key: &str| checks.limit(&Check { metric: key.into(), pairs: Some(8), ..Check::default() });
    assert_eq!(["rate", "time"].map(|key| signed_percent(limit(key).unwrap())), ["-20.0%", "+25.0%"]);
}
