//! Results as JUnit XML: a test case for each of a gate's checks, or else for each contender and search.

use askama::Template;

use crate::harness::{Capacity, Check, GateOutcome, Measurement, Results, Status, Verdict};
use crate::report::files::Report;
use crate::report::findings;
use crate::support::error::{Error, Result};
use crate::support::escape::for_xml;

#[derive(Template)]
#[template(path = "junit.xml")]
struct Suites(Vec<Suite>);

struct Suite {
    name: String,
    cases: Vec<TestCase>,
}

impl Suite {
    fn count(&self, element: &str) -> usize {
        self.cases.iter().filter(|case| case.outcome == Some(element)).count()
    }
}

struct TestCase {
    class: String,
    name: String,
    /// The element that says why it did not pass.
    outcome: Option<&'static str>,
    message: String,
}

fn case(class: &str, name: &str, outcome: Option<&'static str>, message: &str) -> TestCase {
    TestCase { class: for_xml(class), name: for_xml(name), outcome, message: for_xml(message) }
}

fn of_check(check: &Check, gate: &GateOutcome) -> TestCase {
    let outcome = match check.verdict {
        Verdict::Pass => None,
        Verdict::Undecided if gate.allow_undecided || gate.min_effect.is_none() => Some("skipped"),
        _ => Some("failure"),
    };
    let message = format!("{}: {}", check.verdict, check.note.as_deref().unwrap_or("it is a calibration"));
    case(&check.contender, &check.metric, outcome, &message)
}

fn of_result(result: &Measurement, file: &Results) -> TestCase {
    let broken = file.broken_limits(result);
    let (outcome, reasons) = match result.status {
        Status::Ok => ((!broken.is_empty()).then_some("failure"), &broken),
        Status::Wrong => (Some("failure"), &result.notes),
        Status::Crashed => (Some("error"), &result.notes),
        Status::Skipped => (Some("skipped"), &result.notes),
    };
    case(&result.case.algo, &result.case.label(), outcome, &reasons.join("; "))
}

fn of_search(found: &Capacity, item: &str) -> TestCase {
    let name = found.case.label();
    let outcome = found.holds_per_second.is_none().then_some("failure");
    case(&found.case.algo, &format!("{name}: capacity"), outcome, &findings::capacity(found, item).text)
}

fn of_file(file: &Results) -> Vec<TestCase> {
    match &file.gate {
        Some(GateOutcome { error: Some(error), .. }) => vec![case("gate", "verdict", Some("error"), error)],
        Some(gate) => gate.checks.iter().map(|check| of_check(check, gate)).collect(),
        None => {
            let searches = file.capacity.iter().map(|found| of_search(found, &file.metrics.item));
            file.results.iter().map(|result| of_result(result, file)).chain(searches).collect()
        }
    }
}

pub fn render(report: &Report) -> Result<String> {
    let suites = report.files.iter().map(|(name, file)| Suite { name: for_xml(name), cases: of_file(file) });
    let xml = Suites(suites.collect()).render().map_err(Error::invalid)?;
    Ok(xml + "\n")
}
