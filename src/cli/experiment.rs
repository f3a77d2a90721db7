//! What the commands that measure a workload have in common: their flags, and the workload that those give.

use std::path::{Path, PathBuf};

use clap::Args;

use super::Exit;
use super::console;
use super::flags::{FlagList, FlagSet, JobFlags};
use super::measure::{exit_of, measure};
use super::repeat;
use super::results::ResultFlags;
use super::stored::{self, is_result_file};
use crate::harness::{Command, Experiment, LoadLayer, MeasurementLayer, Results, Workload};
use crate::jobs::{self, hotwords, http, pattern, stream};
use crate::settings::Layer;
use crate::support::error::Result;
use crate::support::units::require;

/// The flags of all the jobs that have any.
pub fn flags_of_jobs() -> FlagList {
    let hot_words = FlagList::of::<hotwords::Settings>().without(&["seeds", "min_f1", "tune", "examples"]);
    hot_words
        .and(FlagList::of::<pattern::Settings>())
        .and(FlagList::of::<stream::Settings>())
        .and(FlagList::of::<http::Settings>())
}

/// A command's choice among the settings of workloads.
pub trait WorkloadFlagSet: FlagSet {
    /// Where the help lists the workload, if not among the command's own flags.
    const HEADING: Option<&str> = None;
}

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct ExperimentFlags<F: WorkloadFlagSet> {
    #[command(flatten)]
    results: ResultFlags,
    /// A TOML file, the name of a built-in workload, or a result file to repeat. Its keys replace the flags' defaults
    /// [default: default; compare for compare, steady for capacity, gate for gate]
    #[arg(help_heading = F::HEADING)]
    workload: Option<String>,
    /// Also show where each worker's time went
    #[arg(long, help_heading = F::HEADING)]
    phases: bool,
    /// Let a result file that is repeated run the commands, and load the URL, that it names
    #[arg(long, help_heading = F::HEADING)]
    allow_commands: bool,
    #[command(flatten)]
    pub settings: JobFlags<F>,
}

impl<F: WorkloadFlagSet> ExperimentFlags<F> {
    /// The workload with these flags over it, and the experiment that it is a result of. `default` is the workload to
    /// start from if none is named, and `commands` are the user's own contenders.
    pub fn workload(&self, default: &str, commands: Vec<Command>) -> Result<(Workload, Option<Experiment>)> {
        let (mut workload, repeats) = self.open(default)?;
        let mut flags = (jobs::of(&workload).settings)();
        self.settings.read_for(workload.job, &mut *flags)?;
        self.choose_contenders(&mut *flags, commands, workload.job)?;
        if repeats.is_some()
            && let Some(given) = flags.find_mut::<http::SettingsLayer>()
        {
            given.keep_other_headers(workload.layer_of::<http::Settings>());
        }
        let mut displaced = workload.layer.overlay(&*flags);
        // The others, such as `length` for `--tweets`, are only another way to say the same thing.
        displaced.retain(|key| ["rate", "burst"].contains(key));
        if self.workload.is_some() && !displaced.is_empty() {
            let keys = displaced.join(" and ");
            console::say(&format!(
                "--input takes the place of the workload's {keys}: the file keeps its own times unless you add --rate"
            ));
        }
        Ok((workload, repeats))
    }

    fn open(&self, default: &str) -> Result<(Workload, Option<Experiment>)> {
        match &self.workload {
            Some(source) if is_result_file(source) => {
                let (workload, experiment) = repeat::open(Path::new(source), self.allow_commands)?;
                Ok((workload, Some(experiment)))
            }
            Some(source) => Ok((stored::workload(source)?, None)),
            None => {
                let replays = self.settings.has("replay");
                let name = if self.settings.has("url") {
                    "http"
                } else if replays && default != "http" {
                    "stream"
                } else {
                    default
                };
                let mut workload = stored::workload(name)?;
                if replays && let Some(pacing) = workload.layer.find_mut::<LoadLayer>() {
                    // Unless a flag says otherwise, a log has its own pace.
                    pacing.load.clear();
                }
                if self.settings.has("input")
                    && let Some(layer) = workload.layer.find_mut::<hotwords::SettingsLayer>()
                {
                    // These are about the generated stream, and suit no file.
                    layer.query.threshold.clear();
                    layer.description.clear();
                }
                Ok((workload, None))
            }
        }
    }

    /// The commands take the place of the workload's. Ours run beside them only if a flag names one.
    fn choose_contenders(&self, flags: &mut dyn Layer, commands: Vec<Command>, job: &str) -> Result<()> {
        let Some(measurement) = flags.find_mut::<MeasurementLayer>() else {
            return require(commands.is_empty(), format_args!("--command is not a setting of the job {job}"));
        };
        if !commands.is_empty() {
            measurement.command.set(commands);
            measurement.only_commands.set(Some(true));
        }
        if self.settings.has("algo") || self.settings.has("engine") {
            measurement.only_commands.set(None);
        }
        Ok(())
    }

    /// Finds out before a long run whether the workload is whole, and whether its results could be saved.
    pub fn check_outputs(&self, workload: &Workload) -> Result<()> {
        let mut inputs = workload.files();
        match &self.workload {
            // It is not among the inputs, so that a result can be brought up to date.
            Some(source) if is_result_file(source) => repeat::require_secrets(source, workload)?,
            Some(source) => inputs.push(PathBuf::from(source)),
            None => {}
        }
        let has_slo = workload.pacing().is_some_and(|pacing| pacing.slo.is_given());
        require(!has_slo || workload.has_load(), "--slo limits the latency under a load: add --load")?;
        self.check_exports(&inputs)
    }

    pub fn check_exports(&self, inputs: &[PathBuf]) -> Result<()> {
        self.results.check(inputs)
    }

    /// The workload as it was named.
    pub fn source(&self) -> Option<&str> {
        self.workload.as_deref()
    }

    /// The first of the flags that describe one of our own jobs, if any was given.
    pub fn first_given(&self) -> Option<String> {
        let phases = self.phases.then(|| "--phases".to_owned());
        let allow_commands = self.allow_commands.then(|| "--allow-commands".to_owned());
        self.settings.first_given().or(phases).or(allow_commands)
    }

    pub fn deliver(&self, results: &Results) -> Result<()> {
        self.results.deliver(results, self.phases)
    }

    pub fn save(&self, results: &Results) -> Result<()> {
        self.results.save(results)
    }

    pub fn execute(&self, experiment: Experiment, workload: &Workload) -> Result<Exit> {
        self.check_outputs(workload)?;
        let results = measure(experiment, workload)?;
        exit_of(&results, self.deliver(&results))
    }
}
