//! Seeks `--regex` in the records of a format, and adds its groups to their fields.

use itertools::Itertools;
use regex::Regex;

use super::columns::{Cell, Columns};
use super::fields::same_name;
use super::logs::{has_room, repeated_line};
use super::records::{CountedAt, ITEM_BREAK, Records, Row};
use super::timestamp::TimeReader;
use crate::input::expression::items_in;
use crate::support::error::excerpt;
use crate::support::time::Time;

pub struct Search {
    pub regex: Regex,
    /// The pattern's groups, and then the extra fields that the format gives. A time is only ever of groups.
    pub columns: Columns,
    /// The format gives the field as its text, and each item of that is searched. Otherwise each line of the record is.
    pub is_in_text: bool,
    /// The index of the extra field in which the format gives the record as it is written, if it has any fields.
    pub written: Option<usize>,
    /// A line that only quotes a repeated message is searched as if it held that message.
    pub unquotes_repeats: bool,
    /// Records that do not match still go to the sequencer, so that a busy input with no match holds up no tick.
    pub keeps_times: bool,
    pub is_text_unused: bool,
}

impl Search {
    pub fn has_group(&self, name: &str) -> bool {
        self.regex.capture_names().flatten().any(|group| same_name(group, name))
    }

    /// Adds a match in `row`. The format has given the text as an extra field, if it is no group.
    fn push<'a>(
        &self,
        time: Time,
        row: &Row<'_>,
        written: &[u8],
        cell: impl Fn(usize) -> &'a [u8],
        records: &mut Records,
    ) {
        let columns = &self.columns;
        let holds_object =
            |column: usize| column.checked_sub(self.regex.captures_len()).is_some_and(|field| row.has_object_in(field));
        if !self.is_text_unused && holds_object(columns.text) {
            let name = columns.names[columns.text].as_bytes();
            return records.skip(|| format!("{} holds an object, not a text", excerpt(name)));
        }
        let text = cell(columns.text);
        let joined = items_in(text).map(|items| items.iter().map(String::as_bytes).collect_vec().join(ITEM_BREAK));
        records.has_lists |= joined.is_some();
        columns.push_with_text(time, joined.as_deref().unwrap_or(text), written, cell, records);
        for (field, place) in columns.fields.iter().enumerate() {
            if matches!(*place, Cell::At(column) if holds_object(column)) {
                records.note_object(field);
            }
        }
    }

    /// Replaces the format's records with those that match. `regex` is this thread's copy.
    pub fn apply(
        &self,
        regex: &Regex,
        mut times: Option<&mut TimeReader>,
        records: &mut Records,
        parsed: &mut Records,
    ) {
        records.move_rows_to(parsed);
        records.fields = self.columns.fields.len();
        records.textless = 0;
        let lines = records.lines;
        let between_parts = String::from_utf8_lossy(if self.is_in_text { ITEM_BREAK } else { b"\n" });
        let mut groups = regex.capture_locations();
        for (place, run) in parsed.runs.iter().enumerate() {
            for row in parsed.members(place).map(|index| parsed.row(CountedAt::on_time(0), index)) {
                records.lines = row.line().max(run.line);
                let written = self.written.map_or(row.text(), |field| row.cell(field));
                let mut subject = String::from_utf8_lossy(if self.is_in_text { row.text() } else { written });
                if self.unquotes_repeats
                    && let Some((_, Some(line))) = repeated_line(&subject, String::new)
                {
                    subject = line.into();
                }
                let mut has_matched = false;
                for part in subject.split(&*between_parts) {
                    let part = part.strip_suffix('\r').unwrap_or(part);
                    if regex.captures_read(&mut groups, part).is_none() {
                        continue;
                    }
                    has_matched = true;
                    let cell = |column: usize| match column.checked_sub(groups.len()) {
                        Some(field) => row.cell(field),
                        None => groups.get(column).map_or(&[][..], |(start, end)| &part.as_bytes()[start..end]),
                    };
                    let time = if self.columns.time.is_empty() || times.is_none() {
                        Some(run.time)
                    } else {
                        self.columns.read_time(cell, times.as_deref_mut(), records)
                    };
                    if let Some(time) = time
                        && has_room(1, written.len(), records)
                    {
                        self.push(time, &row, written, cell, records);
                    }
                }
                records.matches.matched += u64::from(has_matched);
                records.matches.unmatched += u64::from(!has_matched);
                if !has_matched && self.keeps_times {
                    records.unmatched_rows.push(records.spans.len());
                    self.columns.push(run.time, b"", |_| &[], records);
                }
            }
        }
        records.lines = lines;
        // The fields that the format gave have other places among the search's own.
        records.certain_points.retain_mut(|(field, _)| {
            let place = self.columns.fields.iter().position(|cell| *cell == Cell::At(groups.len() + *field));
            let Some(place) = place else { return false };
            *field = place;
            true
        });
    }
}
