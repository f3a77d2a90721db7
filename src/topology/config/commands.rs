//! Commands, in a file or typed.

use std::time::Duration;

use super::Fault;
use super::words::Words;
use crate::topology::Graph;
use crate::topology::graph::ReplicaId;

#[derive(Clone, Copy, Debug)]
pub enum Command {
    Start(usize),
    Interval(usize, Duration),
    Status,
    Wait(Duration),
    Crash(ReplicaId),
    /// Its process is stopped as by SIGSTOP, which only heartbeats can find.
    Stop(ReplicaId),
    Freeze(ReplicaId),
    Unfreeze(ReplicaId),
}

/// A command whose operator may be defined further on.
pub struct Written<'a> {
    line: u64,
    operator: Option<&'a str>,
    number: u32,
    is_replica: bool,
    make: fn(usize, u32) -> Command,
}

pub(super) fn parse<'a>(words: &mut Words<'a>) -> Result<Option<Written<'a>>, Fault> {
    const REPLICA: Option<&str> = Some("a replica's number, from 0");
    const PAUSE: Option<&str> = Some("a number of milliseconds");
    type Form = (&'static str, bool, Option<&'static str>, fn(usize, u32) -> Command);
    let forms: [Form; 8] = [
        ("start", true, None, |operator, _| Command::Start(operator)),
        ("interval", true, PAUSE, |operator, pause| Command::Interval(operator, Duration::from_millis(pause.into()))),
        ("status", false, None, |_, _| Command::Status),
        ("wait", false, PAUSE, |_, pause| Command::Wait(Duration::from_millis(pause.into()))),
        ("crash", true, REPLICA, |operator, replica| Command::Crash((operator, replica as usize))),
        ("stop", true, REPLICA, |operator, replica| Command::Stop((operator, replica as usize))),
        ("freeze", true, REPLICA, |operator, replica| Command::Freeze((operator, replica as usize))),
        ("unfreeze", true, REPLICA, |operator, replica| Command::Unfreeze((operator, replica as usize))),
    ];
    let Some((_, has_operator, number, make)) = forms.into_iter().find(|(name, ..)| words.keyword(name)) else {
        return Ok(None);
    };
    let (line, operator) = (words.line(), has_operator.then(|| words.take("an operator")).transpose()?);
    Ok(Some(Written {
        line,
        operator,
        number: number.map_or(Ok(0), |what| words.number(what))?,
        is_replica: number == REPLICA,
        make,
    }))
}

impl Written<'_> {
    pub(super) fn resolve(self, graph: &Graph) -> Result<Command, Fault> {
        let Some(name) = self.operator else { return Ok((self.make)(0, self.number)) };
        let found = graph.operators.iter().position(|operator| operator.name.eq_ignore_ascii_case(name));
        let operator = found.ok_or_else(|| (self.line, format!("there is no operator {name}")))?;
        match graph.operators[operator].replicas {
            replicas if self.is_replica && self.number as usize >= replicas => {
                Err((self.line, format!("{name}'s replicas are numbered from 0 to {}", replicas - 1)))
            }
            _ => Ok((self.make)(operator, self.number)),
        }
    }
}

impl Command {
    /// None for an empty line or a comment.
    pub fn typed(line: &str, graph: &Graph) -> Result<Option<Self>, String> {
        let read = || {
            let mut words = Words::new(line)?;
            let command = parse(&mut words)?.map(|written| written.resolve(graph)).transpose()?;
            if words.is_done() {
                Ok(command)
            } else {
                Err(words.fault("the commands are Start, Interval, Status, Wait, Crash, Stop, Freeze and Unfreeze"))
            }
        };
        read().map_err(|(_, message)| message)
    }
}
