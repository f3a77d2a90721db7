//! The warnings and status lines that the user gets as chunks are admitted.

use std::collections::HashSet;

use super::lateness::{LateRecords, StepBack};
use crate::input::format::records::{ERRORS_SHOWN, Matches};
use crate::input::{Origin, RecordCounts, Records, Timing};
use crate::support::error::{Error, Result};
use crate::support::interrupt;
use crate::support::notice::Notify;
use crate::support::time::{Micros, SECOND, Time};

/// On a live input, the user is told once this many lines have come and none has matched `--regex`.
const UNMATCHED_NOTICED: u64 = 1000;
const MILLISECOND: Time = SECOND / 1000;

/// To whole seconds, or to whole milliseconds if it is shorter than one.
fn rounded_up(Micros(span): Micros) -> Micros {
    let unit = if span > SECOND { SECOND } else { MILLISECOND };
    Micros((span + unit - 1) / unit * unit)
}

/// What later warnings depend on.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Warned {
    of_utf8: bool,
    /// The lateness that would have kept all the records that were out of order.
    farthest_behind: Option<Micros>,
}

pub struct Diagnostics {
    notify: Notify,
    pub log_every: Option<u64>,
    descriptions: HashSet<String>,
    first_error: Option<Error>,
    pub warned: Warned,
    text_role: &'static str,
    late_by_idle: u64,
    has_told_of_restart: bool,
}

impl Diagnostics {
    pub fn new(notify: Notify) -> Self {
        Self {
            notify,
            log_every: None,
            descriptions: HashSet::new(),
            first_error: None,
            warned: Warned::default(),
            text_role: "text",
            late_by_idle: 0,
            has_told_of_restart: false,
        }
    }

    /// Reports a chunk's problems, and fails if one is fatal. `before` holds the counts without this chunk.
    pub fn on_chunk(
        &mut self,
        origin: &Origin,
        shed: u64,
        records: &Records,
        before: RecordCounts,
        lines_before: u64,
    ) -> Result<()> {
        if let Some(description) = &origin.description
            && !self.descriptions.contains(description)
        {
            (self.notify)(format!("{}: {description}", origin.name));
            self.descriptions.insert(description.clone());
            if origin.is_stamped_file {
                (self.notify)(format!(
                    "warning: no time was found in {}, so all its records count as happening now: space them out \
                     with --rate, or accept that with --time-field none",
                    origin.name
                ));
            }
        }
        if shed > 0 && before.shed == 0 {
            (self.notify)("the counting has fallen behind, so input is shed and counts will be too low".to_owned());
        }
        let at = |line: u64, message: &str| Error::at_line(&origin.name, lines_before + 1 + line, message);
        if let Some((line, reason)) = &records.fatal_error {
            return Err(at(*line, reason));
        }
        self.text_role = origin.text_role;
        let warn = |line: u64, message: &str| (self.notify)(at(line, message).to_string());
        if !self.warned.of_utf8
            && let Some(line) = records.first_bad_utf8
        {
            self.warned.of_utf8 = true;
            warn(line, "bytes that are not UTF-8 are read as U+FFFD: name the encoding with --encoding");
        }
        for (earlier, (line, reason)) in (before.malformed..).zip(&records.errors) {
            self.on_malformed(origin, lines_before + 1 + line, reason, earlier);
        }
        Ok(())
    }

    /// `earlier` is the number of malformed records before this one.
    pub fn on_malformed(&mut self, origin: &Origin, line: u64, reason: &str, earlier: u64) {
        if earlier < ERRORS_SHOWN as u64 {
            if self.first_error.is_none() {
                self.first_error = Some(Error::at_line(&origin.name, line, reason));
            }
            let last = if earlier + 1 == ERRORS_SHOWN as u64 { " (any more are only counted)" } else { "" };
            let message = format!("skipped a malformed record: {reason}{last}");
            (self.notify)(Error::at_line(&origin.name, line, message).to_string());
        }
    }

    /// Warns once of each cause. `earlier` is the number of late records before this chunk.
    pub fn on_late(&mut self, origin: &Origin, lines_before: u64, late: &LateRecords, earlier: u64, timing: &Timing) {
        let allowed = timing.lateness.allowed();
        let warn = |line: u64, advice: String| {
            let warning = format!("left out a late record (any more are only counted): {advice}");
            (self.notify)(Error::at_line(&origin.name, lines_before + 1 + line, warning).to_string());
        };
        if let Some((line, behind)) = late.by_disorder.first {
            if earlier == self.late_by_idle {
                let behind = rounded_up(behind);
                warn(line, format!("it is {behind} behind, so raise --lateness from {allowed} to {behind} to keep it"));
            }
            self.warned.farthest_behind = self.warned.farthest_behind.max(Some(late.by_disorder.farthest));
        }
        if self.late_by_idle == 0
            && let Some((line, _)) = late.by_idle.first
            && let Some(idle) = timing.idle
        {
            let remedy = format!("raise --idle from {idle} or --lateness from {allowed}, or unbuffer the writer");
            warn(line, format!("its tick closed while the input paused: {remedy}"));
        }
        if !self.has_told_of_restart
            && let Some((line, _)) = late.by_restart.first
        {
            self.has_told_of_restart = true;
            warn(line, "an earlier run has closed its tick".to_owned());
        }
        self.late_by_idle += late.by_idle.count;
    }

    pub fn on_step_back(&self, origin: &Origin, lines_before: u64, step: &StepBack) {
        let windows = if step.is_certain { "the windows go on" } else { "the windows start again" };
        let message = format!("the times step back by {}, and {windows} from here", rounded_up(step.size));
        (self.notify)(Error::at_line(&origin.name, lines_before + 1 + step.line, message).to_string());
    }

    pub fn on_count(&self, read_before: u64, RecordCounts { read, late, malformed, shed, .. }: RecordCounts) {
        let Some(every) = self.log_every else { return };
        for mark in read_before / every + 1..=read / every {
            let read = mark * every;
            (self.notify)(format!(
                "status: {read} records read; {late} late, {malformed} malformed, {shed} lines shed"
            ));
        }
    }

    pub fn on_matches(&self, before: Matches, after: Matches, timing: &Timing) {
        let is_due = (before.unmatched + 1..=after.unmatched).contains(&UNMATCHED_NOTICED);
        if is_due && after.matched == 0 && timing.idle.is_some() {
            (self.notify)(format!("--regex has matched none of {} lines so far", after.unmatched));
        }
    }

    /// Fails if the input has ended, and `--regex` has matched nothing in it.
    pub fn close_matches(&self, Matches { matched, unmatched }: Matches) -> Result<()> {
        if unmatched == 0 {
            return Ok(());
        }
        if matched == 0 && !interrupt::is_requested() {
            return Err(Error::invalid(format!(
                "--regex matches none of {unmatched} lines: it is sought in the whole line, or in --regex-field"
            )));
        }
        (self.notify)(format!(
            "--regex matched {matched} of {} records, and the rest were passed over",
            matched + unmatched
        ));
        Ok(())
    }

    /// Fails if no record could be read.
    pub fn close(&mut self, record_counts: RecordCounts, textless: u64) -> Result<()> {
        if record_counts.read > 0 && record_counts.malformed == record_counts.read {
            let first = self.first_error.take().map_or(String::new(), |error| format!("; the first is {error}"));
            return Err(Error::invalid(format!("every record is malformed{first}")));
        }
        if let Some(behind) = self.warned.farthest_behind.map(rounded_up) {
            (self.notify)(format!("records were up to {behind} behind: --lateness {behind} would have kept them"));
        }
        if self.late_by_idle > 0 {
            (self.notify)(format!("{} records were late only because a pause outlasted --idle", self.late_by_idle));
        }
        if textless > 0 {
            (self.notify)(format!("{textless} of {} events have no {} field", record_counts.read, self.text_role));
        }
        Ok(())
    }
}
