//! What a line of `--setup` leaves running, and whether it still runs.
//!
//! A side whose server has died may go on getting answers, from the other side's server. Its figures would then be the
//! other side's.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::rc::Rc;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::finished::{Finished, end_of, end_of_file};
use super::invocation::{Ended, STDERR};
use super::launcher::Launcher;
use super::messages::cause_in;
use super::shell::leaves_a_job;
use crate::harness::SIDES;
use crate::harness::os::ProcessTree;
use crate::support::interrupt;
use crate::support::os::is_linux;

const REMEDY: &str = "listen on the port in $WORDSTORM_PORT, which is free and differs between the sides";
/// How C, Node and Rust, and what is built on them, say that a port is taken.
const ADDRESS_IN_USE: [&str; 4] = ["address already in use", "address in use", "eaddrinuse", "addrinuse"];
/// One side's server may still be starting when the other's listens.
const MAX_START_DELAY: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Servers {
    line: String,
    launcher_id: u32,
    /// The launcher's list of the processes that have failed, to which each run adds.
    failures: Rc<RefCell<Vec<Ended>>>,
    /// The id and the name of each process that was running when the line ended.
    names: HashMap<u32, String>,
    /// The id of each process that was listening at the last look, and its port.
    listeners: RefCell<Vec<(u32, u16)>>,
    /// The servers go on writing their errors here, though later runs take the file's name.
    errors: Option<File>,
}

impl Servers {
    /// Call it as soon as `line` has run. It fails if a server that the line started has died already.
    pub fn left_by(launcher: &Launcher, line: &str, finished: &Finished) -> Result<Self, String> {
        if !is_linux() && !finished.usage.left_running.is_empty() {
            return Err(format!(
                "--setup {line} leaves a server running, and only Linux shows what that then uses: \
                 start and stop it inside the command"
            ));
        }
        let tree = ProcessTree::settled(launcher.id()).descendants();
        let mut names = tree.names();
        for &id in &finished.usage.left_running {
            names.entry(id).or_insert_with(|| "a process".to_owned());
        }
        let servers = Self {
            line: line.to_owned(),
            launcher_id: launcher.id(),
            failures: launcher.failures(),
            names,
            listeners: tree.listeners().into(),
            errors: File::open(finished.stdout.with_file_name(STDERR)).ok(),
        };

        let output = end_of(&finished.stdout);
        if let Some(messages) = [&finished.stderr, &output].into_iter().find(|text| says_address_in_use(text)) {
            return Err(servers.explain("could not listen", messages));
        }
        if let Some(failed) = finished.usage.ended.iter().find(|ended| ended.has_failed() && !ended.was_stopped()) {
            return Err(servers.death(&format!("has died ({})", failed.status())));
        }
        // The shell waits for a child that ends before it does, so that child's status is lost.
        let is_nothing_left = is_linux() && finished.usage.left_running.is_empty();
        if is_nothing_left && leaves_a_job(line) {
            return Err(servers.death("has ended already (if it is meant to end, add `wait` to the line)"));
        }
        Ok(servers)
    }

    /// Call it after each run. A worker that its server replaces, or a helper that ends with status 0, is no death.
    pub fn check_alive(&self) -> Result<(), String> {
        if self.names.is_empty() {
            return Ok(());
        }
        let tree = self.tree();
        let running = tree.names();
        // A line of `--prepare` may stop the server and start another.
        let has_successor = tree.children().iter().any(|id| !self.names.contains_key(id));
        for ended in self.failures.borrow().iter() {
            let is_replaced = ended.was_stopped() && has_successor;
            if let Some(name) = self.names.get(&ended.id).filter(|_| !is_replaced) {
                return Err(self.death(&format!("has died ({name}, {})", ended.status())));
            }
        }

        // A server under a wrapper has a status that only the wrapper sees.
        let lost = self.listeners.borrow().iter().find(|(id, _)| !running.contains_key(id)).copied();
        match lost {
            Some((_, port)) if self.ports().is_empty() => Err(self.death(&format!("no longer listens on port {port}"))),
            _ => Ok(()),
        }
    }

    /// Fails unless each side, base and head, has servers of its own, or neither has any.
    pub fn check_apart(sides: [&Self; 2]) -> Result<(), String> {
        let started = Instant::now();
        loop {
            for side in sides {
                side.check_alive()?;
            }
            let [base_ports, head_ports] = sides.map(Self::ports);
            if let Some(port) = base_ports.intersection(&head_ports).next() {
                return Err(format!("the servers of both sides listen on port {port}: make them {REMEDY}"));
            }
            let is_running = sides.map(|side| side.tree().is_alive());
            let is_listening = [!base_ports.is_empty(), !head_ports.is_empty()];
            let (lacking, lack) = if let Some(side) = only_one_without(is_running) {
                (side, "no server, and the other side has one".to_owned())
            } else if let Some(side) = only_one_without(is_listening) {
                let ports = base_ports.union(&head_ports).join(", ");
                (side, format!("no listener, and the other side has one on port {ports}"))
            } else {
                return Ok(());
            };
            if started.elapsed() >= MAX_START_DELAY || interrupt::is_requested() {
                let name = SIDES[lacking];
                let side = sides[lacking];
                let cause = cause_in(&side.errors());
                return Err(format!(
                    "--setup {} left the {name} with {lack}{cause}; make the server {REMEDY}",
                    side.line
                ));
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn tree(&self) -> ProcessTree {
        ProcessTree::settled(self.launcher_id).descendants()
    }

    /// Looks again at who listens.
    fn ports(&self) -> BTreeSet<u16> {
        let listeners = self.tree().listeners();
        let ports = listeners.iter().map(|(_, port)| *port).collect();
        if !listeners.is_empty() {
            self.listeners.replace(listeners);
        }
        ports
    }

    fn errors(&self) -> String {
        self.errors.as_ref().map(end_of_file).unwrap_or_default()
    }

    fn death(&self, what: &str) -> String {
        self.explain(what, &self.errors())
    }

    fn explain(&self, what: &str, messages: &str) -> String {
        let advice = if says_address_in_use(messages) { "make it" } else { "if its port was taken, make it" };
        format!("the server of --setup {} {what}{}; {advice} {REMEDY}", self.line, cause_in(messages))
    }
}

/// The side that lacks what the other has.
fn only_one_without(has_it: [bool; 2]) -> Option<usize> {
    match has_it {
        [false, true] => Some(0),
        [true, false] => Some(1),
        _ => None,
    }
}

fn says_address_in_use(messages: &str) -> bool {
    let messages = messages.to_ascii_lowercase();
    ADDRESS_IN_USE.iter().any(|words| messages.contains(words))
}
