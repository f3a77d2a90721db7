//! Runs a job's contenders in turns, so that a drift in the machine's speed falls on them all alike.

use super::{Entrant, Failure, Job, Measurement, Results, Trial};
use crate::error::{Error, Result};
use crate::interrupt;

pub trait Progress {
    /// `done` of `total` steps are over, and `next` describes what starts now.
    fn advance(&self, done: u64, total: u64, next: &str);
}

type Outcome = Result<Vec<Trial>, Failure>;

/// An entrant that is in several heats gets one result, from the trials of them all.
/// An interruption ends the run with the trials that have finished.
pub fn measure(job: &dyn Job, progress: &dyn Progress) -> Result<Results> {
    let heats = job.heats();
    let total = heats.iter().flatten().map(|entrant| entrant.repetitions).sum();
    let (mut done, mut outcomes) = (0, Vec::<(Entrant, Outcome)>::new());
    for (index, entrants) in heats.into_iter().enumerate().take_while(|_| !interrupt::is_requested()) {
        progress.advance(done, total, "making the input and its right answer");
        let rows: Vec<_> = entrants.iter().map(|entrant| row_of(entrant, &mut outcomes)).collect();
        let contenders = match job.prepare(index) {
            Ok(contenders) => contenders,
            Err(Error::Interrupted) => break,
            Err(error) if index == 0 => return Err(error),
            Err(error) => {
                rows.iter().for_each(|&row| outcomes[row].1 = Err(Failure::Skipped(error.to_string())));
                continue;
            }
        };
        for place in order(&entrants).take_while(|_| !interrupt::is_requested()) {
            progress.advance(done, total, &entrants[place].label());
            done += 1;
            let (outcome, contender) = (&mut outcomes[rows[place]].1, &contenders[place]);
            let Ok(trials) = outcome else { continue };
            match entrants[place].load.as_ref().map_or_else(|| contender.trial(), |load| contender.paced(load)) {
                Ok(trial) => trials.push(trial),
                Err(_) if interrupt::is_requested() => {}
                Err(failure) => *outcome = Err(failure),
            }
        }
    }
    outcomes.retain(|(_, outcome)| !outcome.as_ref().is_ok_and(Vec::is_empty));
    let measurements = outcomes.into_iter().map(|(entrant, outcome)| Measurement::new(entrant, outcome));
    Ok(Results::new(job.workload(), measurements.collect()).ended())
}

fn row_of(entrant: &Entrant, outcomes: &mut Vec<(Entrant, Outcome)>) -> usize {
    outcomes.iter().position(|(known, _)| known == entrant).unwrap_or_else(|| {
        outcomes.push((entrant.clone(), Ok(Vec::new())));
        outcomes.len() - 1
    })
}

/// Each round starts one further on, so that nobody always runs first.
fn order(entrants: &[Entrant]) -> impl Iterator<Item = usize> {
    let rounds = entrants.iter().map(|entrant| entrant.repetitions).max().unwrap_or(0);
    (0..rounds).flat_map(move |round| {
        let places = (0..entrants.len()).map(move |turn| (turn + round as usize) % entrants.len());
        places.filter(move |&place| round < entrants[place].repetitions)
    })
}
