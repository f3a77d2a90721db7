//! The engine, for use inside another program.

use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::Error;
use crate::alert::{self, Alerting, State};
use crate::error::Result;
use crate::hotwords::{Pipeline, Rows, Settings};
use crate::input::{DEFAULT_IDLE, Input, InputOptions};
use crate::notice::Notebook;
use crate::time::{Span, Tick, Window};
use crate::workload::{Keys, Workload, is_among};

const SETTINGS: [&str; 2] = [Settings::COUNTING_KEYS, Settings::READING_KEYS];

/// Does what `wordstorm watch` does, and hands you the alerts.
///
/// ```
/// let tweets = "10\tstorm warning\n11\tStorm!\n30\tcalm\n";
/// let mut alerts = Vec::new();
/// wordstorm::Watcher::new(2)
///     .set("window", "5s")?
///     .read(tweets.as_bytes(), |alert| alerts.push((alert.word, alert.is_hot, alert.count)))?;
/// assert_eq!(alerts, [("storm".to_owned(), true, 2), ("storm".to_owned(), false, 1)]);
/// # Ok::<(), wordstorm::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Watcher {
    workload: Workload,
    rules: Keys,
    idle: Span,
}

/// A word that has turned hot, or cool again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Alert {
    /// The start of the tick.
    pub time: SystemTime,
    /// As the tokeniser gives it.
    pub word: String,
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
    /// Records for a tick that had closed.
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
        let workload = Workload { keys: Keys::from_iter([("threshold".to_owned(), threshold.into())]) };
        Self { workload, rules: Keys::new(), idle: DEFAULT_IDLE }
    }

    /// Sets a flag of `wordstorm watch`, without its dashes, as in `set("stop-words", "english")`.
    ///
    /// Those for reading, counting and alerting are known, and those for output, restarts and processes are not.
    pub fn set(mut self, flag: &str, value: impl ToString) -> Result<Self, Error> {
        let (key, value) = (flag.replace('-', "_"), value.to_string());
        let refuse = |fault: &dyn std::fmt::Display| Error::invalid(format!("--{flag}: {fault}"));
        if is_among(&key, &SETTINGS) {
            self.workload.apply_flags::<Settings>(Keys::from_iter([(key, value.into())])).map_err(Error)?;
        } else if is_among(&key, &[Alerting::KEYS]) {
            self.rules.insert(key, value.into());
            Alerting::deserialize(&self.rules).map_err(|fault| refuse(&fault))?;
        } else if key == "idle" {
            self.idle = value.parse().map_err(|fault| refuse(&fault))?;
        } else {
            let known = [&SETTINGS.join(" "), Alerting::KEYS, "idle"].join(" ").replace('_', "-");
            return Err(refuse(&format_args!("it is not one of: {known}")));
        }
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
        let settings: Settings = self.workload.only_cell()?;
        let alerting = Alerting::deserialize(&self.rules).map_err(crate::error::Error::invalid)?;
        let mut pipeline = Pipeline::new(&settings, alerting)?;
        pipeline.idle = Some(self.idle);
        pipeline.check_counters()?;

        let (input, notebook) = (open(settings.input_options()?)?, Notebook::default());
        let (mut caller, mut held) = (Caller { window: pipeline.window, on_alert }, Vec::new());
        let rows: &mut dyn Rows = if pipeline.may_restart(&input) { &mut held } else { &mut caller };
        let summary = pipeline.run(&input, rows, &notebook.notify())?;
        caller.give(&held);
        Ok(Summary {
            read: summary.fates.read,
            counted: summary.fates.counted,
            late: summary.fates.late,
            malformed: summary.fates.malformed,
            memory_bytes: summary.memory_bytes,
            messages: notebook.take(),
        })
    }
}

struct Caller<F> {
    window: Window,
    on_alert: F,
}

impl<F: FnMut(Alert)> Caller<F> {
    fn give(&mut self, rows: &[alert::Alert]) {
        for row in rows {
            (self.on_alert)(Alert {
                time: SystemTime::UNIX_EPOCH + Duration::from_micros(self.window.start_of(row.tick) as u64),
                word: row.word.to_string(),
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

    fn discard(&mut self) -> Result<()> {
        unreachable!("the rows of a run that may start again are held")
    }
}
