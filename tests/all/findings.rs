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
    let names = &["a.json", "b.json", "c.json", "d.json", "e.json"][..files.len()];
    names.iter().zip(files).for_each(|(name, file)| _ = scratch.write(name, file.to_string()));
    scratch.run(&format!("report {}", names.join(" "))).ok().out.split_once("\n|").unwrap().0.to_owned()
}

/// It follows the title and the lines that say what was asked.
fn first_finding(opening: &str) -> &str {
    opening
        .lines()
        .find(|line| !line.is_empty() && !line.starts_with(['#', '>']))
        .unwrap()
        .trim_start_matches(['✗', '?', '✓', ' '])
}

fn of_rates(rates: &[f64], spread: f64) -> Value {
    let cases = ('a'..).zip(rates).map(|(name, rate)| case(&name.to_string(), json!({}), *rate, spread, 1.0));
    file(&cases.collect::<Vec<_>>())
}

/// The text of a page's findings that shows without a click.
fn unfolded_findings(scratch: &Scratch, files: &str) -> String {
    let page = scratch.run(&format!("report {files} --html /dev/stdout")).ok().out;
    let findings = page.split_once(r#"<section id="findings""#).unwrap().1.split_once("</section>").unwrap().0;
    findings.split("<details").next().unwrap().to_owned()
}

#[test]
fn the_fastest_is_named_only_if_the_intervals_part_on_the_same_input() {
    let pair = |spread, [first, second]: [Value; 2]| {
        opening(&[file(&[case("slow", first, 1e6, spread, 1.0), case("quick", second, 1.2e6, spread, 1.0)])])
    };
    assert_contains(&pair(0.01, [json!({}), json!({})]), &["fastest exact answer is from quick/", "of state memory"]);
    let overlapping = pair(0.2, [json!({}), json!({})]);
    assert!(!overlapping.contains("fastest") && overlapping.contains("lead over slow/"), "{overlapping}");
    let apart = pair(0.01, [json!({ "zipf": 1 }), json!({ "zipf": 2 })]);
    assert!(!apart.contains("fastest") && apart.matches("gives the exact answer").count() == 2, "{apart}");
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
    assert_contains(&text, &["Fault: Crash UNIQ 0, at 50"]);
    let first = first_finding(&text);
    assert!(
        first.starts_with("at-most-once/timely lost ") && first.contains("k tuples") && !text.contains("fastest"),
        "{text}"
    );
}

#[test]
fn two_files_give_each_change_and_warn_of_another_machine() {
    let before = of_rates(&[2e6, 1e6], 0.02);
    let mut after = of_rates(&[1.5e6, 1.005e6], 0.02);
    let text = opening(&[before.clone(), after.clone()]);
    assert_contains(
        &text,
        &["From a.json to b.json, 1 figure got worse in 1 of 2 cases.\n\n\
           ✗ a/sharded ×1 is worse: tweets/s went from 2.00M to 1.50M, -25.0% (-26.5% to -23.5%).\n\n\
           No change shows in 1 other case."],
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

/// Each check is its metric, its verdict and its change.
pub fn gate_file(verdict: &str, checks: &[(&str, &str, f64)]) -> Value {
    let check = |&(metric, verdict, change): &(&str, &str, f64)| {
        json!({
            "contender": "parse", "metric": metric, "verdict": verdict, "base": 1.0, "head": 1.0 + change,
            "change": change, "change_interval": [change - 0.02, change + 0.02], "pairs": 12,
        })
    };
    let mut gate = file(&[]);
    gate["gate"] = json!({
        "base": "v1", "head": "v2", "min_effect": 0.05, "tolerance": 0.01, "allow_undecided": false, "verdict": verdict,
        "seconds": 9.0, "checks": checks.iter().map(check).collect::<Vec<_>>(),
    });
    gate
}

#[test]
fn a_gate_opens_with_its_verdict_its_size_and_its_rules() {
    let scratch = Scratch::new();
    let gate = gate_file("fail", &[("CPU seconds", "pass", 0.0), ("wall seconds", "fail", 0.3)]);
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

#[test]
fn a_verdict_names_what_decided_it_and_has_a_look_of_its_own() {
    let scratch = Scratch::new();
    let findings = |verdict, checks: &[_]| {
        unfolded_findings(scratch.write("g.json", gate_file(verdict, checks).to_string()), "g.json")
    };
    let faster = findings("pass", &[("wall seconds", "pass", -0.93), ("resident memory bytes", "pass", 0.02)]);
    assert!(
        faster.starts_with(r#" class="good""#) && faster.contains("-93.0%") && !faster.contains("memory"),
        "{faster}"
    );
    let twice = findings("fail", &[("wall seconds", "fail", 0.3), ("CPU seconds", "fail", 0.2)]);
    assert_contains(twice.lines().nth(1).unwrap(), &[r#"class="bad""#, "+30.0%", "+20.0%"]);
    assert!(findings("undecided", &[("wall seconds", "undecided", 0.04)]).starts_with(r#" class="open""#));
}

#[test]
fn no_regression_is_folded_away_or_follows_what_did_not_change() {
    let scratch = Scratch::new();
    let after: Vec<_> = (0..26).map(|place| if place < 9 { 1e6 } else { 5e5 }).collect();
    scratch.write("a.json", of_rates(&[1e6; 26], 0.02).to_string());
    scratch.write("b.json", of_rates(&after, 0.02).to_string());
    let findings = unfolded_findings(&scratch, "a.json b.json");
    assert_eq!(findings.matches(" is worse: ").count(), 17);
    assert!(findings.trim_end().ends_with("No change shows in 9 other cases.</p>"), "{findings}");
}

#[test]
fn a_change_that_a_gate_would_pass_is_not_called_worse() {
    let text = opening(&[of_rates(&[1e6], 0.001), of_rates(&[0.98e6], 0.001)]);
    assert!(first_finding(&text).contains("no change shows") && !text.contains("worse"), "{text}");
}

#[test]
fn several_files_open_with_their_step_or_their_drift() {
    let files = |rates: [f64; 5], are_commits: bool| {
        let at = |(place, rate): (u64, f64)| {
            let mut file = of_rates(&[rate], 0.05);
            if are_commits {
                file["measured"] =
                    json!({ "commit": format!("v{place}"), "modified": false, "time": place, "depth": place });
            }
            file
        };
        (1..).zip(rates).map(at).collect::<Vec<_>>()
    };
    let step = opening(&files([2e6, 2e6, 1e6, 1e6, 1e6], true));
    assert_eq!(first_finding(&step), "At v3, tweets/s went from 2.00M to 1.00M (-50.0%, worse).");
    let drift = opening(&files([2e6, 1.6e6, 1.3e6, 1.01e6, 1e6], false));
    assert!(first_finding(&drift).contains("got worse") && drift.contains("worse since a.json"), "{drift}");
}

#[test]
fn a_crash_and_files_with_nothing_in_common_are_said_first() {
    let before = of_rates(&[1e6], 0.02);
    let mut after = before.clone();
    after["results"][0]["status"] = json!("crashed");
    assert_eq!(first_finding(&opening(&[before.clone(), after])), "a/sharded ×1 went from 'ok' to 'crashed'.");
    let other = file(&[case("other", json!({}), 1e6, 0.02, 1.0)]);
    assert!(first_finding(&opening(&[before, other])).starts_with("These files have no case in common"));
}

#[test]
#[cfg(feature = "topology")]
fn two_runs_with_a_fault_are_compared_by_what_they_lost() {
    let before = published("results/crash.json");
    let mut after = before.clone();
    after["results"][2]["details"]["lost"] = json!(70);
    assert_contains(&opening(&[before, after]), &["exactly-once/timely is worse: lost went from 0 to 70"]);
}

#[test]
fn an_engine_that_answers_another_question_is_not_ranked() {
    let text = opening(&[published("results/patterns/q7.json")]);
    assert_contains(&text, &["PATTERN V v", "pattern/count ×2 answers another question"]);
    assert!(!first_finding(&text).contains("count") && !text.contains("Caveats"), "{text}");
}

#[test]
#[cfg(feature = "trends")]
fn a_route_that_does_not_hold_comes_first() {
    let mut results = published("results/trends.json");
    let load = &mut results["results"][12]["load"];
    load["holds"] = json!(false);
    load["fault"] = json!("the backlog grows");
    let findings = unfolded_findings(Scratch::new().write("t.json", results.to_string()), "t.json");
    assert!(findings.starts_with(r#" class="bad""#) && findings.contains("flocking/comments?req=TOPIC does not hold"));
}

#[test]
fn each_part_of_a_split_table_has_the_size_and_no_poor_sketch_is_on_the_front() {
    let scratch = Scratch::new();
    scratch.write("r.json", published("results/accuracy.json").to_string());
    let page = scratch.run("report r.json --html /dev/stdout").ok().out;
    let results = page.split_once(">Results</h2>").unwrap().1.split_once("<h2>").unwrap().0;
    let heads: Vec<_> = results.lines().filter(|line| line.starts_with("<thead>")).collect();
    assert!(heads.len() > 1 && heads.iter().all(|head| head.contains(">budget<")), "{heads:?}");
    let on_front: Vec<_> = page.split("<title>").filter(|hover| hover.contains("\non the front")).collect();
    let is_poor = |hover: &str| hover.split_once("F1: 0.").is_some_and(|(_, digits)| !digits.starts_with("99"));
    assert!(!on_front.is_empty() && !on_front.iter().any(|hover| is_poor(hover.split("</title>").next().unwrap())));
}

#[test]
fn a_later_file_hides_neither_a_failed_gate_nor_a_case_that_it_lacks() {
    let gate = |verdict, change| {
        let mut gate = gate_file(verdict, &[("wall seconds", verdict, change)]);
        gate["results"] = of_rates(&[1e6], 0.02)["results"].take();
        gate
    };
    let text = opening(&[gate("fail", 0.3), gate("pass", 0.0)]);
    assert!(first_finding(&text).starts_with("a.json: Fail: "), "{text}");
    let text = opening(&[of_rates(&[1e6, 1e6], 0.02), of_rates(&[1e6], 0.02)]);
    assert_eq!(first_finding(&text), "b.json does not have b/sharded ×1, so that is not compared.");
}
