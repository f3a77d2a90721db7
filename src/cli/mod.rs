//! The command line. Only this module parses flags, prints, and chooses the exit status.

mod capacity;
mod compare;
mod console;
mod experiment;
mod exports;
mod flags;
mod gate;
mod generate;
mod jobs;
mod kafka;
mod launch;
mod leaderboard;
mod list;
mod pattern;
mod printer;
mod relay;
mod report;
mod run;
#[cfg(feature = "topology")]
mod topology;
#[cfg(feature = "trends")]
mod trends;
mod watch;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};

use crate::error::Error;

/// Alerts for hot words in a stream of tweets, and a harness that measures what that costs.
#[derive(Parser)]
#[command(name = "wordstorm", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Run>),
    Watch(Box<watch::Watch>),
    Generate(Box<generate::Generate>),
    Compare(Box<compare::Compare>),
    Capacity(Box<capacity::Capacity>),
    Gate(Box<gate::Gate>),
    Report(Box<report::Report>),
    List(list::List),
    #[command(subcommand)]
    Pattern(pattern::Pattern),
    #[cfg(feature = "topology")]
    #[command(subcommand)]
    Topology(topology::Topology),
    #[cfg(feature = "trends")]
    #[command(subcommand)]
    Trends(trends::Trends),
    #[command(name = crate::harness::LAUNCHER, hide = true)]
    Launch(launch::Launch),
}

/// How a command that ran to its end came out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    CheckFailed = 1,
    Error = 2,
    Undecided = 3,
    /// What a shell reports for a command that Ctrl-C ended.
    Interrupted = 130,
}

/// Runs the `wordstorm` command with this process's arguments.
pub fn main() -> ExitCode {
    let finished = match Cli::try_parse() {
        Ok(cli) => match cli.command {
            Command::Run(command) => command.execute(),
            Command::Watch(command) => command.execute(),
            Command::Generate(command) => command.execute(),
            Command::Capacity(command) => command.execute(),
            Command::Gate(command) => command.execute(),
            Command::Report(command) => command.execute(),
            Command::Compare(command) => command.execute(),
            Command::List(command) => command.execute(),
            Command::Pattern(command) => command.execute(),
            #[cfg(feature = "topology")]
            Command::Topology(command) => command.execute(),
            #[cfg(feature = "trends")]
            Command::Trends(command) => command.execute(),
            Command::Launch(command) => command.execute(),
        },
        Err(help) if !help.use_stderr() || help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            help.exit()
        }
        Err(misuse) => Err(Error::invalid(one_line(&misuse))),
    };
    let exit = finished.unwrap_or_else(|error| {
        if error.is_closed_pipe() {
            return Exit::Done;
        }
        if matches!(error, Error::Interrupted) {
            return Exit::Interrupted;
        }
        console::say(&format!("error: {error}"));
        Exit::Error
    });
    ExitCode::from(exit as u8)
}

fn one_line(misuse: &clap::Error) -> String {
    let text = misuse.to_string();
    let lines = text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let words: Vec<_> =
        lines.filter(|line| !line.contains("as a value")).flat_map(str::split_whitespace).skip(1).collect();
    format!("{} (see --help)", words.join(" ").replace(" tip:", ";"))
}
