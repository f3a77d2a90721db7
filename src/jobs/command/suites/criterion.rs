//! A Rust project's criterion benchmarks, each as a contender.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;
use serde::Deserialize;

use crate::harness::{Clock, Finished, Member, TimedProcess};
use crate::harness::{Failure, Invocation, Metrics, Session, Side, Trial, Unit, end_of};
use crate::jobs::command::metrics::cost;
use crate::jobs::command::program::Method;
use crate::support::error::{Context, Error, Result};
use crate::support::interrupt;
use crate::support::number;

const ITERATION: &str = "iteration_seconds";
const RUN: &str = "--bench --noplot --color never --sample-size 10 --nresamples 1001";
/// Most of the noise is between processes, so many short runs say more than a few long ones.
const SHORT: &str = "--warm-up-time 0.02 --measurement-time 0.08";
/// Old versions of criterion take only whole seconds.
const WHOLE_SECONDS: &str = "--warm-up-time 1 --measurement-time 1";

/// The middle figure of `time: [1.1 ns 1.2 ns 1.3 ns]`.
static TIME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"time:\s+\[\S+ \S+ ([0-9.]+) ([pnuµm]?s) ").expect("the pattern is valid"));

/// Criterion cuts a name at this many bytes.
const MAX_NAME: usize = 100;
/// It ends such a name with dots, and numbers those that are then the same.
static SHORTENED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(.+)\.\.\.(?: #\d+)?$").expect("the pattern is valid"));

pub fn metrics() -> Metrics {
    Metrics::new("run", vec![cost(ITERATION, "time", Unit::Time, "iteration-time")])
}

/// The line of cargo's messages that names a built target.
#[derive(Deserialize)]
struct Artifact {
    executable: String,
    manifest_path: PathBuf,
    target: CargoTarget,
}

#[derive(Deserialize)]
struct CargoTarget {
    name: String,
    kind: Vec<String>,
}

#[derive(Clone)]
pub struct Benchmark {
    session: Rc<Session>,
    id: String,
    /// Its place among the benchmarks that the invocation runs.
    place: usize,
    invocation: Invocation,
}

/// Builds the tree's benchmarks, and gives those that match the filter by their names.
pub fn benchmarks(side: &Side, filter: &str, method: &Method) -> Result<IndexMap<String, Member>> {
    let mut found = Vec::new();
    for artifact in build(side)? {
        for benchmark in (Suite { side, method, artifact: &artifact }).benchmarks(filter)? {
            found.push((artifact.target.name.clone(), benchmark));
        }
    }
    let counts = found.iter().counts_by(|(_, benchmark)| benchmark.id.clone());
    let named = found.into_iter().map(|(target, benchmark)| {
        let is_unique = counts[&benchmark.id] == 1;
        let name = if is_unique { benchmark.id.clone() } else { format!("{target}: {}", benchmark.id) };
        (name, Member { process: Rc::new(benchmark), place: 0 })
    });
    Ok(named.collect())
}

fn build(side: &Side) -> Result<Vec<Artifact>> {
    // With a target folder that the sides share, cargo could take one side's build for the other's.
    let cargo = "cargo bench --no-run --quiet --message-format json-render-diagnostics --target-dir target";
    let built = side.run_build("cargo bench", cargo.split(' ').map(str::to_owned).collect())?;
    let messages = std::fs::read_to_string(&built.stdout).context("cargo's messages")?;
    let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    let mut benches = artifacts.filter(|artifact| artifact.target.kind == ["bench"]).collect_vec();
    // Cargo names its targets in the order in which they happen to finish.
    benches.sort_by(|a, b| a.target.name.cmp(&b.target.name));
    Ok(benches)
}

/// One executable of benchmarks.
struct Suite<'a> {
    side: &'a Side,
    method: &'a Method,
    artifact: &'a Artifact,
}

impl Suite<'_> {
    fn benchmarks(&self, filter: &str) -> Result<Vec<Benchmark>> {
        let session = &self.side.session;
        let probe = self.invocation(&format!("--bench --list {SHORT}"), filter)?;
        let takes_fractions = session.run("criterion", &probe).is_ok();
        let flags = format!("{RUN} {}", if takes_fractions { SHORT } else { WHOLE_SECONDS });
        let mut benchmarks = Vec::new();
        for id in self.list(filter)? {
            let (selector, place) = self.select(&id)?;
            let invocation = self.invocation(&flags, &selector)?;
            benchmarks.push(Benchmark { session: session.clone(), id, place, invocation });
        }
        Ok(benchmarks)
    }

    /// A filter that matches the benchmark, and its place among all that the filter matches.
    fn select(&self, id: &str) -> Result<(String, usize)> {
        let Some(found) = SHORTENED.captures(id).filter(|_| id.len() >= MAX_NAME) else {
            return Ok((format!("^{}$", regex::escape(id)), 0));
        };
        // Nothing tells the rest of its name, so all that start alike are run.
        let selector = format!("^{}", regex::escape(&found[1]));
        let place = self.list(&selector)?.iter().position(|other| other == id).unwrap_or_default();
        Ok((selector, place))
    }

    fn list(&self, filter: &str) -> Result<Vec<String>> {
        let name = format!("{} --list", self.artifact.target.name);
        let listed = self.side.session.run(&name, &self.invocation("--bench --list", filter)?);
        interrupt::check()?;
        let output = end_of(&listed.map_err(Error::invalid)?.stdout);
        Ok(output.lines().filter_map(title_in).collect())
    }

    fn invocation(&self, flags: &str, filter: &str) -> Result<Invocation> {
        let side = self.side;
        let package = self.artifact.manifest_path.parent().unwrap_or(&side.tree.directory);
        let mut arguments = vec![self.artifact.executable.clone()];
        arguments.extend(flags.split(' ').chain(["--", filter]).map(str::to_owned));
        let mut invocation = side.placement().apply(self.method.invocation(&side.session, arguments)?);
        let variable = |name: &str, path: &Path| (name.to_owned(), Some(path.display().to_string()));
        invocation.environment.push(variable("CARGO_MANIFEST_DIR", package));
        // Criterion's own records go elsewhere, so that the user's saved baselines stay as they are.
        invocation.environment.push(variable("CRITERION_HOME", &side.scratch().join("criterion")));
        Ok(Invocation { directory: Some(package.to_owned()), stdout: None, ..invocation })
    }
}

/// The time of one iteration, for the benchmark at `place` in criterion's output.
fn seconds_in(output: &str, place: usize) -> Option<f64> {
    let found = TIME.captures_iter(output).nth(place)?;
    Some(number::Unit::named(&found[2]).to_base(found[1].parse().ok()?))
}

/// Before version 0.4, criterion wrote `bench`.
fn title_in(line: &str) -> Option<String> {
    line.strip_suffix(": benchmark").or(line.strip_suffix(": bench")).map(str::to_owned)
}

impl TimedProcess for Benchmark {
    fn session(&self) -> &Session {
        &self.session
    }

    fn name(&self, _: &[usize]) -> String {
        self.id.clone()
    }

    fn invocation(&self, _: &[usize], _: Clock) -> Result<Invocation, Failure> {
        Ok(self.invocation.clone())
    }

    fn trials(&self, _: &[usize], _: Clock, finished: &Finished) -> Result<Vec<Trial>, Failure> {
        let Some(seconds) = seconds_in(&end_of(&finished.stdout), self.place) else {
            return Err(Failure::Crashed(format!("{} printed no time as criterion does", self.id)));
        };
        Ok(vec![finished.time(Trial::default()).with(ITERATION, seconds)])
    }
}

#[test]
fn the_middle_time_is_read_in_its_own_unit() {
    let output = "a time:   [990.0 ns 1.25 µs 1.3 µs]\nb time:   [1.0 s 2.5 s 3.0 s]\nc time:   [1 ms 2 ms 3 ms]";
    assert_eq!([0, 1, 2, 3].map(|place| seconds_in(output, place)), [Some(1.25e-6), Some(2.5), Some(0.002), None]);
}
