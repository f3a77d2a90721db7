//! The benchmarks that a workload's suites select, as cases beside its commands.

use itertools::Itertools;

use super::program::Method;
use super::settings::{Settings, SuiteSettings};
use super::suites::{self, Found, Place, Suite};
use crate::harness::standard::DEFAULT_MIN_EFFECT;
use crate::harness::{Case, Metrics};
use crate::settings::Keys;
use crate::support::error::{Error, Result};

/// What the names of a suite's benchmarks start with.
pub fn prefix(suite: &SuiteSettings, settings: &Settings) -> String {
    if settings.suite.len() > 1 { format!("{}: ", suite.name()) } else { String::new() }
}

/// The suite's benchmarks, by the names of their cases.
pub fn benchmarks(suite: &SuiteSettings, place: Place<'_>, method: &Method) -> Result<Found> {
    let wanted = Suite { framework: suite.framework, filter: suite.filter.clone(), command: suite.args.clone() };
    let found = suites::benchmarks(&wanted, place, &method.for_suites())?;
    let prefix = prefix(suite, &method.settings);
    let members = found.members.into_iter().map(|(name, member)| (format!("{prefix}{name}"), member)).collect();
    Ok(Found { members, skipped: found.skipped.iter().map(|name| format!("{prefix}{name}")).collect() })
}

/// A benchmark's process also starts the framework, and runs for as long as that chooses. So the metrics, the budget
/// and the output of a command say nothing about it.
pub fn case(suite: &SuiteSettings, name: &str, method: &Method) -> Case {
    let settings = &method.settings;
    // The finer default of instructions is not for times.
    let for_times = (settings.instructions && settings.min_effect.is_none()).then_some(DEFAULT_MIN_EFFECT);
    Case {
        min_effect: suite.min_effect.map(|effect| effect.0).or(for_times),
        unjudged: keys_of(&method.metrics()),
        is_exact: false,
        budget: None,
        ..method.case(name, Keys::new())
    }
}

pub fn keys_of(metrics: &Metrics) -> Vec<String> {
    metrics.declared.iter().map(|metric| metric.key.clone()).collect()
}

/// Those of the commands, of the suites, or of both.
pub fn metrics(mut of_commands: Metrics, settings: &Settings) -> Metrics {
    if settings.measurement.command.is_empty() {
        return suites::metrics();
    }
    if !settings.suite.is_empty() {
        of_commands.declared.extend(suites::metrics().declared);
    }
    of_commands
}

/// Results and `bisect` know a case by its name alone.
pub fn require_distinct<'a>(cases: impl IntoIterator<Item = &'a Case>) -> Result<()> {
    match cases.into_iter().map(Case::label).duplicates().next() {
        Some(name) => Err(Error::invalid(format!(
            "two of the commands and benchmarks are called {name}: give each command and each suite a name of its own"
        ))),
        None => Ok(()),
    }
}
