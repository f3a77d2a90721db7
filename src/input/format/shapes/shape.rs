//! A shape of line, as a list of steps.

use super::batch::{FIRST_FIELD, TEXT, TIME};
use super::values::Kind;

/// How much fixed text one step compares.
pub const FIXED_BYTES: usize = 16;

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
    pub fn new(text: &[u8], kind: Kind, slots: Slots) -> Self {
        let mut fixed = [0; FIXED_BYTES];
        fixed[..text.len()].copy_from_slice(text);
        Self { fixed, fixed_len: text.len(), kind, slots }
    }
}

/// Its last step reaches the end of the line, and no other does.
pub struct Shape(pub(super) Vec<Step>);
