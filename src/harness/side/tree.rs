//! The files of one side of a comparison: a folder as it is, or a temporary copy that leaves the checkout alone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use itertools::Itertools;

use super::code::is_dependency;
use super::copy;
use super::inventory::Inventory;
use super::origin::Origin;
use super::overlay;
use super::paths::Home;
use super::recipe::Recipe;
use super::repository::Repository;
use super::scratch::Scratch;
use crate::harness::git::Revision;
use crate::support::error::{Context, Error, Result};

/// Some file systems keep times only in steps of this size.
const TIME_STEP: Duration = Duration::from_secs(2);

pub struct Tree {
    pub root: PathBuf,
    /// Where commands run. In a copy it is the counterpart of the recipe's directory.
    pub directory: PathBuf,
    pub revision: Option<Revision>,
    pub(super) origin: Origin,
    /// The folders whose files a command may name, and this side must not use.
    pub(super) homes: Vec<Home>,
    /// It does not hold the included files.
    pub(super) inventory: Inventory,
    /// The files and folders that both sides take from the checkout, relative to the root.
    pub(super) included: Vec<PathBuf>,
    /// What git ignores in the checkout, if anything is included.
    ignored: Vec<PathBuf>,
    pub(super) scratch: Scratch,
}

impl Tree {
    /// The base and the head. Both are made before either is built, so that an edit during a build reaches neither.
    pub fn pair(origins: [Origin; 2], recipe: &Recipe) -> Result<[Self; 2]> {
        let mut base = Self::new(&origins[0], recipe)?;
        let head = Self::new(&origins[1], recipe)?;
        base.take_benchmarks(&head, recipe)?;
        let mut trees = [base, head];
        for (side, other) in [(0, 1), (1, 0)] {
            trees[side].date_against(&trees[other])?;
            let home = trees[side].home_beside(&trees[other], recipe)?;
            trees[side].homes.extend(home);
        }
        Ok(trees)
    }

    pub fn new(origin: &Origin, recipe: &Recipe) -> Result<Self> {
        let scratch = Scratch::new()?;
        if let Origin::Folder(folder) = origin {
            return Ok(Self {
                root: folder.clone(),
                directory: folder.clone(),
                revision: Revision::checked_out(folder),
                origin: origin.clone(),
                homes: Vec::new(),
                inventory: Inventory::of(folder, &[]),
                included: Vec::new(),
                ignored: Vec::new(),
                scratch,
            });
        }
        let here = Path::new(".");
        let repository = Repository::of(here)?;
        let included: Vec<_> = recipe.include.iter().map(|path| in_checkout(path, &repository.top)).try_collect()?;
        let root = scratch.path().join("tree");
        let revision = if let Origin::Commit(commit) = origin {
            repository.check_out(commit, &root)?;
            Revision::named(here, commit)
        } else {
            copy::working_tree(&repository, &root)?;
            Revision::checked_out(here)
        };
        let inventory = Inventory::of(&root, &included.iter().map(|path| root.join(path)).collect_vec());
        for path in &included {
            overlay::check_included(path, &repository.top, &root)?;
            copy::included(&repository.top, path, &root)?;
        }
        copy::redirect_links(&repository.top, &root)?;
        let prefix = directory_of(recipe)?.strip_prefix(&repository.top).map(Path::to_owned).unwrap_or_default();
        let directory = root.join(prefix).components().collect();
        let ignored = if included.is_empty() { Vec::new() } else { repository.ignored()? };
        let homes = vec![Home { path: repository.top, counterpart: root.clone() }];
        Ok(Self { root, directory, revision, origin: origin.clone(), homes, inventory, included, ignored, scratch })
    }

    /// Replaces its own benchmarks with those that the recipe takes from the head. Neither tree has been built.
    pub fn take_benchmarks(&mut self, head: &Self, recipe: &Recipe) -> Result<()> {
        if recipe.from_head.is_empty() {
            return Ok(());
        }
        if self.is_folder() || head.is_folder() {
            return Err(Error::invalid("--benchmarks-from needs revisions, because a folder is used as it is"));
        }
        let top = Repository::of(Path::new("."))?.top;
        for path in &recipe.from_head {
            overlay::lay_over(path, &top, (&self.root, &self.inventory), (&head.root, &head.inventory))?;
        }
        copy::redirect_links(&head.root, &self.root)?;
        let included = self.included.iter().map(|path| self.root.join(path)).collect_vec();
        self.inventory = Inventory::of(&self.root, &included);
        Ok(())
    }

    /// It is then not removed, however this process ends.
    pub fn keep(&mut self) {
        if !self.is_folder() {
            self.scratch.keep();
        }
    }

    fn is_folder(&self) -> bool {
        matches!(self.origin, Origin::Folder(_))
    }

    /// Gives a commit's files the times that they would have if it were checked out over `other`. A build that goes by
    /// times, as make does, then remakes a committed file whose source differs, and treats all others alike on both sides.
    pub fn date_against(&self, other: &Self) -> Result<()> {
        if !matches!(self.origin, Origin::Commit(_)) {
            return Ok(());
        }
        let now = SystemTime::now();
        let changes = self.changes(other);
        for path in self.inventory.paths().filter(|path| !self.root.join(path).is_symlink()) {
            let time = if changes.contains(path) {
                now
            } else if other.origin == Origin::WorkingTree {
                other.root.join(path).metadata().and_then(|found| found.modified()).context(path.display())?
            } else {
                now - TIME_STEP
            };
            copy::set_modified(&self.root.join(path), time).context(path.display())?;
        }
        Ok(())
    }

    /// The further folder that a command may name in place of this side's, when one of the two sides is a folder.
    fn home_beside(&self, other: &Self, recipe: &Recipe) -> Result<Option<Home>> {
        let path = match (&self.origin, &other.origin) {
            (_, Origin::Folder(folder)) => folder.clone(),
            (Origin::Folder(_), _) => directory_of(recipe)?,
            _ => return Ok(None),
        };
        Ok((path != self.directory).then(|| Home { path, counterpart: self.directory.clone() }))
    }

    /// The place in this tree of a file in one of its homes.
    pub fn counterpart(&self, file: &Path) -> Option<PathBuf> {
        self.homes.iter().find_map(|home| Some(home.counterpart.join(file.strip_prefix(&home.path).ok()?)))
    }

    pub(super) fn is_included(&self, file: &Path) -> bool {
        self.included.iter().any(|path| file.starts_with(self.root.join(path)))
    }

    /// Whether a file was included, and the build has not made it anew.
    pub(super) fn is_as_included(&self, file: &Path) -> bool {
        self.is_included(file) && (copy::has_time_of_included(file) || is_dependency(&self.root, file))
    }

    /// The same, for a file that git ignores. Such code is what the user's own build has made.
    pub(super) fn is_ignored_and_as_included(&self, file: &Path) -> bool {
        self.is_as_included(file) && self.ignored.iter().any(|path| file.starts_with(self.root.join(path)))
    }

    /// The files in which the two differed before they were built, from their roots.
    pub fn changes(&self, other: &Self) -> BTreeSet<PathBuf> {
        self.inventory.changes(&other.inventory)
    }

    /// What to add to the error of a command that may have missed a file that git ignores.
    pub(super) fn hint_at_ignored_files(&self, error: &str) -> Option<String> {
        if self.is_folder() {
            return None;
        }
        let repository = Repository::of(Path::new(".")).ok()?;
        let is_suspect = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_named = error.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).any(|word| word == name);
            let holds_ours = self.root.starts_with(repository.top.join(path));
            let is_missing = !holds_ours && !self.root.join(path).exists();
            is_missing && (is_named || name == "node_modules")
        };
        let path = repository.ignored().ok()?.into_iter().find(is_suspect)?;
        let path = repository.top.join(path);
        let path = path.strip_prefix(current_directory().ok()?).unwrap_or(&path).display();
        Some(format!(
            "git ignores {path}, so the side lacks it: if it is made from your code, make it with --build; if both sides \
             are to share it, add --include {path}"
        ))
    }
}

fn directory_of(recipe: &Recipe) -> Result<PathBuf> {
    recipe.directory.clone().map_or_else(current_directory, Ok)
}

fn current_directory() -> Result<PathBuf> {
    Path::new(".").canonicalize().context("the current folder")
}

/// The path from the root of the checkout. If it names a link, the link itself is meant.
fn in_checkout(given: &Path, top: &Path) -> Result<PathBuf> {
    let refuse = |why: &str| Error::invalid(format!("--include {}: {why}", given.display()));
    let path: PathBuf = current_directory()?.join(given).components().collect();
    path.symlink_metadata().map_err(|error| refuse(&error.to_string()))?;
    let resolved = match path.parent().zip(path.file_name()) {
        Some((folder, name)) => folder.canonicalize().map(|folder| folder.join(name)),
        None => path.canonicalize(),
    };
    match resolved.context(given.display())?.strip_prefix(top) {
        Ok(inside) if inside != "" => Ok(inside.to_owned()),
        _ => Err(refuse("it must be a part of the repository")),
    }
}
