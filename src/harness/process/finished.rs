//! A command that has run: what it used, and what it wrote.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::invocation::Usage;
use super::messages::cause_in;
use crate::harness::standard::{RESIDENT, STARTUP_SECONDS, THROUGHPUT_AFTER_STARTUP};
use crate::harness::{Failure, Trial};

/// Of a command's messages, only this many bytes at the end are read.
const MAX_MESSAGES: u64 = 16 << 20;

pub struct Finished {
    pub usage: Usage,
    pub stdout: PathBuf,
    pub stderr: String,
}

impl Finished {
    /// Fails with `name`, the fault, and the lines of the command's messages that give the cause.
    pub fn succeeded(self, name: &str) -> Result<Self, Failure> {
        let Some(fault) = &self.usage.fault else { return Ok(self) };
        // Some build tools write their errors to standard output.
        let messages = if self.stderr.trim().is_empty() { end_of(&self.stdout) } else { self.stderr };
        Err(Failure::Crashed(format!("{name} {fault}{}", cause_in(&messages))))
    }

    /// A figure that the command gave of itself, on the last line `NAME=NUMBER` of its standard error.
    pub fn reported(&self, name: &str) -> Option<f64> {
        let figure = |line: &str| line.strip_prefix(name)?.strip_prefix('=')?.trim().parse().ok();
        self.stderr.lines().rev().find_map(figure).filter(|figure: &f64| figure.is_finite() && *figure >= 0.0)
    }

    /// Replaces a trial's times and resident memory with those of the whole process.
    pub fn time(&self, mut trial: Trial) -> Trial {
        let Usage { seconds, cpu_seconds, resident_bytes, .. } = self.usage;
        trial.sample.seconds = seconds;
        trial.sample.cpu_seconds = cpu_seconds;
        trial.queued_seconds = self.usage.queued_seconds;
        let startup = self.reported("startup_seconds").filter(|startup| (0.0..seconds).contains(startup));
        let rate = startup.map(|startup| trial.sample.items() / (seconds - startup));
        trial.with(RESIDENT, resident_bytes as f64).with(STARTUP_SECONDS, startup).with(THROUGHPUT_AFTER_STARTUP, rate)
    }
}

/// The end of what a command wrote to a file. A command that never started has written nothing.
pub fn end_of(path: &Path) -> String {
    File::open(path).map(|file| end_of_file(&file)).unwrap_or_default()
}

pub fn end_of_file(file: &File) -> String {
    String::from_utf8_lossy(&last_bytes(file).unwrap_or_default()).into_owned()
}

fn last_bytes(mut file: &File) -> io::Result<Vec<u8>> {
    let start = file.metadata()?.len().saturating_sub(MAX_MESSAGES);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(MAX_MESSAGES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
