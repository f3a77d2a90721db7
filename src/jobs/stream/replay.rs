//! Sends the records of one trial, and writes them again for the reference.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::check::{Check, describe};
use super::records::Records;
use super::settings::Settings;
use crate::harness::{Answers, Command, DEFAULT_TIMEOUT, Failure, LineStream, Load, Observed, PacedJob};
use crate::harness::{Release, Replay, TapeReader, Topics, Trial};
use crate::input::{topic_reader, topic_writer};
use crate::support::error::{Context, Error, Result};
use crate::support::files;
use crate::support::sync::lock;
use crate::support::time::{Micros, Time};

#[derive(Clone)]
pub struct Setup {
    pub settings: Settings,
    pub records: Arc<Records>,
    pub reference: Option<Command>,
}

impl PacedJob for Setup {
    type Replay = Sending;

    const TOPICS: Topics = Topics { writer: topic_writer, reader: topic_reader };

    fn replay(&self, load: &Load, _: bool) -> Result<Sending, Failure> {
        let cursor = Cursor { writer: self.writer(load)?, heartbeats: Vec::new(), error: None };
        Ok(Sending { setup: self.clone(), cursor: cursor.into() })
    }
}

impl Setup {
    fn writer(&self, load: &Load) -> Result<RecordWriter> {
        Ok(RecordWriter { records: self.records.clone(), tape: self.records.tape.reader(load)?, stamp: Vec::new() })
    }
}

/// Writes the records one after another.
struct RecordWriter {
    records: Arc<Records>,
    tape: TapeReader,
    stamp: Vec<u8>,
}

impl RecordWriter {
    fn write(&mut self, count: u64, time: Time, lines: &mut Vec<u8>) -> Result<()> {
        self.stamp.clear();
        if let Some(spelling) = self.records.spelling.as_ref().filter(|_| count > 0) {
            spelling.write(time, &mut self.stamp);
        }
        for _ in 0..count {
            let [before, after] = self.tape.next_record()?;
            for part in [before, &self.stamp, after] {
                lines.extend_from_slice(part);
            }
        }
        Ok(())
    }
}

struct Cursor {
    writer: RecordWriter,
    /// The times of the records that were sent after the load.
    heartbeats: Vec<Time>,
    error: Option<Error>,
}

impl Cursor {
    fn write(&mut self, count: u64, time: Time, lines: &mut Vec<u8>) {
        if let Err(error) = self.writer.write(count, time, lines) {
            self.error = Some(error);
        }
    }
}

pub struct Sending {
    setup: Setup,
    cursor: Mutex<Cursor>,
}

impl LineStream for Sending {
    type Row = String;

    const SPOOLS_ROWS: bool = true;

    /// A trial starts on a whole second, as windows do.
    fn tick(&self) -> Micros {
        Micros::seconds(1)
    }

    fn window(&self) -> Micros {
        Micros::ZERO
    }

    fn header(&self) -> &[u8] {
        &self.setup.records.header
    }

    fn write(&self, release: &Release, origin: Time, lines: &mut Vec<u8>) {
        lock(&self.cursor).write(release.items.end - release.items.start, origin + release.time, lines);
    }

    /// We cannot make a record up, so a heartbeat is the next one. Only `--due-field` can tell its rows from the load's.
    fn write_heartbeat(&self, time: Time, origin: Time, lines: &mut Vec<u8>) {
        if self.setup.settings.due_field.is_some() {
            let cursor = &mut *lock(&self.cursor);
            cursor.write(1, origin + time, lines);
            cursor.heartbeats.push(time);
        }
    }

    fn read(&self, line: &str, _: Time) -> Result<Option<String>, String> {
        Ok(Some(line.to_owned()))
    }
}

impl Sending {
    /// The schedule gives the same every time, so what was sent need not have been kept.
    fn write_as_sent(&self, observed: &Observed<String>, heartbeats: &[Time], path: &Path) -> Result<()> {
        const AT_A_TIME: u64 = 1024;
        let what = "a temporary file of what was sent";
        let mut file = BufWriter::new(File::create(path).context(what)?);
        file.write_all(self.header()).context(what)?;
        let mut writer = self.setup.writer(&observed.load)?;
        let mut left = observed.released.items;
        let mut released = |(time, count): (Time, u64)| {
            let count = count.min(left);
            left -= count;
            (time, count)
        };
        let mut lines = Vec::new();
        for (time, count) in observed.load.slots().map(&mut released).chain(heartbeats.iter().map(|&time| (time, 1))) {
            for first in (0..count).step_by(AT_A_TIME as usize) {
                lines.clear();
                writer.write(AT_A_TIME.min(count - first), observed.origin + time, &mut lines)?;
                file.write_all(&lines).context(what)?;
            }
        }
        file.flush().context(what)
    }
}

impl Replay for Sending {
    fn placeholders(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    fn expect(&self, answers: &mut Answers<String>, trial: Trial) -> Result<Trial, Failure> {
        let cursor = &mut *lock(&self.cursor);
        if let Some(error) = cursor.error.take() {
            return Err(error.into());
        }
        let (observed, tally) = answers.parts();
        let check = Check::new(&self.setup.settings, observed, &trial, !cursor.heartbeats.is_empty())?;
        let Some(reference) = &self.setup.reference else { return Ok(check.without_reference(tally, trial)?) };

        let folder = files::temporary_folder()?;
        let input = folder.path().join(format!("sent.{}", self.setup.records.extension));
        self.write_as_sent(observed, &cursor.heartbeats, &input)?;
        let finished = reference.run(&[("{input}", input.display().to_string())], DEFAULT_TIMEOUT, folder.path());
        // That is no fault of the system.
        let finished = finished.map_err(|failure| Failure::Skipped(format!("the reference failed: {failure}")))?;
        Ok(check.against(&finished.stdout, tally, trial)?)
    }

    fn describe(&self, row: &String) -> String {
        describe(row)
    }
}
