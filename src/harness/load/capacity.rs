//! Searches for the highest load that a contender sustains.
//!
//! One trial at each rate brackets the limit and narrows it. Both ends are then confirmed: the best rate must hold in
//! repeated trials, and the rate above it must fail a second time. If either does not, the search goes on past it.

use std::collections::BTreeMap;

use crate::harness::standard::THROUGHPUT;
use crate::harness::{
    Capacity, Case, Contender, Failure, Job, LiveFigures, Load, Measurement, Metrics, Progress, Results, Trial,
};
use crate::support::error::{Error, Result};
use crate::support::interrupt;
use crate::support::notice::Notify;
use crate::support::time::{Micros, SECOND};
use crate::support::units::{rounded_count, three_digits};

/// The search goes down to the rate at which a trial has this many items, or to the first rate if that is lower.
const MIN_ITEMS: f64 = 10.0;
const MAX_RATE: u64 = 10_000_000_000;
/// The factor between rates until the limit is bracketed.
const STRIDE: f64 = 4.0;
/// The search ends when the rate that fails is within this factor of the one that holds.
const CLOSE_ENOUGH: f64 = 1.05;

/// One trial may fail because the machine was busy with something else.
const FAILURES_TO_CONFIRM: usize = 2;
/// A failure is doubted, and tried again, once this many trials in a row have held below it.
const HOLDS_TO_DOUBT: usize = 2;

/// The trials at one rate.
struct Step {
    held: Vec<Trial>,
    failed: Vec<Trial>,
    /// It is made from the trials that decide the rate.
    result: Measurement,
}

impl Step {
    /// Whether one trial alone says that the rate fails.
    fn is_in_doubt(&self) -> bool {
        self.held.is_empty() && self.failed.len() < FAILURES_TO_CONFIRM
    }
}

struct Search {
    case: Case,
    load: Load,
    /// Of a recording, the records of its busiest second. The rates that are tried are those of that second, because its
    /// mean may be far too low to search by.
    recorded_peak: Option<f64>,
    /// A rate that is tried, over the mean rate of its load.
    peak_per_mean: f64,
    tried: BTreeMap<u64, Step>,
    holds_in_a_row: usize,
    seconds_left: f64,
    /// In seconds. A trial goes on after its load while the backlog clears.
    longest_trial: f64,
    failure: Option<Failure>,
}

/// Rounds a rate to three significant digits, so that it is easy to read and to type.
fn round(rate: f64) -> u64 {
    let unit = 10f64.powf(rate.log10().floor() - 2.0);
    (((rate / unit).round() * unit).round() as u64).clamp(1, MAX_RATE)
}

fn describe(trial: &Trial) -> String {
    let achieved = rounded_count(trial.sample.items() / trial.sample.seconds);
    match trial.latency.milliseconds_at(99.0) {
        Some(p99) => format!("achieved {achieved}/s, p99 {} ms", three_digits(p99)),
        None => format!("achieved {achieved}/s"),
    }
}

impl Search {
    fn new(case: Case, max_time: Micros, live: Option<LiveFigures>) -> Result<Self> {
        let load = case.load.clone().ok_or_else(|| Error::invalid("a search needs a --load to start from"))?;
        let load = Load { give_up_lag: Some(Micros((load.end() / 3).max(SECOND))), live, ..load };
        let case = Case { repetitions: case.repetitions.max(2), ..case };
        if load.end().saturating_mul(case.repetitions as i64) > max_time.0 {
            return Err(Error::invalid(format!(
                "--max-time {max_time} is too short for {} trials of {}: raise it, or lower --duration or --warmup",
                case.repetitions,
                Micros(load.end())
            )));
        }
        let recording = load.playback.as_ref().map(|playback| &playback.recording);
        let recorded_peak = recording.map(|recording| recording.peak_per_second());
        let peak_per_mean = recorded_peak.zip(recording).map_or(1.0, |(peak, recording)| peak / recording.per_second());
        Ok(Self {
            case,
            longest_trial: Micros(load.end()).as_seconds(),
            load,
            recorded_peak,
            peak_per_mean,
            tried: BTreeMap::new(),
            holds_in_a_row: 0,
            seconds_left: max_time.as_seconds(),
            failure: None,
        })
    }

    /// The rates that failed, from the lowest up.
    fn failed(&self) -> impl Iterator<Item = (u64, &Step)> {
        self.tried.iter().map(|(&rate, step)| (rate, step)).filter(|(_, step)| !step.result.holds())
    }

    /// The rates below every failure, from the highest down, each with the trials that it still needs.
    fn held(&self) -> impl Iterator<Item = (u64, u64)> {
        let below = self.tried.range(..self.failed().next().map_or(u64::MAX, |(rate, _)| rate));
        below.rev().map(|(&rate, step)| (rate, self.case.repetitions.saturating_sub(step.held.len() as u64)))
    }

    fn next_rate(&self) -> Option<u64> {
        let may_start = self.seconds_left >= Micros(self.load.end()).as_seconds();
        self.next_rate_given(((self.seconds_left / self.longest_trial) as u64).max(may_start.into()))
    }

    fn next_rate_given(&self, trials_left: u64) -> Option<u64> {
        if self.failure.is_some() || trials_left == 0 {
            return None;
        }
        let repetitions = self.case.repetitions;
        let doubted = self.failed().next().filter(|(_, step)| step.is_in_doubt()).map(|(rate, _)| rate);
        let Some((best, needed)) = self.held().next() else { return self.new_rate().or(doubted) };
        let is_assured = self.held().any(|(_, needed)| needed == 0);
        // Until some rate is confirmed, time is kept for a confirmation that fails and one that does not.
        let reserve = if is_assured { repetitions } else { 2 * repetitions };
        let may_explore = trials_left > reserve;
        // Near its limit a contender may hold and fail by turns, so the last trials go to a rate that has never failed.
        let safe = self.held().find(|(rate, _)| self.tried[rate].failed.is_empty());
        if let Some((rate, _)) = safe.filter(|_| !is_assured && !may_explore) {
            return Some(rate);
        }
        let unconfirmed = (needed > 0).then_some(best);
        match self.new_rate().filter(|_| may_explore) {
            Some(new) if self.holds_in_a_row >= HOLDS_TO_DOUBT => doubted.or(Some(new)),
            Some(new) => Some(new),
            None if trials_left > needed => doubted.or(unconfirmed),
            None => unconfirmed.or(doubted),
        }
    }

    /// The rate that would tell most about the limit, unless that is known closely enough.
    fn new_rate(&self) -> Option<u64> {
        let first = self.load.rate * self.peak_per_mean;
        match (self.held().next(), self.failed().next()) {
            (None, None) => Some(round(first)),
            (None, Some((high, step))) => {
                let least = round((MIN_ITEMS / self.load.duration.as_seconds()).min(first));
                let achieved = step.result.figure(THROUGHPUT).filter(|&rate| rate > 0.0 && rate < 0.9 * high as f64);
                let lower = round(achieved.map_or(high as f64 / STRIDE, |rate| 0.8 * rate));
                (high > least).then(|| lower.clamp(least, high - 1))
            }
            (Some((low, _)), None) => (low < MAX_RATE).then(|| round(low as f64 * STRIDE)),
            (Some((low, _)), Some((high, _))) => {
                let is_close = high as f64 <= low as f64 * CLOSE_ENOUGH || high == low + 1;
                (!is_close).then(|| round((low as f64 * high as f64).sqrt()).clamp(low + 1, high - 1))
            }
        }
    }

    fn try_rate(&mut self, rate: u64, contender: &dyn Contender, metrics: &Metrics, notify: &Notify) {
        let load = self.load.at_rate(rate as f64 / self.peak_per_mean);
        let trial = match contender.paced(&load) {
            Ok(trial) => trial,
            Err(_) if interrupt::is_requested() => return,
            Err(failure) => {
                self.failure = Some(failure);
                return;
            }
        };
        let seconds = trial.sample.load.as_ref().map_or(f64::INFINITY, |load| load.elapsed_seconds);
        self.seconds_left -= seconds;
        self.longest_trial = self.longest_trial.max(seconds);
        let figures = describe(&trial);
        let mut case = Case { load: Some(load), ..self.case.clone() };
        case.params.insert("load".to_owned(), rounded_count(rate as f64).into());
        let speed = self.recorded_peak.map(|peak| rate as f64 / peak);
        let speed = speed.map(|speed| format!(" ({}×)", three_digits(speed))).unwrap_or_default();
        let judge = |trials: &[Trial]| Measurement::new(case.clone(), Ok(trials.to_vec()), metrics);
        let (mut held, mut failed) = self.tried.remove(&rate).map(|step| (step.held, step.failed)).unwrap_or_default();
        let alone = judge(std::slice::from_ref(&trial));
        if alone.holds() {
            held.push(trial);
            self.holds_in_a_row += 1;
        } else {
            failed.push(trial);
            self.holds_in_a_row = 0;
        }
        let outcome = alone.fault().map_or("holds".to_owned(), |fault| format!("fails: {fault}"));
        let number = held.len() + failed.len();
        notify(format!("{}{speed}, trial {number}: {figures}; {outcome}", case.label()));

        let fails = held.is_empty() || failed.len() >= FAILURES_TO_CONFIRM;
        let mut result = judge(if fails { &failed } else { &held });
        if !fails && let Some(fault) = judge(&failed).fault() {
            result.notes.push(format!("one more trial failed, and is left out because no other did: {fault}"));
        }
        self.tried.insert(rate, Step { held, failed, result });
    }

    fn finish(self, results: &mut Results) {
        // A wrong answer at any rate takes away the figures at all of them.
        if let Some(failure) = self.failure {
            results.results.push(Measurement::new(self.case, Err(failure), &results.metrics));
            return;
        }
        let failed = self.failed().find(|(_, step)| !step.is_in_doubt());
        let lowest = self.failed().next().and_then(|(_, step)| step.result.load.as_ref());
        let by_generator = lowest.is_some_and(|load| load.generator_is_limit);
        let holds_per_second = self.held().find(|(_, needed)| *needed == 0).map(|(rate, _)| rate);
        let fails_per_second = failed.map(|(rate, _)| rate);
        let speed = |rate: Option<u64>| Some(rate? as f64 / self.recorded_peak?);
        results.capacity.push(Capacity {
            holds_per_second,
            fails_per_second,
            holds_speed: speed(holds_per_second),
            fails_speed: speed(fails_per_second),
            fault: failed.and_then(|(_, step)| step.result.fault().map(str::to_owned)),
            generator_is_limit: by_generator,
            is_settled: self.next_rate_given(u64::MAX).is_none(),
            case: self.case.clone(),
        });
        results.results.extend(self.tried.into_values().map(|step| step.result));
    }
}

/// `max_time` bounds the time that each contender spends in trials. The searches of a group are interleaved.
pub fn search(
    job: &dyn Job,
    metrics: &Metrics,
    max_time: Micros,
    progress: &dyn Progress,
    notify: &Notify,
) -> Result<Results> {
    let start =
        |group: Vec<Case>| group.into_iter().map(|case| Search::new(case, max_time, progress.live_figures())).collect();
    let groups = job.groups().into_iter().map(start).collect::<Result<Vec<Vec<Search>>>>()?;
    let seconds_each = max_time.as_seconds();
    let mut results = Results::new(job.workload(), metrics);
    let total = seconds_each * groups.iter().flatten().count() as f64;
    let mut spent_before = 0.0;
    for (index, mut searches) in groups.into_iter().enumerate().take_while(|_| !interrupt::is_requested()) {
        let contenders = match job.prepare(index) {
            Ok(contenders) => contenders,
            Err(Error::Interrupted) => break,
            Err(error) if index == 0 => return Err(error),
            // The other groups still run and are saved, so that an error late in a long sweep loses nothing.
            Err(error) => {
                results.errors.push(error.to_string());
                continue;
            }
        };
        while !interrupt::is_requested() && searches.iter().any(|search| search.next_rate().is_some()) {
            for place in (0..searches.len()).take_while(|_| !interrupt::is_requested()) {
                let Some(rate) = searches[place].next_rate() else { continue };
                let spent: f64 = searches.iter().map(|search| seconds_each - search.seconds_left.max(0.0)).sum();
                progress.advance((spent_before + spent) as u64, total as u64, &searches[place].case.label());
                searches[place].try_rate(rate, contenders[place].as_ref(), metrics, notify);
            }
        }
        spent_before += seconds_each * searches.len() as f64;
        for search in searches {
            search.finish(&mut results);
        }
    }
    Ok(results.ended())
}
