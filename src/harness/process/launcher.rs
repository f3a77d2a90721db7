//! Runs a command and measures it: wall time, CPU time and peak memory.
//!
//! The command is started by a small launcher, which is this program run afresh. A child inherits its
//! parent's peak memory as its own, so one started by the harness would be charged for the reference.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};
use wait4::Wait4;

use crate::harness::Failure;
use crate::support::error::{Context, Error, Result};
use crate::support::interrupt;
use crate::support::time::Micros;
use crate::support::units::Size;

/// The hidden subcommand that calls [`launch`].
pub const LAUNCHER: &str = "launch";
/// A command that writes more than this is killed. The most rows that can be checked take about half of it.
const MAX_OUTPUT: Size = Size(2 << 30);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub resident_bytes: u64,
    /// Why it did not succeed.
    fault: Option<String>,
    is_misuse: bool,
}

/// A command that has run, with the folder that holds what it wrote.
pub struct Finished {
    pub usage: Usage,
    pub stdout: PathBuf,
    pub stderr: String,
}

/// Runs `arguments` with no shell and no input. Its output goes to files in `folder`.
pub fn run_measured(arguments: &[String], timeout: Micros, folder: &Path) -> Result<Finished, Failure> {
    run_adjusted(arguments, timeout, folder, |_| {})
}

/// The same, where `adjust` may change the directory and the environment that the command inherits.
pub fn run_adjusted(
    arguments: &[String],
    timeout: Micros,
    folder: &Path,
    adjust: impl FnOnce(&mut Command),
) -> Result<Finished, Failure> {
    run(arguments, timeout, folder, adjust)?.succeeded(&arguments[0])
}

/// Runs a program only to learn whether it accepts these arguments. Exit status 2 means that it does not.
pub fn try_arguments(arguments: &[String], timeout: Micros, folder: &Path) -> Result<(), Failure> {
    match run(arguments, timeout, folder, |_| {})? {
        refused if refused.usage.is_misuse => {
            Err(Failure::Skipped(format!("it refuses{}", last_line(&refused.stderr))))
        }
        finished => finished.succeeded(&arguments[0]).map(drop),
    }
}

impl Finished {
    fn succeeded(self, program: &str) -> Result<Self, Failure> {
        match &self.usage.fault {
            None => Ok(self),
            Some(fault) => Err(Failure::Crashed(format!("{program} {fault}{}", last_lines(&self.stderr, 12)))),
        }
    }
}

fn run(arguments: &[String], timeout: Micros, folder: &Path, adjust: impl FnOnce(&mut Command)) -> Result<Finished> {
    let [stdout, stderr, report] = ["stdout", "stderr", "usage.json"].map(|name| folder.join(name));
    let report = std::path::absolute(&report).context(report.display())?;
    let start = || {
        let mut launcher = Command::new(std::env::current_exe()?);
        launcher.arg(LAUNCHER).arg(&report).arg(timeout.to_string()).arg("--").args(arguments);
        adjust(&mut launcher);
        // In a group of its own it outlives a Ctrl-C, and then sees its input close and cleans up.
        launcher
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(File::create(&stdout)?)
            .stderr(File::create(&stderr)?)
            .spawn()
    };
    let mut launcher = start().context("starting the launcher")?;
    let (launcher_input, (ended, end)) = (launcher.stdin.take(), crossbeam_channel::bounded(1));
    let waiter = std::thread::spawn(move || ended.send(launcher.wait()));
    while end.recv_timeout(POLL_INTERVAL).is_err() && !interrupt::is_requested() {}
    drop(launcher_input);
    let _ = waiter.join();
    interrupt::check()?;

    let stderr = if has_written_too_much(&report) { Vec::new() } else { std::fs::read(&stderr).unwrap_or_default() };
    let stderr = String::from_utf8_lossy(&stderr).into_owned();
    let usage = std::fs::read(&report).ok().and_then(|report| serde_json::from_slice::<Usage>(&report).ok());
    let usage = usage.unwrap_or(Usage { fault: Some("could not be measured".to_owned()), ..Usage::default() });
    Ok(Finished { usage, stdout, stderr })
}

/// The last line of a program's messages, ready to append to our own.
pub fn last_line(stderr: &str) -> String {
    last_lines(stderr, 1)
}

/// Our messages are single lines, so these are joined with bars.
fn last_lines(stderr: &str, count: usize) -> String {
    let lines = stderr.lines().rev().map(str::trim).filter(|line| !line.is_empty()).take(count).collect_vec();
    let joined = lines.iter().rev().map(|line| format!("{line:.400}")).join(" | ");
    if joined.is_empty() { joined } else { format!(": {joined}") }
}

/// Whether the files beside the report, which hold all that the command has written for us, are too large.
fn has_written_too_much(report: &Path) -> bool {
    let files = report.parent().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    files.flat_map(|file| file.metadata()).map(|file| file.len()).sum::<u64>() > MAX_OUTPUT.0
}

/// The launcher's side. Whatever happens, no process of the command's group is left.
pub fn launch(arguments: &[String], timeout: Duration, report: &Path) -> Result<()> {
    let (program, arguments) = arguments.split_first().ok_or_else(|| Error::invalid("no command"))?;
    let started = Instant::now();
    let usage = match Command::new(program).args(arguments).process_group(0).stdin(Stdio::null()).spawn() {
        Err(error) => Usage { fault: Some(format!("could not be started ({error})")), ..Usage::default() },
        Ok(child) => {
            let group = Pid::from_child(&child);
            let kill_all = move || _ = kill_process_group(group, Signal::KILL);
            let watched = report.to_owned();
            std::thread::spawn(move || {
                while started.elapsed() < timeout && !has_written_too_much(&watched) {
                    std::thread::sleep(POLL_INTERVAL.min(timeout));
                }
                kill_all();
            });
            std::thread::spawn(move || {
                // This returns only when the harness has gone.
                let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
                kill_all();
            });
            let ended = child.wait4().context(program)?;
            let elapsed = started.elapsed();
            kill_all();
            let fault = match ended.status {
                _ if has_written_too_much(report) => Some(format!("wrote more than {MAX_OUTPUT}")),
                status if status.success() => None,
                _ if elapsed >= timeout => Some(format!("timed out after {}", Micros(timeout.as_micros() as i64))),
                status => Some(format!("failed ({status})")),
            };
            let cpu_seconds = (ended.rusage.utime + ended.rusage.stime).as_secs_f64();
            Usage {
                seconds: elapsed.as_secs_f64(),
                cpu_seconds,
                resident_bytes: ended.rusage.maxrss,
                fault,
                is_misuse: ended.status.code() == Some(2),
            }
        }
    };
    std::fs::write(report, serde_json::to_vec(&usage).map_err(Error::invalid)?).context(report.display())
}
