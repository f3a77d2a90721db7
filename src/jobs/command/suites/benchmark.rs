//! What each framework implements.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::iteration::Iteration;
use super::site::Site;
use crate::harness::{Finished, Invocation, Length};
use crate::support::error::Result;

/// One benchmark of a framework, with all that it takes to run it.
pub trait Benchmark: Serialize + DeserializeOwned + 'static {
    /// One process then runs several benchmarks. Otherwise each has its own.
    const IS_SLOW_TO_START: bool = false;

    /// Builds the suite, and finds the benchmarks that match the filter. One that fails is an error.
    fn find(site: &Site) -> Result<Listing<Self>>;

    fn name(&self) -> String;

    /// The program that holds it, if another program may have a benchmark of the same name.
    fn program(&self) -> Option<&str> {
        None
    }

    /// A short run of the chosen benchmarks.
    fn invocation(site: &Site, chosen: &[&Self]) -> Result<Invocation>;

    /// A run of this one alone, for a profiler. It makes [`Length::iterations`], unless [`Self::count`] says otherwise.
    fn counted_run(&self, site: &Site, length: Length) -> Result<Invocation>;

    /// How many iterations the profile of that run holds.
    fn count(&self, _site: &Site, length: Length) -> Result<u64> {
        Ok(length.iterations())
    }

    /// What a short run has measured for each of them, in their order.
    fn read(site: &Site, chosen: &[&Self], finished: &Finished) -> Result<Vec<Option<Iteration>>>;
}

#[derive(Serialize, Deserialize)]
pub struct Listing<B> {
    pub benchmarks: Vec<B>,
    /// The names of those that skipped themselves, as they may for lack of a file that only the checkout has.
    pub skipped: Vec<String>,
    /// The code that they run, where a run does not open it: it is compiled to a place outside the tree.
    pub sources: Vec<PathBuf>,
}
