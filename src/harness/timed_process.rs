//! A process whose one run gives a trial of one contender, or of several, as a suite of benchmarks does.
//!
//! A contender that shows its process lets the harness choose how that runs: for several contenders at once, on one
//! core with its rival, or under a profiler.

use std::rc::Rc;

use super::{Failure, Finished, Invocation, Session, Trial};

/// How long a profiled run of a benchmark goes on.
#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    /// Hardly more than start-up and set-up.
    Shortest,
    /// About this many. One takes `seconds_each` when it is not profiled.
    Long { iterations: u64, seconds_each: f64 },
}

impl Length {
    /// For a framework that can be told how many. Go treats a single iteration differently.
    pub fn iterations(self) -> u64 {
        if let Self::Long { iterations, .. } = self { iterations } else { 2 }
    }

    /// For a framework that can only be told how long. Native code is up to 100 times as slow under callgrind.
    pub fn seconds_under_callgrind(self) -> f64 {
        if let Self::Long { iterations, seconds_each } = self { 100.0 * seconds_each * iterations as f64 } else { 0.0 }
    }
}

/// `places` are those of some of its [`Member`]s. There is at least one.
pub trait TimedProcess {
    fn session(&self) -> &Session;

    /// What the run is called in an error.
    fn name(&self, places: &[usize]) -> String;

    /// What runs before each run, untimed, with its name.
    fn preparation(&self) -> Option<(String, Invocation)> {
        None
    }

    /// The run that measures these members, and as few others as it can.
    fn invocation(&self, places: &[usize]) -> Result<Invocation, Failure>;

    /// A trial for each of the places, from a run of that invocation that has succeeded.
    fn trials(&self, places: &[usize], finished: &Finished) -> Result<Vec<Trial>, Failure>;

    /// A run of one member for a profiler, whose iterations can be counted. A process that does the same work in every
    /// run needs none.
    fn counted_run(&self, _place: usize, _length: Length) -> Result<Option<Invocation>, Failure> {
        Ok(None)
    }

    /// How many iterations that run has made. A number that is the same at every length may be left out.
    fn iterations(&self, _place: usize, length: Length) -> Result<u64, Failure> {
        Ok(length.iterations())
    }
}

impl dyn TimedProcess {
    pub fn prepare(&self) -> Result<(), Failure> {
        let Some((name, invocation)) = self.preparation() else { return Ok(()) };
        self.session().run(&name, &invocation).map(drop)
    }

    /// An ordinary run.
    pub fn run(&self, places: &[usize]) -> Result<Vec<Trial>, Failure> {
        self.prepare()?;
        let invocation = self.invocation(places)?;
        let finished = self.session().run(&self.name(places), &invocation)?;
        self.trials(places, &finished)
    }
}

/// One of the contenders that a process measures. Those that share the `Rc` run together.
#[derive(Clone)]
pub struct Member {
    pub process: Rc<dyn TimedProcess>,
    pub place: usize,
}
