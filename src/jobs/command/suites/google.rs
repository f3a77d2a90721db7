//! Google Benchmark, for C++.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Regex, bytes};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::benchmark::{Benchmark, Listing};
use super::iteration::{Iteration, cpu_share};
use super::site::{Site, variable, words};
use crate::harness::{Finished, Invocation, Length};
use crate::support::error::{Error, Result};
use crate::support::number;
use crate::support::units::require;

const REPORT: &str = "report.json";
const RUN: &str = "--benchmark_out_format=json --benchmark_repetitions=1";
/// Seconds. Versions before 1.8 take no unit.
const MEASURING_TIME: &str = "0.03";
const ONE_ITERATION: &str = "0.000000001";
/// It counts allocations in a run of their own, of at most this many iterations.
const MEMORY_ITERATIONS: f64 = 16.0;
/// The benchmarks in these folders are another project's.
const NOT_SEARCHED: [&str; 6] = [".git", "CMakeFiles", "_deps", "external", "third_party", "vendor"];

/// The library's namespace, as it is in the names of symbols and of types.
static NAMESPACE: LazyLock<bytes::Regex> =
    LazyLock::new(|| bytes::Regex::new("N9benchmark[0-9]").expect("the pattern is valid"));
/// It writes these for a counter, although JSON has no such numbers.
static NOT_A_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?mi): -?(?:nan|inf|infinity)(,?)$").expect("the pattern is valid"));

/// A benchmark with its arguments.
#[derive(Serialize, Deserialize)]
pub struct Instance {
    command: Vec<String>,
    program: String,
    name: String,
    /// Its place among the program's benchmarks of that name.
    place: usize,
}

#[derive(Deserialize)]
struct Report {
    benchmarks: Vec<Row>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Row {
    run_name: String,
    family_index: u64,
    per_family_instance_index: u64,
    aggregate_name: Option<String>,
    error_occurred: bool,
    error_message: String,
    skipped: bool,
    iterations: f64,
    real_time: Option<f64>,
    cpu_time: Option<f64>,
    time_unit: String,
    allocs_per_iter: Option<f64>,
    total_allocated_bytes: Option<f64>,
}

impl Benchmark for Instance {
    fn find(site: &Site) -> Result<Listing<Self>> {
        let mut benchmarks = Vec::new();
        let mut skipped = Vec::new();
        let mut commands = vec![site.command.clone()];
        if site.command.is_empty() {
            commands =
                programs_in(&site.directory)?.iter().map(|program| vec![program.display().to_string()]).collect();
        }
        for command in commands {
            let program = site.relative(Path::new(&command[0]));
            let finished = site.first_run(&program, invocation(site, &command, &site.filter, ONE_ITERATION))?;
            let report = site.take(REPORT).unwrap_or_default();
            if finished.stderr.contains("Failed to match any benchmarks") {
                continue;
            }
            let is_filter_valid = !finished.stderr.contains("Could not compile benchmark re");
            require(is_filter_valid, format_args!("{program} cannot read the filter as a regular expression"))?;
            let rows = rows_in(&report, &program)?;
            skipped.extend(rows.iter().filter(|row| row.skipped).map(|row| row.run_name.clone()));
            for (index, row) in rows.iter().enumerate().filter(|(_, row)| !row.skipped) {
                let name = row.run_name.clone();
                let place = rows[..index].iter().filter(|earlier| earlier.run_name == name).count();
                benchmarks.push(Self { command: command.clone(), program: program.clone(), name, place });
            }
        }
        Ok(Listing { benchmarks, skipped, sources: Vec::new() })
    }

    fn name(&self) -> String {
        self.name.clone()
    }

    fn program(&self) -> Option<&str> {
        Some(&self.program)
    }

    fn invocation(site: &Site, chosen: &[&Self]) -> Result<Invocation> {
        Ok(invocation(site, &chosen[0].command, &selector(&chosen[0].name), MEASURING_TIME))
    }

    /// Only the last attempt's iterations are reported, so callgrind starts afresh with each attempt.
    fn counted_run(&self, site: &Site, length: Length) -> Result<Invocation> {
        let seconds = match length {
            Length::Shortest => ONE_ITERATION.to_owned(),
            Length::Long { .. } => length.seconds_under_callgrind().to_string(),
        };
        let mut run = invocation(site, &self.command, &selector(&self.name), &seconds);
        run.environment.push(variable("VALGRIND_OPTS", "--zero-before=benchmark::State::StartKeepRunning*"));
        Ok(run)
    }

    fn count(&self, site: &Site, _: Length) -> Result<u64> {
        let rows = rows_in(&site.take(REPORT).unwrap_or_default(), &self.program)?;
        let row = rows.last().filter(|row| row.aggregate_name.is_none());
        let row =
            row.ok_or_else(|| Error::invalid("a benchmark that repeats itself does not report its iterations"))?;
        let most = if row.allocs_per_iter.is_some() { MEMORY_ITERATIONS } else { f64::INFINITY };
        Ok(row.iterations.min(most) as u64)
    }

    fn read(site: &Site, chosen: &[&Self], finished: &Finished) -> Result<Vec<Option<Iteration>>> {
        let Self { program, name, place, .. } = chosen[0];
        let rows = rows_in(&site.take(REPORT).unwrap_or_default(), program)?;
        let row = rows.iter().filter(|row| row.run_name == *name).nth(*place);
        Ok(vec![row.and_then(|row| row.iteration(cpu_share(finished)))])
    }
}

impl Row {
    fn iteration(&self, share_of_process: f64) -> Option<Iteration> {
        let unit = number::Unit::named(&self.time_unit);
        let seconds = unit.to_base(self.real_time.filter(|_| !self.skipped)?);
        let cpu_seconds = unit.to_base(self.cpu_time?);
        // Its clock misses the threads that a benchmark starts by itself. The process then has a far larger share.
        let misses_threads = cpu_seconds / seconds < share_of_process / 2.0;
        // An aggregate's iterations are its repetitions.
        let bytes = self.total_allocated_bytes.filter(|_| self.aggregate_name.is_none());
        Some(Iteration {
            seconds,
            cpu_seconds: Some(cpu_seconds).filter(|_| !self.run_name.contains("/manual_time")),
            is_cpu_doubtful: misses_threads,
            allocations: self.allocs_per_iter,
            allocated_bytes: bytes.map(|bytes| bytes / self.iterations.clamp(1.0, MEMORY_ITERATIONS)),
        })
    }
}

fn invocation(site: &Site, command: &[String], filter: &str, seconds: &str) -> Invocation {
    let mut arguments = [command, &words(RUN)].concat();
    arguments.push(format!("--benchmark_out={}", site.path(REPORT)));
    arguments.push(format!("--benchmark_min_time={seconds}"));
    if !filter.is_empty() {
        arguments.push(format!("--benchmark_filter={filter}"));
    }
    site.invocation(arguments)
}

/// In POSIX's regular expressions, it is an error to escape any other character.
fn selector(name: &str) -> String {
    let escaped = |character: char| {
        if r".[\()*+?{|^$".contains(character) { format!(r"\{character}") } else { String::from(character) }
    };
    format!("^{}$", name.chars().map(escaped).join(""))
}

/// One row for each benchmark. That of a benchmark which repeats itself is its mean.
fn rows_in(report: &str, program: &str) -> Result<Vec<Row>> {
    let report: Report = serde_json::from_str(&NOT_A_NUMBER.replace_all(report, ": null$1"))
        .map_err(|error| Error::invalid(format!("{program} wrote no report as Google Benchmark does: {error}")))?;
    if let Some(Row { run_name, error_message, .. }) = report.benchmarks.iter().find(|row| row.error_occurred) {
        return Err(Error::invalid(format!("{run_name} failed: {}", error_message.escape_debug())));
    }
    let rows =
        report.benchmarks.into_iter().filter(|row| row.aggregate_name.as_ref().is_none_or(|name| name == "mean"));
    let instances = rows.chunk_by(|row| (row.run_name.clone(), row.family_index, row.per_family_instance_index));
    Ok(instances.into_iter().filter_map(|(_, rows)| rows.last()).collect())
}

/// The programs that are linked with the library.
fn programs_in(directory: &Path) -> Result<Vec<PathBuf>> {
    let is_searched =
        |found: &DirEntry| found.depth() == 0 || !NOT_SEARCHED.iter().any(|name| found.file_name() == *name);
    let files = WalkDir::new(directory).sort_by_file_name().into_iter().filter_entry(is_searched).flatten();
    let programs = files.filter(is_program).map(DirEntry::into_path);
    let found = programs.filter(|path| std::fs::read(path).is_ok_and(|code| NAMESPACE.is_match(&code))).collect_vec();
    let remedy = "build it first, as with --build, or name it after --";
    require(!found.is_empty(), format_args!("no program in its folder uses Google Benchmark: {remedy}"))?;
    Ok(found)
}

fn is_program(found: &DirEntry) -> bool {
    let is_executable = found.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    let name = found.file_name().to_string_lossy();
    let is_library = name.split('.').skip(1).any(|ending| ["a", "dylib", "o", "so"].contains(&ending));
    is_executable && !is_library
}

#[test]
fn a_report_gives_one_row_for_each_benchmark_in_its_own_unit() {
    let report = r#"{"context": {"num_cpus": 2}, "benchmarks": [
        {"run_name": "sum/8", "iterations": 400, "real_time": 2.5e+00, "cpu_time": 2.0e+00, "time_unit": "us",
         "hits": -NaN,
         "allocs_per_iter": 2.0, "total_allocated_bytes": 1024},
        {"run_name": "sum", "aggregate_name": "BigO", "cpu_coefficient": 3.1, "big_o": "N", "time_unit": "ns"},
        {"run_name": "sort/repeats:2", "family_index": 1, "real_time": 1, "cpu_time": 1, "time_unit": "ms"},
        {"run_name": "sort/repeats:2", "family_index": 1, "real_time": 3, "cpu_time": 1, "time_unit": "ms"},
        {"run_name": "sort/repeats:2", "family_index": 1, "aggregate_name": "mean", "real_time": 2, "cpu_time": 0.1,
         "time_unit": "ms"},
        {"run_name": "gpu", "family_index": 2, "skipped": true, "real_time": 0, "cpu_time": 0, "time_unit": "ns"}]}"#;
    let read = rows_in(report, "bench").unwrap().iter().map(|row| row.iteration(1.0)).collect_vec();
    let [Some(sum), Some(sort), None] = read[..] else { panic!("{read:?}") };
    assert!((sum.seconds - 2.5e-6).abs() < 1e-15 && !sum.is_cpu_doubtful);
    assert_eq!([sum.allocations, sum.allocated_bytes], [Some(2.0), Some(64.0)]);
    assert!(sort.seconds == 0.002 && sort.is_cpu_doubtful);

    let failed = r#"{"benchmarks": [{"run_name": "read", "error_occurred": true, "error_message": "no file"}]}"#;
    assert_eq!(rows_in(failed, "bench").err().unwrap().to_string(), "read failed: no file");
    assert!(rows_in("usage: bench", "bench").is_err());
}
