//! What the commands have said: which replicas may take tuples, and how fast.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, TryRecvError};

use crate::notice::Notify;
use crate::topology::graph::{Graph, ReplicaId};
use crate::topology::{Command, Script};

#[derive(Clone)]
struct Control {
    is_started: bool,
    is_frozen: Vec<bool>,
    interval: Duration,
    /// The tuples for the time until then have been allowed.
    paid_until: Instant,
}

pub struct Controls<'a> {
    graph: &'a Graph,
    operators: Vec<Control>,
    script: Script,
    typed: Option<Receiver<String>>,
    waits_until: Instant,
    has_asked: bool,
    notify: Notify,
}

impl<'a> Controls<'a> {
    pub fn new(graph: &'a Graph, script: Script, typed: Option<Receiver<String>>, notify: Notify) -> Self {
        let (is_started, now) = (!script.iter().any(|command| matches!(command, Command::Start(_))), Instant::now());
        let control = |replicas| Control {
            is_started,
            is_frozen: vec![false; replicas],
            interval: Duration::ZERO,
            paid_until: now,
        };
        let operators = graph.operators.iter().map(|operator| control(operator.replicas)).collect();
        Self { graph, operators, script, typed, waits_until: now, has_asked: false, notify }
    }

    /// Applies the commands that are due, up to one that is for the supervisor.
    pub fn next(&mut self) -> Option<Command> {
        loop {
            let scripted = self.script.pop_front_if(|_| Instant::now() >= self.waits_until);
            match scripted.or_else(|| self.next_typed())? {
                Command::Start(operator) => self.operators[operator].is_started = true,
                Command::Interval(operator, pause) => {
                    (self.operators[operator].interval, self.operators[operator].paid_until) = (pause, Instant::now())
                }
                Command::Wait(pause) => self.waits_until = Instant::now() + pause,
                Command::Freeze((operator, replica)) => self.operators[operator].is_frozen[replica] = true,
                Command::Unfreeze((operator, replica)) => self.operators[operator].is_frozen[replica] = false,
                other => return Some(other),
            }
        }
    }

    fn next_typed(&mut self) -> Option<Command> {
        // Typed commands may cut into the file's waits, but not into their own.
        while let Some(typed) =
            self.typed.as_ref().filter(|_| !self.script.is_empty() || Instant::now() >= self.waits_until)
        {
            match typed.try_recv().map(|line| Command::typed(&line, self.graph)) {
                Ok(Ok(Some(command))) => return Some(command),
                Ok(Ok(None)) => {}
                Ok(Err(fault)) => (self.notify)(fault),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => self.typed = None,
            }
        }
        self.release_forgotten();
        None
    }

    /// Once no more commands can come, a replica that is held would keep the run from ever ending.
    fn release_forgotten(&mut self) {
        let Some(held) = self.graph.replicas().find(|&id| self.state(id) != "running") else { return };
        let (name, state) = (self.graph.name(held), self.state(held));
        if !self.script.is_empty() || Instant::now() < self.waits_until {
        } else if self.typed.is_none() {
            (self.notify)(format!("the commands have ended with {name} {state}, so all replicas now run"));
            self.operators.iter_mut().for_each(|control| {
                (control.is_started, control.is_frozen) = (true, vec![false; control.is_frozen.len()])
            });
        } else if !std::mem::replace(&mut self.has_asked, true) {
            (self.notify)(format!("{name} is {state}: type commands, or end standard input to let all replicas run"));
        }
    }

    pub fn wants_status_at_end(&self) -> bool {
        self.script.iter().any(|command| matches!(command, Command::Status))
    }

    pub fn state(&self, (operator, replica): ReplicaId) -> &'static str {
        match &self.operators[operator] {
            Control { is_started: false, .. } => "not started",
            control if control.is_frozen[replica] => "frozen",
            _ => "running",
        }
    }

    pub fn is_started(&self, operator: usize) -> bool {
        self.operators[operator].is_started
    }

    /// For the next epoch.
    pub fn allowances(&mut self) -> Vec<Vec<u64>> {
        let of_operator = |control: &mut Control| {
            let due = control.paid_until.elapsed().as_nanos().checked_div(control.interval.as_nanos());
            control.paid_until += control.interval * due.unwrap_or(0) as u32;
            control
                .is_frozen
                .iter()
                .map(
                    |&is_frozen| {
                        if is_frozen || !control.is_started { 0 } else { due.map_or(u64::MAX, |due| due as u64) }
                    },
                )
                .collect()
        };
        self.operators.iter_mut().map(of_operator).collect()
    }
}
