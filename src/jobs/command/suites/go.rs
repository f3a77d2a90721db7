//! Go's `testing` package. Each package's test binary is built once, and then run without `go`.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::benchmark::{Benchmark, Listing};
use super::iteration::Iteration;
use super::site::{Site, digest, variable, words};
use crate::harness::{Finished, Invocation, Length, end_of};
use crate::support::error::{Error, Result};
use crate::support::units::require;

/// Without `-test.v`, what a benchmark prints would come between its name and its figures.
const RUN: &str = "-test.run=^$ -test.v -test.benchmem";
/// The first run finds how many iterations take this long.
const MEASURING_TIME: &str = "50ms";
/// A side takes the other's number of iterations, unless its own differs by more than this factor.
const MAX_STRETCH: u64 = 8;
/// The runtime itself makes up to this many allocations during a run, with this many bytes in all.
const STRAY_ALLOCATIONS: f64 = 16.0;
const STRAY_BYTES: f64 = 16_384.0;
/// The flags of `go test` that take no value.
const SWITCHES: &str = "a asan benchmem buildvcs cover json linkshared modcacherw msan race short trimpath v work x";
/// We set these ourselves.
const REPLACED: &str = "benchmem benchtime count json run timeout v";
/// A template for `go list`.
const SOURCES: &str = "{{if not .Standard}}{{range .GoFiles}}{{$.Dir}}/{{.}}\n{{end}}{{end}}";

/// A line such as `BenchmarkParse/small-8   1000   1204 ns/op   16 B/op   1 allocs/op`.
static RESULT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)(Benchmark\S*) *\t *([0-9]+)\t(.*)$").expect("the pattern is valid"));
static SKIP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\s*--- SKIP: (Benchmark\S*)").expect("the pattern is valid"));

#[derive(Serialize, Deserialize)]
pub struct Function {
    binary: Binary,
    /// With the names of its sub-benchmarks, and without the number of threads.
    id: String,
    iterations: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Binary {
    /// Its path, and the user's flags for it.
    command: Vec<String>,
    directory: PathBuf,
    /// The same, from the current folder.
    package: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Package {
    dir: PathBuf,
    import_path: String,
    #[serde(default)]
    test_go_files: Vec<String>,
    #[serde(default)]
    x_test_go_files: Vec<String>,
}

/// The parts of a `go test` command.
#[derive(Debug, Default, PartialEq)]
struct GoTest {
    go: Vec<String>,
    build_flags: Vec<String>,
    packages: Vec<String>,
    binary_flags: Vec<String>,
}

impl Benchmark for Function {
    fn find(site: &Site) -> Result<Listing<Self>> {
        let mut command = GoTest::parse(&site.command_or("go test ./..."))?;
        if site.command.is_empty() {
            command.packages = usual_packages(site, &command)?;
        }
        let listed = site.build("go list", command.with(&["list", "-json"], &command.packages))?;
        let packages: Vec<Package> = serde_json::Deserializer::from_str(&listed)
            .into_iter()
            .try_collect()
            .map_err(|error| Error::invalid(format!("go list printed no packages: {error}")))?;
        let mut listing = Listing { benchmarks: Vec::new(), skipped: Vec::new(), sources: Vec::new() };
        for package in packages.into_iter().filter(Package::has_benchmarks) {
            let target = [package.import_path];
            let path = site.path(&format!("{}.test", digest(&target)));
            site.build("go test -c", command.with(&["test", "-c", "-o", &path], &target))?;
            let binary = Binary {
                command: [vec![path], command.binary_flags.clone()].concat(),
                package: site.relative(&package.dir),
                directory: package.dir,
            };
            binary.list(site, &target[0], &mut listing)?;
            let sources = site.build("go list", command.with(&["list", "-deps", "-test", "-f", SOURCES], &target))?;
            listing.sources.extend(sources.lines().map(PathBuf::from));
        }
        Ok(listing)
    }

    fn name(&self) -> String {
        self.binary.name_of(&self.id)
    }

    fn invocation(site: &Site, chosen: &[&Self]) -> Result<Invocation> {
        Ok(chosen[0].run_of(site, chosen[0].shared_iterations(site)))
    }

    fn counted_run(&self, site: &Site, length: Length) -> Result<Invocation> {
        Ok(self.run_of(site, length.iterations()))
    }

    fn read(_: &Site, chosen: &[&Self], finished: &Finished) -> Result<Vec<Option<Iteration>>> {
        let with_cpu = |(count, iteration): (u64, Iteration)| {
            // Go first tries a single iteration.
            let all = if count > 1 { count + 1 } else { count };
            iteration.with_cpu_of_process(finished, iteration.seconds * all as f64)
        };
        Ok(vec![result_of(&chosen[0].id, &end_of(&finished.stdout)).map(with_cpu)])
    }
}

impl Function {
    fn run_of(&self, site: &Site, iterations: u64) -> Invocation {
        let selector = self.id.split('/').map(|part| format!("^{}$", regex::escape(part))).join("/");
        self.binary.invocation(site, &[format!("-test.bench={selector}"), format!("-test.benchtime={iterations}x")])
    }

    /// What an iteration costs may depend on how many there are, so both sides should run the same number.
    fn shared_iterations(&self, site: &Site) -> u64 {
        let first = *site.iterations.borrow_mut().entry(self.name()).or_insert(self.iterations);
        let is_near = first.max(self.iterations) <= first.min(self.iterations).saturating_mul(MAX_STRETCH);
        if is_near { first } else { self.iterations }
    }
}

impl Binary {
    fn name_of(&self, id: &str) -> String {
        match self.package.as_str() {
            "" => id.to_owned(),
            package => format!("{package}: {id}"),
        }
    }

    /// Only a run shows the sub-benchmarks.
    fn list(&self, site: &Site, name: &str, listing: &mut Listing<Function>) -> Result<()> {
        // Go adds this number to each name, unless it is 1. We must know it to tell it from a name's own ending.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = site.variable("GOMAXPROCS").and_then(|given| given.parse().ok()).unwrap_or(cores);
        let ending = if threads == 1 { String::new() } else { format!("-{threads}") };
        let mut flags = vec![format!("-test.benchtime={MEASURING_TIME}"), format!("-test.cpu={threads}")];
        if !site.filter.is_empty() {
            flags.push(format!("-test.bench={}", site.filter));
        }
        let output = end_of(&site.first_run(name, self.invocation(site, &flags))?.stdout);
        require(output.contains("PASS\n"), format_args!("{name} ended before it had run its benchmarks"))?;
        let functions = RESULT.captures_iter(&output).map(|found| Function {
            binary: self.clone(),
            id: found[1].strip_suffix(&ending).unwrap_or(&found[1]).to_owned(),
            iterations: found[2].parse().unwrap_or(1),
        });
        listing.benchmarks.extend(functions);
        listing.skipped.extend(SKIP.captures_iter(&output).map(|found| self.name_of(&found[1])));
        Ok(())
    }

    /// Of two flags with one name, the later counts.
    fn invocation(&self, site: &Site, flags: &[String]) -> Invocation {
        let mut arguments = vec![self.command[0].clone(), "-test.bench=.".to_owned()];
        arguments.extend(words(RUN));
        arguments.extend_from_slice(&self.command[1..]);
        arguments.extend_from_slice(flags);
        let mut invocation = site.invocation(arguments);
        invocation.environment.push(variable("PWD", self.directory.to_string_lossy()));
        Invocation { directory: Some(self.directory.clone()), ..invocation }
    }
}

impl Package {
    fn has_benchmarks(&self) -> bool {
        // If a file cannot be read, the build will say so.
        let has_one =
            |file| std::fs::read_to_string(self.dir.join(file)).map_or(true, |text| text.contains("Benchmark"));
        self.test_go_files.iter().chain(&self.x_test_go_files).any(has_one)
    }
}

impl GoTest {
    fn parse(command: &[String]) -> Result<Self> {
        let Some(test) = command.iter().position(|word| word == "test").filter(|&place| place > 0) else {
            return Err(Error::invalid("the command for Go's benchmarks must be `go test`, with flags and packages"));
        };
        let mut parts = Self { go: command[..test].to_vec(), ..Self::default() };
        let mut rest = command[test + 1..].iter().cloned();
        while let Some(word) = rest.next() {
            if !word.starts_with('-') {
                parts.packages.push(word);
                continue;
            }
            let mut flag = word.trim_start_matches('-').to_owned();
            let name = flag.split('=').next().unwrap_or_default().to_owned();
            let is_among = |names: &str| names.split(' ').any(|known| known == name);
            if name == "args" {
                parts.binary_flags.extend(rest.by_ref());
                break;
            }
            if name == flag && !is_among(SWITCHES) {
                flag = format!("{name}={}", rest.next().unwrap_or_default());
            }
            if is_among("bench short skip") {
                parts.binary_flags.push(format!("-test.{flag}"));
            } else if !is_among(REPLACED) {
                parts.build_flags.push(format!("-{flag}"));
            }
        }
        Ok(parts)
    }

    /// Another subcommand of `go`, with the same build flags.
    fn with(&self, subcommand: &[&str], packages: &[String]) -> Vec<String> {
        let subcommand = subcommand.iter().map(|&word| word.to_owned()).collect_vec();
        [&self.go, &subcommand, &self.build_flags, packages].concat()
    }
}

/// All packages in and below the current folder. In a workspace, `./...` alone would leave out the other modules.
fn usual_packages(site: &Site, command: &GoTest) -> Result<Vec<String>> {
    let modules = site.build("go list", command.with(&["list", "-m", "-f", "{{.Dir}}"], &[]))?;
    let modules = modules.lines().filter(|line| !line.is_empty()).map(Path::new).collect_vec();
    let below = modules.iter().filter(|module| module.starts_with(&site.directory) && **module != site.directory);
    let mut packages = below.map(|module| format!("./{}/...", site.relative(module))).collect_vec();
    if packages.is_empty() || modules.iter().any(|module| site.directory.starts_with(module)) {
        packages.insert(0, "./...".to_owned());
    }
    Ok(packages)
}

/// How many iterations the benchmark ran, and what one took.
fn result_of(id: &str, output: &str) -> Option<(u64, Iteration)> {
    let is_threads = |ending: &str| ending.strip_prefix('-').is_some_and(|number| number.parse::<u32>().is_ok());
    let is_named = |name: &str| name.strip_prefix(id).is_some_and(|ending| ending.is_empty() || is_threads(ending));
    let found = RESULT.captures_iter(output).find(|found| is_named(&found[1]))?;
    let figure = |unit: &str| found[3].split('\t').find_map(|cell| cell.strip_suffix(unit)?.trim().parse::<f64>().ok());
    let count: u64 = found[2].parse().ok()?;
    // Over the few iterations of a slow benchmark, the runtime's own allocations are not rounded away.
    let is_within = |unit, most| figure(unit).is_some_and(|each| each * count as f64 <= most);
    let is_stray = is_within(" allocs/op", STRAY_ALLOCATIONS) && is_within(" B/op", STRAY_BYTES);
    let own = |unit| figure(unit).map(|each| if is_stray { 0.0 } else { each });
    let iteration = Iteration {
        seconds: figure(" ns/op")? / 1e9,
        allocations: own(" allocs/op"),
        allocated_bytes: own(" B/op"),
        ..Iteration::default()
    };
    Some((count, iteration))
}

#[test]
fn a_result_is_found_by_its_whole_name_among_other_output() {
    let output = "goos: linux\nBenchmarkSum\nBenchmarkSum/size-1\n\
        noiseBenchmarkSum/size-1-2         \t     500\t      1250 ns/op\t  12.80 MB/s\t      16 B/op\t       1 allocs/op\n\
        BenchmarkSum/size-10\t1000000000\t         0.2500 ns/op\nBenchmarkSkips\n--- SKIP: BenchmarkSkips\nPASS\n";
    let small =
        Iteration { seconds: 1.25e-6, allocations: Some(1.0), allocated_bytes: Some(16.0), ..Iteration::default() };
    assert_eq!(result_of("BenchmarkSum/size-1", output), Some((500, small)));
    assert_eq!(result_of("BenchmarkSum/size-10", output).unwrap().1.seconds, 0.25e-9);
    assert_eq!(["BenchmarkSum", "BenchmarkSkips"].map(|id| result_of(id, output)), [None, None]);
}

#[test]
fn what_the_runtime_allocates_in_a_run_of_few_iterations_counts_as_nothing() {
    let bytes = |figures: &str| {
        result_of("BenchmarkA", &format!("BenchmarkA\t2\t9 ns/op\t{figures}")).unwrap().1.allocated_bytes
    };
    let runs = ["2660 B/op\t3 allocs/op", "90000 B/op\t1 allocs/op", "800 B/op\t50 allocs/op"];
    assert_eq!(runs.map(bytes), [0.0, 90_000.0, 800.0].map(Some));
}

#[test]
fn a_command_is_split_between_the_build_and_the_binary() {
    let parts = GoTest::parse(&words("go test -tags fast -race -run ^$ --bench=Sum ./a ./b -benchmem -args -size 3"));
    let wanted = GoTest {
        go: words("go"),
        build_flags: words("-tags=fast -race"),
        packages: words("./a ./b"),
        binary_flags: words("-test.bench=Sum -size 3"),
    };
    assert_eq!(parts.unwrap(), wanted);
    assert!(GoTest::parse(&words("make bench")).is_err());
}
