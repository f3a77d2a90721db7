//! Runs a job's contenders in turns, so that a drift in the machine's speed falls on them all alike.

use super::{Failure, Job, Measurement, Results, Trial};
use crate::error::Result;

pub trait Progress {
    /// `done` of `total` trials are over, and `next` describes what starts now.
    fn advance(&self, done: u64, total: u64, next: &str);
}

pub fn measure(job: &dyn Job, progress: &dyn Progress) -> Result<Results> {
    let heats = job.heats();
    let total = heats.iter().flatten().map(|entrant| entrant.repetitions).sum();
    let (mut done, mut measurements) = (0, Vec::new());
    for (index, entrants) in heats.into_iter().enumerate() {
        progress.advance(done, total, "making the input and its right answer");
        let contenders = job.prepare(index)?;
        let mut outcomes: Vec<Result<Vec<Trial>, Failure>> = entrants.iter().map(|_| Ok(Vec::new())).collect();
        for round in 0..entrants.iter().map(|entrant| entrant.repetitions).max().unwrap_or(0) {
            // Each round starts one further on, so that nobody always runs first.
            let order = (0..entrants.len()).map(|turn| (turn + round as usize) % entrants.len());
            for place in order.filter(|&place| round < entrants[place].repetitions) {
                progress.advance(done, total, &entrants[place].label());
                done += 1;
                if let Ok(trials) = &mut outcomes[place] {
                    match contenders[place].trial() {
                        Ok(trial) => trials.push(trial),
                        Err(failure) => outcomes[place] = Err(failure),
                    }
                }
            }
        }
        measurements
            .extend(entrants.into_iter().zip(outcomes).map(|(entrant, outcome)| Measurement::new(entrant, outcome)));
    }
    Ok(Results::new(job.workload(), measurements))
}
