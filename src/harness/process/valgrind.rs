//! Counts instructions under valgrind: in all, for machines that have no hardware counters, or function by function.
//!
//! Valgrind's count is copied by `fork` and lost at `exec`. Its tool callgrind can write the count out and start again
//! from 0 before each such call, so that every instruction is in exactly one dump.

use std::io::{self, BufRead, BufReader, PipeReader};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::finished::Finished;
use super::invocation::Invocation;
use super::launcher::Launcher;
use crate::harness::Failure;
use crate::harness::os::{self, ProcessTree};
use crate::support::error::Context;
use crate::support::time::Micros;

/// A program takes up to about this many times as long under callgrind.
const SLOWDOWN: i64 = 100;
/// A profile only adds to a verdict that is known, so it is waited for only this many times the timeout.
const PROFILE_SLOWDOWN: i64 = 10;
/// Valgrind runs one thread at a time. Unless they take turns, one that spins, as Go's do, can starve the rest for ever.
const FLAGS: [&str; 5] = ["--quiet", "--tool=callgrind", "--trace-children=yes", "--vgdb=no", "--fair-sched=try"];
const PROFILE_FLAGS: [&str; 4] =
    ["--compress-strings=no", "--compress-pos=no", "--separate-recs=1", "--collect-systime=yes"];
/// The functions of the C library, and of Go, that copy a process or replace its program.
const FORKS_AND_EXECS: [&str; 10] = [
    "fork",
    "vfork",
    "__vfork",
    "_Fork",
    "posix_spawn*",
    "execve",
    "execveat",
    "fexecve",
    "syscall.forkExec",
    "syscall.Exec",
];
/// A process that is asked to end has this long to write its count.
const GRACE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Runs the command, and gives the instructions of all its processes.
pub fn count(launcher: &Launcher, invocation: &Invocation, name: &str) -> Result<(Finished, u64), Failure> {
    // A file would not do: after `exec` the process has the same id, and callgrind would empty the file.
    let (reader, writer) = io::pipe().context("a pipe for valgrind's counts")?;
    let total = std::thread::spawn(|| total_of(reader));

    let flags = ["--combine-dumps=yes".to_owned(), format!("--callgrind-out-file={}", os::path_of_descriptor(&writer))];
    let finished = run(launcher, invocation, name, &flags, SLOWDOWN)?;
    drop(writer);
    match total.join() {
        Ok(Ok(total @ 1..)) => Ok((finished, total)),
        _ => Err(Failure::Crashed(format!("valgrind gave no count for {name}"))),
    }
}

/// Runs the command, and gives the dumps of all its processes. They pass through `folder`, which must be empty.
pub fn profile(
    launcher: &Launcher,
    invocation: &Invocation,
    name: &str,
    folder: &Path,
) -> Result<(Finished, Vec<String>), Failure> {
    // In one pipe, the dumps of processes that end together would be mixed.
    let mut flags = Vec::from(PROFILE_FLAGS.map(str::to_owned));
    flags.push(format!("--callgrind-out-file={}/%p", folder.display().to_string().replace('%', "%%")));
    let mut invocation = invocation.clone();
    // Callgrind aborts at the signals with which Go preempts a goroutine.
    invocation.prepend_to("GODEBUG", "asyncpreemptoff=1", ",");

    let has_ended = AtomicBool::new(false);
    let finished = std::thread::scope(|scope| {
        scope.spawn(|| set_dumps_aside(folder, &has_ended));
        let finished = run(launcher, &invocation, name, &flags, PROFILE_SLOWDOWN);
        has_ended.store(true, Ordering::Relaxed);
        finished
    })?;
    let read =
        |file: io::Result<std::fs::DirEntry>| Ok(String::from_utf8_lossy(&std::fs::read(file?.path())?).into_owned());
    let dumps: io::Result<_> = folder.read_dir().and_then(|files| files.map(read).collect());
    Ok((finished, dumps.context("valgrind's profile")?))
}

/// A dump before a process's end is called `ID.1`, `ID.2` and so on. After `exec` the numbers start again, so each gets
/// another name while valgrind is still starting the new program.
fn set_dumps_aside(folder: &Path, has_ended: &AtomicBool) {
    let mut moved = 0;
    while !has_ended.load(Ordering::Relaxed) {
        let paths = folder.read_dir().into_iter().flatten().flatten().map(|file| file.path());
        for path in paths.filter(|path| path.extension().is_some()) {
            moved += 1;
            // A dump that keeps its name is still read.
            let _ = std::fs::rename(path, folder.join(format!("dump-{moved}")));
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn run(
    launcher: &Launcher,
    invocation: &Invocation,
    name: &str,
    flags: &[String],
    slowdown: i64,
) -> Result<Finished, Failure> {
    let mut arguments = vec!["valgrind".to_owned()];
    arguments.extend(FLAGS.map(str::to_owned));
    arguments.extend(FORKS_AND_EXECS.map(|function| format!("--dump-before={function}")));
    arguments.extend_from_slice(flags);
    arguments.extend_from_slice(&invocation.arguments);
    let timeout = Micros(invocation.timeout.0.saturating_mul(slowdown));
    // The launcher would kill what is left in a way that gives no count.
    let finished = launcher.run(&Invocation { arguments, timeout, may_leave_processes: true, ..invocation.clone() })?;
    let have_ended = end_gently(&finished.usage.left_running);
    let finished = finished.succeeded(name)?;
    if !have_ended {
        let fault = "left a process that SIGTERM did not end, so valgrind gave no count for it: wait for that process";
        return Err(Failure::Crashed(format!("{name} {fault}")));
    }
    Ok(finished)
}

fn total_of(dumps: PipeReader) -> io::Result<u64> {
    let mut total = 0u64;
    for line in BufReader::new(dumps).split(b'\n') {
        let line = line?;
        let count = line.strip_prefix(b"summary: ").and_then(|count| str::from_utf8(count).ok()?.parse().ok());
        total = total.saturating_add(count.unwrap_or(0));
    }
    Ok(total)
}

/// Ends the processes and their descendants. It gives false if one had to be killed.
fn end_gently(roots: &[u32]) -> bool {
    let ids: Vec<_> = roots.iter().flat_map(|&root| ProcessTree::settled(root).names().into_keys()).collect();
    let trees = || ids.iter().map(|&id| ProcessTree::of(id));
    let started = Instant::now();
    roots.iter().for_each(|&root| ProcessTree::of(root).signal(Signal::TERM));
    while trees().any(|tree| tree.is_alive()) {
        if started.elapsed() >= GRACE {
            trees().for_each(|tree| tree.signal(Signal::KILL));
            return false;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    true
}
