//! A shape of line, and the way to trace one from a line.

use super::batch::{Batch, FIRST_FIELD, TEXT, TIME};
use super::tree::Tree;
use super::values::Kind;
use crate::support::simd::{BLOCK, Isa};

/// How much fixed text one step compares.
pub const FIXED_BYTES: usize = 16;
/// A longer line is not worth a shape.
const LONGEST_LINE: usize = 4096;

/// What a value is read as: any of a record's text, its time and its extra fields.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Slots {
    pub(super) bits: u64,
    pub(super) hyphen_is_empty: bool,
}

impl Slots {
    pub const NONE: Self = Self { bits: 0, hyphen_is_empty: false };

    /// `fields` says for each extra field whether the value is that field's.
    pub fn new(is_text: bool, is_time: bool, fields: impl Iterator<Item = bool>) -> Self {
        let own = u64::from(is_text) << TEXT | u64::from(is_time) << TIME;
        let bits = (FIRST_FIELD..).zip(fields).fold(own, |bits, (slot, is_field)| bits | u64::from(is_field) << slot);
        Self { bits, hyphen_is_empty: false }
    }

    /// For a format that writes a hyphen where there is no value.
    pub fn with_hyphen_as_empty(self) -> Self {
        Self { hyphen_is_empty: true, ..self }
    }
}

/// Some fixed text, and the value after it.
#[derive(Clone, Copy, PartialEq)]
pub struct Step {
    pub fixed: [u8; FIXED_BYTES],
    pub fixed_len: usize,
    pub kind: Kind,
    pub slots: Slots,
}

impl Step {
    fn new(text: &[u8], kind: Kind, slots: Slots) -> Self {
        let mut fixed = [0; FIXED_BYTES];
        fixed[..text.len()].copy_from_slice(text);
        Self { fixed, fixed_len: text.len(), kind, slots }
    }
}

/// Its last step reaches the end of the line, and no other does.
pub struct Shape(pub(super) Vec<Step>);

/// Goes through a line and notes its shape. A method gives `None` if the line does not go on in that way.
pub struct Tracer<'a> {
    line: &'a str,
    /// The line, with room after it for the loads of vectors.
    padded: Vec<u8>,
    /// Where the fixed text starts that is in no step yet.
    fixed_start: usize,
    at: usize,
    steps: Vec<Step>,
    batch: Batch,
}

impl<'a> Tracer<'a> {
    pub(super) fn new(line: &'a str) -> Option<Self> {
        if line.len() > LONGEST_LINE || !line.ends_with('\n') {
            return None;
        }
        let padded = [line.as_bytes(), &[0; BLOCK]].concat();
        Some(Self { line, padded, fixed_start: 0, at: 0, steps: Vec::new(), batch: Batch::default() })
    }

    /// What is left of the line, with its line feed.
    pub fn rest(&self) -> &'a str {
        &self.line[self.at..]
    }

    pub fn fixed(&mut self, text: &str) -> Option<()> {
        self.rest().starts_with(text).then(|| self.at += text.len())
    }

    pub fn value(&mut self, kind: Kind, slots: Slots) -> Option<()> {
        let alone = Tree::of(&Shape(vec![Step::new(&[], kind, Slots::new(true, false, std::iter::empty()))]));
        self.batch.start(self.at, &[self.line.len() as u32 - 1], 0);
        alone.follow(Isa::Portable, &self.padded, &mut self.batch);
        let [_, end] = self.batch.is_shaped(0).then(|| self.batch.spans_of(0)[TEXT])?;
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
