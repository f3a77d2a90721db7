//! Each framework's real suite, under the gate and under `bench`. `.ci/run` installs the frameworks.

use serde_json::Value;

use crate::command::{Finished, Scratch, number};

const INSTALLED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/frameworks");

struct Project {
    scratch: Scratch,
    /// The file in which WORK stands, and its text.
    source: (&'static str, &'static str),
}

impl Project {
    /// Commits it with a little work.
    fn new(files: &[(&str, &str)], source: (&'static str, &'static str)) -> Self {
        let scratch = Scratch::repository();
        for (name, text) in files.iter().chain([&source]) {
            std::fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
            scratch.write(name, text.replace("WORK", "1"));
        }
        scratch.commit();
        Self { scratch, source }
    }

    /// The benchmarks fail if the work is negative, and skip themselves if it is 0.
    fn with_work(&self, work: i32) -> &Self {
        self.scratch.write(self.source.0, self.source.1.replace("WORK", &work.to_string()));
        self
    }

    fn run(&self, line: &str) -> Finished {
        self.scratch.shell(&format!("export PATH={INSTALLED}/python/bin:$PATH; {line}"))
    }

    /// Gives the checks of a gate that does not pass. On a busy machine, so few pairs may leave it undecided.
    fn gate(&self, flags: &str) -> Vec<Value> {
        let files = || self.run("git status --porcelain --ignored -- . ':!g.json' ':!tmp'").ok().out;
        let before = files();
        let done =
            self.run(&format!("wordstorm gate --base main --min-effect 99% --repetitions 6 --json g.json {flags}"));
        assert!(matches!(done.code, Some(1 | 3)), "{done:?}");
        assert_eq!(files(), before);
        self.scratch.json("g.json")["gate"]["checks"].as_array().unwrap().clone()
    }
}

/// The benchmarks whose time was judged, each with whether the head is over 30 times as slow.
fn times(checks: &[Value]) -> Vec<(&str, bool)> {
    let times = checks.iter().filter(|check| check["metric"] == "time");
    times.map(|check| (check["contender"].as_str().unwrap(), number(&check["change"]) > 30.0)).collect()
}

fn has_failed(checks: &[Value], benchmark: &str, metric: &str) -> bool {
    checks
        .iter()
        .any(|check| check["contender"] == benchmark && check["metric"] == metric && check["verdict"] == "fail")
}

const PYTEST: &str = r#"
import pytest
from parse import work

@pytest.mark.parametrize("steps", [work, 1], ids=["a b]::(", "a"])
def test_sum(benchmark, steps):
    assert steps >= 0, "no steps"
    if steps == 0:
        pytest.skip()
    benchmark(sum, range(steps))

def test_other():
    assert False
"#;

#[test]
#[ignore = "it needs pytest-benchmark"]
fn pytest() {
    let files =
        [("test_speed.py", PYTEST), ("pytest.ini", "[pytest]\naddopts = --benchmark-disable --benchmark-autosave")];
    let project = Project::new(&files, ("src/parse/__init__.py", "work = WORK\n"));
    let checks = project.with_work(100_000).gate("--pytest");
    assert_eq!(times(&checks), [("test_speed.py::test_sum[a b]::(]", true), ("test_speed.py::test_sum[a]", false)]);

    let bench = "PYTHONPATH=src wordstorm bench --pytest";
    project.with_work(-1).run(bench).refused("no steps");
    project.run(&format!("{bench} -- python3 -m pytest -p no:benchmark")).refused("pytest-benchmark is not installed");
    assert_eq!(project.run("git status --porcelain --ignored -- . ':!g.json' ':!tmp'").ok().out.lines().count(), 1);
}

const GO: &str = r#"package parse

import "testing"

var kept []byte

func BenchmarkSum(b *testing.B) {
	run := func(name string, size int) {
		b.Run(name, func(b *testing.B) {
			if size < 0 {
				b.Fatal("no steps")
			} else if size == 0 {
				b.Skip()
			}
			for n := 0; n < b.N; n++ {
				kept = make([]byte, size)
			}
		})
	}
	run("a (b|[/c", work)
	run("a-2", 1)
}
"#;

#[test]
#[ignore = "it needs Go"]
fn go() {
    let files = [("go.mod", "module example.org/tool\n"), ("parse/speed_test.go", GO)];
    let project = Project::new(&files, ("parse/parse.go", "package parse\n\nconst work = WORK\n"));
    let slowed = "parse: BenchmarkSum/a_(b|[/c";
    let checks = project.with_work(1_000_000).gate("--go");
    assert_eq!(times(&checks), [(slowed, true), ("parse: BenchmarkSum/a-2", false)]);
    assert!(has_failed(&checks, slowed, "allocated bytes"), "{checks:?}");
    assert!(has_failed(&project.with_work(0).gate("--go"), slowed, "answer"));
    project.with_work(-1).run("wordstorm gate --base main --go").refused("no steps");

    // A benchmark that both sides skip is not measured, and that of another module in the workspace is.
    project
        .with_work(0)
        .run("mv parse other; cd other; go mod init example.org/other; cd ..; go work init . other")
        .ok();
    project.scratch.commit();
    let checks = project.gate("--go");
    assert_eq!(times(&checks), [("other: BenchmarkSum/a-2", false)]);
    let skipped = checks.iter().find(|check| check["contender"] == "other: BenchmarkSum/a_(b|[/c");
    assert_eq!(skipped.unwrap()["verdict"], "undecided");
}

const GOOGLE: &str = r#"#include <benchmark/benchmark.h>
static void sum(benchmark::State& state, int steps) {
    if (steps < 0) state.SkipWithError("no steps");
    for (auto _ : state) for (int n = 0; n < steps; n++) benchmark::DoNotOptimize(n);
}
BENCHMARK_CAPTURE(sum, a[0] + {b}, WORK);
BENCHMARK_CAPTURE(sum, a, 1)->Unit(benchmark::kMillisecond);
BENCHMARK_MAIN();
"#;

#[test]
#[ignore = "it needs Google Benchmark"]
fn google_benchmark() {
    let project = Project::new(&[], ("speed.cc", GOOGLE));
    let flags = "--build 'c++ speed.cc -o speed -lbenchmark' --google-benchmark";
    assert_eq!(times(&project.with_work(100_000).gate(flags)), [("sum/a[0] + {b}", true), ("sum/a", false)]);
    project.with_work(-1).run(&format!("wordstorm gate --base main {flags} -- ./speed")).refused("no steps");
}

const VITEST: &str = r#"import { bench, describe } from "vitest";
import { work } from "./parse.js";

function fill(steps) {
  if (steps < 0) throw new Error("no steps");
  new Array(steps).fill(1).join();
}
describe("a (b", () => bench("c[", () => fill(work)));
bench("c[", () => fill(1));
bench.todo("later");
bench.skipIf(true)("on data", () => {});
"#;

#[test]
#[ignore = "it needs vitest"]
fn vitest() {
    let project = Project::new(&[("speed.bench.js", VITEST)], ("parse.js", "export const work = WORK;\n"));
    project.run(&format!("ln -s {INSTALLED}/node_modules .")).ok();
    let checks = project.with_work(300_000).gate("--include node_modules --vitest");
    let is_of_skipped = |check: &&Value| !check["contender"].as_str().unwrap().ends_with("c[");
    let skipped: Vec<_> = checks.iter().filter(is_of_skipped).collect();
    assert_eq!(skipped.len(), 1, "{skipped:?}");
    assert_eq!(skipped[0]["contender"], "speed.bench.js > on data");
    assert_eq!(skipped[0]["verdict"], "undecided");
    assert_eq!(times(&checks), [("speed.bench.js > a (b > c[", true), ("speed.bench.js > c[", false)]);
    project.with_work(-1).run("wordstorm bench --vitest").refused("no steps");
}

#[test]
fn a_command_that_is_not_the_frameworks_is_refused() {
    let scratch = Scratch::new();
    for (flags, cause) in [
        ("--pytest -- true", "it must run pytest"),
        ("--vitest -- true", "it must run vitest"),
        ("--vitest", "vitest is not installed"),
        ("--go -- true", "must be `go test`"),
        ("--go -- echo test", "go list printed no packages"),
        ("--google-benchmark -- true", "wrote no report"),
        ("--google-benchmark", "no program in its folder"),
    ] {
        scratch.run(&format!("bench {flags}")).refused(cause);
    }
}
