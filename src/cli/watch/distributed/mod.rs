//! `watch --processes` and `--hosts`, which run as a graph of one replicated operator.

mod launch;
mod summary;

use super::flags::Watch;
use crate::cli::{Exit, console};
use crate::engine::RuleSet;
use crate::input::Input;
use crate::jobs::hotwords::{Distribution, Started};
use crate::support::error::Result;
use crate::support::interrupt;
use crate::support::units::require;
use launch::Launch;

fn check_flags(flags: &Watch, input: &Input) -> Result<()> {
    let needs_one_process = flags.tee || flags.metrics.is_some() || flags.max_memory.is_some();
    require(!needs_one_process, "--processes goes with none of --tee, --metrics and --max-memory")?;
    let has_rules = flags.rules.is_some() || flags.has_actions();
    require(!has_rules, "--processes goes with none of --rules, --exec and --webhook")?;
    require(flags.state.is_none() || !input.is_live(), "with --processes, --state needs regular files")
}

pub fn run(flags: &Watch, rules: &RuleSet, distribution: &Distribution, input: &Input) -> Result<Exit> {
    check_flags(flags, input)?;
    let launch = Launch::new(flags, rules, distribution)?;
    let started = Started::now();
    interrupt::catch()?;
    let (outcome, record_counts) =
        if input.is_live() { launch.on_live_input(input)? } else { launch.on_files(input)? };
    let is_cut_short = outcome.is_cut_short;
    if is_cut_short && !input.is_live() {
        return Ok(if flags.state.is_some() { Exit::Done } else { Exit::Interrupted });
    }
    let mut summary = summary::of(outcome, record_counts, started);
    if !is_cut_short {
        summary.shortfalls.extend(record_counts.shortfalls(rules.settings.query.lateness.is_some()));
    }
    if distribution.hosts.is_some() {
        summary.hosts.iter().for_each(summary::show_host);
    }
    flags.conclude(&summary, &console::notify())?;
    Ok(Exit::Done)
}
