//! The manual's recipes for the gate, each run as it is written, on a project in that language.

use crate::command::{Scratch, assert_contains};

const MANUAL: &str = include_str!("../../docs/gate.md");
const WORKFLOW: &str = include_str!("../../examples/github/performance.yml");

/// The line under the comment that names the recipe.
fn recipe(name: &str) -> &'static str {
    MANUAL.lines().skip_while(|line| *line != format!("# {name}")).nth(1).unwrap()
}

/// Commits the project with a little work, and leaves it with far more. `source` is the file in which WORK stands.
pub fn slowed(files: &[(&str, &str)], source: (&str, &str), work: [&str; 2]) -> Scratch {
    let scratch = Scratch::repository();
    for (name, text) in files.iter().chain([&source]) {
        std::fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        scratch.write(name, text.replace("WORK", work[0]));
    }
    scratch.write("tests.txt", "one two\n").commit();
    scratch.write(source.0, source.1.replace("WORK", work[1]));
    scratch
}

#[track_caller]
fn assert_fails(scratch: &Scratch, line: &str) -> String {
    let done = scratch.shell(line);
    assert!(done.code == Some(1) && done.out.contains(" is worse than "), "{done:?}");
    scratch.assert_tidy();
    done.out
}

fn in_c() -> Scratch {
    let source = "#include <stdio.h>\nint main(void) { for (volatile int n = 0; n < WORK; n++) {} puts(\"2\"); }";
    slowed(&[("Makefile", "parse: parse.c\n")], ("parse.c", source), ["1", "30000000"])
}

#[test]
fn c() {
    assert_fails(&in_c(), recipe("C"));
}

#[test]
fn python() {
    let source = ("parse/__main__.py", "sum(range(WORK))\nprint(2)\n");
    assert_fails(&slowed(&[], source, ["1", "10_000_000"]), recipe("Python"));
}

#[test]
#[ignore = "it needs Node.js"]
fn javascript() {
    let files = [(".gitignore", "tmp\nnode_modules\n"), ("node_modules/count/index.js", "module.exports = 2")];
    let source = ("bin/parse.js", "for (let n = 0; n < WORK; n++) {} console.log(require('count'))");
    assert_fails(&slowed(&files, source, ["1", "1e9"]), recipe("JavaScript"));
}

const PACKAGE: &str = "[package]\nname = 'parse'\nversion = '0.0.0'\nedition = '2024'\n";

#[test]
fn rust() {
    let source = ("src/main.rs", "fn main() { for n in 0..WORK { std::hint::black_box(n); } }");
    let scratch = slowed(&[("Cargo.toml", PACKAGE)], source, ["1", "100_000_000"]);
    // With one target folder for both sides, each would run the build that came last.
    assert_fails(&scratch, &format!("export CARGO_TARGET_DIR=$PWD/shared; {}", recipe("Rust")));
}

#[test]
#[ignore = "it builds criterion twice"]
fn criterion() {
    let rest = "[dev-dependencies]\ncriterion = { version = '0.8', default-features = false }\n\
        [[bench]]\nname = 'speed'\nharness = false\n[profile.bench]\nopt-level = 0\n";
    let source = r#"fn main() {
        let mut criterion = criterion::Criterion::default().configure_from_args();
        for (name, steps) in [("parse/small (a+b)", WORK), ("parse/small", 1), ("print", 1), ("LONG1", 1), ("LONG2", WORK)] {
            criterion.bench_function(name, |timer| timer.iter(|| (0..steps).sum::<u64>()));
        }
    }"#;
    // Our own lock file names versions that cargo has fetched already.
    let files = [("Cargo.toml", &*format!("{PACKAGE}{rest}")), ("Cargo.lock", include_str!("../../Cargo.lock"))];
    let source = &source.replace("LONG", &format!("parse/{}", "long ".repeat(25)));
    let scratch = slowed(&files, ("benches/speed.rs", source), ["1", "1000"]);
    let flags = "--min-effect 90% --max-time 3m --json g.json";
    let out = assert_fails(&scratch, &format!("CARGO_NET_OFFLINE=true {} {flags}", recipe("Rust, with criterion")));
    let checks = scratch.json("g.json")["gate"]["checks"].as_array().unwrap().clone();
    let verdicts: Vec<_> = checks.iter().map(|check| [&check["contender"], &check["verdict"]]).collect();
    assert_eq!(verdicts[..2], [["parse/small (a+b)", "fail"], ["parse/small", "pass"]], "{out}");
    // Criterion shortens the long names to the same start.
    assert_eq!(verdicts[2..].iter().map(|[_, verdict]| *verdict).collect::<Vec<_>>(), ["pass", "fail"], "{out}");
}

/// A pull request's checkout is a shallow clone of its merge with the base, whose first parent is the base.
#[test]
fn github() {
    let scratch = in_c();
    scratch.shell("git checkout -q -b change").ok();
    scratch.commit();
    scratch.shell("git checkout -q main; git merge -q --no-ff --no-edit change").ok();
    assert_contains(WORKFLOW, &["fetch-depth: 2"]);
    let step = WORKFLOW.lines().find_map(|line| line.trim().strip_prefix("run: wordstorm gate")).unwrap();
    let clone = "git clone -q --depth 2 file://$PWD runner; cd runner; export GITHUB_STEP_SUMMARY=../summary.md";
    assert_fails(&scratch, &format!("{clone}; wordstorm gate{step}"));
    assert_contains(&scratch.read("summary.md"), &["| wall time | fail |"]);
    assert!(MANUAL.contains(WORKFLOW));
}
