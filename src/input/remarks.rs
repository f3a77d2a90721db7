//! What the user is told about an input as its chunks are admitted.

use std::ops::Range;

use super::records::FAULTS_SHOWN;
use super::{Fates, Origin, Records};
use crate::error::{Error, Result};
use crate::notice::Notify;
use crate::time::{SECOND, Span, Time};

/// Numbers that may have been meant as something else, and what to do then.
const LOOK_ALIKES: [(Range<Time>, &str); 4] = [
    // The years 2000 to 2049. As seconds they are some hours of the first day of 1970.
    (36_526 * SECOND..54_789 * SECOND, "a spreadsheet's day number, save the column as dates"),
    (19_900_101 * SECOND..20_500_101 * SECOND, "a date, add --time-format %Y%m%d"),
    (199_001_010_000 * MILLISECOND..205_001_010_000 * MILLISECOND, "a date, add --time-format %Y%m%d%H%M"),
    (19_900_101_000_000 * MILLISECOND..20_500_101_000_000 * MILLISECOND, "a date, add --time-format %Y%m%d%H%M%S"),
];
const MILLISECOND: Time = SECOND / 1000;

pub struct Remarks {
    notify: Notify,
    pub log_every: Option<u64>,
    description: Option<String>,
    first_fault: Option<Error>,
    warned_of_utf8: bool,
    text_role: &'static str,
}

impl Remarks {
    pub fn new(notify: Notify) -> Self {
        Self { notify, log_every: None, description: None, first_fault: None, warned_of_utf8: false, text_role: "text" }
    }

    /// `before` are the fates without this chunk. It fails if the chunk holds a fault that ends the run.
    pub fn on_chunk(
        &mut self,
        origin: &Origin,
        shed: u64,
        records: &Records,
        before: Fates,
        lines_before: u64,
    ) -> Result<()> {
        if let Some(description) = origin.description.as_ref().filter(|_| origin.description != self.description) {
            (self.notify)(format!("{}: {description}", origin.name));
            self.description.clone_from(&origin.description);
        }
        if shed > 0 && before.shed == 0 {
            (self.notify)("the counting has fallen behind, so input is shed and counts will be too low".to_owned());
        }
        let at = |line: u64, message: &str| Error::at_line(&origin.name, lines_before + 1 + line, message);
        if let Some((line, reason)) = &records.refusal {
            return Err(at(*line, reason));
        }
        self.text_role = origin.text_role;
        if let Some(run) = records.runs.first().filter(|_| before.read == 0 && origin.has_times) {
            // Only a table comes from a spreadsheet.
            let mut doubts = LOOK_ALIKES.iter().skip(usize::from(!origin.is_table()));
            if let Some((_, advice)) = doubts.find(|(times, _)| times.contains(&run.time)) {
                (self.notify)(
                    at(run.line, &format!("this time is read as a Unix time: if it is {advice}")).to_string(),
                );
            }
        }
        if let Some(line) = records.first_bad_utf8.filter(|_| !self.warned_of_utf8) {
            self.warned_of_utf8 = true;
            (self.notify)(
                at(line, "bytes that are not UTF-8 are read as U+FFFD: name the encoding with --encoding").to_string(),
            );
        }
        for (shown, (line, reason)) in (before.malformed as usize..FAULTS_SHOWN).zip(&records.faults) {
            self.first_fault.get_or_insert_with(|| at(*line, reason));
            let last = if shown + 1 == FAULTS_SHOWN { " (any more are only counted)" } else { "" };
            (self.notify)(at(*line, &format!("skipped a malformed record: {reason}{last}")).to_string());
        }
        Ok(())
    }

    pub fn on_late(&self, origin: &Origin, line: u64, allowed: Span) {
        let warning =
            format!("left out a late record (any more are only counted): raise --lateness from {allowed} to keep them");
        (self.notify)(Error::at_line(&origin.name, line, warning).to_string());
    }

    pub fn on_count(&self, read_before: u64, Fates { read, late, malformed, shed, .. }: Fates) {
        let Some(every) = self.log_every else { return };
        for mark in read_before / every + 1..=read / every {
            (self.notify)(format!(
                "status: {} records read; {late} late, {malformed} malformed, {shed} lines shed",
                mark * every
            ));
        }
    }

    /// Fails if no record could be read.
    pub fn close(&mut self, fates: Fates, textless: u64) -> Result<()> {
        if fates.read > 0 && fates.malformed == fates.read {
            let first = self.first_fault.take().map_or(String::new(), |fault| format!("; the first is {fault}"));
            return Err(Error::invalid(format!("every record is malformed{first}")));
        }
        if textless > 0 {
            (self.notify)(format!("{textless} of {} events have no {} field", fates.read, self.text_role));
        }
        Ok(())
    }
}
