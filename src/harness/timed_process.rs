//! A process whose one run gives a trial of one contender, or of several, as a suite of benchmarks does.
//!
//! A contender that shows its process lets the harness choose how that runs: for several contenders at once, on one
//! core with its rival, or under a profiler.

use std::rc::Rc;

use super::{Failure, Finished, Invocation, Session, Trial};

/// The clock by which a run's figures are wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    /// An ordinary run. It gives every figure, CPU time too.
    Wall,
    /// The run shares its core with another, so only its CPU time means anything.
    Cpu,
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
    fn invocation(&self, places: &[usize], clock: Clock) -> Result<Invocation, Failure>;

    /// A trial for each of the places, from a run of that invocation that has succeeded.
    fn trials(&self, places: &[usize], clock: Clock, finished: &Finished) -> Result<Vec<Trial>, Failure>;
}

impl dyn TimedProcess {
    pub fn prepare(&self) -> Result<(), Failure> {
        let Some((name, invocation)) = self.preparation() else { return Ok(()) };
        self.session().run(&name, &invocation).map(drop)
    }

    /// An ordinary run.
    pub fn run(&self, places: &[usize]) -> Result<Vec<Trial>, Failure> {
        self.prepare()?;
        let invocation = self.invocation(places, Clock::Wall)?;
        let finished = self.session().run(&self.name(places), &invocation)?;
        self.trials(places, Clock::Wall, &finished)
    }
}

/// One of the contenders that a process measures. Those that share the `Rc` run together.
#[derive(Clone)]
pub struct Member {
    pub process: Rc<dyn TimedProcess>,
    pub place: usize,
}
