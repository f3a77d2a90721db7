//! The tweets that an experiment runs on: a user's file, or a generated stream held in memory.

use std::cell::OnceCell;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempPath;

use super::Settings;
use super::reference::{PlainTokenizer, Tally};
use crate::error::{Context, Error, Result};
use crate::input::{Input, InputOptions, Lateness, Reader, Sequencer, Stamps, Timing};
use crate::notice::Notify;
use crate::simd::Isa;
use crate::time::{SECOND, Tick, Window};
use crate::units::rounded_size;
use crate::workload::{Generator, Shape};

/// How many tweets the reference takes at a time.
const TALLY_BATCH: usize = 200_000;

/// Reads every record of a file on this thread, with its tick.
fn each_record(input: &Input, timing: Timing, notify: &Notify, mut take: impl FnMut(Tick, &str)) -> Result<()> {
    let sequencer = Sequencer::new(timing, notify.clone());
    Reader::new(Isa::best()).read_all(&input.feed()?, &sequencer, |records| {
        for (tick, text, spans) in records.by_tick() {
            spans
                .iter()
                .for_each(|&[start, end]| take(tick, &String::from_utf8_lossy(&text[start as usize..end as usize])));
        }
    })?;
    sequencer.finish().map(drop)
}

/// The generator for `shape`, with the corpus that `settings` name.
pub fn generator(settings: &Settings, shape: Shape, notify: &Notify) -> Result<Generator> {
    let read = |path: &PathBuf| {
        let input =
            Input::open(std::slice::from_ref(path), InputOptions { ignore_times: true, ..settings.input_options()? })?;
        let stamps = Stamps::Rate(shape.rate);
        let timing = Timing { window: settings.window()?, stamps, lateness: Lateness::HopeForOrder, idle: None };
        let mut texts = Vec::new();
        each_record(&input, timing, notify, |_, text| texts.push(text.trim_ascii().replace(['\n', '\r', '\t'], " ")))?;
        if texts.is_empty() {
            Err(Error::invalid(format!("{}: the corpus has no records", path.display())))
        } else {
            Ok(texts)
        }
    };
    let corpus = settings.corpus.iter().map(read).collect::<Result<_>>()?;
    Ok(Generator::new(shape, corpus))
}

pub enum Stream {
    File(PathBuf),
    /// Native TSV, and a copy on disk once a process has needed one.
    Generated(Arc<Vec<u8>>, OnceCell<TempPath>),
}

impl Stream {
    pub fn new(settings: &Settings, notify: &Notify) -> Result<Self> {
        if let Some(path) = &settings.input {
            let stream = Self::File(path.clone());
            if stream.open(settings)?.is_live() {
                return Err(Error::invalid("--input must be a regular file, because each contender reads it again"));
            }
            return Ok(stream);
        }
        let (generator, tweets) = (generator(settings, settings.shape(), notify)?, settings.tweets());
        let mut bytes = Vec::new();
        generator.generate(tweets, |block| {
            if bytes.is_empty() && !block.is_empty() {
                let expected = tweets as f64 * block.len() as f64 / memchr::memchr_iter(b'\n', block).count() as f64;
                if expected > crate::sys::Machine::detect().memory_bytes as f64 / 2.0 {
                    let size = rounded_size(expected as u64);
                    return Err(Error::invalid(format!(
                        "{tweets} tweets take {size}, over half of this machine's memory: lower --tweets"
                    )));
                }
                bytes.reserve_exact((expected * 1.05) as usize);
            }
            bytes.extend_from_slice(block);
            Ok(())
        })?;
        Ok(Self::Generated(Arc::new(bytes), OnceCell::new()))
    }

    pub fn path(&self) -> Result<&Path> {
        match self {
            Self::File(path) => Ok(path),
            Self::Generated(_, copy) if let Some(path) = copy.get() => Ok(path),
            Self::Generated(bytes, copy) => {
                let write = || {
                    let mut file = tempfile::Builder::new().suffix(".tsv").tempfile()?;
                    file.write_all(bytes)?;
                    // Otherwise the kernel writes it out while the first contender is being timed.
                    file.as_file().sync_data().map(|()| file.into_temp_path())
                };
                let path = write().context("a temporary file for the stream (see TMPDIR)")?;
                Ok(copy.get_or_init(|| path))
            }
        }
    }

    pub fn open(&self, settings: &Settings) -> Result<Input> {
        let options = settings.input_options()?;
        match self {
            Self::File(path) => Input::open(std::slice::from_ref(path), options),
            Self::Generated(bytes, _) => {
                Ok(Input::in_memory(bytes.clone(), InputOptions { read_size: options.read_size, ..Default::default() }))
            }
        }
    }

    /// A user's file goes through the same parsers as for the contenders. A generated stream does not.
    pub fn tally(&self, settings: &Settings, tokenizer: &PlainTokenizer, notify: &Notify) -> Result<Tally> {
        let (window, mut tally) = (settings.window()?, Tally::default());
        match self {
            Self::Generated(bytes, _) => {
                let mut lines = str::from_utf8(bytes).map_err(Error::invalid)?.split_terminator('\n').peekable();
                while lines.peek().is_some() {
                    crate::interrupt::check()?;
                    tally.add(
                        &lines
                            .by_ref()
                            .take(TALLY_BATCH)
                            .filter_map(|line| native_record(line, window))
                            .collect::<Vec<_>>(),
                        tokenizer,
                    );
                }
            }
            Self::File(path) => {
                let input = self.open(settings)?;
                if !input.has_times() && settings.rate.is_none() {
                    return Err(Error::invalid(format!(
                        "{} has no times, so runs could not be compared: add --time-field or --rate",
                        path.display()
                    )));
                }
                let stamps = settings.rate.map_or(Stamps::Own, Stamps::Rate);
                let timing = Timing {
                    window,
                    stamps,
                    lateness: settings.lateness.map_or(Lateness::ANY, Lateness::Allow),
                    idle: None,
                };
                let mut batch = Vec::new();
                let mut flush = |batch: &mut Vec<(Tick, String)>| {
                    tally.add(&batch.iter().map(|(tick, text)| (*tick, text.as_str())).collect::<Vec<_>>(), tokenizer);
                    batch.clear();
                };
                each_record(&input, timing, notify, |tick, text| {
                    batch.push((tick, text.to_owned()));
                    if batch.len() == TALLY_BATCH {
                        flush(&mut batch);
                    }
                })?;
                flush(&mut batch);
            }
        }
        Ok(tally)
    }
}

fn native_record(line: &str, window: Window) -> Option<(Tick, &str)> {
    let (time, text) = line.split_once('\t')?;
    let micros = match time.split_once('.') {
        None => time.parse::<i64>().ok()? * SECOND,
        Some((seconds, fraction)) => format!("{seconds}{fraction:0<6}").parse().ok()?,
    };
    Some((micros / window.tick.0, text))
}
