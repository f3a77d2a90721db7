//! Tells a side's own files from those of libraries, and names them alike on both sides.

use std::path::{Path, PathBuf};

use crate::harness::Side;

/// A package's files are named from here on.
const PACKAGE_FOLDERS: [&str; 4] = ["/node_modules/", "/site-packages/", "/dist-packages/", "/vendor/"];

pub struct Project {
    pub root: PathBuf,
    /// A suite may put the side's executables here.
    pub scratch: PathBuf,
}

impl Project {
    pub fn of(side: &Side) -> Self {
        // Profilers give real paths.
        let root = side.tree.root.canonicalize().unwrap_or_else(|_| side.tree.root.clone());
        Self { root, scratch: side.scratch().to_owned() }
    }

    /// The path in the tree, if the file is the project's own.
    pub fn own_path(&self, file: &str) -> Option<String> {
        let inside = Path::new(file).strip_prefix(&self.root).ok()?.to_str()?;
        in_package(&format!("/{inside}")).is_none().then(|| inside.to_owned())
    }

    pub fn has_built(&self, object: &str) -> bool {
        let is_in_scratch = Path::new(object).starts_with(&self.scratch) && in_package(object).is_none();
        is_in_scratch || self.own_path(object).is_some()
    }
}

fn in_package(file: &str) -> Option<&str> {
    let rests = PACKAGE_FOLDERS.iter().filter_map(|folder| Some(file.rsplit_once(folder)?.1));
    rests.min_by_key(|rest| rest.len())
}

/// A short name for a library's source file: its path in its package, or else its folder and its name.
pub fn library_path(file: &str) -> &str {
    let last_two = || file.rmatch_indices('/').nth(1).map_or(file, |(slash, _)| &file[slash + 1..]);
    in_package(file).unwrap_or_else(last_two)
}
