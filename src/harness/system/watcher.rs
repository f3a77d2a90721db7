//! The thread that watches a system's processes during a trial, and brings about its fault.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use rustix::process::Signal;

use super::collector::Collector;
use super::connect::{Connector, Opened};
use super::inlet::Inlet;
use super::observed::Outage;
use super::outlet::Outlet;
use super::running::System;
use super::stream::LineStream;
use crate::harness::process::fault::{Action, Fault};
use crate::harness::{Failure, Load, Trial};

/// After its input has ended, a system gets at least this long for its last rows.
const MIN_WAIT: Duration = Duration::from_secs(3);

/// What the sender says when the load is over.
pub struct Sent {
    pub trial: Trial,
    pub is_busy: bool,
    pub gave_up: bool,
    pub error: Option<String>,
}

pub struct Watched {
    pub sent: Sent,
    pub outage: Option<Outage>,
    /// The system's process has ended.
    pub has_ended: bool,
}

pub struct Watcher<'a, 'b, S: LineStream> {
    pub system: &'a mut System<'b>,
    pub connector: Connector,
    pub started: Instant,
    pub outlets: Sender<Option<Outlet>>,
    pub reports: Receiver<Sent>,
    pub collector: &'a Collector<'a, S>,
    /// Starts a thread that reads this inlet.
    pub collect: &'a dyn Fn(Inlet),
}

impl<S: LineStream> Watcher<'_, '_, S> {
    /// Watches until the load is over and the system has had time for its last rows.
    pub fn run(&mut self, opened: Opened, fault: Option<Fault>, load: &Load) -> Result<Watched, Failure> {
        self.hand_over(opened);
        let outage = fault.map(|fault| self.inflict(fault)).transpose()?;

        let reports = self.reports.clone();
        let mut has_ended = false;
        while reports.is_empty() {
            has_ended = self.watch(|| !reports.is_empty())?;
        }
        let sent = reports.recv().expect("a report is waiting");
        if let Some(error) = &sent.error {
            return Err(Failure::Crashed(self.system.with_errors(&format!("it takes no more input ({error})"))));
        }
        if !sent.gave_up {
            let deadline = Instant::now() + load.drain().duration().max(MIN_WAIT);
            while !has_ended && Instant::now() < deadline {
                has_ended = self.watch(|| true)?;
            }
        }
        Ok(Watched { sent, outage, has_ended })
    }

    fn hand_over(&self, Opened { outlet, inlet }: Opened) {
        if outlet.is_some() {
            // A sender that has ended takes no more outlets.
            let _ = self.outlets.send(outlet);
        }
        if let Some(inlet) = inlet {
            (self.collect)(inlet);
        }
    }

    /// Watches for a moment, and gives whether the system has just ended, as it may once `may_end` holds.
    fn watch(&mut self, may_end: impl Fn() -> bool) -> Result<bool, Failure> {
        self.collector.check()?;
        let reason = match self.system.watch()? {
            None => return Ok(false),
            Some(Ok(())) if may_end() => return Ok(true),
            Some(Ok(())) => "it ended before its input did".to_owned(),
            Some(Err(fault)) => format!("it {fault}"),
        };
        Err(Failure::Crashed(self.system.with_errors(&reason)))
    }

    fn watch_until(&mut self, time: Duration) -> Result<(), Failure> {
        while self.started.elapsed() < time {
            self.watch(|| false)?;
        }
        Ok(())
    }

    fn inflict(&mut self, Fault { action, at, duration }: Fault) -> Result<Outage, Failure> {
        self.watch_until(at.duration())?;
        let start = self.started.elapsed();
        // A system that is to be killed is stopped too, so that it cannot take the closing of its input for an orderly end.
        self.system.signal(Signal::STOP);
        if action == Action::Stop {
            self.watch_until(start + duration.duration())?;
            self.system.signal(Signal::CONT);
        } else {
            self.collector.excuse_a_line();
            if !self.connector.outlet_outlives_system() {
                let _ = self.outlets.send(None);
            }
            self.system.kill()?;
            self.watch_until(start + duration.duration())?;
            let opened = self.connector.start(self.system)?;
            self.hand_over(opened);
        }
        Ok(Outage { start, end: self.started.elapsed(), loses_state: action == Action::Kill })
    }
}
