//! What a gate says of a whole suite in a pull request's summary.

use serde_json::{Value, json};

use crate::command::{Scratch, assert_contains};
use crate::findings::file;

fn check(name: &str, verdict: &str, change: f64) -> Value {
    json!({
        "contender": name, "metric": "wall seconds", "verdict": verdict, "base": 1.0, "head": 1.0 + change,
        "change": change, "change_interval": [change - 0.02, change + 0.02], "pairs": 12,
        "note": (verdict != "pass").then(|| format!("the reason of {name}")),
    })
}

fn with(mut check: Value, key: &str, value: impl Into<Value>) -> Value {
    check[key] = value.into();
    check
}

/// What is in view, and what is folded.
fn summary(verdict: &str, checks: Vec<Value>) -> (String, String) {
    let mut gate = file(&[]);
    gate["gate"] = json!({
        "base": "v1", "head": "v2", "min_effect": 0.05, "tolerance": 0.01, "allow_undecided": false, "verdict": verdict,
        "seconds": 9.0, "checks": checks,
    });
    gate["notices"] = json!(["the sides cannot share a core: both write out.txt"]);
    let text = Scratch::new().write("g.json", gate.to_string()).run("report g.json").ok().out;
    assert!(text.len() < 65_536 && text.ends_with("</details>\n"), "{}", text.len());
    let (open, folded) = text.split_once("<details>").unwrap();
    (open.to_owned(), folded.to_owned())
}

#[test]
fn what_changed_is_in_view_and_the_rest_is_folded() {
    let mut checks: Vec<_> = (0..1400).map(|at| check(&format!("same{at}"), "pass", -0.03)).collect();
    checks.extend((0..100).map(|at| check(&format!("noisy{at}"), "undecided", 0.04)));
    checks.extend((0..15).map(|at| check(&format!("faster{at}"), "pass", -0.1 - 0.01 * f64::from(at))));
    checks.extend(
        (0..5).map(|at| json!({"contender": format!("added{at}"), "metric": "new", "verdict": "pass", "note": "new"})),
    );
    checks.push(with(check("suspect", "undecided", 0.06), "is_probably_worse", true));
    checks.push(with(check("slower", "fail", 0.3), "shared_pairs", 20));
    checks.push(json!({"contender": "broken", "metric": "answer", "verdict": "fail", "note": "the head's is wrong"}));
    let (open, folded) = summary("fail", checks);

    assert_contains(&folded, &["at once on one core, besides ordinary pairs: 1 check. By ordinary pairs alone: 1516."]);
    let rows = open.lines().filter_map(|line| line.strip_prefix("| ")?.split(' ').next());
    let expected = ["contender", "**broken**", "**slower**", "**suspect**", "faster14"];
    assert_eq!(rows.take(5).collect::<Vec<_>>(), expected, "{open}");
    assert_contains(
        &open,
        &[
            "| pairs | on one core |",
            "+28.0% to +32.0% | 12 | 20 |",
            "More checks that are better: 5.",
            "100 checks are undecided",
            "5 benchmarks are new, and pass: added0, added1, added2, added3 and added4.",
            "both write out.txt",
        ],
    );
    assert!(open.lines().count() < 45 && !open.contains("same"), "{open}");
    assert_contains(&folded, &["Other checks: 5 better, 100 undecided, 5 new, 1400 passed", "Lines left out"]);
}

#[test]
fn failures_that_github_has_no_room_for_are_counted_in_view() {
    let checks = (0..1500).map(|at| check(&format!("{}{at}", "<é>".repeat(100)), "fail", 0.3)).collect();
    let (open, folded) = summary("fail", checks);
    let shown = open.matches("| fail |").count();
    assert_contains(&open, &[&format!("**More checks that fail or are probably worse: {}.**", 1500 - shown)]);
    assert!(shown > 20 && !folded.contains("| fail |"));
}

#[test]
fn a_pass_names_the_minimum_effects_that_held() {
    let lenient = || with(check("lenient", "pass", 0.1), "min_effect", 0.2);
    let (open, folded) = summary("pass", vec![lenient()]);
    assert_contains(&open, &["Pass: v2 is not 20.0% "]);
    assert_contains(&folded, &["except where a check has its own"]);
    let (open, folded) = summary("pass", vec![lenient(), check("usual", "pass", 0.0)]);
    assert_contains(&open, &["by any check's minimum effect (5.00% to 20.0%)"]);
    assert_contains(&folded, &["Judged by ordinary pairs", "| min effect |", "| 12 | 20.0% |", "| 12 | 5.00% |"]);
}

#[test]
fn names_stay_text() {
    let (open, _) = summary("fail", vec![check("</details>|@team #12 std::thread::spawn", "fail", 0.3)]);
    assert_contains(&open, &[r"**&lt;/details&gt;\|\@<!-- -->team \#<!-- -->12 std::<!-- -->thread::spawn**"]);
}
