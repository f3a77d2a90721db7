//! The known shapes, as a tree in which they share their first steps, and the kernel that follows lines down it.
//!
//! Each step is taken on all the lines that have come so far. One line alone is a chain of loads that wait for each
//! other, whereas the processor overlaps those of many lines.

use wide::u8x16;

use super::batch::{Batch, Cursor};
use super::shape::{FIXED_BYTES, Shape, Step};
use super::values::{Kind, ValueEnd, Values};
use crate::support::simd::{Isa, Kernel, Lanes, set_bits};

/// With more shapes, each step would be taken on too few lines.
const MAX_SHAPES: usize = 32;

struct Node {
    step: Step,
    /// The step after this one, unless the line ends here.
    next: Option<usize>,
    /// The step to try on the lines that this one does not fit.
    alternative: Option<usize>,
}

/// The first node is the root.
#[derive(Default)]
pub struct Tree {
    nodes: Vec<Node>,
    shapes: usize,
}

impl Tree {
    pub fn of(shape: &Shape) -> Self {
        let mut tree = Self::default();
        tree.insert(shape);
        tree
    }

    pub fn is_full(&self) -> bool {
        self.shapes == MAX_SHAPES
    }

    pub fn insert(&mut self, Shape(steps): &Shape) {
        let end = self.nodes.len();
        let mut steps = &steps[..];
        let mut index = 0;
        while let Some(node) = self.nodes.get_mut(index) {
            if steps.first() != Some(&node.step) {
                index = *node.alternative.get_or_insert(end);
            } else if let Some(next) = node.next {
                index = next;
                steps = &steps[1..];
            } else {
                return;
            }
        }
        for (place, &step) in (1..).zip(steps) {
            self.nodes.push(Node { step, next: (place < steps.len()).then_some(end + place), alternative: None });
        }
        self.shapes += 1;
    }

    /// Marks the lines of the batch that have one of the shapes, and fills their slots.
    pub fn follow(&self, isa: Isa, text: &[u8], batch: &mut Batch) {
        if !self.nodes.is_empty() {
            isa.run(Follow { nodes: &self.nodes, text, batch });
        }
    }
}

struct Follow<'a> {
    nodes: &'a [Node],
    text: &'a [u8],
    batch: &'a mut Batch,
}

impl Kernel for Follow<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let Self { nodes, text, batch } = self;
        let Batch { lines, cursors, width, spans } = batch;
        let values = Values { lanes, text };
        let mut waiting = vec![(0, &mut cursors[..])];
        while let Some((index, cursors)) = waiting.pop() {
            let Node { step, next, alternative } = &nodes[index];
            // Each kind gets a loop of its own, compiled for this instruction set.
            macro_rules! take {
                (|$at:ident, $line:pat_param| $end:expr) => {
                    take(
                        step,
                        text,
                        cursors,
                        #[inline(always)]
                        |$at, $line| $end,
                    )
                };
            }
            let taken = match step.kind {
                Kind::Nothing | Kind::Ignored => take!(|at, _| Some(ValueEnd::plain(at))),
                Kind::JsonString => take!(|at, _| values.json_string(at)),
                Kind::JsonNumber => take!(|at, _| values.json_number(at)),
                Kind::JsonBoolean => take!(|at, _| values.json_boolean(at)),
                Kind::Quoted => take!(|at, _| values.quoted(at)),
                Kind::Unquoted => take!(|at, _| values.unquoted(at)),
                Kind::Word => take!(|at, _| values.word(at)),
                Kind::Address => take!(|at, _| values.address(at)),
                Kind::Protocol => take!(|at, _| values.protocol(at)),
                Kind::Tag => take!(|at, _| values.tag(at)),
                Kind::Bracketed => take!(|at, _| values.bracketed(at)),
                Kind::Path => take!(|at, _| values.path(at)),
                Kind::Query => take!(|at, _| values.query(at)),
                Kind::Message => take!(|at, _| values.message(at)),
                Kind::Measured(measure) => take!(|at, line| values.measured(measure, at, lines[line].end as usize)),
            };
            let (taken, left) = cursors.split_at_mut(taken);
            for slot in set_bits(step.slots.bits) {
                for &Cursor { start, end, line, needs_decoding } in &*taken {
                    let is_empty = step.slots.hyphen_is_empty && end - start == 1 && text[start as usize] == b'-';
                    spans[line as usize * *width + slot] = [start, end - u32::from(is_empty)];
                    if needs_decoding {
                        lines[line as usize].encoded |= 1 << slot;
                    }
                }
            }
            if let Some(alternative) = alternative.filter(|_| !left.is_empty()) {
                waiting.push((alternative, left));
            }
            match *next {
                Some(next) if !taken.is_empty() => waiting.push((next, taken)),
                _ => taken.iter().for_each(|cursor| lines[cursor.line as usize].is_shaped = true),
            }
        }
    }
}

/// Takes a step on each line that it fits. Those lines move to the front, and their number is returned.
#[inline(always)]
fn take(
    step: &Step,
    text: &[u8],
    cursors: &mut [Cursor],
    value_end: impl Fn(usize, usize) -> Option<ValueEnd>,
) -> usize {
    let fixed = u8x16::from_array(step.fixed);
    let fixed_len = step.fixed_len.min(FIXED_BYTES);
    let compared = (1 << fixed_len) - 1;
    let mut taken = 0;
    for index in 0..cursors.len() {
        let Cursor { end, line, .. } = cursors[index];
        let at = end as usize;
        let Some(&found) = text.get(at..at + FIXED_BYTES).and_then(<[u8]>::first_chunk) else { continue };
        if !u8x16::from_array(found).simd_eq(fixed).to_bitmask() & compared != 0 {
            continue;
        }
        let start = at + fixed_len;
        let Some(ValueEnd { at: end, needs_decoding }) = value_end(start, line as usize) else { continue };
        if taken != index {
            cursors[index] = cursors[taken];
        }
        cursors[taken] = Cursor { start: start as u32, end: end as u32, line, needs_decoding };
        taken += 1;
    }
    taken
}
