//! An offered load: how many items fall due in each millisecond of a trial.

use std::sync::Arc;

use rand::SeedableRng;
use rand_distr::{Distribution, Poisson};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::live::LiveFigures;
use super::recording::Recording;
use super::routes::Route;
use super::slo::Slo;
use crate::support::error::Result;
use crate::support::time::{Micros, SECOND, Time};
use crate::support::units::{Rate, Real, choice, require};

/// Items are released this often. Shorter sleeps would cost more than they gain.
pub const SLOT: Time = 1000;
const DEFAULT_DURATION: Micros = Micros::seconds(10);

choice! {
    #[derive(Default)]
    Arrivals { #[default] Even = "even", Poisson = "poisson" }
}

/// A stretch of a trial in which the load is multiplied. Where stages overlap, the last one listed holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stage {
    pub factor: Real,
    /// The time from the start of the warm-up.
    #[serde(default)]
    pub start: Micros,
    /// Without a duration, the stage lasts to the end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Micros>,
    /// Reach `factor` only at the stage's end, in a straight line from the load just before it.
    #[serde(default)]
    pub ramp: bool,
}

/// How a recording is played. Its speed is the load's rate over its own mean rate.
#[derive(Clone, Debug, PartialEq)]
pub struct Playback {
    pub recording: Arc<Recording>,
    /// How many microseconds into the recording the trial starts.
    pub start: f64,
    /// At its end it starts again. Otherwise nothing more falls due.
    pub repeats: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Load {
    /// Items a second.
    pub rate: f64,
    /// The warm-up and the duration are whole numbers of slots.
    pub warmup: Micros,
    pub duration: Micros,
    pub stages: Vec<Stage>,
    pub arrivals: Arrivals,
    pub seed: u64,
    pub slo: Option<Slo>,
    /// End the trial early once an item has waited this long.
    pub give_up_lag: Option<Micros>,
    /// With this, items fall due as they were recorded, and `arrivals` has no effect.
    pub playback: Option<Playback>,
    /// The kinds of request in a mix.
    pub routes: Vec<Route>,
    /// Where a trial shows its figures while it runs.
    pub live: Option<LiveFigures>,
}

impl Load {
    pub fn new(rate: Rate, duration: Option<Micros>, warmup: Option<Micros>) -> Self {
        let duration = duration.unwrap_or(DEFAULT_DURATION);
        let warmup = warmup.unwrap_or(Micros(duration.0 / 5 / SLOT * SLOT));
        Self {
            rate: rate.as_f64(),
            warmup,
            duration,
            stages: Vec::new(),
            arrivals: Arrivals::Even,
            seed: 1,
            slo: None,
            give_up_lag: None,
            playback: None,
            routes: Vec::new(),
            live: None,
        }
    }

    /// The same load for one step of a search. Of a recording, that measures the busiest stretch.
    pub fn at_rate(&self, rate: f64) -> Self {
        let at_busiest = |playback: &Playback| {
            let recording = &playback.recording;
            let speed = rate / recording.per_second();
            let start = recording.busiest(self.duration.0 as f64 * speed) - self.warmup.0 as f64 * speed;
            Playback { start: start.rem_euclid(recording.length().0 as f64), repeats: true, ..playback.clone() }
        };
        Self { rate, playback: self.playback.as_ref().map(at_busiest), ..self.clone() }
    }

    pub fn shown_in(&self, live: Option<LiveFigures>) -> Self {
        Self { live, ..self.clone() }
    }

    /// Its own SLO, and those of its routes.
    pub fn slos(&self) -> impl Iterator<Item = &Slo> {
        self.slo.iter().chain(self.routes.iter().filter_map(|route| route.slo.as_ref()))
    }

    /// The number in its recording of the first item that falls due.
    pub fn first_item(&self) -> u64 {
        self.playback.as_ref().map_or(0, |playback| playback.recording.due_before(playback.start))
    }

    /// The mean rate at a time, as the stages make it.
    pub fn rate_at(&self, time: Time) -> f64 {
        self.rate * self.factor_at(time, &self.stages)
    }

    pub fn check(&self) -> Result<()> {
        require(self.duration.0 >= 10 * SLOT, "--duration must be at least 10ms")?;
        require(self.end() <= 7 * 86_400 * SECOND, "--warmup and --duration must be at most 7d together")?;
        require(
            self.duration.0 % SLOT == 0 && self.warmup.0 % SLOT == 0,
            "--duration and --warmup must be whole milliseconds",
        )?;
        require(self.stages.iter().all(|stage| stage.factor.0 <= 1000.0), "a stage's factor must be at most 1000")
    }

    pub fn end(&self) -> Time {
        self.warmup.0 + self.duration.0
    }

    /// How long a backlog has to clear after the load has ended.
    pub fn drain(&self) -> Micros {
        self.duration.clamp(Micros::seconds(1), Micros::seconds(5))
    }

    fn factor_at(&self, time: Time, stages: &[Stage]) -> f64 {
        let length = |stage: &Stage| stage.duration.map_or(self.end() - stage.start.0, |span| span.0);
        let Some(place) = stages.iter().rposition(|stage| (0..length(stage)).contains(&(time - stage.start.0))) else {
            return 1.0;
        };
        let stage = &stages[place];
        if !stage.ramp {
            return stage.factor.0;
        }
        let from = self.factor_at(stage.start.0 - 1, &stages[..place]);
        from + (stage.factor.0 - from) * (time - stage.start.0) as f64 / length(stage) as f64
    }

    /// How many items fall due in all, with those of the warm-up.
    pub fn items(&self) -> u64 {
        self.slots().map(|(_, count)| count).sum()
    }

    pub fn slots(&self) -> Slots {
        let played = self.playback.as_ref().map_or(0.0, |playback| playback.start);
        let random = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        Slots { load: self.clone(), start: 0, remainder: 0.0, played, random }
    }
}

/// Each slot's start, and how many items fall due in it. Every pass gives the same.
pub struct Slots {
    load: Load,
    start: Time,
    /// The fraction of an item that earlier slots left over.
    remainder: f64,
    /// How many microseconds of the recording lie before the next slot.
    played: f64,
    random: Xoshiro256PlusPlus,
}

impl Iterator for Slots {
    type Item = (Time, u64);

    fn next(&mut self) -> Option<(Time, u64)> {
        let load = &self.load;
        let start = self.start;
        if start >= load.end() {
            return None;
        }
        self.start += SLOT;
        let rate = load.rate_at(start + SLOT / 2);
        if let Some(Playback { recording, repeats, .. }) = &load.playback {
            let most = if *repeats { u64::MAX } else { recording.total() };
            let before = recording.due_before(self.played).min(most);
            self.played += SLOT as f64 * rate / recording.per_second();
            return Some((start, recording.due_before(self.played).min(most).saturating_sub(before)));
        }
        let mean = rate * SLOT as f64 / SECOND as f64;
        let count = match load.arrivals {
            Arrivals::Poisson => Poisson::new(mean).map_or(0.0, |poisson| poisson.sample(&mut self.random)),
            Arrivals::Even => {
                let count = (self.remainder + mean + 1e-9).floor();
                self.remainder += mean - count;
                count
            }
        };
        Some((start, count as u64))
    }
}
