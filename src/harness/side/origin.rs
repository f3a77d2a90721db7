//! What `--base` and `--head` name.

use std::path::{Path, PathBuf};

use crate::harness::SIDES;
use crate::harness::git::{commit_of, git};
use crate::support::error::{Error, Result};

#[derive(Clone, PartialEq)]
pub enum Origin {
    Commit(String),
    /// The checkout with its uncommitted changes. It is copied, so that both sides start alike.
    WorkingTree,
    /// It is used as it is.
    Folder(PathBuf),
}

impl Origin {
    /// The error continues a sentence that starts with the name.
    fn of(name: &str) -> Result<Self, String> {
        let folder = Path::new(name).canonicalize().ok().filter(|path| path.is_dir());
        match (folder, commit_of(name)) {
            (Some(_), Ok(_)) => Err(format!("is both a folder and a revision: write ./{name} or {name}^0")),
            (Some(folder), Err(_)) => Ok(Self::Folder(folder)),
            (None, Ok(commit)) => Ok(Self::Commit(commit)),
            (None, Err(error)) => match git(&["rev-parse", "--git-dir"]) {
                Ok(_) => Err(format!("is not a folder, or a revision that has been fetched: {error}")),
                Err(error) => Err(format!("is not a folder, and git cannot use a repository here: {error}")),
            },
        }
    }

    /// The base and the head. `directory` is the folder that `.` means, if that is not the current one.
    pub fn pair(names: [&str; 2], directory: Option<&Path>) -> Result<[Self; 2]> {
        let refuse = |side: usize, why: String| Error::invalid(format!("the {} ({}) {why}", SIDES[side], names[side]));
        let base = Self::of(names[0]).map_err(|why| refuse(0, why))?;
        let head = Self::of(names[1]).map_err(|why| refuse(1, why))?;
        let head = head.beside(&base);
        let base = match (base.beside(&head), &head) {
            (Self::Commit(tip), Self::Commit(_) | Self::WorkingTree) => {
                Self::Commit(base_commit(names[0], tip, &head).map_err(|why| refuse(0, why))?)
            }
            (base, _) => base,
        };
        let placed = |origin: Self, name: &str| match (origin, directory) {
            (Self::Folder(_), Some(directory)) if name == "." => Self::Folder(directory.to_owned()),
            (origin, _) => origin,
        };
        Ok([placed(base, names[0]), placed(head, names[1])])
    }

    fn beside(self, other: &Self) -> Self {
        let is_here = |folder: &Path| Path::new(".").canonicalize().is_ok_and(|here| here == folder);
        match (&self, other) {
            (Self::Folder(folder), Self::Commit(_)) if is_here(folder) => Self::WorkingTree,
            _ => self,
        }
    }
}

/// The commit that `name` means as the base of `head`, where `tip` is the one that it names.
///
/// A branch moves on, and what it has gained since the head left it is not the head's doing. So it means the merge base.
/// The error continues a sentence that starts with the name.
pub fn base_commit(name: &str, tip: String, head: &Origin) -> Result<String, String> {
    let reference =
        git(&["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name]).unwrap_or_default();
    let is_branch = ["refs/heads/", "refs/remotes/"].iter().any(|kind| reference.starts_with(kind));
    // Git names the current branch for these two, but the user has named a commit.
    let is_current_commit = name == "HEAD" || name == "@";
    if !is_branch || is_current_commit {
        return Ok(tip);
    }
    let head_commit = match head {
        Origin::Commit(commit) => commit.clone(),
        _ => commit_of("HEAD").map_err(|error| format!("cannot be compared with this checkout: {error}"))?,
    };
    let itself = format!("to compare with its newest commit, write {name}^0");
    let Ok(merge_base) = git(&["merge-base", &tip, &head_commit]) else {
        if is_parent(&tip, &head_commit) {
            return Ok(tip);
        }
        return Err(format!(
            "has no commit in common with the head: in a shallow clone run `git fetch --unshallow`, or, {itself}"
        ));
    };
    let is_past_head = merge_base == head_commit && merge_base != tip;
    if is_past_head && *head != Origin::WorkingTree {
        return Err(format!("holds the head already, which would be compared with itself: {itself}"));
    }
    Ok(merge_base)
}

/// A shallow clone hides a commit's parents from `merge-base`, but the commit still names them.
fn is_parent(parent: &str, commit: &str) -> bool {
    let object = git(&["cat-file", "commit", commit]).unwrap_or_default();
    let mut headers = object.lines().take_while(|line| !line.is_empty());
    headers.any(|line| line.strip_prefix("parent ") == Some(parent))
}
