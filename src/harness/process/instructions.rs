//! Counts the instructions that a command runs: with the CPU's counters if there are any, or else under valgrind.

use super::invocation::Invocation;
use super::launcher::{Launcher, end_of};
use crate::harness::Failure;
use crate::support::error::{Context, Error, Result};
use crate::support::time::Micros;

/// A program takes up to about this many times as long under valgrind.
const VALGRIND_SLOWDOWN: i64 = 50;
const PROBE_TIMEOUT: Micros = Micros::seconds(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Instructions {
    Hardware,
    Valgrind,
}

impl Instructions {
    /// The best way that this machine has.
    pub fn detect() -> Result<Self> {
        let (launcher, folder) = (Launcher::start()?, tempfile::tempdir().context("a temporary folder")?);
        let try_out = |program: &str| {
            let invocation = Invocation::new(vec![program.into(), "--version".into()], PROBE_TIMEOUT, folder.path());
            launcher.run(&Invocation { uses_counters: true, ..invocation }).map(|finished| finished.usage)
        };
        // A virtual machine may offer a counter that never counts, so it is tried.
        if try_out("true")?.instructions.is_some() {
            Ok(Self::Hardware)
        } else if try_out("valgrind")?.fault.is_none() {
            Ok(Self::Valgrind)
        } else {
            Err(Error::invalid("--instructions needs valgrind on this machine, which has no hardware counters"))
        }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Hardware { "the CPU's counters" } else { "valgrind" }
    }

    /// Runs the command once, only to count. Its children's instructions are included.
    pub fn count(self, launcher: &Launcher, invocation: &Invocation, name: &str) -> Result<u64, Failure> {
        if self == Self::Hardware {
            let finished = launcher.run(&Invocation { uses_counters: true, ..invocation.clone() })?.succeeded(name)?;
            let partly = "ran in part on cores that do not count instructions: keep it on the others with taskset";
            return finished.usage.instructions.ok_or_else(|| Failure::Crashed(format!("{name} {partly}")));
        }
        let counts = tempfile::tempdir().context("a temporary folder")?;
        let flags = "valgrind --quiet --tool=cachegrind --cache-sim=no --trace-children=yes --vgdb=no".split(' ');
        let mut arguments: Vec<_> = flags.map(str::to_owned).collect();
        arguments.push(format!("--cachegrind-out-file={}/%p", counts.path().display()));
        arguments.extend_from_slice(&invocation.arguments);
        let timeout = Micros(invocation.timeout.0.saturating_mul(VALGRIND_SLOWDOWN));
        launcher.run(&Invocation { arguments, timeout, ..invocation.clone() })?.succeeded(name)?;

        let total_of = |text: String| text.lines().rev().find_map(|line| line.strip_prefix("summary: ")?.parse().ok());
        let files = std::fs::read_dir(counts.path()).context(counts.path().display())?.flatten();
        let totals = files.filter_map(|file| total_of(end_of(&file.path())));
        totals.reduce(u64::saturating_add).ok_or_else(|| Failure::Crashed(format!("valgrind gave no count for {name}")))
    }
}
