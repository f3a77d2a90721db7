//! `wordstorm launch`, the hidden command through which the harness measures a process.

use std::path::PathBuf;

use clap::Args;

use super::Exit;
use crate::support::error::Result;
use crate::support::time::Micros;

#[derive(Args)]
pub struct Launch {
    report: PathBuf,
    timeout: Micros,
    #[arg(last = true)]
    command: Vec<String>,
}

impl Launch {
    pub fn execute(self) -> Result<Exit> {
        crate::harness::launch(&self.command, self.timeout.duration(), &self.report).map(|()| Exit::Done)
    }
}
