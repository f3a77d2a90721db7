//! A tree that has been built, and the way in which commands are placed in it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use itertools::Itertools;

use super::audit;
use super::observer::Observer;
use super::outside::WrittenOutside;
use super::paths::Redirection;
use super::recipe::Recipe;
use super::search_paths::SearchPath;
use super::session::Session;
use super::tree::Tree;
use crate::harness::{Finished, Invocation, Launcher, Placement, in_shell};
use crate::support::error::{Context, Error, Result};
use crate::support::time::Micros;
use crate::support::units::require;

const BUILD_TIMEOUT: Micros = Micros::seconds(3600);
/// These would make a command in the tree use the checkout's repository, or make both sides share their build's output.
const NOT_INHERITED: [&str; 7] = [
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_WORK_TREE",
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_BUILD_BUILD_DIR",
    "PYTHONPYCACHEPREFIX",
];
/// These may name a folder of the checkout, but never the project's code.
const NOT_REDIRECTED: [&str; 6] = ["HOME", "TMPDIR", "PWD", "OLDPWD", "CARGO_HOME", "RUSTUP_HOME"];

/// Its processes end before its files are removed.
pub struct Side {
    pub session: Rc<Session>,
    pub tree: Tree,
    /// What its build and its set-up have opened in the tree.
    pub prepared_from: BTreeSet<PathBuf>,
    pub written_outside: WrittenOutside,
    is_set_up: bool,
    search_paths: Vec<SearchPath>,
}

impl Side {
    /// The error of a side that does not build is [`Error::Invalid`].
    pub fn build(tree: Tree, recipe: &Recipe) -> Result<Self> {
        require(tree.directory.is_dir(), "it does not have the current folder")?;
        let mut side = Self {
            session: Rc::new(Session::new()?),
            tree,
            prepared_from: BTreeSet::new(),
            written_outside: WrittenOutside::default(),
            is_set_up: false,
            search_paths: Vec::new(),
        };
        side.redirection().link_programs(&side.linked_programs()).context("a temporary folder")?;
        if let Some(line) = &recipe.build {
            let mut observer = Observer::start(&[&side.tree], &[], &recipe.inputs)?;
            let started = SystemTime::now();
            let own_line = Redirection { is_for_build: true, ..side.redirection() }.apply(line);
            side.run_build(line, in_shell(&own_line))?;
            let mut seen = observer.take()?;
            audit::check_build(&side.tree, &seen).map_err(Error::invalid)?;
            side.prepared_from = seen.opened.swap_remove(0);
            side.written_outside.note(&own_line, started);
        }
        Ok(side)
    }

    /// A build that fails is [`Error::Invalid`].
    pub fn run_build(&self, name: &str, arguments: Vec<String>) -> Result<Finished> {
        let invocation = self.placement().apply(Invocation::new(arguments, BUILD_TIMEOUT, self.tree.scratch.path()));
        let finished = Launcher::start()?.run(&invocation)?;
        finished.succeeded(name).map_err(|failure| Error::invalid(self.explain(failure.to_string())))
    }

    /// Runs the recipe's set-up, unless that was done. A line that fails is [`Error::Invalid`].
    pub fn set_up(&mut self, recipe: &Recipe) -> Result<()> {
        if self.is_set_up {
            return Ok(());
        }
        for line in &recipe.setups {
            let started = SystemTime::now();
            self.session.set_up(line, &self.place(self.session.untimed(line, recipe.setup_timeout)))?;
            self.written_outside.note(&self.redirection().apply(line), started);
        }
        self.is_set_up = true;
        Ok(())
    }

    /// Kills its servers, which the next [`Self::set_up`] starts again. A set-up that left none is not repeated.
    pub fn stop_servers(&mut self) -> Result<()> {
        if self.session.has_servers() {
            self.session = Rc::new(Session::new()?);
            self.is_set_up = false;
        }
        Ok(())
    }

    /// From now on, its commands look in these folders of the tree first.
    pub fn search_in(&mut self, search_paths: &[SearchPath]) -> Result<()> {
        if self.search_paths == search_paths {
            return Ok(());
        }
        self.search_paths = search_paths.to_vec();
        self.stop_servers()
    }

    /// The same command, run in this tree and on its files.
    pub fn place(&self, mut invocation: Invocation) -> Invocation {
        invocation.arguments = self.redirect(&invocation.arguments);
        if let Some(own) = invocation.stdin.as_ref().and_then(|file| self.redirection().counterpart(file)) {
            invocation.stdin = Some(own);
        }
        self.placement().apply(invocation)
    }

    /// A command's arguments, with this side's files in place of the checkout's.
    pub fn redirect(&self, arguments: &[String]) -> Vec<String> {
        let redirection = self.redirection();
        arguments.iter().map(|argument| redirection.apply(argument)).collect()
    }

    pub fn placement(&self) -> Placement {
        let redirection = self.redirection();
        let inherited =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let mut environment = vec![self.session.port_variable()];
        for (name, value) in inherited.filter(|(name, _)| !NOT_REDIRECTED.contains(&name.as_str())) {
            let own = redirection.apply(&value);
            if own != value {
                environment.push((name, Some(own)));
            }
        }
        environment.extend(self.search_variables());
        // Under `cargo run`, rustup has set this to the checkout's toolchain, and the tree may ask for another.
        let toolchain = std::env::var_os("CARGO").map(|_| "RUSTUP_TOOLCHAIN");
        environment.extend(NOT_INHERITED.into_iter().chain(toolchain).map(|name| (name.to_owned(), None)));
        Placement { directory: Some(self.tree.directory.clone()), environment }
    }

    /// `PATH` and its like, each with this side's own folders before those that it has inherited.
    fn search_variables(&self) -> Vec<(String, Option<String>)> {
        let redirection = self.redirection();
        let found = self.search_paths.iter().map(|search| (search.variable, self.tree.root.join(&search.folder)));
        let mut variables = Vec::new();
        for (name, folders) in found.chain([("PATH", self.linked_programs())]).into_group_map() {
            let own = folders.iter().map(|folder| folder.components().as_path().display().to_string());
            let inherited = std::env::var(name).ok().filter(|value| !value.is_empty());
            let inherited = inherited.map(|value| redirection.apply(&value));
            variables.push((name.to_owned(), Some(own.chain(inherited).join(":"))));
        }
        variables
    }

    /// A folder for what a job keeps about this side. It goes with the tree.
    pub fn scratch(&self) -> &Path {
        self.tree.scratch.path()
    }

    /// Adds a remedy to the error of one of its commands, if there is a likely one.
    pub fn explain(&self, error: String) -> String {
        match self.tree.hint_at_ignored_files(&error) {
            Some(hint) => format!("{error}; {hint}"),
            None => error,
        }
    }

    fn redirection(&self) -> Redirection {
        Redirection { homes: self.tree.homes.clone(), is_for_build: false }
    }

    fn linked_programs(&self) -> PathBuf {
        self.scratch().join("bin")
    }
}
