//! The flags of the commands that time the user's own program, and how they become a workload.

use std::path::Path;

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::console;
use crate::harness::{Command, Workload, git, in_shell};
use crate::jobs::command;
use crate::support::error::{Error, Result};

#[derive(Args, Serialize)]
#[command(next_help_heading = "Your own program", about = None, long_about = None)]
pub struct ProgramFlags {
    /// Run this shell line once before all runs, untimed. What it leaves running lives until the end
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Run this shell line before each run, untimed
    #[arg(long, value_name = "CMD")]
    prepare: Option<String>,
    /// Run the command through sh, for pipes, redirection and variables. The shell's own time is counted
    #[arg(long)]
    #[serde(skip)]
    shell: bool,
    /// Give each run this file as its standard input
    #[arg(long, value_name = "FILE")]
    stdin: Option<String>,
    /// Give no figure for a run whose standard output differs from the first's
    #[arg(long)]
    same_output: bool,
    /// Read a figure from the output: the first group of the last match, as in 'rate=([0-9.]+) ops/s'
    #[arg(long, value_name = "NAME=REGEX")]
    metric: Vec<String>,
    /// More of this --metric is better, not less
    #[arg(long, value_name = "NAME")]
    higher_is_better: Vec<String>,
    /// Count instructions, with the CPU's counters or else with valgrind
    #[arg(long)]
    instructions: bool,
}

/// The flags for a program that is built and run in the trees of commits.
#[derive(Args, Serialize)]
#[command(next_help_heading = "Your own program", about = None, long_about = None)]
pub struct TreeFlags {
    /// Build each side with this shell line, in its own tree
    #[arg(long, value_name = "CMD")]
    pub build: Option<String>,
    /// Judge only these: wall, cpu, memory, instructions, or the name of a --metric
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub program: ProgramFlags,
}

/// Whether a line has a character outside quotes that only a shell would obey.
fn needs_shell(line: &str) -> bool {
    let (mut quote, mut characters) = (None, line.chars());
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (None, '"' | '\'') => quote = Some(character),
            (None, _) if "|&;<>$`*".contains(character) => return true,
            _ => quote = quote.filter(|&quote| quote != character),
        }
    }
    line.split_whitespace().next().is_some_and(|program| program.contains('='))
}

/// An implementation of one of our jobs. A line with pipes, redirection or variables is run by the shell.
pub fn command_of_line(name: &str, line: &str) -> Result<Command> {
    if needs_shell(line) {
        return Ok(Command { shell: true, ..Command::new(name, vec![line.to_owned()]) });
    }
    let arguments = shlex::split(line).filter(|arguments| !arguments.is_empty());
    let unusable = || Error::invalid(format!("the command {line:?} is empty, or has a quote that is not closed"));
    Ok(Command::new(name, arguments.ok_or_else(unusable)?))
}

impl ProgramFlags {
    pub fn is_unused(&self) -> bool {
        !self.shell && super::flags::first_given([self]).is_none()
    }

    pub fn command_of_line(&self, line: &str) -> Result<Command> {
        if self.shell {
            return Ok(Command::new(line, in_shell(line)));
        } else if needs_shell(line) {
            console::say(&format!("{line} is run without a shell: for pipes, redirection, variables or * add --shell"));
        }
        let unclosed = || Error::invalid(format!("{line} has a quote that is not closed"));
        Ok(Command::new(line, shlex::split(line).ok_or_else(unclosed)?))
    }

    /// The command for the arguments after `--`.
    pub fn command_of_arguments(&self, arguments: &[String]) -> Command {
        let line = arguments.join(" ");
        let top = git::git(&["rev-parse", "--show-toplevel"]);
        if top.is_ok_and(|top| arguments.first().is_some_and(|program| Path::new(program).starts_with(top))) {
            console::say(&format!(
                "every side runs the checkout's {}: a relative path gives each its own",
                arguments[0]
            ));
        }
        Command::new(&line, if self.shell { in_shell(&line) } else { arguments.into() })
    }
}

/// A workload of these commands, with the groups of flags applied.
pub fn workload(commands: &[Command], flags: impl Serialize) -> Result<Workload> {
    let mut workload = command::JOB.workload();
    workload.apply_flags(&json!({ "job": command::JOB.name, "command": commands }))?;
    super::flags::apply(&mut workload, flags).map(|()| workload)
}
