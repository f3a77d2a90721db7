//! Stands in for `subshell.rs` on other systems, where there is never one.

use std::io;
use std::process::Command;

use super::process::Scheduled;
use super::started::Started;

pub fn command<'a>(_: &[String], _: impl Iterator<Item = &'a str>) -> io::Result<Command> {
    Err(io::ErrorKind::Unsupported.into())
}

pub enum Subshell {}

impl Subshell {
    pub fn new(_: Command) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn count_instructions(&self) -> Option<InstructionCounter> {
        match *self {}
    }

    pub fn scheduled(&self) -> Option<Scheduled> {
        match *self {}
    }

    pub fn pin(&self, _: usize) -> io::Result<()> {
        match *self {}
    }

    pub fn start(self) -> io::Result<Started> {
        match self {}
    }
}

pub fn nth_core(_: usize) -> Option<usize> {
    None
}

pub enum InstructionCounter {}

impl InstructionCounter {
    pub fn read(self) -> Option<u64> {
        match self {}
    }
}
