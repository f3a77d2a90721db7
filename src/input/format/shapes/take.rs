//! The kernel that takes one step of a shape on many lines.
//!
//! One line alone is a chain of loads that wait for each other, whereas the processor overlaps those of many lines.

use wide::u8x16;

use super::batch::{BATCH_LINES, Column, Cursor};
use super::shape::{FIXED_BYTES, Step};
use super::values::{Kind, ValueEnd, Values};
use crate::support::simd::{Kernel, Lanes};

/// Takes a step on each line that it fits. Those lines move to the front, and their number is returned.
pub struct Take<'a> {
    pub step: &'a Step,
    /// Whether the step's values are expected to be longer than half a block.
    pub is_long: bool,
    pub text: &'a [u8],
    pub starts: &'a [u32; BATCH_LINES + 1],
    pub cursors: &'a mut [Cursor],
    pub column: &'a mut Column,
    pub encoded: &'a mut [u64; BATCH_LINES],
}

impl Kernel for Take<'_> {
    type Output = usize;

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) -> usize {
        let text = self.text;
        if self.is_long {
            self.by_kind(Values::<L, true> { lanes, text })
        } else {
            self.by_kind(Values::<L, false> { lanes, text })
        }
    }
}

impl Take<'_> {
    /// Each kind gets a loop of its own, compiled for this instruction set.
    #[inline(always)]
    fn by_kind<L: Lanes, const IS_LONG: bool>(self, values: Values<'_, L, IS_LONG>) -> usize {
        let starts = self.starts;
        macro_rules! each_line {
            (|$at:ident, $line:pat_param| $end:expr) => {
                self.each_line(
                    #[inline(always)]
                    |$at, $line| $end,
                )
            };
        }
        match self.step.kind {
            Kind::Nothing | Kind::Ignored => each_line!(|at, _| Some(ValueEnd::plain(at))),
            Kind::JsonString => each_line!(|at, _| values.json_string(at)),
            Kind::JsonNumber => each_line!(|at, _| values.json_number(at)),
            Kind::JsonBoolean => each_line!(|at, _| values.json_boolean(at)),
            Kind::Quoted => each_line!(|at, _| values.quoted(at)),
            Kind::Unquoted => each_line!(|at, _| values.unquoted(at)),
            Kind::Word => each_line!(|at, _| values.word(at)),
            Kind::Address => each_line!(|at, _| values.address(at)),
            Kind::Protocol => each_line!(|at, _| values.protocol(at)),
            Kind::Tag => each_line!(|at, _| values.tag(at)),
            Kind::Bracketed => each_line!(|at, _| values.bracketed(at)),
            Kind::Path => each_line!(|at, _| values.path(at)),
            Kind::Query => each_line!(|at, _| values.query(at)),
            Kind::Message => each_line!(|at, _| values.message(at)),
            Kind::Measured(measure) => each_line!(|at, line| values.measured(measure, at, starts[line + 1] as usize)),
        }
    }

    #[inline(always)]
    fn each_line(self, value_end: impl Fn(usize, usize) -> Option<ValueEnd>) -> usize {
        let Self { step, text, cursors, column, encoded, .. } = self;
        let fixed = u8x16::from_array(step.fixed);
        let fixed_len = step.fixed_len.min(FIXED_BYTES);
        let compared = (1 << fixed_len) - 1;
        let mut taken = 0;
        for index in 0..cursors.len() {
            let cursor = cursors[index];
            let at = cursor.at as usize;
            let Some(&found) = text.get(at..at + FIXED_BYTES).and_then(<[u8]>::first_chunk) else { continue };
            if !u8x16::from_array(found).simd_eq(fixed).to_bitmask() & compared != 0 {
                std::hint::cold_path();
                continue;
            }
            let start = at + fixed_len;
            let Some(end) = value_end(start, cursor.line()) else {
                std::hint::cold_path();
                continue;
            };
            column[cursor.line()] = [start as u32, end.at as u32];
            if end.needs_decoding {
                encoded[cursor.line()] |= step.slots.bits;
            }
            cursors[index] = cursors[taken];
            cursors[taken] = cursor.moved_to(end.at);
            taken += 1;
        }
        taken
    }
}
