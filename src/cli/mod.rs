//! The command line. Only this module parses flags, prints, and chooses the exit status.

mod bench;
mod bisect;
mod capacity;
mod compare;
mod completeness;
mod completions;
mod console;
mod destination;
mod exit;
mod experiment;
mod exports;
mod flags;
mod gate;
mod generate;
mod help;
mod history;
mod kafka;
mod list;
mod manual;
mod measure;
mod outlet;
mod pattern;
mod program;
mod progress;
mod repeat;
mod report;
mod results;
mod run;
pub mod stored;
mod suites;
mod system;
#[cfg(test)]
mod tests;
#[cfg(feature = "topology")]
mod topology;
#[cfg(feature = "trends")]
mod trends;
mod watch;

use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use itertools::Itertools;

use crate::support::error::{Error, Result};
use crate::support::huge_pages;
use exit::Exit;

/// Alerts for hot words in a stream of tweets, and a harness that measures what that costs.
#[derive(Parser)]
#[command(name = "wordstorm", version, max_term_width = 110)]
#[command(after_help = "Examples:\n  wordstorm watch tweets.csv --threshold 40 --window 1m\n  wordstorm run")]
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
    Bench(Box<bench::Bench>),
    Gate(Box<gate::Gate>),
    Bisect(Box<bisect::Bisect>),
    History(history::History),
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
    Manual(manual::Manual),
    Completions(completions::Completions),
    #[command(name = crate::harness::LAUNCHER, hide = true)]
    Launch,
}

impl Command {
    fn execute(self) -> Result<Exit> {
        // The engine allows them itself, once its counters are large.
        if !matches!(self, Self::Watch(_)) {
            huge_pages::allow();
        }
        match self {
            Self::Run(command) => command.execute(),
            Self::Watch(command) => command.execute(),
            Self::Generate(command) => command.execute(),
            Self::Capacity(command) => command.execute(),
            Self::Bench(command) => command.execute(),
            Self::Gate(command) => command.execute(),
            Self::Bisect(command) => command.execute(),
            Self::History(command) => command.execute(),
            Self::Report(command) => command.execute(),
            Self::Compare(command) => command.execute(),
            Self::List(command) => command.execute(),
            Self::Pattern(command) => command.execute(),
            #[cfg(feature = "topology")]
            Self::Topology(command) => command.execute(),
            #[cfg(feature = "trends")]
            Self::Trends(command) => command.execute(),
            Self::Manual(command) => command.execute(definition()),
            Self::Completions(command) => command.execute(definition()),
            Self::Launch => crate::harness::serve().map(|()| Exit::Done),
        }
    }
}

fn definition() -> clap::Command {
    help::laid_out(Cli::command(), std::env::args_os().any(|argument| argument == "-h"))
}

/// Runs the `wordstorm` command with this process's arguments.
pub fn main() -> ExitCode {
    huge_pages::put_off();
    crate::support::interrupt::on_stall(console::abandon_output);
    let exit = match definition().try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli.command.execute().unwrap_or_else(report_error),
        Err(help) if !help.use_stderr() || help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            help.exit()
        }
        Err(misuse) => {
            console::say(&on_one_line(misuse));
            Exit::Error
        }
    };
    ExitCode::from(exit as u8)
}

fn report_error(error: Error) -> Exit {
    if error.is_closed_pipe() {
        return Exit::Done;
    }
    if matches!(error, Error::Interrupted) {
        return Exit::Interrupted;
    }
    console::say(&format!("error: {error}"));
    Exit::Error
}

/// Every other error is one line too.
fn on_one_line(mut misuse: clap::Error) -> String {
    misuse.remove(ContextKind::Usage);
    // This is the tip to put `--` before an unknown flag, which would only make it the name of a file.
    misuse.remove(ContextKind::Suggested);
    misuse.to_string().split("\n\n").map(|paragraph| paragraph.split_whitespace().join(" ")).join(". ")
}
