//! `wordstorm watch`.

mod apart;
mod sidecar;

use std::fs::File;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::flags::{self, ContenderFlags, InputFlags, QuestionFlags};
use super::kafka::{self, KafkaFlags};
use super::leaderboard::Leaderboard;
use super::printer::{Outlet, Printer};
use super::{Exit, console};
use crate::alert::{AlertWriter, Alerting, Emit, Output};
use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::hotwords::{self, Checkpoints, Metrics, Pipeline, Settings, Source, Summary};
use crate::input::{Input, Topic};
use crate::notice::Notify;
use crate::time::Span;
use crate::units::{Count, Real, Size, rounded_count, rounded_size, three_digits};
use crate::workload::{Keys, Workload};
use crate::{files, interrupt};

/// Print an alert when a word occurs often in a sliding window
#[derive(Args)]
#[command(after_help = "Example:\n  wordstorm watch tweets.csv --threshold 40 --window 1m --stop-words english")]
pub struct Watch {
    /// Read one after another. With none, or -, standard input. Or kafka://HOST:PORT/TOPIC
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
    #[arg(long, value_name = "D", default_value_t = crate::input::DEFAULT_IDLE)]
    idle: Span,
    /// Stamp record i at i / N seconds, in place of its own time or its arrival
    #[arg(long, value_name = "N")]
    rate: Option<String>,
    /// Seeds a sketch's hashes and the sampling [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<String>,
    /// Serve figures for Prometheus here. A port alone means loopback
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<String>,
    /// Keep checkpoints in this folder, and resume from the one that is there
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// How often a checkpoint is taken, with --state or --processes
    #[arg(long, value_name = "D", default_value = "10s")]
    checkpoint_every: Span,
    /// Stop, with advice, once the process takes this much
    #[arg(long, value_name = "SIZE")]
    max_memory: Option<Size>,
    /// End when every partition of the topic has been read to its end
    #[arg(long)]
    until_end: bool,
    #[command(flatten)]
    rules: RuleFlags,
    #[command(flatten)]
    question: QuestionFlags,
    #[command(flatten)]
    contender: ContenderFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    kafka: KafkaFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Fewer alerts", about = None, long_about = None)]
struct RuleFlags {
    /// A hot word stays hot until its count is below this [default: the threshold]
    #[arg(long, value_name = "N")]
    clear_below: Option<Count>,
    /// After a hot row, its word gets no other for this long
    #[arg(long, value_name = "D")]
    cooldown: Option<Span>,
    /// A word is hot only while its rate is this many times its rate in the baseline
    #[arg(long, value_name = "R", requires = "baseline")]
    spike: Option<Real>,
    /// The stretch just before the window that --spike compares with
    #[arg(long, value_name = "D", requires = "spike")]
    baseline: Option<Span>,
    /// Give the K leading words of every tick. It needs no --threshold
    #[arg(long, value_name = "K")]
    top: Option<Count>,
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
        let RuleFlags { clear_below, cooldown, spike, baseline, top } = self.rules;
        let alerting = Alerting { emit: self.emit, clear_below, cooldown, spike, baseline, top };
        let mut pipeline = Pipeline::new(&settings, alerting)?;
        pipeline.idle = Some(self.idle);
        pipeline.log_every = self.log_every.map(|every| every.0).filter(|&every| every > 0);
        pipeline.check_counters()?;
        if settings.algo.is_exact() && (settings.memory.is_some() || settings.epsilon.is_some()) {
            console::say("--memory and --epsilon size only a sketch: choose one with --algo, or see --max-memory");
        }
        let inputs = [self.files.clone(), workload.files::<Settings>()].concat();
        files::check_outputs(self.summary.iter().chain(&self.alerts).map(PathBuf::as_path), &inputs)?;
        if let Some(processes) = settings.processes {
            return self.run_apart(workload.keys, alerting, processes.0 as usize);
        }
        let topic = self.kafka.topic_among(&self.files)?;
        if self.tee && (topic.is_some() || self.state.is_some()) {
            return Err(Error::invalid("--tee may shed input, so it goes with neither --state nor a topic"));
        }
        let metrics = self.metrics.as_deref().map(Metrics::serve).transpose()?;
        metrics.iter().for_each(|metrics| console::say(&format!("metrics are at http://{}/metrics", metrics.address)));
        let watch = hotwords::Watch { max_memory: self.max_memory, metrics, ..Default::default() };
        interrupt::catch()?;
        if self.tee {
            self.run_beside(&pipeline, &settings, watch)
        } else {
            self.run_alone(&pipeline, &settings, watch, topic)
        }
    }

    fn run_alone(
        &self,
        pipeline: &Pipeline,
        settings: &Settings,
        mut watch: hotwords::Watch,
        topic: Option<Topic>,
    ) -> Result<Exit> {
        let input = match &topic {
            Some(topic) => kafka::subscribe(topic.clone(), settings.input_options()?, self.idle, self.until_end)?,
            None => Input::open(&self.files, settings.input_options()?)?,
        };
        watch.checkpoints =
            self.state.as_deref().map(|folder| self.checkpoints(folder, pipeline, &input, topic)).transpose()?;
        let summary = match self.rules.top.is_some() && input.is_live() && self.is_for_a_screen() {
            true => {
                let mut board = Leaderboard::new(pipeline.window);
                let screen = board.screen();
                watch.run(
                    pipeline,
                    &input,
                    &mut board,
                    &(Arc::new(move |message: String| screen.suspend(|| console::say(&message))) as Notify),
                )?
            }
            false => self.print(pipeline, settings, &mut watch, &input)?,
        };
        self.conclude(&summary, &console::notify())?;
        if watch.is_cut_short && !input.is_live() {
            let rest =
                if self.state.is_some() { "the same command goes on from here" } else { "the rows cover only a part" };
            console::say(&format!("stopped before the end of the input: {rest}"));
            return Ok(if self.state.is_some() { Exit::Done } else { Exit::Interrupted });
        }
        Ok(Exit::Done)
    }

    fn is_for_a_screen(&self) -> bool {
        self.alerts.is_none() && self.output == Output::Text && std::io::stdout().is_terminal()
    }

    fn checkpoints(
        &self,
        folder: &Path,
        pipeline: &Pipeline,
        input: &Input,
        topic: Option<Topic>,
    ) -> Result<Checkpoints> {
        let source = match &topic {
            Some(topic) => Source::Topic(&topic.name),
            None if !input.is_live() => Source::Files(&self.files),
            None if !self.files.iter().any(|file| file.is_file()) => Source::Pipe,
            None => {
                return Err(Error::invalid("--state takes files or pipes, not both: the files would be counted again"));
            }
        };
        if self.checkpoint_every.0 < 1000 {
            return Err(Error::invalid("--checkpoint-every must be at least 1ms"));
        }
        let output = [("output", self.output.name().into()), ("alerts", self.alerts.as_ref().map(|_| true).into())];
        let output: Keys = output.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        let checkpoints = Checkpoints::open(folder, self.checkpoint_every.duration(), pipeline, &source, output)?;
        checkpoints
            .resumes_after()
            .iter()
            .for_each(|records| console::say(&format!("resuming after {records} records")));
        Ok(checkpoints)
    }

    fn open_output(&self) -> Result<(String, File)> {
        match &self.alerts {
            Some(path) => Ok((path.display().to_string(), File::create(path).context(path.display())?)),
            None => Ok(("standard output".to_owned(), console::standard_output()?)),
        }
    }

    fn print(
        &self,
        pipeline: &Pipeline,
        settings: &Settings,
        watch: &mut hotwords::Watch,
        input: &Input,
    ) -> Result<Summary> {
        let (alerts, may_restart) =
            (self.alerts.clone().filter(|path| !files::is_device(path)), pipeline.may_restart(input));
        // Rows that may be taken back must outlive the process, so with a state they wait in its folder.
        let spool = watch.checkpoints.as_ref().filter(|_| may_restart && alerts.is_none()).map(Checkpoints::spool);
        let (name, output, needs_spool) = match watch.checkpoints.as_mut().zip(alerts.as_ref().or(spool.as_ref())) {
            Some((checkpoints, path)) => (path.display().to_string(), checkpoints.keep_rows_in(path)?, false),
            None => self.open_output().map(|(name, output)| (name, output, may_restart))?,
        };
        let writer = self.writer(
            pipeline,
            settings,
            output.is_terminal() || (spool.is_some() && std::io::stdout().is_terminal()),
        );
        let mut printer = Printer { writer, outlet: Outlet::new(name, Box::new(output), needs_spool) };
        let summary = watch.run(pipeline, input, &mut printer, &console::notify())?;
        printer.outlet.finish()?;
        if let Some(path) = spool.filter(|_| !watch.is_cut_short) {
            let (name, mut output) = self.open_output()?;
            std::io::copy(&mut File::open(&path).context(path.display())?, &mut output).context(name)?;
        }
        Ok(summary)
    }

    fn writer(&self, pipeline: &Pipeline, settings: &Settings, is_terminal: bool) -> AlertWriter {
        let mut writer = AlertWriter::new(self.output, pipeline.window, is_terminal);
        writer.sampling = settings.sampling();
        writer
    }

    fn conclude(&self, summary: &Summary, notify: &Notify) -> Result<()> {
        notify(describe(summary));
        self.summary.as_ref().map_or(Ok(()), |path| files::write_json(path, summary))
    }
}

fn describe(summary: &Summary) -> String {
    let Summary { fates, rows, .. } = summary;
    let held = match (summary.words_held as f64, summary.words_with_trees as f64) {
        (0.0, _) => String::new(),
        (words, 0.0) => format!(" for {} words", rounded_count(words)),
        (words, trees) => format!(" for {} words, {} with trees", rounded_count(words), rounded_count(trees)),
    };
    format!(
        "{fates}; {rows} rows in {} s; at most {}{held}",
        three_digits(summary.seconds),
        rounded_size(summary.memory_bytes)
    )
}
