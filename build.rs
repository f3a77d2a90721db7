//! Records the commit that the program is built from, for result files.

use std::path::Path;
use std::process::Command;

const SOURCES: [&str; 4] = ["src", "workloads", "Cargo.toml", "Cargo.lock"];

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").arg("--no-optional-locks").args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn main() {
    // This also makes a new file in `workloads` count as a change.
    SOURCES.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
    // An unpacked archive may lie inside somebody else's repository.
    let Some(commit) = git(&["rev-parse", "HEAD"]).filter(|_| Path::new(".git").exists()) else { return };
    if let Some(log) = git(&["rev-parse", "--git-path", "logs/HEAD"]).filter(|log| Path::new(log).exists()) {
        println!("cargo::rerun-if-changed={log}");
    }
    let changes = git(&[&["status", "--porcelain", "--"], &SOURCES[..]].concat()).unwrap_or_default();
    println!("cargo::rustc-env=WORDSTORM_COMMIT={commit}{}", if changes.is_empty() { "" } else { "-modified" });
}
