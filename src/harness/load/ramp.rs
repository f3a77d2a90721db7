//! Finds the rate at which a rising load stopped being sustained.
//!
//! That is where the last stretch of trouble before the ramp's top began. Trouble that passed was a stall, not a limit.

use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::interval::Interval;
use super::schedule::Load;
use super::slo::Slo;
use crate::support::latency::Latencies;
use crate::support::time::{SECOND, Time};

/// A backlog is in trouble above twice its usual length, plus this many seconds of the load.
const SLACK_SECONDS: f64 = 0.01;
/// It has given way only if it then goes on to this much more.
const GROWN_SECONDS: f64 = 0.05;
/// One interval alone could be a stall.
const FEWEST_INTERVALS: usize = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ramp {
    pub top_per_second: f64,
    /// The lowest rate at which it did so in any trial.
    pub gave_way: Option<GaveWay>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GaveWay {
    pub per_second: f64,
    /// From the start of the warm-up.
    pub seconds: f64,
    pub cause: String,
    /// The contender stopped keeping up, whether or not something else gave way first.
    pub backlog_grows: bool,
}

impl Ramp {
    /// It is `None` unless the load has a ramp.
    pub fn new<'a>(load: &Load, timelines: impl Iterator<Item = &'a [Interval]>) -> Option<Self> {
        if !load.stages.iter().any(|stage| stage.ramp) {
            return None;
        }
        let rate_of = |interval: &Interval| load.rate_at((interval.start_seconds * SECOND as f64) as Time);
        let mut top_per_second = 0.0_f64;
        let mut found = Vec::new();
        for timeline in timelines {
            let top = timeline.iter().position_max_by(|a, b| rate_of(a).total_cmp(&rate_of(b)))?;
            let rising = &timeline[..=top];
            let end = rising[top].start_seconds + rising[top].seconds;
            top_per_second = top_per_second.max(load.rate_at((end * SECOND as f64).round() as Time - 1));
            let of_backlog = start_of_backlog(rising);
            let of_slo = load.slo.as_ref().and_then(|slo| start_of_breach(rising, slo));
            let of_errors = start_of_errors(rising, load.slo.as_ref());
            let causes = [of_backlog.map(|start| (start, "the backlog began to grow".to_owned())), of_slo, of_errors];
            found.extend(causes.into_iter().flatten().min_by_key(|(start, _)| *start).map(|(start, cause)| GaveWay {
                per_second: rate_of(&rising[start]),
                seconds: rising[start].start_seconds,
                cause,
                backlog_grows: of_backlog.is_some(),
            }));
        }
        Some(Self { top_per_second, gave_way: found.into_iter().min_by(|a, b| a.per_second.total_cmp(&b.per_second)) })
    }
}

/// The first of the bad intervals after the last good one. `is_bad` gives `None` for one that shows nothing.
fn start_of_trouble(rising: &[Interval], is_bad: impl Fn(&Interval) -> Option<bool>) -> Option<usize> {
    let judged = rising.iter().enumerate().rev().filter_map(|(place, interval)| Some((place, is_bad(interval)?)));
    let bad = judged.take_while(|(_, is_bad)| *is_bad).map(|(place, _)| place).collect_vec();
    bad.last().copied().filter(|_| bad.len() >= FEWEST_INTERVALS)
}

fn start_of_backlog(rising: &[Interval]) -> Option<usize> {
    // One item may always be under way, which at a low rate is a long time.
    let in_seconds = |interval: &Interval| {
        let per_second = interval.offered as f64 / interval.seconds;
        (interval.offered > 0).then(|| interval.backlog.saturating_sub(1) as f64 / per_second)
    };
    let lengths = rising.iter().filter_map(in_seconds).collect_vec();
    let usual = lengths.iter().copied().sorted_by(f64::total_cmp).nth(lengths.len() / 10)?;
    let limit = 2.0 * usual + SLACK_SECONDS;
    let start = start_of_trouble(rising, |interval| Some(in_seconds(interval)? > limit))?;
    let has_grown = *lengths.last()? > limit + GROWN_SECONDS && rising.last()?.backlog > rising[start].backlog;
    has_grown.then_some(start)
}

fn start_of_breach(rising: &[Interval], slo: &Slo) -> Option<(usize, String)> {
    let starts = slo.limits().iter().filter_map(|limit| {
        let is_broken = |interval: &Interval| {
            let mut latencies = Latencies::coarse();
            if !limit.of_alerts {
                latencies = interval.latency_histogram.decode().ok()?;
            } else if let Some(milliseconds) = interval.alert_latency_ms {
                latencies.record(Duration::from_secs_f64(milliseconds / 1e3), 1);
            }
            Some(!limit.is_kept_by(latencies.milliseconds_at(limit.percentile)?))
        };
        Some((start_of_trouble(rising, is_broken)?, format!("{} passed {}", limit.name(), limit.below)))
    });
    starts.min_by_key(|(start, _)| *start)
}

fn start_of_errors(rising: &[Interval], slo: Option<&Slo>) -> Option<(usize, String)> {
    let budget = slo.and_then(Slo::error_budget);
    let is_over = |interval: &Interval| {
        let ended = interval.achieved + interval.failed;
        (ended > 0).then(|| interval.failed > 0 && interval.failed as f64 / ended as f64 >= budget.unwrap_or(0.0))
    };
    let cause = if budget.is_some() { "errors passed their budget" } else { "requests began to fail" };
    Some((start_of_trouble(rising, is_over)?, cause.to_owned()))
}
