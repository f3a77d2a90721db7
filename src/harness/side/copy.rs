//! Copies files from the checkout to a side's tree. A copy is never a hard link, through which a build could harm the original.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::repository::Repository;
use super::scratch;
use crate::support::error::{Context, Result};
use crate::support::interrupt;

/// Included files are given this time, the start of 2000. Whatever a build makes from the tree's sources, it then makes again.
const LONG_AGO: Duration = Duration::from_secs(946_684_800);

/// Copies every file that git does not ignore, with its time. Git is not asked what has changed, as it can be told to overlook files.
pub fn working_tree(repository: &Repository, root: &Path) -> Result<()> {
    std::fs::create_dir_all(root).context(root.display())?;
    for path in repository.files()? {
        interrupt::check()?;
        let source = repository.top.join(&path);
        let Ok(found) = source.symlink_metadata() else { continue };
        if scratch::holds(&path) || passes_link(&repository.top, &path) {
            continue;
        }
        if found.is_dir() && source.join(".git").exists() {
            working_tree(&Repository::of(&source)?, &root.join(&path))?;
        } else {
            entry(&source, &root.join(&path), None).context(source.display())?;
        }
    }
    repository.head().map_or(Ok(()), |commit| repository.adopt(&commit, root))
}

/// Copies a file or a whole folder, in place of any that the tree has at that path.
pub fn included(top: &Path, path: &Path, root: &Path) -> Result<()> {
    let source = top.join(path);
    let copy = root.join(path);
    // Through a link, the copy could land outside the tree, and even on the user's own file.
    if passes_link(root, path) {
        return Ok(());
    }
    // The tree may have a file, a folder or nothing there.
    let _ = std::fs::remove_file(&copy).or_else(|_| std::fs::remove_dir_all(&copy));
    let walk = WalkDir::new(&source).follow_root_links(false).into_iter();
    for found in walk.filter_entry(|found| !scratch::holds(Path::new(found.file_name()))) {
        interrupt::check()?;
        let found = found.map_err(io::Error::from).context(source.display())?;
        let copy = root.join(found.path().strip_prefix(top).unwrap_or(path));
        entry(found.path(), &copy, Some(SystemTime::UNIX_EPOCH + LONG_AGO)).context(found.path().display())?;
    }
    Ok(())
}

pub fn has_time_of_included(file: &Path) -> bool {
    file.metadata().and_then(|found| found.modified()).is_ok_and(|time| time == SystemTime::UNIX_EPOCH + LONG_AGO)
}

/// Points each link into the checkout at the tree's own file, and each link that leaves the tree at what it names in the checkout.
pub fn redirect_links(top: &Path, root: &Path) -> Result<()> {
    for link in WalkDir::new(root).into_iter().flatten().filter(walkdir::DirEntry::path_is_symlink) {
        redirect_link(link.path(), top, root).context(link.path().display())?;
    }
    Ok(())
}

fn redirect_link(link: &Path, top: &Path, root: &Path) -> io::Result<()> {
    let target = std::fs::read_link(link)?;
    let folder = link.parent().and_then(|folder| folder.strip_prefix(root).ok()).unwrap_or(Path::new(""));
    if target.is_relative() && !leaves(folder, &target) {
        return Ok(());
    }
    let in_checkout = top.join(folder).join(&target);
    let resolved = in_checkout.canonicalize().unwrap_or(in_checkout);
    let new_target = match resolved.strip_prefix(top).map(|inside| root.join(inside)) {
        Ok(own) if own.exists() && own != link => own,
        _ if target.is_relative() => resolved,
        _ => return Ok(()),
    };
    std::fs::remove_file(link)?;
    std::os::unix::fs::symlink(new_target, link)
}

pub fn set_modified(file: &Path, time: SystemTime) -> io::Result<()> {
    std::fs::File::open(file)?.set_modified(time)
}

/// Whether a relative `target` leads above the root, from a `folder` below it.
fn leaves(folder: &Path, target: &Path) -> bool {
    let mut depth = folder.components().count();
    for part in target.components() {
        match part {
            Component::ParentDir if depth == 0 => return true,
            Component::ParentDir => depth -= 1,
            Component::Normal(_) => depth += 1,
            _ => {}
        }
    }
    false
}

pub fn passes_link(root: &Path, path: &Path) -> bool {
    path.ancestors().skip(1).any(|folder| root.join(folder).components().collect::<PathBuf>().is_symlink())
}

/// Copies a file or a link, or makes a folder. Without `modified`, a file keeps its own time.
fn entry(source: &Path, copy: &Path, modified: Option<SystemTime>) -> io::Result<()> {
    let found = source.symlink_metadata()?;
    std::fs::create_dir_all(if found.is_dir() { copy } else { copy.parent().unwrap_or(copy) })?;
    if found.is_symlink() {
        std::os::unix::fs::symlink(std::fs::read_link(source)?, copy)?;
    } else if found.is_file() {
        std::fs::copy(source, copy)?;
        set_modified(copy, modified.unwrap_or(found.modified()?))?;
    }
    Ok(())
}
