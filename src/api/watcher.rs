//! The engine, for use inside another program.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

use itertools::Itertools;

use super::Error;
use crate::engine::alert::{self, RowFormat, State, Threshold};
use crate::engine::{RuleSet, Span, WatchLayer, WatchSettings, text};
use crate::input::{Field, Input, InputOptions, RecordCounts};
use crate::jobs::hotwords::{Rows, watch};
use crate::settings::{Layer, fields_of, single};
use crate::support::error::Result;
use crate::support::notice::NoticeBuffer;
use crate::support::time::Tick;
use crate::support::units::Count;

/// Does what `wordstorm watch` does, and hands you the alerts.
///
/// ```
/// use std::time::Duration;
///
/// let tweets = "10\tstorm warning\n11\tStorm!\n30\tcalm\n";
/// let mut alerts = Vec::new();
/// wordstorm::Watcher::new(2)
///     .window(Duration::from_secs(5))
///     .read(tweets.as_bytes(), |alert| alerts.push((alert.word, alert.is_hot, alert.count)))?;
/// assert_eq!(alerts, [("storm".to_owned(), true, 2), ("storm".to_owned(), false, 1)]);
/// # Ok::<(), wordstorm::Error>(())
/// ```
#[derive(Clone)]
pub struct Watcher {
    layer: WatchLayer,
}

impl fmt::Debug for Watcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watcher").field(&self.layer.keys()).finish()
    }
}

/// What a word is. The manual's page on `watch` defines each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tokenizer {
    /// Runs of letters and digits, with hashtags and mentions, in lower case. Links are left out.
    Words,
    /// Text between spaces and common punctuation, in lower case. Mentions are left out.
    Classic,
    /// The whole text, trimmed.
    Key,
    /// As [`Self::Words`], and then Chinese, Japanese and Thai are split by dictionary.
    Unicode,
}

/// A word that has turned hot, or cool again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Alert {
    /// The start of the tick.
    pub time: SystemTime,
    /// As the tokeniser gives it.
    pub word: String,
    /// With `group-by`, the value of that field.
    pub group: Option<String>,
    /// False when it has cooled.
    pub is_hot: bool,
    /// In the window that ends with this tick.
    pub count: u64,
}

/// What became of the records.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The sum of the next three.
    pub read: u64,
    /// Records whose words were counted.
    pub counted: u64,
    /// Records that were left out, because their tick had closed and had left the window.
    pub late: u64,
    /// Records that could not be read.
    pub malformed: u64,
    /// The most that the counters held.
    pub memory_bytes: u64,
    /// What the command would have said on standard error.
    pub messages: Vec<String>,
}

impl Watcher {
    /// A word is hot when it occurs `threshold` times in the window. All else has the defaults of `wordstorm watch`.
    pub fn new(threshold: u64) -> Self {
        let mut layer = WatchLayer::default();
        layer.query.threshold.set(Some(Threshold::of_count(threshold)));
        Self { layer }
    }

    /// The sliding window, which must be a whole number of ticks. The default is a minute.
    pub fn window(mut self, length: Duration) -> Self {
        self.layer.query.window.set(Span::Of(length.into()));
        self
    }

    /// The step by which the window slides. The default is a second.
    pub fn tick(mut self, step: Duration) -> Self {
        self.layer.query.tick.set(step.into());
        self
    }

    /// How long a tick waits for events that are out of order. By default it is 5 seconds on a stream, and in a file
    /// nothing is late.
    pub fn lateness(mut self, allowed: Duration) -> Self {
        self.layer.query.lateness.set(Some(allowed.into()));
        self
    }

    /// What a word is. The default is [`Tokenizer::Unicode`].
    pub fn tokenizer(mut self, tokenizer: Tokenizer) -> Self {
        self.layer.query.tokenizer.set(match tokenizer {
            Tokenizer::Words => text::Tokenizer::Words,
            Tokenizer::Classic => text::Tokenizer::Classic,
            Tokenizer::Unicode => text::Tokenizer::Unicode,
            Tokenizer::Key => text::Tokenizer::Key,
        });
        self
    }

    /// The text's header name, dotted JSON path or column number. By default a usual name is looked for.
    pub fn text_field(mut self, field: &str) -> Self {
        self.layer.reading.text_field.set(Some(Field(field.to_owned())));
        self
    }

    /// The same for the time.
    pub fn time_field(mut self, field: &str) -> Self {
        self.layer.reading.time_field.set(Some(Field(field.to_owned())));
        self
    }

    /// The number of worker threads. The default is one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.layer.execution.threads.set(Count(threads as u64));
        self
    }

    /// Sets a flag of `wordstorm watch`, without its dashes, as in `set("stop-words", "english")`.
    ///
    /// Those for reading, counting and alerting are known, and those for output, restarts and processes are not.
    pub fn set(mut self, flag: &str, value: impl ToString) -> Result<Self, Error> {
        // An alert has no place for examples.
        let known = fields_of::<WatchSettings>().into_iter().filter(|field| field.key != "examples").collect_vec();
        let key = flag.replace('-', "_");
        if known.iter().all(|field| field.key != key) {
            let names = known.iter().map(|field| field.flag_name()).sorted().join(" ");
            return Err(Error::invalid(format!("--{flag}: it is not one of: {names}")));
        }
        self.layer.read_flag(&key, &[&value.to_string()]).map_err(Error)?;
        single::<WatchSettings>(&self.layer).map_err(Error)?;
        Ok(self)
    }

    /// Reads a live stream to its end, and gives each tick's alerts as the tick closes.
    ///
    /// To push events, write them to the other end of a [`std::io::pipe`].
    pub fn read(&self, stream: impl Read + Send + 'static, on_alert: impl FnMut(Alert)) -> Result<Summary, Error> {
        self.run(|options| Input::from_reader(Box::new(stream), options), on_alert).map_err(Error)
    }

    /// Reads files, one after another. Unless `lateness` is set they may be in any order, so the alerts come at the end.
    pub fn read_files(&self, paths: &[impl AsRef<Path>], on_alert: impl FnMut(Alert)) -> Result<Summary, Error> {
        if paths.is_empty() {
            return Err(Error::invalid("there is no file to read"));
        }
        let paths: Vec<_> = paths.iter().map(|path| path.as_ref().to_owned()).collect();
        self.run(|options| Input::open(&paths, options), on_alert).map_err(Error)
    }

    fn run(&self, open: impl FnOnce(InputOptions) -> Result<Input>, on_alert: impl FnMut(Alert)) -> Result<Summary> {
        let rules = RuleSet::new(single(&self.layer)?)?;
        rules.pipelines[0].check_counters()?;

        let input = open(rules.input_options()?)?;
        let buffered = NoticeBuffer::default();
        let mut caller = Caller { format: rules.formats().swap_remove(0), on_alert };
        let mut held = Vec::new();
        let rows: &mut dyn Rows = if rules.may_restart(&input) { &mut held } else { &mut caller };
        let summary = watch(&rules, &input, rows, &buffered.notify())?;
        caller.give(&held);
        let RecordCounts { read, counted, late, malformed, .. } = summary.record_counts;
        Ok(Summary { read, counted, late, malformed, memory_bytes: summary.memory_bytes, messages: buffered.take() })
    }
}

struct Caller<F> {
    format: RowFormat,
    on_alert: F,
}

impl<F: FnMut(Alert)> Caller<F> {
    fn give(&mut self, rows: &[alert::Alert]) {
        for row in rows {
            let (group, word) = self.format.parts_of(row);
            (self.on_alert)(Alert {
                time: SystemTime::UNIX_EPOCH + Duration::from_micros(self.format.time_of(row) as u64),
                word: word.to_owned(),
                group: group.map(Into::into),
                is_hot: row.state == State::Hot,
                count: row.count,
            });
        }
    }
}

impl<F: FnMut(Alert)> Rows for Caller<F> {
    fn take(&mut self, rows: &[alert::Alert], _: Tick) -> Result<()> {
        self.give(rows);
        Ok(())
    }
}
