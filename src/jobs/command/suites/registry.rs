//! The frameworks, and the way from a suite to its benchmarks.

use std::rc::Rc;

use indexmap::IndexMap;

use super::criterion;
use crate::harness::{Member, Session, Side};
use crate::jobs::command::framework::Framework;
use crate::jobs::command::program::Method;
use crate::support::error::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Suite {
    pub framework: Framework,
    /// A regular expression for the benchmarks' names. An empty one takes them all.
    pub filter: String,
    /// The user's own command. Without one, the usual one is run.
    pub command: Vec<String>,
}

/// Where a suite is built and run.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Side(&'a Side),
    /// The current folder.
    Here(&'a Rc<Session>),
}

/// Builds the suite, and gives the benchmarks that match its filter by their names. There may be none.
pub fn benchmarks(suite: &Suite, place: Place<'_>, method: &Method) -> Result<IndexMap<String, Member>> {
    match (suite.framework, place) {
        (Framework::Criterion, Place::Side(side)) => criterion::benchmarks(side, &suite.filter, method),
        (framework, _) => Err(Error::invalid(format!("{framework} cannot be run here"))),
    }
}
