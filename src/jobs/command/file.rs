//! A file of commands and suites for `gate` and `bisect`, such as a repository's `wordstorm.toml`.
//!
//! The checkout's version says what both sides run, and how they are judged. Each tree may hold a version of its own,
//! which says how that tree is built, and which of the commands it has.

use std::path::{Path, PathBuf};

use super::metrics::metrics;
use super::settings::{JOB_NAME, Settings, SettingsLayer, SuiteSettings};
use crate::harness::git::git;
use crate::harness::{Tree, Workload};
use crate::settings::empty_layer;
use crate::support::error::{Context, Result};
use crate::support::units::require;

pub const PROJECT_FILE: &str = "wordstorm.toml";

pub struct WorkloadFile {
    /// These are full paths. Commands run in each side's counterpart of `directory`.
    path: PathBuf,
    pub directory: PathBuf,
    /// They are laid over every version of the file.
    flags: SettingsLayer,
}

impl WorkloadFile {
    /// The nearest project file in the current folder or above it, within the repository.
    pub fn find() -> Option<PathBuf> {
        let here = Path::new(".").canonicalize().ok()?;
        let top = git(&["rev-parse", "--show-toplevel"]).map_or(here.clone(), PathBuf::from);
        let folders = here.ancestors().take_while(|folder| folder.starts_with(&top));
        folders.map(|folder| folder.join(PROJECT_FILE)).find(|path| path.is_file())
    }

    /// A project file's commands run in its folder, and those of any other workload in the current one.
    pub fn new(given: &Path, flags: SettingsLayer) -> Result<Self> {
        let here = Path::new(".").canonicalize().context("the current folder")?;
        let path = here.join(given);
        let folder = path.parent().unwrap_or(&path).canonicalize().context(given.display())?;
        let path = folder.join(path.file_name().unwrap_or_default());
        require(path.is_file(), format_args!("{} is not a file", given.display()))?;
        let directory = if path.ends_with(PROJECT_FILE) { folder } else { here };
        Ok(Self { path, directory, flags })
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().display().to_string()
    }

    /// Whether the commands that run are the file's, and not one from the command line.
    pub fn gives_commands(&self) -> bool {
        !self.flags.measurement.command.is_given()
    }

    pub fn workload(&self) -> Result<Workload> {
        self.load(&self.path)
    }

    /// The settings in a tree's own version. One that cannot be read counts as none, so that a change can mend it.
    pub fn settings_in(&self, tree: &Tree) -> Option<Settings> {
        self.load(&self.path_in(tree)?).ok()?.single().ok()
    }

    /// Whether a tree has a version that is not the checkout's.
    pub fn differs_in(&self, tree: &Tree) -> bool {
        self.path_in(tree).is_some_and(|own| std::fs::read(own).ok() != std::fs::read(&self.path).ok())
    }

    fn path_in(&self, tree: &Tree) -> Option<PathBuf> {
        let own = match self.path.strip_prefix(&self.directory) {
            Ok(below) => tree.directory.join(below),
            Err(_) => tree.counterpart(&self.path)?,
        };
        own.is_file().then_some(own)
    }

    fn load(&self, path: &Path) -> Result<Workload> {
        let mut workload = Workload::load(&path.to_string_lossy(), |job| {
            let is_of_commands = job.is_none_or(|job| job == JOB_NAME);
            require(is_of_commands, format_args!("{} must have job = \"{}\"", path.display(), JOB_NAME))?;
            Ok(Workload::new(JOB_NAME, empty_layer::<Settings>(), metrics()))
        })?;
        let mut flags = self.flags.clone();
        if let Some(given) = self.flags.suite.first() {
            let listed = workload.layer_of::<Settings>().suite.first().map_or(&[][..], Vec::as_slice);
            flags.suite.set(given.iter().flat_map(|suite| chosen(suite, listed)).collect());
        }
        workload.layer.overlay(&flags);
        Ok(workload)
    }
}

/// A suite's flag chooses the file's suites of that framework, and replaces what it gives of their settings.
fn chosen(given: &SuiteSettings, listed: &[SuiteSettings]) -> Vec<SuiteSettings> {
    let mut suites: Vec<_> = listed.iter().filter(|suite| suite.framework == given.framework).cloned().collect();
    // A command of the user's is that of one suite.
    if suites.is_empty() || !given.args.is_empty() {
        return vec![given.clone()];
    }
    if !given.filter.is_empty() {
        suites.iter_mut().for_each(|suite| suite.filter.clone_from(&given.filter));
    }
    suites
}
