//! The code that starts, follows and ends processes on macOS, run on any system.

use crate::command::{Finished, Scratch, assert_contains, number, wait_until};

const WITHOUT_LINUX: &str = "export WORDSTORM_TEST_WITHOUT_LINUX=1";
const SYSTEMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/systems");
/// It leaves its id in a file, and waits.
const SLEEPER: &str = "echo $$ >pid.new; mv pid.new pid; exec sleep 600";

fn shell(scratch: &Scratch, line: &str) -> Finished {
    scratch.shell(&format!("{WITHOUT_LINUX}; {line}"))
}

fn wait_for_its_end(scratch: &Scratch) {
    let state = || scratch.shell("ps -o stat= -p $(cat pid) || true").out;
    wait_until("the process has ended", || state().trim().is_empty() || state().starts_with('Z'));
}

#[test]
fn a_command_is_measured_with_its_children_counted_once() {
    let scratch = Scratch::new();
    let spin = "import time\nheld = b'x' * (200 << 20)\nwhile time.process_time() < 0.5: pass";
    scratch.write("spin.py", spin).write_script("both", "python3 spin.py; python3 spin.py; true");
    shell(&scratch, "wordstorm bench ./both --repetitions 1 --warmup 0 --json r.json").ok();
    let result = &scratch.results("r.json")[0];
    assert!((1.0..1.7).contains(&number(&result["cpu_seconds"])), "{}", result["cpu_seconds"]);
    assert!(number(&result["resident_bytes"]) > 200e6);
}

#[test]
fn a_gate_judges_by_ordinary_pairs() {
    let scratch = Scratch::new();
    scratch.shell("mkdir old new; echo 'echo cost 100' >old/p.sh; echo 'echo cost 130' >new/p.sh").ok();
    let done = shell(&scratch, "wordstorm gate --base old --head new --metric 'cost=cost (.+)' --only cost -- sh p.sh");
    assert!(done.code == Some(1) && done.out.contains("+30.0%"), "{done:?}");
}

#[test]
fn a_command_ends_with_the_harness_that_was_killed() {
    let scratch = Scratch::new();
    scratch.write_script("sleeper", SLEEPER);
    let mut harness =
        scratch.shell_command(&format!("{WITHOUT_LINUX}; exec wordstorm bench ./sleeper")).spawn().unwrap();
    wait_until("the command runs", || scratch.size("pid") > 0);
    harness.kill().and_then(|()| harness.wait()).unwrap();
    wait_for_its_end(&scratch);
}

#[test]
fn a_server_is_loaded_measured_and_stopped() {
    let scratch = Scratch::new();
    scratch.write_script("serve", "echo $$ >pid; exec python3 -m http.server $1 --bind 127.0.0.1");
    let load = "--load 20 --duration 500ms --warmup 0 --json r.json";
    shell(&scratch, &format!("wordstorm run --url 'http://127.0.0.1:{{port}}/' --command './serve {{port}}' {load}"))
        .ok();
    assert!(number(&scratch.results("r.json")[0]["resident_bytes"]) > 1e6);
    wait_for_its_end(&scratch);
}

#[test]
fn a_system_is_killed_and_started_again() {
    let scratch = Scratch::new();
    let command =
        format!("--command 'python3 {SYSTEMS}/counter.py {{threshold}} {{window}}' --fault 'kill at 1s for 100ms'");
    let stream = "--load 500 --vocabulary 50 --threshold 5 --window 2s --tokenizer classic --duration 3s --warmup 0";
    let done = shell(&scratch, &format!("wordstorm run steady {command} {stream} --repetitions 1 --json r.json"));
    let results = scratch.results("r.json");
    let system = results.iter().find(|result| result["kind"] == "command").unwrap();
    assert!(system["details"]["rows_lost"].is_number(), "{done:?}");
}

#[test]
fn what_needs_linux_is_refused_at_once() {
    let scratch = Scratch::new();
    shell(&scratch, "wordstorm bench true --instructions").refused("--instructions needs Linux");
    scratch.write_script("sleeper", SLEEPER);
    let setup = "./sleeper & until test -e pid; do sleep 0.1; done";
    let done = shell(&scratch, &format!("wordstorm bench true --setup '{setup}'"));
    assert_contains(&done.refused("leaves a server running").err, &["only Linux"]);
    wait_for_its_end(&scratch);
}
