//! Stands in for `launch.rs` on other systems, where a command is started directly.

use std::io;
use std::process::Command;

use rustix::process::Pid;

use super::process::Scheduled;
use super::started::Started;

pub fn command<'a>(arguments: &[String], _: impl Iterator<Item = &'a str>) -> io::Result<Command> {
    let mut command = Command::new(&arguments[0]);
    command.args(&arguments[1..]);
    Ok(command)
}

pub struct Ready(Command);

impl Ready {
    pub fn new(command: Command) -> io::Result<Self> {
        Ok(Self(command))
    }

    pub fn count_instructions(&self) -> Option<InstructionCounter> {
        None
    }

    pub fn scheduled(&self) -> Option<Scheduled> {
        None
    }

    pub fn pin(&self, _: usize) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn start(mut self) -> io::Result<Started> {
        let pid = Pid::from_child(&self.0.spawn()?);
        Ok(Started { pid, group: pid })
    }
}

pub fn nth_core(_: usize) -> Option<usize> {
    None
}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub enum InstructionCounter {}

impl InstructionCounter {
    pub fn read(self) -> Option<u64> {
        match self {}
    }
}
