//! What an expression does with a field, and which values it cannot do that with.

use super::dates;
use super::value::Value;
use crate::support::number::{SHARE, Unit};

const CURRENCY_SIGNS: [char; 6] = ['$', '€', '£', '¥', '₹', '₩'];
const UNORDERED: &str = "such values are neither less nor more than what they are compared with";

/// What an expression does with a value.
#[derive(Clone, PartialEq)]
pub enum Usage {
    Any,
    /// It tests whether it equals a number.
    SameNumber,
    /// It orders it against another field, which may be a text too.
    Order,
    /// It orders it against a number.
    Bound,
    /// It does arithmetic on it.
    Number,
    /// It compares it with a quantity in this unit.
    Quantity(Unit),
    /// It orders it against this date, which is a text.
    Date(String),
    /// It matches it against a regular expression.
    Text,
}

/// How far a field's values must be numbers. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Eq, Ord)]
enum Need {
    #[default]
    Nothing,
    SameNumber,
    Order,
    Bound,
    Arithmetic,
}

/// What all the uses of one field need its values to be.
#[derive(Debug, Default)]
pub struct Expected {
    need: Need,
    pub units: Vec<Unit>,
    dates: Vec<String>,
}

/// A value that some use can do nothing with.
pub struct Misfit {
    /// The clause that says why.
    pub cause: &'static str,
    /// What becomes of such values.
    pub consequence: &'static str,
    /// It stands for an amount, as `$5` does and `timeout` does not, so the answer may lack its record.
    pub is_unread_amount: bool,
}

impl Expected {
    pub fn add(&mut self, usage: &Usage) {
        let need = match usage {
            Usage::SameNumber => Need::SameNumber,
            Usage::Order => Need::Order,
            Usage::Bound => Need::Bound,
            Usage::Number => Need::Arithmetic,
            Usage::Quantity(unit) if !self.units.iter().any(|known| known.converts_to(unit)) => {
                self.units.push(unit.clone());
                return;
            }
            Usage::Date(date) => {
                self.dates.push(date.clone());
                return;
            }
            _ => Need::Nothing,
        };
        self.need = self.need.max(need);
    }

    /// Whether the notation of the field's numbers matters.
    pub fn is_numeric(&self) -> bool {
        self.need > Need::Nothing || !self.units.is_empty()
    }

    /// Whether any value can be a misfit.
    pub fn is_checked(&self) -> bool {
        self.need >= Need::Order || !self.units.is_empty() || !self.dates.is_empty()
    }

    #[inline]
    pub fn misfit(&self, value: &Value) -> Option<Misfit> {
        let lacks_number = self.need >= Need::Order && !matches!(value, Value::Number(_));
        let is_checked = lacks_number || !self.units.is_empty() || !self.dates.is_empty();
        if is_checked { self.check(value) } else { None }
    }

    fn check(&self, value: &Value) -> Option<Misfit> {
        if value.is_list() && self.need == Need::Arithmetic {
            return Some(Misfit { cause: "which is a list", consequence: UNORDERED, is_unread_amount: true });
        }
        if value.is_list() {
            return value.items(Value::read).iter().find_map(|item| self.check(item));
        }
        let is_unlike = |date: &String| !dates::is_written_like(&value.to_string(), date);
        if !matches!(value, Value::Missing) && self.dates.iter().any(is_unlike) {
            return Some(Misfit {
                cause: "which is not written like the date that it is compared with",
                consequence: "texts are ordered by their bytes, so write the date as the input does, or select it with ~",
                is_unread_amount: true,
            });
        }
        let as_number = if self.need >= Need::Order { value.why_no_number() } else { None };
        let cause = as_number.or_else(|| self.units.iter().find_map(|unit| why_not_in(unit, value)))?;
        let text = value.to_string();
        // Names and dates are rightly ordered by their bytes, but `$900` would be more than `$1,200`.
        let needs_amount = self.need >= Need::Bound || !self.units.is_empty() || text.contains(CURRENCY_SIGNS);
        Some(Misfit {
            cause,
            consequence: UNORDERED,
            is_unread_amount: needs_amount && text.contains(char::is_numeric),
        })
    }
}

fn why_not_in(wanted: &Unit, value: &Value) -> Option<&'static str> {
    match value.quantity() {
        Some((_, unit)) if unit.converts_to(wanted) => None,
        Some(_) => Some("whose unit is of another kind than that of the quantity it is compared with"),
        None if value.number().is_none() => value.why_no_number(),
        None if wanted.base() == SHARE => None,
        None => Some("which has no unit, unlike the quantity it is compared with"),
    }
}
