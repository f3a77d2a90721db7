//! Where `watch` writes its rows.

use std::io::{Seek, Write};

use tempfile::SpooledTempFile;

use crate::alert::{Alert, AlertWriter};
use crate::error::{Context, Result};
use crate::hotwords::Rows;
use crate::time::Tick;

/// Rows that may have to be taken back wait in memory up to this size, and then in a temporary file.
const SPOOL_IN_MEMORY: usize = 1 << 20;
const SPOOL: &str = "a temporary file for the rows (set TMPDIR, or give --lateness to need none)";

pub struct Printer {
    writer: AlertWriter,
    name: String,
    output: Box<dyn Write>,
    spool: Option<SpooledTempFile>,
}

impl Printer {
    /// `name` is the output's, for messages.
    pub fn new(writer: AlertWriter, name: String, output: Box<dyn Write>, may_restart: bool) -> Self {
        Self { writer, name, output, spool: may_restart.then(|| SpooledTempFile::new(SPOOL_IN_MEMORY)) }
    }

    pub fn finish(mut self) -> Result<()> {
        if let Some(mut spool) = self.spool {
            spool.rewind().context(SPOOL)?;
            std::io::copy(&mut std::io::BufReader::with_capacity(256 << 10, spool), &mut self.output)
                .context(&self.name)?;
        }
        self.output.flush().context(self.name)
    }
}

impl Rows for Printer {
    fn take(&mut self, rows: &[Alert], _: Tick) -> Result<()> {
        match &mut self.spool {
            Some(spool) => self.writer.write(rows, spool).context(SPOOL),
            None => self.writer.write(rows, &mut self.output).context(&self.name),
        }
    }

    fn discard(&mut self) -> Result<()> {
        self.spool.iter_mut().for_each(|spool| *spool = SpooledTempFile::new(SPOOL_IN_MEMORY));
        Ok(())
    }
}
