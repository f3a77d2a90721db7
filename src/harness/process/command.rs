//! The user's own command as a contender: how it is declared, and the arguments that it is run with.

use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::fault::Fault;
use super::invocation::Invocation;
use super::placeholders::fill;
use super::placement::Placement;
use super::shell::{in_shell, needs_shell, quoted};
use crate::harness::{Adaptive, Case, Failure, Kind};
use crate::support::error::{Error, Result};
use crate::support::placeholders;
use crate::support::time::Micros;
use crate::support::units::{Count, Real};

pub const DEFAULT_TIMEOUT: Micros = Micros::seconds(600);

/// The user's own implementation of the job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub name: String,
    /// The program and its arguments, with placeholders. Without any, the system is running already.
    #[serde(default)]
    pub args: Vec<String>,
    /// An inexact command is scored, and its rows are never called wrong.
    #[serde(default = "yes")]
    pub exact: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Micros>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repetitions: Option<Count>,
    /// For a gate of commands, in place of the workload's settings of these names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_effect: Option<Real>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared_program: bool,
    /// Its one argument is a line for the shell, in which the placeholders' values are quoted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shell: bool,
    /// Under a load: where its input goes, and where its rows come from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub send: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receive: Option<String>,
    /// It is ready when a line of its log matches this, and when this port of the loopback interface is open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_line: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_port: Option<String>,
    /// The process to measure, of a system that is running already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// A gate runs it in the tree of its side.
    #[serde(skip)]
    pub placement: Placement,
}

fn yes() -> bool {
    true
}

impl Command {
    pub fn new(name: &str, args: Vec<String>) -> Self {
        Self { name: name.to_owned(), args, exact: true, ..Self::default() }
    }

    /// A line with pipes, redirection or variables is run by the shell, and any other is split into words.
    pub fn of_line(name: &str, line: &str) -> Result<Self> {
        if needs_shell(line) {
            return Ok(Self { shell: true, ..Self::new(name, vec![line.to_owned()]) });
        }
        match shlex::split(line) {
            Some(arguments) if !arguments.is_empty() => Ok(Self::new(name, arguments)),
            _ => Err(Error::invalid(format!("the command {line:?} is empty, or has a quote that is not closed"))),
        }
    }

    /// Whether it names a system that is running already, which we neither start nor stop.
    pub fn is_attached(&self) -> bool {
        self.args.is_empty()
    }

    pub fn mentions(&self, placeholder: &str) -> bool {
        self.args.iter().any(|argument| placeholders::mentions(argument, placeholder))
    }

    /// The command's case, where `ours` is that of our own contender with the same settings.
    pub fn case(&self, ours: Case) -> Case {
        Case {
            kind: Kind::Command,
            algo: self.name.clone(),
            engine: "command".to_owned(),
            threads: ours.threads.filter(|_| self.mentions("{threads}")),
            is_exact: self.exact,
            repetitions: self.repetitions.map_or(ours.repetitions, |own| own.0.clamp(1, ours.repetitions)),
            adaptive: if self.repetitions.is_some() { Adaptive::default() } else { ours.adaptive },
            ..ours
        }
    }

    /// How it is run, with `values` in its placeholders.
    pub fn invocation(&self, values: &[(&str, String)], timeout: Micros, folder: &Path) -> Result<Invocation, Failure> {
        if self.args.is_empty() {
            return Err(Failure::Skipped("its args are empty".to_owned()));
        }
        let as_word = |value: &String| if self.shell { quoted(value) } else { value.clone() };
        let values = values.iter().map(|(name, value)| (*name, as_word(value))).collect_vec();
        let filled = self.args.iter().map(|argument| fill(argument, &values));
        let filled: Vec<_> = filled.try_collect().map_err(Failure::Skipped)?;
        let arguments = if self.shell { in_shell(&filled.join(" ")) } else { filled };
        Ok(self.placement.apply(Invocation::new(arguments, timeout, folder)))
    }
}
