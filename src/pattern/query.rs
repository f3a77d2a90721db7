//! A pattern with its names resolved. Each event that it speaks of has a slot: `V v[3]` has three.

use super::Source;
use super::expression::{Condition, Slots, Term};
use crate::input::WHOLE_RECORD;
use crate::time::Span;

#[derive(Debug)]
pub struct Slot {
    pub variable: String,
    /// From 1, in an iteration.
    pub index: Option<usize>,
    pub kind: usize,
    pub is_negated: bool,
}

#[derive(Debug)]
pub enum Shape {
    Event(usize),
    /// Only between two other parts of a `Seq`.
    Not(usize),
    Seq(Vec<Shape>),
    And(Vec<Shape>),
    Or(Vec<Shape>),
}

/// That the query reads a column of one type of event, and where it first says so.
#[derive(Debug)]
pub struct Use {
    pub column: usize,
    /// It computes with the column, or orders it against anything but a quoted text.
    pub is_numeric: bool,
    pub at: usize,
}

#[derive(Debug)]
pub struct Kind {
    pub name: String,
    pub at: usize,
    pub uses: Vec<Use>,
}

#[derive(Debug)]
pub struct Conjunct {
    pub condition: Condition,
    pub slots: Slots,
}

#[derive(Debug)]
pub struct Query {
    pub source: Source,
    pub kinds: Vec<Kind>,
    pub columns: Vec<String>,
    pub slots: Vec<Slot>,
    pub shape: Shape,
    pub conjuncts: Vec<Conjunct>,
    pub window: Span,
    pub returns: Vec<(String, Term)>,
}

impl Slot {
    pub fn name(&self) -> String {
        self.index.map_or(self.variable.clone(), |index| format!("{}[{index}]", self.variable))
    }
}

impl Query {
    pub fn is_whole_event(&self, term: &Term) -> bool {
        matches!(term, Term::Field(field) if self.columns[field.column] == WHOLE_RECORD)
    }

    /// The conjuncts that speak of this slot alone, or of none.
    pub fn filters(&self, slot: usize) -> impl Iterator<Item = &Condition> {
        self.conjuncts
            .iter()
            .filter(move |conjunct| conjunct.slots & !(1 << slot) == 0)
            .map(|conjunct| &conjunct.condition)
    }
}
