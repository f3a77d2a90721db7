//! Starts a command: from a subshell on Linux, and directly elsewhere.

use std::io;
use std::process::Command;

use rustix::process::Pid;

use super::process::Scheduled;
use super::started::Started;
use super::subshell::{self, Subshell};
pub use super::subshell::{InstructionCounter, nth_core};
use crate::support::os::is_linux;

/// The command that [`Ready::new`] takes. `added_names` are those of the variables that the caller will set.
pub fn command<'a>(arguments: &[String], added_names: impl Iterator<Item = &'a str>) -> io::Result<Command> {
    if is_linux() {
        return subshell::command(arguments, added_names);
    }
    let mut command = Command::new(&arguments[0]);
    command.args(&arguments[1..]);
    Ok(command)
}

/// A command that has nothing left to do but start.
pub enum Ready {
    Subshell(Subshell),
    Direct(Box<Command>),
}

impl Ready {
    /// The command must be set to have a process group of its own.
    pub fn new(command: Command) -> io::Result<Self> {
        if is_linux() { Subshell::new(command).map(Self::Subshell) } else { Ok(Self::Direct(Box::new(command))) }
    }

    /// The process that will become the program, if there is one yet.
    pub fn subshell(&self) -> Option<&Subshell> {
        if let Self::Subshell(subshell) = self { Some(subshell) } else { None }
    }

    pub fn count_instructions(&self) -> Option<InstructionCounter> {
        self.subshell()?.count_instructions()
    }

    pub fn scheduled(&self) -> Option<Scheduled> {
        self.subshell()?.scheduled()
    }

    /// Keeps the program and its children on one core.
    pub fn pin(&self, core: usize) -> io::Result<()> {
        self.subshell().ok_or(io::ErrorKind::Unsupported)?.pin(core)
    }

    pub fn start(self) -> io::Result<Started> {
        match self {
            Self::Subshell(subshell) => subshell.start(),
            Self::Direct(mut command) => {
                let pid = Pid::from_child(&command.spawn()?);
                Ok(Started { pid, group: pid })
            }
        }
    }
}

/// On Linux, a process whose parent has ended becomes our child, so that even a daemon can be found and killed.
pub fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if is_linux() {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    }
    Ok(())
}
