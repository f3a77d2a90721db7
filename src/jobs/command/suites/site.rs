//! A suite in the folder where it runs: in a side's tree, or in the current folder.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::harness::{Finished, Invocation, Session, Side};
use crate::jobs::command::program::Method;
use crate::support::error::{Context, Error, Result};
use crate::support::files;
use crate::support::interrupt;
use crate::support::time::Micros;

const BUILD_TIMEOUT: Micros = Micros::seconds(3600);
/// The run that finds the benchmarks runs them all, so it may take this many times `--timeout`.
const FIRST_RUN_TIMEOUTS: i64 = 10;

/// Where a suite is built and run.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Side(&'a Side),
    /// The current folder.
    Here(&'a Rc<Session>),
}

impl Place<'_> {
    /// Adds a remedy to an error, if there is a likely one.
    pub(super) fn explain(self, error: String) -> String {
        match self {
            Self::Side(side) => side.explain(error),
            Self::Here(_) => error,
        }
    }
}

pub struct Site {
    pub framework: &'static str,
    pub filter: String,
    /// The user's own command, with this side's files in it. It may be empty.
    pub command: Vec<String>,
    pub session: Rc<Session>,
    pub directory: PathBuf,
    /// Nothing above this folder belongs to the project.
    pub root: PathBuf,
    /// All that we write goes here. No other side or suite uses it.
    pub folder: PathBuf,
    /// It is the user's own folder, in which nothing is built.
    pub is_here: bool,
    /// See [`Method::iterations`].
    pub iterations: Rc<RefCell<HashMap<String, u64>>>,
    /// A run without its arguments.
    template: Invocation,
    _temporary: Option<TempDir>,
}

impl Site {
    pub fn new(
        framework: &'static str,
        filter: &str,
        command: &[String],
        place: Place<'_>,
        method: &Method,
    ) -> Result<Self> {
        let here = std::env::current_dir().context("the current folder")?;
        let (session, root, folder, temporary) = match place {
            Place::Side(side) => {
                let folder = side.scratch().join(format!("suite-{}", digest((framework, filter, command))));
                std::fs::create_dir_all(&folder).context(folder.display())?;
                (&side.session, side.tree.root.clone(), folder, None)
            }
            Place::Here(session) => {
                let temporary = files::temporary_folder()?;
                (session, PathBuf::from("/"), temporary.path().to_owned(), Some(temporary))
            }
        };
        let mut template = session.invocation(command.to_vec(), method.settings.timeout);
        if let Place::Side(side) = place {
            template = side.place(template);
        }
        Ok(Self {
            framework,
            filter: filter.to_owned(),
            command: std::mem::take(&mut template.arguments),
            session: session.clone(),
            directory: template.directory.clone().unwrap_or(here),
            root,
            folder: std::path::absolute(&folder).context(folder.display())?,
            is_here: temporary.is_some(),
            iterations: method.iterations.clone(),
            template,
            _temporary: temporary,
        })
    }

    /// The user's command, or else the usual one, whose words have single spaces between them.
    pub fn command_or(&self, usual: &str) -> Vec<String> {
        if self.command.is_empty() { words(usual) } else { self.command.clone() }
    }

    pub fn invocation(&self, arguments: Vec<String>) -> Invocation {
        Invocation { arguments, ..self.template.clone() }
    }

    /// The value that a variable has in a run.
    pub fn variable(&self, name: &str) -> Option<String> {
        match self.template.environment.iter().rfind(|(own, _)| own == name) {
            Some((_, value)) => value.clone(),
            None => std::env::var(name).ok(),
        }
    }

    /// The full path of a file in our own folder.
    pub fn path(&self, name: &str) -> String {
        self.folder.join(name).display().to_string()
    }

    pub fn write(&self, name: &str, text: &str) -> Result<String> {
        let path = self.path(name);
        std::fs::write(&path, text).context(&path)?;
        Ok(path)
    }

    /// Reads a file that a run has written and removes it, so that it cannot be taken for the next run's.
    pub fn take(&self, name: &str) -> Option<String> {
        let path = self.path(name);
        let bytes = std::fs::read(&path).ok()?;
        std::fs::remove_file(&path).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Runs a build tool, and gives its standard output.
    pub fn build(&self, name: &str, arguments: Vec<String>) -> Result<String> {
        let finished = self.run(name, &Invocation { timeout: BUILD_TIMEOUT, ..self.invocation(arguments) })?;
        std::fs::read_to_string(&finished.stdout).context(format_args!("the output of {name}"))
    }

    /// The run that shows which benchmarks there are.
    pub fn first_run(&self, name: &str, invocation: Invocation) -> Result<Finished> {
        let timeout = Micros(invocation.timeout.0.saturating_mul(FIRST_RUN_TIMEOUTS));
        self.run(name, &Invocation { timeout, ..invocation })
    }

    /// A run that fails is [`Error::Invalid`].
    pub fn run(&self, name: &str, invocation: &Invocation) -> Result<Finished> {
        let outcome = self.session.run(name, invocation);
        interrupt::check()?;
        outcome.map_err(Error::invalid)
    }

    /// A gate asks for a side's benchmarks several times. They are found anew only if its variables have changed, as
    /// they do when the gate tries a search path.
    pub fn cached<T: Serialize + DeserializeOwned>(&self, find: impl FnOnce() -> Result<T>) -> Result<T> {
        let port = self.session.port_variable();
        let mut environment: Vec<_> = self.template.environment.iter().filter(|variable| **variable != port).collect();
        environment.sort();
        let name = format!("listing-{}.json", digest(environment));
        if let Some(known) = std::fs::read(self.path(&name)).ok().and_then(|json| serde_json::from_slice(&json).ok()) {
            return Ok(known);
        }
        let found = find()?;
        self.write(&name, &serde_json::to_string(&found).map_err(Error::invalid)?)?;
        Ok(found)
    }

    /// A path from the current folder, if it lies in that.
    pub fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.directory).unwrap_or(path).display().to_string()
    }
}

pub fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

pub fn variable(name: &str, value: impl Into<String>) -> (String, Option<String>) {
    (name.to_owned(), Some(value.into()))
}

/// A part of a file's name that differs when the value does.
pub fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
