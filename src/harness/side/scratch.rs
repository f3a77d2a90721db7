//! The temporary folder of a side.

use std::path::{Path, PathBuf};

use crate::support::child::Guard;
use crate::support::error::{Context, Result};

const PREFIX: &str = "wordstorm-side-";

/// The second attempt is for read-only folders, as Go's modules have, and for a command that was still being killed.
const REMOVE: &str = r#"rm -rf "$1" || { chmod -R u+w "$1"; sleep 1; rm -rf "$1"; }"#;

/// A folder that only this user can read. Another process removes it, so that it goes even if this one is killed.
pub struct Scratch {
    path: PathBuf,
    remover: Guard,
}

impl Scratch {
    /// All have paths of one length, because that alone can change a program's speed.
    pub fn new() -> Result<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir();
        let folder = folder.context("a temporary folder")?;
        let path = folder.path().canonicalize().context("a temporary folder")?;
        let remover = Guard::start(REMOVE, &[path.as_os_str()]).context("a temporary folder")?;
        let _ = folder.keep();
        Ok(Self { path, remover })
    }

    pub fn keep(&mut self) {
        self.remover.cancel();
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// Whether a path leads into the folder of some side. The temporary folder may be inside the repository.
pub fn holds(path: &Path) -> bool {
    path.iter().any(|part| part.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
}
