//! Terms and conditions whose names have been resolved. As in SQL, a condition on a missing value is unknown.
//!
//! A test holds for a list if it holds for any item.

use std::borrow::Cow;
use std::cmp::Ordering;

use regex::Regex;

use super::aggregates::{Accumulator, Function};
use super::value::Value;
use crate::support::time::SECOND;
use crate::support::units::choice;

pub const EARTH_RADIUS_KM: f64 = 6371.0;

choice! {
    Arithmetic { Add = "+", Subtract = "-", Multiply = "*", Divide = "/" }
}

choice! {
    Comparison { Less = "<", AtMost = "<=", Equal = "=", Unequal = "<>", AtLeast = ">=", Greater = ">" }
}

/// A column of one of the events that an expression is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub slot: usize,
    pub column: usize,
    pub part: Part,
}

/// What a field takes of its slot. Only a closure has more than its own event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// In a closure, this is the event `i`.
    Own,
    /// The event this many before `i`.
    Before(usize),
    /// Counted from 1.
    Nth(usize),
    /// The event this many before the last.
    FromEnd(usize),
    /// The number of events, whatever the column.
    Length,
    /// Over all events, or over those up to this many before `i`.
    Aggregate(Function, Option<usize>),
}

impl Field {
    pub fn new(slot: usize, column: usize) -> Self {
        Self { slot, column, part: Part::Own }
    }
}

/// Gives the value of a field, which is mostly borrowed from an event.
pub trait Read<'a> {
    fn read(&self, field: Field) -> Cow<'a, Value>;
}

impl<'a, F: Fn(Field) -> V, V: Into<Cow<'a, Value>>> Read<'a> for F {
    #[inline(always)]
    fn read(&self, field: Field) -> Cow<'a, Value> {
        self(field).into()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Literal(Value),
    Field(Field),
    Arithmetic(Arithmetic, Box<[Term; 2]>),
    /// A sum or difference that involves a time. It is rounded to microseconds, because the difference of two times as
    /// floats is rarely exactly 0.1.
    Seconds(Box<Term>),
    /// The latitude and longitude of one place, and then of the other.
    Distance(Box<[Field; 4]>),
    Aggregate(Function, Vec<Field>),
}

/// A regular expression that equals another if it is spelled the same.
#[derive(Clone, Debug)]
pub struct RegexLiteral(pub Regex);

impl PartialEq for RegexLiteral {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Compare(Comparison, [Term; 2]),
    /// Equality in which a code such as `09` stands for its number.
    SameNumber([Term; 2]),
    /// One side was written with a unit. Quantities are equal by value, and `80%` is 0.8.
    Quantities(Comparison, [Term; 2]),
    /// The pattern is found anywhere in the value.
    Matches(Term, RegexLiteral),
    IsMissing(Term),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Term {
    #[inline]
    pub fn value<'a>(&'a self, read: &impl Read<'a>) -> Cow<'a, Value> {
        match self {
            Self::Literal(value) => Cow::Borrowed(value),
            Self::Field(field) => read.read(*field),
            _ => Cow::Owned(self.number(read).map_or(Value::Missing, Value::of)),
        }
    }

    fn number<'a>(&'a self, read: &impl Read<'a>) -> Option<f64> {
        let number = match self {
            Self::Literal(_) | Self::Field(_) => self.value(read).number()?,
            Self::Arithmetic(operator, terms) => {
                let a = terms[0].number(read)?;
                let b = terms[1].number(read)?;
                match operator {
                    Arithmetic::Add => a + b,
                    Arithmetic::Subtract => a - b,
                    Arithmetic::Multiply => a * b,
                    Arithmetic::Divide => a / b,
                }
            }
            Self::Seconds(term) => (term.number(read)? * SECOND as f64).round() / SECOND as f64,
            Self::Aggregate(function, fields) => {
                fields.iter().fold(Accumulator::default(), |sum, field| sum.with(&read.read(*field))).of(*function)?
            }
            Self::Distance(fields) => {
                let [Some(lat), Some(lon), Some(to_lat), Some(to_lon)] = fields.map(|field| read.read(field).number())
                else {
                    return None;
                };
                let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
                let share = haversine(to_lat - lat)
                    + lat.to_radians().cos() * to_lat.to_radians().cos() * haversine(to_lon - lon);
                2.0 * EARTH_RADIUS_KM * share.min(1.0).sqrt().asin()
            }
        };
        number.is_finite().then_some(number)
    }

    pub fn each_field(&mut self, visit: &mut dyn FnMut(&mut Field)) {
        match self {
            Self::Literal(_) => {}
            Self::Field(field) => visit(field),
            Self::Arithmetic(_, terms) => terms.iter_mut().for_each(|term| term.each_field(visit)),
            Self::Seconds(term) => term.each_field(visit),
            Self::Distance(fields) => fields.iter_mut().for_each(visit),
            Self::Aggregate(_, fields) => fields.iter_mut().for_each(visit),
        }
    }
}

impl Condition {
    #[inline]
    pub fn holds<'a>(&'a self, read: &impl Read<'a>) -> bool {
        match self {
            // A fast path: nearly every filter is a threshold, and filters run on every event.
            Self::Compare(comparison, [Term::Field(field), Term::Literal(literal)]) => {
                comparison.of(&read.read(*field), literal) == Some(true)
            }
            Self::Quantities(comparison, [Term::Field(field), Term::Literal(literal)]) => {
                comparison.of_quantities(&read.read(*field), literal) == Some(true)
            }
            _ => self.truth(read) == Some(true),
        }
    }

    /// `None` if it is unknown.
    pub fn truth<'a>(&'a self, read: &impl Read<'a>) -> Option<bool> {
        let combine = |parts: &'a [Self], decisive: bool| {
            let mut truth = Some(!decisive);
            for part in parts {
                match part.truth(read) {
                    Some(found) if found == decisive => return Some(decisive),
                    Some(_) => {}
                    None => truth = None,
                }
            }
            truth
        };
        match self {
            Self::Compare(comparison, [a, b]) => match [a.value(read), b.value(read)] {
                // Two fields are compared whole, as a hash index does.
                [a, b] if (a.is_list() || b.is_list()) && self.as_equality().is_some() => Some(a == b),
                [a, b] => comparison.of(&a, &b),
            },
            Self::Quantities(comparison, [a, b]) => comparison.of_quantities(&a.value(read), &b.value(read)),
            Self::SameNumber([a, b]) => is_same_number(&a.value(read), &b.value(read)),
            Self::Matches(term, RegexLiteral(regex)) => match &*term.value(read) {
                Value::Missing => None,
                Value::Text(text) => Some(regex.is_match(text)),
                list @ Value::List(_) => {
                    Some(list.items(Value::text).iter().any(|item| regex.is_match(&item.to_string())))
                }
                number => Some(regex.is_match(&number.to_string())),
            },
            Self::IsMissing(term) => Some(*term.value(read) == Value::Missing),
            Self::Not(inner) => inner.truth(read).map(|truth| !truth),
            Self::All(parts) => combine(parts, false),
            Self::Any(parts) => combine(parts, true),
        }
    }

    pub fn each_field(&mut self, visit: &mut dyn FnMut(&mut Field)) {
        match self {
            Self::Compare(_, terms) | Self::Quantities(_, terms) | Self::SameNumber(terms) => {
                terms.iter_mut().for_each(|term| term.each_field(visit))
            }
            Self::Matches(term, _) | Self::IsMissing(term) => term.each_field(visit),
            Self::Not(inner) => inner.each_field(visit),
            Self::All(parts) | Self::Any(parts) => parts.iter_mut().for_each(|part| part.each_field(visit)),
        }
    }

    /// The two fields, if this condition is a plain equality between them.
    pub fn as_equality(&self) -> Option<[Field; 2]> {
        match self {
            Self::Compare(Comparison::Equal, [Term::Field(a), Term::Field(b)]) => Some([*a, *b]),
            _ => None,
        }
    }
}

#[cold]
fn for_any_items(a: &Value, b: &Value, test: &dyn Fn(&Value, &Value) -> Option<bool>) -> Option<bool> {
    let others = b.items(Value::read);
    Some(a.items(Value::read).iter().any(|item| others.iter().any(|other| test(item, other) == Some(true))))
}

#[inline]
fn is_same_number(a: &Value, b: &Value) -> Option<bool> {
    match (a, b) {
        (Value::Missing, _) | (_, Value::Missing) => None,
        (Value::List(_), _) | (_, Value::List(_)) => for_any_items(a, b, &is_same_number),
        _ => Some(a.order(b).is_some_and(Ordering::is_eq)),
    }
}

impl Comparison {
    /// A list is unequal to a value only if no item equals it.
    #[cold]
    fn of_lists(self, a: &Value, b: &Value, of: fn(Self, &Value, &Value) -> Option<bool>) -> Option<bool> {
        if self == Self::Unequal {
            return Self::Equal.of_lists(a, b, of).map(|is_equal| !is_equal);
        }
        for_any_items(a, b, &|a, b| of(self, a, b))
    }

    #[inline]
    fn of(self, a: &Value, b: &Value) -> Option<bool> {
        let order = match (a, b) {
            (Value::Number(a), Value::Number(b)) => a.partial_cmp(b)?,
            (Value::Missing, _) | (_, Value::Missing) => return None,
            (Value::List(_), _) | (_, Value::List(_)) => return self.of_lists(a, b, Self::of),
            // Equality is exact here, so that it agrees with a lookup in a hash index.
            _ if matches!(self, Self::Equal | Self::Unequal) => return Some((a == b) == (self == Self::Equal)),
            _ => a.order(b)?,
        };
        Some(self.accepts(order))
    }

    #[inline]
    fn of_quantities(self, a: &Value, b: &Value) -> Option<bool> {
        let order = match (a, b) {
            (Value::Number(a), Value::Number(b)) => a.partial_cmp(b)?,
            (Value::Text(_), Value::Text(_)) => a.order(b)?,
            (Value::List(_), _) | (_, Value::List(_)) => return self.of_lists(a, b, Self::of_quantities),
            _ => a.share()?.partial_cmp(&b.share()?)?,
        };
        Some(self.accepts(order))
    }

    #[inline]
    fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::AtLeast => order.is_ge(),
            Self::Greater => order.is_gt(),
        }
    }
}
