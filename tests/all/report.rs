//! `wordstorm report`.

use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};
use itertools::Itertools;
use serde_json::json;

use crate::command::{Scratch, assert_contains, number};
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
    let html = scratch.read("r.html");
    let markdown = scratch.read("r.md");
    assert!(!html.contains("<script") && !html.contains("<img") && html.contains("Throughput by threads"));
    assert!(
        markdown.contains(r"| &lt;script&gt;document.title='run'&lt;/script&gt;&lt;img src=x&gt;\|\*a\* | sharded |")
    );
    assert!(markdown.contains(r"\@<!-- -->SUM(A1)\\u000a\# heading https\://example.org"), "{markdown}");
    let rows: Vec<_> =
        csv::Reader::from_path(scratch.path("r.csv")).unwrap().into_records().map(Result::unwrap).collect();
    assert_eq!((&rows[0][1], &rows[1][1]), (MARKUP, "'=1+1"));
    assert!(scratch.column("r.csv", "notes")[1].starts_with("'@SUM"));
    assert_eq!(rows[0][5].parse(), Ok(number(&scratch.results("plain.json")[0]["tweets_per_second"])));
}

#[test]
fn histograms_are_exported_whole() {
    use base64::prelude::*;

    let scratch = Scratch::new();
    write_paced_results(&scratch);
    scratch.run("report paced.json --hlog r.hlog --hgrm r.hgrm").ok();
    let log = scratch.read("r.hlog");
    let mut counts = std::collections::BTreeMap::<String, u64>::new();
    for entry in IntervalLogIterator::new(log.as_bytes()) {
        let LogEntry::Interval(interval) = entry.unwrap() else { continue };
        let bytes = BASE64_STANDARD.decode(interval.encoded_histogram()).unwrap();
        let histogram =
            hdrhistogram::serialization::Deserializer::new().deserialize::<u64, _>(&mut &bytes[..]).unwrap();
        *counts.entry(interval.tag().map_or(String::new(), |tag| tag.to_string())).or_default() += histogram.len();
    }
    assert_eq!(counts.keys().collect::<Vec<_>>(), ["", "2-segtree-sharded-x2-load-8.00k"]);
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
    let one = scratch.run("report a.json").ok().out;
    let both = scratch.run("report a.json b.json").ok().out;
    assert!(one.contains("threshold=") && !one.contains("differ"), "{one}");
    assert!(both.contains("workloads differ in input."), "{both}");
}

#[test]
fn a_newer_or_damaged_result_file_is_refused() {
    let scratch = Scratch::new();
    scratch.run(&format!("run {SMALL} --repetitions 1 --json r.json")).ok();
    let good = scratch.read("r.json");
    for (text, cause) in [
        (good.replace("\"format\": 2", "\"format\": 3"), "reads results of format 1 and 2, not 3: upgrade it"),
        // A cut inside a number would give another message, so it is made at a key.
        (good[..good.find("\"samples\"").unwrap()].to_owned(), "or it is damaged: EOF"),
        (good.replace("HISTF", "XISTF"), "a histogram is damaged"),
        (good.replace("\"samples\"", "\"simples\""), "missing field `samples`"),
        ("[]".to_owned(), "bad.json: this is not a result file"),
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

const SWEEP: &str = "--algo cms,space-saving,filter-track --zipf 1.2,0.8,1.4,1.0 --memory 256KiB,64KiB,128KiB";

#[test]
fn a_sweep_shows_every_case_in_every_chart_and_export() {
    let scratch = Scratch::new();
    let exports = "--html r.html --csv r.csv --samples s.csv --svg charts";
    scratch.run(&format!("run {SMALL} {SWEEP} --engine sharded --threads 1 --repetitions 2 {exports}")).ok();
    let page = scratch.read("r.html");
    let chart =
        |title: &str| page.split("<figure").find(|figure| figure.contains(&format!(">{title}</h2>"))).expect(title);
    for (title, panels) in [("F1 by Zipf exponent", 3), ("F1 against memory", 4), ("Speed against memory", 4)] {
        let figure = chart(title).split_once("</figure>").unwrap().0;
        let counts = ["<svg", r#"class="point""#, "<tr><td"].map(|part| figure.matches(part).count());
        // Each panel is drawn for a narrow screen and for a wide one.
        assert_eq!(counts, [2 * panels, 2 * 36, 36], "{title}");
    }
    let ticks = [">0.8<", ">1.0<", ">1.2<", ">1.4<", ">memory=128KiB<", ">memory=256KiB<"];
    assert!(ticks.map(|tick| chart("F1 by Zipf exponent").find(tick).expect(tick)).is_sorted());

    let files = std::fs::read_dir(scratch.path("charts")).unwrap().map(|file| file.unwrap().path()).collect_vec();
    assert_eq!(2 * files.len(), page.matches("<svg").count());
    assert!(files.iter().all(|file| std::fs::read_to_string(file).unwrap().starts_with("<svg xmlns=")));

    let columns =
        ["algo", "zipf", "memory", "tweets_per_second_low", "f1_high"].map(|name| scratch.column("r.csv", name));
    let scored = (0..columns[0].len()).filter(|&row| !columns[4][row].is_empty() && !columns[3][row].is_empty());
    assert_eq!(scored.map(|row| [0, 1, 2].map(|column| &columns[column][row])).unique().count(), 36);
    let [algos, trials, rates] = ["algo", "trial", "tweets_per_second"].map(|name| scratch.column("s.csv", name));
    assert_eq!(algos.iter().zip(&trials).filter(|(algo, trial)| *algo == "cms" && *trial == "2").count(), 12);
    let mean = (rates[0].parse::<f64>().unwrap() * rates[1].parse::<f64>().unwrap()).sqrt();
    assert!((mean / scratch.column("r.csv", "tweets_per_second")[0].parse::<f64>().unwrap() - 1.0).abs() < 1e-9);
}

#[test]
fn a_terminal_gets_tables_that_fit_and_each_warning_once() {
    let scratch = Scratch::new();
    let done = scratch
        .shell(&format!(
            "COLUMNS=72 wordstorm compare --tweets 4k --vocabulary 50k --threshold 2 {SWEEP} --seeds 2 --html r.html"
        ))
        .ok();
    let rows = done.out.lines().filter(|line| line.contains("  ")).collect_vec();
    assert!(rows.len() > 72 && rows.iter().all(|row| row.chars().count() <= 72), "{}", done.out);
    assert_contains(&done.out, &["state memory", "tweets/s", "F1", "count error"]);
    let warnings =
        done.out.lines().chain(done.err.lines()).filter_map(|line| line.split_once(": ")).map(|(_, text)| text);
    let warnings = warnings.filter(|text| text.contains(": raise --")).collect_vec();
    assert!(!warnings.is_empty() && warnings.iter().all_unique(), "{warnings:#?}");
    let page = scratch.read("r.html").replace("<span>", "").replace("</span>", "");
    warnings.iter().for_each(|warning| assert!(page.contains(warning), "{warning}"));
}
