//! `--url`, against a service that misbehaves on purpose.

use itertools::Itertools;
use serde_json::Value;

use crate::command::{Finished, Scratch, assert_contains, eventually, number};

const WEB: &str = concat!("python3 ", env!("CARGO_MANIFEST_DIR"), "/tests/systems/web.py {port}");

/// The run and its result, once no request was left over at the end.
fn run(scratch: &Scratch, server: &str, flags: &str) -> (Finished, Value) {
    let flags = if flags.contains("--duration") { flags.to_owned() } else { format!("{flags} --duration 1s") };
    let url = "--url 'http://127.0.0.1:{port}/item/{key}' --load 100 --warmup 0 --json r.json";
    let mut last = None;
    eventually("a trial is completed", || {
        let done = scratch.shell(&format!("rm -f log; wordstorm run {url} --command '{WEB} {server}' {flags}"));
        let (_, result) = last.insert((done, scratch.results("r.json").remove(0)));
        result["samples"][0]["load"]["gave_up"] != true
    });
    last.unwrap()
}

#[test]
fn requests_carry_the_method_the_headers_the_body_and_a_skewed_key() {
    let scratch = Scratch::new();
    let flags = "--header 'X-Key: k{key}' --body 'a,{key}' --vocabulary 50 --expect '^POST /item/[0-9]+ '";
    for server in ["--log log", "--log log --close"] {
        let (done, result) = run(&scratch, server, flags);
        assert_contains(&done.ok().out, &["requests/s", "errors"]);
        assert!(
            result["errors"] == 0
                && number(&result["requests_per_second"]) <= 100.0
                && number(&result["latency_p99_ms"]) > 0.0
        );
        let log = scratch.read("log");
        let keys = log.lines().map(|line| line.split(',').next_back().unwrap()).collect_vec();
        assert!(log.lines().zip(&keys).all(|(line, key)| line == format!("POST /item/{key} k{key} a,{key}")), "{log}");
        assert!(keys.len() == 100 && keys.iter().counts()[&"1"] > 10 && keys.iter().unique().count() > 15, "{keys:?}");
    }
    assert!(!scratch.read("r.json").contains("k{key}"));
    scratch.run("run r.json").refused("--allow-commands");
    scratch.run("report r.json --html r.html --csv r.csv").ok();
    assert!(!scratch.read("r.html").contains("tweet"));
}

#[test]
fn a_bad_status_a_bad_body_and_a_time_out_are_errors_and_never_fast_answers() {
    for (server, flags, errors, reason, least_p99) in [
        ("--fail-every 10", "", 10, "its status was 503", 5000.0),
        ("", "--expect nothing", 100, "does not match --expect", 5000.0),
        ("", "--expect-status 404,410", 100, "its status was 200", 5000.0),
        ("--delay 9", "--request-timeout 50ms", 100, "no response came within 50ms", 50.0),
    ] {
        let (done, result) = run(&Scratch::new(), server, flags);
        assert!(done.code == Some(1) && done.out.contains(reason), "{done:?}");
        assert!(result["errors"] == errors && result["load"]["holds"] == false, "{result}");
        assert!(number(&result["latency_p99_ms"]) >= least_p99 && number(&result["requests_per_second"]) <= 90.001);
    }
}

#[test]
fn a_service_that_hangs_has_errors_and_one_that_dies_ends_the_trial() {
    let (scratch, url) = (Scratch::new(), "wordstorm run --url http://127.0.0.1:{port}/ --load 100 --json r.json");
    let hung = scratch
        .shell(&format!("{url} --connections 1 --duration 500ms --request-timeout 2s --command '{WEB} --delay 99'"));
    assert!(hung.code == Some(1) && scratch.results("r.json")[0]["errors"] == 1, "{hung:?}");
    let dies = format!("{WEB} --log log & until [ -e log ]; do sleep 0.1; done; exit 7");
    let died = scratch.shell(&format!("{url} --duration 1h --command '{dies}'"));
    assert!(died.code == Some(1) && died.out.contains("(exit status: 7) under the load"), "{died:?}");
}

#[test]
fn a_pause_shows_in_the_tail_although_one_connection_sees_it_once() {
    let (_, result) = run(&Scratch::new(), "--pause 1 --period 2", "--connections 1 --duration 3s");
    assert!(number(&result["latency_p99_ms"]) > 850.0, "{result}");
}

#[test]
fn a_search_finds_what_the_connections_allow() {
    let scratch = Scratch::new();
    let flags = "--url http://127.0.0.1:{port}/ --connections 8 --load 300 --duration 500ms --json r.json";
    eventually("a rate holds", || {
        scratch.shell(&format!("wordstorm capacity {flags} --command '{WEB} --delay 0.04'")).code == Some(0)
    });
    assert!(number(&scratch.json("r.json")["capacity"][0]["holds_per_second"]) <= 220.0);
    assert_contains(&scratch.read("r.json"), &["requests waited for one of the 8 connections"]);
}

#[test]
fn a_gate_builds_two_servers_and_judges_their_p99() {
    let scratch = Scratch::repository();
    scratch.write("delay", "0.02").commit();
    scratch.write("delay", "0.3");
    let flags = "--url http://127.0.0.1:{port}/ --load 100 --duration 100ms --min-effect 50% --max-time 60s";
    let server = format!("sh -c 'exec {WEB} --delay $(cat built)'");
    let line = format!("wordstorm gate --base main --build 'cp delay built' {flags} -- {server}");
    eventually("the gate decides", || scratch.shell(&line).out.contains("p99 latency: fail"));
    scratch.assert_tidy();
}

#[test]
fn what_cannot_be_sent_is_refused() {
    let scratch = Scratch::new();
    for (flags, cause) in [
        ("--url https://127.0.0.1/", "with no TLS"),
        ("--url http://127.0.0.1:1/ --header nonsense", "is not a header"),
        ("--url http://127.0.0.1:1/ --expect (", "unclosed group"),
        ("--url http://127.0.0.1:1/ --connections 0", "--connections must be from 1"),
        ("--url http://127.0.0.1:1/ --threshold 5", "--threshold"),
        ("http", "give a --url"),
    ] {
        scratch.run(&format!("run {flags}")).refused(cause);
    }
    let absent = scratch.run("run --url http://127.0.0.1:{port}/");
    assert!(absent.code == Some(1) && absent.out.contains("Connection refused"), "{absent:?}");
}
