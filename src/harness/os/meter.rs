//! Follows the CPU time and the memory of a tree of processes, from one reading to the next.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use super::memory::{Memory, memory_of, residents};
use super::process::Process;
use super::processes::ProcessTree;
use crate::support::machine::thread_cpu_time;

/// A pause is at least this many times the CPU time of the reading before it, so readings take at most 2% of a core.
const PAUSE_PER_COST: u32 = 50;

/// A process's id, and when it started.
type Identity = (u32, u64);

#[derive(Clone, Copy, Default)]
struct Account {
    /// Its own CPU time, and that of the children that it has waited for.
    time: Duration,
    /// The most that its threads which have ended are known to have used.
    ended_threads_time: Duration,
    /// When it ends, its time goes to no other process.
    is_ignored: bool,
}

/// What a tree has at one moment.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    /// All that its processes have used since they started. Only the difference of two readings has a meaning.
    pub cpu_time: Duration,
    pub memory: Memory,
}

#[derive(Default)]
pub struct TreeMeter {
    accounts: HashMap<Identity, Account>,
    /// The CPU time of the processes that have ended, and which is in no other process's.
    ended_time: Duration,
    /// The times and peaks at `begin`, which date from before the measurement.
    first_times: HashMap<Identity, Duration>,
    first_peaks: HashMap<Identity, u64>,
    memory: Memory,
    peak_bytes: u64,
    last_cost: Duration,
    last_read: Option<Instant>,
}

impl TreeMeter {
    /// The first reading of a measurement.
    pub fn begin(&mut self, tree: &ProcessTree) -> Reading {
        let peaks = residents(&tree.processes).into_iter().map(|each| (identity(each.process), each.peak));
        self.first_peaks = peaks.collect();
        self.memory = Memory::default();
        self.peak_bytes = 0;
        let reading = self.read(tree);
        self.first_times = self.accounts.iter().map(|(identity, account)| (*identity, account.time)).collect();
        self.last_cost = Duration::ZERO;
        reading
    }

    pub fn read(&mut self, tree: &ProcessTree) -> Reading {
        self.last_read = Some(Instant::now());
        Reading { cpu_time: self.read_cpu_time(tree), memory: self.read_memory(tree) }
    }

    /// Finds the tree and reads it, and notes what that has cost.
    pub fn sample(&mut self, tree: impl FnOnce() -> Option<ProcessTree>) -> Option<Reading> {
        let before = thread_cpu_time();
        let reading = tree().map(|tree| self.read(&tree));
        self.last_cost = thread_cpu_time().saturating_sub(before);
        reading
    }

    /// How long to wait after a sample: `interval`, or longer if the tree is costly to read.
    pub fn pause(&self, interval: Duration) -> Duration {
        interval.max(self.last_cost * PAUSE_PER_COST)
    }

    pub fn is_due(&self, interval: Duration) -> bool {
        self.last_read.is_none_or(|read| read.elapsed() >= self.pause(interval))
    }

    /// Takes the exact figures of a process that the caller has waited for.
    pub fn add_ended(&mut self, id: u32, cpu_time: Duration, peak_bytes: u64) {
        self.accounts.retain(|(known, _), _| *known != id);
        self.ended_time += cpu_time;
        // An older process's figure may date from before the measurement.
        if !self.first_times.keys().any(|(first, _)| *first == id) {
            self.peak_bytes = self.peak_bytes.max(peak_bytes);
        }
    }

    /// The highest memory of any reading since `begin`, or the peak of one process if that is higher.
    pub fn peak_bytes(&self) -> u64 {
        self.peak_bytes
    }

    /// Whether a process that was there at `begin` may have run since.
    pub fn have_first_processes_run(&self) -> bool {
        let is_exact = || Path::new("/proc/self/schedstat").exists();
        let has_rested = |(identity, first): (&Identity, &Duration)| {
            self.accounts.get(identity).is_some_and(|account| account.time == *first) && is_exact()
        };
        !self.first_times.iter().all(has_rested)
    }

    fn read_cpu_time(&mut self, tree: &ProcessTree) -> Duration {
        let mut earlier = std::mem::take(&mut self.accounts);
        let ignoring = tree.processes.iter().filter(|each| !each.keeps_time_of_children());
        let ignoring: Vec<_> = ignoring.map(|each| each.id).collect();
        for process in &tree.processes {
            let known = earlier.remove(&identity(process)).unwrap_or_default();
            // Only the threads that still run have exact times. What the rounded total has beyond those is the others'.
            let live_threads_time = process.live_threads_time();
            let ended_threads_time = known.ended_threads_time.max(process.own_time.saturating_sub(live_threads_time));
            let time = live_threads_time + ended_threads_time + process.children_time;
            let is_ignored = ignoring.contains(&process.parent);
            self.accounts.insert(identity(process), Account { time, ended_threads_time, is_ignored });
        }
        for ((id, started), account) in earlier.into_iter().filter(|(_, account)| account.is_ignored) {
            // A list of children can skip one while another ends.
            if Process::read(id).is_some_and(|process| process.started == started) {
                self.accounts.insert((id, started), account);
            } else {
                self.ended_time += account.time;
            }
        }
        self.ended_time + tree.ended_time + self.accounts.values().map(|account| account.time).sum::<Duration>()
    }

    fn read_memory(&mut self, tree: &ProcessTree) -> Memory {
        let residents = residents(&tree.processes);
        for resident in &residents {
            let first_peak = self.first_peaks.get(&identity(resident.process));
            if first_peak.is_none_or(|&first| resident.peak > first) {
                self.peak_bytes = self.peak_bytes.max(resident.peak);
            }
        }
        self.memory = memory_of(&residents).unwrap_or(self.memory);
        self.peak_bytes = self.peak_bytes.max(self.memory.total);
        self.memory
    }
}

fn identity(process: &Process) -> Identity {
    (process.id, process.started)
}
