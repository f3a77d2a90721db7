//! A system's rows in a temporary file, each with the time of its arrival.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::time::Duration;

use crate::support::error::{Context, Result};

const WHAT: &str = "a temporary file of the rows";

/// It holds blocks of whole lines. Each starts with its arrival in microseconds, and its length.
pub struct RowSpool(File);

impl RowSpool {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempfile().context(WHAT)?))
    }

    pub fn push(&mut self, lines: &[u8], arrival: Duration) -> Result<()> {
        let header = [arrival.as_micros() as u64, lines.len() as u64];
        self.0.write_all(&[bytemuck::bytes_of(&header), lines].concat()).context(WHAT)
    }

    pub fn bytes(&self) -> u64 {
        self.0.metadata().map_or(0, |metadata| metadata.len())
    }

    /// Visits the rows in the order of their arrival. Empty lines are none.
    pub fn for_each(&self, mut visit: impl FnMut(&str, Duration) -> Result<()>) -> Result<()> {
        let mut file = BufReader::new(&self.0);
        file.rewind().context(WHAT)?;
        let mut lines = Vec::new();
        while !file.fill_buf().context(WHAT)?.is_empty() {
            let arrival = read_block(&mut file, &mut lines).context(WHAT)?;
            for line in text_of_rows(&lines).lines().filter(|line| !line.is_empty()) {
                visit(line, arrival)?;
            }
        }
        Ok(())
    }
}

/// A byte that is not UTF-8 becomes U+FFFD and its number, so that rows which differ only in such bytes still differ.
pub fn text_of_rows(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("\u{fffd}{byte:02X}")));
    }
    text
}

fn read_block(file: &mut impl Read, lines: &mut Vec<u8>) -> io::Result<Duration> {
    let mut header = [0u64; 2];
    file.read_exact(bytemuck::bytes_of_mut(&mut header))?;
    lines.resize(header[1] as usize, 0);
    file.read_exact(lines)?;
    Ok(Duration::from_micros(header[0]))
}
