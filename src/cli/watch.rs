//! `wordstorm watch`.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::flags::{self, ContenderFlags, InputFlags, QuestionFlags};
use super::printer::Printer;
use super::relay::Relay;
use super::{Exit, console};
use crate::alert::{AlertWriter, Emit, Output};
use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::hotwords::{Pipeline, Settings, Summary};
use crate::input::{Input, Tee};
use crate::notice::Notify;
use crate::time::Span;
use crate::units::{Count, rounded_count, rounded_size, three_digits};
use crate::workload::Workload;
use crate::{files, sys};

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
    /// Write the rows to this file, in place of standard output
    #[arg(long, value_name = "FILE")]
    alerts: Option<PathBuf>,
    /// Copy the input to standard output, and count beside it without ever slowing it. Rows go to --alerts, or else
    /// to standard error
    #[arg(long)]
    tee: bool,
    /// Log a status line after every N records
    #[arg(long, value_name = "N")]
    log_every: Option<Count>,
    /// Write what became of the records to this file, as JSON
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// After this long a silence on a live input, time moves on with the clock
    #[arg(long, value_name = "D", default_value = "10s")]
    idle: Span,
    /// Stamp record i at i / N seconds, in place of its own time or its arrival
    #[arg(long, value_name = "N")]
    rate: Option<String>,
    /// Seeds a sketch's hashes and the sampling [default: 1]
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
        pipeline.log_every = self.log_every.map(|every| every.0).filter(|&every| every > 0);
        for output in self.summary.iter().chain(&self.alerts) {
            files::check_writable(output)?;
            files::check_apart(output, &self.files)?;
        }
        if self.tee { self.run_beside(&pipeline, &settings) } else { self.run_alone(&pipeline, &settings) }?;
        Ok(Exit::Done)
    }

    fn run_alone(&self, pipeline: &Pipeline, settings: &Settings) -> Result<()> {
        let input = Input::open(&self.files, settings.input_options()?)?;
        let (name, output) = match &self.alerts {
            Some(path) => (path.display().to_string(), File::create(path).context(path.display())?),
            None => ("standard output".to_owned(), console::standard_output()?),
        };
        let writer = self.writer(pipeline, settings, output.is_terminal());
        let printer = Printer::new(writer, name, Box::new(output), pipeline.may_restart(&input));
        self.run(pipeline, &input, printer, &console::notify())
    }

    fn run_beside(&self, pipeline: &Pipeline, settings: &Settings) -> Result<()> {
        pipeline.check_size()?;
        let tee = Arc::new(Tee::new(console::take_standard_output()?));
        let input = Input::beside(&self.files, settings.input_options()?, tee.clone())?;
        sys::lower_this_thread();
        let messages = Relay::new(tee.clone(), || Ok(std::io::stderr()));
        let (name, rows) = match self.alerts.clone() {
            Some(path) => (path.display().to_string(), Relay::new(tee.clone(), || File::create(path))),
            None => ("standard error".to_owned(), messages.clone()),
        };
        let relay = messages.clone();
        let notify: Notify = Arc::new(move |message| drop(relay.send(console::line(&message).into())));
        let writer = self.writer(pipeline, settings, self.alerts.is_none() && std::io::stderr().is_terminal());
        let counted =
            self.run(pipeline, &input, Printer::new(writer, name.clone(), Box::new(rows.clone()), false), &notify);
        if let Some(error) = counted.as_ref().err().filter(|_| !tee.has_ended()) {
            notify(format!("the counting has stopped, and the stream goes on: {error}"));
        }
        if rows.is_abandoned() {
            notify(format!("nothing reads {name}, so its last alerts are lost"));
        }
        let copied = tee.wait();
        // With standard error closed there is nobody to tell.
        let _ = messages.clone().flush();
        // A closed pipe ends the program quietly only if it is the main stream's.
        copied.and(counted.map_err(Error::invalid))
    }

    fn writer(&self, pipeline: &Pipeline, settings: &Settings, is_terminal: bool) -> AlertWriter {
        let mut writer = AlertWriter::new(self.output, pipeline.window, is_terminal);
        writer.sampling = settings.sampling();
        writer
    }

    fn run(&self, pipeline: &Pipeline, input: &Input, mut printer: Printer, notify: &Notify) -> Result<()> {
        let summary = pipeline.run(input, &mut printer, notify)?;
        printer.finish()?;
        notify(describe(&summary));
        self.summary.as_ref().map_or(Ok(()), |path| files::write_json(path, &summary))
    }
}

fn describe(summary: &Summary) -> String {
    let Summary { fates, rows, .. } = summary;
    let trees = match summary.words_with_trees {
        0 => String::new(),
        trees => format!(", {} with trees", rounded_count(trees as f64)),
    };
    let shed = if fates.shed > 0 { format!("; {} lines shed", fates.shed) } else { String::new() };
    format!(
        "{} records read: {} counted, {} late, {} malformed{shed}; {rows} rows in {} s; at most {} for {} words{trees}",
        fates.read,
        fates.counted,
        fates.late,
        fates.malformed,
        three_digits(summary.seconds),
        rounded_size(summary.memory_bytes),
        rounded_count(summary.words_held as f64),
    )
}
