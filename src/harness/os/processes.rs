//! A process with all its descendants. Only Linux shows their sockets.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};

use super::process::Process;
use crate::support::os::is_linux;

/// The state of a listening socket in `/proc/net/tcp`.
const LISTENING: &str = "0A";
const MAX_READINGS: usize = 4;

/// Without these lists, children are found by reading every process of the machine.
static HAS_LISTS_OF_CHILDREN: LazyLock<bool> =
    LazyLock::new(|| is_linux() && Path::new("/proc/thread-self/children").exists());

/// It is empty if there is no such process.
#[derive(Default)]
pub struct ProcessTree {
    root: u32,
    /// Each comes after its parent.
    pub(super) processes: Vec<Process>,
    /// The CPU time of the children that the root has waited for, once the root itself is left out.
    pub(super) ended_time: Duration,
}

impl ProcessTree {
    pub fn of(root: u32) -> Self {
        let mut processes = Vec::new();
        let mut by_parent = None;
        if *HAS_LISTS_OF_CHILDREN {
            processes.extend(Process::read(root));
        } else {
            let mut all = Process::all();
            processes.extend(all.extract_if(.., |process| process.id == root));
            by_parent = Some(all.into_iter().into_group_map_by(|process| process.parent));
        }
        // A process that is adopted during the search is listed by both its parents.
        let mut found = HashSet::from([root]);
        let mut searched = 0;
        while let Some(parent) = processes.get(searched) {
            let children = match &mut by_parent {
                Some(by_parent) => by_parent.remove(&parent.id).unwrap_or_default(),
                None => parent.children().into_iter().filter_map(Process::read).collect(),
            };
            processes.extend(children.into_iter().filter(|child| found.insert(child.id)));
            searched += 1;
        }
        Self { root, processes, ended_time: Duration::ZERO }
    }

    /// Reads again until two readings agree. A single one can miss a process that ends meanwhile: its time is not yet
    /// in its parent's, and then it is gone.
    pub fn settled(root: u32) -> Self {
        let shape = |tree: &Self| Vec::from_iter(tree.processes.iter().map(|each| (each.id, each.children_time)));
        let mut tree = Self::of(root);
        for _ in 1..MAX_READINGS {
            let earlier = std::mem::replace(&mut tree, Self::of(root));
            if shape(&earlier) == shape(&tree) {
                break;
            }
        }
        tree
    }

    /// Leaves out what the root has used itself, but not what its children have.
    pub fn without_root(mut self) -> Self {
        if self.processes.first().is_some_and(|first| first.id == self.root) {
            self.ended_time = self.processes.remove(0).children_time;
        }
        self
    }

    /// Also leaves out the children that the root has waited for.
    pub fn descendants(self) -> Self {
        Self { ended_time: Duration::ZERO, ..self.without_root() }
    }

    fn alive(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter().filter(|process| process.is_alive)
    }

    pub fn is_alive(&self) -> bool {
        self.alive().next().is_some()
    }

    /// The id and the name of each process that has not ended.
    pub fn names(&self) -> HashMap<u32, String> {
        self.alive().map(|process| (process.id, process.name.clone())).collect()
    }

    /// The root's own children, also those that have ended and are not yet waited for.
    pub fn children(&self) -> Vec<u32> {
        self.processes.iter().filter(|process| process.parent == self.root).map(|process| process.id).collect()
    }

    /// The TCP ports on which its processes listen, at any address.
    pub fn listening_ports(&self) -> BTreeSet<u16> {
        self.listeners().into_iter().map(|(_, port)| port).collect()
    }

    /// Each of those ports, after the id of a process that listens on it.
    pub fn listeners(&self) -> Vec<(u32, u16)> {
        let sockets_of =
            |process: &Process| Vec::from_iter(process.sockets().into_iter().map(|inode| (process.id, inode)));
        let sockets: Vec<_> = self.alive().filter(|_| is_linux()).flat_map(sockets_of).collect();
        // The kernel takes milliseconds to list the machine's sockets.
        if sockets.is_empty() {
            return Vec::new();
        }
        let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default());
        let ports: HashMap<_, _> = tables.iter().flat_map(|table| table.lines()).filter_map(listening_socket).collect();
        sockets.into_iter().filter_map(|(id, inode)| Some((id, *ports.get(&inode)?))).collect()
    }

    /// Each process's peak memory starts again from what it has now.
    pub fn reset_peaks(&self) {
        self.alive().for_each(Process::reset_peak);
    }

    pub fn signal(&self, signal: Signal) {
        for id in self.alive().filter_map(|process| Pid::from_raw(process.id as i32)) {
            // It may have ended meanwhile.
            let _ = kill_process(id, signal);
        }
    }
}

/// The inode and the port in a line of `/proc/net/tcp`, if that socket listens.
fn listening_socket(line: &str) -> Option<(u64, u16)> {
    let fields: Vec<_> = line.split_whitespace().collect();
    if *fields.get(3)? != LISTENING {
        return None;
    }
    let (_, port) = fields[1].rsplit_once(':')?;
    Some((fields.get(9)?.parse().ok()?, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(target_os = "linux")]
#[test]
fn a_listening_port_is_found_and_a_connected_one_is_not() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let client = std::net::TcpStream::connect(address).unwrap();
    let ports = ProcessTree::of(std::process::id()).listening_ports();
    assert!(ports.contains(&address.port()));
    assert!(!ports.contains(&client.local_addr().unwrap().port()));
}
