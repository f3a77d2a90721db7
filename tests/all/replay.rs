//! `--replay` of a user's own records to a stream job, checked against a reference.

use itertools::Itertools;
use serde_json::Value;

use crate::command::{Finished, Scratch, assert_contains, at_once, now, number};

const ORDERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/systems/orders");
const SPOIL: &str = concat!("python3 ", env!("CARGO_MANIFEST_DIR"), "/tests/systems/spoil.py");
const SHORT: &str = "--load 200 --duration 1500ms --warmup 0 --json r.json";

/// Runs one of the examples, with a fault in its rows.
fn spoiled(job: &str, fault: &str, flags: &str) -> (Finished, Value) {
    let scratch = Scratch::new();
    let system = format!("python3 {ORDERS}/{job}.py | {SPOIL} {fault}");
    let done = scratch.shell(&format!("wordstorm run {ORDERS}/{job}.toml {SHORT} --command '{system}' {flags}"));
    (done, scratch.results("r.json").pop().unwrap())
}

#[test]
fn a_wrong_amount_a_lost_row_and_a_repeated_row_are_found() {
    let cases = [
        ("sum", "amount", "is not true"),
        ("sum", "lose", "is missing"),
        ("sum", "repeat", "is repeated"),
        ("unique", "lose", "is missing"),
        ("unique", "repeat", "is repeated"),
        ("sum", "stamp", "is not true"),
    ];
    at_once(cases, |(job, fault, cause)| {
        let (done, result) = spoiled(job, fault, "");
        assert!(done.code == Some(1) && result["status"] == "wrong", "{job} {fault}: {done:?}");
        assert_contains(&done.out, &[cause]);
    });
}

#[test]
fn right_rows_pass_and_so_do_those_that_differ_as_was_allowed() {
    let cases = [
        ("sum", "none", ""),
        ("unique", "none", ""),
        ("sum", "stamp", "--ignore-field written"),
        ("sum", "round", "--float-tolerance 0.005"),
        ("sum", "revise", "--last-by end,customer"),
    ];
    at_once(cases, |(job, fault, flags)| {
        let (done, result) = spoiled(job, fault, flags);
        assert!(done.code == Some(0) && number(&result["details"]["rows"]) > 10.0, "{job} {fault}: {done:?}");
    });
}

#[test]
fn a_delay_of_400_ms_shows_in_the_alert_latency() {
    at_once(["sum", "unique"], |job| {
        let (done, result) = spoiled(job, "delay", "--slo 'alert-p50<390ms'");
        assert!(done.code == Some(1) && result["status"] == "ok", "{done:?}");
        assert!(number(&result["load"]["alert_latency_p99_ms"]) >= 399.0, "{result}");
    });
}

#[test]
fn records_go_as_they_are_and_the_reference_gets_the_same() {
    let scratch = Scratch::new();
    let rows = ["2024-01-02 03:04:05.5,\"a, \"\"b\"\"\",1.50", "2024-01-02 03:04:06.125,é,007"];
    scratch.write("in.csv", format!("At,Who,Amount\n{}\n\n{}", rows[0], rows[1]));
    let checked = "--command 'tee got' --reference 'cat {input}' --warmup 0 --json r.json";
    scratch.shell(&format!("wordstorm run --replay in.csv --load 50 --duration 100ms {checked}")).ok();
    let again = [rows[0], rows[1]].into_iter().cycle().take(5);
    assert_eq!(scratch.read("got").lines().collect_vec(), ["At,Who,Amount"].into_iter().chain(again).collect_vec());

    scratch.shell(&format!("wordstorm run --replay in.csv --time-field at --timezone UTC --speed 5 {checked}")).ok();
    let got = scratch.read("got");
    let (times, rests): (Vec<_>, Vec<_>) = got.lines().skip(1).map(|line| line.split_once(',').unwrap()).unzip();
    assert_eq!(rests, rows.map(|row| row.split_once(',').unwrap().1));
    let times = times.iter().map(|time| format!("{time}Z").parse::<jiff::Timestamp>().unwrap()).collect_vec();
    assert!((now() - times[0].as_second()).abs() < 600, "{got}");
    assert!((times[1].as_millisecond() - times[0].as_millisecond() - 125).abs() <= 1, "{got}");
}

#[test]
fn without_a_reference_the_result_says_that_nothing_was_checked() {
    let line = format!("wordstorm run --replay {ORDERS}/orders.jsonl --load 100 --duration 100ms --command cat");
    assert_contains(&Scratch::new().shell(&line).ok().out, &["nothing was checked"]);
}

#[test]
fn what_cannot_be_checked_is_refused_with_the_cause() {
    let cases = [
        ("--reference 'echo broken >&2; exit 3'", "broken"),
        ("--reference true", "the reference gives no row"),
        ("--time-field when", "\"when\""),
        ("--time-field time --due-field end", "--due-field \"end\""),
        ("--due-field time", "--due-field needs --time-field"),
        ("--reference cat --ignore-field time,id,customer,cents", "leaves nothing to compare"),
        ("--reference cat --last-by key", "--last-by \"key\""),
        ("--reference cat --ignore-field key", "--ignore-field \"key\""),
    ];
    at_once(cases, |(flags, cause)| {
        let replay = format!("--replay {ORDERS}/orders.jsonl --load 100 --duration 100ms --command cat");
        let done = Scratch::new().shell(&format!("wordstorm run {replay} {flags}"));
        assert_eq!(done.code, Some(2), "{flags}: {done:?}");
        assert_contains(&(done.out + &done.err), &[cause]);
    });
}

#[test]
fn rows_that_differ_in_any_byte_or_column_are_not_equal() {
    let cases: [(&str, &[u8], &str, &str); 3] = [
        ("a.jsonl", b"{\"card\":89014103211118510721}\n", "s/721/722/", ""),
        ("a.txt", b"M\xfcller\n", r"s/\o374/\o366/", ""),
        ("a.txt", b"1;ana;5,5\n2;bo;7,5\n", "s/ana/eve/", "--ignore-field 1"),
    ];
    at_once(cases, |(name, content, edit, flags)| {
        let scratch = Scratch::new();
        scratch.write(name, content).write("edit", edit);
        let run = format!("LC_ALL=C wordstorm run --replay {name} --load 50 --duration 100ms --reference cat {flags}");
        scratch.shell(&format!("{run} --command cat")).ok();
        let done = scratch.shell(&format!("{run} --command 'sed -f edit'"));
        assert!(done.code == Some(1) && done.out.contains("is not true"), "{done:?}");
    });
}

#[test]
fn a_header_is_sent_once_and_a_first_record_every_time() {
    let cases = [
        ("a.tsv", "user\tcents\n1\t5\n", "", 1),
        ("a.csv", "product,2023,2024\nbolt,1,2\n", "", 1),
        ("a.txt", "user,amount\nana,5\n", "", 1),
        ("a.csv", "ana,5\nbo,7\n", "", 3),
        ("a.csv", "ana,PT\nbo,SE\n", "--columns who,where", 3),
    ];
    at_once(cases, |(name, content, flags, expected)| {
        let scratch = Scratch::new();
        let load = "--load 50 --duration 100ms --warmup 0 --command 'tee got'";
        scratch.write(name, content).shell(&format!("wordstorm run --replay {name} {load} {flags}")).ok();
        assert_eq!(scratch.read("got").matches(content.lines().next().unwrap()).count(), expected, "{content}");
    });
}

#[test]
fn a_stall_shows_although_its_rows_are_revised_later() {
    let scratch = Scratch::new();
    let revised = "--time-field time --due-field time --reference cat --last-by customer";
    let replay = format!("--replay {ORDERS}/orders.jsonl --load 1k --duration 1s --warmup 0 --json r.json");
    scratch.shell(&format!("wordstorm run {replay} {revised} --command cat --fault 'stop at 100ms for 400ms'")).ok();
    assert!(number(&scratch.results("r.json")[0]["load"]["alert_latency_max_ms"]) > 300.0);
}
