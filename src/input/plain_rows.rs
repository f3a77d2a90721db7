//! The quick way through a table, for rows with no quote, a good time and as many cells as the header.

use super::Records;
use super::header::{Cell, Columns};
use super::timestamp::TimeReader;
use crate::simd::{BLOCK, Kernel, Lanes, set_bits};

/// Whether the rows of this table can be taken here at all.
pub fn suit(columns: &Columns) -> bool {
    !columns.names.is_empty() && !columns.fields.contains(&Cell::WholeRow)
}

/// Takes rows from `start` on, and gives the start of the first that it leaves to the full parser.
pub struct PlainRows<'a> {
    /// If there are further fields, the records' text starts with a copy of it.
    pub input: &'a [u8],
    pub start: usize,
    pub columns: &'a Columns,
    pub times: &'a mut TimeReader,
    /// Room for the start of each cell, and of one after the last.
    pub starts: &'a mut [u32],
    pub records: &'a mut Records,
}

impl Kernel for PlainRows<'_> {
    type Output = usize;

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) -> usize {
        let Self { input, mut start, columns, times, starts, records } = self;
        let Some(time_column) = columns.time else { return start };
        while let Some(next) = split(lanes, input, start, columns.delimiter, starts) {
            let span = |column: usize| [starts[column], starts[column + 1] - 1];
            let cell = |column: usize| &input[starts[column] as usize..starts[column + 1] as usize - 1];
            let Ok(time) = times.read(cell(time_column)) else { break };
            if columns.fields.is_empty() {
                records.push_copy(time, cell(columns.text));
            } else {
                records.push_row_span(time, span(columns.text));
                for field in &columns.fields {
                    records.cells.push(if let Cell::At(column) = *field { span(column) } else { [0; 2] });
                }
            }
            (records.lines, start) = (records.lines + 1, next);
        }
        start
    }
}

/// Fills `starts` for a plain row, and gives the start of the next.
#[inline(always)]
fn split(lanes: impl Lanes, input: &[u8], start: usize, delimiter: u8, starts: &mut [u32]) -> Option<usize> {
    let (mut offset, mut cells) = (start, 1);
    starts[0] = start as u32;
    let end = loop {
        let block = input.get(offset..)?.first_chunk::<BLOCK>()?;
        let stops = lanes.mask(block, |byte| (byte == b'\n') | (byte == b'\r') | (byte == b'"'));
        let before_stop = !stops & stops.wrapping_sub(1);
        for place in set_bits(lanes.mask(block, |byte| byte == delimiter) & before_stop) {
            *starts.get_mut(cells)? = (offset + place + 1) as u32;
            cells += 1;
        }
        if stops != 0 {
            break offset + stops.trailing_zeros() as usize;
        }
        offset += BLOCK;
    };
    let [after_last] = &mut starts[cells..] else { return None };
    *after_last = end as u32 + 1;
    match input[end..] {
        [b'\n', ..] => Some(end + 1),
        [b'\r', b'\n', ..] => Some(end + 2),
        _ => None,
    }
}
