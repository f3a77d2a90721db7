//! Builds a git revision in a temporary worktree, and leaves the user's checkout as it is.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;

use crate::harness::process::launcher::{last_line, run_adjusted};
use crate::support::error::{Context, Error, Result};
use crate::support::interrupt;
use crate::support::time::Micros;

const BUILD_TIMEOUT: Micros = Micros::seconds(3600);

fn git(arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    // A hook could change the checkout. So could the index that git names to a hook that runs the gate.
    command.args(["-c", "core.hooksPath=/dev/null"]).args(arguments).env_remove("GIT_INDEX_FILE");
    let output = command.stdin(Stdio::null()).output().context("running git")?;
    if !output.status.success() {
        return Err(Error::invalid(format!("git failed{}", last_line(&String::from_utf8_lossy(&output.stderr)))));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The commit that a revision names in the repository of the current directory.
pub fn commit_of(revision: &str) -> Result<String> {
    git(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
}

struct Worktree(String);

impl Drop for Worktree {
    fn drop(&mut self) {
        // This fails only if it was never made.
        let _ = git(&["worktree", "remove", "--force", "--force", &self.0]);
    }
}

/// Puts the commit's program in `folder`. Builds that share `target` share their dependencies.
pub fn build(commit: &str, folder: &Path, target: &Path) -> Result<PathBuf> {
    let program = folder.join(commit);
    if program.exists() {
        return Ok(program);
    }
    let tree = Worktree(folder.join("worktree").display().to_string());
    git(&["worktree", "add", "--quiet", "--detach", &tree.0, commit])?;
    let target = std::path::absolute(target).context(target.display())?;
    let cargo = "cargo build --release --locked --no-default-features --bin wordstorm --message-format short";
    let arguments =
        cargo.split(' ').map(str::to_owned).chain([format!("--target-dir={}", target.display())]).collect_vec();
    // Cargo finds its configuration, and rustup its toolchain, from the current directory. Under `cargo run`, the
    // variable would carry the checkout's toolchain over.
    let in_its_tree = |command: &mut Command| _ = command.current_dir(&tree.0).env_remove("RUSTUP_TOOLCHAIN");
    if let Err(failure) = run_adjusted(&arguments, BUILD_TIMEOUT, folder, in_its_tree) {
        interrupt::check()?;
        let log = std::fs::read_to_string(folder.join("stderr")).unwrap_or_default();
        let is_error = |line: &&str| line.starts_with("error") || line.contains(": error");
        let errors = log.lines().filter(is_error).take(3).join("; ");
        return Err(Error::invalid(if errors.is_empty() { failure.to_string() } else { errors }));
    }
    let built = target.join("release/wordstorm");
    std::fs::copy(&built, &program).context(built.display())?;
    Ok(program)
}
