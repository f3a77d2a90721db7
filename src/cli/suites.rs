//! A flag for each framework of benchmarks, such as `--pytest [FILTER]`.

use clap::{Arg, ArgGroup, ArgMatches, Args, Command, FromArgMatches};

use crate::jobs::command::{Framework, SuiteSettings};

/// The suites whose flags were given.
pub struct SuiteFlags(pub Vec<SuiteSettings>);

fn flag(framework: &Framework) -> Arg {
    let help = format!("Measure each of the project's {framework} benchmarks, or those whose names match");
    let flag = Arg::new(framework.name()).long(framework.name()).help(help).help_heading("Your own suite");
    flag.value_name("FILTER").num_args(0..=1).default_missing_value("")
}

impl Args for SuiteFlags {
    fn augment_args(command: Command) -> Command {
        let names = Framework::ALL.iter().map(|framework| framework.name());
        command.args(Framework::ALL.iter().map(flag)).group(ArgGroup::new("suite").args(names).multiple(true))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SuiteFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |framework: &Framework| {
            let filter = matches.get_one::<String>(framework.name())?;
            Some(SuiteSettings::new(*framework, filter.clone()))
        };
        Ok(Self(Framework::ALL.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
