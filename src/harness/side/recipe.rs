//! How every side of a comparison is made.

use std::path::PathBuf;

use crate::support::time::Micros;

#[derive(Clone, Default)]
pub struct Recipe {
    /// The full path of the folder in whose counterpart commands run, if that is not the current one.
    pub directory: Option<PathBuf>,
    /// Shell lines.
    pub build: Option<String>,
    pub setups: Vec<String>,
    pub setup_timeout: Micros,
    /// What git ignores and the sides need.
    pub include: Vec<PathBuf>,
    /// The files and folders that the base takes from the head.
    pub from_head: Vec<PathBuf>,
    /// The files that the harness itself reads from the checkout, for both sides.
    pub inputs: Vec<PathBuf>,
    /// The program is meant to be the same on both sides, which differ only in what it reads.
    pub shares_program: bool,
    /// Only some of the project's cases run, so a change may well lie in code that none of them uses.
    pub is_partial: bool,
}
