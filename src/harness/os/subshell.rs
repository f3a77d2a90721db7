//! How the launcher starts a command on Linux: from a stopped subshell, to which counters and a core can first be given.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;

use perf_event::{Builder, Counter};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpgid};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::process::Scheduled;
use super::started::Started;

/// The subshell kills its parent, which makes it the launcher's child, and stops until it is told to go on.
const STOPPED_SUBSHELL: &str = r#"(kill -s KILL $$; kill -s STOP 0; exec "$@"); exit"#;

/// Dash drops the variables whose names it cannot spell. They cannot be put back with `env`, because every user of the
/// machine can read a command line.
static SHELL_FOR_ODD_NAMES: LazyLock<Option<&str>> =
    LazyLock::new(|| ["/bin/sh", "/bin/bash"].into_iter().find(|shell| passes_on_odd_names(shell)));

/// The command that [`Subshell::new`] takes.
///
/// Linux counts the memory that a process had before its `exec` toward its peak. For a child of the launcher that is
/// many megabytes, and for a subshell it is less than any program needs.
///
/// `added_names` are those of the variables that the caller will set.
pub fn command<'a>(arguments: &[String], mut added_names: impl Iterator<Item = &'a str>) -> io::Result<Command> {
    let has_odd_names = added_names.any(|name| is_odd(name.as_bytes()))
        || std::env::vars_os().any(|(name, _)| is_odd(name.as_encoded_bytes()));
    let none = || io::Error::other("/bin/sh drops variables with a hyphen or a dot in their names: install bash");
    let program = if has_odd_names { SHELL_FOR_ODD_NAMES.ok_or_else(none)? } else { "/bin/sh" };
    let mut shell = Command::new(program);
    // Under this name bash reads no start-up file.
    shell.arg0("sh").args(["-c", STOPPED_SUBSHELL, "sh"]).args(arguments);
    Ok(shell)
}

/// A shell cannot spell such a name.
fn is_odd(name: &[u8]) -> bool {
    let is_spelled = name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    !is_spelled || name.first().is_some_and(u8::is_ascii_digit)
}

fn passes_on_odd_names(shell: &str) -> bool {
    let mut command = Command::new(shell);
    command.env_clear().env("odd-name", "kept").args(["-c", "exec /usr/bin/env"]);
    command.output().is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains("odd-name=kept"))
}

/// A process that is about to become the program.
pub struct Subshell {
    pid: Pid,
    group: Pid,
}

impl Subshell {
    /// The command must be set to have a process group of its own.
    pub fn new(mut command: Command) -> io::Result<Self> {
        let mut shell = command.spawn()?;
        shell.wait()?;
        let group = Pid::from_child(&shell);
        match waitpgid(group, WaitOptions::UNTRACED)? {
            Some((pid, status)) if status.stopped() => Ok(Self { pid, group }),
            _ => Err(io::Error::other("the shell ended too soon")),
        }
    }

    /// Counts the instructions of the program and of its children. It is `None` where there is no such counter.
    pub fn count_instructions(&self) -> Option<InstructionCounter> {
        let event = Builder::new().kind(perf_event::events::Hardware::INSTRUCTIONS);
        InstructionCounter::new(event.observe_pid(self.pid.as_raw_pid()))
    }

    pub fn id(&self) -> u32 {
        self.pid.as_raw_pid().unsigned_abs()
    }

    pub fn scheduled(&self) -> Option<Scheduled> {
        Scheduled::of(self.id())
    }

    /// Keeps the program and its children on one core.
    pub fn pin(&self, core: usize) -> io::Result<()> {
        let mut cores = CpuSet::new();
        cores.set(core);
        Ok(sched_setaffinity(Some(self.pid), &cores)?)
    }

    pub fn start(self) -> io::Result<Started> {
        kill_process(self.pid, Signal::CONT)?;
        Ok(Started { pid: self.pid, group: self.group })
    }
}

/// Counts round the cores that we may use.
pub fn nth_core(place: usize) -> Option<usize> {
    let allowed = sched_getaffinity(None).ok()?;
    let mut cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
    cores.nth(place.checked_rem(allowed.count() as usize)?)
}

/// Counts in user space, from the next `exec` on.
pub struct InstructionCounter(Counter);

impl InstructionCounter {
    fn new(mut event: Builder<'_>) -> Option<Self> {
        event.inherit(true).enable_on_exec(true);
        event.build().ok().map(Self)
    }

    /// `None` if it was not counting all the time, as on a CPU with two kinds of cores.
    pub fn read(mut self) -> Option<u64> {
        let found = self.0.read_count_and_time().ok()?;
        (found.count > 0 && found.time_running == found.time_enabled).then_some(found.count)
    }
}

/// Few machines in CI have hardware counters, so this counts page faults in the same way.
#[test]
fn a_counter_covers_a_commands_children_and_not_its_parent() {
    let faults = |line: &str| {
        let counter = InstructionCounter::new(Builder::new().kind(perf_event::events::Software::PAGE_FAULTS))?;
        std::hint::black_box(vec![1u8; 64 << 20]);
        assert!(Command::new("sh").args(["-c", line]).status().unwrap().success());
        Some(counter.read().unwrap())
    };
    // A container may forbid all counters.
    let Some(alone) = faults("exit 0") else { return assert!(Builder::new().build().is_err()) };
    let with_children = faults("for n in 1 2 3 4 5 6 7 8; do sh -c 'exit 0'; done").unwrap();
    assert!(with_children > 5 * alone, "{alone} {with_children}");
}
