//! What the harness asks of the launcher, and what it gets back.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::support::time::Micros;

/// The files in an invocation's folder that get the command's output.
pub const STDOUT: &str = "stdout";
pub const STDERR: &str = "stderr";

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
}

impl Invocation {
    pub fn new(arguments: Vec<String>, timeout: Micros, folder: &Path) -> Self {
        Self { arguments, timeout, folder: folder.to_owned(), ..Self::default() }
    }
}

/// The arguments that run a line in the shell.
pub fn in_shell(line: &str) -> Vec<String> {
    ["sh", "-c", line].map(str::to_owned).into()
}

/// The figures cover the command and all the processes that it waited for.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// The peak of the largest process.
    pub resident_bytes: u64,
    pub instructions: Option<u64>,
    /// Why it did not succeed.
    pub fault: Option<String>,
    pub exit_code: Option<i32>,
}
