//! Alerts as text, TSV and JSON Lines.

use std::borrow::Cow;
use std::io::{self, Write};

use super::{Alert, State};
use crate::text::Sampling;
use crate::time::{SECOND, Tick, Time, Window, unix_seconds};
use crate::units::choice;
use crate::word::Text;

choice! {
    Output { Text = "text", Tsv = "tsv", Jsonl = "jsonl" }
}

const TSV_ESCAPES: [(u8, u8); 4] = [(b'\t', b't'), (b'\r', b'r'), (b'\n', b'n'), (b'\\', b'\\')];

/// Spells out the characters that a terminal would obey instead of showing.
pub fn for_terminal(text: &str) -> Cow<'_, str> {
    let is_command = |c: char| c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_command) {
        return text.into();
    }
    text.chars().map(|c| if is_command(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }).collect()
}

pub struct AlertWriter {
    output: Output,
    window: Window,
    is_terminal: bool,
    /// With it, text and JSON show the sampled count too.
    pub sampling: Option<Sampling>,
    /// The last tick written, and its time as this format spells it.
    time: Option<(Tick, String)>,
    buffer: Vec<u8>,
}

impl AlertWriter {
    pub fn new(output: Output, window: Window, is_terminal: bool) -> Self {
        Self { output, window, is_terminal, sampling: None, time: None, buffer: Vec::new() }
    }

    pub fn write(&mut self, rows: &[Alert], to: &mut dyn Write) -> io::Result<()> {
        for some in rows.chunks(4096) {
            self.buffer.clear();
            some.iter().try_for_each(|row| self.push(row))?;
            to.write_all(&self.buffer)?;
        }
        to.flush()
    }

    fn push(&mut self, row: &Alert) -> io::Result<()> {
        self.time.take_if(|(tick, _)| *tick != row.tick);
        let spell = if self.output == Output::Text { date } else { unix_seconds };
        let (_, time) = self.time.get_or_insert_with(|| (row.tick, spell(self.window.start_of(row.tick))));
        let (line, Alert { state, count, .. }) = (&mut self.buffer, row);
        let (start, sampled) = (line.len(), self.sampling.map(|sampling| sampling.sampled(*count)));
        match self.output {
            Output::Text => {
                write!(line, "{time}  {:<4}  {:<24} {count:>9}", state.name(), for_terminal(&row.word))?;
                sampled.map(|sampled| write!(line, "  ({sampled} sampled)")).transpose()?;
            }
            Output::Jsonl => {
                write!(line, r#"{{"time":{time},"state":"{state}","word":"#)?;
                serde_json::to_writer(&mut *line, row.word.as_str())?;
                write!(line, r#","count":{count}"#)?;
                sampled.map(|sampled| write!(line, r#","sampled":{sampled}"#)).transpose()?;
                line.push(b'}');
            }
            Output::Tsv => {
                line.extend_from_slice(time.as_bytes());
                line.extend_from_slice(if *state == State::Hot { b"\thot\t" } else { b"\tcool\t" });
                push_escaped(row.word.as_bytes(), line);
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

pub fn tsv_cell(text: &str) -> String {
    let mut cell = Vec::new();
    push_escaped(text.as_bytes(), &mut cell);
    String::from_utf8_lossy(&cell).into_owned()
}

fn push_escaped(word: &[u8], line: &mut Vec<u8>) {
    if word.iter().all(|&byte| byte > b'\r' && byte != b'\\') {
        return line.extend_from_slice(word);
    }
    for &byte in word {
        match TSV_ESCAPES.iter().find(|(raw, _)| *raw == byte) {
            Some(&(_, letter)) => line.extend_from_slice(&[b'\\', letter]),
            None => line.push(byte),
        }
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
    let (mut word, mut characters) = (Text::default(), escaped.chars());
    while let Some(character) = characters.next() {
        let letter = if character == '\\' { Some(characters.next()?) } else { None };
        word.push(match letter {
            Some(letter) => TSV_ESCAPES.iter().find(|(_, known)| char::from(*known) == letter)?.0.into(),
            None => character,
        });
    }
    let tick = window.tick_of(time);
    (window.start_of(tick) == time).then_some(Alert {
        tick,
        word,
        state: state.parse().ok()?,
        count: count.parse().ok()?,
    })
}
