//! The generator, through the command line.

use std::collections::HashMap;
use std::io::Write;

use crate::command::{Scratch, assert_contains};

fn counts<'a>(stream: &'a str, second: u64) -> HashMap<&'a str, usize> {
    let texts = stream.lines().filter_map(|line: &'a str| line.strip_prefix(&format!("{}\t", 1_700_000_000 + second)));
    let mut counts = HashMap::new();
    texts.flat_map(|text| text.split(' ')).for_each(|word| *counts.entry(word).or_default() += 1);
    counts
}

fn top_word(stream: &str, second: u64) -> &str {
    counts(stream, second).into_iter().max_by_key(|(_, count)| *count).unwrap().0
}

#[test]
fn the_bytes_depend_on_the_seed_and_not_on_the_threads() {
    let generate = |flags: &str| {
        Scratch::new().run(&format!("generate --tweets 30k --vocabulary 5k --fresh 0.1 {flags}")).ok().out
    };
    let one = generate("--threads 1");
    assert_eq!(one.lines().count(), 30_000);
    assert!(one == generate("--threads 3") && one == generate("--threads 8") && one != generate("--seed 2"));
}

#[test]
fn bursts_come_when_planted_and_drift_changes_the_top_word() {
    let scratch = Scratch::new();
    scratch.write("w.toml", "rate = 2000\nlength = '3s'\nvocabulary = 1000\n[[burst]]\nword = '#news'\nstart = '1s'\nduration = '1s'\nshare = '5%'\n");
    let steady = scratch.run("generate w.toml").ok().out;
    let planted = [0, 1, 2].map(|second| counts(&steady, second).get("#news").copied().unwrap_or(0));
    assert!(planted[0] == 0 && (1080..1320).contains(&planted[1]) && planted[2] == 0, "{planted:?}");
    assert_eq!(counts(&steady, 1).values().sum::<usize>(), 24_000);
    assert_eq!(top_word(&steady, 0), top_word(&steady, 2));
    let drifting = scratch.run("generate w.toml --drift 10").ok().out;
    assert_ne!(top_word(&drifting, 0), top_word(&drifting, 2));
}

#[test]
fn a_corpus_is_resampled_evenly_by_file_with_fresh_words() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "text\n\"left\nright\"\n").write("b.txt", "up\ndown\n");
    let stream = scratch.run("generate --corpus a.csv --corpus b.txt --tweets 4000 --fresh 0.2").ok().out;
    let counts = counts(&stream, 0);
    assert!((1850..2150).contains(&counts["left"]) && counts["left"] == counts["right"]);
    assert_eq!(counts["left"] + counts["up"] + counts["down"], 4000);
    assert_eq!(counts.values().filter(|&&count| count == 1).count(), 800);
}

#[test]
fn a_live_stream_starts_now_and_is_never_early() {
    let before = std::time::SystemTime::now();
    let stream = Scratch::new().run("generate --live --rate 100 --tweets 31 --vocabulary 10").ok().out;
    assert!(before.elapsed().unwrap().as_millis() >= 300);
    assert!(stream[..10].parse::<u64>().unwrap() >= before.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs());
    assert_eq!(stream.lines().count(), 31);
}

#[test]
fn a_live_stream_is_stamped_from_the_end_of_its_set_up() {
    let scratch = Scratch::new();
    let mut child = scratch.write("w.toml", "tick = '1ms'").spawn("generate w.toml --live --tweets 1 --corpus -");
    // This is more than a pipe holds, so the write returns only once the set-up has begun.
    child.stdin.as_mut().unwrap().write_all("word\n".repeat(400_000).as_bytes()).unwrap();
    let during = jiff::Timestamp::now().as_millisecond();
    let stream = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    let stamp: f64 = stream.split_once('\t').unwrap().0.parse().unwrap();
    assert!((stamp * 1000.0).round() as i64 >= during, "{stream} is before {during}");
}

#[test]
fn what_generate_ignores_is_said() {
    let messages = |line: &str| Scratch::new().run(&format!("generate {line} --tweets 1 --vocabulary 10")).ok().err;
    assert_contains(&messages("breaking-news --kafka a=b"), &["ignores", "load, arrivals, stage", "--kafka"]);
    assert_eq!(messages("default"), "");
}
