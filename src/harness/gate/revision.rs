//! Builds a revision of wordstorm itself.

use std::path::{Path, PathBuf};

use crate::harness::{Origin, Recipe, Side, Tree};
use crate::support::error::{Context, Result};

/// Puts the commit's program in `folder`. Builds that share `target` share their dependencies.
pub fn build(commit: &str, folder: &Path, target: &Path) -> Result<PathBuf> {
    let program = folder.join(commit);
    if program.exists() {
        return Ok(program);
    }
    let target = std::path::absolute(target).context(target.display())?;
    let cargo = "cargo build --quiet --release --locked --no-default-features --bin wordstorm --message-format short";
    let mut arguments: Vec<_> = cargo.split(' ').map(str::to_owned).collect();
    arguments.push(format!("--target-dir={}", target.display()));
    let mut tree = Tree::new(&Origin::Commit(commit.to_owned()), &Recipe::default())?;
    tree.directory = tree.root.clone();
    Side::build(tree, &Recipe::default())?.run_build("cargo", arguments)?;
    let built = target.join("release/wordstorm");
    std::fs::copy(&built, &program).context(built.display())?;
    Ok(program)
}
