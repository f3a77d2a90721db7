//! Opens the named inputs, and picks the way to read them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::follow::{self, Following};
use super::named::NamedInput;
use super::opened::Opened;
use super::ranges::{Part, Ranges, Storage};
use super::sequential;
use super::unended::Unended;
use crate::input::{Feed, InputOptions, Origin, Position, Tee};
use crate::support::error::{Context, Error, Result};
use crate::support::files::Extent;
use crate::support::units::require;

enum Sources {
    /// Uncompressed files. They can be read at any offset, so all workers read at once.
    Seekable(Vec<Part>),
    Streams(Vec<NamedInput>),
    Followed(Following),
    /// A feed that is already running, and so allows only one pass.
    Started(Mutex<Option<Feed>>),
    #[cfg(feature = "kafka")]
    Topic(super::kafka::Subscription),
}

/// One or more inputs, to be read one after another.
pub struct Input {
    sources: Sources,
    options: InputOptions,
    live: bool,
    has_times: bool,
}

impl Input {
    /// An empty list, or the path `-`, means standard input. Regular files are checked here, before any work starts.
    pub fn open(paths: &[PathBuf], options: InputOptions) -> Result<Self> {
        let inputs = NamedInput::all(paths)?;
        let mut parts = Vec::new();
        let mut live = false;
        let mut has_times = true;
        for input in &inputs {
            match input.size() {
                None => live = true,
                Some(len) => {
                    let opened = Opened::new(input, &options, false)?;
                    if !opened.origin.has_times {
                        has_times = false;
                    }
                    if opened.is_plain {
                        let start = opened.records_start;
                        parts.push(Part {
                            origin: opened.origin,
                            store: Storage::File(input.clone()),
                            bytes: start..len,
                        });
                    }
                }
            }
        }
        let sources = if parts.len() == inputs.len() { Sources::Seekable(parts) } else { Sources::Streams(inputs) };
        Ok(Self { sources, options, live, has_times })
    }

    /// Reads no further than `extents` where they name a file, so that several processes agree on where it ends.
    pub fn open_up_to(paths: &[PathBuf], extents: &[(PathBuf, Extent)], options: InputOptions) -> Result<Self> {
        let mut input = Self::open(paths, options)?;
        for (index, path) in paths.iter().enumerate() {
            let Some((_, extent)) = extents.iter().find(|(known, _)| known == path) else { continue };
            if !extent.starts(path) {
                return Err(Error::invalid(format!("{} is not the same file on all hosts", path.display())));
            }
            if let Sources::Seekable(parts) = &mut input.sources {
                parts[index].bytes.end = extent.len;
            }
        }
        Ok(input)
    }

    /// Files that are read side by side, as they grow and are rotated. They count as live.
    pub fn followed(following: Following, options: InputOptions) -> Result<Self> {
        require(options.trace.is_none(), "a binary trace cannot be followed: pipe it in")?;
        follow::check(&following.paths)?;
        Ok(Self { sources: Sources::Followed(following), options, live: true, has_times: true })
    }

    /// Starts copying the inputs to `tee`. Regular files are counted from a reading of their own, so none is shed.
    pub fn teed(paths: &[PathBuf], options: InputOptions, tee: Arc<Tee>) -> Result<Self> {
        let inputs = NamedInput::all(paths)?;
        if inputs.iter().any(|input| input.size().is_none()) {
            return Ok(Self::started(sequential::spawn_teed(inputs, options.clone(), tee)?, options));
        }
        let copy = tee.clone();
        std::thread::Builder::new()
            .spawn(move || copy.copy(&inputs, |_, _| Ok(()), drop))
            .context("starting the copy")?;
        // Even input that cannot be counted is passed on.
        let opened = Self::open(paths, options);
        if opened.is_err() {
            tee.wait()?;
        }
        opened
    }

    pub fn from_reader(raw: Box<dyn std::io::Read + Send>, options: InputOptions) -> Result<Self> {
        Ok(Self::started(sequential::spawn_on(raw, options.clone())?, options))
    }

    fn started(feed: Feed, options: InputOptions) -> Self {
        Self { sources: Sources::Started(Mutex::new(Some(feed))), options, live: true, has_times: true }
    }

    #[cfg(feature = "kafka")]
    pub fn subscribed(topic: super::kafka::Subscription, options: InputOptions) -> Self {
        let options = InputOptions { has_message_times: true, ..options };
        Self { sources: Sources::Topic(topic), options, live: true, has_times: true }
    }

    /// Native TSV that is already in memory.
    pub fn in_memory(bytes: Arc<Vec<u8>>, options: InputOptions) -> Self {
        let origin = Arc::new(Origin::native("generated input", &options));
        let part = Part { origin, bytes: 0..bytes.len() as u64, store: Storage::Memory(bytes) };
        Self { sources: Sources::Seekable(vec![part]), options, live: false, has_times: true }
    }

    /// Whether some input is a pipe or a terminal: it can be read only once, and may fall silent.
    pub fn is_live(&self) -> bool {
        self.live
    }

    pub fn is_followed(&self) -> bool {
        matches!(self.sources, Sources::Followed(_))
    }

    /// Whether the records of all regular files bring their own times.
    pub fn has_times(&self) -> bool {
        self.has_times
    }

    pub fn numbers_records(&self) -> bool {
        self.options.numbers_records
    }

    pub fn ignores_times(&self) -> bool {
        self.options.ignore_times
    }

    /// Where a pass starts if it resumes nothing.
    pub fn start(&self) -> Position {
        if let Sources::Followed(following) = &self.sources { following.start() } else { Position::default() }
    }

    /// Starts a pass over the input.
    pub fn feed(&self) -> Result<Feed> {
        self.feed_from(&Position::default())
    }

    pub(in crate::input) fn ranges_from(&self, from: &Position) -> Option<Ranges> {
        let Sources::Seekable(parts) = &self.sources else { return None };
        Some(Ranges::new(parts.clone(), &self.options, from))
    }

    /// A feed for a run that saves checkpoints. It holds back the last file's last record if nothing ends that, and
    /// [`Self::feed_from`] the position at its end then gives that record.
    pub fn feed_ended_records(&self, from: &Position) -> Result<(Feed, Unended)> {
        let unended = Unended::default();
        let feed = match &self.sources {
            Sources::Seekable(parts) => {
                let mut parts = parts.clone();
                let resumed = from.file.filter(|(file, _)| file + 1 == parts.len()).map_or(0, |(_, offset)| offset);
                if let Some(Part { origin, store: Storage::File(input), bytes }) = parts.last_mut() {
                    let unread = resumed.max(bytes.start).min(bytes.end)..bytes.end;
                    let find = |file| unended.find(&file, unread, origin.framing(), self.options.isa);
                    bytes.end = input.open().and_then(find).context(&origin.name)?;
                }
                Feed::Pulled(Arc::new(Ranges::new(parts, &self.options, from)))
            }
            Sources::Streams(inputs) if !self.live => {
                sequential::spawn(inputs.clone(), self.options.clone(), false, from, Some(unended.clone()))?
            }
            _ => self.feed_from(from)?,
        };
        Ok((feed, unended))
    }

    pub fn feed_from(&self, from: &Position) -> Result<Feed> {
        match &self.sources {
            Sources::Seekable(parts) => Ok(Feed::Pulled(Arc::new(Ranges::new(parts.clone(), &self.options, from)))),
            Sources::Streams(inputs) => sequential::spawn(inputs.clone(), self.options.clone(), self.live, from, None),
            Sources::Followed(following) => following.spawn(&self.options, from),
            #[cfg(feature = "kafka")]
            Sources::Topic(topic) => {
                require(self.options.trace.is_none(), "a topic's messages are text, and no binary trace")?;
                topic.spawn(self.options.clone(), from)
            }
            Sources::Started(feed) => crate::support::sync::lock(feed).take().ok_or(Error::Stopped),
        }
    }
}
