//! The SIMD fast path for tables. It takes rows that have no quote, a valid time and as many cells as the header.

use super::columns::{Cell, Columns};
use super::timestamp::TimeReader;
use crate::input::Records;
use crate::support::simd::{BLOCK, Kernel, Lanes, set_bits};

/// Whether the fast path can be used for this table.
pub fn supports(columns: &Columns) -> bool {
    !columns.names.is_empty() && !columns.fields.contains(&Cell::WholeRow)
}

/// Parses rows from `start` on, and returns the offset of the first row that needs the full parser.
pub struct PlainRows<'a> {
    /// The whole chunk. If there are extra fields, `records.text` must start with a copy of it.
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

/// Fills `starts` with the cell offsets of a plain row, and returns the offset of the next row.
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
