//! A `watch` that is left running: its metrics, its signals and its memory.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use crate::command::{Scratch, signal, wait_until};

/// The whole response, with its headers.
pub fn get(address: &str, path: &str) -> String {
    let mut stream = std::net::TcpStream::connect(address).unwrap();
    let mut response = String::new();
    write!(stream, "GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn metrics_follow_the_stream_and_a_signal_ends_it_as_its_end_would() {
    let scratch = Scratch::new();
    let mut command =
        scratch.command("watch --threshold 2 --lateness 0 --idle 1h --output tsv --metrics 0 --summary summary.json");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut messages = BufReader::new(child.stderr.take().unwrap()).lines();
    let first = messages.next().unwrap().unwrap();
    let address = first.split('/').nth(2).unwrap();
    assert!(address.starts_with("127.0.0.1:"), "{first}");
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"110\ta a a\n111\tb\n111\tb\n3\tc\nbroken\n").unwrap();
    wait_until("the row is counted", || get(address, "/metrics").contains("\nwordstorm_detected_hot_keys_total 1\n"));
    let page = get(address, "/metrics");
    for line in [
        "wordstorm_records_total{fate=\"counted\"} 3",
        "wordstorm_records_total{fate=\"late\"} 1",
        "wordstorm_records_total{fate=\"malformed\"} 1",
        "wordstorm_estimated_counts{quantile=\"0.5\"} 3",
        "# TYPE wordstorm_watermark_lag_seconds gauge",
    ] {
        assert!(page.lines().any(|found| found == line), "{line} is not in {page}");
    }
    assert!(get(address, "/other").contains(" 404 "));
    signal("TERM", child.id());
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), &ended.stdout[..]), (Some(0), &b"110\thot\ta\t3\n111\thot\tb\t2\n"[..]));
    assert_eq!(scratch.record_counts(), [5, 3, 1, 1]);
}

#[test]
fn too_much_memory_ends_the_run_with_advice() {
    let scratch = Scratch::new();
    scratch.write("in.tsv", scratch.run("generate --tweets 20k --words-per-tweet 0 --fresh 150").ok().out);
    scratch
        .run("watch in.tsv --threshold 5 --threads 2 --max-memory 80MiB")
        .refused("--max-memory 80MiB: raise it, count with --algo cms");
    scratch.run("watch in.tsv --threshold 5 --threads 2 --max-memory 80MiB --algo cms --memory 1MiB --window 1s").ok();
}

#[test]
fn logs_are_read_by_a_pattern_in_their_zone() {
    let times = |flags: &str, log: &str| {
        let line = format!("watch log --threshold 1 --tokenizer key --output tsv {flags}");
        let found = Scratch::new().write("log", log).run(&line).ok();
        (found.out, found.err)
    };
    let access = "10.0.0.1 - - [24/Feb/2015:11:35:52 -0800] \"GET / HTTP/1.1\" 200\r\nnonsense\n";
    let (rows, messages) = times(r"--regex ^(?<text>\S+).*\[(?<time>[^]]+) --timezone Asia/Tokyo", access);
    assert!(
        rows == "1424806552\thot\t10.0.0.1\t1\n" && messages.contains("matched 1 of 2 records"),
        "{rows}{messages}"
    );
    for (zone, date, time) in [
        ("America/Los_Angeles", "2015-02-24 11:35:52", 1_424_806_552),
        ("America/Los_Angeles", "2015-07-24 11:35:52", 1_437_762_952),
        ("-08:00", "Feb 24, 2015 11:35:52", 1_424_806_552),
        ("UTC-8", "2015-02-24T11:35:52", 1_424_806_552),
        ("-08:00", "2015-02-24 19:35:52 UTC", 1_424_806_552),
        ("-08:00", "2015-02-24T19:35:52Z", 1_424_806_552),
    ] {
        let (rows, _) = times(&format!(r"--regex (?<time>.*)=(?<text>.*) --timezone {zone}"), &format!("{date}=a"));
        assert_eq!(rows, format!("{time}\thot\ta\t1\n"));
    }
    // A syslog date has no year. One from 300 days ago must be read as past, whether it is in this year or the last.
    let then = jiff::Timestamp::now().as_second() - 300 * 86_400;
    let line = format!("{} host sshd", jiff::Timestamp::from_second(then).unwrap().strftime("%b %e %H:%M:%S"));
    assert_eq!(times(r"--regex ^(?<time>.{15}).\S+.(?<text>.*)", &line).0, format!("{then}\thot\tsshd\t1\n"));
    for (flags, cause) in
        [("--regex (.*)", "a group named text"), ("--regex (", "unclosed group"), ("--timezone Mars", "not a zone")]
    {
        Scratch::new().run(&format!("watch --threshold 1 {flags}")).refused(cause);
    }
}

#[test]
fn an_event_that_is_nested_absurdly_is_malformed() {
    let event = |text: &str, depth| {
        format!("{{\"time\":1,\"text\":\"{text}\",\"x\":{}{}}}\n", "[".repeat(depth), "]".repeat(depth))
    };
    let scratch = Scratch::new();
    let events = event(&"[".repeat(500), 127) + &event("b", 100_000);
    let found = scratch.pipe("watch --threshold 1 --summary summary.json", events).ok();
    assert!(found.err.contains(":2: skipped a malformed record: it is nested over 128 deep"), "{}", found.err);
    assert_eq!(scratch.record_counts(), [2, 1, 0, 1]);
}
