//! `wordstorm generate`.

use std::io::Write;
use std::time::{Duration, Instant};

use clap::Args;

use super::flags::{self, InputFlags, ShapeFlags};
use super::kafka::{self, KafkaFlags};
use super::{Exit, console, jobs};
use crate::error::{Context, Error, Result};
use crate::hotwords::{Settings, generator};
use crate::input::Format;
use crate::pattern;
use crate::time::{self, END_OF_TIME};
use crate::units::{Rate, require};
use crate::workload::Workload;

/// Write a seeded stream of tweets, each a line of Unix seconds, a tab and text
#[derive(Args)]
#[command(after_help = "Example:\n  wordstorm generate --live | wordstorm watch --threshold 5000")]
pub struct Generate {
    /// A TOML file, or the name of a built-in workload
    #[arg(default_value = "default")]
    workload: String,
    /// Start now and keep pace with the clock, until stopped or until --tweets or --length
    #[arg(long)]
    live: bool,
    /// Threads to generate on. The bytes are the same for any number [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<String>,
    /// Send each tweet as a message to kafka://HOST:PORT/TOPIC, in place of standard output
    #[arg(long, value_name = "URL")]
    to: Option<String>,
    #[command(flatten)]
    shape: ShapeFlags,
    #[command(flatten)]
    corpus: InputFlags,
    #[command(flatten)]
    kafka: KafkaFlags,
}

impl Generate {
    fn sensors(&self, mut workload: Workload) -> Result<Exit> {
        workload.keys.shift_remove("engine");
        flags::apply(&mut workload, [&self.shape])?;
        let settings: pattern::Settings = workload.only_cell()?;
        settings.check()?;
        settings.sensors().write(&mut console::standard_output()?).context("standard output").map(|()| Exit::Done)
    }

    pub fn execute(self) -> Result<Exit> {
        let mut workload = jobs::load(&self.workload)?;
        match jobs::job_of(&workload.keys)?.name {
            pattern::JOB if !self.live && self.to.is_none() => return self.sensors(workload),
            name if name != jobs::JOBS[0].name => {
                return Err(Error::invalid(format!("a workload of the job {name} cannot be generated in this way")));
            }
            _ => {}
        }
        // A workload's contenders may be lists, and have no bearing on its stream.
        workload.keys.retain(|key, _| {
            Settings::shapes_the_stream(key) && !(self.live && ["tweets", "length"].contains(&key.as_str()))
        });
        flags::apply(&mut workload, (&self.shape, &self.corpus, serde_json::json!({ "threads": self.threads })))?;
        let settings: Settings = workload.only_cell()?;
        settings.check()?;
        if settings.input.is_some() {
            return Err(Error::invalid(format!("{} reads a file, so there is nothing to generate", self.workload)));
        }

        let is_tsv = settings.format.is_none_or(|format| format == Format::Tsv);
        require(is_tsv || !settings.corpus.is_empty(), "--format is that of the --corpus files: the output is tsv")?;

        let (mut shape, mut tweets) = (settings.shape(), settings.tweets());
        let mut pace = None;
        if self.live {
            let now = time::now();
            shape.start = now - now % shape.resolution.0;
            pace = Some(Pace { rate: shape.rate, started: None, written: 0 });
            if settings.tweets.is_none() && settings.length.is_none() {
                tweets = shape.rate.count_before(END_OF_TIME - now).min(1 << 60);
            }
        }
        let generator = generator(&settings, shape, &console::notify())?;
        let (name, mut output): (_, Box<dyn Write + Send>) = match &self.to {
            None => ("standard output", Box::new(console::standard_output()?)),
            Some(url) => {
                let topic = self
                    .kafka
                    .topic(url)?
                    .ok_or_else(|| Error::invalid("--to takes kafka://HOST:PORT/TOPIC: for a file, use >"))?;
                (url.as_str(), kafka::publish(&topic)?)
            }
        };
        let mut write = |block: &[u8]| match &mut pace {
            Some(pace) => pace.write(block, &mut output),
            None => output.write_all(block),
        };
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(settings.threads.0 as usize).build().map_err(Error::invalid)?;
        pool.install(|| generator.generate(tweets, |block| write(block).context(name)))?;
        output.flush().context(name)?;
        Ok(Exit::Done)
    }
}

/// Writes each tweet when it is due.
struct Pace {
    rate: Rate,
    started: Option<Instant>,
    written: u64,
}

impl Pace {
    fn write(&mut self, mut lines: &[u8], output: &mut dyn Write) -> std::io::Result<()> {
        let started = *self.started.get_or_insert_with(Instant::now);
        while !lines.is_empty() {
            let next_due = Duration::from_micros(self.rate.time_of(self.written) as u64);
            if let Some(early) = next_due.checked_sub(started.elapsed()) {
                std::thread::sleep(early.max(Duration::from_millis(1)));
            }
            let due = self.rate.count_before(started.elapsed().as_micros() as i64 + 1) - self.written;
            let (count, end) =
                (1..=due).zip(memchr::memchr_iter(b'\n', lines)).last().map_or((0, 0), |(count, end)| (count, end + 1));
            output.write_all(&lines[..end])?;
            (lines, self.written) = (&lines[end..], self.written + count);
        }
        Ok(())
    }
}
