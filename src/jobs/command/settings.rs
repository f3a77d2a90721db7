//! The settings of a workload of commands.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::framework::Framework;
use crate::harness::standard::{DEFAULT_MIN_EFFECT, DEFAULT_MIN_EFFECT_OF_INSTRUCTIONS};
use crate::harness::{MeasurementSettings, Recipe};
use crate::settings::{Value, declare_settings, flag_of, keys_of};
use crate::support::error::{Context, Error, Result};
use crate::support::time::Micros;
use crate::support::units::{Count, Real, require, within};

/// The value of the key `job`.
pub const JOB_NAME: &str = "command";

/// These mean nothing to a suite.
const OF_COMMANDS: [&str; 8] =
    ["param", "prepare", "stdin", "accept_status", "same_output", "metric", "higher_is_better", "instructions"];
/// A suite that a flag names is measured in place of the file's commands, and so their settings go too.
const DISPLACED_BY_SUITE: [&str; 10] = [
    "command",
    "only",
    "param",
    "prepare",
    "stdin",
    "accept_status",
    "same_output",
    "metric",
    "higher_is_better",
    "instructions",
];

/// One `[[suite]]` of a workload.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SuiteSettings {
    pub framework: Framework,
    /// Among several suites, the names of its benchmarks start with this, or else with the framework's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub filter: String,
    /// The user's own command, in place of the framework's usual one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_effect: Option<Real>,
}

impl Value for SuiteSettings {}

impl SuiteSettings {
    pub fn new(framework: Framework, filter: String) -> Self {
        Self { framework, name: None, filter, args: Vec::new(), min_effect: None }
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(self.framework.name())
    }

    /// Such as `go benchmark that matches Parse`.
    pub fn wanted(&self) -> String {
        let matching = if self.filter.is_empty() { String::new() } else { format!(" that matches {}", self.filter) };
        format!("{} benchmark{matching}", self.name())
    }
}

/// A file or a folder of benchmarks, and the side whose version of it both sides run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BenchmarksFrom {
    Head(PathBuf),
}

impl Value for BenchmarksFrom {
    fn from_flag(texts: &[&str]) -> Result<Vec<Self>, String> {
        let read = |words: &[&str]| match words {
            ["head", path] => Ok(Self::Head(path.into())),
            _ => Err("write head and then a path, as in `--benchmarks-from head benches`".to_owned()),
        };
        texts.chunks(2).map(read).collect()
    }
}

declare_settings! {
    #[derive(Debug)]
    pub struct Settings, SettingsLayer, "Your own program" {
        pub job: Option<String>,
        pub description: Option<String>,
        /// Time the commands with each value in place of {NAME}. Write a comma in a value as \,
        #[setting(flag("NAME=A,B"), under(""))]
        pub param: Vec<String>,
        /// Build each side with this shell line, in its own tree
        #[setting(flag("CMD"), shell_line)]
        pub build: Option<String>,
        /// Give both sides a copy of this file or folder from the checkout, such as node_modules or data that git ignores
        #[setting(flag("PATH"))]
        pub include: Vec<PathBuf>,
        /// Run the head's version of this file or folder of benchmarks on the base's code too
        #[setting(flag("head PATH"), path)]
        pub benchmarks_from: Vec<BenchmarksFrom>,
        /// The slowdown that matters [default: 5%, or 0.5% with --instructions]
        #[setting(flag("P"), single, under(""))]
        pub min_effect: Option<Real>,
        /// The program is not the repository's: the sides differ only in the files that it reads
        #[setting(switch)]
        pub shared_program: bool,
        /// Judge commands only by these: wall, cpu, memory, instructions, or a --metric. For suites: time, allocations, allocated
        #[setting(flag("NAME"), commas)]
        pub only: Vec<String>,
        /// Run this shell line once before all runs, untimed. What it leaves running lives until the end
        #[setting(flag("CMD"), shell_line)]
        pub setup: Option<String>,
        /// Run this shell line before each run, untimed
        #[setting(flag("CMD"), shell_line)]
        pub prepare: Option<String>,
        /// Give each run this file as its standard input
        #[setting(flag("FILE"), path)]
        pub stdin: Option<PathBuf>,
        /// Take these exit statuses as success too, such as grep's 1
        #[setting(flag("N"))]
        pub accept_status: Vec<Count>,
        /// Give no figure for a run whose standard output differs from the first's
        #[setting(switch)]
        pub same_output: bool,
        /// Read a figure from the output: the first group of the last match, as in 'rate=([0-9.]+) ops/s'
        #[setting(flag("NAME=REGEX"))]
        pub metric: Vec<String>,
        /// More of this --metric is better, not less
        #[setting(flag("NAME"))]
        pub higher_is_better: Vec<String>,
        /// Count instructions, with the CPU's counters or else with valgrind
        #[setting(switch)]
        pub instructions: bool,
        /// List the functions that account for a slowdown, by valgrind, cProfile or V8's profiler
        #[setting(switch)]
        pub explain: bool,
        #[setting(displaces(&DISPLACED_BY_SUITE))]
        pub suite: Vec<SuiteSettings>,
        /// How many rounds come first and are not counted
        #[setting(flag("N"), under(""))]
        pub warmup: Count = Count(1),
        /// One run that takes longer has hung
        #[setting(flag("D"), under(""))]
        pub timeout: Micros = Micros::seconds(60),
    } with {
        pub measurement: MeasurementSettings,
    }
}

impl Settings {
    /// How each side of a gate is made.
    pub fn recipe(&self) -> Recipe {
        Recipe {
            build: self.build.clone(),
            setups: self.setup.iter().cloned().collect(),
            setup_timeout: self.timeout,
            include: self.include.clone(),
            from_head: self.benchmarks_from.iter().map(|BenchmarksFrom::Head(path)| path.clone()).collect(),
            inputs: self.stdin.iter().cloned().collect(),
            shares_program: self.shared_program,
            ..Recipe::default()
        }
    }

    /// That of the commands and suites that have none of their own.
    pub fn min_effect(&self) -> Result<f64> {
        let of_commands = self.measurement.command.iter().map(|command| command.min_effect);
        let of_suites = self.suite.iter().map(|suite| suite.min_effect);
        let mut given = of_commands.chain(of_suites).chain([self.min_effect]).flatten();
        require(given.all(|effect| effect.0 < 1.0), "--min-effect must be under 100%: write five percent as 5%")?;
        let default = if self.instructions { DEFAULT_MIN_EFFECT_OF_INSTRUCTIONS } else { DEFAULT_MIN_EFFECT };
        Ok(self.min_effect.map_or(default, |effect| effect.0))
    }

    fn check_without_commands(&self) -> Result<()> {
        require(!self.suite.is_empty(), "there is no command to time, and no suite")?;
        let keys = keys_of(self);
        match OF_COMMANDS.iter().find(|key| keys.get(**key).is_some_and(|value| *value != false)) {
            Some(key) => Err(Error::invalid(format!("{} is for timing a command, not for a suite", flag_of(key)))),
            None => Ok(()),
        }
    }

    pub fn check(&self) -> Result<()> {
        self.measurement.check()?;
        within("warmup", self.warmup.0, 0, 10_000)?;
        self.accept_status.iter().try_for_each(|status| within("accept-status", status.0, 0, 255))?;
        require(self.timeout > Micros::ZERO, "--timeout must be more than 0")?;
        let commands = &self.measurement.command;
        require(commands.iter().all(|command| !command.args.is_empty()), "a command is empty")?;
        if commands.is_empty() {
            self.check_without_commands()?;
        }
        let Some(path) = &self.stdin else { return Ok(()) };
        let is_file = path.metadata().context(path.display())?.is_file() || path == "/dev/null";
        require(
            is_file,
            format_args!("--stdin is read anew in every run, so {} must be a regular file", path.display()),
        )
    }
}
