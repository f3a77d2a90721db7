//! Pairs that run at once on one core, and what keeps two programs from doing so.

use crate::command::{Finished, Scratch, assert_contains, at_once};

/// Only a run on a shared core is given a seed. Of the others, the first dozen vary too much for any verdict.
const WORK: &str = r#"
n=$(cat count || echo 0); echo $((n + 1)) >count
steps=3000
if [ -n "$PERL_HASH_SEED" ]; then
    echo "$PERL_HASH_SEED $(nproc)" >>together
elif [ $n -lt 12 ] && [ $(((n / 4 + $(cat phase)) % 2)) = 1 ]; then
    steps=60000
fi
while [ $steps -gt 0 ]; do steps=$((steps - 1)); done
"#;

fn gate(scratch: &Scratch, first_line: &str, flags: &str) -> Finished {
    for (side, phase) in [("base", "0"), ("head", "1")] {
        std::fs::create_dir(scratch.path(side)).unwrap();
        scratch.write(&format!("{side}/phase"), phase).write(&format!("{side}/together"), "");
        scratch.write(&format!("{side}/work.sh"), format!("{first_line}{WORK}"));
    }
    let gate = "wordstorm gate --base base --head head --only cpu --min-effect 60% --max-time 4m --json g.json";
    scratch.shell(&format!("unset PERL_HASH_SEED; {gate} {flags} -- sh work.sh"))
}

#[test]
fn what_ordinary_pairs_cannot_decide_is_decided_on_one_core() {
    let scratch = Scratch::new();
    let finished = gate(&scratch, r#"file=$(mktemp); echo >"$file"; rm "$file"; mkdir -p "$TMPDIR""#, "").ok();
    let shared_pairs = scratch.json("g.json")["gate"]["checks"][0]["shared_pairs"].as_u64();
    let together = scratch.read("base/together");
    assert_eq!(shared_pairs, Some(together.lines().count() as u64), "{finished:?}");
    assert_eq!(together, scratch.read("head/together"));
    assert!(together.lines().all(|line| line.ends_with(" 1")), "{together}");
}

#[test]
fn programs_that_could_collide_never_run_together() {
    let listen = r#"python3 -Sc 'import socket, os; socket.socket(socket.AF_UNIX).bind("\0" + os.environ["TMPDIR"])'"#;
    // Python is too slow to start in every run.
    let listen = format!("grep -q '^TracerPid:.0$' /proc/$$/status || {listen}");
    let cases = [
        (r#"echo >>"$TMPDIR/log""#, "", "tmp/log"),
        (r#"cd "$TMPDIR"; mkdir lock; rmdir lock; cd "$OLDPWD""#, "", "tmp/lock"),
        (r#"echo >"$TMPDIR/out-$$""#, "", "tmp/out-"),
        (r#"if grep -q 1 phase; then echo >"$TMPDIR/db"; else cat "$TMPDIR/db"; fi"#, "", "tmp/db"),
        ("echo >>linked", r#"--setup ': >>"$TMPDIR/one"; ln "$TMPDIR/one" linked'"#, "hard links"),
        (&listen, "", "both use the socket @"),
        ("", r#"--prepare 'echo >"$TMPDIR/ready"'"#, "tmp/ready"),
        ("", "--setup 'sleep 999 &'", "a server does some of the work"),
    ];
    at_once(cases, |(line, flags, reason)| {
        let scratch = Scratch::new();
        assert_contains(&gate(&scratch, line, flags).ok().err, &["judged only in turn", reason]);
        assert_eq!(scratch.read("base/together") + &scratch.read("head/together"), "");
    });
}

#[test]
fn a_collision_that_no_trace_shows_is_no_verdict() {
    let scratch = Scratch::new();
    let finished = gate(&scratch, r#"[ "$(wc -l <together)" -lt 3 ] || [ -z "$PERL_HASH_SEED" ] || exit 9"#, "").ok();
    assert_contains(&finished.err, &["when they ran together", "exit status: 9"]);
    assert_eq!(scratch.json("g.json")["gate"]["checks"][0].get("shared_pairs"), None);
}

#[test]
fn a_number_of_pairs_that_is_given_runs_in_turn() {
    let scratch = Scratch::new();
    gate(&scratch, "", "--repetitions 8");
    assert_eq!(scratch.json("g.json")["gate"]["checks"][0]["pairs"], 8);
    assert_eq!(scratch.read("head/together"), "");
}

#[test]
fn bench_compares_on_one_core_too() {
    let scratch = Scratch::new();
    // The times vary, which keeps the rounds going, until six pairs have shared a core.
    let work = r#"
        if [ -n "$PERL_HASH_SEED" ]; then nproc >>$1.together; exit; fi
        echo >>$1.runs
        [ "$(wc -l <$1.together)" -lt 6 ] || exit 7
        sleep 0.0$(($(wc -l <$1.runs) % 3))
    "#;
    scratch.write("work.sh", work).write("a.together", "").write("b.together", "");
    scratch.shell("unset PERL_HASH_SEED; wordstorm bench --max-time 4m 'sh work.sh a' 'sh work.sh b'").refused("7");
    assert_eq!([scratch.read("a.together"), scratch.read("b.together")], ["1\n".repeat(6), "1\n".repeat(6)]);
}
