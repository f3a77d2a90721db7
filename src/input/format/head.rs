//! The first lines of an input, from which its format and fields are detected.

/// How many lines that are not blank are searched for a header, or for a first native record.
pub const HEAD_LINES: usize = 50;

/// A line that is not blank.
pub struct Line<'a> {
    pub number: u64,
    pub start: usize,
    pub bytes: &'a [u8],
}

pub fn non_blank_lines(head: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let lines = (1..).zip(head.split_inclusive(|&byte| byte == b'\n')).scan(0, |next, (number, bytes)| {
        let start = std::mem::replace(next, *next + bytes.len());
        Some(Line { number, start, bytes })
    });
    lines.filter(|line| !line.bytes.trim_ascii().is_empty())
}
