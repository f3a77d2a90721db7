//! Binary traces of fixed records. Each record is turned into a line that holds its key.

use std::fmt;
use std::io::{self, BufRead, Read, Write};
use std::ops::Range;
use std::str::FromStr;

use super::archives::reject_packed;
use crate::support::error::{Error, Result};
use crate::support::units::{deserialize_from_str, require, serialize_as_text, within};

const MAX_RECORD_BYTES: u64 = 1 << 16;
/// Fewer bytes of binary numbers could look like text by chance.
const LEAST_TEXT_BYTES: usize = 64;

/// Where a key lies in its record. It is written `LENGTH`, or `OFFSET+LENGTH`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KeyBytes {
    offset: u16,
    length: u16,
}

deserialize_from_str!(KeyBytes);
serialize_as_text!(KeyBytes);

impl FromStr for KeyBytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (offset, length) = text.split_once('+').unwrap_or(("0", text));
        match (offset.trim().parse(), length.trim().parse()) {
            (Ok(offset), Ok(length @ 1..)) => Ok(Self { offset, length }),
            _ => Err(format!("{text:?} is not a length such as 13, or an offset and a length such as 8+4")),
        }
    }
}

impl fmt::Display for KeyBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}", self.offset, self.length)
    }
}

/// A key that is an unsigned number of so many bytes.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    BigEndian(usize),
    LittleEndian(usize),
}

#[derive(Clone, Debug)]
pub struct Trace {
    record_bytes: usize,
    key: Range<usize>,
    /// Any other key shows in hexadecimal.
    number: Option<Number>,
}

impl Trace {
    /// It is `None` if nothing says that the input is a trace.
    pub fn new(number: Option<Number>, record_size: Option<u64>, key: Option<KeyBytes>) -> Result<Option<Self>> {
        let number_bytes = number.map(|(Number::BigEndian(bytes) | Number::LittleEndian(bytes))| bytes);
        let Some(record_bytes) = record_size.or(number_bytes.map(|bytes| bytes as u64)) else {
            return key.map_or(Ok(None), |_| Err(Error::invalid("--key-bytes needs --record-size")));
        };
        within("record-size", record_bytes, 1, MAX_RECORD_BYTES)?;
        let record_bytes = record_bytes as usize;
        let key = match key {
            Some(KeyBytes { offset, length }) => offset.into()..usize::from(offset) + usize::from(length),
            None => 0..number_bytes.unwrap_or(record_bytes),
        };
        let end = key.end;
        require(end <= record_bytes, format_args!("the key ends at byte {end}, beyond a record of {record_bytes}"))?;
        require(
            number_bytes.is_none_or(|bytes| bytes == key.len()),
            "--key-bytes must be as long as --format's number",
        )?;
        Ok(Some(Self { record_bytes, key, number }))
    }

    fn write_key(&self, record: &[u8], line: &mut Vec<u8>) -> io::Result<()> {
        let key = record[self.key.clone()].iter();
        let push = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        let number = match self.number {
            Some(Number::BigEndian(_)) => key.fold(0, push),
            Some(Number::LittleEndian(_)) => key.rev().fold(0, push),
            None => return key.into_iter().try_for_each(|byte| write!(line, "{byte:02x}")),
        };
        line.write_all(itoa::Buffer::new().format(number).as_bytes())
    }

    /// Any bytes can be read as records, so a file of another kind would give nonsense and no error.
    fn reject_other_files(&self, head: &[u8]) -> Result<(), &'static str> {
        reject_packed(head)?;
        if self.number.is_some() && is_text(head) {
            return Err("this is text, not binary numbers: for a key a line, use --format text --tokenizer key");
        }
        Ok(())
    }

    pub fn lines_of(&self, records: Box<dyn Read>) -> Box<dyn Read> {
        let records = io::BufReader::new(records);
        Box::new(Lines {
            trace: self.clone(),
            records,
            is_at_start: true,
            unread: Vec::new(),
            lines: io::Cursor::default(),
        })
    }
}

/// Whether it is lines of UTF-8, whose last character may be cut off.
fn is_text(head: &[u8]) -> bool {
    let is_utf8 = str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none());
    let is_binary = |byte: &u8| byte.is_ascii_control() && !b"\t\n\r\x1b".contains(byte);
    is_utf8 && head.len() >= LEAST_TEXT_BYTES && head.contains(&b'\n') && !head.iter().any(is_binary)
}

struct Lines {
    trace: Trace,
    records: io::BufReader<Box<dyn Read>>,
    is_at_start: bool,
    /// The start of a record whose rest is still to come.
    unread: Vec<u8>,
    lines: io::Cursor<Vec<u8>>,
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.trace.record_bytes;
        while self.lines.fill_buf()?.is_empty() {
            let more = self.records.fill_buf()?;
            if std::mem::take(&mut self.is_at_start) {
                self.trace.reject_other_files(more).map_err(io::Error::other)?;
            }
            let got = more.len();
            match (got, self.unread.len()) {
                (0, 0) => return Ok(0),
                (0, left) => {
                    let cause = "it is cut off, or --format or --record-size is not its own";
                    return Err(io::Error::other(format!("its last record has {left} of {size} bytes: {cause}")));
                }
                _ => self.unread.extend_from_slice(more),
            }
            self.records.consume(got);
            self.lines.set_position(0);
            let lines = self.lines.get_mut();
            lines.clear();
            for record in self.unread.chunks_exact(size) {
                self.trace.write_key(record, lines)?;
                lines.push(b'\n');
            }
            self.unread.drain(..self.unread.len() / size * size);
        }
        self.lines.read(buffer)
    }
}
