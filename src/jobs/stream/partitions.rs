//! Sorts rows into temporary files by a hash, so that those which could be equal are matched in little memory.

use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::time::Duration;

use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};

use crate::support::error::{Context, Result};

const WHAT: &str = "a temporary file of the rows";
/// A partition is for about this many bytes of lines, which take several times as many in memory.
const LINE_BYTES: u64 = 4 << 20;
/// Each is an open file.
const MAX_PARTITIONS: u64 = 200;

/// A row of the system or of the reference.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// What `--last-by` groups it by.
    pub revises: Option<String>,
    /// Rows are equal if they have the same key, and numbers within the tolerance.
    pub key: String,
    pub numbers: Vec<f64>,
    /// The row as a message shows it.
    pub shown: String,
    pub due: Option<Duration>,
    /// Only the system's rows have one.
    pub arrival: Option<Duration>,
}

pub struct Partitions(Vec<BufWriter<File>>);

impl Partitions {
    pub fn for_lines_of(bytes: u64) -> Result<Self> {
        let files = (0..bytes.div_ceil(LINE_BYTES).clamp(1, MAX_PARTITIONS)).map(|_| tempfile::tempfile());
        Ok(Self(files.map(|file| file.map(BufWriter::new)).collect::<Result<_, _>>().context(WHAT)?))
    }

    pub fn push(&mut self, entry: &Entry) -> Result<()> {
        let hash = FixedState::default().hash_one(entry.revises.as_ref().unwrap_or(&entry.key));
        let place = hash as usize % self.0.len();
        postcard::to_io(entry, &mut self.0[place]).map(drop).map_err(io::Error::other).context(WHAT)
    }

    /// The entries of each partition, in the order in which they were pushed.
    pub fn into_entries(self) -> impl Iterator<Item = Result<Vec<Entry>>> {
        self.0.into_iter().map(|file| read(file).context(WHAT))
    }
}

fn read(mut file: BufWriter<File>) -> io::Result<Vec<Entry>> {
    file.flush()?;
    let file = file.get_mut();
    file.rewind()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let mut entries = Vec::new();
    let mut rest = &bytes[..];
    while !rest.is_empty() {
        let entry;
        (entry, rest) = postcard::take_from_bytes(rest).map_err(io::Error::other)?;
        entries.push(entry);
    }
    Ok(entries)
}
