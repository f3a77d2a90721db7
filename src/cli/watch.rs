//! `wordstorm watch`.

use std::io::{IsTerminal, Seek};
use std::path::PathBuf;

use clap::Args;
use tempfile::SpooledTempFile;

use super::flags::{self, ContenderFlags, InputFlags, QuestionFlags};
use super::{Exit, console};
use crate::alert::{Alert, AlertWriter, Emit, Output};
use crate::engine::Engine;
use crate::error::{Context, Result};
use crate::files;
use crate::hotwords::{Pipeline, Rows, Settings, Summary};
use crate::input::Input;
use crate::time::{Span, Tick};
use crate::units::{rounded_count, rounded_size, three_digits};
use crate::workload::Workload;

/// Rows that may have to be taken back wait in memory up to this size, and then in a temporary file.
const SPOOL_IN_MEMORY: usize = 1 << 20;
const SPOOL: &str = "a temporary file for the rows (set TMPDIR, or give --lateness to need none)";

/// Print an alert when a word occurs often in a sliding window
#[derive(Args)]
#[command(after_help = "Example:\n  wordstorm watch tweets.csv --threshold 40 --window 1m --stop-words english")]
pub struct Watch {
    /// Read one after another. With none, or -, standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// changes: a row when a word turns hot or cool. ticks: a row for each hot word at each tick
    #[arg(long, value_name = "WHAT", default_value = "changes")]
    emit: Emit,
    /// text, tsv or jsonl
    #[arg(long, value_name = "F", default_value = "text")]
    output: Output,
    /// Write what became of the records to this file, as JSON
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// After this long a silence on a live input, time moves on with the clock
    #[arg(long, value_name = "D", default_value = "10s")]
    idle: Span,
    /// Stamp record i at i / N seconds, in place of its own time or its arrival
    #[arg(long, value_name = "N")]
    rate: Option<String>,
    /// Seeds a sketch's hashes [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<String>,
    #[command(flatten)]
    question: QuestionFlags,
    #[command(flatten)]
    contender: ContenderFlags,
    #[command(flatten)]
    input: InputFlags,
}

impl Watch {
    pub fn execute(self) -> Result<Exit> {
        let mut workload = Workload::default();
        let own = serde_json::json!({ "rate": self.rate, "seed": self.seed });
        flags::apply(&mut workload, (&self.question, &self.contender, &self.input, own))?;
        let settings: Settings = workload.only_cell()?;
        if settings.engine == Engine::Limit {
            console::say("--engine limit gives no alerts: it only shows how fast words can be found");
        }
        let mut pipeline = Pipeline::new(&settings, self.emit)?;
        pipeline.idle = Some(self.idle);
        self.summary.as_deref().map(files::check_writable).transpose()?;
        let input = Input::open(&self.files, settings.input_options()?)?;

        let mut printer = Printer {
            writer: AlertWriter::new(self.output, pipeline.window, std::io::stdout().is_terminal()),
            spool: pipeline.may_restart(&input).then(|| SpooledTempFile::new(SPOOL_IN_MEMORY)),
        };
        let summary = pipeline.run(&input, &mut printer, &console::notify())?;
        printer.finish()?;
        console::say(&describe(&summary));
        self.summary.map(|path| files::write_json(&path, &summary)).transpose()?;
        Ok(Exit::Done)
    }
}

struct Printer {
    writer: AlertWriter,
    spool: Option<SpooledTempFile>,
}

impl Printer {
    fn finish(self) -> Result<()> {
        let Some(mut spool) = self.spool else { return Ok(()) };
        spool.rewind().context(SPOOL)?;
        let mut output = std::io::stdout().lock();
        // Apart, so that the kernel can copy a real file without reading it into this process.
        match spool.into_inner() {
            tempfile::SpooledData::InMemory(mut bytes) => std::io::copy(&mut bytes, &mut output),
            tempfile::SpooledData::OnDisk(mut file) => std::io::copy(&mut file, &mut output),
        }
        .map(drop)
        .context("standard output")
    }
}

impl Rows for Printer {
    fn take(&mut self, rows: &[Alert], _: Tick) -> Result<()> {
        match &mut self.spool {
            Some(spool) => self.writer.write(rows, spool).context(SPOOL),
            None => self.writer.write(rows, &mut std::io::stdout().lock()).context("standard output"),
        }
    }

    fn discard(&mut self) -> Result<()> {
        self.spool = Some(SpooledTempFile::new(SPOOL_IN_MEMORY));
        Ok(())
    }
}

fn describe(summary: &Summary) -> String {
    let Summary { fates, rows, .. } = summary;
    let trees = match summary.words_with_trees {
        0 => String::new(),
        trees => format!(", {} with trees", rounded_count(trees as f64)),
    };
    format!(
        "{} records read: {} counted, {} late, {} malformed; {rows} rows in {} s; at most {} for {} words{trees}",
        fates.read,
        fates.counted,
        fates.late,
        fates.malformed,
        three_digits(summary.seconds),
        rounded_size(summary.memory_bytes),
        rounded_count(summary.words_held as f64),
    )
}
