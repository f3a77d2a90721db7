//! What the commands that measure have in common: their flags, their workload, and what is done with their results.

use std::path::{Path, PathBuf};

use clap::Args;
use itertools::Itertools;
use serde::Serialize;

use super::console::{self, Bar};
use super::flags::{self, CountingFlags, GeneratorFlags, QueryFlags, ReadingFlags};
use super::{Exit, stored};
use crate::harness::{self, Experiment, Results, Status, Workload};
use crate::support::error::{Error, Result};
use crate::support::machine::Machine;
use crate::support::time::Micros;
use crate::support::units::{Rate, require};
use crate::support::{files, interrupt};
use crate::{jobs, report};

const DEFAULT_SEARCH_TIME: Micros = Micros::seconds(180);

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct ExperimentFlags {
    /// A TOML file, the name of a built-in workload, or a result file to repeat. What it sets takes the place of the
    /// defaults shown here
    workload: Option<String>,
    /// Measure on this file, not on a generated stream
    #[arg(long, value_name = "FILE")]
    input: Option<String>,
    /// How many times each contender runs [default: 3]
    #[arg(long, value_name = "N")]
    repetitions: Option<String>,
    /// Write the results, with their raw samples, to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also show where each worker's time went
    #[arg(long)]
    phases: bool,
    /// Let a result file that is repeated run the commands that it names
    #[arg(long)]
    allow_commands: bool,
    #[command(flatten)]
    query: QueryFlags,
    #[command(flatten)]
    counting: CountingFlags,
    #[command(flatten)]
    shape: GeneratorFlags,
    #[command(flatten)]
    reading: ReadingFlags,
}

impl ExperimentFlags {
    /// The workload with these flags and `more` applied, and the experiment that it is a result of.
    pub fn workload(&self, default: &str, more: impl Serialize) -> Result<(Workload, Option<Experiment>)> {
        let source = self.workload.as_deref().unwrap_or(default);
        let (mut workload, repeats) = match is_result_file(source) {
            true => self.repeated(Path::new(source)).map(|(workload, experiment)| (workload, Some(experiment)))?,
            false => (stored::workload(source)?, None),
        };
        let generator_keys = ["rate", "burst"].into_iter().filter(|key| workload.keys.contains_key(*key)).collect_vec();
        if self.input.is_some() {
            // The generator's rate would replace the file's own times, and the default threshold suits no file.
            let is_unsuited = |key: &str| {
                generator_keys.contains(&key)
                    || (self.workload.is_none() && ["threshold", "description"].contains(&key))
            };
            workload.keys.retain(|key, _| !is_unsuited(key));
        }
        let own = serde_json::json!({ "input": self.input, "repetitions": self.repetitions });
        flags::apply(&mut workload, (&self.query, &self.counting, &self.shape, &self.reading, own))?;
        flags::apply(&mut workload, more)?;
        let left_out = generator_keys.iter().filter(|key| !workload.keys.contains_key(**key)).join(" and ");
        if self.workload.is_some() && !left_out.is_empty() {
            console::say(&format!(
                "--input takes the place of the workload's {left_out}: the file keeps its own times unless you add --rate"
            ));
        }
        Ok((workload, repeats))
    }

    fn repeated(&self, path: &Path) -> Result<(Workload, Experiment)> {
        let (stored, name) = (Results::read(path)?, path.display());
        if stored.workload.contains_key("command") && !self.allow_commands {
            return Err(Error::invalid(format!("{name} names commands to run: read them, then add --allow-commands")));
        }
        let now = Results::new(Default::default(), &stored.metrics);
        if (&stored.version, &stored.commit) != (&now.version, &now.commit) {
            let commit = stored.commit.as_deref().unwrap_or("unknown");
            console::say(&format!("{name} is from another build: version {}, commit {commit}", stored.version));
        }
        if (&stored.machine.cpu, stored.machine.cores) != (&now.machine.cpu, now.machine.cores) {
            let Machine { cpu, cores, .. } = &stored.machine;
            console::say(&format!("{name} is from another machine: {cpu}, {cores} cores"));
        }
        let workload = jobs::named(stored.workload.get("job"))?.workload().with_keys(stored.workload);
        Ok((workload.map_err(|fault| Error::invalid(format!("{name}: its workload: {fault}")))?, stored.experiment))
    }

    /// Finds out before a long run whether its results could be saved, also to the files in `more`.
    pub fn check_outputs<'a>(&'a self, workload: &Workload, more: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        let mut inputs = workload.files();
        // A result that is repeated may be brought up to date.
        inputs.extend(self.workload.iter().filter(|source| !is_result_file(source)).map(PathBuf::from));
        files::check_outputs(self.json.as_deref().into_iter().chain(more), &inputs)
    }

    pub fn deliver(&self, results: &Results) -> Result<()> {
        // Each is tried even if the other fails, so that a full disk or a closed pipe loses nothing.
        let saved = self.json.as_ref().map(|path| files::write_json(path, results)).transpose();
        let printed = console::print(&report::terminal::render(results, self.phases));
        // A reader that goes away must not turn a failed check into a quiet exit with 0.
        saved.and(printed.or_else(|error| if error.is_closed_pipe() { Ok(()) } else { Err(error) }))
    }

    pub fn execute(&self, experiment: Experiment, workload: &Workload) -> Result<Exit> {
        self.check_outputs(workload, [])?;
        interrupt::catch()?;
        let bar = Bar::new();
        let job = &*(stored::job_of(workload)?.build)(workload, experiment, bar.notify())?;
        let results = match experiment {
            Experiment::Run => harness::measure(job, &workload.metrics, &bar)?,
            Experiment::Gate => return Err(Error::invalid("a gate is repeated by `wordstorm gate`, with its --base")),
            Experiment::Capacity => {
                workload.get::<Rate>("load")?;
                let max_time = workload.get("max_time")?.unwrap_or(DEFAULT_SEARCH_TIME);
                harness::search(job, &workload.metrics, max_time, &bar, &bar.notify())?
            }
            Experiment::Compare => {
                let results = harness::measure(job, &workload.metrics, &bar)?;
                Results { advice: job.advise(&results.results), ..results }
            }
        };
        drop(bar);
        if results.interrupted && results.results.is_empty() {
            return Err(Error::Interrupted);
        }
        let results = Results { experiment, ..results };
        self.deliver(&results)?;
        require(results.errors.is_empty(), results.errors.iter().unique().join("; "))?;
        let asked_for = results.results.iter().filter(|result| !result.case.is_limit());
        let is_all_skipped = asked_for.map(|result| result.status).all_equal_value() == Ok(Status::Skipped);
        require(!is_all_skipped, "no contender ran: the notes say why")?;
        Ok(verdict(&results))
    }
}

fn is_result_file(source: &str) -> bool {
    source.to_lowercase().ends_with(".json")
}

fn verdict(results: &Results) -> Exit {
    if results.interrupted {
        Exit::Interrupted
    } else if results.results.iter().any(|result| matches!(result.status, Status::Wrong | Status::Crashed))
        || results.results.iter().any(|result| !result.over_budget.is_empty())
        || results.capacity.iter().any(|found| found.holds_per_second.is_none())
    {
        Exit::CheckFailed
    } else {
        Exit::Done
    }
}
