//! Reads plain files by byte range, so that all threads share the reading.
//!
//! A chunk owns the lines that start inside its range, and reads on to finish the last one.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use super::named::NamedInput;
use crate::input::{Chunk, MAX_RECORD, Origin, Place, Poll, Position, Pull};
use crate::support::error::{Context, Result};

/// How far past its range a chunk reads at first: enough for most lines.
const READ_AHEAD: usize = 1024;

#[derive(Clone)]
pub enum Store {
    File(NamedInput),
    Memory(Arc<Vec<u8>>),
}

#[derive(Clone)]
pub struct Part {
    pub origin: Arc<Origin>,
    pub store: Store,
    /// The byte range that holds the records, which leaves out any header.
    pub bytes: Range<u64>,
}

#[derive(Clone)]
enum Handle {
    File(Arc<File>),
    Memory(Arc<Vec<u8>>),
}

impl Handle {
    fn read(&self, into: &mut [u8], offset: u64) -> std::io::Result<()> {
        match self {
            Self::File(file) => file.read_exact_at(into, offset),
            Self::Memory(bytes) => {
                into.copy_from_slice(&bytes[offset as usize..][..into.len()]);
                Ok(())
            }
        }
    }
}

struct Cursor {
    number: u64,
    part: usize,
    handle: Option<Handle>,
    /// The offset of the part's first unclaimed byte.
    offset: u64,
}

pub struct Ranges {
    parts: Vec<Part>,
    read_size: usize,
    cursor: Mutex<Cursor>,
}

impl Ranges {
    pub fn new(parts: Vec<Part>, read_size: usize, from: &Position) -> Self {
        let (part, offset) = from.file.unwrap_or_default();
        Self { parts, read_size, cursor: Mutex::new(Cursor { number: from.chunk, part, handle: None, offset }) }
    }

    fn claim(&self, chunk: &mut Chunk) -> Result<Option<(&Part, Handle, Range<u64>)>> {
        let mut cursor = crate::support::sync::lock(&self.cursor);
        let Some(part) = self.parts.get(cursor.part) else { return Ok(None) };
        let handle = match (cursor.handle.take(), &part.store) {
            (Some(handle), _) => handle,
            (None, Store::Memory(bytes)) => Handle::Memory(bytes.clone()),
            (None, Store::File(input)) => Handle::File(input.open().context(&part.origin.name)?.into()),
        };
        let start = cursor.offset.max(part.bytes.start);
        let end = part.bytes.end.min(start + self.read_size as u64);
        chunk.place = Place::File(cursor.part, end);
        if end < part.bytes.end {
            (cursor.handle, cursor.offset) = (Some(handle.clone()), end);
        } else {
            (cursor.part, cursor.offset) = (cursor.part + 1, 0);
        }
        chunk.number = cursor.number;
        cursor.number += 1;
        Ok(Some((part, handle, start..end.max(start))))
    }
}

impl Pull for Ranges {
    fn pull(&self, chunk: &mut Chunk) -> Result<Poll> {
        let Some((part, handle, claimed)) = self.claim(chunk)? else { return Ok(Poll::End) };
        chunk.origin = Some(part.origin.clone());
        let is_last = claimed.end >= part.bytes.end;
        let read = read_lines(&handle, claimed, &part.bytes, chunk);
        if let (true, Store::File(input), Handle::File(file)) = (is_last || read.is_err(), &part.store, &handle) {
            input.check(file).context(&part.origin.name)?;
        }
        read.context(&part.origin.name)?;
        Ok(Poll::Ready(()))
    }
}

fn read_lines(handle: &Handle, claimed: Range<u64>, all: &Range<u64>, chunk: &mut Chunk) -> std::io::Result<()> {
    (chunk.range, chunk.oversized_lines) = (0..0, 0);
    if claimed.is_empty() {
        return Ok(());
    }
    // The byte before the range tells whether a line starts on its first byte.
    let is_first = claimed.start == all.start;
    let base = claimed.start - u64::from(!is_first);
    let (owned, left) = ((claimed.end - base) as usize, (all.end - base) as usize);
    let read = |chunk: &mut Chunk, range: Range<usize>| {
        chunk.grow_to(range.end);
        handle.read(&mut chunk.buffer[range.clone()], base + range.start as u64)
    };
    let mut filled = left.min(owned + READ_AHEAD);
    read(chunk, 0..filled)?;

    let inner = &chunk.buffer[..owned - 1];
    let Some(start) = (if is_first { Some(0) } else { memchr::memchr(b'\n', inner).map(|end| end + 1) }) else {
        return Ok(());
    };
    let last_start = memchr::memrchr(b'\n', inner).map_or(0, |end| end + 1);
    let mut searched = owned - 1;
    let end = loop {
        match memchr::memchr(b'\n', &chunk.buffer[searched..filled]) {
            Some(offset) => break searched + offset + 1,
            None if filled == left || filled - last_start > MAX_RECORD => break filled,
            None => {
                searched = filled;
                filled = left.min(2 * filled).min(last_start + MAX_RECORD + 1);
                read(chunk, searched..filled)?;
            }
        }
    };
    let oversized = end - last_start > MAX_RECORD;
    chunk.range = start..if oversized { last_start } else { end };
    chunk.oversized_lines = oversized.into();
    Ok(())
}
