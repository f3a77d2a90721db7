//! A system's processes: starting them, waiting until they are ready, measuring them, and stopping them.

use std::io::{ErrorKind, Read};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use regex::bytes::Regex;
use rustix::process::Signal;
use tempfile::TempDir;

use super::ports;
use super::usage::UsageLog;
use crate::harness::http::request::connect;
use crate::harness::os::ProcessTree;
use crate::harness::process::invocation::{STDERR, STDOUT};
use crate::harness::process::messages::cause_in;
use crate::harness::process::placeholders::fill;
use crate::harness::{Command, Failure, Invocation, Launcher, Trial, end_of};
use crate::support::error::{Context, regex_fault};
use crate::support::files;
use crate::support::interrupt;
use crate::support::time::Micros;

const DEFAULT_READY_TIMEOUT: Micros = Micros::seconds(60);
/// A system that is asked to end is killed after this long.
const GRACE: Duration = Duration::from_secs(2);
pub const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// The harness ends the system itself, so the launcher's own limit never comes into play.
const UNLIMITED: Micros = Micros::seconds(365 * 86_400);

/// Both are held at once, so that they differ.
fn free_ports() -> std::io::Result<[u16; 2]> {
    let first = TcpListener::bind("127.0.0.1:0")?;
    let second = TcpListener::bind("127.0.0.1:0")?;
    Ok([first.local_addr()?.port(), second.local_addr()?.port()])
}

/// Dropping it ends its processes, unless it was running already.
pub struct System<'a> {
    command: &'a Command,
    values: Vec<(&'a str, String)>,
    launcher: Option<Launcher>,
    /// What is running now.
    invocation: Option<Invocation>,
    /// Where it is expected to listen.
    addresses: Vec<String>,
    has_started: bool,
    started: Instant,
    usage: UsageLog,
    /// The CPU time of its last life, once that has ended by itself.
    ended_cpu_seconds: f64,
    folder: TempDir,
}

impl<'a> System<'a> {
    /// Nothing is started yet. `values` are for its placeholders, to which `{port}`, `{other_port}` and `{output}` are added.
    pub fn new(command: &'a Command, values: &[(&'a str, String)]) -> Result<Self, Failure> {
        let folder = files::temporary_folder()?;
        let mut values = values.to_vec();
        let [port, other_port] = free_ports().context("finding a free port")?;
        values.push(("{port}", port.to_string()));
        values.push(("{other_port}", other_port.to_string()));
        values.push(("{output}", folder.path().join("rows.tsv").display().to_string()));
        let ready_port =
            command.ready_port.as_ref().map(|port| fill(port, &values)).transpose().map_err(Failure::Skipped)?;
        let launcher = if command.is_attached() { None } else { Some(Launcher::start()?) };
        Ok(Self {
            command,
            values,
            launcher,
            invocation: None,
            addresses: ready_port.iter().map(|port| format!("127.0.0.1:{port}")).collect(),
            has_started: false,
            started: Instant::now(),
            usage: UsageLog::default(),
            ended_cpu_seconds: 0.0,
            folder,
        })
    }

    pub fn is_attached(&self) -> bool {
        self.launcher.is_none()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn fill(&self, text: &str) -> Result<String, Failure> {
        fill(text, &self.values).map_err(Failure::Skipped)
    }

    /// Names a host and port at which we will connect to it.
    pub fn will_listen_at(&mut self, address: &str) {
        self.addresses.push(address.to_owned());
    }

    /// For once it is ready: refuses a system whose address is answered by another program.
    pub fn require_own_addresses(&self) -> Result<(), Failure> {
        let Some(tree) = self.tree().filter(|_| !self.is_attached()) else { return Ok(()) };
        self.addresses.iter().try_for_each(|address| ports::require_own(address, &tree))
    }

    /// Starts it, unless it is attached. The pipes are named ones, for its standard input and output.
    pub fn start(&mut self, [stdin, stdout]: [Option<PathBuf>; 2]) -> Result<(), Failure> {
        self.started = Instant::now();
        let Some(launcher) = &self.launcher else { return Ok(()) };
        // After a kill, the container of its earlier life may still hold the port.
        if !self.has_started {
            self.has_started = true;
            self.addresses.iter().try_for_each(|address| ports::require_free(address))?;
        }
        // The wait for its ports does not count against its time to get ready.
        self.started = Instant::now();
        // An earlier life's log must not make it look ready.
        for log in [STDERR, STDOUT] {
            let _ = std::fs::remove_file(self.folder().join(log));
        }
        let invocation = Invocation {
            stdin,
            stdout,
            skips_samples: true,
            ..self.command.invocation(&self.values, UNLIMITED, self.folder())?
        };
        launcher.begin(&invocation)?;
        self.invocation = Some(invocation);
        Ok(())
    }

    fn tree(&self) -> Option<ProcessTree> {
        let ours = self.launcher.as_ref().map(|launcher| ProcessTree::settled(launcher.id()).without_root());
        ours.or_else(|| self.command.pid.map(ProcessTree::settled))
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(tree) = self.tree() {
            tree.signal(signal);
        }
    }

    /// Adds the end of its errors to a reason.
    pub fn with_errors(&self, reason: &str) -> String {
        format!("{reason}{}", cause_in(&end_of(&self.folder().join(STDERR))).replacen(':', "; it said:", 1))
    }

    /// Waits for a moment, and measures it. Gives how it has ended, if it just has: with success, or why not.
    pub fn watch(&mut self) -> Result<Option<Result<(), String>>, Failure> {
        let mut usage = std::mem::take(&mut self.usage);
        usage.update(|| self.tree());
        self.usage = usage;
        let Some((launcher, invocation)) = self.launcher.as_ref().zip(self.invocation.as_ref()) else {
            std::thread::sleep(POLL_INTERVAL);
            interrupt::check()?;
            return Ok(None);
        };
        let Some(finished) = launcher.wait(invocation, POLL_INTERVAL)? else { return Ok(None) };
        self.invocation = None;
        self.ended_cpu_seconds = finished.usage.cpu_seconds;
        Ok(Some(finished.usage.fault.map_or(Ok(()), Err)))
    }

    /// Does the same for a system that must not end `when` it is watched.
    pub fn watch_running(&mut self, when: &str) -> Result<(), Failure> {
        let Some(ended) = self.watch()? else { return Ok(()) };
        let how = ended.err().unwrap_or_else(|| "ended".to_owned());
        Err(Failure::Crashed(self.with_errors(&format!("it {how} {when}"))))
    }

    /// Gives its CPU time and memory to a trial that began at `started` and is over.
    pub fn record_usage(&mut self, trial: Trial, started: Instant) -> Trial {
        self.usage.finish(self.tree(), self.ended_cpu_seconds);
        self.usage.record(trial, started)
    }

    /// Tries until `attempt` succeeds. An attached system has no time to get ready, and is tried once.
    pub fn wait_for<T>(&mut self, what: &str, mut attempt: impl FnMut() -> std::io::Result<T>) -> Result<T, Failure> {
        let timeout = self.command.timeout.unwrap_or(DEFAULT_READY_TIMEOUT);
        loop {
            match attempt() {
                Ok(value) => return Ok(value),
                Err(error) if self.is_attached() && error.kind() != ErrorKind::WouldBlock => {
                    return Err(Failure::Crashed(format!("{what}: {error}")));
                }
                Err(_) if self.started.elapsed() > timeout.duration() => {
                    return Err(Failure::Crashed(
                        self.with_errors(&format!("it was not ready within {timeout}: {what}")),
                    ));
                }
                Err(_) => self.watch_running("before it was ready")?,
            }
        }
    }

    /// Waits for the line and the port that the command names.
    pub fn wait_until_ready(&mut self) -> Result<(), Failure> {
        if let Some(line) = self.command.ready_line.as_ref().filter(|_| !self.is_attached()) {
            let pattern = Regex::new(line)
                .map_err(|error| Failure::Skipped(format!("ready_line: {}", regex_fault(line, &error))))?;
            let mut logs =
                [STDERR, STDOUT].map(|name| Log { path: self.folder().join(name), file: None, rest: Vec::new() });
            let is_there = || {
                if logs.iter_mut().any(|log| log.has(&pattern)) { Ok(()) } else { Err(ErrorKind::WouldBlock.into()) }
            };
            self.wait_for(&format!("no line of its log matches {line}"), is_there)?;
        }
        let Some(port) = &self.command.ready_port else { return Ok(()) };
        let address = format!("127.0.0.1:{}", self.fill(port)?);
        self.wait_for(&format!("connecting to {address}"), || connect(&address).map(drop))
    }

    /// Kills all its processes, and waits until it has ended.
    pub fn kill(&mut self) -> Result<(), Failure> {
        while self.invocation.is_some() {
            self.signal(Signal::KILL);
            self.watch()?;
        }
        Ok(())
    }

    /// Asks it to end, so that a wrapper such as `docker run` can pass that on. The launcher kills what is left.
    pub fn stop(&mut self) {
        // An attached system may have been stopped by a fault.
        if self.command.fault.is_some() {
            self.signal(Signal::CONT);
        }
        let Some(launcher) = self.launcher.take() else { return };
        let started = Instant::now();
        let tree = || ProcessTree::settled(launcher.id()).without_root();
        tree().signal(Signal::TERM);
        while tree().is_alive() && started.elapsed() < GRACE {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

impl Drop for System<'_> {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A file that the launcher makes, read as it grows.
struct Log {
    path: PathBuf,
    file: Option<std::fs::File>,
    /// The last line, which may not be whole yet.
    rest: Vec<u8>,
}

impl Log {
    fn has(&mut self, pattern: &Regex) -> bool {
        if self.file.is_none() {
            self.file = std::fs::File::open(&self.path).ok();
        }
        let Some(file) = &self.file else { return false };
        let has_grown = file.take(1 << 20).read_to_end(&mut self.rest).is_ok_and(|count| count > 0);
        if !has_grown {
            return false;
        }
        let is_found = self.rest.split(|&byte| byte == b'\n').any(|line| pattern.is_match(line));
        let keep_from = memchr::memrchr(b'\n', &self.rest).map_or(0, |end| end + 1);
        self.rest.drain(..keep_from.max(self.rest.len().saturating_sub(1 << 16)));
        is_found
    }
}
