//! The ways to find the matches of one branch, on one thread.

mod count;
mod evaluator;
mod interval_join;
mod nfa;
mod store;
mod window_join;

use std::sync::Arc;

use super::Query;
use super::plan::Branch;
use crate::support::error::Result;
use crate::support::units::choice;

pub use evaluator::{Arrival, Evaluator, Limit, Tries};

choice! {
    #[derive(Default)]
    Engine { #[default] IntervalJoin = "interval-join", WindowJoin = "window-join", Nfa = "nfa", Count = "count" }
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
