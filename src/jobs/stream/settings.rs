//! The settings of a replay to a stream job.

use std::fmt;
use std::str::FromStr;

use crate::harness::{LoadSettings, MeasurementSettings, ReplaySettings};
use crate::input::Reading;
use crate::settings::{declare_settings, value_from_str};
use crate::support::error::Result;
use crate::support::units::{Count, Real, deserialize_from_str, require, serialize_as_text};

/// By how much a number may differ from the reference's.
#[derive(Clone, Copy, Debug)]
pub enum Tolerance {
    Amount(f64),
    Percent(f64),
}

deserialize_from_str!(Tolerance);
serialize_as_text!(Tolerance);
value_from_str!(Tolerance);

impl Tolerance {
    pub fn around(self, true_value: f64) -> f64 {
        // In binary, 0.31 and 0.32 are a little more than 0.01 apart.
        let rounding = true_value.abs() * 4.0 * f64::EPSILON;
        match self {
            Self::Amount(amount) => amount + rounding,
            Self::Percent(percent) => true_value.abs() * percent / 100.0 + rounding,
        }
    }
}

impl FromStr for Tolerance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().strip_suffix('%') {
            Some(percent) => Ok(Self::Percent(percent.parse::<Real>()?.0)),
            None => Ok(Self::Amount(text.parse::<Real>()?.0)),
        }
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Amount(amount) => write!(f, "{amount}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

declare_settings! {
    #[derive(Debug)]
    pub struct Settings, SettingsLayer, "Replaying your own records" {
        pub job: Option<String>,
        pub description: Option<String>,
        /// A batch command that gives the true rows. It gets what was sent, as {input} or on standard input
        #[setting(flag("CMD"), single)]
        pub reference: Option<String>,
        /// The field of a row that says when it was due, such as its window's end. Outside JSON, a column number
        #[setting(flag("F"), single)]
        pub due_field: Option<String>,
        /// Leave these fields out when rows are compared
        #[setting(flag("F,G"), commas, single)]
        pub ignore_field: Vec<String>,
        /// A number with a fraction may differ from the reference's by this much, such as 0.01 or 0.1%
        #[setting(flag("T"), single)]
        pub float_tolerance: Option<Tolerance>,
        /// Of the rows that agree in these fields, compare only the last
        #[setting(flag("F,G"), commas, single)]
        pub last_by: Vec<String>,
        pub seed: Count = Count(1),
    } with {
        pub replaying: ReplaySettings,
        pub reading: Reading,
        pub measurement: MeasurementSettings,
        pub pacing: LoadSettings,
    }
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        self.measurement.check()?;
        let compares = !self.ignore_field.is_empty() || self.float_tolerance.is_some() || !self.last_by.is_empty();
        require(
            self.reference.is_some() || !compares,
            "--ignore-field, --float-tolerance and --last-by need a --reference to compare with",
        )?;
        let is_key_compared = self.last_by.iter().all(|field| !self.ignore_field.contains(field));
        require(is_key_compared, "a field of --last-by says which row it is, so it cannot be ignored")?;
        require(
            self.due_field.is_none() || self.rewrites_times(),
            "--due-field needs --time-field, without which the records keep times that are not those of the trial",
        )?;
        let limits = self.pacing.slo.iter().flat_map(|slo| slo.limits());
        require(
            self.due_field.is_some() || limits.into_iter().all(|limit| !limit.of_alerts),
            "an --slo on alerts needs --due-field, which says when each row was due",
        )
    }

    pub fn rewrites_times(&self) -> bool {
        self.reading.time_field.as_ref().is_some_and(|field| field.0 != "none")
    }
}
