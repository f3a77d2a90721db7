//! The library's public face, as a program outside the package uses it.

use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use wordstorm::{Alert, Counter, Spec, Watcher};

use crate::command::{BINARY, Scratch};

/// `cargo test` builds the examples beside the binary.
fn example(name: &str, scratch: &Scratch, line: &str) -> String {
    let path = std::path::Path::new(BINARY).with_file_name("examples").join(name);
    let output = Command::new(path).args(line.split_whitespace()).current_dir(scratch.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_example_that_embeds_the_engine_gives_its_alerts() {
    assert_eq!(
        example("embed", &Scratch::new(), ""),
        "3s: ok is hot at 4\n23s: timeout is hot at 4\n31s: timeout is cool at 3\n60 events\n"
    );
}

#[test]
fn the_example_counter_is_measured_checked_and_resumed() {
    let scratch = Scratch::new();
    let shape = "--rate 100 --length 40s --vocabulary 300";
    example("own_counter", &scratch, &format!("run {shape} --window 5s --threshold 9 --algo maps --json r.json"));
    let result = &scratch.json("r.json")["results"][0];
    assert_eq!((result["algo"].as_str(), result["recall"].as_f64()), (Some("maps"), Some(1.0)));

    let tweets = scratch.run(&format!("generate {shape}")).ok().out;
    let watch = "watch in.tsv --window 5s --threshold 9 --output tsv";
    scratch.write("in.tsv", tweets.split_inclusive('\n').take(2050).collect::<String>());
    example("own_counter", &scratch, &format!("{watch} --algo maps --state state"));
    let expected = scratch.write("in.tsv", tweets).run(watch).ok().out;
    assert_eq!(example("own_counter", &scratch, &format!("{watch} --algo maps --state state")), expected);
}

#[test]
fn a_file_out_of_order_gives_each_alert_once() {
    let scratch = Scratch::new();
    let late = format!("time,text\n1,a a\n{}2,b b\nsoon,c\n", "50,\n60,\n".repeat(20));
    let (mut alerts, watcher) =
        (Vec::new(), Watcher::new(2).set("read-size", 16).unwrap().set("window", "2s").unwrap());
    let note = |alert: Alert| alerts.push((alert.time.duration_since(UNIX_EPOCH).unwrap(), alert.word, alert.is_hot));
    let summary = watcher.read_files(&[scratch.write("in.csv", late).path("in.csv")], note).unwrap();
    let expected = [(1, "a", true), (2, "b", true), (3, "a", false), (4, "b", false)];
    assert_eq!(alerts, expected.map(|(time, word, is_hot)| (Duration::from_secs(time), word.to_owned(), is_hot)));
    assert_eq!([summary.read, summary.counted, summary.late, summary.malformed], [43, 42, 0, 1]);
    assert!(summary.messages.iter().any(|message| message.contains("in.csv:44")), "{:?}", summary.messages);
}

#[test]
fn bad_settings_are_errors() {
    for (flag, value, cause) in [
        ("window", "60", "with a unit"),
        ("cooldown", "soon", "--cooldown"),
        ("idle", "-1s", "--idle"),
        ("state", "folder", "not one of: threshold window"),
    ] {
        assert!(Watcher::new(1).set(flag, value).unwrap_err().to_string().contains(cause), "{flag}");
    }
    assert!(Watcher::new(0).read(&b"a\n"[..], drop).unwrap_err().to_string().contains("--threshold"));
}

#[derive(Serialize, Deserialize)]
struct Impostor;

impl Counter for Impostor {
    const NAME: &str = "cms";
    const GUARANTEE: &str = "none";
    const IS_EXACT: bool = false;

    fn new(_: &Spec) -> Self {
        Self
    }

    fn add(&mut self, _: i64, _: &str, _: u64) {}

    fn close(&mut self, _: i64) {}

    fn estimate(&self, _: &str) -> u64 {
        0
    }

    fn heavy(&self, _: &mut dyn FnMut(&str, u64)) {}

    fn bytes(&self) -> u64 {
        0
    }
}

#[test]
fn a_counter_cannot_take_the_name_of_another() {
    assert_eq!(wordstorm::register::<Impostor>().unwrap_err().to_string(), "the name cms is taken");
}
