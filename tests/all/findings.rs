//! What a report opens with, on result files whose figures are chosen.

use serde_json::{Value, json};

use crate::command::{Scratch, assert_contains};

pub fn published(name: &str) -> Value {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// A case with four trials, whose interval reaches `spread` of its rate to each side. An F1 under 1 makes it a sketch.
pub fn case(algo: &str, params: Value, rate: f64, spread: f64, f1: f64) -> Value {
    let mut case = published("tests/stored/v1/result.json")["results"][0].take();
    let trial = |share: f64| {
        let mut sample = case["samples"][0].clone();
        (sample["tweets"], sample["seconds"]) = (json!((rate * (1.0 + share * spread)) as u64), json!(1.0));
        sample
    };
    let own = json!({
        "algo": algo, "params": params, "exact": f1 == 1.0, "f1": f1, "precision": f1, "recall": f1,
        "tweets_per_second": rate, "tweets_per_second_interval": [rate * (1.0 - spread), rate * (1.0 + spread)],
        "samples": ([-0.5, 0.5, -0.5, 0.5].map(trial)),
    });
    case.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
    case
}

pub fn file(cases: &[Value]) -> Value {
    let mut file = published("tests/stored/v1/result.json");
    file["results"] = cases.into();
    file
}

/// The report on these files, in Markdown, up to its first table.
fn opening(files: &[Value]) -> String {
    let scratch = Scratch::new();
    let names = &["a.json", "b.json"][..files.len()];
    names.iter().zip(files).for_each(|(name, file)| _ = scratch.write(name, file.to_string()));
    scratch.run(&format!("report {}", names.join(" "))).ok().out.split_once("\n|").unwrap().0.to_owned()
}

#[test]
fn the_fastest_is_named_only_if_the_intervals_part_on_the_same_input() {
    let pair = |spread, [first, second]: [Value; 2]| {
        opening(&[file(&[case("slow", first, 1e6, spread, 1.0), case("quick", second, 1.2e6, spread, 1.0)])])
    };
    assert_contains(&pair(0.01, [json!({}), json!({})]), &["fastest exact answer is from quick/", "of state memory"]);
    let overlapping = pair(0.2, [json!({}), json!({})]);
    assert!(!overlapping.contains("fastest") && overlapping.contains("lead over slow/"), "{overlapping}");
    for text in
        [pair(0.01, [json!({ "zipf": 1 }), json!({ "zipf": 2 })]), opening(&[published("results/one-word.json")])]
    {
        assert!(!text.contains("fastest") && text.matches("gives the exact answer").count() == 2, "{text}");
    }
}

#[test]
fn a_sliver_of_accuracy_does_not_make_a_slow_sketch_the_best() {
    let sketches = [("slow", 1e5, 0.9751), ("quick", 1.2e6, 0.975), ("careless", 9e6, 0.9)];
    let text = opening(&[file(&sketches.map(|(algo, rate, f1)| case(algo, json!({}), rate, 0.01, f1)))]);
    assert_contains(&text, &["The best approximation is from quick/"]);
}

#[test]
#[cfg(feature = "topology")]
fn a_crash_is_told_by_what_it_lost() {
    let text = opening(&[published("results/crash.json")]);
    let first = text.lines().nth(2).unwrap();
    assert!(
        first.starts_with("at-most-once/timely lost ") && first.contains("k tuples") && !text.contains("fastest"),
        "{text}"
    );
}

#[test]
fn two_files_give_each_change_and_warn_of_another_machine() {
    let of_rates =
        |rates: [f64; 2]| file(&[case("a", json!({}), rates[0], 0.02, 1.0), case("b", json!({}), rates[1], 0.02, 1.0)]);
    let before = of_rates([2e6, 1e6]);
    let mut after = of_rates([1.5e6, 1.005e6]);
    let text = opening(&[before.clone(), after.clone()]);
    assert_contains(
        &text,
        &[
            "From a.json to b.json, throughput got worse in 1 and better in 0 of 2 cases.",
            "went from 2.00M to 1.50M, -25.0% (-26.5% to -23.5%): worse.",
            "went from 1.00M to 1.00M, +0.5% (-1.5% to +2.5%): no change shows.",
            "b.json: The fastest exact answer is from a/sharded ×1: 1.50M tweets/s",
        ],
    );
    assert!(!text.contains("a.json:") && !text.contains("different"), "{text}");
    after["machine"]["cpu"] = json!("Another CPU");
    assert_contains(&opening(&[before, after]), &["are from different machines", "Another CPU"]);
}

#[test]
fn a_comparison_hides_nothing_of_a_load_beside_it() {
    let scratch = Scratch::new();
    scratch.write("load.json", published("tests/stored/v1/load.json").to_string());
    let text = scratch
        .write("compare.json", published("results/sketches.json").to_string())
        .run("report load.json compare.json")
        .ok()
        .out;
    assert_contains(
        &text,
        &["load.json: segtree/sharded ×1 holds 1.00k tweets/s", "| peak backlog |", "compare.json: Advice", "| F1 |"],
    );
}

#[test]
fn a_gate_opens_with_its_verdict_its_size_and_its_rules() {
    let scratch = Scratch::new();
    let mut gate = file(&[]);
    let check = |metric: &str, verdict: &str, change: f64| {
        json!({
            "contender": "parse", "metric": metric, "verdict": verdict, "base": 1.0, "head": 1.0 + change,
            "change": change, "change_interval": [change - 0.02, change + 0.02], "pairs": 12,
        })
    };
    gate["gate"] = json!({
        "base": "v1", "head": "v2", "min_effect": 0.05, "tolerance": 0.01, "allow_undecided": false, "verdict": "fail",
        "seconds": 9.0, "checks": [check("CPU seconds", "pass", 0.0), check("wall seconds", "fail", 0.3)],
    });
    scratch.write("g.json", gate.to_string()).run("report g.json --markdown g.md --html g.html").ok();
    let text = scratch.read("g.md");
    assert_eq!(
        text.lines().nth(2).unwrap(),
        "Fail: v2 is worse than v1. The change in wall seconds of parse is +30.0% (+28.0% to +32.0%)."
    );
    assert_contains(
        &text,
        &[
            "a pass needs only its own. --min-effect is 5",
            "| parse | CPU seconds | pass |",
            "| **parse** | wall seconds | fail |",
        ],
    );
    assert_eq!(scratch.read("g.html").matches(r#"<tr class="failing">"#).count(), 1);
}

#[test]
fn memory_that_was_not_measured_is_not_shown_as_none() {
    let mut unmeasured = case("outside", json!({}), 1e6, 0.01, 1.0);
    unmeasured["memory_bytes"] = json!(0);
    let scratch = Scratch::new();
    scratch.write("r.json", file(&[unmeasured, case("inside", json!({}), 1e5, 0.01, 1.0)]).to_string());
    let page = scratch.run("report r.json --html /dev/stdout").ok().out;
    assert!(page.contains("61.6 KiB") && !page.contains(" 0 B") && !page.contains(">0 B"));
}
