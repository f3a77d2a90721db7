//! The report's page in Chromium: on a wide screen, on a phone, in the dark, and in print.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::command::{BINARY, Scratch, assert_contains};
use crate::findings::{case, file, published};
use crate::run::SMALL;

/// The width of A4 paper within the page's margins.
const PAPER: u32 = 703;
const VIEWS: [(u32, &str, &str); 4] =
    [(1280, "screen", "light"), (375, "screen", "light"), (1280, "screen", "dark"), (PAPER, "print", "dark")];

/// Checks each page in each view, and gives the pages' texts.
fn look_at<const N: usize>(scratch: &Scratch, pages: [&str; N]) -> [String; N] {
    let mut texts = pages.map(|_| String::new());
    for (width, media, scheme) in VIEWS {
        let browser = Browser::start(width);
        browser.emulate(media, scheme);
        for (page, text) in pages.iter().zip(&mut texts) {
            browser.visit(&format!("file://{}.html", scratch.path(page).display()));
            let found = browser
                .script_with(include_str!("page.js"), json!([width, if media == "print" { "light" } else { scheme }]));
            assert_eq!(found["faults"], json!([]), "{page} at {width} pixels, {media}, {scheme}");
            assert!(found["charts"].as_u64().unwrap() > 0, "{page}");
            *text = found["text"].as_str().unwrap().to_owned();
        }
    }
    texts
}

fn report(scratch: &Scratch, page: &str, files: &[Value]) {
    let names: Vec<_> = (0..files.len()).map(|number| format!("{page}-{number}.json")).collect();
    names.iter().zip(files).for_each(|(name, file)| _ = scratch.write(name, file.to_string()));
    scratch.run(&format!("report {} --html {page}.html", names.join(" "))).ok();
}

#[test]
#[ignore = "needs Chromium"]
fn every_kind_of_experiment_can_be_read_in_every_view() {
    let scratch = Scratch::new();
    for (page, name) in [("run", "default"), ("compare", "accuracy"), ("load", "sustained"), ("capacity", "capacity")] {
        report(&scratch, page, &[published(&format!("results/{name}.json"))]);
    }
    let versions = [3e6, 2e6, 2.5e6]
        .map(|rate| file(&[case("a", json!({}), rate, 0.05, 1.0), case("b", json!({}), 1e6, 0.3, 0.9)]));
    report(&scratch, "changes", &versions);
    scratch.run(&format!("gate {SMALL} --max-time 1s --base {BINARY} --html gate.html"));
    scratch.run("bench --param n=1,2,4 --repetitions 6 --html bench.html echo·{n} printf·{n}").ok();
    let rows: String = (0..60).map(|at| format!("{:040x},{}\n", at * 7919, 100 + at % 3 + 30 * (at / 40))).collect();
    scratch.write("h.csv", format!("commit,time\n{rows}")).run("history h.csv --html history.html").ok();

    let pages = ["run", "compare", "load", "capacity", "changes", "gate", "bench", "history"];
    let expected = [
        "tweets/s",
        "target: 0.99",
        "p99 latency by load",
        "tweets/s that hold",
        "History of throughput",
        "--min-effect",
        "Wall time by n",
        "1 change",
    ];
    look_at(&scratch, pages).iter().zip(expected).for_each(|(text, words)| assert_contains(text, &[words]));
}

#[test]
#[ignore = "needs Chromium"]
#[cfg(feature = "topology")]
fn each_job_has_its_own_words_and_units() {
    let scratch = Scratch::new();
    for (page, name) in [("pattern", "patterns/q8"), ("crash", "crash"), ("trends", "trends")] {
        report(&scratch, page, &[published(&format!("results/{name}.json"))]);
    }
    let [pattern, crash, trends] = look_at(&scratch, ["pattern", "crash", "trends"]);
    assert_contains(&pattern, &["events/s", "matches"]);
    assert_contains(&crash, &["tuples/s", "lost", "duplicated"]);
    assert_contains(&trends, &["posts/s", "holds 100 requests/s", "when each request was due"]);
    assert!([pattern, crash, trends].iter().all(|text| !text.contains("tweets/s") && !text.contains("each tweet")));
}

#[test]
#[ignore = "needs Chromium"]
fn a_spoilt_page_fails_these_checks() {
    let scratch = Scratch::new();
    let browser = Browser::start(375);
    report(&scratch, "good", &[published("results/default.json")]);
    for (style, fault) in [
        ("h1 { width: 900px }", "wider than the screen"),
        ("svg text { font-size: 30px }", "is cut"),
        ("svg text { font-size: 30px }", "runs into"),
        (".c1 { color: #eee }", "has vanished"),
        ("td { min-width: 900px !important }", "a table is cut"),
    ] {
        scratch.write("bad.html", scratch.read("good.html").replace("</style>", &format!("{style}</style>")));
        browser.visit(&format!("file://{}", scratch.path("bad.html").display()));
        assert_contains(
            &browser.script_with(include_str!("page.js"), json!([375, "light"]))["faults"].to_string(),
            &[fault],
        );
    }
}

#[test]
#[ignore = "needs Chromium"]
fn hostile_and_very_long_names_stay_text_and_hide_nothing() {
    let scratch = Scratch::new();
    let names =
        ["</text></svg><script>alert(1)</script><img src=x>", "abc\u{202e}def", &"W".repeat(5000), &"速度 ".repeat(90)];
    let of_setting = |params: &dyn Fn(usize) -> Value| {
        let cases = (0..8).map(|place| {
            case(names[place % 4], params(place), 1.11e6 * (place + 1) as f64, 0.01, [1.0, 0.98][place % 2])
        });
        let mut results = file(&cases.collect::<Vec<_>>());
        (results["workload"]["description"], results["results"][0]["notes"]) = (json!(names[0]), json!(names));
        results
    };
    report(&scratch, "rows", &[of_setting(&|_| json!({}))]);
    report(&scratch, "lines", &[of_setting(&|place| json!({ names[2]: names[2 + place / 4] }))]);
    for text in look_at(&scratch, ["rows", "lines"]) {
        assert_contains(&text, &[names[0], r"abc\u202edef", "3.33M", "8.88M"]);
        assert!(!text.contains('\u{202e}'));
    }
}
