//! One process, as Linux shows it in `/proc`, or as `sysinfo` does elsewhere. A process may end at any moment, so each
//! reading may find nothing.

use std::path::PathBuf;
use std::time::Duration;

use rustix::param::clock_ticks_per_second;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use crate::support::os::is_linux;

/// The kernel's `PF_FORKNOEXEC`.
const FORKED_WITHOUT_EXEC: u64 = 0x40;

#[derive(Default)]
pub struct Process {
    pub id: u32,
    pub parent: u32,
    pub name: String,
    /// In clock ticks since the machine started. It tells the process from a later one with the same id.
    pub started: u64,
    pub is_alive: bool,
    /// It still runs its parent's program, and so may share its parent's pages.
    pub is_fork: bool,
    /// Its children vanish when they end, and their CPU time is not added to `children_time`.
    ignores_children: bool,
    pub page_faults: u64,
    /// Rounded down to clock ticks. It covers the threads that have ended too.
    pub own_time: Duration,
    /// The same, of the children that it has waited for.
    pub children_time: Duration,
    thread_count: u64,
    /// Without `/proc`, all that is known of its memory is its resident size when it was listed.
    listed_bytes: Option<u64>,
}

/// Resident bytes, by what backs them.
#[derive(Clone, Copy, Default)]
pub struct Pages {
    pub anonymous: u64,
    pub shared_memory: u64,
    pub files: u64,
}

/// How long a process's first thread has run, and how long it has waited for a core.
#[derive(Clone, Copy, Default)]
pub struct Scheduled {
    pub running: Duration,
    pub queued: Duration,
}

impl Scheduled {
    /// It can be read until the process has been waited for.
    pub fn of(id: u32) -> Option<Self> {
        let stat = read_lossy(format!("/proc/{id}/schedstat").into())?;
        let mut times = stat.split(' ').map(|time| time.parse().ok().map(Duration::from_nanos));
        Some(Self { running: times.next()??, queued: times.next()?? })
    }
}

impl Process {
    pub fn read(id: u32) -> Option<Self> {
        let stat = read_lossy(format!("/proc/{id}/stat").into())?;
        // The name, which is the second field, may hold any byte.
        let (start, rest) = stat.rsplit_once(')')?;
        let fields: Vec<_> = rest.split_whitespace().collect();
        // Fields are numbered as in proc_pid_stat(5).
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        let time = |ticks: u64| Duration::from_micros(ticks * 1_000_000 / clock_ticks_per_second());
        let thread_count = number(20)?;
        let child_signal = 1 << (rustix::process::Signal::CHILD.as_raw() - 1);
        Some(Self {
            id,
            parent: number(4)? as u32,
            name: start.split_once('(')?.1.to_owned(),
            started: number(22)?,
            // A process whose first thread has ended shows as a zombie while the others run.
            is_alive: !matches!(fields[0], "Z" | "X") || thread_count > 1,
            is_fork: number(9)? & FORKED_WITHOUT_EXEC != 0,
            ignores_children: number(33)? & child_signal != 0,
            page_faults: number(10)?,
            own_time: time(number(14)? + number(15)?),
            children_time: time(number(16)? + number(17)?),
            thread_count,
            listed_bytes: None,
        })
    }

    /// Every process of the machine.
    pub fn all() -> Vec<Self> {
        if is_linux() {
            let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
            return entries.filter_map(|entry| Self::read(entry.file_name().to_str()?.parse().ok()?)).collect();
        }
        let Ok(mut system) = System::new() else { return Vec::new() };
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let listed = |process: &sysinfo::Process| Self {
            id: process.pid().as_u32(),
            parent: process.parent().map_or(0, sysinfo::Pid::as_u32),
            name: process.name().to_string_lossy().into_owned(),
            started: process.start_time(),
            is_alive: !matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead),
            own_time: Duration::from_millis(process.accumulated_cpu_time()),
            listed_bytes: Some(process.memory()),
            ..Self::default()
        };
        system.processes().values().map(listed).collect()
    }

    /// The time of a child that it has waited for is in `children_time` only on Linux.
    pub fn keeps_time_of_children(&self) -> bool {
        self.listed_bytes.is_none() && !self.ignores_children
    }

    fn path(&self, file: &str) -> PathBuf {
        format!("/proc/{}/{file}", self.id).into()
    }

    /// The text of one file for each of its threads.
    fn of_each_thread(&self, file: &str) -> Vec<String> {
        if self.thread_count <= 1 {
            return read_lossy(self.path(&format!("task/{}/{file}", self.id))).into_iter().collect();
        }
        let threads = std::fs::read_dir(self.path("task")).into_iter().flatten().flatten();
        threads.filter_map(|thread| read_lossy(thread.path().join(file))).collect()
    }

    pub fn children(&self) -> Vec<u32> {
        let lists = self.of_each_thread("children");
        lists.iter().flat_map(|list| list.split_whitespace()).filter_map(|id| id.parse().ok()).collect()
    }

    /// The CPU time of the threads that it has now, to the nanosecond.
    pub fn live_threads_time(&self) -> Duration {
        let stats = self.of_each_thread("schedstat");
        Duration::from_nanos(stats.iter().filter_map(|stat| stat.split(' ').next()?.parse::<u64>().ok()).sum())
    }

    /// What it has now, and its peak. These are counters, and so are cheap to read.
    pub fn resident(&self) -> Option<(Pages, u64)> {
        if let Some(bytes) = self.listed_bytes {
            return Some((Pages { anonymous: bytes, ..Pages::default() }, bytes));
        }
        let status = read_lossy(self.path("status"))?;
        let resident = bytes_in(&status, "VmRSS")?;
        let pages = Pages {
            anonymous: bytes_in(&status, "RssAnon").unwrap_or(resident),
            shared_memory: bytes_in(&status, "RssShmem").unwrap_or(0),
            files: bytes_in(&status, "RssFile").unwrap_or(0),
        };
        Some((pages, bytes_in(&status, "VmHWM").unwrap_or(resident)))
    }

    /// Each page is divided among the processes that have it. The kernel walks the page tables for this, which takes
    /// some milliseconds for each gigabyte.
    pub fn proportional(&self) -> Option<Pages> {
        let rollup = read_lossy(self.path("smaps_rollup"))?;
        Some(Pages {
            // Before Linux 5.3 there is only the total.
            anonymous: bytes_in(&rollup, "Pss_Anon").or_else(|| bytes_in(&rollup, "Pss"))?,
            shared_memory: bytes_in(&rollup, "Pss_Shmem").unwrap_or(0),
            files: bytes_in(&rollup, "Pss_File").unwrap_or(0),
        })
    }

    /// Lowers its peak to what it has now. Another user's process keeps its peak.
    pub fn reset_peak(&self) {
        let _ = std::fs::write(self.path("clear_refs"), "5");
    }

    /// The inodes of the sockets that it has open.
    pub fn sockets(&self) -> Vec<u64> {
        let descriptors = std::fs::read_dir(self.path("fd")).into_iter().flatten().flatten();
        let targets = descriptors.filter_map(|descriptor| std::fs::read_link(descriptor.path()).ok());
        targets
            .filter_map(|target| target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok())
            .collect()
    }
}

fn read_lossy(path: PathBuf) -> Option<String> {
    if !is_linux() {
        return None;
    }
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
}

/// Reads a line such as `VmRSS:   1024 kB`.
fn bytes_in(text: &str, field: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    Some(value.trim().strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}
