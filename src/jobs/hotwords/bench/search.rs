//! The search for the least memory in which one contender is accurate enough.

use itertools::Itertools;

use super::advice::reaches;
use crate::harness::standard::F1;
use crate::harness::{Failure, Trial, interval};
use crate::support::error::Result;

/// The sizes that are tried grow by this many steps for each doubling, from 1 KiB.
const STEPS_PER_DOUBLING: f64 = 4.0;

pub enum Found {
    /// With its trial on each seed.
    Enough(u64, Vec<Trial>),
    NotEnough,
    /// It crashed or was wrong in this size, or refused even the largest, which says nothing of how much it needs.
    Failed(u64, Failure),
}

pub struct Search<'a> {
    pub min_f1: f64,
    pub seeds: u64,
    /// The largest size.
    pub most: u64,
    /// Takes a size, and the number of a seed from 0.
    pub run: &'a dyn Fn(u64, u64) -> Result<Result<Trial, Failure>>,
}

impl Search<'_> {
    /// A size is enough if each of these seeds reaches the F1, and so does the interval of their mean.
    fn try_size(&self, size: u64, seeds: u64) -> Result<Found> {
        let mut trials = Vec::new();
        for seed in 0..seeds {
            match (self.run)(size, seed)? {
                Ok(trial) if trial.sample.figure(F1).is_some_and(|f1| reaches(f1, self.min_f1)) => trials.push(trial),
                Ok(_) => return Ok(Found::NotEnough),
                Err(Failure::Skipped(_)) if size < self.most => return Ok(Found::NotEnough),
                Err(failure) => return Ok(Found::Failed(size, failure)),
            }
        }
        let scores = trials.iter().filter_map(|trial| trial.sample.figure(F1)).collect_vec();
        let is_supported = interval(&scores).is_none_or(|[low, _]| reaches(low, self.min_f1));
        Ok(if is_supported { Found::Enough(size, trials) } else { Found::NotEnough })
    }

    /// It bisects on one seed, and then goes up to the first size that is enough on all.
    pub fn least(&self) -> Result<Found> {
        let most = self.most;
        let steps = (0..).map(|step| ((f64::from(step) / STEPS_PER_DOUBLING).exp2().round() as u64) << 10);
        let sizes = steps.take_while(|&size| size < most).chain([most]).dedup().collect_vec();
        let mut low = 0;
        let mut high = sizes.len();
        while low < high {
            let middle = low.midpoint(high);
            match self.try_size(sizes[middle], 1)? {
                Found::Enough(..) => high = middle,
                Found::NotEnough => low = middle + 1,
                failed => return Ok(failed),
            }
        }
        for &size in &sizes[low..] {
            match self.try_size(size, self.seeds)? {
                Found::NotEnough => {}
                found => return Ok(found),
            }
        }
        Ok(Found::NotEnough)
    }
}

#[test]
fn a_size_that_one_seed_fails_in_is_passed_over_and_a_crash_ends_the_search() {
    let search = |run: &dyn Fn(u64, u64) -> Result<f64, Failure>| {
        let run = |size, seed| Ok(run(size >> 10, seed).map(|f1| Trial::default().with(F1, f1)));
        match (Search { min_f1: 0.99, seeds: 4, most: 1 << 20, run: &run }).least().unwrap() {
            Found::Enough(size, trials) => format!("{} {}", size >> 10, trials.len()),
            Found::NotEnough => "none".to_owned(),
            Found::Failed(_, failure) => failure.to_string(),
        }
    };
    assert_eq!(search(&|size, seed| Ok(if size >= 32 + 4 * seed { 1.0 } else { 0.9 })), "45 4");
    assert_eq!(search(&|_, seed| Ok(if seed == 0 { 1.0 } else { 0.99 })), "none");
    assert_eq!(search(&|size, _| if size < 100 { Err(Failure::Skipped(String::new())) } else { Ok(1.0) }), "108 4");
    assert_eq!(search(&|size, _| if size < 100 { Err(Failure::Crashed("died".into())) } else { Ok(1.0) }), "died");
}
