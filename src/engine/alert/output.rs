//! Alerts as text, TSV and JSON Lines.

use std::io::{self, Write};

use super::{Alert, State};
use crate::engine::text::Sampling;
use crate::support::escape::{for_terminal, parse_tsv_cell, push_tsv_cell};
use crate::support::time::{SECOND, Tick, Time, Window, unix_seconds};
use crate::support::units::choice;

choice! {
    Output { Text = "text", Tsv = "tsv", Jsonl = "jsonl" }
}

pub struct AlertWriter {
    output: Output,
    window: Window,
    is_terminal: bool,
    /// If this is set, text and JSON also show the sampled count.
    pub sampling: Option<Sampling>,
    /// The last tick written and its formatted time, cached because many rows share a tick.
    time: Option<(Tick, String)>,
    buffer: Vec<u8>,
}

impl AlertWriter {
    pub fn new(output: Output, window: Window, is_terminal: bool) -> Self {
        Self { output, window, is_terminal, sampling: None, time: None, buffer: Vec::new() }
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
        self.time.take_if(|(tick, _)| *tick != row.tick);
        let format_time = if self.output == Output::Text { date } else { unix_seconds };
        let (_, time) = self.time.get_or_insert_with(|| (row.tick, format_time(self.window.start_of(row.tick))));
        let (line, Alert { state, count, .. }) = (&mut self.buffer, row);
        let (start, sampled) = (line.len(), self.sampling.map(|sampling| sampling.sampled(*count)));
        match self.output {
            Output::Text => {
                write!(line, "{time}  {:<4}  {:<24} {count:>9}", state.name(), for_terminal(&row.word))?;
                if let Some(sampled) = sampled {
                    write!(line, "  ({sampled} sampled)")?;
                }
            }
            Output::Jsonl => {
                write!(line, r#"{{"time":{time},"state":"{state}","word":"#)?;
                serde_json::to_writer(&mut *line, row.word.as_str())?;
                write!(line, r#","count":{count}"#)?;
                if let Some(sampled) = sampled {
                    write!(line, r#","sampled":{sampled}"#)?;
                }
                line.push(b'}');
            }
            Output::Tsv => {
                line.extend_from_slice(time.as_bytes());
                line.extend_from_slice(if *state == State::Hot { b"\thot\t" } else { b"\tcool\t" });
                push_tsv_cell(row.word.as_bytes(), line);
                line.push(b'\t');
                line.extend_from_slice(itoa::Buffer::new().format(*count).as_bytes());
            }
        }
        if self.is_terminal {
            let raw = line.split_off(start);
            let cells: Vec<_> =
                String::from_utf8_lossy(&raw).split('\t').map(|cell| for_terminal(cell).into_owned()).collect();
            line.extend_from_slice(cells.join("\t").as_bytes());
        }
        line.push(b'\n');
        Ok(())
    }
}

pub fn date(time: Time) -> String {
    let civil = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0).saturating_add(jiff::SignedDuration::from_micros(time));
    civil.strftime("%Y-%m-%d %H:%M:%S%.fZ").to_string()
}

/// Reads back a row of TSV output.
pub fn parse_tsv_row(line: &str, window: Window) -> Option<Alert> {
    let [time, state, escaped, count] = line.split('\t').collect::<Vec<_>>()[..] else { return None };
    let (seconds, fraction) = time.split_once('.').unwrap_or((time, ""));
    let micros = format!("{fraction:0<6}").get(..6)?.parse::<Time>().ok()?;
    let time = seconds.parse::<Time>().ok()?.checked_mul(SECOND)?.checked_add(micros)?;
    let word = parse_tsv_cell(escaped)?.into();
    let row = Alert { tick: window.tick_of(time), word, state: state.parse().ok()?, count: count.parse().ok()? };
    (window.start_of(row.tick) == time).then_some(row)
}
