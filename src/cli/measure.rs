//! Runs an experiment on a workload, and chooses the exit status for its results.

use std::path::Path;

use itertools::Itertools;

use super::Exit;
use super::progress::Bar;
use crate::harness::{self, Experiment, Measurement, Results, Revision, Status, Workload};
use crate::jobs;
use crate::support::error::{Error, Result};
use crate::support::interrupt;
use crate::support::notice::NoticeBuffer;
use crate::support::time::Micros;
use crate::support::units::require;

const DEFAULT_ROUNDS_TIME: Micros = Micros::seconds(30);
const DEFAULT_SEARCH_TIME: Micros = Micros::seconds(180);

pub fn measure(experiment: Experiment, workload: &Workload) -> Result<Results> {
    interrupt::catch()?;
    let bar = Bar::new();
    let notices = NoticeBuffer::default();
    let has_commands = workload.measurement().is_some_and(|measurement| measurement.command.is_given());
    // This is read first, because the commands may change the files.
    let measured = if has_commands { Revision::checked_out(Path::new(".")) } else { None };
    let job = &*(jobs::of(workload).build)(workload, experiment, notices.tee(bar.notify()))?;
    let max_time = workload.max_time();
    let mut results = match experiment {
        Experiment::Run | Experiment::Bench | Experiment::Compare => {
            harness::measure(job, &workload.metrics, max_time.unwrap_or(DEFAULT_ROUNDS_TIME), &bar)?
        }
        Experiment::Capacity => {
            workload.refuse_lists(&["load", "speed"])?;
            harness::search(job, &workload.metrics, max_time.unwrap_or(DEFAULT_SEARCH_TIME), &bar, &bar.notify())?
        }
        Experiment::Gate => return Err(Error::invalid("a gate is repeated by `wordstorm gate`, with its --base")),
    };
    if experiment == Experiment::Compare {
        results.advice = job.advise(&results.results);
    }
    if results.interrupted && results.results.is_empty() {
        return Err(Error::Interrupted);
    }
    results.notices.iter().for_each(|notice| bar.notify()(notice.clone()));
    let notices = [notices.take(), std::mem::take(&mut results.notices)].concat();
    Ok(Results { experiment, measured, notices, ..results })
}

/// The exit status, or the error, with which an experiment ends. Its own error explains more than an export's would.
pub fn exit_of(results: &Results, delivered: Result<()>) -> Result<Exit> {
    // With no answer to give, a command that fails is not a finding but a fault in what was asked.
    let has_failed = |result: &&Measurement| result.status == Status::Crashed && result.case.name.is_some();
    let failures = results.results.iter().filter(has_failed).flat_map(|result| &result.notes);
    let errors = failures.chain(&results.errors).unique().join("; ");
    require(errors.is_empty(), errors)?;
    let asked_for = results.results.iter().filter(|result| !result.case.is_limit());
    let is_all_skipped = asked_for.map(|result| result.status).all_equal_value() == Ok(Status::Skipped);
    require(!is_all_skipped, "no contender ran: the notes say why")?;
    delivered?;
    Ok(verdict(results))
}

fn verdict(results: &Results) -> Exit {
    let is_wrong = results.results.iter().any(|result| matches!(result.status, Status::Wrong | Status::Crashed));
    let breaks_a_limit = results.results.iter().any(|result| !results.broken_limits(result).is_empty());
    let holds_no_load = results.capacity.iter().any(|found| found.holds_per_second.is_none());
    if results.interrupted {
        Exit::Interrupted
    } else if is_wrong || breaks_a_limit || holds_no_load {
        Exit::CheckFailed
    } else {
        Exit::Done
    }
}
