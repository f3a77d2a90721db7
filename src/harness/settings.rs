//! The settings that say how any job is measured. A job's own settings hold these as groups.

use std::path::PathBuf;

use super::load::schedule::{Playback, SLOT, Stage};
use super::load::slo::Slo;
use super::load::tape::Tape;
use super::{Adaptive, Arrivals, Budget, Case, Command, Load};
use crate::settings::{Keys, Value, declare_settings, value_from_str};
use crate::support::error::{Error, Result};
use crate::support::time::Micros;
use crate::support::units::{Count, Rate, Real, require, within};

/// A search from a recording that is slower than this starts at this many items a second.
const FIRST_RATE_OF_SEARCH: f64 = 250.0;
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
        #[setting(flag("N"), displaces(&["speed"]))]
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
        /// A load holds only within these limits, such as 'p99<50ms', 'p99<50ms,errors<1%' or 'alert-max<1s'
        #[setting(flag("LIMITS"))]
        pub slo: Option<Slo>,
    }
}

impl LoadSettings {
    pub fn load(&self, seed: Count) -> Option<Load> {
        Some(self.at_rate(self.load?, seed))
    }

    fn at_rate(&self, rate: Rate, seed: Count) -> Load {
        let steady = Load::new(rate, self.duration, self.warmup);
        Load { stages: self.stage.clone(), arrivals: self.arrivals, seed: seed.0, slo: self.slo.clone(), ..steady }
    }
}

declare_settings! {
    #[derive(Debug)]
    pub struct ReplaySettings, ReplayLayer, "Replaying your own records" {
        /// Send this file's own records to --command, or with --url an access log's requests. --time-field F rewrites
        /// that field to when each record is due
        #[setting(flag("FILE"), path, single)]
        pub replay: Option<PathBuf>,
        /// Send them once, at this many times their recorded pace [default: 1, unless there is a --load]
        #[setting(flag("X"), displaces(&["load"]))]
        pub speed: Option<Real>,
    }
}

impl ReplaySettings {
    /// Unless `pacing` has a load, the tape must have its recorded times.
    pub fn load(&self, pacing: &LoadSettings, seed: Count, tape: &Tape, is_search: bool) -> Result<Load> {
        if let Some(load) = pacing.load(seed) {
            require(self.speed.is_none(), "give either --load or --speed")?;
            return load.check().map(|()| load);
        }
        let recording = tape.recording.clone().ok_or_else(|| Error::invalid("--speed needs the records' times"))?;
        require(pacing.arrivals == Arrivals::Even, "at their recorded pace, records have their own --arrivals")?;
        let usual_speed = if is_search { (FIRST_RATE_OF_SEARCH / recording.peak_per_second()).max(1.0) } else { 1.0 };
        let speed = self.speed.map_or(usual_speed, |speed| speed.0);
        let rate = speed * recording.per_second();
        require(speed > 0.0 && rate <= 1e10, "--speed must be more than 0, and give at most 10G records a second")?;

        let mut load = Load { rate, ..pacing.at_rate(Rate::per_second(1), seed) };
        if !is_search {
            let slots = (recording.length().0 as f64 / speed / SLOT as f64).ceil().min(1e15) as i64;
            load.warmup = pacing.warmup.unwrap_or_default();
            require(load.warmup.0 < slots * SLOT, "at this --speed, the records end within the --warmup")?;
            let rest = Micros((slots * SLOT - load.warmup.0).max(10 * SLOT));
            load.duration = pacing.duration.map_or(rest, |given| given.min(rest));
        }
        let length = Micros(recording.length().0 / SLOT * SLOT);
        load.check().map_err(|error| error.reworded(|why| format!("{why}; the records' times span {length}")))?;
        Ok(Load { playback: Some(Playback { recording, start: 0.0, repeats: false }), ..load })
    }
}
