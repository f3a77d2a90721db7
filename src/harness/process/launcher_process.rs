//! The launcher's own side: it starts each command, times it, and kills what is left of it.
//!
//! It reads an [`Invocation`] from each line of its input, and answers with a [`Usage`]. When its input closes, the
//! harness has ended or was interrupted, and no process may be left.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use rustix::process::{kill_process, kill_process_group, test_kill_process_group, waitid};

use super::accounting::{Accounting, MAX_CLEAN_UP};
use super::invocation::{Invocation, STDERR, STDOUT, Usage};
use crate::harness::os::launch::{self, InstructionCounter, Ready};
use crate::harness::os::{ProcessTree, Resources, Scheduled, Started, Tracer};
use crate::support::error::{Context, Error, Result};
use crate::support::files;
use crate::support::os::is_linux;
use crate::support::sync::lock;
use crate::support::units::Size;

/// A command that writes more than this is killed. The most rows that can be checked take about half of it.
const MAX_OUTPUT: Size = Size(2 << 30);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const NEARLY_ALL: f64 = 0.95;

static RUNNING: Mutex<Option<Running>> = Mutex::new(None);

/// The command that is running.
struct Running {
    process: Started,
    since: Instant,
    timeout: Duration,
    folder: PathBuf,
}

impl Running {
    fn is_over_limit(&self) -> bool {
        self.since.elapsed() >= self.timeout || holds_too_much(&self.folder)
    }
}

pub fn serve() -> Result<()> {
    launch::adopt_orphans().context("adopting orphans")?;
    let (request_sender, requests) = crossbeam_channel::unbounded();
    let (is_open, closed) = crossbeam_channel::bounded(0);
    std::thread::spawn(move || read_requests(&request_sender, is_open));
    std::thread::spawn(move || watch(&closed));
    let mut left_groups = Vec::new();
    let served = answer_requests(&requests, &mut left_groups);
    for group in left_groups {
        // It may have ended already.
        let _ = kill_process_group(group, Signal::KILL);
    }
    kill_descendants();
    served
}

/// Drops `_is_open` when the input ends. Only a read tells that on every system.
fn read_requests(requests: &Sender<io::Result<String>>, _is_open: Sender<()>) {
    // Sending fails only once the launcher is ending.
    let _ = io::stdin().lines().try_for_each(|line| requests.send(line));
}

/// `left_groups` gets the groups of the processes that commands leave running, where those are not adopted.
fn answer_requests(requests: &Receiver<io::Result<String>>, left_groups: &mut Vec<Pid>) -> Result<()> {
    let mut accounting = Accounting::default();
    for request in requests {
        let invocation = serde_json::from_str(&request.context("standard input")?).map_err(Error::invalid)?;
        let usage = match run(&invocation, &mut accounting, left_groups) {
            Ok(usage) => usage,
            Err(error) => Usage { fault: Some(format!("could not be started ({error})")), ..Usage::default() },
        };
        let answer = serde_json::to_string(&usage).map_err(Error::invalid)?;
        writeln!(io::stdout(), "{answer}").context("standard output")?;
    }
    Ok(())
}

/// Kills the command if it runs too long or writes too much, or if the harness has gone.
fn watch(closed: &Receiver<()>) {
    loop {
        let is_closed = closed.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Disconnected);
        if let Some(running) = &*lock(&RUNNING)
            && (is_closed || running.is_over_limit())
        {
            kill(running.process);
        }
        if is_closed {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// A program may have made a group of its own, as `timeout` and `setsid` do. It must not have been waited for yet.
fn kill(Started { pid, group }: Started) {
    // Each of them may have ended already.
    let _ = kill_process(pid, Signal::KILL);
    let _ = kill_process_group(pid, Signal::KILL);
    let _ = kill_process_group(group, Signal::KILL);
}

/// Opening a named pipe would wait for ever if the harness had closed its end already.
fn open_at_once(path: &Path, access: OFlags) -> io::Result<File> {
    let file = rustix::fs::open(path, access | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
    Ok(file.into())
}

fn holds_too_much(folder: &Path) -> bool {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    files.flat_map(|file| file.metadata()).map(|file| file.len()).sum::<u64>() > MAX_OUTPUT.0
}

/// A process that an earlier command left running may still write to the old file.
fn new_file(path: &Path) -> io::Result<File> {
    let _ = std::fs::remove_file(path);
    files::create_private(path)
}

fn command_of(invocation: &Invocation) -> io::Result<Command> {
    let Invocation { arguments, folder, directory, environment, stdin, .. } = invocation;
    let mut command = launch::command(arguments, environment.iter().map(|(name, _)| name.as_str()))?;
    let stdin = open_at_once(stdin.as_deref().unwrap_or(Path::new("/dev/null")), OFlags::RDONLY)?;
    let stdout = match &invocation.stdout {
        Some(path) => open_at_once(path, OFlags::WRONLY)?,
        None => new_file(&folder.join(STDOUT))?,
    };
    command.process_group(0).stdin(stdin).stdout(stdout).stderr(new_file(&folder.join(STDERR))?);
    if let Some(directory) = directory {
        command.current_dir(directory).env("PWD", directory);
    }
    for (name, value) in environment {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Ok(command)
}

/// A command that has ended, and has not been waited for yet.
struct Exited {
    process: Started,
    elapsed: Duration,
    resources: Option<Result<Resources, String>>,
}

fn start(ready: Ready, invocation: &Invocation) -> io::Result<(Started, Instant)> {
    let timeout = invocation.timeout.duration();
    let folder = invocation.folder.clone();
    let since = Instant::now();
    let process = ready.start()?;
    *lock(&RUNNING) = Some(Running { process, since, timeout, folder });
    Ok((process, since))
}

fn wait_for(process: Started, since: Instant) -> io::Result<Exited> {
    let wait = || waitid(WaitId::Pid(process.pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
    // A command's stops are reported too: on macOS, and for a moment after its tracer has given up.
    while let Some(status) = wait()?.filter(|status| status.trapped() || status.stopped()) {
        if status.stopped() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    let elapsed = since.elapsed();
    *lock(&RUNNING) = None;
    Ok(Exited { process, elapsed, resources: None })
}

fn time(ready: Ready, invocation: &Invocation) -> io::Result<Exited> {
    let (process, since) = start(ready, invocation)?;
    wait_for(process, since)
}

fn trace(ready: Ready, invocation: &Invocation) -> io::Result<Exited> {
    let follow = || -> io::Result<_> {
        let tracer = Tracer::attach(&ready);
        let started = start(ready, invocation)?;
        Ok((started, tracer.and_then(Tracer::follow)))
    };
    let followed = std::thread::scope(|scope| scope.spawn(follow).join());
    let ((process, since), resources) = followed.map_err(|_| io::Error::other("the tracer has failed"))??;
    Ok(Exited { resources: Some(resources), ..wait_for(process, since)? })
}

/// How long the command waited for a core, if its first thread did nearly all of `cpu_time`.
fn queued_time(before: Option<Scheduled>, after: Option<Scheduled>, cpu_time: Duration) -> Option<Duration> {
    let after = after.filter(|after| after.running >= cpu_time.mul_f64(NEARLY_ALL))?;
    after.queued.checked_sub(before?.queued)
}

/// Why the run did not succeed.
fn fault_of(invocation: &Invocation, status: ExitStatus, elapsed: Duration) -> Option<String> {
    let is_accepted = status.code().is_some_and(|code| code == 0 || invocation.accepted_statuses.contains(&code));
    if holds_too_much(&invocation.folder) {
        Some(format!("wrote more than {MAX_OUTPUT}"))
    } else if is_accepted {
        None
    } else if elapsed >= invocation.timeout.duration() {
        Some(format!("timed out after {}", invocation.timeout))
    } else {
        Some(format!("failed ({status})"))
    }
}

fn run(invocation: &Invocation, accounting: &mut Accounting, left_groups: &mut Vec<Pid>) -> io::Result<Usage> {
    accounting.begin();
    let ready = Ready::new(command_of(invocation)?)?;
    let counter = if invocation.uses_counters { ready.count_instructions() } else { None };
    if let Some(core) = invocation.core {
        ready.pin(core)?;
    }
    let scheduled_before = ready.scheduled();
    let timed = || if invocation.is_traced { trace(ready, invocation) } else { time(ready, invocation) };
    let Exited { process, elapsed, resources } =
        if invocation.skips_samples { timed()? } else { accounting.sample_during(timed)? };
    if !invocation.may_leave_processes {
        kill(process);
    }
    let id = process.pid.as_raw_pid().unsigned_abs();
    let scheduled = Scheduled::of(id);
    let ended = wait4::try_wait4_pid(id)?.ok_or(io::ErrorKind::NotFound)?;
    if !invocation.may_leave_processes {
        accounting.collect_killed(process.pid);
        accounting.collect_killed(process.group);
    }
    let mut totals = accounting.finish(id, &ended);
    if invocation.may_leave_processes && !is_linux() && test_kill_process_group(process.group).is_ok() {
        left_groups.push(process.group);
        totals.left_running.push(id);
    }
    Ok(Usage {
        seconds: elapsed.as_secs_f64(),
        cpu_seconds: totals.cpu_time.as_secs_f64(),
        resident_bytes: totals.peak_bytes,
        instructions: counter.and_then(InstructionCounter::read),
        queued_seconds: queued_time(scheduled_before, scheduled, totals.cpu_time).map(|time| time.as_secs_f64()),
        resources,
        fault: fault_of(invocation, ended.status, elapsed),
        exit_code: ended.status.code(),
        has_busy_background: totals.has_busy_background,
        left_running: totals.left_running,
        ended: totals.ended,
    })
}

/// This also collects the adopted children that have ended.
fn has_live_children() -> bool {
    loop {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// This repeats, because a process may start another while it is being killed.
fn kill_descendants() {
    let started = Instant::now();
    while has_live_children() && started.elapsed() < MAX_CLEAN_UP {
        ProcessTree::of(std::process::id()).without_root().signal(Signal::KILL);
        std::thread::sleep(Duration::from_millis(1));
    }
}
