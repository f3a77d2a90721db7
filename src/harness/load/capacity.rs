//! Searches for the highest load that a contender sustains.
//!
//! One trial at each rate brackets the limit and narrows it. The best rate must then hold in repeated
//! trials, and if it does not, the search goes on below it.

use std::collections::BTreeMap;

use crate::harness::standard::THROUGHPUT;
use crate::harness::{Capacity, Case, Contender, Failure, Job, Load, Measurement, Metrics, Progress, Results, Trial};
use crate::support::error::{Error, Result};
use crate::support::interrupt;
use crate::support::notice::Notify;
use crate::support::time::{Micros, SECOND};
use crate::support::units::{rounded_count, three_digits};

const MIN_RATE: u64 = 100;
const MAX_RATE: u64 = 10_000_000_000;
/// The factor between rates until the limit is bracketed.
const STRIDE: f64 = 4.0;
/// The search ends when the rate that fails is within this factor of the one that holds.
const CLOSE_ENOUGH: f64 = 1.05;

struct Search {
    case: Case,
    load: Load,
    tried: BTreeMap<u64, (Vec<Trial>, Measurement)>,
    seconds_left: f64,
    failure: Option<Failure>,
}

/// Rounds a rate to three significant digits, so that it is easy to read and to type.
fn round(rate: f64) -> u64 {
    let unit = 10f64.powf(rate.log10().floor() - 2.0);
    (((rate / unit).round() * unit).round() as u64).clamp(MIN_RATE, MAX_RATE)
}

impl Search {
    fn new(case: Case, max_time: Micros) -> Result<Self> {
        let load = case.load.clone().ok_or_else(|| Error::invalid("a search needs a --load to start from"))?;
        let load = Load { give_up_lag: Some(Micros((load.end() / 3).max(SECOND))), ..load };
        let case = Case { repetitions: case.repetitions.max(2), ..case };
        if load.end().saturating_mul(case.repetitions as i64) > max_time.0 {
            return Err(Error::invalid(format!(
                "--max-time {max_time} is too short for {} trials of {}: raise it, or lower --duration or --warmup",
                case.repetitions,
                Micros(load.end())
            )));
        }
        Ok(Self { case, load, tried: BTreeMap::new(), seconds_left: max_time.as_seconds(), failure: None })
    }

    fn lowest_failed(&self) -> Option<(u64, &Measurement)> {
        self.tried.iter().map(|(&rate, (_, result))| (rate, result)).find(|(_, result)| !result.holds())
    }

    /// The rates below every failure, from the highest down, each with the trials that it still needs.
    fn held(&self) -> impl Iterator<Item = (u64, u64)> {
        let below = self.tried.range(..self.lowest_failed().map_or(u64::MAX, |(rate, _)| rate));
        below.rev().map(|(&rate, (trials, _))| (rate, self.case.repetitions.saturating_sub(trials.len() as u64)))
    }

    fn next_rate(&self) -> Option<u64> {
        self.next_rate_given((self.seconds_left / Micros(self.load.end()).as_seconds()) as u64)
    }

    fn next_rate_given(&self, trials_left: u64) -> Option<u64> {
        if self.failure.is_some() || trials_left == 0 {
            return None;
        }
        let (best, repetitions) = (self.held().next(), self.case.repetitions);
        let is_assured = self.held().any(|(_, needed)| needed == 0);
        // Until some rate is confirmed, time is kept for a confirmation that fails and one that does not.
        let may_explore = trials_left >= if is_assured { repetitions } else { 2 * repetitions };
        let further = match (best, self.lowest_failed()) {
            (None, None) => return Some(round(self.load.rate)),
            (None, Some((high, result))) => {
                let achieved = result.figure(THROUGHPUT).filter(|&achieved| achieved < 0.9 * high as f64);
                return (high > MIN_RATE)
                    .then(|| round(achieved.map_or(high as f64 / STRIDE, |rate| 0.8 * rate + 1.0)));
            }
            (Some((low, _)), None) => (low < MAX_RATE).then(|| round(low as f64 * STRIDE)),
            (Some((low, _)), Some((high, _))) => {
                (high as f64 > low as f64 * CLOSE_ENOUGH).then(|| round((low as f64 * high as f64).sqrt()))
            }
        };
        further.filter(|_| may_explore).or(best.filter(|(_, needed)| *needed > 0).map(|(rate, _)| rate))
    }

    fn try_rate(&mut self, rate: u64, contender: &dyn Contender, metrics: &Metrics, notify: &Notify) {
        let load = Load { rate: rate as f64, ..self.load.clone() };
        let trial = match contender.paced(&load) {
            Ok(trial) => trial,
            Err(_) if interrupt::is_requested() => return,
            Err(failure) => return self.failure = Some(failure),
        };
        self.seconds_left -= trial.sample.load.as_ref().map_or(f64::INFINITY, |load| load.elapsed_seconds);
        let achieved = rounded_count(trial.sample.items() / trial.sample.seconds);
        let p99 =
            trial.latency.milliseconds_at(99.0).map_or(String::new(), |p99| format!(", p99 {} ms", three_digits(p99)));
        let mut trials = self.tried.remove(&rate).map(|(trials, _)| trials).unwrap_or_default();
        trials.push(trial);
        let mut case = Case { load: Some(load), ..self.case.clone() };
        case.params.insert("load".to_owned(), rounded_count(rate as f64).into());
        let result = Measurement::new(case, Ok(trials.clone()), metrics);
        let outcome = result.fault().map_or("holds".to_owned(), |fault| format!("fails: {fault}"));
        notify(format!("{}, trial {}: achieved {achieved}/s{p99}; {outcome}", result.case.label(), trials.len()));
        self.tried.insert(rate, (trials, result));
    }

    fn finish(self, results: &mut Results) {
        // A wrong answer at any rate takes away the figures at all of them.
        if let Some(failure) = self.failure {
            return results.results.push(Measurement::new(self.case, Err(failure), &results.metrics));
        }
        let failed = self.lowest_failed();
        let by_generator =
            failed.and_then(|(_, result)| result.load.as_ref()).is_some_and(|load| load.generator_is_limit);
        results.capacity.push(Capacity {
            holds_per_second: self.held().find(|(_, needed)| *needed == 0).map(|(rate, _)| rate),
            fails_per_second: failed.map(|(rate, _)| rate),
            fault: failed.and_then(|(_, result)| result.fault().map(str::to_owned)),
            generator_is_limit: by_generator,
            is_settled: self.next_rate_given(u64::MAX).is_none(),
            case: self.case.clone(),
        });
        results.results.extend(self.tried.into_values().map(|(_, result)| result));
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
    let start = |group: Vec<Case>| group.into_iter().map(|case| Search::new(case, max_time)).collect();
    let groups = job.groups().into_iter().map(start).collect::<Result<Vec<Vec<Search>>>>()?;
    let each = max_time.as_seconds();
    let (mut results, total) = (Results::new(job.workload(), metrics), each * groups.iter().flatten().count() as f64);
    let mut spent_before = 0.0;
    for (index, mut searches) in groups.into_iter().enumerate().take_while(|_| !interrupt::is_requested()) {
        let contenders = job.prepare(index)?;
        while !interrupt::is_requested() && searches.iter().any(|search| search.next_rate().is_some()) {
            for place in (0..searches.len()).take_while(|_| !interrupt::is_requested()) {
                let Some(rate) = searches[place].next_rate() else { continue };
                let spent: f64 = searches.iter().map(|search| each - search.seconds_left.max(0.0)).sum();
                progress.advance((spent_before + spent) as u64, total as u64, &searches[place].case.label());
                searches[place].try_rate(rate, contenders[place].as_ref(), metrics, notify);
            }
        }
        spent_before += each * searches.len() as f64;
        searches.into_iter().for_each(|search| search.finish(&mut results));
    }
    Ok(results.ended())
}
