//! The benchmarks of any framework, as the members of timed processes.

use std::cell::{Cell, OnceCell};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::benchmark::{Benchmark, Listing};
use super::iteration::Iteration;
use super::site::Site;
use crate::harness::{Failure, Finished, Invocation, Length, Member, Session, TimedProcess, Trial};
use crate::support::error::{Error, Result};

/// A suite's benchmarks, by their names.
#[derive(Default)]
pub struct Found {
    pub members: IndexMap<String, Member>,
    pub skipped: Vec<String>,
}

pub fn members<B: Benchmark>(site: Site) -> Result<Found> {
    let Listing { benchmarks, skipped, sources } = site.cached(|| B::find(&site))?;
    let names = distinct_names(&benchmarks);
    let site = Rc::new(site);
    let sources = Rc::new(sources);
    let groups =
        if B::IS_SLOW_TO_START { vec![benchmarks] } else { benchmarks.into_iter().map(|one| vec![one]).collect() };
    let mut members = Vec::new();
    for benchmarks in groups {
        let count = benchmarks.len();
        let has_cpu_time = vec![OnceCell::new(); count];
        let process = Rc::new(Process {
            site: site.clone(),
            sources: Cell::new(Some(sources.clone())),
            benchmarks,
            has_cpu_time,
        });
        members.extend((0..count).map(|place| Member { process: process.clone(), place }));
    }
    Ok(Found { members: names.into_iter().zip(members).collect(), skipped })
}

/// Benchmarks of one name are told apart by their programs, and then by their order.
fn distinct_names<B: Benchmark>(benchmarks: &[B]) -> Vec<String> {
    let programs = benchmarks.iter().map(|benchmark| (benchmark.name(), benchmark.program())).into_group_map();
    let mut names = indexmap::IndexSet::new();
    for benchmark in benchmarks {
        let mut name = benchmark.name();
        if let Some(program) = benchmark.program().filter(|_| !programs[&name].iter().all_equal()) {
            name = format!("{program}: {name}");
        }
        let mut number = 1;
        let mut numbered = name.clone();
        while !names.insert(numbered) {
            number += 1;
            numbered = format!("{name} #{number}");
        }
    }
    names.into_iter().collect()
}

struct Process<B> {
    site: Rc<Site>,
    /// The first run takes these.
    sources: Cell<Option<Rc<Vec<PathBuf>>>>,
    benchmarks: Vec<B>,
    /// Each benchmark's first run settles this, so that all its trials have the same figures.
    has_cpu_time: Vec<OnceCell<bool>>,
}

impl<B: Benchmark> Process<B> {
    fn chosen(&self, places: &[usize]) -> Vec<&B> {
        places.iter().map(|&place| &self.benchmarks[place]).collect()
    }

    /// A gate tells whose code a side runs by the files that are read during its first run. So this reads those that
    /// the run stands for.
    fn show_sources(&self) {
        let Some(sources) = self.sources.take() else { return };
        for source in sources.iter() {
            // A generated source may be gone by now.
            let _ = File::open(source).and_then(|mut file| file.read(&mut [0]));
        }
    }

    fn trial(&self, place: usize, iteration: Option<Iteration>, finished: &Finished) -> Result<Trial, Failure> {
        let Some(mut iteration) =
            iteration.filter(|iteration| iteration.seconds.is_finite() && iteration.seconds > 0.0)
        else {
            let name = self.benchmarks[place].name();
            return Err(Failure::Crashed(format!("{name} was skipped, or gave no time: leave it out with a filter")));
        };
        let has_cpu_time = *self.has_cpu_time[place].get_or_init(|| !iteration.is_cpu_doubtful);
        iteration.cpu_seconds = iteration.cpu_seconds.filter(|_| has_cpu_time);
        Ok(iteration.trial(finished))
    }
}

impl<B: Benchmark> TimedProcess for Process<B> {
    fn session(&self) -> &Session {
        &self.site.session
    }

    fn name(&self, places: &[usize]) -> String {
        match places {
            [only] => self.benchmarks[*only].name(),
            _ => self.site.framework.to_owned(),
        }
    }

    fn invocation(&self, places: &[usize]) -> Result<Invocation, Failure> {
        self.show_sources();
        B::invocation(&self.site, &self.chosen(places)).map_err(crashed)
    }

    fn trials(&self, places: &[usize], finished: &Finished) -> Result<Vec<Trial>, Failure> {
        let iterations = B::read(&self.site, &self.chosen(places), finished).map_err(crashed)?;
        places.iter().zip(iterations).map(|(&place, iteration)| self.trial(place, iteration, finished)).collect()
    }

    fn counted_run(&self, place: usize, length: Length) -> Result<Option<Invocation>, Failure> {
        self.benchmarks[place].counted_run(&self.site, length).map(Some).map_err(crashed)
    }

    fn iterations(&self, place: usize, length: Length) -> Result<u64, Failure> {
        self.benchmarks[place].count(&self.site, length).map_err(crashed)
    }
}

/// The usual conversion would take invalid output for a skip.
fn crashed(error: Error) -> Failure {
    Failure::Crashed(error.to_string())
}
