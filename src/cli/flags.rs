//! Makes flags of the settings that are declared with one, and reads them into a layer.

use std::marker::PhantomData;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use itertools::Itertools;
use serde::Serialize;

use crate::input::Reading;
use crate::settings::{Field, Form, Layer, Layered, fields_of, flag_of, keys_of, show_value, single};
use crate::support::error::{Error, Result};

struct Flag {
    field: Field,
    help: String,
}

/// The settings that a command takes as flags, in the order of its help.
pub struct FlagList(Vec<Flag>);

/// Names a [`FlagList`] as a type, so that a command's struct can hold it.
pub trait FlagSet {
    fn list() -> FlagList;
}

impl FlagList {
    /// Every setting of `S` that has a flag.
    pub fn of<S: Layered + Serialize>() -> Self {
        let defaults = keys_of(&S::default());
        let flag = |field: Field| {
            let mut help = field.computed_help.map_or(field.about.to_owned(), |help| help());
            let needs_default = field.form != Form::Switch && !help.contains("[default:");
            if let Some(default) = defaults.get(field.key).filter(|_| needs_default) {
                help += &format!(" [default: {}]", show_value(default));
            }
            Flag { field, help }
        };
        Self(fields_of::<S>().into_iter().filter(|field| field.value_name.is_some()).map(flag).collect())
    }

    /// A setting that both have keeps its first help.
    pub fn and(self, more: Self) -> Self {
        Self(self.0.into_iter().chain(more.0).unique_by(|flag| flag.field.key).collect())
    }

    fn place_of(&self, key: &str) -> usize {
        self.0.iter().position(|flag| flag.field.key == key).unwrap_or_else(|| panic!("{key} has no flag"))
    }

    pub fn without(mut self, keys: &[&str]) -> Self {
        for key in keys {
            self.0.remove(self.place_of(key));
        }
        self
    }

    pub fn except(mut self, others: &Self) -> Self {
        self.0.retain(|flag| others.0.iter().all(|other| other.field.key != flag.field.key));
        self
    }

    /// For a setting that means something else in this command.
    pub fn described(mut self, key: &str, help: &str) -> Self {
        let place = self.place_of(key);
        self.0[place].help = help.to_owned();
        self
    }

    pub fn under(mut self, heading: &'static str) -> Self {
        self.0.iter_mut().for_each(|flag| flag.field.heading = heading);
        self
    }

    fn argument(&self, Flag { field, help }: &Flag) -> Arg {
        let heading = Some(field.heading).filter(|heading| !heading.is_empty());
        let argument = Arg::new(field.key).long(field.flag_name()).help(help).help_heading(heading);
        let is_alternative =
            |other: &&Field| field.displaces.contains(&other.key) && other.displaces.contains(&field.key);
        let alternatives = self.0.iter().map(|other| &other.field).filter(is_alternative);
        let argument = argument.conflicts_with_all(alternatives.map(|other| other.key));
        let action = match field.form {
            Form::Switch => return argument.action(ArgAction::SetTrue),
            Form::Single => ArgAction::Set,
            Form::List | Form::Table => ArgAction::Append,
        };
        // A flag takes as many values as the help names.
        let value_names = field.value_name.unwrap_or_default().split(' ');
        argument.action(action).value_names(value_names).allow_hyphen_values(field.may_start_with_dash)
    }
}

/// Flags as they were typed. Their types depend on the job, which is known only once the workload is open.
pub struct JobFlags<F> {
    given: Vec<(Field, Vec<String>)>,
    set: PhantomData<F>,
}

impl<F> JobFlags<F> {
    pub fn has(&self, key: &str) -> bool {
        self.given.iter().any(|(field, _)| field.key == key)
    }

    /// The name of the first that was given.
    pub fn first_given(&self) -> Option<String> {
        self.given.first().map(|(field, _)| flag_of(field.key))
    }

    fn fill(&self, layer: &mut dyn Layer) -> Result<()> {
        for (field, texts) in &self.given {
            layer.read_flag(field.key, &texts.iter().map(String::as_str).collect_vec())?;
        }
        Ok(())
    }

    /// Reads them into an empty layer of a job's settings.
    pub fn read_for(&self, job: &str, layer: &mut dyn Layer) -> Result<()> {
        if let Some((unknown, _)) = self.given.iter().find(|(field, _)| layer.field(field.key).is_none()) {
            return Err(Error::invalid(format!("{} is not a setting of the job {job}", flag_of(unknown.key))));
        }
        self.fill(layer)
    }
}

impl<F: FlagSet> FromArgMatches for JobFlags<F> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for Flag { field, .. } in F::list().0 {
            if matches.value_source(field.key) == Some(ValueSource::CommandLine) {
                let texts = matches.get_raw(field.key).into_iter().flatten();
                given.push((field, texts.map(|text| text.to_string_lossy().into_owned()).collect()));
            }
        }
        Ok(Self { given, set: PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl<F: FlagSet> Args for JobFlags<F> {
    fn augment_args(command: Command) -> Command {
        let list = F::list();
        command.args(list.0.iter().map(|flag| list.argument(flag)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

/// The flags of the set `F`, as a layer of the settings `S`.
pub struct Flags<S: Layered, F = S> {
    pub layer: S::Layer,
    set: PhantomData<F>,
}

impl<S: Layered, F> Flags<S, F> {
    /// For a command that takes no file of settings.
    pub fn settings(&self) -> Result<S> {
        single(&self.layer)
    }
}

impl<S: Layered, F: FlagSet> FromArgMatches for Flags<S, F> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut layer = S::Layer::default();
        let read = JobFlags::<F>::from_arg_matches(matches)?.fill(&mut layer);
        read.map_err(|fault| clap::Error::raw(ErrorKind::ValueValidation, fault))?;
        Ok(Self { layer, set: PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl<S: Layered, F: FlagSet> Args for Flags<S, F> {
    fn augment_args(command: Command) -> Command {
        JobFlags::<F>::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FlagSet for Reading {
    fn list() -> FlagList {
        FlagList::of::<Self>()
    }
}
