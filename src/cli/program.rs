//! The flags of the commands that time the user's own program, and how they become a workload.

use std::path::Path;

use clap::Args;

use super::flags::{FlagList, FlagSet, Flags};
use super::suites::SuiteFlags;
use crate::harness::{Command, MeasurementSettings, Workload, in_shell, is_line, needs_shell};
use crate::jobs::command::{self, SettingsLayer, WorkloadFile};
use crate::settings::{Layer, flag_of};
use crate::support::error::{Error, Result};
use crate::support::units::require;

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct ProgramFlags<F: FlagSet> {
    #[command(flatten)]
    pub settings: Flags<command::Settings, F>,
    /// Run the command through sh, for pipes, redirection and variables. The shell's own time is counted
    #[arg(long, help_heading = "Your own program")]
    shell: bool,
    #[command(flatten)]
    suites: SuiteFlags,
}

/// The settings of a program that is built and run in the trees of commits.
pub struct TreeSettings;

impl FlagSet for TreeSettings {
    fn list() -> FlagList {
        FlagList::of::<command::Settings>().except(&FlagList::of::<MeasurementSettings>()).without(&["warmup"])
    }
}

impl<F: FlagSet> ProgramFlags<F> {
    /// The first of the flags that was given, but for those whose keys are in `allowed`.
    pub fn first_given_but(&self, allowed: &[&str]) -> Option<String> {
        let mut given = self.settings.layer.given().into_iter().map(|(field, _)| field);
        match given.find(|field| !allowed.contains(&field.key)) {
            Some(field) => Some(flag_of(field.key)),
            None => self.shell.then(|| "--shell".to_owned()),
        }
    }

    pub fn names_suites(&self) -> bool {
        !self.suites.0.is_empty()
    }

    /// These flags, for timing `commands` and what came after `--`. Beside a suite's flag, that is the suite's command.
    pub fn layer(&self, mut commands: Vec<Command>, last: &[String]) -> Result<SettingsLayer> {
        let mut suites = self.suites.0.clone();
        match &mut suites[..] {
            _ if last.is_empty() => {}
            [] => commands.push(self.command_of_arguments(last)?),
            [suite] if !self.shell => suite.args = self.command_of_arguments(last)?.args,
            [_] => {
                return Err(Error::invalid("a suite's command is given further arguments, so it cannot use --shell"));
            }
            _ => {
                return Err(Error::invalid(
                    "only one suite can have its command after --: list them in wordstorm.toml",
                ));
            }
        }
        require(!self.shell || !commands.is_empty(), "--shell is for a command that is given here, and there is none")?;
        let mut layer = self.settings.layer.clone();
        layer.job.set(Some(command::JOB.name.to_owned()));
        if !commands.is_empty() {
            layer.measurement.command.set(commands);
        }
        if !suites.is_empty() {
            layer.suite.set(suites);
        }
        Ok(layer)
    }

    pub fn command_of_line(&self, line: &str) -> Result<Command> {
        if self.shell {
            return Ok(Command::new(line, in_shell(line)));
        }
        let remedy = "add --shell, or put them in single quotes to pass them as text";
        require(!needs_shell(line), format_args!("{line} has a pipe, a redirection, a variable or a *: {remedy}"))?;
        let unclosed = || Error::invalid(format!("{line} has a quote that is not closed"));
        Ok(Command::new(line, shlex::split(line).ok_or_else(unclosed)?))
    }

    /// The command for the arguments after `--`.
    pub fn command_of_arguments(&self, arguments: &[String]) -> Result<Command> {
        let line = arguments.join(" ");
        match arguments {
            [word] if is_line(word) => self.command_of_line(word.trim()),
            _ if self.shell => self.command_of_line(&line),
            _ => Ok(Command::new(&line, arguments.into())),
        }
    }
}

pub fn workload(layer: SettingsLayer) -> Workload {
    Workload { layer: Box::new(layer), ..command::JOB.workload() }
}

/// The flags over the file at `path`, if there is one.
pub fn open(path: Option<&Path>, flags: SettingsLayer) -> Result<(Workload, Option<WorkloadFile>)> {
    let Some(path) = path else { return Ok((workload(flags), None)) };
    let file = WorkloadFile::new(path, flags)?;
    Ok((file.workload()?, Some(file)))
}
