//! Opens a result file as the workload that it was measured on.

use std::path::Path;

use super::console;
use crate::harness::{self, Experiment, Results, Workload};
use crate::jobs;
use crate::support::error::{Error, Result};
use crate::support::machine::Machine;
use crate::support::units::require;

/// Also says what has changed since it was measured.
pub fn open(path: &Path, allow_commands: bool) -> Result<(Workload, Experiment)> {
    let stored = Results::read(path)?;
    let name = path.display();
    let reaches_outside =
        ["command", "suite", "url", "reference", "setup"].iter().any(|key| stored.workload.contains_key(*key));
    require(
        allow_commands || !reaches_outside,
        format_args!("{name} names commands to run or a URL to load: read them, then add --allow-commands"),
    )?;
    let now = Results::new(Default::default(), &stored.metrics);
    if stored.version != now.version || stored.commit != now.commit {
        let commit = stored.commit.as_deref().unwrap_or("unknown");
        console::say(&format!("{name} is from another build: version {}, commit {commit}", stored.version));
    }
    let Machine { cpu, cores, .. } = &stored.machine;
    if *cpu != now.machine.cpu || *cores != now.machine.cores {
        console::say(&format!("{name} is from another machine: {cpu}, {cores} cores"));
    }
    let workload = jobs::named(stored.workload.get("job"))?.workload().with_keys(stored.workload);
    let workload = workload.map_err(|fault| Error::invalid(format!("{name}: its workload: {fault}")))?;
    Ok((workload, stored.experiment))
}

/// A result lacks its secrets, so flags must have given them again. `source` is the result file.
pub fn require_secrets(source: &str, workload: &Workload) -> Result<()> {
    let mut lacking = Vec::new();
    for (key, setting) in workload.layer.keys().iter().filter(|(key, _)| *key != "description") {
        let Some(text) = harness::first_hidden(setting) else { continue };
        lacking.push(match key.as_str() {
            "url" | "header" | "body" | "command" | "expect" | "reference" | "setup" => {
                format!("give {text:?} in full with --{key}")
            }
            _ => format!("for the {key} {text:?}, run the command that made the file"),
        });
    }
    require(lacking.is_empty(), format_args!("{source} does not store secrets: {}", lacking.join("; ")))
}
