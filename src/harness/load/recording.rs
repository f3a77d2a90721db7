//! When the records of a file happened, as a schedule that can be played at any speed.

use std::collections::BTreeMap;

use crate::support::time::{Micros, SECOND, Time};

const MILLISECOND: Time = 1000;

/// Counts the records of each millisecond.
#[derive(Default)]
pub struct RecordedTimes(BTreeMap<Time, u64>);

impl RecordedTimes {
    pub fn add(&mut self, time: Time) {
        *self.0.entry(time - time % MILLISECOND).or_default() += 1;
    }

    /// It is `None` if no time was added.
    pub fn finish(self) -> Option<Recording> {
        let first = *self.0.keys().next()?;
        let step = if self.0.keys().all(|time| time % SECOND == 0) { SECOND } else { MILLISECOND };
        let mut total = 0;
        let mut steps = Vec::new();
        for (time, count) in self.0 {
            steps.push(Step { start: time - first, before: total, count });
            total += count;
        }
        Some(Recording { length: steps.last()?.start + step, steps, step, total })
    }
}

#[derive(Debug, PartialEq)]
struct Step {
    /// From the first record's time.
    start: Time,
    /// How many records came before it, and how many in it.
    before: u64,
    count: u64,
}

/// The nth record of the file is due at the nth earliest time, so a record that is out of order holds no others back.
#[derive(Debug, PartialEq)]
pub struct Recording {
    steps: Vec<Step>,
    /// The precision of the times. The records of one step are spread evenly over it.
    step: Time,
    length: Time,
    total: u64,
}

impl Recording {
    pub fn length(&self) -> Micros {
        Micros(self.length)
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn per_second(&self) -> f64 {
        self.total as f64 / self.length().as_seconds()
    }

    /// The records of its busiest second.
    pub fn peak_per_second(&self) -> f64 {
        let second = SECOND.min(self.length) as f64;
        let start = self.busiest(second);
        (self.due_before(start + second) - self.due_before(start)) as f64 * SECOND as f64 / second
    }

    /// How many records are due before this many microseconds have been played. After its end, it starts again.
    pub fn due_before(&self, played: f64) -> u64 {
        let laps = (played / self.length as f64).floor();
        let within = played - laps * self.length as f64;
        let started = self.steps.partition_point(|step| (step.start as f64) < within);
        let in_lap = started.checked_sub(1).map_or(0, |last| {
            let Step { start, before, count } = self.steps[last];
            let share = ((within - start as f64) / self.step as f64).min(1.0);
            before + (count as f64 * share - 1e-9).ceil() as u64
        });
        laps as u64 * self.total + in_lap
    }

    /// Where the stretch of this many microseconds starts that has the most records.
    pub fn busiest(&self, length: f64) -> f64 {
        let fitting = self.steps.iter().take_while(|step| step.start as f64 + length <= self.length as f64);
        let records = |step: &&Step| self.due_before(step.start as f64 + length) - step.before;
        fitting.max_by_key(records).map_or(0.0, |step| step.start as f64)
    }
}

#[test]
fn whole_seconds_are_spread_evenly_and_a_gap_stays_empty() {
    let mut times = RecordedTimes::default();
    [13, 10, 10, 10, 10, 13, 13, 13, 13, 13].into_iter().for_each(|second| times.add(second * SECOND));
    let recording = times.finish().unwrap();
    let due = [0.0, 0.1, 0.3, 1.0, 2.9, 3.5, 4.0, 4.1].map(|seconds| recording.due_before(seconds * 1e6));
    assert_eq!(due, [0, 1, 2, 4, 4, 7, 10, 11]);
    assert_eq!((recording.per_second(), recording.busiest(1e6), recording.busiest(9e6)), (2.5, 3e6, 0.0));
}
