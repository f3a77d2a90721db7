//! `--explain`. The programs print their times, so that no verdict depends on a clock.

use serde_json::Value;

use crate::command::{Finished, Scratch, assert_contains, number};

const GATE: &str = "wordstorm gate --base main --metric 'cost=cost (.+)' --only cost --json tmp/g.json";

/// The head's `file` has `head` in place of `AMOUNT`, and its lines are further down.
fn project(file: &str, source: &str, [base, head]: [&str; 2]) -> Scratch {
    let scratch = Scratch::repository();
    scratch.write(file, source.replace("AMOUNT", base)).commit();
    scratch.write(file, format!("\n\n{}", source.replace("AMOUNT", head)));
    scratch
}

fn failed(done: Finished) -> Finished {
    assert_eq!(done.code, Some(1), "{done:?}");
    done
}

fn explanation(scratch: &Scratch) -> Value {
    scratch.json("tmp/g.json")["gate"]["explanations"][0].clone()
}

const PYTHON: &str = "
def steady():
    return sorted(range(1000))

def add_up(millions):
    sum(range(millions * 10**6))
    print('cost', 1 + millions, 'ms')

steady()
add_up(AMOUNT)
";

#[test]
fn a_python_builtin_is_shown_with_its_caller_in_every_format() {
    let scratch = project("work.py", PYTHON, ["0", "3"]);
    scratch.write_script("run", "exec python3 -m work");
    let done = failed(scratch.shell(&format!("{GATE} --explain --include run -- ./run")));
    let first = &explanation(&scratch)["functions"][0];
    assert_eq!([&first["name"], &first["caller"]], ["<built-in method builtins.sum>", "add_up"], "{done:?}");
    assert_contains(&done.out, &["Functions behind the change in cost of ./run", "by cProfile", "add_up"]);
    assert!(!done.out.contains("steady") && !done.out.contains("Add --explain"), "{done:?}");

    scratch.shell("wordstorm report tmp/g.json --markdown tmp/g.md --html tmp/g.html").ok();
    assert_contains(&scratch.read("tmp/g.md"), &["&lt;built-in method builtins.sum&gt;", r"add\_up"]);
    let page = scratch.read("tmp/g.html");
    assert!(page.contains("built-in method builtins.sum") && !page.contains("<built-in"));
}

#[test]
fn a_failed_gate_tells_of_the_flag_and_a_profiler_s_trouble_keeps_the_verdict() {
    // The program fails when it is profiled.
    let scratch = project("program", "test -z \"$PYTHONHASHSEED\" && echo cost AMOUNT ms", ["100", "200"]);
    let gate = format!("unset PYTHONHASHSEED; {GATE}");
    let without = failed(scratch.shell(&format!("{gate} -- sh program")));
    assert_contains(&without.out, &["Add --explain to see the functions"]);
    let with = failed(scratch.shell(&format!("{gate} --explain -- sh program")));
    assert_contains(&with.out, &["No function is named for the change in cost", "the base has no profile", "Fail:"]);
}

#[test]
#[cfg(target_os = "linux")]
fn native_code_is_refused_before_the_build_if_there_is_no_valgrind() {
    let scratch = project("notes", "AMOUNT", ["1", "2"]);
    let gate = "PATH=/nowhere \"$program\" gate --base main --explain --build false -- ./native";
    let done = scratch.shell(&format!("cp /bin/sh native; program=$(command -v wordstorm); {gate}"));
    done.refused("--explain needs valgrind");
}

const C: &str = "
#include <stdio.h>
#include <string.h>
#include <unistd.h>
char from[1 << 16], to[1 << 16];
void steady(void) { for (int i = 0; i < 100; i++) memcpy(to, from, sizeof from); }
void spin(long turns) { for (volatile long i = 0; i < turns; i++); }
int main(int count, char **arguments) {
    if (count > 1) return puts(arguments[1]) < 0;
    steady();
    const char *cost;
    AMOUNT;
    return execl(arguments[0], arguments[0], cost, NULL);
}
";

#[test]
#[ignore = "needs valgrind and a C compiler"]
fn bisect_names_the_native_function_that_ran_before_an_exec() {
    let scratch = project("a.c", C, [r#"spin(1000); cost = "cost 1 ms""#, r#"spin(1000000); cost = "cost 3 ms""#]);
    let culprit = scratch.commit();
    let flags = "--good main^ --metric 'cost=cost (.+)' --only cost --explain --json tmp/g.json --build 'cc -g a.c'";
    let done = scratch.shell(&format!("wordstorm bisect {flags} -- ./a.out")).ok();
    assert_contains(&done.out, &["by callgrind", "spin"]);
    assert_eq!(done.out.lines().last().unwrap(), culprit);
    let functions = &explanation(&scratch)["functions"];
    assert_eq!([&functions[0]["name"], &functions[0]["file"], &functions[0]["caller"]], ["spin", "a.c", "main"]);
    assert!(number(&functions[0]["share"]) > 0.99 && functions[1].is_null(), "{functions}");
}

#[test]
#[ignore = "needs valgrind and a C compiler"]
fn a_head_that_only_waits_has_no_function_to_blame() {
    let scratch =
        project("a.c", C, [r#"spin(1000); cost = "cost 1 ms""#, r#"spin(1100); usleep(2000); cost = "cost 3 ms""#]);
    let done = failed(scratch.shell(&format!("{GATE} --explain --build 'cc a.c' -- ./a.out")));
    assert_contains(&done.out, &["No function is named for the change in cost", "waiting"]);
    assert!(explanation(&scratch)["functions"].is_null());
}
