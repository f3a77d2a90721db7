//! The scripts of the GitHub action, with a folder for its releases and a script for `gh`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use crate::command::{Finished, Scratch, assert_contains};
use crate::recipes::slowed;

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts");
const RUNNER: &str = "export RUNNER_TEMP=$PWD/tmp GITHUB_STEP_SUMMARY=$PWD/tmp/summary.md GITHUB_REPOSITORY=o/r \
    GITHUB_WORKFLOW=w GITHUB_JOB=j RUNNER_OS=Linux RUNNER_ARCH=X64 PULL_REQUEST=7 GH_TOKEN=secret PATH=$PWD/tmp:$PATH";
/// It lists the comment with the id 5 once one has been posted.
const GH: &str = r#"case "$*" in
  *--paginate*) test ! -e tmp/calls || echo 5 ;;
  *) echo "$GH_TOKEN $4 $5" >>tmp/calls; cp "${7#body=@}" tmp/comment.md ;;
esac"#;

/// A repository whose last commit has made `p.sh` cost more.
fn project() -> Scratch {
    let scratch = slowed(&[], ("p.sh", "test -z \"$GH_TOKEN\" && echo cost WORK $1 && cat"), ["100", "130"]);
    let command = "[[command]]\nname = 'p'\nargs = ['sh', 'p.sh']";
    scratch.write("wordstorm.toml", format!("metric = 'cost=cost (.+)'\nonly = 'cost'\n{command}")).commit();
    scratch.shell("mkdir -p tmp/wordstorm/bin; ln -s $(command -v wordstorm) tmp/wordstorm/bin").ok();
    scratch.write_script("tmp/gh", GH);
    scratch
}

fn gate(scratch: &Scratch, variables: &str) -> Finished {
    scratch.shell(&format!(
        "{RUNNER}; : >tmp/summary.md; BASE=HEAD^ BUILD= PROGRAM= FLAGS= {variables} {SCRIPTS}/action/gate"
    ))
}

fn action(program: &str, flags: &str) -> (Scratch, Finished) {
    let scratch = project();
    scratch.write("program", program).write("flags", flags);
    let done = gate(&scratch, "COMMENT=false PROGRAM=$(cat program) FLAGS=$(cat flags)");
    (scratch, done)
}

#[test]
fn the_action_needs_no_program_beside_a_project_file() {
    let (_, done) = action("", "--allow-undecided");
    assert!(done.code == Some(1) && done.out.contains("+30.0%"), "{done:?}");
}

#[test]
fn the_inputs_of_the_action_stay_text() {
    let block = "--metric 'cost=cost ([0-9]+)'\n--only cost\n";
    for (program, flags) in [("sh p.sh '$(touch run)'", block), ("sh p.sh < tests.txt", &format!("{block}--shell\n"))] {
        let (scratch, done) = action(program, flags);
        assert!(done.code == Some(1) && done.out.contains("+30.0%"), "{done:?}");
        assert!(!scratch.path("run").exists());
    }
    action("sh p.sh < tests.txt", "").1.refused("add --shell");
    let (scratch, done) = action("sh p.sh", "--only $(touch>run)");
    done.refused("--only $(touch>run)");
    assert!(!scratch.path("run").exists());
}

#[test]
fn one_comment_is_posted_when_something_changes_and_then_kept_up_to_date() {
    let scratch = project();
    let without_change = "COMMENT=true BASE=HEAD";
    gate(&scratch, without_change).ok();
    assert!(!scratch.path("tmp/calls").exists());
    assert_eq!(gate(&scratch, "COMMENT=true").code, Some(1));
    assert_contains(&scratch.read("tmp/comment.md"), &["<!-- wordstorm gate ", "+30.0%"]);
    gate(&scratch, without_change).ok();
    assert_contains(&scratch.read("tmp/comment.md"), &["Pass: "]);
    assert_eq!(
        scratch.read("tmp/calls"),
        "secret POST repos/o/r/issues/7/comments\nsecret PATCH repos/o/r/issues/comments/5\n"
    );

    scratch.write_script("tmp/gh", "exit 1");
    assert_contains(&gate(&scratch, without_change).ok().out, &["::warning::"]);
}

struct FileServer(Child);

impl Drop for FileServer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs curl"]
fn a_release_is_taken_only_with_the_right_sum_and_of_the_same_source() {
    let scratch = Scratch::new();
    let mut serve = scratch.shell_command("exec python3 -u -m http.server 0 --bind 127.0.0.1");
    let mut server = FileServer(serve.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let greeting = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let port = greeting.split(' ').skip_while(|word| *word != "port").nth(1).unwrap();
    let download = || {
        let releases = format!("RELEASES=http://127.0.0.1:{port} no_proxy=127.0.0.1");
        let done = scratch.shell(&format!("{RUNNER}; rm -rf tmp/wordstorm; {releases} {SCRIPTS}/action/download"));
        (done.code, scratch.path("tmp/wordstorm/bin/wordstorm").exists())
    };
    assert_eq!(download(), (Some(0), false));

    let version = env!("CARGO_PKG_VERSION");
    scratch.write_script("wordstorm", &format!("echo wordstorm {version}"));
    let release = format!("download/v{version}");
    scratch.shell(&format!("{SCRIPTS}/pack ./wordstorm $(uname -m)-unknown-linux-gnu {release}")).ok();
    scratch.shell(&format!("cd {release}; shasum -a 256 wordstorm-* >SHA256SUMS; echo other >SOURCE_SUM")).ok();
    assert_eq!(download(), (Some(0), false));
    scratch.shell(&format!("{SCRIPTS}/action/source-sum >{release}/SOURCE_SUM")).ok();
    assert_eq!(download(), (Some(0), true));
    scratch.shell(&format!("echo >>$(ls {release}/*.tar.gz)")).ok();
    assert_eq!(download(), (Some(1), false));
}
