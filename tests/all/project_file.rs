//! `wordstorm.toml`, with programs that print their cost, so that no test depends on a clock.

use crate::command::{Finished, Scratch, assert_contains};

const GATE: &str = "wordstorm gate --base main";
const PRINTED_COST: &str = "job = 'command'\nmetric = 'cost=cost ([0-9]+)'\nonly = 'cost'\n";

/// A `[[command]]` that runs `line`. Any further lines are its other keys.
fn command(name: &str, lines: &str) -> String {
    let (line, keys) = lines.split_once('\n').unwrap_or((lines, ""));
    format!("[[command]]\nname = '{name}'\nargs = {:?}\n{keys}\n", line.split(' ').collect::<Vec<_>>())
}

fn configure(scratch: &Scratch, keys: &str, commands: &[(&str, &str)]) {
    let commands: String = commands.iter().map(|(name, lines)| command(name, lines)).collect();
    scratch.write("wordstorm.toml", format!("{PRINTED_COST}{keys}\n{commands}"));
}

const BOTH: [(&str, &str); 2] = [("read", "sh read.sh"), ("write", "sh write.sh")];

/// A repository in which both of [`BOTH`] cost 100.
fn project(keys: &str, commands: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::repository();
    scratch.write("read.sh", "echo cost 100").write("write.sh", "echo cost 100");
    scratch.shell("mkdir docs; echo >docs/index; echo __pycache__ >>.gitignore").ok();
    configure(&scratch, keys, commands);
    scratch.commit();
    scratch
}

/// The contender, the metric and the verdict of each check in `g.json`.
fn checks(scratch: &Scratch) -> Vec<String> {
    let file = scratch.json("g.json");
    let words = |check: &serde_json::Value| ["contender", "metric", "verdict"].map(|key| check[key].to_string());
    file["gate"]["checks"].as_array().unwrap().iter().map(|check| words(check).join(" ").replace('"', "")).collect()
}

#[track_caller]
fn assert_caught(done: Finished) {
    assert!(done.code == Some(1) && done.out.contains("+30.0%"), "{done:?}");
}

#[test]
fn the_file_is_all_that_a_gate_needs_in_any_folder_and_flags_override_it() {
    let scratch = project("min_effect = '50%'", &BOTH);
    scratch.write("write.sh", "echo cost 130");
    scratch.shell(GATE).ok();
    for line in ["", "../wordstorm.toml"] {
        assert_caught(scratch.shell(&format!("cd docs; {GATE} {line} --min-effect 5% --json ../g.json")));
        assert_eq!(checks(&scratch), ["read cost pass", "write cost fail"]);
    }
    assert_caught(scratch.shell(&format!("sed /min_effect/d wordstorm.toml >other.toml; {GATE} other.toml")));
    // The file has no say over a program on the command line.
    assert_caught(scratch.shell(&format!("{GATE} --metric 'own=cost (.+)' --only own -- sh write.sh")));
    scratch.assert_tidy();
}

#[test]
fn a_command_may_have_its_own_min_effect() {
    let scratch =
        project("", &[("read", "sh read.sh\nmin_effect = '50%'"), ("write", "sh write.sh\nmin_effect = '1%'")]);
    scratch.write("read.sh", "echo cost 130").write("write.sh", "echo cost 103");
    assert_eq!(scratch.shell(&format!("{GATE} --json g.json")).code, Some(1));
    assert_eq!(checks(&scratch), ["read cost pass", "write cost fail"]);
}

#[test]
fn parameters_fill_the_commands_and_the_set_up() {
    let scratch = project("param = 'n=1,2'\nsetup = 'echo {n}00 >in{n}'", &[("read", "sh read.sh in{n}")]);
    scratch.write("read.sh", "echo cost $(cat $1)");
    assert_eq!(scratch.shell(&format!("{GATE} --json g.json")).code, Some(1));
    assert_eq!(checks(&scratch), ["read n=1 cost pass", "read n=2 cost fail"]);
    scratch.shell(&format!("{GATE} --param n=1")).ok();
}

#[test]
fn each_side_is_built_as_its_own_file_says() {
    let build = |cost: u32| format!("build = 'echo echo cost {cost} >made.sh'");
    let scratch = project(&build(100), &[("made", "sh made.sh"), BOTH[0]]);
    configure(&scratch, &build(130), &[("made", "sh made.sh")]);
    let done = scratch.shell(&format!("{GATE} --json g.json"));
    assert_contains(&scratch.json("g.json")["notices"].to_string(), &["Not measured: read"]);
    assert_caught(done);
    scratch.shell(&format!("{GATE} --build 'echo echo cost 1 >made.sh'")).ok();
}

#[test]
fn a_command_is_new_only_if_the_base_neither_lists_nor_runs_it() {
    let scratch = project("", &[BOTH[0]]);
    scratch.write("added.sh", "echo cost 5").write("write.sh", "echo cost 130");
    configure(&scratch, "", &[BOTH[0], BOTH[1], ("added", "sh added.sh")]);
    let expected = ["read cost pass", "write cost fail", "added new pass"];
    assert_caught(scratch.shell(&format!("{GATE} --json g.json")));
    assert_eq!(checks(&scratch), expected);

    scratch.shell("git rm -q --cached wordstorm.toml; git commit -qm without").ok();
    assert_caught(scratch.shell(&format!("{GATE} --json g.json")));
    assert_eq!(checks(&scratch), expected);

    scratch.shell("git add wordstorm.toml; git commit -qm listed").ok();
    scratch.shell(GATE).refused("the base (main) did not finish its first run");
    scratch.shell(&format!("{GATE} --benchmarks-from head added.sh --json g.json"));
    assert_eq!(checks(&scratch)[2], "added cost pass");
}

#[test]
fn the_heads_benchmarks_run_on_the_bases_code() {
    let scratch = project("", &[("all", "sh benches/all.sh")]);
    scratch.shell("mkdir benches; echo 'sh read.sh' >benches/all.sh; echo : >docs/make.sh").ok();
    scratch.commit();
    scratch.write("benches/all.sh", "sh write.sh").write("read.sh", "echo cost 1").write("write.sh", "echo cost 130");
    scratch.write("docs/make.sh", "true");
    let done = scratch.shell(&format!("cd docs; {GATE} --benchmarks-from head ../benches"));
    assert_caught(done);
    for (flags, cause) in [
        ("head docs", "the change to docs/make.sh would not be measured"),
        ("head benches --include docs", "--include docs: the change to docs/make.sh would not be measured"),
        ("head .", "must be a part of the repository"),
        ("head nothing", "the head has no such file"),
        ("head benches --head docs", "needs revisions"),
    ] {
        scratch.shell(&format!("{GATE} --benchmarks-from {flags}")).refused(cause);
    }
    scratch.write("docs/make.sh", ":\n").write("docs/table.inc", "200");
    scratch.shell(&format!("{GATE} --benchmarks-from head docs")).refused("the change to docs/table.inc would not");
    configure(&scratch, "benchmarks_from = { head = 'benches' }", &[("all", "sh benches/all.sh")]);
    assert_caught(scratch.shell(&format!("cd docs; {GATE}")));
    scratch.assert_tidy();
}

#[test]
fn a_command_that_runs_its_own_code_excuses_no_other() {
    let scratch = project("", &BOTH);
    let outside = Scratch::new();
    outside.write_script("installed", "echo cost 100");
    outside.write_script("wrapper", &format!("sh {}", scratch.path("write.sh").display()));
    scratch.write("write.sh", "echo cost 130");
    let gate = format!("PATH={}:$PATH {GATE}", outside.path("").display());
    for (line, cause) in [("installed", "in second runs no code of its own tree"), ("wrapper", "in second reads")] {
        configure(&scratch, "", &[BOTH[0], ("second", line)]);
        scratch.shell(&gate).refused(cause);
    }
    configure(&scratch, "", &[BOTH[1], ("second", "installed\nshared_program = true")]);
    assert_caught(scratch.shell(&gate));
}

#[test]
fn every_command_gets_its_sides_python_package_and_need_not_use_it() {
    let commands = [BOTH[0], ("first", "python3 -m pack"), ("second", "python3 -m pack")];
    let scratch = project("", &commands);
    scratch.shell("mkdir -p src/pack; touch src/pack/__init__.py").ok();
    scratch.write("src/pack/__main__.py", "print('cost 100')").commit();
    let installed = Scratch::new();
    let folder = installed.path("").display().to_string();
    scratch.shell(&format!("cp -r src/pack {folder}")).ok();
    scratch.write("src/pack/__main__.py", "print('cost 130')");
    assert_caught(scratch.shell(&format!("PYTHONPATH={folder} {GATE} --json g.json")));
    assert_eq!(checks(&scratch), ["read cost pass", "first cost fail", "second cost fail"]);
}

#[test]
fn kept_trees_stay_however_the_gate_ends() {
    let scratch = project("", &BOTH);
    for (script, status) in [("echo cost 130", 1), ("false", 2)] {
        let done = scratch.write("read.sh", script).shell(&format!("{GATE} --keep"));
        assert_eq!(done.code, Some(status));
        let trees = done.err.lines().filter_map(|line| line.split_once("tree is kept in "));
        let kept: Vec<_> = trees.map(|(_, tree)| scratch.read(&format!("{tree}/read.sh"))).collect();
        assert_eq!(kept, ["echo cost 100", script]);
    }
}

#[test]
fn what_cannot_be_gated_is_refused_with_its_cause() {
    let scratch = project("", &BOTH);
    for (line, cause) in [
        ("--go --metric 'a=(.)'", "--metric is for timing a command, not for a suite"),
        ("--go --pytest -- pytest", "only one suite can have its command"),
        ("--shell", "--shell is for a command that is given here"),
        ("wordstorm.toml --threshold 5", "--threshold is for wordstorm's own jobs"),
        ("gate --keep", "--keep needs a program"),
    ] {
        scratch.shell(&format!("{GATE} {line}")).refused(cause);
    }
    for (text, cause) in [
        ("buidl = 'make'", "did you mean \"build\""),
        ("job = 'http'", "must have job = \"command\""),
        ("", "there is no command to time, and no suite"),
        ("[[suite]]\nframework = 'junit'", "\"junit\" is not one of"),
        ("[[suite]]\nframework = 'go'\nmin_effect = 5", "must be under 100%"),
    ] {
        scratch.write("wordstorm.toml", text).shell(&format!("{GATE} --json g.json")).refused(cause);
        assert_contains(scratch.json("g.json")["gate"]["error"].as_str().unwrap(), &[cause]);
    }
    scratch.shell("rm wordstorm.toml; wordstorm bisect --good main").refused("there is nothing to measure");
}

#[test]
fn bisect_follows_the_command_that_failed_and_runs_no_other() {
    let scratch = project("", &BOTH);
    let outside = Scratch::new();
    let log = outside.path("log").display().to_string();
    let mut commits = Vec::new();
    for (step, [read, write]) in [[100, 100], [200, 100], [200, 100], [200, 130], [104, 130]].iter().enumerate() {
        scratch.write("read.sh", format!("echo {step} >>{log}; echo cost {read}"));
        commits.push(scratch.write("write.sh", format!("echo cost {write}")).commit());
    }
    let done = scratch.shell("cd docs; wordstorm bisect --good main~4").ok();
    assert_contains(&done.out, &["Against its parent: write: cost +30.0%", &commits[3]]);
    assert!(outside.read("log").lines().all(|step| ["0", "4"].contains(&step)));
}
