//! The kinds of contender. Each works for every job that reads lines and gives rows.

use super::batch::{self, BatchJob};
use super::paced::{self, PacedJob};
use crate::harness::{Command, Contender, DEFAULT_TIMEOUT, Failure, Load, Runner, Trial};
use crate::support::error::Result;
use crate::support::time::Micros;

#[derive(Clone)]
pub enum Driver {
    /// The job's own engine, called in this process.
    InProcess,
    /// It has a process to itself. Only such a contender can be a side of a gate.
    Apart { runner: Runner, timeout: Micros },
}

impl Driver {
    /// Without a command, the job's own engine runs. With `whole_process`, it does so in a new run of this program.
    pub fn new(command: Option<&Command>, whole_process: bool) -> Result<Self> {
        if command.is_none() && !whole_process {
            return Ok(Self::InProcess);
        }
        Ok(Self::Apart { runner: Runner::of(command.cloned())?, timeout: DEFAULT_TIMEOUT })
    }

    /// A contender that reads the whole input at its own pace.
    pub fn batch(self, job: impl BatchJob + 'static) -> Result<Box<dyn Contender>> {
        if !matches!(self, Self::InProcess) {
            // A file that cannot be written is then an error of the run, and no crash of a contender.
            job.input()?;
        }
        Ok(Box::new(Batch { driver: self, job }))
    }

    /// A contender that is given its lines by the clock.
    pub fn paced(self, job: impl PacedJob + 'static) -> Box<dyn Contender> {
        Box::new(Paced { driver: self, job })
    }
}

/// The two sides of a gate, the base first.
pub struct Drivers([Driver; 2]);

impl Drivers {
    pub fn of_sides(sides: &[Runner; 2], timeout: Micros) -> Self {
        Self(sides.clone().map(|runner| Driver::Apart { runner, timeout }))
    }

    pub fn has_a_command(&self) -> bool {
        self.0.iter().any(|side| matches!(side, Driver::Apart { runner: Runner::Command(_), .. }))
    }

    pub fn batch(&self, job: &(impl BatchJob + Clone + 'static)) -> Result<[Box<dyn Contender>; 2]> {
        let [base, head] = self.0.clone();
        Ok([base.batch(job.clone())?, head.batch(job.clone())?])
    }

    pub fn paced(&self, job: &(impl PacedJob + Clone + 'static)) -> [Box<dyn Contender>; 2] {
        self.0.clone().map(|driver| driver.paced(job.clone()))
    }
}

struct Batch<J> {
    driver: Driver,
    job: J,
}

impl<J: BatchJob> Contender for Batch<J> {
    fn trial(&self) -> Result<Trial, Failure> {
        match &self.driver {
            Driver::InProcess => self.job.run_engine(),
            Driver::Apart { runner: Runner::Wordstorm(program), timeout } => {
                batch::run_build(&self.job, program, *timeout)
            }
            Driver::Apart { runner: Runner::Command(command), timeout } => {
                batch::run_command(&self.job, command, *timeout)
            }
        }
    }
}

struct Paced<J> {
    driver: Driver,
    job: J,
}

impl<J: PacedJob> Contender for Paced<J> {
    fn paced(&self, load: &Load) -> Result<Trial, Failure> {
        match &self.driver {
            Driver::InProcess => paced::run_engine(&self.job, load),
            Driver::Apart { runner: Runner::Wordstorm(program), .. } => paced::run_build(&self.job, program, load),
            Driver::Apart { runner: Runner::Command(command), .. } => paced::run_command(&self.job, command, load),
        }
    }
}
