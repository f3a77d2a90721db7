//! `history`, on the files of other tools.

use serde_json::{Value, json};

use crate::command::{Scratch, assert_contains};

/// It rises by half at the seventh of twelve commits.
fn level(at: usize) -> f64 {
    if at < 6 { 200.0 } else { 300.0 }
}

/// The fields that matter of a run that pytest-benchmark 5 saved.
fn saved_run(commit: &str, at: usize, cpu: &str) -> String {
    let run = json!({
        "machine_info": {"node": format!("runner{at}"), "python_version": format!("3.11.{at}"), "cpu": {"brand_raw": cpu}},
        "commit_info": {"id": commit, "time": format!("2026-01-{:02}T09:00:00+01:00", at + 1), "dirty": false},
        "benchmarks": [{"name": "test_a", "fullname": "t.py::test_a", "stats": {"median": level(at) / 1e6, "mean": 1}}],
        "datetime": format!("2026-02-{:02}T09:00:00.164340", 20 - at),
    });
    run.to_string().replace(r#""name":"test_a""#, r#""params":{"limit":-Infinity,"text":"\"NaN"}"#)
}

fn suite(tool: &str, benches: impl Fn(usize) -> Value) -> Value {
    let entry =
        |at| json!({"commit": {"id": format!("c{at}")}, "date": 1000 * at, "tool": tool, "benches": benches(at)});
    (0..12).map(entry).collect()
}

fn script(suites: Value) -> String {
    format!("window.BENCHMARK_DATA = {:#}", json!({"lastUpdate": 1, "entries": suites}))
}

fn bench(name: &str, value: impl Into<Value>, unit: &str) -> Value {
    json!({"name": name, "value": value.into(), "unit": unit})
}

#[test]
fn a_folder_of_pytest_runs_is_ordered_by_its_commits_and_machines_are_kept_apart() {
    let scratch = Scratch::new();
    scratch.shell("mkdir -p one/Linux two").ok();
    for at in 0..12 {
        scratch.write(&format!("one/Linux/{:04}.json", 20 - at), saved_run(&format!("c{at}"), at, "Zen"));
        scratch.write(&format!("two/{at}.json"), saved_run(&format!("c{at}"), at, if at < 6 { "Zen" } else { "Xeon" }));
    }
    scratch.write("one/Linux/0099.json", saved_run("unversioned", 0, "Zen"));
    let text = scratch.run("history one").ok().out;
    assert_contains(&text, &["c6      t.py::test_a", "+50.0%, worse", "0099.json records no commit"]);
    let text = scratch.run("history two").ok().out;
    assert!(text.contains("The machine changed at c6, to Xeon") && !text.contains("+50"), "{text}");
}

#[test]
fn a_tracker_s_suites_units_and_directions_are_read() {
    let go = |at| {
        let first = bench("Parse", level(at), &format!("ns/op\t {at} MB/s"));
        let all = [first, bench("Parse - ns/op", level(at), "ns/op"), bench("Parse - MB/s", level(at), "MB/s")];
        // Some releases of the action do not store the first.
        json!(all[usize::from(at < 6)..])
    };
    let rescaled =
        |at| if at % 2 == 0 { bench("Parse", level(at), "us") } else { bench("Parse", level(at) / 1e3, "ms") };
    let suites = json!({
        "go": suite("go", go),
        "catch": suite("catch2", |at| json!([rescaled(at)])),
        "jmh": suite("jmh", |at| json!([bench("Parse", level(at), "ops/s")])),
        "own": suite("customBiggerIsBetter", |at| json!([bench("uptime", level(at).to_string(), "s")])),
        "changed": suite("jmh", |at| json!([bench("Parse", level(at), if at < 6 { "ops/s" } else { "s/op" })])),
    });
    let text = Scratch::new().pipe("history /dev/stdin", script(suites)).ok().out;
    let rows = text.lines().filter(|line| line.starts_with("c6"));
    let rows: Vec<_> =
        rows.map(|row| (row.split("  ").filter(|cell| !cell.is_empty()).nth(1), row.ends_with("worse"))).collect();
    let expected = [
        ("go: Parse", true),
        ("go: Parse - MB/s", false),
        ("catch: Parse", true),
        ("jmh: Parse", false),
        ("own: uptime", false),
    ];
    assert_eq!(rows, expected.map(|(name, is_worse)| (Some(name), is_worse)), "{text}");
    assert_contains(&text, &["The newest commit has no figure for: changed: Parse."]);
}

#[test]
fn ancestry_outranks_a_tracker_s_dates_even_with_short_hashes() {
    let scratch = Scratch::repository();
    let mut entries = suite("cargo", |at| json!([bench("parse", level(at), "ns/iter")]));
    for at in 0..12 {
        entries[at]["commit"]["id"] = scratch.write("n", at.to_string()).commit()[..8].into();
        entries[at]["date"] = (100_000 - 1000 * at).into();
    }
    let expected = format!("{}\tparse\t0.5000\n", entries[6]["commit"]["id"].as_str().unwrap());
    scratch.write("data.js", script(json!({"suite": entries})));
    assert_eq!(scratch.run("history data.js --output tsv").ok().out, expected);
}

#[test]
fn other_files_are_refused_as_what_they_are() {
    let scratch = Scratch::new();
    let valued = |value: &str| script(json!({"suite": suite("cargo", |_| json!([bench("parse", value, "ns")]))}));
    for (name, text, cause) in [
        ("h.json", r#"{"results": [{"command": "true", "mean": 0.1}]}"#, "hyperfine"),
        ("a.json", r#"{"commit_hash": "abc", "results": {}, "version": 2}"#, "of asv"),
        ("benchmarks.json", r#"{"version": 2}"#, "of asv"),
        ("other.json", r#"{"name": "x"}"#, "not a result file of wordstorm, pytest-benchmark or"),
        ("empty.json", "", "damaged"),
        ("p.json", r#"{"machine_info": {}, "benchmarks": [{"fullname": "a"}]}"#, "pytest-benchmark is damaged"),
        ("cut.js", &valued("1")[..200], "github-action-benchmark is damaged"),
        ("doubt.js", &valued("1,250"), "at c0, parse has the value \"1,250\""),
    ] {
        scratch.write(name, text).run(&format!("history {name}")).refused(cause);
    }
    scratch.write("data.js", valued("1")).write("run.json", saved_run("c0", 0, "Zen"));
    scratch.run("history data.js run.json").refused("give one kind");
    scratch.shell("mkdir none; wordstorm history none").refused("holds no JSON file");
}
