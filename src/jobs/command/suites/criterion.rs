//! Rust's criterion.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::benchmark::{Benchmark, Listing};
use super::iteration::Iteration;
use super::site::{Site, variable, words};
use crate::harness::{Finished, Invocation, Length, end_of};
use crate::support::error::{Error, Result};
use crate::support::number;
use crate::support::units::require;

const RUN: &str = "--bench --noplot --color never --sample-size 10 --nresamples 1001";
/// Most of the noise is between processes, so many short runs say more than a few long ones.
const SHORT: &str = "--warm-up-time 0.02 --measurement-time 0.08";
/// Old versions of criterion take only whole seconds.
const WHOLE_SECONDS: &str = "--warm-up-time 1 --measurement-time 1";
/// The folder for the records of a profiled run.
const COUNTED: &str = "counted";
/// The least time that it takes as a flag. Its warm-up is then one iteration.
const INSTANT: f64 = 1e-9;
/// Criterion plans its samples by that iteration, during which valgrind takes about this long to translate the code.
const TRANSLATION_SECONDS: f64 = 0.001;
/// Its analysis is left out of a profile, because that differs with the number of iterations.
const ONLY_SAMPLING: &str = "--toggle-collect=*criterion::routine::Routine*::sample";

/// The middle figure of `time: [1.1 ns 1.2 ns 1.3 ns]`.
static TIME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"time:\s+\[\S+ \S+ ([0-9.]+) ([pnuµm]?s) ").expect("the pattern is valid"));
/// How long it says that it warms up, and then measures.
static PHASE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:Warming up for|samples in estimated) +([0-9.]+) ([pnuµm]?s)\b").expect("the pattern is valid")
});

/// Criterion cuts a name at this many bytes.
const MAX_NAME: usize = 100;
/// It ends such a name with dots, and numbers those that are then the same.
static SHORTENED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(.+)\.\.\.(?: #\d+)?$").expect("the pattern is valid"));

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

/// Its file `sample.json`.
#[derive(Deserialize)]
struct Samples {
    iters: Vec<f64>,
}

/// One executable of benchmarks.
#[derive(Clone, Serialize, Deserialize)]
struct Executable {
    target: String,
    path: String,
    package: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Function {
    executable: Executable,
    id: String,
    flags: String,
    selector: String,
    /// Its place among the benchmarks that the selector matches.
    place: usize,
}

impl Benchmark for Function {
    fn find(site: &Site) -> Result<Listing<Self>> {
        let mut benchmarks = Vec::new();
        for executable in build(site)? {
            let probe = executable.invocation(site, &format!("--bench --list {SHORT}"), &site.filter);
            let takes_fractions = site.session.run("criterion", &probe).is_ok();
            let flags = format!("{RUN} {}", if takes_fractions { SHORT } else { WHOLE_SECONDS });
            for id in executable.list(site, &site.filter)? {
                let (selector, place) = executable.select(site, &id)?;
                benchmarks.push(Self { executable: executable.clone(), id, flags: flags.clone(), selector, place });
            }
        }
        Ok(Listing { benchmarks, skipped: Vec::new(), sources: Vec::new() })
    }

    fn name(&self) -> String {
        self.id.clone()
    }

    fn program(&self) -> Option<&str> {
        Some(&self.executable.target)
    }

    fn invocation(site: &Site, chosen: &[&Self]) -> Result<Invocation> {
        let Self { executable, flags, selector, .. } = chosen[0];
        Ok(executable.invocation(site, flags, selector))
    }

    fn counted_run(&self, site: &Site, length: Length) -> Result<Invocation> {
        // Each of the ten samples has at least one iteration.
        let seconds = match length {
            Length::Shortest => INSTANT,
            Length::Long { iterations, .. } => {
                let stretch = (30.0 / iterations as f64).max(1.0);
                stretch * length.seconds_under_callgrind() + TRANSLATION_SECONDS * iterations as f64
            }
        };
        let flags = format!("{RUN} --warm-up-time {INSTANT} --measurement-time {seconds}");
        let mut run = self.executable.invocation(site, &flags, &self.selector);
        // The first run finds nothing to remove.
        let _ = std::fs::remove_dir_all(site.path(COUNTED));
        run.environment
            .extend([variable("CRITERION_HOME", site.path(COUNTED)), variable("VALGRIND_OPTS", ONLY_SAMPLING)]);
        Ok(run)
    }

    fn count(&self, site: &Site, _: Length) -> Result<u64> {
        let mut files = WalkDir::new(site.path(COUNTED)).into_iter().flatten();
        let file = files.find(|file| file.path().ends_with("new/sample.json"));
        let samples = file.and_then(|file| serde_json::from_slice::<Samples>(&std::fs::read(file.path()).ok()?).ok());
        let samples =
            samples.ok_or_else(|| Error::invalid("this version of criterion does not record its iterations"))?;
        Ok(samples.iters.iter().sum::<f64>() as u64)
    }

    fn read(_: &Site, chosen: &[&Self], finished: &Finished) -> Result<Vec<Option<Iteration>>> {
        let output = end_of(&finished.stdout);
        // Old versions tell their progress on standard output.
        let phases = PHASE.captures_iter(&finished.stderr).chain(PHASE.captures_iter(&output));
        let busy_seconds = phases.skip(2 * chosen[0].place).take(2).filter_map(|found| seconds_of(&found)).sum();
        let iteration =
            seconds_in(&output, chosen[0].place).map(|seconds| Iteration { seconds, ..Iteration::default() });
        Ok(vec![iteration.map(|iteration| iteration.with_cpu_of_process(finished, busy_seconds))])
    }
}

fn build(site: &Site) -> Result<Vec<Executable>> {
    let mut cargo = site.command_or("cargo bench");
    require(
        !cargo.iter().any(|word| word == "--"),
        "criterion's own flags cannot be given: end the command before its --",
    )?;
    cargo.extend(words("--no-run --quiet --message-format json-render-diagnostics --target-dir"));
    // With a target folder that the sides share, cargo could take one side's build for the other's.
    cargo.push(if site.is_here { site.path("target") } else { "target".to_owned() });
    let messages = site.build("cargo bench", cargo)?;
    let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    let benches = artifacts.filter(|artifact| artifact.target.kind == ["bench"]).map(|artifact| Executable {
        target: artifact.target.name,
        path: artifact.executable,
        package: artifact.manifest_path.parent().map_or_else(|| site.directory.clone(), Path::to_owned),
    });
    // Cargo names its targets in the order in which they happen to finish.
    Ok(benches.sorted_by(|a, b| a.target.cmp(&b.target)).collect())
}

impl Executable {
    /// A filter that matches the benchmark, and its place among all that the filter matches.
    fn select(&self, site: &Site, id: &str) -> Result<(String, usize)> {
        let Some(found) = SHORTENED.captures(id).filter(|_| id.len() >= MAX_NAME) else {
            return Ok((format!("^{}$", regex::escape(id)), 0));
        };
        // Nothing tells the rest of its name, so all that start alike are run.
        let selector = format!("^{}", regex::escape(&found[1]));
        let place = self.list(site, &selector)?.iter().position(|other| other == id).unwrap_or_default();
        Ok((selector, place))
    }

    fn list(&self, site: &Site, filter: &str) -> Result<Vec<String>> {
        let listed = site.run(&format!("{} --list", self.target), &self.invocation(site, "--bench --list", filter))?;
        Ok(end_of(&listed.stdout).lines().filter_map(title_in).collect())
    }

    fn invocation(&self, site: &Site, flags: &str, filter: &str) -> Invocation {
        let mut arguments = vec![self.path.clone()];
        arguments.extend(flags.split(' ').chain(["--", filter]).map(str::to_owned));
        let mut invocation = site.invocation(arguments);
        invocation.environment.push(variable("CARGO_MANIFEST_DIR", self.package.to_string_lossy()));
        // Criterion's own records go elsewhere, so that the user's saved baselines stay as they are.
        invocation.environment.push(variable("CRITERION_HOME", site.path("criterion")));
        Invocation { directory: Some(self.package.clone()), ..invocation }
    }
}

/// The time of one iteration, for the benchmark at `place` in criterion's output.
fn seconds_in(output: &str, place: usize) -> Option<f64> {
    seconds_of(&TIME.captures_iter(output).nth(place)?)
}

/// The groups are a number and its unit.
fn seconds_of(found: &Captures<'_>) -> Option<f64> {
    Some(number::Unit::named(&found[2]).to_base(found[1].parse().ok()?))
}

/// Before version 0.4, criterion wrote `bench`.
fn title_in(line: &str) -> Option<String> {
    line.strip_suffix(": benchmark").or(line.strip_suffix(": bench")).map(str::to_owned)
}

#[test]
fn the_middle_time_is_read_in_its_own_unit() {
    let output = "a time:   [990.0 ns 1.25 µs 1.3 µs]\nb time:   [1.0 s 2.5 s 3.0 s]\nc time:   [1 ms 2 ms 3 ms]";
    assert_eq!([0, 1, 2, 3].map(|place| seconds_in(output, place)), [Some(1.25e-6), Some(2.5), Some(0.002), None]);
}
