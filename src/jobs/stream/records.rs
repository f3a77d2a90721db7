//! A file's records, made ready to send with any time.

use std::path::Path;

use super::settings::Settings;
use crate::harness::{Tape, TapeWriter};
use crate::input::{TimeSpelling, Verbatim, unpacked_name};
use crate::support::error::{Error, Result, excerpt};
use crate::support::interrupt;
use crate::support::notice::Notify;
use crate::support::time::Time;
use crate::support::units::require;

pub struct Records {
    pub header: Vec<u8>,
    /// The parts of each record before its time and after it. If times are not rewritten, the first is all of it.
    pub tape: Tape,
    pub spelling: Option<TimeSpelling>,
    /// A reference may tell its input's format by this.
    pub extension: String,
}

impl Records {
    /// With `keeps_pace`, the tape also has the recorded times.
    pub fn read(path: &Path, settings: &Settings, keeps_pace: bool, notify: &Notify) -> Result<Self> {
        let rewrites = settings.rewrites_times();
        let needs_times = rewrites || keeps_pace;
        let mut file = Verbatim::open(path, &settings.reading, needs_times, &[])?;
        let mut tape = TapeWriter::new()?;
        // A writer may leave out a fraction's last zeros, so the longest time shows the spelling best.
        let mut sample: (Vec<u8>, Time, u64) = Default::default();
        let mut latest = Time::MIN;
        let mut out_of_order = 0u64;
        file.for_each(|mut record| {
            interrupt::check()?;
            let bytes = record.bytes;
            if !needs_times {
                return tape.push([bytes, b""], None);
            }
            let (span, time) = record.time().map_err(Error::Invalid)?;
            out_of_order += u64::from(time < latest);
            latest = latest.max(time);
            if span.len() > sample.0.len() {
                sample = (bytes[span.clone()].to_vec(), time, record.line);
            }
            let parts = if rewrites { [&bytes[..span.start], &bytes[span.end..]] } else { [bytes, b""] };
            tape.push(parts, keeps_pace.then_some(time))
        })?;
        let tape = tape.finish()?.ok_or_else(|| Error::invalid(format!("{} has no record to send", file.name)))?;

        let name = &file.name;
        if keeps_pace && out_of_order > 0 {
            notify(format!("{name}: {out_of_order} records are out of time order, and are sent in the file's order"));
        }
        if !file.header.is_empty() && !needs_times {
            notify(format!("{name}: its header is sent once. If that line is a record, name the --columns"));
        }

        let (written, time, line) = sample;
        let unwritable = || {
            let remedy = "it needs seconds, and an unusual one needs its pattern as --time-format";
            Error::at_line(&file.name, line, format!("no time can be written as {} is: {remedy}", excerpt(&written)))
        };
        let spell =
            || TimeSpelling::of(&String::from_utf8_lossy(&written), time, &file.calendar()).ok_or_else(unwritable);
        let spelling = rewrites.then(spell).transpose()?;
        let is_due_when_sent =
            settings.due_field.as_ref() == settings.reading.time_field.as_ref().map(|field| &field.0);
        require(
            !(is_due_when_sent && spelling.as_ref().is_some_and(TimeSpelling::has_whole_seconds)),
            format_args!("{name} has whole seconds, so latencies from its --due-field would be up to 1 s too long"),
        )?;
        let unpacked = Path::new(unpacked_name(&file.name));
        let extension = unpacked.extension().map_or("txt".into(), |extension| extension.to_string_lossy()).into_owned();
        Ok(Self { header: file.header, tape, spelling, extension })
    }
}
