//! A record as the rules see it, and a block of records.

use std::ops::Range;

use itertools::Itertools;

use super::fields::Fields;
use super::filter::WRITTEN;
use super::keys;
use crate::input::expression::{Field, LIST_MARK, Value, items_in};
use crate::input::{CountedAt, Origin, Records, Row, split_items};

/// The most that one record may add to a count. The exact counters take larger counts in parts of 32 bits.
pub const MAX_WEIGHT: u64 = 1 << 40;

/// From 1 to 64 records in a row that count in the same tick.
pub struct Block<'a> {
    pub records: &'a Records,
    pub members: Range<usize>,
    pub at: CountedAt,
    pub origin: &'a Origin,
    pub fields: &'a Fields,
}

impl<'a> Block<'a> {
    /// A bit for each record.
    pub fn all(&self) -> u64 {
        u64::MAX >> (u64::BITS as usize - self.members.len())
    }

    #[inline(always)]
    pub fn record(&self, place: usize) -> Record<'a> {
        Record { row: self.records.row(self.at, self.members.start + place), origin: self.origin, fields: self.fields }
    }

    /// See [`Records::short_cell`].
    #[inline(always)]
    pub fn short_cell(&self, place: usize, field: usize) -> Option<[u64; 2]> {
        self.records.short_cell(self.members.start + place, field)
    }
}

/// A record with its source, which says how its cells are found.
pub struct Record<'a> {
    pub row: Row<'a>,
    origin: &'a Origin,
    fields: &'a Fields,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn cell(&self, field: usize) -> &'a [u8] {
        if self.origin.is_only_text() { self.row.text() } else { self.row.cell(field) }
    }

    /// A field as a text. An object is none, and is reported.
    #[inline]
    pub fn text_in(&self, field: usize) -> &'a [u8] {
        if self.row.has_object_in(field) {
            self.fields.note_unread_text(field, self.origin, self.row.line(), &self.parsed(field));
            return b"";
        }
        self.cell(field)
    }

    /// A field's value, and whether some filter can do nothing with it.
    #[inline]
    pub fn value(&self, Field { slot, column, .. }: Field) -> (Value, bool) {
        if slot == WRITTEN {
            return (Value::text(self.cell(column)), false);
        }
        let value = self.parsed(column);
        let is_misfit = self.fields.wanted[column].expected.misfit(&value).is_some();
        (value, is_misfit)
    }

    pub fn report_misfit(&self, field: usize) {
        let value = self.parsed(field);
        if let Some(misfit) = self.fields.wanted[field].expected.misfit(&value) {
            self.fields.note_misfit(field, self.origin, self.row.line(), &value, misfit);
        }
    }

    #[inline]
    fn parsed(&self, field: usize) -> Value {
        if self.origin.is_only_text() { Value::read(self.row.text()) } else { self.row.value(field) }
    }

    #[inline]
    pub fn weight(&self, field: usize) -> u64 {
        small_whole_number(self.cell(field)).unwrap_or_else(|| self.any_weight(field))
    }

    fn any_weight(&self, field: usize) -> u64 {
        let value = self.parsed(field);
        let weight =
            if value.is_list() { value.items(Value::read).iter().map(weight_of).sum() } else { weight_of(&value) };
        match weight {
            Some(weight) if weight <= MAX_WEIGHT => weight,
            _ => {
                self.fields.note_unread_weight(field, self.origin, self.row.line(), &value);
                0
            }
        }
    }

    #[inline]
    pub fn may_have_items(&self, text: &[u8]) -> bool {
        text.first() == Some(&LIST_MARK) || self.row.may_have_items()
    }

    /// Each item of a list is a text of its own, so that it can be a key, and no phrase spans two.
    pub fn for_each_item(&self, text: &[u8], mut visit: impl FnMut(&[u8])) {
        if !self.may_have_items(text) {
            return visit(text);
        }
        if let Some(items) = items_in(text) {
            return items.iter().for_each(|item| visit(item.as_bytes()));
        }
        split_items(text).for_each(visit);
    }

    /// The groups that it is in by these fields: one, or with lists one for each choice of their items.
    pub fn groups(&self, fields: &[usize]) -> Vec<String> {
        let values = |&field: &usize| {
            let cell = self.cell(field);
            let items = items_in(cell).unwrap_or_else(|| vec![String::from_utf8_lossy(cell).into_owned()]);
            let values = items.iter().map(|item| item.trim_ascii().to_owned()).unique().collect_vec();
            if values.is_empty() { vec![String::new()] } else { values }
        };
        if let [field] = fields {
            return values(field);
        }
        fields.iter().map(values).multi_cartesian_product().map(|group| keys::joined(group.iter())).collect()
    }
}

/// The number that a cell of up to nine digits is.
#[inline]
fn small_whole_number(cell: &[u8]) -> Option<u64> {
    let push = |number: u64, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + u64::from(digit - b'0'));
    if cell.len() <= 9 { cell.iter().try_fold(0, push) } else { None }
}

/// A missing count is 0, as access logs write `-` for no bytes.
fn weight_of(value: &Value) -> Option<u64> {
    match value.number() {
        Some(number) => (number.fract() == 0.0 && (0.0..=MAX_WEIGHT as f64).contains(&number)).then_some(number as u64),
        None => value.why_no_number().is_none().then_some(0),
    }
}
