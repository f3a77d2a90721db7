//! Commands as contenders.

use crate::command::{BINARY, Scratch};
use crate::run::{SMALL, results};

/// A `[[command]]` that runs a shell script, whose `$0` is wordstorm.
pub fn script(name: &str, script: &str, more: &str) -> String {
    format!("[[command]]\nname = '{name}'\nargs = ['sh', '-c', '''{script}''', '{BINARY}']\n{more}\n")
}

pub const WATCH: &str = r#""$0" watch {input} --threshold {threshold} --window {window}s --emit ticks --output tsv"#;

#[test]
fn a_command_is_measured_beside_ours_on_the_same_file() {
    let scratch = Scratch::new();
    let right =
        script("right", &format!("sleep 0.05; echo startup_seconds=0.04 >&2; {WATCH} | sort -r > {{output}}"), "");
    scratch.write("w.toml", right + &script("rough", &format!("{WATCH} | sed 1d"), "exact = false\nrepetitions = 1"));
    scratch.run(&format!("run w.toml {SMALL} --repetitions 2 --json r.json")).ok();
    let [ours, right, rough, limit] = &results(&scratch, "r.json")[..] else { panic!("four contenders") };
    assert_eq!(
        [&ours["algo"], &right["algo"], &rough["algo"], &limit["engine"]],
        ["segtree", "right", "rough", "limit"]
    );
    for result in [ours, right, rough, limit] {
        assert!(
            result["resident_bytes"].as_u64() > Some(1 << 20) && result["cpu_seconds"].as_f64() > Some(0.0),
            "{result}"
        );
    }
    assert!(
        right["recall"] == 1.0
            && right["details"]["startup_seconds"] == 0.04
            && right["samples"][1]["seconds"].as_f64() > Some(0.05)
    );
    assert!(rough["precision"] == 1.0 && rough["recall"].as_f64() < Some(1.0) && rough["samples"][1].is_null());
    assert!(
        ours["workers"][0]["tokenising"].as_f64() >= Some(0.0)
            && ours["details"]["shard_imbalance"].as_f64() >= Some(1.0)
    );
}

#[test]
fn a_wrong_answer_a_crash_and_a_hang_are_results_with_no_figure() {
    let scratch = Scratch::new();
    let commands = [
        script("wrong", &format!("{WATCH} | sed 2d"), ""),
        script("garbled", "echo hello", ""),
        script("crash", "echo out of cheese >&2; exit 7", ""),
        script("hang", "sleep 600 & echo $! > sleeper; wait", "timeout = '1s'"),
        "[[command]]\nname = 'absent'\nargs = ['./no-such-program']\n".to_owned(),
    ];
    let finished =
        scratch.write("w.toml", commands.concat()).run(&format!("run w.toml {SMALL} --repetitions 1 --json r.json"));
    assert_eq!(finished.code, Some(1));
    let expected = [
        ("wrong", "row 2 is "),
        ("wrong", "line 1 of its output"),
        ("crashed", "7): out of cheese"),
        ("crashed", "timed out after 1s"),
        ("crashed", "could not be started"),
    ];
    for (result, (status, note)) in results(&scratch, "r.json")[1..].iter().zip(expected) {
        assert!(result["status"] == status && result["tweets_per_second"].is_null(), "{result}");
        assert!(result["notes"][0].as_str().unwrap().contains(note) && finished.out.contains(note), "{result}");
    }
    crate::command::assert_ends(scratch.read("sleeper").trim());
}

#[test]
fn a_command_is_not_charged_for_the_memory_of_the_harness() {
    let scratch = Scratch::new();
    scratch.write("w.toml", script("idle", "true", "exact = false"));
    scratch.run("run w.toml --tweets 500k --tokenizer classic --threshold 5000 --repetitions 1 --json r.json").ok();
    let harness = scratch.json("r.json")["peak_resident_bytes"].as_u64().unwrap();
    assert!(results(&scratch, "r.json")[1]["resident_bytes"].as_u64().unwrap() < harness / 3);
}
