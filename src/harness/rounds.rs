//! Runs a job's contenders in interleaved rounds, so that a drift in the machine's speed affects them all alike.

use std::time::{Duration, Instant};

use itertools::Itertools;
use rand::Rng;
use rand::seq::SliceRandom;

use super::contender::{by_process, run_together};
use super::results::measurement::aggregate;
use super::results::ratios::{Compared, Ratios};
use super::shared_core::{PARALLEL, SharedCore, Sharing, find_sharing, refusal_notices};
use super::stats::pairs::MIN_PAIRS;
use super::{Adaptive, Aggregate, Case, Contender, Failure, Job, Measurement};
use super::{Metric, Metrics, Progress, Results, Trial};
use crate::support::error::{Error, Result};
use crate::support::interrupt;
use crate::support::latency::Latencies;
use crate::support::time::Micros;

/// An interval is narrow when its upper end is at most this many times its estimate.
const NARROW: f64 = 1.02;
/// A few trials can agree by chance, so no interval counts as narrow before this many rounds.
const MIN_NARROW_ROUNDS: u64 = 10;

type Outcome = Result<Vec<Trial>, Failure>;

struct Row {
    case: Case,
    outcome: Outcome,
    /// The row of its baseline.
    baseline: Option<usize>,
    sharing: Sharing,
    /// The runs on one core with its baseline, whose trial comes first.
    shared: Vec<[Trial; 2]>,
}

struct Rounds<'a> {
    metrics: &'a Metrics,
    progress: &'a dyn Progress,
    rows: Vec<Row>,
    shared_core: SharedCore,
    /// The trials that have run, and those that are known to be needed.
    done: u64,
    total: u64,
}

fn adaptive(case: &Case) -> Adaptive {
    if case.load.is_some() { Adaptive::default() } else { case.adaptive }
}

fn most_trials(case: &Case) -> u64 {
    case.repetitions.max(adaptive(case).max_repetitions)
}

fn is_narrow(figure: f64, interval: Option<[f64; 2]>) -> bool {
    interval.is_some_and(|[_, high]| high <= NARROW * figure)
}

/// `max_time` bounds the rounds that are added to the cases' repetitions, and is shared out among the groups.
///
/// A case that is in several groups gets one result, from the trials of them all.
/// An interruption ends the run with the trials that have finished.
pub fn measure(job: &dyn Job, metrics: &Metrics, max_time: Micros, progress: &dyn Progress) -> Result<Results> {
    let groups = job.groups();
    let metrics = &job.metrics(metrics);
    let mut started = Instant::now();
    let total = groups.iter().flatten().map(|case| adaptive(case).warmups + case.repetitions).sum();
    let mut rounds = Rounds { metrics, progress, rows: Vec::new(), shared_core: SharedCore::default(), done: 0, total };
    let mut errors = Vec::new();
    for (index, cases) in groups.iter().enumerate().take_while(|_| !interrupt::is_requested()) {
        progress.advance(rounds.done, rounds.total, "preparing the input");
        let rows = rounds.rows_of(cases);
        let preparing = Instant::now();
        let prepared = job.prepare(index);
        // Making our own input counts against the time, but the user's --setup does not.
        if metrics.times_whole_trials() {
            started += preparing.elapsed();
        }
        let deadline = started + max_time.duration().mul_f64((index + 1) as f64 / groups.len() as f64);
        match prepared {
            Ok(contenders) => rounds.run_group(&rows, &contenders, deadline),
            Err(Error::Interrupted) => break,
            Err(error) if index == 0 => return Err(error),
            // The other groups still run and are saved, so that an error late in a long sweep loses nothing.
            Err(error) => {
                for row in rows {
                    rounds.rows[row].outcome = Err(Failure::Skipped(error.to_string()));
                }
                errors.push(error.to_string());
            }
        }
    }
    let notices = rounds.notices();
    Ok(Results { results: rounds.finish(), errors, notices, ..Results::new(job.workload(), metrics) }.ended())
}

/// Each round's order. Rounds come in blocks of two, of which the second runs in reverse, so any two contenders run
/// once in each order. Blocks after the first are shuffled, so that no contender tends to follow a certain other one.
fn orders(cases: usize, mut random: impl Rng) -> impl Iterator<Item = Vec<usize>> {
    let blocks = std::iter::successors(Some((0..cases).collect::<Vec<_>>()), move |order| {
        let mut order = order.clone();
        order.shuffle(&mut random);
        Some(order)
    });
    blocks.flat_map(|order| [order.clone(), order.into_iter().rev().collect()])
}

impl Rounds<'_> {
    fn rows_of(&mut self, cases: &[Case]) -> Vec<usize> {
        let mut rows = Vec::new();
        for case in cases {
            let known = self.rows.iter().position(|row| row.case == *case);
            let row = known.unwrap_or(self.rows.len());
            if known.is_none() {
                let baseline = case.baseline.map(|place| rows[place]);
                let case = case.clone();
                self.rows.push(Row {
                    case,
                    outcome: Ok(Vec::new()),
                    baseline,
                    sharing: Sharing::Untried,
                    shared: Vec::new(),
                });
            }
            rows.push(row);
        }
        rows
    }

    fn warm_up(&mut self, rows: &[usize], contenders: &[Box<dyn Contender>]) {
        let warmups: Vec<_> = rows.iter().map(|&row| adaptive(&self.rows[row].case).warmups).collect();
        for round in 0..warmups.iter().copied().max().unwrap_or(0) {
            let due = (0..rows.len()).filter(|&place| round < warmups[place]);
            self.run_round(due.map(|place| (rows[place], &*contenders[place])).collect());
        }
    }

    fn run_group(&mut self, rows: &[usize], contenders: &[Box<dyn Contender>], deadline: Instant) {
        self.warm_up(rows, contenders);
        let cases: Vec<_> = rows.iter().map(|&row| self.rows[row].case.clone()).collect();
        let least_rounds = cases.iter().map(|case| case.repetitions).max().unwrap_or(0);
        let most_rounds = cases.iter().map(most_trials).max().unwrap_or(0);
        let mut last_round = Duration::ZERO;
        for (round, order) in (0..most_rounds).zip(orders(cases.len(), rand::rng())) {
            let started = Instant::now();
            let is_out_of_time = started + last_round > deadline;
            let has_enough = round >= least_rounds && (is_out_of_time || self.is_done(rows, round));
            if has_enough || interrupt::is_requested() {
                break;
            }
            let due = order.into_iter().filter(|&place| round < most_trials(&cases[place])).collect_vec();
            self.total += due.iter().filter(|&&place| round >= cases[place].repetitions).count() as u64;
            for (row, trial) in self.run_round(due.iter().map(|&place| (rows[place], &*contenders[place])).collect()) {
                if let Ok(trials) = &mut self.rows[row].outcome {
                    trials.push(trial);
                }
            }
            for (place, case) in cases.iter().enumerate().filter(|(_, case)| adaptive(case).max_repetitions > 0) {
                if let Some(baseline) = case.baseline {
                    self.share_core(rows[place], [&*contenders[baseline], &*contenders[place]]);
                }
            }
            last_round = started.elapsed();
        }
    }

    /// Gives the trial of each row that has one. A contender that fails is not run again.
    fn run_round(&mut self, due: Vec<(usize, &dyn Contender)>) -> Vec<(usize, Trial)> {
        let mut trials = Vec::new();
        for mut group in by_process(due, |&(_, contender)| contender) {
            let case = &self.rows[group[0].0].case;
            self.progress.advance(self.done, self.total, &case.label());
            self.done += group.len() as u64;
            group.retain(|&(row, _)| self.rows[row].outcome.is_ok() && !interrupt::is_requested());
            let (rows, contenders): (Vec<_>, Vec<_>) = group.into_iter().unzip();
            let load = case.load.as_ref().map(|load| load.shown_in(self.progress.live_figures()));
            for (row, outcome) in rows.into_iter().zip(run_together(&contenders, load.as_ref())) {
                match outcome {
                    Ok(trial) => trials.push((row, trial)),
                    Err(_) if interrupt::is_requested() => {}
                    Err(failure) => self.rows[row].outcome = Err(failure),
                }
            }
        }
        trials
    }

    /// Sharpens a row's ratios of times with a run on one core with its baseline, where that is sound.
    fn share_core(&mut self, row: usize, [baseline, own]: [&dyn Contender; 2]) {
        let Some(compared) = self.compared(&self.rows[row]) else { return };
        let times = self.metrics.declared.iter().filter(|metric| compared.pairs(metric).has_parts()).collect_vec();
        // The first rounds show whether the work has one thread.
        let is_due = !times.is_empty() && compared.rounds[1].len() >= MIN_PAIRS;
        if !is_due || self.rows[row].sharing.is_refused() || interrupt::is_requested() {
            return;
        }
        let is_parallel = |trial: &Trial| times.iter().any(|metric| trial.is_parallel(metric));
        let sharing = if compared.rounds.into_iter().flatten().any(is_parallel) {
            Sharing::Refused(PARALLEL.to_owned())
        } else if self.rows[row].sharing == Sharing::Untried {
            find_sharing([&[baseline], &[own]])
        } else {
            Sharing::Safe
        };
        let row = &mut self.rows[row];
        row.sharing = sharing;
        if row.sharing == Sharing::Safe {
            match self.shared_core.run([&[baseline], &[own]], row.shared.len()) {
                Ok(trials) => row.shared.push(trials.map(|mut of_side| of_side.remove(0))),
                Err(_) if interrupt::is_requested() => {}
                Err(reason) => row.sharing = Sharing::Refused(reason),
            }
        }
        if row.sharing.is_refused() {
            row.shared.clear();
        }
    }

    fn notices(&self) -> Vec<String> {
        refusal_notices(self.rows.iter().filter_map(|row| match &row.sharing {
            Sharing::Refused(reason) if !interrupt::is_requested() => Some((row.case.label(), reason.as_str())),
            _ => None,
        }))
    }

    fn compared<'a>(&'a self, row: &'a Row) -> Option<Compared<'a>> {
        let baseline = &self.rows[row.baseline?];
        let trials = [baseline.outcome.as_ref().ok()?, row.outcome.as_ref().ok()?];
        Some(Compared { rounds: trials.map(Vec::as_slice), on_shared_core: &row.shared })
    }

    fn ratios(&self, row: &Row) -> Option<Ratios> {
        let cases = self.rows.iter().filter(|row| row.baseline.is_some()).count();
        Some(Ratios::new(&self.rows[row.baseline?].case, self.compared(row)?, self.metrics, cases))
    }

    /// Whether a block has just ended, and more trials would add little.
    fn is_done(&self, rows: &[usize], rounds: u64) -> bool {
        let may_stop = rounds >= MIN_NARROW_ROUNDS && rounds.is_multiple_of(2);
        may_stop && rows.iter().all(|&row| self.has_narrow_intervals(&self.rows[row]))
    }

    /// The intervals that matter are those of the main metric, and of each metric that is compared with a baseline.
    fn is_watched(&self, metric: &Metric) -> bool {
        let is_main = self.metrics.main().is_some_and(|main| main.key == metric.key);
        // A metric with a resolution may be too small a figure for its interval ever to be narrow.
        let is_compared = metric.aggregate == Aggregate::TrimmedMean && metric.resolution.is_none();
        is_main || is_compared
    }

    fn has_narrow_intervals(&self, row: &Row) -> bool {
        let Ok(trials) = &row.outcome else { return true };
        if adaptive(&row.case).max_repetitions == 0 {
            return true;
        }
        let samples: Vec<_> = trials.iter().map(|trial| &trial.sample).collect();
        let ratios = self.ratios(row).map(|ratios| ratios.metrics).unwrap_or_default();
        self.metrics.declared.iter().filter(|metric| self.is_watched(metric)).all(|metric| {
            let own = aggregate(metric, &samples, &Latencies::default());
            own.is_none_or(|(figure, interval)| is_narrow(figure, interval))
                && ratios.get(&metric.key).is_none_or(|found| is_narrow(found.ratio, found.interval))
        })
    }

    fn finish(self) -> Vec<Measurement> {
        let ratios: Vec<_> = self.rows.iter().map(|row| self.ratios(row)).collect();
        let mut results = Vec::new();
        for (Row { mut case, outcome, .. }, ratios) in self.rows.into_iter().zip(ratios) {
            match &outcome {
                Ok(trials) if trials.is_empty() => continue,
                Ok(trials) if adaptive(&case).max_repetitions > 0 => case.repetitions = trials.len() as u64,
                _ => {}
            }
            let mut result = Measurement::new(case, outcome, self.metrics);
            result.ratios = ratios;
            results.push(result);
        }
        results
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use rand::SeedableRng;

    use super::*;
    use crate::harness::{MeasurementSettings, standard};
    use crate::settings::Keys;

    /// Its first trial takes 100 s, and the others take these times in turn.
    #[derive(Clone)]
    struct Fake(&'static [f64], Cell<usize>);

    impl Contender for Fake {
        fn trial(&self) -> Result<Trial, Failure> {
            let count = self.1.replace(self.1.get() + 1);
            Ok(Trial::new(1, if count == 0 { 100.0 } else { self.0[count % self.0.len()] }))
        }
    }

    impl Job for Fake {
        fn workload(&self) -> Keys {
            Keys::new()
        }

        fn groups(&self) -> Vec<Vec<Case>> {
            vec![vec![MeasurementSettings::default().case("fake", "fake", Keys::new())]]
        }

        fn prepare(&self, _: usize) -> Result<Vec<Box<dyn Contender>>> {
            Ok(vec![Box::new(self.clone())])
        }
    }

    impl Progress for Fake {
        fn advance(&self, done: u64, total: u64, _: &str) {
            assert!(done < total);
        }
    }

    #[test]
    fn after_a_warm_up_rounds_go_on_until_the_interval_is_narrow_or_the_time_is_up() {
        let rounds = |times, max_time| {
            let job = Fake(times, Cell::new(0));
            let metrics = standard::metrics("item", Vec::new(), Vec::new());
            let result = measure(&job, &metrics, Micros::seconds(max_time), &job).unwrap().results.remove(0);
            assert!(result.samples.iter().all(|sample| sample.seconds < 100.0));
            assert_eq!(result.case.repetitions, result.samples.len() as u64);
            result.samples.len()
        };
        assert_eq!(rounds(&[1.0], 3600), 10);
        assert_eq!(rounds(&[1.0, 1.08], 3600), 18);
        assert_eq!(rounds(&[1.0, 2.0], 3600), 30);
        assert_eq!(rounds(&[1.0, 2.0], 0), 3);
    }

    #[test]
    fn three_contenders_run_in_every_order_and_each_block_is_its_own_mirror_image() {
        let rounds = orders(3, rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1)).take(40).collect_vec();
        assert_eq!((rounds.iter().unique().count(), &rounds[0][..]), (6, &[0, 1, 2][..]));
        assert!(rounds.chunks(2).all(|block| block[0].iter().eq(block[1].iter().rev())));
    }
}
