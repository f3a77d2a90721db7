//! How we talk to a plugin of ours that runs inside a framework. It gets a request in a file, and writes a report.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::benchmark::Listing;
use super::iteration::Iteration;
use super::site::{Site, digest, variable};
use crate::harness::{Invocation, Length};
use crate::support::error::{Error, Result};

const REPORT: &str = "report.json";

/// A benchmark as the plugin knows it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// No other has the same.
    pub name: String,
    pub file: String,
    /// What the framework selects it by.
    selector: String,
}

#[derive(Deserialize)]
struct Report {
    benchmarks: Vec<Measured>,
    #[serde(default)]
    skipped: Vec<String>,
    #[serde(default)]
    sources: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Measured {
    #[serde(flatten)]
    entry: Entry,
    seconds: f64,
    cpu_seconds: Option<f64>,
    iterations: Option<u64>,
}

/// Asks for a short run of the chosen benchmarks. With none chosen, it asks for the shortest run of all that match the filter.
pub fn request(site: &Site, mut invocation: Invocation, chosen: &[&Entry]) -> Result<Invocation> {
    let request = json!({ "filter": site.filter, "chosen": chosen, "report": site.path(REPORT) }).to_string();
    let path = site.write(&format!("request-{}.json", digest(&request)), &request)?;
    invocation.environment.push(variable("WORDSTORM_REQUEST", path));
    Ok(invocation)
}

/// Asks, in a request for one benchmark, for a number of iterations in place of a time.
pub fn counted(mut invocation: Invocation, length: Length) -> Invocation {
    invocation.environment.push(variable("WORDSTORM_ITERATIONS", length.iterations().to_string()));
    invocation
}

/// A plugin that reports no number has kept to the one that was asked for.
pub fn count(site: &Site, length: Length) -> Result<u64> {
    Ok(report(site)?.benchmarks.first().and_then(|measured| measured.iterations).unwrap_or(length.iterations()))
}

pub fn list<B>(site: &Site, invocation: Invocation, wrap: fn(Entry) -> B) -> Result<Listing<B>> {
    site.first_run(site.framework, request(site, invocation, &[])?)?;
    let Report { benchmarks, skipped, sources } = report(site)?;
    Ok(Listing { benchmarks: benchmarks.into_iter().map(|measured| wrap(measured.entry)).collect(), skipped, sources })
}

pub fn read(site: &Site, chosen: &[&Entry]) -> Result<Vec<Option<Iteration>>> {
    let report = report(site)?;
    Ok(chosen.iter().map(|entry| report.iteration(&entry.name)).collect())
}

fn report(site: &Site) -> Result<Report> {
    let framework = site.framework;
    let Some(text) = site.take(REPORT) else {
        return Err(Error::invalid(format!(
            "the command gave no report: it must run {framework}, and pass on the flags that are added to it"
        )));
    };
    serde_json::from_str(&text)
        .map_err(|error| Error::invalid(format!("the report of {framework} is damaged: {error}")))
}

impl Report {
    fn iteration(&self, name: &str) -> Option<Iteration> {
        let Measured { seconds, cpu_seconds, .. } = self.benchmarks.iter().find(|found| found.entry.name == name)?;
        Some(Iteration { seconds: *seconds, cpu_seconds: *cpu_seconds, ..Iteration::default() })
    }
}

#[test]
fn a_benchmark_is_found_by_its_whole_name() {
    let text = r#"{"benchmarks": [
        {"name": "t.py::sum[a b]", "file": "/t.py", "selector": "", "seconds": 2e-6, "cpu_seconds": 1e-6},
        {"name": "t.py::sum", "file": "/t.py", "selector": "", "seconds": 3, "cpu_seconds": null}]}"#;
    let report: Report = serde_json::from_str(text).unwrap();
    let times = |name| report.iteration(name).map(|iteration| (iteration.seconds, iteration.cpu_seconds));
    assert_eq!(["t.py::sum[a b]", "t.py::sum", "sum"].map(times), [Some((2e-6, Some(1e-6))), Some((3.0, None)), None]);
}
