//! Finds the shape of one line, as its format directs.

use super::batch::{Batch, TEXT};
use super::shape::{FIXED_BYTES, Shape, Slots, Step};
use super::tree::Tree;
use super::values::Kind;
use crate::support::simd::{BLOCK, Isa};

/// A longer line is not worth a shape.
const LONGEST_LINE: usize = 4096;

/// Goes through a line and notes its shape. A method gives `None` if the line does not go on in that way.
pub struct Tracer<'a> {
    line: &'a str,
    /// The line, with room after it for the loads of vectors.
    padded: Vec<u8>,
    /// Where the fixed text starts that is in no step yet.
    fixed_start: usize,
    at: usize,
    steps: Vec<Step>,
    batch: Box<Batch>,
}

impl<'a> Tracer<'a> {
    pub(super) fn new(line: &'a str) -> Option<Self> {
        if line.len() > LONGEST_LINE || !line.ends_with('\n') {
            return None;
        }
        let padded = [line.as_bytes(), &[0; BLOCK]].concat();
        Some(Self { line, padded, fixed_start: 0, at: 0, steps: Vec::new(), batch: Batch::new() })
    }

    /// What is left of the line, with its line feed.
    pub fn rest(&self) -> &'a str {
        &self.line[self.at..]
    }

    pub fn fixed(&mut self, text: &str) -> Option<()> {
        self.rest().starts_with(text).then(|| self.at += text.len())
    }

    pub fn value(&mut self, kind: Kind, slots: Slots) -> Option<()> {
        // The kernel finds the value, so that each kind has one definition.
        let mut alone = Tree::of(&Shape(vec![Step::new(&[], kind, Slots::new(true, false, std::iter::empty()))]));
        self.batch.start(self.at, &[self.line.len() as u32 - 1], 0);
        alone.follow(Isa::Portable, &self.padded, &mut self.batch);
        let [_, end] = self.batch.is_shaped[0].then(|| self.batch.columns[TEXT][0])?;
        self.push_steps(kind, slots);
        self.at = end as usize;
        self.fixed_start = self.at;
        Some(())
    }

    /// Ends the shape with all that is left as fixed text.
    pub fn end(mut self) -> Shape {
        self.at = self.line.len();
        self.end_with(Kind::Nothing, Slots::NONE)
    }

    /// Ends the shape with a value that takes all that is left.
    pub fn end_with(mut self, kind: Kind, slots: Slots) -> Shape {
        self.push_steps(kind, slots);
        Shape(self.steps)
    }

    fn push_steps(&mut self, kind: Kind, slots: Slots) {
        let mut fixed = &self.line.as_bytes()[self.fixed_start..self.at];
        while fixed.len() > FIXED_BYTES {
            self.steps.push(Step::new(&fixed[..FIXED_BYTES], Kind::Nothing, Slots::NONE));
            fixed = &fixed[FIXED_BYTES..];
        }
        self.steps.push(Step::new(fixed, kind, slots));
    }
}
