//! Runs commands and measures them: wall time, CPU time and peak memory.
//!
//! Commands are started by a launcher, which is this program run afresh. It outlives the harness, even one that is killed,
//! for long enough to kill what the commands have left running.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::finished::{Finished, end_of};
use super::invocation::{Ended, Invocation, STDERR, STDOUT, Usage};
use crate::harness::Failure;
use crate::support::child::last_line;
use crate::support::error::{Context, Error, Result};
use crate::support::interrupt;
use crate::support::time::Micros;

/// The hidden subcommand with which this program is the launcher.
pub const LAUNCHER: &str = "launch";
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Dropping it kills every process that its commands have left.
pub struct Launcher {
    process: RefCell<Child>,
    answers: Receiver<String>,
    failures: Rc<RefCell<Vec<Ended>>>,
}

impl Launcher {
    pub fn start() -> Result<Self> {
        let mut command = Command::new(std::env::current_exe().context("finding this program")?);
        // In a group of its own it outlives a Ctrl-C, and then sees its input close and cleans up.
        command.arg(LAUNCHER).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().context("starting the launcher")?;
        let output = BufReader::new(process.stdout.take().expect("it is piped"));
        let (sender, answers) = crossbeam_channel::bounded(1);
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Ok(Self { process: process.into(), answers, failures: Rc::default() })
    }

    /// All that the commands start descends from this process.
    pub fn id(&self) -> u32 {
        self.process.borrow().id()
    }

    /// The processes that commands have left running and that have failed since. Each run adds to the list.
    pub(super) fn failures(&self) -> Rc<RefCell<Vec<Ended>>> {
        self.failures.clone()
    }

    /// A command that fails is no error here: see [`Finished::succeeded`].
    pub fn run(&self, invocation: &Invocation) -> Result<Finished> {
        self.begin(invocation)?;
        self.finish(invocation)
    }

    /// Waits for the command that was begun.
    pub fn finish(&self, invocation: &Invocation) -> Result<Finished> {
        loop {
            if let Some(finished) = self.wait(invocation, POLL_INTERVAL)? {
                return Ok(finished);
            }
        }
    }

    /// Starts a command. The one before must have ended.
    pub fn begin(&self, invocation: &Invocation) -> Result<()> {
        interrupt::check()?;
        let request = serde_json::to_string(invocation).map_err(Error::invalid)? + "\n";
        let mut process = self.process.borrow_mut();
        let input = process.stdin.as_mut().ok_or_else(lost)?;
        input.write_all(request.as_bytes()).map_err(|_| lost())
    }

    /// Gives `None` if the command that was begun is still running after `timeout`.
    pub fn wait(&self, invocation: &Invocation, timeout: Duration) -> Result<Option<Finished>> {
        let answer = self.answers.recv_timeout(timeout);
        interrupt::check()?;
        let usage: Usage = match answer {
            Ok(answer) => serde_json::from_str(&answer).map_err(|_| lost())?,
            Err(RecvTimeoutError::Timeout) => return Ok(None),
            Err(RecvTimeoutError::Disconnected) => return Err(lost()),
        };
        self.failures.borrow_mut().extend(usage.ended.iter().filter(|ended| ended.has_failed()));
        let stdout = if invocation.stdout.is_some() { "/dev/null".into() } else { invocation.folder.join(STDOUT) };
        Ok(Some(Finished { usage, stdout, stderr: end_of(&invocation.folder.join(STDERR)) }))
    }
}

fn lost() -> Error {
    Error::Panic("the launcher has ended".to_owned())
}

impl Drop for Launcher {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.process.get_mut().wait();
    }
}

/// Runs `arguments` with no shell and no input. Its output goes to files in `folder`.
pub fn run_measured(arguments: &[String], timeout: Micros, folder: &Path) -> Result<Finished, Failure> {
    Launcher::start()?.run(&Invocation::new(arguments.into(), timeout, folder))?.succeeded(&arguments[0])
}

/// Runs a program only to learn whether it accepts these arguments. Exit status 2 means that it does not.
pub fn try_arguments(arguments: &[String], timeout: Micros, folder: &Path) -> Result<(), Failure> {
    let finished = Launcher::start()?.run(&Invocation::new(arguments.into(), timeout, folder))?;
    if finished.usage.exit_code == Some(2) {
        return Err(Failure::Skipped(format!("it refuses{}", last_line(&finished.stderr))));
    }
    finished.succeeded(&arguments[0]).map(drop)
}
