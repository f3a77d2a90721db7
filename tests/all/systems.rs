//! Outside systems under a load. A busy machine can only add to a latency, so these tests ask for lower bounds. The
//! rules for when a rate holds are tested on made-up times: in `pacing.rs`, and beside the code that checks the rows.

use serde_json::Value;

use crate::command::{Finished, Scratch, assert_all_end, assert_contains, at_once, number, signal, wait_until};

pub const COUNTER: &str =
    concat!("python3 ", env!("CARGO_MANIFEST_DIR"), "/tests/systems/counter.py {threshold} {window} {tick}");
pub const SHAPE: &str = "--tick 100ms --window 300ms --vocabulary 50 --words-per-tweet 3 --threshold 20 --warmup 0";
pub const SHORT: &str = "--load 1k --duration 1s --repetitions 1 --json r.json";

fn run(scratch: &Scratch, command: &str, flags: &str) -> Finished {
    scratch.shell(&format!("wordstorm run steady {SHAPE} --json r.json --repetitions 1 --command '{command}' {flags}"))
}

/// Runs the counter with these flags of its own. The load begins only once Python has started.
fn run_counter(scratch: &Scratch, own_flags: &str, flags: &str) -> Finished {
    run(scratch, &format!("{COUNTER} --say-ready {own_flags}"), &format!("--ready-line ready --load 1k {flags}"))
}

/// The only result of a run whose trial was not given up.
#[track_caller]
pub fn completed(scratch: &Scratch, done: Finished) -> Value {
    done.ok();
    let [result] = scratch.results("r.json").try_into().unwrap();
    assert_eq!(result["status"], "ok", "{result}");
    assert_eq!(result["samples"][0]["load"]["gave_up"], false, "{result}");
    result
}

fn counted(own_flags: &str, flags: &str) -> Value {
    let scratch = Scratch::new();
    completed(&scratch, run_counter(&scratch, own_flags, flags))
}

#[test]
fn a_delay_of_the_rows_shows_as_their_latency() {
    let result = counted("--delay 0.5", "--duration 1s");
    assert!(number(&result["load"]["alert_latency_p50_ms"]) >= 495.0, "{result}");
    assert_eq!(number(&result["recall"]), 1.0);
    let timeline = result["samples"][0]["load"]["timeline"].as_array().unwrap();
    assert!(timeline.iter().all(|interval| number(&interval["cpu_seconds"]) >= 0.0));
    assert!(number(&result["resident_bytes"]) > 3e6);
}

#[test]
fn a_stall_shows_in_the_tail_and_the_schedule_goes_on() {
    let result = counted("--stall-at 500", "--duration 3s");
    assert!(number(&result["latency_p99_ms"]) > 850.0 && number(&result["load"]["alert_latency_max_ms"]) > 850.0);
    assert!(number(&result["load"]["peak_backlog"]) > 800.0, "{result}");
    assert!((number(&result["load"]["offered_per_second"]) - 1000.0).abs() < 1e-6);
}

#[test]
fn lost_input_and_repeated_rows_are_wrong_or_are_scored() {
    let cases = [("--drop-every 100", "is not true; the first that it lacks is"), ("--twice", "is repeated")];
    at_once(cases, |(flags, note)| {
        let scratch = Scratch::new();
        assert_eq!(run_counter(&scratch, flags, "--duration 1s").code, Some(1));
        let result = &scratch.results("r.json")[0];
        assert!(result["status"] == "wrong" && result["load"].is_null(), "{result}");
        assert_contains(&result["notes"].to_string(), &[note]);
    });
    let scored = counted("--drop-every 10", "--duration 1s --inexact");
    assert!(number(&scored["load"]["alert_latency_p99_ms"]) > 0.0 && number(&scored["details"]["rows_untrue"]) == 0.0);
    assert!((0.5..1.0).contains(&number(&scored["recall"])) && number(&scored["relative_error"]) > 0.05, "{scored}");
}

#[test]
fn an_overload_does_not_hold_even_if_the_system_hoards_its_input() {
    at_once(["--rate 400", "--rate 400 --hoard"], |flags| {
        let scratch = Scratch::new();
        run_counter(&scratch, flags, "--duration 1s").ok();
        let result = &scratch.results("r.json")[0];
        assert_eq!(result["status"], "ok", "{result}");
        assert_eq!(result["load"]["holds"], false, "{result}");
        assert_eq!(result["load"]["generator_is_limit"], false, "{result}");
    });
}

#[test]
fn a_system_that_exits_floods_or_prints_nonsense_is_a_result_and_leaves_nothing() {
    let scratch = Scratch::new();
    for (command, status, note) in [
        ("echo out of cheese >&2; exit 7", "crashed", "it failed (exit status: 7)"),
        ("head -1 >/dev/null; echo out of cheese >&2", "crashed", "it ended before its input did"),
        ("echo out of cheese >&2; yes", "wrong", "line 1 of its output is not a tick's start, hot"),
        ("echo out of cheese >&2; cat /dev/zero", "crashed", "it floods its output"),
        ("echo out of cheese >&2; cat >/dev/null", "wrong", "is missing"),
    ] {
        let command = format!("setsid sleep 500 & echo $! >pids; {command}");
        // Only a missing row has to wait for the end of the load. The other faults cut a long trial short.
        let duration = if note == "is missing" { "500ms" } else { "1m" };
        let done = run(&scratch, &command, &format!("--load 1k --duration {duration} --pool 64KiB"));
        assert_eq!(done.code, Some(1), "{done:?}");
        let result = &scratch.results("r.json")[0];
        assert_eq!(result["status"], status, "{result}");
        assert_contains(result["notes"][0].as_str().unwrap(), &[note]);
        assert!(note.contains("floods") || result["notes"][0].as_str().unwrap().ends_with("out of cheese"), "{result}");
        assert_all_end(&scratch.read("pids"));
    }
    run(&scratch, "cat", "--load 1k --ready-line '('").refused("ready_line");
    let deaf = run(&scratch, "sleep 500", "--load 100k --duration 100ms").ok();
    assert_contains(&deaf.out, &["the load does not hold: the backlog grows"]);

    let workload = "[[command]]\nname = 'a'\nargs = ['sleep', '500']\nready_line = 'go'\ntimeout = '200ms'";
    let never = scratch
        .write("w.toml", format!("only_commands = true\n{workload}"))
        .run(&format!("run w.toml {SHAPE} {SHORT}"));
    assert!(never.code == Some(1) && never.out.contains("not ready within 200ms: no line of its log"), "{never:?}");

    let line =
        format!("exec wordstorm run {SHAPE} --load 1k --duration 5m --command 'echo $$ >pids; sleep 500' 2>/dev/null");
    let mut harness = scratch.write("pids", "").shell_command(&line).spawn().unwrap();
    wait_until("the system starts", || scratch.size("pids") > 0);
    signal("INT", harness.id());
    assert_eq!(harness.wait().unwrap().code(), Some(130));
    assert_all_end(&scratch.read("pids"));
}

fn workload(flags: &str, keys: &str) -> String {
    format!("only_commands = true\n[[command]]\nname = 'mine'\nshell = true\nargs = ['{COUNTER} {flags}']\n{keys}")
}

#[test]
fn every_way_in_and_out_gives_the_right_rows() {
    let cases = [
        (
            "--serve {port} --rows back",
            "send = 'tcp://127.0.0.1:{port}'\nreceive = 'tcp://127.0.0.1:{port}'\nready_line = 'listening'",
        ),
        ("--connect {port} --rows {other_port}", "send = 'listen://{port}'\nreceive = 'listen://{other_port}'"),
        ("--http {port} --rows {output}", "send = 'http://127.0.0.1:{port}/tweets'\nready_port = '{port}'"),
    ];
    at_once(cases, |(flags, keys)| {
        let scratch = Scratch::new();
        scratch.write("w.toml", workload(flags, keys));
        let result = completed(&scratch, scratch.run(&format!("run w.toml {SHAPE} {SHORT}")));
        assert!(number(&result["recall"]) == 1.0 && number(&result["load"]["alert_latency_max_ms"]) > 0.0, "{result}");
    });
}

#[test]
fn a_running_system_is_measured_and_left_running() {
    let scratch = Scratch::new();
    let counter = COUNTER.replace("{threshold} {window} {tick}", "20 0.3 0.1");
    let mut system = scratch.shell_command(&format!("exec {counter} --serve 0 --rows rows 2>log")).spawn().unwrap();
    wait_until("it listens", || scratch.size("log") > 0 && scratch.read("log").ends_with('\n'));
    let log = scratch.read("log");
    let port = log.split_whitespace().last().unwrap();
    let keys = format!("send = 'tcp://127.0.0.1:{port}'\nreceive = 'file://rows'\npid = {}", system.id());
    scratch.write("w.toml", format!("only_commands = true\n[[command]]\nname = 'mine'\n{keys}"));
    let done = scratch.run(&format!("run w.toml {SHAPE} --load 1k --duration 500ms --repetitions 2 --json r.json"));
    let is_running = system.try_wait().unwrap().is_none();
    system.kill().and_then(|()| system.wait()).unwrap();
    assert!(is_running && done.code == Some(0), "{done:?}");
    assert!(number(&scratch.results("r.json")[0]["resident_bytes"]) > 3e6);
}

#[test]
fn a_fault_is_answered_with_the_rows_lost_and_the_time_to_catch_up() {
    at_once([("stop at 500ms for 500ms", false), ("kill at 500ms for 500ms", true)], |(fault, loses_rows)| {
        let result = counted("", &format!("--duration 2s --fault '{fault}'"));
        let figures = &result["details"];
        assert_eq!(number(&figures["rows_lost"]) > 0.0, loses_rows, "{result}");
        assert_eq!(number(&figures["rows_repeated"]), 0.0);
        // Whether its rows become as prompt as before is up to the machine, but the result must say which it was.
        match figures["recovery_seconds"].as_f64() {
            Some(seconds) => assert!(seconds >= 0.5, "{result}"),
            None => assert_contains(&result["notes"].to_string(), &["had not caught up"]),
        }
    });
    run(&Scratch::new(), COUNTER, "--load 1k --duration 1s --fault 'kill at 2s'").refused("must end before the trial");
    run(&Scratch::new(), COUNTER, "--load 1k --fault 'stop at 2s'").refused("is not a fault such as");
}

#[test]
fn the_example_and_our_own_processes_are_right_and_ours_run_only_if_asked() {
    let scratch = Scratch::new();
    let example = concat!("python3 ", env!("CARGO_MANIFEST_DIR"), "/examples/systems/counter.py {threshold} {window}");
    let line =
        format!("wordstorm run steady --window 2s --threshold 50 --vocabulary 500 --command '{example}' --json r.json");
    let paced = format!("{line} --load 1k --warmup 0 --duration 3s --repetitions 1");
    assert_eq!(number(&completed(&scratch, scratch.shell(&paced))["recall"]), 1.0);

    let at_full_speed = line.replace("run steady", "compare --tweets 5k --rate 1k --seeds 1");
    scratch.shell(&format!("{at_full_speed} --algo panes")).ok();
    let engines: Vec<_> = scratch.results("r.json").iter().map(|result| result["engine"].clone()).collect();
    assert_eq!(engines, ["sharded", "command"]);

    let own = completed(&scratch, scratch.run(&format!("run steady {SHAPE} {SHORT} --whole-process")));
    assert!(number(&own["recall"]) == 1.0 && number(&own["resident_bytes"]) > 1e6, "{own}");
}

#[test]
fn a_pattern_command_is_paced_through_several_laps() {
    let scratch = Scratch::new();
    let line = "wordstorm run q8 --sensors 10 --length 1h --selectivity 0.2 --load 5k --duration 1s --warmup 0 --repetitions 1";
    let matcher = "wordstorm pattern run --format csv --lateness 0 {pattern}";
    let result = completed(&scratch, scratch.shell(&format!("{line} --json r.json --command '{matcher}'")));
    assert!(number(&result["details"]["matches"]) > 100.0 && number(&result["load"]["alert_latency_p99_ms"]) > 0.0);
    let lacking = scratch.shell(&format!("{line} --command '{matcher} | sed -u 3d'"));
    assert_contains(&lacking.out, &["is missing"]);
}

/// The verdict on such latencies is tested in `pacing.rs`, where no noise can leave it undecided.
#[test]
fn a_gate_under_a_load_compares_how_late_the_rows_come() {
    let scratch = Scratch::new();
    let gate = format!("wordstorm gate {SHAPE} --load 1k --duration 100ms --max-time 0 --json g.json");
    let deaf = scratch.shell(&format!("{gate} --base 'sleep 500' --head 'sleep 501'"));
    assert!(deaf.code == Some(1) && deaf.out.contains("did not keep up"), "{deaf:?}");

    // A side that has not started by the trial's end has no CPU time for an event, and under qemu a start is slow.
    let gate = gate.replace("--duration 100ms", "--duration 1s");
    let prompt = "wordstorm watch --threshold {threshold} --window {window}s --tick {tick}s --lateness 0 --idle 1h \
        --emit ticks --output tsv";
    scratch.write_script("late", r#"rows=$("$@"); sleep 0.3; echo "$rows""#);
    let line = format!("{gate} --base '{prompt}' --head './late {prompt}'");
    let done = scratch.shell(&line);
    let checks = scratch.json("g.json")["gate"]["checks"].as_array().unwrap().clone();
    let metrics: Vec<_> = checks.iter().map(|check| &check["metric"]).collect();
    assert_eq!(metrics, ["answer", "p99 latency", "CPU time per tweet", "p99 alert latency"], "{done:?}");
    assert!(number(&checks[3]["change"]) > 0.0 && checks[3]["verdict"] != "pass", "{done:?}");
    let head = &scratch.results("g.json")[1];
    assert!(number(&head["load"]["alert_latency_p50_ms"]) >= 295.0, "{head}");
    scratch.shell(&format!("{line} --threshold 1G").replace("--threshold 20 ", "")).refused("no word is ever hot");
}
