//! Alerts as text, TSV and JSON Lines.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;

use super::{Alert, State};
use crate::engine::examples::Examples;
use crate::engine::select::keys;
use crate::engine::text::Sampling;
use crate::input::ShownSteps;
use crate::support::escape::{for_terminal, parse_tsv_cell, push_tsv_cell};
use crate::support::time::{SECOND, Tick, Time, Window, unix_seconds};
use crate::support::units::choice;

choice! {
    Output { Text = "text", Tsv = "tsv", Jsonl = "jsonl" }
}

/// What a writer must know of the rule that a row comes from.
#[derive(Clone)]
pub struct RowFormat {
    pub name: Option<String>,
    pub window: Window,
    /// Whether a time is the number of a record.
    pub is_by_records: bool,
    /// See [`Rule::stride`](super::Rule::stride).
    pub stride: i64,
    pub has_groups: bool,
    /// If this is set, text and JSON also show the sampled count.
    pub sampling: Option<Sampling>,
    pub examples: Option<Arc<Examples>>,
    pub clock_steps: ShownSteps,
}

impl RowFormat {
    pub fn plain(window: Window) -> Self {
        Self {
            name: None,
            window,
            is_by_records: false,
            stride: 1,
            has_groups: false,
            sampling: None,
            examples: None,
            clock_steps: ShownSteps::default(),
        }
    }

    /// The start of the row's tick.
    pub fn time_of(&self, row: &Alert) -> Time {
        self.start_of(row.tick)
    }

    /// The start of the rule's tick that holds a tick of the input, by the records' clock.
    pub fn start_of(&self, tick: Tick) -> Time {
        let own = if self.stride == 1 { tick } else { tick / self.stride };
        self.window.start_of(own) - self.clock_steps.offset_at((own + 1) * self.stride - 1)
    }

    /// A time as people read it.
    pub fn shown_time(&self, time: Time) -> String {
        match self.window {
            Window::WHOLE_INPUT => "the end".to_owned(),
            _ if self.is_by_records => format!("record {}", time / SECOND),
            _ => date(time),
        }
    }

    pub fn shown_window(&self) -> String {
        match self.window {
            Window::WHOLE_INPUT => "all records".to_owned(),
            window if self.is_by_records => format!("{} records", window.length().0 / SECOND),
            window => window.length().to_string(),
        }
    }

    /// The row's group, if the rule has any, and its word.
    pub fn parts_of<'a>(&self, row: &'a Alert) -> (Option<Cow<'a, str>>, &'a str) {
        if !self.has_groups {
            return (None, &row.word);
        }
        let (group, word) = keys::split(&row.word);
        (Some(group), word)
    }

    /// The examples of a `hot` row, if the rule keeps any.
    pub fn examples_of(&self, row: &Alert) -> Option<Vec<String>> {
        if row.state != State::Hot {
            return None;
        }
        let examples = self.examples.as_ref()?;
        let end = (row.tick / self.stride + 1) * self.stride;
        Some(examples.of(&row.word, end - self.window.ticks * self.stride..=end - 1))
    }

    /// Writes a row as JSON without the closing brace, so that more keys can follow.
    pub fn push_json(&self, row: &Alert, time: &str, line: &mut Vec<u8>) -> io::Result<()> {
        let (group, word) = self.parts_of(row);
        let Alert { state, count, .. } = row;
        write!(line, r#"{{"time":{time},"state":"{state}","word":"#)?;
        serde_json::to_writer(&mut *line, word)?;
        write!(line, r#","count":{count}"#)?;
        if let Some(sampling) = self.sampling {
            write!(line, r#","sampled":{}"#, sampling.sampled(*count))?;
        }
        for (key, value) in [("group", group.as_deref()), ("rule", self.name.as_deref())] {
            if let Some(value) = value {
                write!(line, r#","{key}":{}"#, serde_json::Value::from(value))?;
            }
        }
        if let Some(examples) = self.examples_of(row) {
            write!(line, r#","examples":{}"#, serde_json::Value::from(examples))?;
        }
        Ok(())
    }
}

pub struct AlertWriter {
    output: Output,
    formats: Vec<RowFormat>,
    /// Whether any rule has groups. In TSV all rows then have the column.
    has_groups: bool,
    is_terminal: bool,
    /// The tick and the rule of the last row, and its time as text, cached because many rows share a tick.
    time: Option<((Tick, u16), String)>,
    buffer: Vec<u8>,
}

impl AlertWriter {
    /// `formats` has an entry for each rule.
    pub fn new(output: Output, formats: Vec<RowFormat>, is_terminal: bool) -> Self {
        let has_groups = formats.iter().any(|format| format.has_groups);
        Self { output, formats, has_groups, is_terminal, time: None, buffer: Vec::new() }
    }

    pub fn write(&mut self, rows: &[Alert], to: &mut dyn Write) -> io::Result<()> {
        for chunk in rows.chunks(4096) {
            self.buffer.clear();
            chunk.iter().try_for_each(|row| self.push(row))?;
            to.write_all(&self.buffer)?;
        }
        to.flush()
    }

    fn push(&mut self, row: &Alert) -> io::Result<()> {
        let format = &self.formats[usize::from(row.rule)];
        let Alert { state, count, .. } = row;
        let (group, word) = format.parts_of(row);
        self.time.take_if(|(place, _)| *place != (row.tick, row.rule));
        let format_time = |time| if self.output == Output::Text { format.shown_time(time) } else { unix_seconds(time) };
        let (_, time) = self.time.get_or_insert_with(|| ((row.tick, row.rule), format_time(format.time_of(row))));
        let start = self.buffer.len();
        let line = &mut self.buffer;
        let mut examples = None;
        match self.output {
            Output::Text => {
                write!(line, "{time}  {:<4}  {:<24} {count:>9}", state.name(), for_terminal(word))?;
                if let Some(sampling) = format.sampling {
                    write!(line, "  ({} sampled)", sampling.sampled(*count))?;
                }
                if let Some(group) = group {
                    write!(line, "  in {}", if group.is_empty() { "no group".into() } else { for_terminal(&group) })?;
                }
                if let Some(name) = &format.name {
                    write!(line, "  [{}]", for_terminal(name))?;
                }
                examples = format.examples_of(row);
            }
            Output::Jsonl => {
                format.push_json(row, time, line)?;
                line.push(b'}');
            }
            Output::Tsv => {
                line.extend_from_slice(time.as_bytes());
                line.extend_from_slice(if *state == State::Hot { b"\thot\t" } else { b"\tcool\t" });
                push_tsv_cell(word.as_bytes(), line);
                line.push(b'\t');
                line.extend_from_slice(itoa::Buffer::new().format(*count).as_bytes());
                let group = self.has_groups.then(|| group.as_deref().unwrap_or_default());
                for cell in group.into_iter().chain(format.name.as_deref()) {
                    line.push(b'\t');
                    push_tsv_cell(cell.as_bytes(), line);
                }
            }
        }
        if self.is_terminal {
            let raw = line.split_off(start);
            let cells: Vec<_> =
                String::from_utf8_lossy(&raw).split('\t').map(|cell| for_terminal(cell).into_owned()).collect();
            line.extend_from_slice(cells.join("\t").as_bytes());
        }
        line.push(b'\n');
        for example in examples.iter().flatten() {
            writeln!(line, "    {}", for_terminal(example))?;
        }
        Ok(())
    }
}

pub fn date(time: Time) -> String {
    let civil = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0).saturating_add(jiff::SignedDuration::from_micros(time));
    civil.strftime("%Y-%m-%d %H:%M:%S%.fZ").to_string()
}

/// Reads back a row of TSV output.
pub fn parse_tsv_row(line: &str, window: Window) -> Option<Alert> {
    let cells: Vec<_> = line.split('\t').collect();
    let (&[time, state, escaped, count], group) = cells.split_first_chunk()?;
    let (seconds, fraction) = time.split_once('.').unwrap_or((time, ""));
    let micros = format!("{fraction:0<6}").get(..6)?.parse::<Time>().ok()?;
    let time = seconds.parse::<Time>().ok()?.checked_mul(SECOND)?.checked_add(micros)?;
    let word = match group {
        [] => parse_tsv_cell(escaped)?.into(),
        [group] => keys::of(&parse_tsv_cell(group)?, &parse_tsv_cell(escaped)?).into(),
        _ => return None,
    };
    let row = Alert::new(window.tick_of(time), word, state.parse().ok()?, count.parse().ok()?);
    (window.start_of(row.tick) == time).then_some(row)
}
