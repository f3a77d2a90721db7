//! The gate on a program in a repository of its own. The program prints its cost, so that no test depends on a clock.

use crate::command::{Scratch, assert_all_end, assert_contains, number, signal, wait_until};

pub const PRINTED_COST: &str = "--build 'sh build.sh' --metric 'cost=cost ([0-9]+)' --only cost";

/// A repository whose build makes `program` from the file `cost`, and fails unless that holds a number.
pub fn project() -> Scratch {
    let scratch = Scratch::repository();
    let build = r#"grep -qx '[0-9]*' cost || { echo "bad cost" >&2; exit 1; }
        printf '#!/bin/sh\necho cost %s\n' "$(cat cost)" >program; chmod +x program"#;
    scratch.write("build.sh", build).write("cost", "100\n");
    scratch
}

#[test]
fn the_working_tree_is_judged_with_its_changes_and_left_as_it_is() {
    let scratch = project();
    let base = scratch.write("gone", "").commit();
    let gate =
        |flags: &str| scratch.shell(&format!("wordstorm gate --json g.json {PRINTED_COST} {flags} -- ./program"));
    assert_contains(&gate("--base main").ok().out, &["Pass: the working tree is not 5.00% worse than main."]);

    scratch.write("cost", "110\n").shell("git rm -q gone; mkdir new; touch new/file").ok();
    let status = scratch.shell("git status --short --ignored").out;
    let setup = "--setup 'grep -q 100 cost || { test -e new/file && test ! -e gone; }'";
    let failed = gate(&format!("--base main --head . {setup} --junit tmp/g.xml"));
    assert!(failed.code == Some(1) && failed.out.contains("+10.0%"), "{failed:?}");
    assert_contains(&scratch.shell("cat tmp/g.xml; rm tmp/g.xml").out, &[r#"tests="1" failures="1""#]);
    let file = scratch.json("g.json");
    assert_eq!([&file["gate"]["base_commit"], &file["measured"]["commit"]], [&base, &base]);
    assert_eq!(file["measured"]["modified"], true);
    assert_eq!(scratch.shell("git status --short --ignored").out, status);

    gate("--base main --higher-is-better cost").ok();
    gate("--base main --min-effect 11%").ok();
    for (flags, pairs) in [("--max-time 0", 6), ("--repetitions 8", 8)] {
        assert_eq!(gate(&format!("--base main {flags}")).code, Some(1));
        assert_eq!(scratch.json("g.json")["gate"]["checks"][0]["pairs"], pairs);
    }
    gate("--base main --repetitions 5").refused("--repetitions must be from 6");
    let differs = gate("--base main --min-effect 11% --same-output");
    assert!(differs.code == Some(1) && differs.out.contains(r#""cost 110\n" in place of "cost 100\n""#), "{differs:?}");
    scratch.assert_tidy();
}

/// A project whose program prints, in turn, the costs in the file `costs`. The head has its own.
fn with_costs(base: &str, head: &str) -> Scratch {
    let scratch = Scratch::repository();
    let program = "echo >>runs; set -- $(cat costs); shift $(($(wc -l <runs) % $#)); echo cost $1";
    scratch.write("program", program).write("costs", base).commit();
    scratch.write("costs", head);
    scratch
}

const IN_TURN: &str =
    "wordstorm gate --base main --metric 'cost=cost (.+)' --only cost --json g.json --junit tmp/g.xml";

#[test]
fn an_undecided_gate_may_pass_unless_the_head_is_probably_worse() {
    let scratch = with_costs("100", "80 100 125");
    let undecided = scratch.shell(&format!("{IN_TURN} --max-time 0 -- sh program"));
    assert!(undecided.code == Some(3) && undecided.out.contains("more pairs would settle it"), "{undecided:?}");
    scratch.shell(&format!("{IN_TURN} --max-time 0 --allow-undecided -- sh program")).ok();
    assert_contains(&scratch.read("tmp/g.xml"), &[r#"failures="0" errors="0" skipped="1""#]);

    let scratch = with_costs("1000", "1050 1054 1055");
    let worse = scratch.shell(&format!("{IN_TURN} --repetitions 6 --allow-undecided -- sh program"));
    assert!(worse.code == Some(3) && worse.out.contains("is probably worse than main"), "{worse:?}");
    assert_contains(&scratch.read("tmp/g.xml"), &[r#"failures="1""#]);
}

#[test]
fn the_figures_of_a_check_agree_with_its_change_and_zero_is_one_of_them() {
    let scratch = with_costs("0", "3");
    let failed = scratch.shell(&format!("{IN_TURN} -- sh program"));
    assert!(failed.code == Some(1) && failed.out.contains("0 to 3") && !failed.out.contains("999"), "{failed:?}");

    // The head's median is the higher one, but it is the lower in most pairs.
    let scratch = with_costs("10 20 30 40 50 60 70", "9 18 90 36 45 54 63");
    scratch.shell(&format!("{IN_TURN} --repetitions 28 -- sh program"));
    let check = &scratch.json("g.json")["gate"]["checks"][0];
    let [base, head, change] = ["base", "head", "change"].map(|key| number(&check[key]));
    assert!(base == 40.0 && (head / base - 1.0 - change).abs() < 1e-9, "{check}");
}

#[test]
fn the_copy_of_the_working_tree_harms_no_linked_file_and_reuses_no_old_build() {
    let scratch = Scratch::repository();
    let outside = Scratch::new();
    scratch
        .write("Makefile", "built: cost\n\tcp cost built\n")
        .write("cost", "100")
        .shell("mkdir data; echo kept >data/f")
        .ok();
    scratch.commit();
    let moved = outside.path("data").display().to_string();
    scratch
        .shell(&format!(
            "mv data {moved}; ln -s {moved} data; git add -A; make; touch -t 200001010000 built; echo 200 >cost"
        ))
        .ok();
    let failed = scratch
        .shell("wordstorm gate --base main --build make --metric 'cost=^[0-9]+' --only cost -- cat data/f built");
    assert!(failed.code == Some(1) && failed.out.contains("+100.0%"), "{failed:?}");
    assert_eq!(outside.read("data/f"), "kept\n");
}

#[test]
fn submodules_come_from_the_checkout_with_their_changes() {
    let scratch = Scratch::repository();
    let library = project();
    library.commit();
    let add = format!("git -c protocol.file.allow=always submodule -q add {} library", library.path("").display());
    scratch.shell(&format!("{add}; git config -f .gitmodules submodule.library.ignore dirty")).ok();
    scratch.commit();
    drop(library);
    let config = scratch.write("library/cost", "150").read(".git/config");
    let line = "--metric 'cost=.+' --only cost -- cat library/cost";
    let failed = scratch.shell(&format!("wordstorm gate --base main {line}"));
    assert!(failed.code == Some(1) && failed.out.contains("+50.0%"), "{failed:?}");
    assert_eq!(scratch.read(".git/config"), config);
    scratch.assert_tidy();
}

#[test]
fn memory_is_judged_and_folders_need_no_repository() {
    let scratch = Scratch::new();
    scratch.shell("mkdir old new; echo 'x = 1' >old/p.py; echo 'x = b\"x\" * (99 << 20)' >new/p.py").ok();
    let failed = scratch.shell("wordstorm gate --base old --head new --only memory --json g.json -- python3 p.py");
    assert!(failed.code == Some(1) && failed.out.contains("peak memory: fail"), "{failed:?}");

    scratch.shell("wordstorm gate --base old --head old --max-time 0 --min-effect 99% --allow-undecided --json g.json -- true").ok();
    let checks = scratch.json("g.json")["gate"]["checks"].as_array().unwrap().clone();
    let metrics: Vec<_> = checks.iter().map(|check| &check["metric"]).collect();
    assert_eq!(metrics, ["wall seconds", "CPU seconds", "resident memory bytes"]);
}

#[test]
fn a_gate_in_a_subfolder_runs_in_that_folder_of_each_tree() {
    let scratch = project();
    scratch.shell("mkdir part; mv build.sh cost part").ok();
    scratch.commit();
    scratch.write("part/cost", "200\n").commit();
    let failed =
        scratch.shell(&format!("cd part; wordstorm gate --base HEAD~ --head HEAD {PRINTED_COST} -- ./program"));
    assert!(failed.code == Some(1) && failed.out.contains("+100.0%"), "{failed:?}");
}

#[test]
fn a_side_that_does_not_build_fails_or_hangs_is_named_and_leaves_nothing() {
    let scratch = project();
    scratch.commit();
    scratch.write("cost", "broken\n").shell("mkdir both; git branch both").ok();
    for (line, cause) in [
        ("--base main --build 'sh build.sh' -- ./program", "the head (.) does not build: sh build.sh failed"),
        ("--base main --build 'echo only stdout; false' -- true", "(exit status: 1): only stdout"),
        ("--base main -- ./program", "the base has no ./program: give a --build"),
        (
            "--base main -- grep 100 cost",
            "the head (the working tree) did not finish its first run: grep 100 cost failed",
        ),
        (
            "--base main --timeout 100ms -- sleep 500",
            "the base (main) did not finish its first run: sleep 500 timed out",
        ),
        ("--base nothing -- true", "the base (nothing) is not a folder, or a revision"),
        ("--base both -- true", "both a folder and a revision"),
        ("--base main --threshold 5 -- true", "--threshold is for wordstorm's own jobs"),
        ("--base main --only speed -- true", "the metrics are wall, cpu, memory"),
        ("--base main --build make", "--build needs a program"),
    ] {
        scratch.shell(&format!("wordstorm gate {line}")).refused(cause);
        scratch.assert_tidy();
    }

    let hang = format!("'sleep 500 & echo $! >{}; wait'", scratch.path("pids").display());
    for (line, name) in [(format!("--build {hang} -- true"), "INT"), (format!("--shell -- {hang}"), "TERM")] {
        let line = format!("exec wordstorm gate --base main {line} 2>/dev/null");
        let mut gate = scratch.write("pids", "").shell_command(&line).spawn().unwrap();
        wait_until("the side starts", || scratch.size("pids") > 0);
        signal(name, gate.id());
        assert_eq!(gate.wait().unwrap().code(), Some(130));
        assert_all_end(&scratch.read("pids"));
        scratch.assert_tidy();
    }
}

#[test]
#[ignore = "it needs valgrind or hardware counters"]
fn instructions_show_one_percent_also_in_a_child() {
    let scratch = Scratch::repository();
    let source = |steps: u32| format!("int main(void) {{ for (volatile int n = 0; n < {steps}; n++) {{}} }}");
    scratch.write("main.c", source(10_000_000)).commit();
    let gate = "wordstorm gate --base main --build 'cc main.c' --instructions --max-time 4m --json g.json -- sh -c './a.out; :'";
    scratch.shell(gate).ok();
    assert_eq!(scratch.write("main.c", source(10_100_000)).shell(gate).code, Some(1));
    let checks = scratch.json("g.json")["gate"]["checks"].as_array().unwrap().clone();
    assert!(checks.len() == 1 && (0.009..0.011).contains(&number(&checks[0]["change"])), "{checks:?}");
}
