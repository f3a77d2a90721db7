//! The records of paced trials, and the rule that says whether a rate holds.

use serde::{Deserialize, Serialize};

use super::errors::ErrorCounts;
use super::interval::Interval;
use super::ramp::Ramp;
use super::routes::{RouteResult, RouteSample};
use super::schedule::{Load, SLOT};
use crate::harness::stats::summary::{deviation, mean};
use crate::support::latency::{Checked, Latencies};
use crate::support::time::Micros;

const BACKLOG_GROWS: &str = "the backlog grows";
const MAX_SHORTFALL: f64 = 0.10;
const MAX_DEVIATION: f64 = 0.05;
/// A backlog grows if it gains this share of what is offered meanwhile.
const MAX_GROWTH: f64 = 0.01;
/// If making the input takes this share of the time, the contender could go a third faster without it.
const GENERATOR_LIMITS: f64 = 0.25;
/// A driver that works for more than this share of the time could not offer much more.
pub const DRIVER_LIMITS: f64 = 0.85;

/// One paced trial.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoadSample {
    /// This includes the warm-up, and the time to clear the backlog.
    pub elapsed_seconds: f64,
    /// It ended with items that were never processed, or with rows that had not come.
    pub gave_up: bool,
    pub backlog_grows: bool,
    pub generator_share: f64,
    /// The thread that drives an outside system had no time to spare.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub driver_is_busy: bool,
    /// Why the load does not hold, even if the backlog does not grow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    #[serde(default, rename = "errors_by_cause", skip_serializing_if = "ErrorCounts::is_empty")]
    pub errors: ErrorCounts,
    /// Its errors are all for an SLO's budget to judge, so they are no fault by themselves.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub errors_have_budget: bool,
    /// One for each route of a mix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<RouteSample>,
    pub timeline: Vec<Interval>,
}

impl LoadSample {
    pub fn new(timeline: Vec<Interval>, elapsed_seconds: f64, gave_up: bool, generator_share: f64) -> Self {
        let sample = Self {
            elapsed_seconds,
            gave_up,
            backlog_grows: true,
            generator_share,
            driver_is_busy: false,
            fault: None,
            errors: ErrorCounts::default(),
            errors_have_budget: false,
            routes: Vec::new(),
            timeline,
        };
        Self { backlog_grows: gave_up || sample.backlog_gains(), ..sample }
    }

    /// The intervals after the warm-up, or all if the trial gave up before then.
    pub fn measured(&self) -> &[Interval] {
        &self.timeline[self.timeline.iter().position(|interval| !interval.warmup).unwrap_or(0)..]
    }

    fn per_second(&self, count: fn(&Interval) -> u64) -> f64 {
        let seconds: f64 = self.measured().iter().map(|interval| interval.seconds).sum();
        self.measured().iter().map(count).sum::<u64>() as f64 / seconds.max(1e-9)
    }

    fn achieved_share(&self) -> f64 {
        let offered: u64 = self.measured().iter().map(|interval| interval.offered).sum();
        let allowed = |interval: &Interval| if self.errors_have_budget { interval.failed } else { 0 };
        let achieved: u64 = self.measured().iter().map(|interval| interval.achieved + allowed(interval)).sum();
        // One item may be under way at either end of the measured time, and at a low rate that is a large share.
        let is_even = achieved > 0 && achieved.abs_diff(offered) <= 1;
        if offered == 0 || is_even { 1.0 } else { achieved as f64 / offered as f64 }
    }

    /// Compares the least backlog of the last third with that of the first, so a stall that is made up for is no growth.
    fn backlog_gains(&self) -> bool {
        let all = self.measured();
        let offered = self.per_second(|interval| interval.offered);
        let least = |some: &[Interval]| some.iter().map(|interval| interval.backlog).min().unwrap_or(0) as f64;
        let first = &all[..all.len().div_ceil(3)];
        let (before_last, last) = all.split_at(all.len() * 2 / 3);
        let seconds_between: f64 = before_last.iter().map(|interval| interval.seconds).sum();
        let allowed_seconds = MAX_GROWTH * seconds_between + Micros(2 * SLOT).as_seconds();
        least(last) - least(first) > offered * allowed_seconds + 1.0
    }
}

/// A contender's paced trials together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoadResult {
    /// What was asked for, before any stage multiplied it.
    pub load: f64,
    pub offered_per_second: f64,
    pub holds: bool,
    /// Why the load does not hold.
    pub fault: Option<String>,
    /// How it broke its SLO, even if that is not the first reason why the load does not hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slo_breach: Option<String>,
    #[serde(default, rename = "errors_by_cause", skip_serializing_if = "ErrorCounts::is_empty")]
    pub errors: ErrorCounts,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub errors_have_budget: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<RouteResult>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ramp: Option<Ramp>,
    /// It fell behind, and the generator took so much of its time that it could do better.
    pub generator_is_limit: bool,
    pub peak_backlog: u64,
    pub alert_latency_p50_ms: Option<f64>,
    pub alert_latency_p99_ms: Option<f64>,
    pub alert_latency_max_ms: Option<f64>,
    pub alert_latency_histogram: Checked,
}

fn mean_of(samples: &[&LoadSample], figure: impl Fn(&LoadSample) -> f64) -> f64 {
    mean(&samples.iter().copied().map(figure).collect::<Vec<_>>())
}

/// How the trials fell short of the rate that they were offered.
fn shortfall(samples: &[&LoadSample]) -> Option<String> {
    let shares: Vec<_> = samples.iter().map(|sample| sample.achieved_share()).collect();
    if samples.iter().any(|sample| sample.backlog_grows) {
        Some(BACKLOG_GROWS.to_owned())
    } else if mean(&shares) > 1.0 + MAX_SHORTFALL {
        Some("it was still clearing the backlog of its warm-up".to_owned())
    } else if mean(&shares) < 1.0 - MAX_SHORTFALL {
        Some(format!("it achieves {:.0}% of the load", 100.0 * mean(&shares)))
    } else if deviation(&shares) >= MAX_DEVIATION {
        Some(format!("its trials' rates deviate by {:.0}%", 100.0 * deviation(&shares)))
    } else {
        None
    }
}

fn is_generator_busy(samples: &[&LoadSample]) -> bool {
    let is_driver_busy = samples.iter().any(|sample| sample.backlog_grows && sample.driver_is_busy);
    is_driver_busy || mean_of(samples, |sample| sample.generator_share) > GENERATOR_LIMITS
}

/// `breach` is what the figures show of the SLOs.
fn slo_breach(load: &Load, samples: &[&LoadSample], breach: Option<String>) -> Option<String> {
    // The latencies of a trial that was given up are cut short, so they cannot show that a limit was kept.
    let gave_up = samples.iter().any(|sample| sample.gave_up);
    breach.or_else(|| load.slos().next().filter(|_| gave_up).map(|slo| format!("it fell too far behind to keep {slo}")))
}

impl LoadResult {
    pub fn new(load: &Load, samples: &[&LoadSample], latency: &Latencies, alerts: Latencies) -> Option<Self> {
        let mut errors = ErrorCounts::default();
        for sample in samples {
            errors.merge(&sample.errors);
        }
        let shortfall = shortfall(samples);
        let generator_is_limit = shortfall.is_some() && is_generator_busy(samples);
        let samples_of = |place: usize| samples.iter().filter_map(move |sample| sample.routes.get(place));
        let routes = load.routes.iter().enumerate().map(|(place, route)| RouteResult::new(route, samples_of(place)));
        let routes: Vec<_> = routes.collect();
        let of_all = load.slo.as_ref().and_then(|slo| slo.breach(latency, &alerts, errors.total()));
        let of_route =
            routes.iter().find_map(|route| Some(format!("for {}, {}", route.name, route.slo_breach.as_ref()?)));
        let slo_breach = slo_breach(load, samples, of_all.or(of_route));
        let ramp = Ramp::new(load, samples.iter().map(|sample| sample.measured()));
        let own_fault = samples.iter().filter(|sample| !sample.backlog_grows).find_map(|sample| sample.fault.clone());
        let own_fault = own_fault.map(|of_one_trial| errors.summary().unwrap_or(of_one_trial));
        // A ramp may pass the limit too late for the thirds of a trial to show it.
        let gave_way = ramp.iter().flat_map(|ramp| &ramp.gave_way).find(|gave_way| gave_way.backlog_grows);
        let shortfall = shortfall.or(gave_way.map(|_| BACKLOG_GROWS.to_owned()));
        let fault = own_fault.or(shortfall).or_else(|| slo_breach.clone());
        Some(Self {
            load: load.rate,
            offered_per_second: mean_of(samples, |sample| sample.per_second(|interval| interval.offered)),
            holds: fault.is_none(),
            fault,
            slo_breach,
            errors_have_budget: !errors.is_empty()
                && samples.iter().all(|it| it.errors_have_budget || it.errors.is_empty()),
            errors,
            routes,
            ramp,
            generator_is_limit,
            peak_backlog: samples.iter().flat_map(|sample| sample.measured()).map(|interval| interval.backlog).max()?,
            alert_latency_p50_ms: alerts.milliseconds_at(50.0),
            alert_latency_p99_ms: alerts.milliseconds_at(99.0),
            alert_latency_max_ms: alerts.milliseconds_at(100.0),
            alert_latency_histogram: Checked::of(&alerts),
        })
    }
}
