//! Where rows go. Those that may have to be taken back wait until the end.

use std::io::{self, Seek, Write};

use tempfile::SpooledTempFile;

use crate::engine::alert::{Alert, AlertWriter};
use crate::jobs::hotwords::Rows;
use crate::support::error::{Context, Result};
use crate::support::time::Tick;

/// They wait in memory up to this size, and then in a temporary file.
const SPOOL_IN_MEMORY: usize = 1 << 20;
const SPOOL: &str = "a temporary file for the rows (set TMPDIR, or give --lateness to need none)";

pub struct Outlet {
    name: String,
    output: Box<dyn Write>,
    spool: Option<SpooledTempFile>,
}

impl Outlet {
    /// `name` is the output's, for messages.
    pub fn new(name: String, output: Box<dyn Write>, may_restart: bool) -> Self {
        Self { name, output, spool: may_restart.then(|| SpooledTempFile::new(SPOOL_IN_MEMORY)) }
    }

    pub fn write(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        match &mut self.spool {
            Some(spool) => write(spool).context(SPOOL),
            None => write(&mut self.output).context(&self.name),
        }
    }

    pub fn discard(&mut self) -> Result<()> {
        self.spool = self.spool.take().map(|_| SpooledTempFile::new(SPOOL_IN_MEMORY));
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if let Some(mut spool) = self.spool {
            spool.rewind().context(SPOOL)?;
            io::copy(&mut io::BufReader::with_capacity(256 << 10, spool), &mut self.output).context(&self.name)?;
        }
        self.output.flush().context(self.name)
    }
}

pub struct Printer {
    pub writer: AlertWriter,
    pub outlet: Outlet,
}

impl Rows for Printer {
    fn take(&mut self, rows: &[Alert], _: Tick) -> Result<()> {
        self.outlet.write(|to| self.writer.write(rows, to))
    }

    fn discard(&mut self) -> Result<()> {
        self.outlet.discard()
    }
}
