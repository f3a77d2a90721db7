//! Counts the instructions that a command runs: with the CPU's counters if there are any, or else under valgrind.

use super::finished::Finished;
use super::invocation::Invocation;
use super::launcher::Launcher;
use super::valgrind;
use crate::harness::Failure;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::os::is_linux;
use crate::support::time::Micros;
use crate::support::units::require;

const PROBE_TIMEOUT: Micros = Micros::seconds(60);
/// Runs a program at the same addresses each time. Under valgrind they are the same anyway.
const AT_FIXED_ADDRESSES: [&str; 2] = ["setarch", "--addr-no-randomize"];

#[derive(Clone, Copy, PartialEq)]
pub enum Instructions {
    /// A container may forbid fixed addresses.
    Hardware {
        can_fix_addresses: bool,
    },
    Valgrind,
}

impl Instructions {
    /// The best way that this machine has.
    pub fn detect() -> Result<Self> {
        require(is_linux(), "--instructions needs Linux")?;
        let folder = files::temporary_folder()?;
        let launcher = Launcher::start()?;
        let try_out = |arguments: &[&str]| {
            let arguments = arguments.iter().map(|&argument| argument.to_owned()).collect();
            let invocation = Invocation::new(arguments, PROBE_TIMEOUT, folder.path());
            launcher.run(&Invocation { uses_counters: true, ..invocation }).map(|finished| finished.usage)
        };
        // A virtual machine may offer a counter that never counts, so it is tried.
        if try_out(&["true", "--version"])?.instructions.is_some() {
            let can_fix_addresses = try_out(&[&AT_FIXED_ADDRESSES[..], &["true"]].concat())?.fault.is_none();
            Ok(Self::Hardware { can_fix_addresses })
        } else if try_out(&["valgrind", "--version"])?.fault.is_none() {
            Ok(Self::Valgrind)
        } else {
            Err(Error::invalid("--instructions needs valgrind on this machine, which has no hardware counters"))
        }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Valgrind { "valgrind" } else { "the CPU's counters" }
    }

    /// Runs the command once, only to count. Its children's instructions are included. Those of a server that was running
    /// already cannot be, so it is a failure if one does any work.
    pub fn count(self, launcher: &Launcher, invocation: &Invocation, name: &str) -> Result<u64, Failure> {
        let mut invocation = Invocation { skips_samples: true, ..invocation.clone() }.with_fixed_seeds(0);
        let (finished, count) = match self {
            Self::Valgrind => valgrind::count(launcher, &invocation, name)?,
            Self::Hardware { can_fix_addresses } => {
                if can_fix_addresses {
                    invocation.arguments.splice(0..0, AT_FIXED_ADDRESSES.map(str::to_owned));
                }
                count_in_hardware(launcher, invocation, name)?
            }
        };
        if finished.usage.has_busy_background {
            return Err(Failure::Crashed(format!(
                "--instructions cannot count the server that --setup, --prepare or an earlier run left running, and it \
                 worked during {name}: start and stop the server inside the command, or leave out --instructions"
            )));
        }
        Ok(count)
    }
}

fn count_in_hardware(launcher: &Launcher, invocation: Invocation, name: &str) -> Result<(Finished, u64), Failure> {
    let finished = launcher.run(&Invocation { uses_counters: true, ..invocation })?.succeeded(name)?;
    let partly = "ran in part on cores that do not count instructions: keep it on the others with taskset";
    let count = finished.usage.instructions.ok_or_else(|| Failure::Crashed(format!("{name} {partly}")))?;
    Ok((finished, count))
}
