//! The settings that say how any job is measured. A job's own settings hold these as groups.

use super::load::schedule::Stage;
use super::load::slo::Slo;
use super::{Adaptive, Arrivals, Budget, Case, Command, Load};
use crate::settings::{Keys, Value, declare_settings, value_from_str};
use crate::support::error::Result;
use crate::support::time::Micros;
use crate::support::units::{Count, Rate, within};

const MIN_REPETITIONS: u64 = 3;
const ADAPTIVE: Adaptive = Adaptive { warmups: 1, max_repetitions: 30 };

impl Value for Budget {}
impl Value for Command {}
impl Value for Stage {}
value_from_str!(Arrivals);
value_from_str!(text: Slo);

declare_settings! {
    #[derive(Debug)]
    pub struct MeasurementSettings, MeasurementLayer, "" {
        /// How many times each contender runs [default: after a warm-up, until the intervals are narrow]
        #[setting(flag("N"))]
        pub repetitions: Option<Count>,
        /// Without --repetitions, add no round to the first three that would end later than this [default: 30s]
        #[setting(flag("D"), single)]
        pub max_time: Option<Micros>,
        pub budget: Option<Budget>,
        #[setting(displaces(&["suite"]))]
        pub command: Vec<Command>,
        /// Our own contenders do not run.
        pub only_commands: Option<bool>,
        /// Run our own contenders as whole processes, which read a file or, under a --load, a pipe
        #[setting(switch)]
        pub whole_process: bool,
    }
}

impl MeasurementSettings {
    pub fn check(&self) -> Result<()> {
        self.repetitions.map_or(Ok(()), |count| within("repetitions", count.0, 1, 10_000))
    }

    /// A command is timed as a whole process, so beside one our own contenders are too.
    pub fn times_processes(&self) -> bool {
        self.whole_process || !self.command.is_empty()
    }

    pub fn runs_ours(&self) -> bool {
        self.only_commands != Some(true) || self.command.is_empty()
    }

    /// An exact case with these repetitions and this budget.
    pub fn case(&self, algo: &str, engine: &str, params: Keys) -> Case {
        Case {
            algo: algo.into(),
            engine: engine.into(),
            params,
            is_exact: true,
            repetitions: self.repetitions.map_or(MIN_REPETITIONS, |count| count.0),
            adaptive: if self.repetitions.is_none() { ADAPTIVE } else { Adaptive::default() },
            budget: self.budget.clone(),
            ..Case::default()
        }
    }
}

declare_settings! {
    /// Without `load`, the other settings here have no effect.
    #[derive(Debug)]
    pub struct LoadSettings, LoadLayer, "The offered load" {
        /// Offer this many events or requests a second by the clock, whether or not they are kept up with
        #[setting(flag("N"))]
        pub load: Option<Rate>,
        /// How long each trial is measured [default: 10s]
        #[setting(flag("D"))]
        pub duration: Option<Micros>,
        /// How long it runs before that [default: a fifth of the duration]
        #[setting(flag("D"))]
        pub warmup: Option<Micros>,
        /// even or poisson
        #[setting(flag("A"))]
        pub arrivals: Arrivals,
        pub stage: Vec<Stage>,
        /// A load holds only within these limits, such as 'p99<50ms' or 'p99<50ms,alert-max<1s'
        #[setting(flag("LIMITS"))]
        pub slo: Option<Slo>,
    }
}

impl LoadSettings {
    pub fn load(&self, seed: Count) -> Option<Load> {
        let steady = Load::new(self.load?, self.duration, self.warmup);
        Some(Load {
            stages: self.stage.clone(),
            arrivals: self.arrivals,
            seed: seed.0,
            slo: self.slo.clone(),
            ..steady
        })
    }
}
