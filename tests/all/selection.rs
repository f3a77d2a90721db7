//! Filters, groups, weights, phrases and several rules at once, against a plain count.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};

use itertools::Itertools;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::command::{Scratch, assert_contains};
use crate::engines::counting_engines;

pub struct Event {
    time: i64,
    host: &'static str,
    status: u64,
    bytes: u64,
    path: &'static str,
    words: Vec<&'static str>,
}

impl Event {
    pub fn line(&self) -> String {
        let Self { time, host, status, bytes, path, words } = self;
        let host = Some(host).filter(|host| !host.is_empty());
        let message = words.join(", ").to_uppercase();
        let http = json!({"status": status, "path": path});
        format!("{}\n", json!({"time": time, "host": host, "http": http, "bytes": bytes, "message": message}))
    }
}

pub fn events(seed: u64, count: usize, disorder: i64) -> Vec<Event> {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut now = 1_700_000_000;
    let words = ["the", "disk", "full", "été", "#tag", "a_word_too_long_to_pack", "retry"];
    let event = |_| {
        now += [1, 25][usize::from(random.random_ratio(1, 40))] * i64::from(random.random_ratio(1, 12));
        Event {
            time: now - random.random_range(0..=disorder),
            host: ["web-1", "web-2", "Db\t1", ""].choose(&mut random).unwrap(),
            status: *[200, 200, 404, 500, 503].choose(&mut random).unwrap(),
            bytes: *[0, 1, 70_000, 3_000_000, 900_000_000_000].choose(&mut random).unwrap(),
            path: ["/", "/api/a", "/api/b"].choose(&mut random).unwrap(),
            words: (0..random.random_range(0..5)).map(|_| *words.choose(&mut random).unwrap()).collect(),
        }
    };
    (0..count).map(event).collect()
}

/// A rule's keys, and the same in code: the group, the words and the weight that it gives an event.
struct PlainRule {
    keys: &'static str,
    threshold: u64,
    window: i64,
    tick: i64,
    count: fn(&Event) -> (&str, Vec<String>, u64),
}

fn words(event: &Event) -> Vec<String> {
    event.words.iter().map(ToString::to_string).collect()
}

fn pairs(event: &Event) -> Vec<String> {
    event.words.iter().filter(|word| **word != "the").tuple_windows().map(|(a, b)| format!("{a} {b}")).collect()
}

const RULES: [PlainRule; 5] = [
    PlainRule { keys: "", threshold: 18, window: 5, tick: 1, count: |event| ("", words(event), 1) },
    PlainRule {
        keys: "where = 'http.status >= 500 AND NOT host = \"web-2\"'\nalgo = 'panes'",
        threshold: 5,
        window: 6,
        tick: 2,
        count: |event| ("", words(event), (event.status >= 500 && ["web-1", "Db\t1"].contains(&event.host)).into()),
    },
    PlainRule {
        keys: "text_field = 'http.path'\ntokenizer = 'key'\ngroup_by = 'host'\ncount_field = 'bytes'",
        threshold: 1_800_000_000_000,
        window: 10,
        tick: 5,
        count: |event| (event.host, vec![event.path.to_owned()], event.bytes),
    },
    PlainRule {
        keys: "ngrams = 2\nstop_words = 'english'\ngroup_by = 'http.path'\nwhere = 'http.path ~ \"^/api\" OR host = \"\"'",
        threshold: 3,
        window: 21,
        tick: 3,
        count: |event| (event.path, pairs(event), (event.path != "/" || event.host.is_empty()).into()),
    },
    PlainRule {
        keys: "count_field = 'bytes'\nwhere = 'bytes / 1000 < 5000'",
        threshold: 9_000_000,
        window: 3,
        tick: 1,
        count: |event| ("", words(event), if event.bytes < 5_000_000 { event.bytes } else { 0 }),
    },
];

pub fn rules_file() -> String {
    let table = |(name, PlainRule { keys, threshold, window, tick, .. })| {
        format!("[[rule]]\nname = 'r{name}'\nthreshold = {threshold}\nwindow = '{window}s'\ntick = '{tick}s'\n{keys}\n")
    };
    RULES.into_iter().enumerate().map(table).collect()
}

/// The rows of all the rules as TSV, in the order in which their ticks end.
pub fn expected_rows(events: &[Event]) -> String {
    let (first, last) = events.iter().map(|event| event.time).minmax().into_option().unwrap();
    let mut rows = Vec::new();
    let by_time = events.iter().into_group_map_by(|event| event.time);
    for (name, rule) in RULES.iter().enumerate() {
        let mut hot = BTreeSet::new();
        for tick in first / rule.tick..=last / rule.tick {
            let end = (tick + 1) * rule.tick;
            let mut counts = hot.iter().cloned().zip(std::iter::repeat(0)).collect::<BTreeMap<_, _>>();
            for event in (end - rule.window..end).filter_map(|time| by_time.get(&time)).flatten() {
                let (group, words, weight) = (rule.count)(event);
                words.into_iter().for_each(|word| *counts.entry((group, word)).or_default() += weight);
            }
            for (key, count) in counts {
                let is_hot = count >= rule.threshold;
                if if is_hot { hot.insert(key.clone()) } else { hot.remove(&key) } {
                    let state = if is_hot { "hot" } else { "cool" };
                    let group = key.0.replace('\t', "\\t");
                    rows.push((end, format!("{}\t{state}\t{}\t{count}\t{group}\tr{name}\n", tick * rule.tick, key.1)));
                }
            }
        }
        assert!(rows.iter().filter(|(_, row)| row.ends_with(&format!("r{name}\n"))).count() > 20, "rule {name}");
    }
    rows.sort_by_key(|(end, _)| *end);
    rows.into_iter().map(|(_, row)| row).collect()
}

#[test]
fn rules_agree_with_a_plain_count_on_any_engine_and_any_threads() {
    for (seed, (engine, threads)) in (0..).zip(itertools::iproduct!(counting_engines(), 1..4)) {
        let scratch = Scratch::new();
        let events = events(seed, 3000, seed as i64 % 2 * 4);
        let log: String = events.iter().map(Event::line).collect();
        scratch.write("rules.toml", rules_file()).write("in.jsonl", &log);
        let line =
            format!("watch --rules rules.toml --output tsv --engine {engine} --threads {threads} --read-size 3KiB");
        let expected = expected_rows(&events);
        assert_eq!(scratch.run(&format!("{line} in.jsonl")).ok().out, expected, "{line}");
        assert_eq!(scratch.pipe(&format!("{line} --idle 1h"), log).ok().out, expected, "{line}");
    }
}

fn rows(flags: &str, log: &str) -> Vec<Value> {
    let done = Scratch::new().write("log", log).run(&format!("watch log --output jsonl {flags}")).ok();
    done.out.lines().map(|row| serde_json::from_str(row).unwrap()).collect()
}

fn hot_words(flags: &str, log: &str) -> String {
    rows(&format!("--threshold 1 {flags}"), log).iter().map(|row| row["word"].as_str().unwrap()).join("|")
}

#[test]
fn a_filter_compares_numbers_texts_and_missing_values_as_the_manual_says() {
    let log = r#"{"time":1,"text":"a","n":1.50,"ok":true,"user-agent":"curl/8","id":"007"}
        {"time":1,"text":"b","n":"10","ok":false,"id":7}
        {"time":1,"text":"c","n":null}"#;
    for (filter, words) in [
        ("n>2", "b"),
        ("NOT·n>2", "a"),
        ("n<2k·AND·n>2", "b"),
        ("n>1M·or·ok=true", "a"),
        ("n·=·''", "c"),
        ("n·!=·null", "a|b"),
        (r"n~'^1\.50$'", "a"),
        ("ok=true", "a"),
        ("`user-agent`~'(?i)^CURL'", "a"),
        ("text·!~·'[ab]'", "c"),
        ("id=7", "a|b"),
        ("id='007'", "a"),
    ] {
        assert_eq!(hot_words(&format!("--where {filter}"), log), words, "{filter}");
    }
    assert_eq!(hot_words("--where text~'^x'", "1\tx y\n1\tz\n"), "x|y");
}

#[test]
fn a_field_that_no_event_has_and_a_value_that_is_no_number_are_said() {
    let scratch = Scratch::new();
    scratch
        .write("a.csv", "time,text,took\n1,a,5ms\n1,b,1.5\n")
        .write("a.jsonl", r#"{"time":1,"text":"a"}"#)
        .write("a.tsv", "1\ta\n");
    let watch = |flags: &str| scratch.run(&format!("watch --threshold 1 {flags}"));
    watch("a.csv --group-by host").refused(r#"--group-by: unknown field "host": a.csv has "time", "text", "took""#);
    watch("a.tsv --where host=1").refused("a.tsv has only \"text\"");
    watch("a.csv --where took>").refused("--where: at character 6, expected a value");
    watch("a.csv --where text~'('").refused("unclosed group");
    assert_contains(&watch("a.jsonl --where level=1").ok().err, &["--where: no event so far has the field \"level\""]);
    watch("a.jsonl --where level=error").refused("a text needs quotes");
    assert_contains(&watch("a.csv --where took=5").ok().err, &["--where: true for 0 of 2 records", "; 0 rows in"]);
    assert_contains(&watch("a.csv --where took='5ms'").ok().err, &["--where: true for 1 of 2 records", "; 1 row in"]);
    assert_contains(&watch("a.csv --where took>1").ok().err, &["a.csv:2: took is \"5ms\", which is not a number"]);
    assert_contains(
        &watch("a.csv --count-field took --allow-skipped").ok().err,
        &["not a whole number", "2 values of took"],
    );
}

#[test]
fn a_quantity_is_compared_with_those_of_its_kind() {
    let scratch = Scratch::new();
    let rows = ["a,990us,900 KiB,9%", "b,1.9 ms,2.5MiB,80%", "c,1m2.5s,3 GB,0.9", "d,N/A,,"];
    scratch.write("a.csv", format!("time,text,took,size,load\n1,{}\n", rows.join("\n1,")));
    let watch =
        |filter: &str| scratch.shell(&format!("wordstorm watch a.csv --threshold 1 --output tsv --where '{filter}'"));
    for (filter, words) in [
        ("took > 1ms", "bc"),
        ("took > \"1ms\"", "bc"),
        ("1m1s >= took AND took > -1s", "ab"),
        ("took = 1900 us", "b"),
        ("NOT took < 1 ms", "bc"),
        ("size >= 2.5 MiB", "bc"),
        ("load > 50%", "bc"),
    ] {
        let done = watch(filter).ok();
        let found: String = done.out.lines().filter_map(|row| row.split('\t').nth(2)).collect();
        assert_eq!(found, words, "{filter}");
        assert!(!done.err.contains("neither"), "{filter}: {}", done.err);
    }
    for (filter, cause) in [("took > 1MB", "of another kind"), ("load < 50", "with a unit"), ("time > 0s", "no unit")] {
        assert_contains(&watch(filter).refused("could not be compared").err, &[cause]);
    }
    watch("took * 2 > 1s").refused("only a field can be compared with this unit");
}

#[test]
fn phrases_keep_their_order_and_stay_within_a_record() {
    let log = "1\tNew York’s extraordinarily long #a#b\n1\tend https://t.co/x here\n1\talone\n";
    let expected = "#a #b|end here|extraordinarily long|long #a|new york's|york's extraordinarily";
    assert_eq!(hot_words("--ngrams 2", log), expected);
}

#[test]
fn the_unicode_tokeniser_splits_chinese_japanese_and_thai() {
    for (text, words) in [
        ("我们喜欢北京", "北京|喜欢|我们"),
        ("東京でIphoneを使う #東京タワー", "#東京タワー|iphone|で|を|使う|東京"),
        ("ภาษาไทยง่าย That’s", "that's|ง่าย|ภาษา|ไทย"),
    ] {
        assert_eq!(hot_words("", &format!("1\t{text}\n")), words);
    }
    assert_eq!(hot_words("--tokenizer unicode --ngrams 2", "1\t我们喜欢北京\n"), "喜欢 北京|我们 喜欢");
}

#[test]
fn examples_are_the_last_records_of_the_window_that_hold_the_word_in_its_group() {
    let log =
        "time,host,text\n1,x,a old\n5,x,a one\n5,y,a other\n6,x,b\n6,x,A two\n6,x,\"a, three\"\n7,x,a later\n20,x,z\n";
    let found = rows("--format csv --threshold 3 --window 3s --group-by host --examples 2", log);
    let hot = json!({"time": 6, "state": "hot", "word": "a", "count": 3, "group": "x", "examples": ["6,x,A two", "6,x,\"a, three\""]});
    assert_eq!(found, [hot, json!({"time": 9, "state": "cool", "word": "a", "count": 1, "group": "x"})]);
}

#[test]
fn an_early_row_comes_while_its_tick_is_open_and_comes_once() {
    let scratch = Scratch::new();
    let mut child = scratch.spawn("watch --early --threshold 3 --window 10s --lateness 2s --idle 1h --output tsv");
    let mut input = child.stdin.take().unwrap();
    let mut rows = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut step = |lines: &str, row: &str| {
        input.write_all(lines.as_bytes()).unwrap();
        assert_eq!(rows.next().unwrap().unwrap(), row);
    };
    step("100\ta a c c\n105\tx\n105\ty\n106\ta\n", "106\thot\ta\t3");
    step("106\ta\n130\tc\n130\tz\n", "110\tcool\ta\t2");
    step("131\ta a a\n", "131\thot\ta\t3");
    drop(input);
    assert!(rows.next().is_none() && child.wait().unwrap().success());
}

#[test]
fn early_rows_alternate_with_cool_ones_and_miss_no_word() {
    let log: String = events(7, 6000, 3).iter().map(Event::line).collect();
    let states = |flags: &str| {
        let line =
            format!("watch --threshold 18 --window 5s --idle 1h --output tsv --read-size 2KiB --threads 3 {flags}");
        let out = Scratch::new().pipe(&line, log.clone()).ok().out;
        let cells = out.lines().map(|row| row.split('\t').map(str::to_owned).collect_tuple().unwrap());
        cells.map(|(time, state, word, _)| (word, (state, time))).into_group_map()
    };
    let usual = states("");
    let early = states("--early");
    let ticks = states("--emit ticks");
    assert_eq!(usual.len(), 7);
    for (word, rows) in usual {
        assert!(early[&word].iter().zip(["hot", "cool"].iter().cycle()).all(|((state, _), wanted)| state == wanted));
        assert!(early[&word].iter().all(|row| ticks[&word].contains(row) || rows.contains(row)), "{word}");
        assert_eq!(early[&word].last().unwrap().0, rows.last().unwrap().0);
    }
}
