//! What the harness asks of the launcher, and what it gets back.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use crate::harness::os::Resources;
use crate::support::time::Micros;

/// The files in an invocation's folder that get the command's output.
pub const STDOUT: &str = "stdout";
pub const STDERR: &str = "stderr";
/// Without these, an interpreter draws a new seed in each run, and its hash tables do other work.
const SEED_VARIABLES: [&str; 2] = ["PYTHONHASHSEED", "PERL_HASH_SEED"];

/// One run of a command, with no shell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Invocation {
    pub arguments: Vec<String>,
    pub timeout: Micros,
    /// Where its output goes. The size of this folder is limited.
    pub folder: PathBuf,
    /// Without one, it runs in the current directory.
    pub directory: Option<PathBuf>,
    /// A variable without a value is removed.
    pub environment: Vec<(String, Option<String>)>,
    /// Without one, its input is empty.
    pub stdin: Option<PathBuf>,
    /// A device or a named pipe, in place of the file in the folder.
    pub stdout: Option<PathBuf>,
    /// What it leaves running, such as a server, lives until the launcher ends.
    pub may_leave_processes: bool,
    /// Count its instructions with the CPU's own counters.
    pub uses_counters: bool,
    /// The exit statuses that count as success, besides 0.
    pub accepted_statuses: Vec<i32>,
    /// The launcher takes no samples of its memory, because the caller takes its own or needs none.
    pub skips_samples: bool,
    /// It runs only on this core.
    pub core: Option<usize>,
    /// Find out which files and sockets it uses. That slows it.
    pub is_traced: bool,
}

impl Invocation {
    pub fn new(arguments: Vec<String>, timeout: Micros, folder: &Path) -> Self {
        Self { arguments, timeout, folder: folder.to_owned(), ..Self::default() }
    }

    /// The value that the command would see, unless that is empty.
    fn variable(&self, name: &str) -> Option<String> {
        let own = self.environment.iter().rfind(|(variable, _)| variable == name);
        let value = own.map_or_else(|| std::env::var(name).ok(), |(_, value)| value.clone());
        value.filter(|value| !value.is_empty())
    }

    /// Puts an item at the start of a variable that holds a list.
    pub fn prepend_to(&mut self, name: &str, item: &str, separator: &str) {
        let rest = self.variable(name).map(|rest| format!("{separator}{rest}")).unwrap_or_default();
        self.environment.push((name.to_owned(), Some(format!("{item}{rest}"))));
    }

    /// A seed that the user has set is kept.
    pub fn with_fixed_seeds(mut self, seed: u32) -> Self {
        for name in SEED_VARIABLES {
            if self.variable(name).is_none() {
                self.environment.push((name.to_owned(), Some(seed.to_string())));
            }
        }
        self
    }
}

/// CPU time and memory cover every process under the launcher during the run: the command, its children whether it
/// waits for them or not, and what earlier commands have left running.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// The peak of their memory together. It is never less than the peak of the largest.
    pub resident_bytes: u64,
    pub instructions: Option<u64>,
    /// How long it waited for a core. This is known only if one thread did nearly all the work.
    pub queued_seconds: Option<f64>,
    /// What a traced run used, or why that is not known.
    pub resources: Option<Result<Resources, String>>,
    /// Why it did not succeed.
    pub fault: Option<String>,
    pub exit_code: Option<i32>,
    /// What earlier commands have left running used the CPU during this run.
    pub has_busy_background: bool,
    /// The ids of the processes that this run has left to the launcher.
    pub left_running: Vec<u32>,
    /// The processes that were left to the launcher, and have ended since the run before.
    pub ended: Vec<Ended>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ended {
    pub id: u32,
    pub wait_status: i32,
}

impl Ended {
    pub fn status(self) -> ExitStatus {
        ExitStatus::from_raw(self.wait_status)
    }

    pub fn has_failed(self) -> bool {
        !self.status().success()
    }

    /// It was told to end. A program that catches the signal usually exits with 128 more than its number.
    pub fn was_stopped(self) -> bool {
        let signal = self.status().signal().or(self.status().code().map(|code| code - 128));
        let requests = [Signal::TERM, Signal::INT, Signal::HUP, Signal::KILL, Signal::PIPE];
        requests.iter().any(|request| Some(request.as_raw()) == signal)
    }
}
