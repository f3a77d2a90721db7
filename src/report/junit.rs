//! Results as JUnit XML: a test case for each of a gate's checks, or else for each contender and search.

use askama::Template;

use super::{Report, findings};
use crate::alert::for_terminal;
use crate::error::{Error, Result};
use crate::harness::{Capacity, Check, Measurement, Results, Ruling, Status, Verdict};

#[derive(Template)]
#[template(path = "junit.xml")]
struct Suites(Vec<Suite>);

struct Suite {
    name: String,
    cases: Vec<Case>,
}

impl Suite {
    fn count(&self, element: &str) -> usize {
        self.cases.iter().filter(|case| case.outcome == Some(element)).count()
    }
}

struct Case {
    class: String,
    name: String,
    /// The element that says why it did not pass.
    outcome: Option<&'static str>,
    message: String,
}

/// XML has no way to write these characters at all.
fn writable(text: &str) -> String {
    for_terminal(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn case(class: &str, name: &str, outcome: Option<&'static str>, message: &str) -> Case {
    Case { class: writable(class), name: writable(name), outcome, message: writable(message) }
}

fn of_check(check: &Check, ruling: &Ruling) -> Case {
    let outcome = match check.verdict {
        Verdict::Pass => None,
        Verdict::Undecided if ruling.allow_undecided || ruling.min_effect.is_none() => Some("skipped"),
        _ => Some("failure"),
    };
    let message = format!("{}: {}", check.verdict, check.note.as_deref().unwrap_or("it is a calibration"));
    case(&check.contender, &check.metric, outcome, &message)
}

fn of_result(result: &Measurement) -> Case {
    let (outcome, reasons) = match result.status {
        Status::Ok => ((!result.over_budget.is_empty()).then_some("failure"), &result.over_budget),
        Status::Wrong => (Some("failure"), &result.notes),
        Status::Crashed => (Some("error"), &result.notes),
        Status::Skipped => (Some("skipped"), &result.notes),
    };
    case(&result.entrant.algo, &result.entrant.label_without(&["file"]), outcome, &reasons.join("; "))
}

fn of_search(found: &Capacity) -> Case {
    let (name, outcome) =
        (found.entrant.label_without(&["file"]), found.holds_per_second.is_none().then_some("failure"));
    case(&found.entrant.algo, &format!("{name}: capacity"), outcome, &findings::capacity(found))
}

pub fn render(report: &Report) -> Result<String> {
    let suite = |(name, file): &(String, Results)| Suite {
        name: writable(name),
        cases: match &file.gate {
            Some(ruling) => ruling.checks.iter().map(|check| of_check(check, ruling)).collect(),
            None => file.results.iter().map(of_result).chain(file.capacity.iter().map(of_search)).collect(),
        },
    };
    Ok(Suites(report.files.iter().map(suite).collect()).render().map_err(Error::invalid)? + "\n")
}
