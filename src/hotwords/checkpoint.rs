//! Saves a pass now and then, and resumes it.
//!
//! A checkpoint is a header in JSON and then a section for each shard. It is taken between two legs, when every chunk
//! that was read is in the shards, and every closed tick's rows have been written.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::pass::Pass;
use super::{Pipeline, Settings};
use crate::error::{Context, Error, Result};
use crate::files::Extent;
use crate::input::{Lateness, Progress};
use crate::state::StateFolder;
use crate::text::stop_list;
use crate::time::Tick;
use crate::workload::{Keys, is_among};

/// Those that the state depends on. Threads, engine, read size and instruction set may change between runs.
const SETTINGS: &str = "threshold window tick lateness tokenizer algo shards memory epsilon confidence sample seed";

/// What is read, as far as a restart is concerned.
pub enum Source<'a> {
    Files(&'a [PathBuf]),
    Topic(&'a str),
    /// What was read after the last checkpoint is gone.
    Pipe,
}

#[derive(Serialize, Deserialize)]
struct Header {
    settings: Keys,
    inputs: Vec<Extent>,
    /// The rows that had been written.
    rows: Extent,
    lateness: Lateness,
    progress: Progress,
}

pub struct Checkpoints {
    folder: Arc<StateFolder>,
    pub every: Duration,
    settings: Keys,
    inputs: Vec<Extent>,
    is_pipe: bool,
    /// The file of rows, which is cut back to the checkpoint at a restart.
    ledger: Option<(PathBuf, Arc<File>)>,
    stored: Option<(Header, Vec<Vec<u8>>)>,
    /// The next chunk and the first open tick at the last checkpoint.
    saved_at: Option<(u64, Tick)>,
    writer: Option<JoinHandle<Result<()>>>,
}

fn settings_of(pipeline: &Pipeline, source: &Source<'_>, mut more: Keys) -> Result<Keys> {
    let mut keys = pipeline.settings.keys();
    keys.retain(|key, _| is_among(key, &[SETTINGS, Settings::READING_KEYS]));
    if let Ok(Value::Object(alerting)) = serde_json::to_value(pipeline.alerting) {
        keys.extend(alerting);
    }
    let stop_list = pipeline.settings.stop_words.as_deref().map(stop_list).transpose()?;
    keys.insert(
        "stop_words".to_owned(),
        stop_list.map(|list| format!("with checksum {:08x}", crc32fast::hash(list.as_bytes()))).into(),
    );
    let input = match source {
        Source::Files(paths) => format!("of {} file(s)", paths.len()),
        Source::Topic(name) => format!("from the topic {name}"),
        Source::Pipe => "from a pipe".to_owned(),
    };
    keys.insert("input".to_owned(), input.into());
    keys.append(&mut more);
    keys.retain(|_, value| !value.is_null());
    Ok(keys)
}

fn first_difference(then: &Keys, now: &Keys) -> Option<String> {
    let key = then.keys().chain(now.keys()).find(|key| then.get(*key) != now.get(*key))?;
    let flag = if key == "input" { key.clone() } else { format!("--{}", key.replace('_', "-")) };
    let [then, now] = [then, now].map(|keys| match keys.get(key) {
        None => format!("no {flag}"),
        Some(Value::Bool(_)) => flag.clone(),
        Some(Value::String(text)) => format!("{flag} {text}"),
        Some(other) => format!("{flag} {other}"),
    });
    Some(format!("was made with {then}, and this run has {now}"))
}

impl Checkpoints {
    /// Changes nothing in a folder that holds state. `output` are the settings that shape the rows' bytes.
    pub fn open(path: &Path, every: Duration, pipeline: &Pipeline, source: &Source<'_>, output: Keys) -> Result<Self> {
        let (folder, settings) = (StateFolder::open(path)?, settings_of(pipeline, source, output)?);
        let paths = if let Source::Files(paths) = source { *paths } else { &[] };
        let extent = |path: &PathBuf| File::open(path).and_then(|file| Extent::of_whole(&file)).context(path.display());
        let (inputs, mut stored) = (paths.iter().map(extent).collect::<Result<Vec<_>>>()?, None);
        if let Some(mut sections) = folder.load()? {
            let header = sections.first().and_then(|header| serde_json::from_slice::<Header>(header).ok());
            let header = header.ok_or_else(|| folder.damaged())?;
            if let Some(difference) = first_difference(&header.settings, &settings) {
                return Err(folder.refuse(difference));
            }
            // Only the last file may have grown: what was added to an earlier one would be passed over.
            let is_same = |&(path, then, now): &(&PathBuf, &Extent, &Extent)| {
                then == now || (Some(path) == paths.last() && then.starts(path))
            };
            if let Some((path, ..)) = itertools::izip!(paths, &header.inputs, &inputs).find(|input| !is_same(input)) {
                return Err(folder.refuse(format_args!("was made when {} held something else", path.display())));
            }
            stored = Some((header, sections.split_off(1)));
        }
        let is_pipe = matches!(source, Source::Pipe);
        Ok(Self {
            folder: Arc::new(folder),
            every,
            settings,
            inputs,
            is_pipe,
            ledger: None,
            stored,
            saved_at: None,
            writer: None,
        })
    }

    /// How many records the stored state had read.
    pub fn resumes_after(&self) -> Option<u64> {
        self.stored.as_ref().map(|(header, _)| header.progress.fates.read)
    }

    pub(super) fn lateness(&self) -> Option<Lateness> {
        self.stored.as_ref().map(|(header, _)| header.lateness)
    }

    /// Whether the rows written after a checkpoint are taken back, and come again, at a restart.
    pub(super) fn is_replayed(&self) -> bool {
        self.ledger.is_some()
    }

    /// Where rows that may be taken back wait, when no file is named for them.
    pub fn spool(&self) -> PathBuf {
        self.folder.path().join("rows")
    }

    /// Opens the file to which the rows must be written.
    pub fn keep_rows_in(&mut self, path: &Path) -> Result<File> {
        if self.stored.as_ref().is_some_and(|(header, _)| !header.rows.starts(path)) {
            return Err(self.folder.refuse(format_args!("has rows that {} no longer starts with", path.display())));
        }
        let file = File::options().read(true).append(true).create(true).open(path).context(path.display())?;
        if !self.is_pipe {
            self.ledger = Some((path.to_owned(), Arc::new(file.try_clone().context(path.display())?)));
        }
        Ok(file)
    }

    /// Brings a new pass and its rows to the stored state, or both to their start.
    pub(super) fn begin(&mut self, pass: &mut Pass<'_>) -> Result<()> {
        let rows = match self.stored.take() {
            Some((header, shards)) => {
                pass.restore_shards(shards).map_err(|_| self.folder.damaged())?;
                pass.gauges.sequencer.resume(header.progress);
                header.rows
            }
            // This comes first, so that no checkpoint ever names rows that are gone.
            None => self.write(pass, Extent::default()).and_then(|()| self.settle()).map(|()| Extent::default())?,
        };
        self.saved_at = Some(moment(pass));
        self.ledger.iter().try_for_each(|(path, file)| file.set_len(rows.len).context(path.display()))
    }

    /// Returns once the shards are copied. The disk is left to another thread.
    pub(super) fn save(&mut self, pass: &mut Pass<'_>) -> Result<()> {
        self.settle()?;
        if self.saved_at.replace(moment(pass)) == self.saved_at {
            return Ok(());
        }
        let rows = self.ledger.as_ref().map(|(path, file)| Extent::of_whole(file).context(path.display()));
        self.write(pass, rows.transpose()?.unwrap_or_default())
    }

    fn write(&mut self, pass: &mut Pass<'_>, rows: Extent) -> Result<()> {
        let (lateness, progress) = (pass.gauges.timing.lateness, pass.gauges.sequencer.progress());
        let header = Header { settings: self.settings.clone(), inputs: self.inputs.clone(), rows, lateness, progress };
        let mut sections = pass.save_shards();
        sections.insert(0, serde_json::to_vec(&header).map_err(Error::invalid)?);
        let (folder, ledger) = (self.folder.clone(), self.ledger.clone());
        let write = move || {
            ledger.iter().try_for_each(|(path, file)| file.sync_data().context(path.display()))?;
            folder.save(&sections)
        };
        self.writer = Some(std::thread::Builder::new().spawn(write).context("starting to write a checkpoint")?);
        Ok(())
    }

    /// Waits until the last checkpoint is on disk.
    pub(super) fn settle(&mut self) -> Result<()> {
        self.writer.take().map_or(Ok(()), |writer| writer.join().unwrap_or(Err(Error::Stopped)))
    }
}

fn moment(pass: &Pass<'_>) -> (u64, Tick) {
    (pass.gauges.sequencer.progress().position.chunk, pass.gauges.sequencer.first_open())
}
