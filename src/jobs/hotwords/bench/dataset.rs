//! The tweets that an experiment runs on: a user's file, or a generated stream held in memory.

use std::cell::OnceCell;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempPath;

use super::reference::{PlainTokenizer, WordCounts};
use super::selected;
use crate::engine::select::Selection;
use crate::engine::{RuleSet, WatchSettings};
use crate::input::generator::{Generator, Shape};
use crate::input::{Admitted, CountedAt, Input, InputOptions, Reading, Stream};
use crate::support::error::{Context, Error, Result};
use crate::support::interrupt;
use crate::support::machine::Machine;
use crate::support::notice::Notify;
use crate::support::time::{SECOND, Window};
use crate::support::units::{Rate, require, rounded_size};

/// How many tweets the reference takes at a time.
const BATCH: usize = 200_000;
const TEMPORARY: &str = "a temporary file for the stream (see TMPDIR)";

/// All that a dataset depends on. Cases with the same source share one.
#[derive(Clone, PartialEq)]
pub enum DatasetSource {
    File { path: PathBuf, reading: Reading, rate: Option<Rate>, is_by_records: bool },
    Generated { corpus: Vec<PathBuf>, reading: Reading, shape: Shape, tweets: u64 },
}

/// Gives `take` the text of every record, in input order.
fn each_text(stream: Stream<'_>, mut take: impl FnMut(String)) -> Result<()> {
    let copy = |chunk: &Admitted<'_>| {
        let texts = chunk.records.rows().map(|row| String::from_utf8_lossy(row.text()).into_owned());
        Ok(texts.collect::<Vec<_>>().into())
    };
    stream
        .read(copy, |delivery| {
            delivery.value.into_iter().flatten().for_each(&mut take);
            interrupt::check()
        })?
        .check()
}

/// The generator for `shape`. It draws its tweets from the files of `corpus`, if there are any.
pub fn generator(corpus: &[PathBuf], reading: &Reading, shape: Shape, notify: &Notify) -> Result<Generator> {
    let mut lists = Vec::new();
    for path in corpus {
        let input = Input::open(std::slice::from_ref(path), InputOptions { ignore_times: true, ..reading.options()? })?;
        let stream = Stream { rate: Some(shape.rate), ..Stream::unordered(&input, notify) };
        let mut texts = Vec::new();
        each_text(stream, |text| texts.push(text.trim_ascii().replace(['\n', '\r', '\t'], " ")))?;
        require(!texts.is_empty(), format_args!("{}: the corpus has no records", path.display()))?;
        lists.push(texts);
    }
    Ok(Generator::new(shape, lists))
}

fn generate(generator: &Generator, tweets: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    generator.generate(tweets, |block| {
        if bytes.is_empty() && !block.is_empty() {
            let expected = tweets as f64 * block.len() as f64 / memchr::memchr_iter(b'\n', block).count() as f64;
            let size = rounded_size(expected as u64);
            require(
                expected <= Machine::detect().memory_bytes as f64 / 2.0,
                format_args!("{tweets} tweets take {size}, over half of this machine's memory: lower --tweets"),
            )?;
            bytes.reserve_exact((expected * 1.05) as usize);
        }
        bytes.extend_from_slice(block);
        Ok(())
    })?;
    Ok(bytes)
}

pub enum Dataset {
    File(PathBuf),
    /// Native TSV, and a copy on disk once a process has needed one.
    Generated(Arc<Vec<u8>>, OnceCell<TempPath>),
}

impl Dataset {
    pub fn new(source: &DatasetSource, notify: &Notify) -> Result<Self> {
        match source {
            DatasetSource::File { path, reading, rate, is_by_records } => {
                let ignore_times = rate.is_some() || *is_by_records;
                let input =
                    Input::open(std::slice::from_ref(path), InputOptions { ignore_times, ..reading.options()? })?;
                require(!input.is_live(), "--input must be a regular file, because each contender reads it again")?;
                require(
                    input.has_times() || ignore_times,
                    format_args!(
                        "{} has no times, so runs could not be compared: add --time-field, --rate, --window all or \
                         --window-records",
                        path.display()
                    ),
                )?;
                Ok(Self::File(path.clone()))
            }
            DatasetSource::Generated { corpus, reading, shape, tweets } => {
                let bytes = generate(&generator(corpus, reading, shape.clone(), notify)?, *tweets)?;
                Ok(Self::Generated(Arc::new(bytes), OnceCell::new()))
            }
        }
    }

    /// A temporary file of the records that `watch` selects, in the native form.
    pub fn native_copy(&self, watch: &WatchSettings) -> Result<TempPath> {
        // The reference has said all that there is to say about the input.
        let quiet: Notify = Arc::new(drop);
        let rules = RuleSet::new(watch.clone())?;
        temporary_copy(|file| selected::write_native(&rules, &self.open(&rules)?, &quiet, file))
    }

    pub fn path(&self) -> Result<&Path> {
        match self {
            Self::File(path) => Ok(path),
            Self::Generated(bytes, copy) => {
                if let Some(path) = copy.get() {
                    return Ok(path);
                }
                let path = temporary_copy(|file| file.write_all(bytes).context(TEMPORARY))?;
                Ok(copy.get_or_init(|| path))
            }
        }
    }

    pub fn open(&self, rules: &RuleSet) -> Result<Input> {
        match self {
            Self::File(path) => Input::open(std::slice::from_ref(path), rules.input_options()?),
            Self::Generated(bytes, _) => Ok(Input::in_memory(bytes.clone(), rules.input_options()?)),
        }
    }

    /// Records are read and selected by the same code as for the contenders, unless they are generated and all count.
    pub fn count_words(&self, watch: &WatchSettings, notify: &Notify) -> Result<WordCounts> {
        let WatchSettings { query, selection, .. } = watch;
        let tokenizer = PlainTokenizer::of(query)?;
        let mut counts = WordCounts::default();
        if let Self::Generated(bytes, _) = self
            && *selection == Selection::default()
            && !query.is_by_records()
        {
            let window = query.window()?;
            let mut lines = str::from_utf8(bytes).map_err(Error::invalid)?.split_terminator('\n').peekable();
            while lines.peek().is_some() {
                interrupt::check()?;
                let batch = lines.by_ref().take(BATCH).filter_map(|line| native_record(line, window));
                counts.add(&batch.collect::<Vec<_>>(), &tokenizer);
            }
            return Ok(counts);
        }
        let rules = RuleSet::new(watch.clone())?;
        let ngrams = selection.ngrams.map_or(1, |ngrams| ngrams.0 as usize);
        let mut batch = Vec::new();
        let extent = selected::for_each(&rules, &self.open(&rules)?, notify, |record| {
            if record.weight.is_some() || record.group.is_some() || ngrams > 1 {
                return counts.add_keyed(&record, &tokenizer, ngrams);
            }
            batch.push((record.at, record.text));
            if batch.len() == BATCH {
                counts.add(&std::mem::take(&mut batch), &tokenizer);
            }
        })?;
        counts.add(&batch, &tokenizer);
        counts.tweets = extent.records;
        extent.last_tick.into_iter().for_each(|tick| counts.reach(tick));
        Ok(counts)
    }
}

fn temporary_copy(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<TempPath> {
    let mut file = BufWriter::new(tempfile::Builder::new().suffix(".tsv").tempfile().context(TEMPORARY)?);
    write(&mut file)?;
    let file = file.into_inner().map_err(|error| error.into_error()).context(TEMPORARY)?;
    // Otherwise the kernel writes it out while the first contender is being timed.
    file.as_file().sync_data().context(TEMPORARY)?;
    Ok(file.into_temp_path())
}

fn native_record(line: &str, window: Window) -> Option<(CountedAt, &str)> {
    let (time, text) = line.split_once('\t')?;
    let micros = match time.split_once('.') {
        None => time.parse::<i64>().ok()? * SECOND,
        Some((seconds, fraction)) => format!("{seconds}{fraction:0<6}").parse().ok()?,
    };
    Some((CountedAt::on_time(micros / window.tick.0), text))
}
