//! The launcher's account of all the processes under it, during one run.
//!
//! CPU time is read before and after the run, and is exact for each process that the launcher waits for. The kernel
//! keeps no peak for a tree of processes, so memory is sampled.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;
use rustix::io::Errno;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use wait4::ResUse;

use super::invocation::Ended;
use crate::harness::os::{ProcessTree, Reading, TreeMeter};
use crate::support::os::is_linux;

/// A run that is shorter than this is not sampled at all.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(10);
/// A process that we may not kill, such as one under sudo, is waited for only this long.
pub const MAX_CLEAN_UP: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Accounting {
    meter: TreeMeter,
    first: Reading,
    /// The launcher's children from before the run.
    older: Vec<u32>,
    ended: Vec<Ended>,
}

/// What all the processes used during a run, and what became of those that were not the command itself.
pub struct Totals {
    pub cpu_time: Duration,
    pub peak_bytes: u64,
    pub has_busy_background: bool,
    pub left_running: Vec<u32>,
    pub ended: Vec<Ended>,
}

impl Accounting {
    pub fn begin(&mut self) {
        self.collect_ended();
        let tree = descendants();
        tree.reset_peaks();
        self.older = tree.children();
        self.first = self.meter.begin(&tree);
    }

    /// Takes samples on another thread while `run` runs.
    pub fn sample_during<T>(&mut self, run: impl FnOnce() -> T) -> T {
        let (sender, receiver) = crossbeam_channel::bounded(0);
        let meter = &mut self.meter;
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let _ = receiver.recv();
                while receiver.recv_timeout(meter.pause(SAMPLE_INTERVAL)) == Err(RecvTimeoutError::Timeout) {
                    meter.sample(|| Some(ProcessTree::of(std::process::id()).descendants()));
                }
            });
            // This waits for the thread, so that its start does not compete with the command.
            let _ = sender.send(());
            let result = run();
            drop(sender);
            result
        })
    }

    /// Waits for what is left of a group that was killed. That gives its exact times, and frees its memory and ports
    /// before the next run.
    pub fn collect_killed(&mut self, group: Pid) {
        let started = Instant::now();
        while has_children(WaitId::Pgid(Some(group))) && started.elapsed() < MAX_CLEAN_UP {
            if self.collect_ended() == 0 {
                std::thread::sleep(Duration::from_micros(200));
            }
        }
    }

    /// `command` is the command's own process, which has been waited for.
    pub fn finish(&mut self, id: u32, command: &ResUse) -> Totals {
        self.meter.add_ended(id, cpu_time_of(command), command.rusage.maxrss);
        self.collect_ended();
        let tree = descendants();
        let last = self.meter.read(&tree);
        // A server was there when the command had its peak, even if no sample was taken then.
        let held_throughout = self.first.memory.unbacked.min(last.memory.unbacked);
        // Elsewhere, the children that were sampled are in the command's own figure again.
        let of_tree = if is_linux() { last.cpu_time.saturating_sub(self.first.cpu_time) } else { Duration::ZERO };
        Totals {
            cpu_time: of_tree.max(cpu_time_of(command)),
            peak_bytes: self.meter.peak_bytes().max(held_throughout + command.rusage.maxrss),
            has_busy_background: self.meter.have_first_processes_run(),
            left_running: tree.children().into_iter().filter(|id| !self.older.contains(id)).collect(),
            ended: std::mem::take(&mut self.ended),
        }
    }

    /// Waits for the adopted children that have ended, and tells how many they were.
    fn collect_ended(&mut self) -> usize {
        let known = self.ended.len();
        if matches!(waitid(WaitId::All, WITHOUT_WAITING), Ok(Some(_))) {
            for id in ProcessTree::of(std::process::id()).children() {
                if let Ok(Some(child)) = wait4::try_wait4_pid(id) {
                    self.meter.add_ended(id, cpu_time_of(&child), child.rusage.maxrss);
                    self.ended.push(Ended { id, wait_status: child.status.into_raw() });
                }
            }
        }
        self.ended.len() - known
    }
}

const WITHOUT_WAITING: WaitIdOptions = WaitIdOptions::EXITED.union(WaitIdOptions::NOHANG).union(WaitIdOptions::NOWAIT);

fn has_children(which: WaitId<'_>) -> bool {
    !matches!(waitid(which, WITHOUT_WAITING), Err(Errno::CHILD))
}

/// Most commands leave nothing running, and then nothing is read.
fn descendants() -> ProcessTree {
    if has_children(WaitId::All) {
        ProcessTree::settled(std::process::id()).descendants()
    } else {
        ProcessTree::default()
    }
}

fn cpu_time_of(process: &ResUse) -> Duration {
    process.rusage.utime + process.rusage.stime
}
