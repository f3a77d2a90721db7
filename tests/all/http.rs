//! `--url`, against a service that misbehaves on purpose.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::command::{Finished, Scratch, assert_contains, at_once, number, wait_until};

pub const WEB: &str = concat!("python3 ", env!("CARGO_MANIFEST_DIR"), "/tests/systems/web.py {port}");

/// A run in which every request was sent, and its result.
fn run(scratch: &Scratch, server: &str, flags: &str) -> (Finished, Value) {
    let flags = if flags.contains("--duration") { flags.to_owned() } else { format!("{flags} --duration 1s") };
    let url = "--url 'http://127.0.0.1:{port}/item/{key}' --load 100 --warmup 0 --json r.json";
    let done = scratch.shell(&format!("rm -f log; wordstorm run {url} --command '{WEB} {server}' {flags}"));
    let result = scratch.results("r.json").remove(0);
    assert_eq!(result["samples"][0]["load"]["gave_up"], false, "{done:?}");
    (done, result)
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
fn a_trial_that_ends_before_the_next_reading_is_due_has_its_cpu_time() {
    let (_, result) = run(&Scratch::new(), "", "--duration 20ms");
    assert!(number(&result["details"]["cpu_seconds_per_item"]) > 0.0, "{result}");
}

#[test]
fn errors_are_counted_by_cause_and_have_no_latency() {
    let unavailable = "its status was 503";
    let unmatched = "its body does not match --expect";
    let cases = [
        ("--fail-every 10", "--request-timeout 60s", json!({ unavailable: 10 }), 90),
        ("--fail-every 10", "--request-timeout 60s --expect nothing", json!({ unavailable: 10, unmatched: 90 }), 0),
        ("", "--request-timeout 60s --expect-status 404,410", json!({ "its status was 200": 100 }), 0),
        ("--delay 9", "--request-timeout 50ms", json!({ "no response came within 50ms": 100 }), 0),
    ];
    at_once(cases, |(server, flags, causes, good)| {
        let scratch = Scratch::new();
        let (done, result) = run(&scratch, server, &format!("{flags} --junit r.xml"));
        assert_eq!((done.code, &result["load"]["errors_by_cause"]), (Some(1), &causes), "{done:?}");
        assert!(causes.as_object().unwrap().keys().all(|cause| done.out.contains(cause)), "{done:?}");
        assert!(result["errors"] == 100 - good && result["load"]["holds"] == false, "{result}");
        let stored = wordstorm::unstable::Results::read(&scratch.path("r.json")).unwrap();
        assert_eq!(stored.results[0].latency_histogram.decode().0.len(), good);
        assert_contains(&scratch.read("r.xml"), &["failures=\"1\""]);
    });
}

#[test]
fn ordinary_requests_cause_no_false_errors() {
    let cases = [
        ("", "--body x --header 'Connection: close'"),
        ("--gzip", "--body 'q={key}' --header 'Accept-Encoding: gzip' --expect '^application/x-www-form-urlencoded$'"),
        ("--gzip", r#"--body '{"q": {key}}' --expect '^application/json$'"#),
        ("--gzip", "--body 'q=1' --header 'content-type: a/b' --expect '^a/b$'"),
    ];
    at_once(cases, |(server, flags)| {
        let (done, result) = run(&Scratch::new(), server, &format!("{flags} --duration 300ms"));
        assert_eq!(result["errors"], 0, "{done:?}");
    });
}

#[test]
fn the_limit_on_open_files_is_raised_or_named() {
    let scratch = Scratch::new();
    let flags = "--url http://127.0.0.1:{port}/ --connections 200 --load 500 --duration 200ms --request-timeout 60s";
    let line = format!("wordstorm run {flags} --command '{WEB} --delay 0.3'");
    scratch.shell(&format!("ulimit -S -n 50; {line}")).ok();
    scratch.shell(&format!("ulimit -n 50; {line}")).refused("lower --connections, or raise ulimit -n");
}

#[test]
fn a_server_whose_port_is_taken_is_refused() {
    let other = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = other.local_addr().unwrap();
    let scratch = Scratch::new();
    let refused = scratch.shell(&format!("wordstorm run --url http://{address}/ --command 'sleep 600'"));
    assert!(refused.code == Some(2) && refused.err.contains("something else listens"), "{refused:?}");
    scratch.write("w.toml", format!("[[command]]\nname = 'late'\nargs = ['sleep', '600']\nsend = 'tcp://{address}'\n"));
    let refused = scratch.run(&format!("run w.toml {} --load 1k --repetitions 1", crate::load::PACED));
    assert!(refused.code == Some(2) && refused.err.contains("something else listens"), "{refused:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_that_loses_its_port_while_it_starts_is_refused() {
    let scratch = Scratch::new();
    scratch.write_script("slow", "echo $1 > port; exec sleep 600");
    let run = scratch.spawn("run --url http://127.0.0.1:{port}/ --command ./slow·{port}");
    wait_until("the server starts", || scratch.size("port") > 0);
    let _other = std::net::TcpListener::bind(format!("127.0.0.1:{}", scratch.read("port").trim())).unwrap();
    let output = run.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    assert_contains(&String::from_utf8_lossy(&output.stdout), &[&format!("process {}", std::process::id())]);
}

#[test]
fn a_service_that_hangs_has_errors_and_one_that_dies_ends_the_trial() {
    let scratch = Scratch::new();
    let url = "wordstorm run --url http://127.0.0.1:{port}/ --load 100 --json r.json";
    let hung = scratch
        .shell(&format!("{url} --connections 1 --duration 500ms --request-timeout 2s --command '{WEB} --delay 99'"));
    assert!(hung.code == Some(1) && scratch.results("r.json")[0]["errors"] == 1, "{hung:?}");
    let dies = format!("{WEB} --log log & until [ -e log ]; do sleep 0.1; done; exit 7");
    let died = scratch.shell(&format!("{url} --duration 1h --command '{dies}'"));
    assert!(died.code == Some(1) && died.out.contains("(exit status: 7) under the load"), "{died:?}");
}

#[test]
fn a_pause_shows_in_the_tail_although_one_connection_sees_it_once() {
    let scratch = Scratch::new();
    let flags = "--url http://127.0.0.1:{port}/ --connections 1 --load 100 --warmup 0 --duration 2s --json r.json";
    scratch.shell(&format!("wordstorm run {flags} --command '{WEB} --pause 1 --period 1.5'")).ok();
    let result = &scratch.results("r.json")[0];
    assert!(number(&result["latency_p99_ms"]) > 850.0, "{result}");
}

#[test]
fn a_search_says_when_the_connections_are_the_limit() {
    let scratch = Scratch::new();
    // Eight connections allow 200 requests a second at most. There is time only for the search's first trial.
    let load = "--connections 8 --load 1k --warmup 0 --duration 500ms --repetitions 2 --max-time 1s";
    let line = format!("wordstorm capacity --url http://127.0.0.1:{{port}}/ {load} --json r.json");
    let done = scratch.shell(&format!("{line} --command '{WEB} --delay 0.04'"));
    assert_eq!(done.code, Some(1), "{done:?}");
    let result = scratch.results("r.json").pop().unwrap();
    assert_eq!(result["load"]["fault"], "the backlog grows");
    assert!(number(&result["requests_per_second"]) <= 220.0, "{result}");
    assert_contains(&result["notes"].to_string(), &["requests waited for one of the 8 connections"]);
}

/// The verdict on such latencies is tested in `pacing.rs`, where no noise can leave it undecided.
#[test]
fn a_gate_builds_two_servers_and_compares_their_p99() {
    let scratch = Scratch::repository();
    scratch.write("delay", "0").commit();
    scratch.write("delay", "0.3");
    let flags = "--url http://127.0.0.1:{port}/ --load 100 --warmup 0 --duration 50ms --max-time 0 --json g.json";
    let server = format!("sh -c 'exec {WEB} --delay $(cat built)'");
    let done = scratch.shell(&format!("wordstorm gate --base main --build 'cp delay built' {flags} -- {server}"));
    let checks = scratch.json("g.json")["gate"]["checks"].as_array().unwrap().clone();
    let check = checks.iter().find(|check| check["metric"] == "p99 latency").expect(&done.out);
    assert!(number(&check["change"]) > 0.0 && check["verdict"] != "pass", "{done:?}");
    let head = &scratch.results("g.json")[1];
    assert!(number(&head["latency_p50_ms"]) >= 295.0, "{head}");
    scratch.assert_tidy();
}

#[test]
fn a_gate_fails_a_head_that_breaks_its_slo_although_the_base_does_too() {
    let scratch = Scratch::repository();
    scratch.write("delay", "0.05").commit();
    let flags = "--url http://127.0.0.1:{port}/ --load 20 --duration 100ms --warmup 0 --repetitions 6 --slo 'p99<1ms'";
    let server = format!("sh -c 'exec {WEB} --delay $(cat delay)'");
    let done = scratch.shell(&format!("wordstorm gate --base main {flags} --allow-undecided -- {server}"));
    assert!(done.code == Some(1) && done.out.contains("SLO: fail"), "{done:?}");
}

#[test]
fn a_gate_refuses_a_list_of_urls_and_does_not_judge_only_the_first() {
    let scratch = Scratch::new();
    let urls = "['http://127.0.0.1:{port}/a', 'http://127.0.0.1:{port}/b']";
    scratch.write("w.toml", format!("job = 'http'\nload = 20\nurl = {urls}"));
    scratch.shell(&format!("wordstorm gate w.toml --base '{WEB}' --head '{WEB}'")).refused("--url takes one value");
}

#[test]
fn what_cannot_be_sent_is_refused() {
    let scratch = Scratch::new();
    for (flags, cause) in [
        ("--url ftp://127.0.0.1:1/", "is not a URL"),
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
