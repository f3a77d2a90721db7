//! `wordstorm report`.

use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};
use serde_json::json;

use crate::command::{Scratch, number};
use crate::load::PACED;
use crate::run::SMALL;

const MARKUP: &str = "<script>document.title='run'</script><img src=x>|*a*";

fn write_paced_results(scratch: &Scratch) {
    scratch.run(&format!("run steady {PACED} --load 2k,8k --threads 2 --repetitions 1 --json paced.json")).ok();
}

/// Makes `plain.json`, whose names and notes look like markup and formulas.
fn with_plain_results() -> Scratch {
    let scratch = Scratch::new();
    scratch.run(&format!("run {SMALL} --threads 1,2 --memory 64KiB --repetitions 2 --json plain.json")).ok();
    let mut plain = scratch.json("plain.json");
    plain["workload"]["description"] = json!(MARKUP);
    plain["results"][0]["algo"] = json!(MARKUP);
    plain["results"][1]["algo"] = json!("=1+1");
    plain["results"][1]["notes"] = json!(["@SUM(A1)\n# heading https://example.org"]);
    scratch.write("plain.json", plain.to_string());
    scratch
}

#[test]
fn names_stay_text_in_every_format() {
    let scratch = with_plain_results();
    scratch.run("report plain.json --html r.html --markdown r.md --csv r.csv").ok();
    let (html, markdown) = (scratch.read("r.html"), scratch.read("r.md"));
    assert!(!html.contains("<script") && !html.contains("<img") && html.contains("Scaling with threads"));
    assert!(
        markdown.contains(r"| &lt;script&gt;document.title='run'&lt;/script&gt;&lt;img src=x&gt;\|\*a\* | sharded |")
    );
    assert!(markdown.contains(r"\@SUM(A1)\\u000a\# heading https\://example.org"), "{markdown}");
    let rows: Vec<_> =
        csv::Reader::from_path(scratch.path("r.csv")).unwrap().into_records().map(Result::unwrap).collect();
    assert_eq!((&rows[0][1], &rows[1][1]), (MARKUP, "'=1+1"));
    assert!(rows[1].iter().next_back().unwrap().starts_with("'@SUM"));
    assert_eq!(rows[0][5].parse(), Ok(number(&scratch.results("plain.json")[0]["tweets_per_second"])));
}

#[test]
fn histograms_are_exported_whole() {
    use base64::prelude::*;

    let scratch = Scratch::new();
    write_paced_results(&scratch);
    scratch.run("report paced.json --hlog r.hlog --hgrm r.hgrm").ok();
    let (log, mut counts) = (scratch.read("r.hlog"), std::collections::BTreeMap::<String, u64>::new());
    for entry in IntervalLogIterator::new(log.as_bytes()) {
        let LogEntry::Interval(interval) = entry.unwrap() else { continue };
        let bytes = BASE64_STANDARD.decode(interval.encoded_histogram()).unwrap();
        let histogram =
            hdrhistogram::serialization::Deserializer::new().deserialize::<u64, _>(&mut &bytes[..]).unwrap();
        *counts.entry(interval.tag().unwrap().to_string()).or_default() += histogram.len();
    }
    assert_eq!(
        counts.keys().collect::<Vec<_>>(),
        ["1-segtree-sharded-x2-load-2.00k", "2-segtree-sharded-x2-load-8.00k"]
    );
    // An interval holds what was finished in it, which may have been due in the warm-up.
    assert!(
        counts.values().zip([2000, 8000]).all(|(&count, load)| (load * 4 / 10..=load / 2).contains(&count)),
        "{counts:?}"
    );
    assert!(scratch.read("r.hgrm").contains("Total count    =          800]"));
    assert!(scratch.read("r.2-segtree-sharded-x2-load-8.00k.hgrm").contains(" 1.000000000000       3200\n"));
}

#[test]
fn a_report_gives_a_chosen_threshold_and_says_when_workloads_differ() {
    let scratch = Scratch::new();
    for name in ["a", "b"] {
        scratch.write(&format!("{name}.tsv"), "1\tx x x y\n2\tx y\n");
        scratch.run(&format!("run --input {name}.tsv --algo panes --repetitions 1 --json {name}.json")).ok();
    }
    let (one, both) = (scratch.run("report a.json").ok().out, scratch.run("report a.json b.json").ok().out);
    assert!(one.contains("threshold=") && !one.contains("differ"), "{one}");
    assert!(both.contains("workloads differ in input."), "{both}");
}

#[test]
fn a_newer_or_damaged_result_file_is_refused() {
    let scratch = Scratch::new();
    scratch.run(&format!("run {SMALL} --repetitions 1 --json r.json")).ok();
    let good = scratch.read("r.json");
    for (text, cause) in [
        (good.replace("\"format\": 1", "\"format\": 2"), "reads results of format 1, not 2: upgrade it"),
        // A cut inside a number would give another message, so it is made at a key.
        (good[..good.find("\"samples\"").unwrap()].to_owned(), "or it is damaged: EOF"),
        (good.replace("HISTF", "XISTF"), "a histogram is damaged"),
        (good.replace("\"samples\"", "\"simples\""), "missing field `samples`"),
        ("[]".to_owned(), "bad.json:1: this is not a result file"),
    ] {
        scratch.write("bad.json", text).run("report bad.json --html r.html").refused(cause);
        scratch.run("run bad.json").refused(cause);
    }
    scratch.run("report r.json --html r.json").refused("name another");
    assert!(!scratch.path("r.html").exists() && scratch.read("r.json") == good);
}

#[test]
fn every_published_result_file_can_be_reported() {
    let texts = crate::files_under("results").into_iter().map(|path| std::fs::read_to_string(path).unwrap());
    let results: Vec<_> = texts.filter(|text| text.contains("\"samples\"")).collect();
    assert!(!results.is_empty());
    for text in results {
        assert!(Scratch::new().write("r.json", text).run("report r.json --html r.html").ok().out.is_empty());
    }
}

/// Loads the report in frames of two widths, and writes down what it finds in each.
const PROBE: &str = r#"<iframe src="r.html" width="360"></iframe><iframe src="r.html" width="1300"></iframe><pre></pre>
<script>onload = () => document.querySelector("pre").textContent = JSON.stringify([frames[0], frames[1]].map(frame => {
  const all = selector => [...frame.document.querySelectorAll(selector)], root = frame.document.documentElement;
  return {
    overflows: root.scrollWidth > root.clientWidth,
    columns: new Set(all("figure").map(figure => figure.offsetLeft)).size,
    charts: all("figure").filter(figure => figure.querySelector("svg").getBoundingClientRect().height > 150).length,
    foreign: all("script, img, link, a").length + frame.performance.getEntriesByType("resource").length,
    named: all("td").some(cell => cell.textContent.startsWith("\x3cscript>")),
    opening: all('#findings p').length > 0,
  };
}))</script>"#;

#[test]
#[ignore = "needs Chromium"]
fn the_page_fits_wide_and_narrow_screens_in_a_browser() {
    let scratch = with_plain_results();
    write_paced_results(&scratch);
    scratch.write("probe.html", PROBE).run("report paced.json plain.json --html r.html").ok();
    let mut chromium = std::process::Command::new(std::env::var("CHROMIUM").unwrap_or("chromium".to_owned()));
    chromium.args(crate::command::chromium_flags()).args(["--allow-file-access-from-files", "--dump-dom"]);
    chromium.arg(format!("--user-data-dir={}", scratch.path("profile").display())).arg(scratch.path("probe.html"));
    let page = String::from_utf8(chromium.output().unwrap().stdout).unwrap();
    let found = page.split_once("<pre>").unwrap().1.split_once("</pre>").unwrap().0;
    let expected = |columns| json!({ "overflows": false, "columns": columns, "charts": 8, "foreign": 0, "named": true, "opening": true });
    assert_eq!(serde_json::from_str::<serde_json::Value>(found).unwrap(), json!([expected(1), expected(2)]));
}
