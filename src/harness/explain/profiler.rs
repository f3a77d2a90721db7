//! Runs one side under a profiler, and gives the profile of a fixed amount of its work.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use super::explanation::CostUnit;
use super::profile::Profile;
use super::project::Project;
use super::{callgrind, interpreters};
use crate::harness::process::valgrind;
use crate::harness::{Failure, Invocation, Length, Member};
use crate::support::child::can_be_run;
use crate::support::error::Result;
use crate::support::files;
use crate::support::time::Micros;
use crate::support::units::require;

const NO_VALGRIND: &str = "--explain needs valgrind for native code, and it is not on PATH: install it";
/// cProfile makes a program of many small calls up to about this many times as slow.
const HOOKS_SLOWDOWN: i64 = 30;
const ELF_MAGIC: &[u8; 4] = b"\x7fELF";

#[derive(Clone, Copy, PartialEq)]
pub enum Profiler {
    /// cProfile and V8's profiler, for whichever of Python and Node the run starts.
    Interpreters,
    Callgrind,
}

/// Refuses `--explain` before anything is built, for code that is known to be native.
pub fn require_native_profiler() -> Result<()> {
    require(can_be_run("valgrind"), format_args!("{NO_VALGRIND}, or leave out --explain"))
}

/// Whether a command's program is a path at which the checkout has native code that is no interpreter.
pub fn is_native(program: &str) -> bool {
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    let may_interpret = program.starts_with('/') || name.starts_with("python") || name.starts_with("node");
    let mut magic = [0; 4];
    let mut read_magic = || std::fs::File::open(program)?.read_exact(&mut magic);
    program.contains('/')
        && !may_interpret
        && Path::new(program).is_file()
        && read_magic().is_ok()
        && magic == *ELF_MAGIC
}

impl Profiler {
    pub fn unit(self) -> CostUnit {
        if self == Self::Callgrind { CostUnit::Instructions } else { CostUnit::Seconds }
    }

    /// The numbers of pairs after which the profiles are compared. Counts repeat almost exactly, and times do not.
    pub fn looks(self) -> &'static [usize] {
        if self == Self::Callgrind { &[2, 6, 12] } else { &[6, 12, 24, 48] }
    }

    /// The long run of a benchmark whose iteration takes `seconds` with no profiler.
    pub fn length(self, seconds: f64) -> Length {
        let work = if self == Self::Callgrind { 0.02 } else { 0.3 };
        Length::Long { iterations: (work / seconds).clamp(4.0, 1e6) as u64, seconds_each: seconds }
    }
}

/// One side of a contender.
pub struct Subject {
    pub member: Member,
    pub project: Project,
    /// A time is to be explained, of which the kernel's work is a part.
    pub weighs_system_calls: bool,
}

/// What one side's profiled work gave.
pub struct Recording {
    pub profile: Profile,
    pub profilers: BTreeSet<String>,
    pub cpu_seconds: f64,
    pub is_per_iteration: bool,
}

impl Recording {
    pub fn has_own_code(&self) -> bool {
        self.profile.costs.keys().any(|function| function.is_own)
    }

    /// Whether an interpreter's profile leaves out most of the run, as that of a script that starts a native program does.
    pub fn misses_most(&self) -> bool {
        !self.is_per_iteration && self.profile.total() < self.cpu_seconds / 4.0
    }
}

impl Subject {
    /// A benchmark runs for a set time, so its profile is that of one iteration. It is taken from the difference between
    /// a `long` run and the shortest, in which start-up and set-up cancel.
    pub fn record(&self, profiler: Profiler, long: Length) -> Result<Recording, Failure> {
        let Member { process, place } = &self.member;
        let Some(shortest) = process.counted_run(*place, Length::Shortest)? else {
            return self.run(profiler, process.invocation(&[*place])?);
        };
        let overhead = self.run(profiler, shortest)?;
        let few = process.iterations(*place, Length::Shortest)?;
        if overhead.profile.costs.is_empty() {
            return Ok(overhead);
        }
        let invocation = process.counted_run(*place, long)?.ok_or_else(uncounted)?;
        let whole = self.run(profiler, invocation)?;
        let many = process.iterations(*place, long)?;
        if many <= few {
            return Err(uncounted());
        }
        let weight = 1.0 / (many - few) as f64;
        let mut profile = Profile::default();
        profile.add(&whole.profile, weight);
        profile.add(&overhead.profile, -weight);
        Ok(Recording { profile, is_per_iteration: true, ..whole })
    }

    fn run(&self, profiler: Profiler, invocation: Invocation) -> Result<Recording, Failure> {
        let Member { process, place } = &self.member;
        let name = process.name(&[*place]);
        let folder = files::temporary_folder()?;
        let invocation = Invocation { skips_samples: true, ..invocation }.with_fixed_seeds(0);
        let (profile, profilers, finished) = match profiler {
            Profiler::Interpreters => {
                let timeout = Micros(invocation.timeout.0.saturating_mul(HOOKS_SLOWDOWN));
                let hooked = interpreters::hooked(Invocation { timeout, ..invocation }, folder.path())?;
                process.prepare()?;
                let finished = process.session().run(&name, &hooked)?;
                let (profile, profilers) = interpreters::read(folder.path(), &self.project)?;
                (profile, profilers, finished)
            }
            Profiler::Callgrind => {
                require(can_be_run("valgrind"), NO_VALGRIND)?;
                process.prepare()?;
                let (finished, dumps) =
                    valgrind::profile(&process.session().launcher, &invocation, &name, folder.path())?;
                (
                    callgrind::read(&dumps, &self.project, self.weighs_system_calls),
                    vec!["callgrind".to_owned()],
                    finished,
                )
            }
        };
        let profilers = profilers.into_iter().collect();
        Ok(Recording { profile, profilers, cpu_seconds: finished.usage.cpu_seconds, is_per_iteration: false })
    }
}

fn uncounted() -> Failure {
    Failure::Skipped("the benchmark sets its own number of iterations, so they cannot be told from its start-up".into())
}
