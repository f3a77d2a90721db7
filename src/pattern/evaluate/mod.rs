//! The ways to find the matches of one branch, on one thread.

mod count;
mod interval_join;
mod nfa;
mod store;
mod window_join;

use std::sync::Arc;

use super::Query;
use super::event::{Event, Match};
use super::expression::Slots;
use super::plan::Branch;
use crate::error::{Error, Result};
use crate::time::Time;
use crate::units::choice;

choice! {
    #[derive(Default)]
    Engine { #[default] IntervalJoin = "interval-join", WindowJoin = "window-join", Nfa = "nfa", Count = "count" }
}

pub struct Arrival<'a> {
    pub event: &'a Arc<Event>,
    /// Those of its slots that this evaluator is to see it in.
    pub slots: Slots,
    /// A branch with no partition shows every event to all threads, and this tells which of them answers for it.
    pub is_mine: bool,
}

pub trait Evaluator: Send {
    /// Events come in order, each after an `advance` to its time.
    fn take(&mut self, arrival: Arrival<'_>, found: &mut Vec<Match>) -> Result<()>;

    /// No event is earlier than `time` from now on. Returns the time before which all matches have been given.
    fn advance(&mut self, time: Time, found: &mut Vec<Match>) -> Result<Time>;

    /// Its events and partial matches.
    fn held(&self) -> usize;
}

/// The most partial matches that an evaluator holds, or tries for one event.
#[derive(Clone, Copy)]
pub struct Limit(pub usize);

impl Limit {
    pub fn check(self, partial_matches: usize) -> Result<()> {
        match partial_matches <= self.0 {
            true => Ok(()),
            false => Err(Error::invalid(format!(
                "the pattern has over {} partial matches: filter its events, tie them with an equality such as \
                 a.id = b.id, shorten WITHIN, or raise --max-partial",
                self.0
            ))),
        }
    }
}

impl Engine {
    pub fn about(self) -> &'static str {
        match self {
            Self::IntervalJoin => "joins each event that can end a match with the stored events around it",
            Self::WindowJoin => "joins whole sliding windows, and gives each match in only one of them",
            Self::Nfa => "an automaton that keeps every partial match",
            Self::Count => "for one iteration: gives one match for each event that ends any",
        }
    }

    pub fn evaluator(self, query: &Query, branch: &Arc<Branch>, limit: Limit) -> Result<Box<dyn Evaluator>> {
        Ok(match self {
            Self::IntervalJoin => Box::new(interval_join::IntervalJoin::new(branch.clone(), limit)),
            Self::WindowJoin => Box::new(window_join::WindowJoin::new(branch.clone(), limit)),
            Self::Nfa => Box::new(nfa::Nfa::new(branch.clone(), limit)),
            Self::Count => Box::new(count::Count::new(query, branch.clone())?),
        })
    }
}
