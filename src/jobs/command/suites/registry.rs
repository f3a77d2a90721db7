//! The way from a suite to its benchmarks, for each framework.

use super::process::{Found, members};
use super::site::{Place, Site};
use super::{criterion, go, google, pytest, vitest};
use crate::jobs::command::framework::Framework;
use crate::jobs::command::program::Method;
use crate::support::error::Result;

#[derive(Clone, Debug, PartialEq)]
pub struct Suite {
    pub framework: Framework,
    /// A regular expression for the benchmarks' names. An empty one takes them all.
    pub filter: String,
    /// The user's own command. Without one, the usual one is run.
    pub command: Vec<String>,
}

/// Builds the suite, and gives the benchmarks that match its filter by their names. There may be none.
pub fn benchmarks(suite: &Suite, place: Place<'_>, method: &Method) -> Result<Found> {
    let site = Site::new(suite.framework.name(), &suite.filter, &suite.command, place, method)?;
    let found = match suite.framework {
        Framework::Criterion => members::<criterion::Function>(site),
        Framework::Pytest => members::<pytest::Test>(site),
        Framework::Go => members::<go::Function>(site),
        Framework::GoogleBenchmark => members::<google::Instance>(site),
        Framework::Vitest => members::<vitest::Task>(site),
    };
    found.map_err(|error| error.reworded(|why| place.explain(why)))
}
