//! Puts the head's benchmarks in the base's tree, so that both sides do the same work, but never the head's program.

use std::path::{Component, Path, PathBuf};

use walkdir::DirEntry;

use super::code::Code;
use super::copy;
use super::inventory::{Digest, Inventory, walk};
use crate::support::error::{Context, Error, Result};

/// A path that has one of these in it is taken to be a benchmark's, and not the program's.
const BENCHMARK_WORDS: [&str; 4] = ["bench", "perf", "test", "spec"];

/// The root of a temporary tree, and the files that it has.
pub type Files<'a> = (&'a Path, &'a Inventory);

/// Replaces what `given` names in the base's tree. `top` is the root of the checkout.
pub fn lay_over(given: &Path, top: &Path, (base, base_files): Files<'_>, (head, head_files): Files<'_>) -> Result<()> {
    let refuse = |why: &str| Error::invalid(format!("--benchmarks-from head {}: {why}", given.display()));
    let full_path = without_dots(&Path::new(".").canonicalize().context("the current folder")?.join(given));
    let Some(path) = full_path.strip_prefix(top).ok().filter(|path| *path != "") else {
        return Err(refuse("it must be a part of the repository"));
    };
    if head.join(path).symlink_metadata().is_err() {
        return Err(refuse("the head has no such file or folder. For one that git ignores, use --include"));
    }
    if copy::passes_link(base, path) || copy::passes_link(head, path) {
        return Err(refuse("it leads through a link: name the place that the link points at"));
    }
    // If the base got the head's program too, the gate would compare the head with itself.
    let may_be_program = |file: &&PathBuf| {
        let is_in_folder = file.starts_with(path) && *file != path;
        is_in_folder && !is_named_as_benchmark(path, file)
    };
    if let Some(file) = base_files.changes(head_files).iter().find(may_be_program) {
        let why =
            format!("the change to {} would not be measured: name the benchmarks' files one by one", file.display());
        return Err(refuse(&why));
    }
    copy::included(head, path, base)
}

/// Fails if an included folder would replace a commit's code, in the tree at `root`, with other code from the checkout.
pub fn check_included(path: &Path, top: &Path, root: &Path) -> Result<()> {
    for own in walk(&root.join(path), &[]).filter(|found| found.depth() > 0).map(DirEntry::into_path) {
        let file = own.strip_prefix(root).unwrap_or(&own);
        let may_be_program = Code::of(&own).is_some() && !is_named_as_benchmark(path, file);
        if may_be_program && Digest::of(&own) != Digest::of(&top.join(file)) {
            return Err(Error::invalid(format!(
                "--include {}: the change to {} would not be measured: include only what git ignores",
                path.display(),
                file.display()
            )));
        }
    }
    Ok(())
}

/// Only the folder that the user has named and the file's own name count, as a program may well have a folder `spec`.
fn is_named_as_benchmark(folder: &Path, file: &Path) -> bool {
    let name = folder.join(file.file_name().unwrap_or_default()).to_string_lossy().to_lowercase();
    let mut words = name.split(|character: char| !character.is_alphabetic());
    words.any(|word| word.contains("bench") || BENCHMARK_WORDS.contains(&word.trim_end_matches('s')))
}

/// The checkout may lack the path, so the file system cannot resolve it.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}
