//! `watch --tee`.

use std::io::{Read, Write};
use std::process::Command;

use crate::command::{Scratch, assert_contains, number};

#[test]
fn the_stream_is_copied_and_the_alerts_are_those_of_watch() {
    let scratch = Scratch::new();
    let stream = scratch.run("generate hot-keys --length 30s").ok().out + "not a record";
    let flags = "--tokenizer key --window 10s --tick 10s --threshold 500 --emit ticks --output tsv --idle 1h";
    let expected = scratch.pipe(&format!("watch {flags}"), stream.clone()).ok().out;
    let line = format!("watch {flags} --tee --alerts a.tsv --log-every 10k --summary summary.json");
    let teed = scratch.pipe(&line, stream.clone()).ok();
    assert!(teed.out == stream && scratch.read("a.tsv") == expected && expected.lines().count() == 6);
    assert_eq!(teed.err.matches("status: ").count(), 3, "{}", teed.err);
    assert_contains(&teed.err, &["status: 20000 records read"]);
    let summary = scratch.json("summary.json");
    assert!(summary["shed"] == 0 && summary["detected_hot_keys"] == 6, "{summary}");
    assert!(number(&summary["estimated_counts"]["min"]) > 2800.0);
    assert!(scratch.pipe(&format!("watch {flags} --tee"), stream).ok().err.contains(expected.lines().next().unwrap()));
}

#[test]
fn a_sink_that_nobody_reads_costs_alerts_and_no_byte_of_the_stream() {
    let scratch = Scratch::new();
    assert!(Command::new("mkfifo").arg(scratch.path("stalled")).status().unwrap().success());
    // With a read size of 16 MiB the queue holds only eight chunks. A read from a pipe gives at most 1 MiB.
    let stream: String = (0..400_000).map(|tick| format!("{tick}\tsome {:70}\n", "words")).collect();
    let line = "watch --tee --alerts stalled --threshold 1 --emit ticks --read-size 16MiB --summary summary.json";
    // Without `--idle 1h`, a pause in the reading would let the clock make records late.
    let finished = scratch.pipe(&format!("{line} --idle 1h"), stream.clone()).refused("lines were shed");
    assert!(finished.out == stream);
    assert_contains(&finished.err, &["lines shed", "nothing reads stalled"]);
    let shed = scratch.json("summary.json")["shed"].as_u64().unwrap();
    assert!(shed > 0 && scratch.record_counts() == [400_000 - shed, 400_000 - shed, 0, 0]);
}

#[test]
fn input_that_cannot_be_counted_still_passes_whole() {
    let ambiguous = "time,text\n".to_owned() + &"01/02/2024,a\n".repeat(100_000);
    for (input, cause) in
        [(ambiguous.into_bytes(), "more than one date"), ([0x1f, 0x8b, 8].repeat(200_000), "compressed")]
    {
        let command = Scratch::new().command("watch --tee --format csv --threshold 1");
        let output =
            assert_cmd::Command::from_std(command).current_dir("/").write_stdin(input.clone()).output().unwrap();
        assert!(output.stdout == input && output.status.code() == Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).lines().last().unwrap().contains(cause));
    }
}

#[test]
fn bytes_pass_at_once_and_a_closed_pipe_ends_it_quietly() {
    let scratch = Scratch::new();
    let mut child = scratch.spawn("watch --tee --threshold 9");
    let mut input = child.stdin.take().unwrap();
    let mut echo = [0; 11];
    input.write_all(b"half a line").unwrap();
    child.stdout.take().unwrap().read_exact(&mut echo).unwrap();
    assert_eq!(&echo, b"half a line");
    while input.write_all(b"more\n").is_ok() {}
    assert!(child.wait().unwrap().success());
}
