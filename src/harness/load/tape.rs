//! The records of a replay, made ready to send, in a temporary file. Each has two parts, whose meaning is the job's.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use tempfile::NamedTempFile;

use super::recording::{RecordedTimes, Recording};
use super::schedule::Load;
use crate::support::error::{Context, Result};
use crate::support::time::Time;

const WHAT: &str = "a temporary file of the records";

pub struct TapeWriter {
    file: BufWriter<NamedTempFile>,
    len: u64,
    times: RecordedTimes,
    /// If the records are to be sorted, the time of each and where it starts.
    index: Option<Vec<(Time, u64)>>,
    bytes: u64,
}

impl TapeWriter {
    pub fn new() -> Result<Self> {
        let file = BufWriter::new(NamedTempFile::new().context(WHAT)?);
        Ok(Self { file, len: 0, times: RecordedTimes::default(), index: None, bytes: 0 })
    }

    /// Its tape has the records in the order of their times.
    pub fn sorting() -> Result<Self> {
        Ok(Self { index: Some(Vec::new()), ..Self::new()? })
    }

    /// A tape that is to be played at its recorded pace needs the time of every record.
    pub fn push(&mut self, parts: [&[u8]; 2], time: Option<Time>) -> Result<()> {
        let lengths = parts.map(|part| part.len() as u32);
        if let Some((index, time)) = self.index.as_mut().zip(time) {
            index.push((time, self.bytes));
        }
        for bytes in [bytemuck::bytes_of(&lengths), parts[0], parts[1]] {
            self.file.write_all(bytes).context(WHAT)?;
            self.bytes += bytes.len() as u64;
        }
        self.len += 1;
        time.into_iter().for_each(|time| self.times.add(time));
        Ok(())
    }

    /// It is `None` if it has no record.
    pub fn finish(self) -> Result<Option<Tape>> {
        let file = self.file.into_inner().map_err(io::IntoInnerError::into_error).context(WHAT)?;
        if let Some(mut index) = self.index.filter(|index| !index.is_sorted()) {
            index.sort_unstable();
            let mut unsorted =
                TapeReader { file: BufReader::with_capacity(512, file.reopen().context(WHAT)?), record: Vec::new() };
            let mut sorted = Self::new()?;
            for (time, start) in index {
                unsorted.file.seek(SeekFrom::Start(start)).context(WHAT)?;
                sorted.push(unsorted.next_record()?, Some(time))?;
            }
            return sorted.finish();
        }
        Ok((self.len > 0).then(|| Tape { file, len: self.len, recording: self.times.finish().map(Arc::new) }))
    }
}

pub struct Tape {
    file: NamedTempFile,
    len: u64,
    pub recording: Option<Arc<Recording>>,
}

impl Tape {
    /// A reader of this load's records, from its first.
    pub fn reader(&self, load: &Load) -> Result<TapeReader> {
        let file = BufReader::with_capacity(64 << 10, self.file.reopen().context(WHAT)?);
        let mut reader = TapeReader { file, record: Vec::new() };
        for _ in 0..load.first_item() % self.len {
            reader.next_record()?;
        }
        Ok(reader)
    }
}

pub struct TapeReader {
    file: BufReader<File>,
    record: Vec<u8>,
}

impl TapeReader {
    /// After the last record comes the first.
    pub fn next_record(&mut self) -> Result<[&[u8]; 2]> {
        let first_len = self.read().context(WHAT)?;
        Ok(self.record.split_at(first_len).into())
    }

    fn read(&mut self) -> io::Result<usize> {
        if self.file.fill_buf()?.is_empty() {
            self.file.rewind()?;
        }
        let mut lengths = [0u32; 2];
        self.file.read_exact(bytemuck::bytes_of_mut(&mut lengths))?;
        self.record.resize((lengths[0] + lengths[1]) as usize, 0);
        self.file.read_exact(&mut self.record)?;
        Ok(lengths[0] as usize)
    }
}
