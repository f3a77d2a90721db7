//! The known shapes, as a tree in which they share their first steps. Each step is taken on all the lines that have
//! come so far.

use super::batch::{Batch, Column, Cursor, range_of};
use super::shape::{Shape, Step};
use super::take::Take;
use crate::support::simd::{Isa, set_bits};

/// With more shapes, each step would be taken on too few lines.
const MAX_SHAPES: usize = 32;
/// A step's values count as long if one of the first few in its last batch had more bytes than this.
const SHORT_VALUE: usize = 28;
const SAMPLED_VALUES: usize = 4;

struct Node {
    step: Step,
    is_long: bool,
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
            let next = (place < steps.len()).then_some(end + place);
            self.nodes.push(Node { step, is_long: false, next, alternative: None });
        }
        self.shapes += 1;
    }

    /// Marks the lines of the batch that have one of the shapes, and fills their slots.
    pub fn follow(&mut self, isa: Isa, text: &[u8], batch: &mut Batch) {
        if self.nodes.is_empty() {
            return;
        }
        let Batch { len, starts, cursors, is_shaped, encoded, columns, unread } = batch;
        let mut waiting = vec![(0, &mut cursors[..*len])];
        while let Some((index, cursors)) = waiting.pop() {
            let Node { step, is_long, next, alternative } = &mut self.nodes[index];
            let mut slots = set_bits(step.slots.bits);
            let first_slot = slots.next();
            let column = first_slot.map_or(&mut *unread, |slot| &mut columns[slot]);
            let taken = isa.run(Take { step, is_long: *is_long, text, starts, cursors, column, encoded });
            let (taken, left) = cursors.split_at_mut(taken);
            let is_long_in = |cursor: &Cursor| range_of(column[cursor.line()]).len() > SHORT_VALUE;
            *is_long = taken.iter().take(SAMPLED_VALUES).any(is_long_in);
            if let Some(first_slot) = first_slot {
                if step.slots.hyphen_is_empty {
                    empty_hyphens(text, taken, column);
                }
                for (slot, line) in itertools::iproduct!(slots, taken.iter().map(|cursor| cursor.line())) {
                    columns[slot][line] = columns[first_slot][line];
                }
            }
            if let Some(alternative) = alternative.filter(|_| !left.is_empty()) {
                waiting.push((alternative, left));
            }
            match *next {
                Some(next) if !taken.is_empty() => waiting.push((next, taken)),
                _ => taken.iter().for_each(|cursor| is_shaped[cursor.line()] = true),
            }
        }
    }
}

fn empty_hyphens(text: &[u8], cursors: &[Cursor], column: &mut Column) {
    for cursor in cursors {
        let [start, end] = &mut column[cursor.line()];
        if *end - *start == 1 && text[*start as usize] == b'-' {
            *end = *start;
        }
    }
}
