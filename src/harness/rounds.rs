//! Runs a job's contenders in interleaved rounds, so that a drift in the machine's speed affects them all alike.

use super::{Case, Failure, Job, Measurement, Metrics, Progress, Results, Trial};
use crate::support::error::{Error, Result};
use crate::support::interrupt;

type Outcome = Result<Vec<Trial>, Failure>;

/// A case that is in several groups gets one result, from the trials of them all.
/// An interruption ends the run with the trials that have finished.
pub fn measure(job: &dyn Job, metrics: &Metrics, progress: &dyn Progress) -> Result<Results> {
    let groups = job.groups();
    let total = groups.iter().flatten().map(|case| case.repetitions).sum();
    let (mut done, mut outcomes, mut errors) = (0, Vec::<(Case, Outcome)>::new(), Vec::new());
    for (index, cases) in groups.into_iter().enumerate().take_while(|_| !interrupt::is_requested()) {
        progress.advance(done, total, "making the input and its right answer");
        let rows: Vec<_> = cases.iter().map(|case| row_of(case, &mut outcomes)).collect();
        let contenders = match job.prepare(index) {
            Ok(contenders) => contenders,
            Err(Error::Interrupted) => break,
            Err(error) if index == 0 => return Err(error),
            // The other groups still run and are saved, so that an error late in a long sweep loses nothing.
            Err(error) => {
                rows.iter().for_each(|&row| outcomes[row].1 = Err(Failure::Skipped(error.to_string())));
                errors.push(error.to_string());
                continue;
            }
        };
        for place in order(&cases).take_while(|_| !interrupt::is_requested()) {
            progress.advance(done, total, &cases[place].label());
            done += 1;
            let (outcome, contender) = (&mut outcomes[rows[place]].1, &contenders[place]);
            let Ok(trials) = outcome else { continue };
            match cases[place].load.as_ref().map_or_else(|| contender.trial(), |load| contender.paced(load)) {
                Ok(trial) => trials.push(trial),
                Err(_) if interrupt::is_requested() => {}
                Err(failure) => *outcome = Err(failure),
            }
        }
    }
    outcomes.retain(|(_, outcome)| !outcome.as_ref().is_ok_and(Vec::is_empty));
    let results = outcomes.into_iter().map(|(case, outcome)| Measurement::new(case, outcome, metrics)).collect();
    Ok(Results { results, errors, ..Results::new(job.workload(), metrics) }.ended())
}

fn row_of(case: &Case, outcomes: &mut Vec<(Case, Outcome)>) -> usize {
    outcomes.iter().position(|(known, _)| known == case).unwrap_or_else(|| {
        outcomes.push((case.clone(), Ok(Vec::new())));
        outcomes.len() - 1
    })
}

/// The order rotates each round, so no contender always runs first.
fn order(cases: &[Case]) -> impl Iterator<Item = usize> {
    let rounds = cases.iter().map(|case| case.repetitions).max().unwrap_or(0);
    (0..rounds).flat_map(move |round| {
        let places = (0..cases.len()).map(move |turn| (turn + round as usize) % cases.len());
        places.filter(move |&place| round < cases[place].repetitions)
    })
}
