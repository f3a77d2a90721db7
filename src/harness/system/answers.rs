//! Matches a system's rows with the true ones, in memory.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use super::observed::Observed;
use super::tally::{Surplus, Tally};
use crate::harness::{Failure, Trial};
use crate::support::time::{Micros, Time};

/// All the times that the system gave one row.
#[derive(Default)]
struct Given {
    /// Those that no true row has claimed yet, the latest first.
    arrivals: Vec<Duration>,
    is_true: bool,
}

pub struct Answers<R> {
    observed: Observed<R>,
    /// Gives the part of a row by which it is matched.
    compared: fn(R) -> R,
    given: HashMap<R, Given, foldhash::fast::RandomState>,
    tally: Tally<R>,
}

impl<R: Clone + Eq + Hash> Answers<R> {
    /// The rows of a system that is not exact are matched `without_estimates`.
    pub fn new(observed: Observed<R>, is_exact: bool, without_estimates: fn(R) -> R) -> Self {
        let compared = if is_exact { std::convert::identity } else { without_estimates };
        let mut given = HashMap::<R, Given, _>::default();
        for (row, arrival) in observed.rows.iter().rev() {
            given.entry(compared(row.clone())).or_default().arrivals.push(*arrival);
        }
        Self { tally: Tally::new(&observed, is_exact), observed, compared, given }
    }

    pub fn observed(&self) -> &Observed<R> {
        &self.observed
    }

    /// For a job whose rows are spooled, and which matches them itself.
    pub fn parts(&mut self) -> (&Observed<R>, &mut Tally<R>) {
        (&self.observed, &mut self.tally)
    }

    /// Takes the true rows that are due at one time. Times must rise from call to call.
    pub fn expect(&mut self, due: Time, rows: impl IntoIterator<Item = R>) {
        let due = Micros(due).duration();
        let mut count = 0;
        let mut last_arrival = None;
        for row in rows.into_iter().map(self.compared) {
            match self.claim(&row) {
                Some(arrival) => {
                    count += 1;
                    last_arrival = last_arrival.max(Some(arrival));
                }
                None => self.tally.add_missing(due, row),
            }
        }
        if let Some(arrival) = last_arrival {
            self.tally.add_together(due, count, arrival);
        }
    }

    /// Gives the earliest arrival of a true row that has not been claimed yet.
    fn claim(&mut self, row: &R) -> Option<Duration> {
        let given = self.given.get_mut(row)?;
        let arrival = given.arrivals.pop()?;
        given.is_true = true;
        Some(arrival)
    }

    /// See [`Tally::judge`].
    pub fn judge(mut self, trial: Trial, show: impl Fn(&R) -> String) -> Result<Trial, Failure> {
        for (row, Given { arrivals, is_true }) in self.given {
            for arrival in arrivals {
                self.tally.add_surplus(Surplus { row: row.clone(), arrival, is_repeat: is_true });
            }
        }
        self.tally.judge(trial, show)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::load::sustain::LoadSample;
    use crate::harness::standard::{RECOVERY_SECONDS, ROWS_LOST, ROWS_REPEATED, ROWS_UNTRUE};
    use crate::harness::system::observed::Outage;
    use crate::harness::{Load, Released};
    use crate::support::time::SECOND;
    use crate::support::units::Rate;

    /// The true rows are the numbers 1 to 9, each due at that second. `rows` are given with their arrivals in seconds.
    fn answers(rows: impl IntoIterator<Item = (i64, f64)>, has_ended: bool, outage: Option<Outage>) -> Answers<i64> {
        let rows = rows.into_iter().map(|(row, at)| (row, Duration::from_secs_f64(at))).collect();
        let load = Load::new(Rate::per_second(1), Some(Micros::seconds(9)), Some(Micros::ZERO));
        let mut answers = Answers::new(
            Observed {
                rows,
                spool: None,
                released: Released::default(),
                origin: 0,
                load,
                has_ended,
                outage,
                errors: String::new(),
            },
            true,
            |row| row,
        );
        (1..=9).for_each(|row| answers.expect(row * SECOND, [row]));
        answers
    }

    fn judged(
        rows: impl IntoIterator<Item = (i64, f64)>,
        has_ended: bool,
        outage: Option<Outage>,
    ) -> Result<Trial, Failure> {
        let mut trial = Trial::default();
        trial.sample.load = Some(LoadSample::new(Vec::new(), 14.0, false, 0.0));
        answers(rows, has_ended, outage).judge(trial, i64::to_string)
    }

    fn timed(arrival: fn(f64) -> f64) -> Vec<(i64, f64)> {
        (1..=9).map(|row| (row, arrival(row as f64))).collect()
    }

    fn fault(trial: Result<Trial, Failure>) -> String {
        trial.unwrap().sample.load.unwrap().fault.unwrap_or("none".to_owned())
    }

    #[test]
    fn a_delay_or_a_stall_shows_in_the_latency_and_only_a_growing_one_fails() {
        let delayed = judged(timed(|due| due + 0.5), true, None);
        assert_eq!(delayed.as_ref().unwrap().alert_latency.milliseconds_at(50.0).unwrap().round(), 500.0);
        assert_eq!(fault(delayed), "none");
        assert_eq!(fault(judged(timed(|due| if (6.0..8.0).contains(&due) { 8.0 } else { due }), true, None)), "none");
        assert_eq!(fault(judged(timed(|due| due * 1.06), true, None)), "its rows come later and later");
        assert!(fault(judged(timed(|_| 9.1), true, None)).contains("flush"));
    }

    #[test]
    fn a_row_that_is_only_slow_is_not_wrong() {
        let prompt = timed(|due| due);
        let wrong = |trial: Result<Trial, Failure>| trial.err().unwrap().to_string();
        let slow = judged(prompt[..6].to_vec(), false, None);
        assert_eq!((slow.as_ref().unwrap().alert_latency.milliseconds_at(100.0).unwrap() / 100.0).round(), 70.0);
        assert!(fault(slow).contains("had not come"));
        assert_eq!(wrong(judged(prompt[..6].to_vec(), true, None)), "the row 7 is missing");
        assert_eq!(wrong(judged(prompt[1..].to_vec(), false, None)), "the row 1 is missing");
        assert_eq!(wrong(judged([(1, 1.0), (1, 1.1)], false, None)), "its row 1 is repeated");
        assert!(wrong(judged([(10, 1.0)], false, None)).starts_with("its row 10 is not true"));
    }

    #[test]
    fn an_idle_system_has_lost_the_rows_that_it_passed_over() {
        let verdict = |is_idle| {
            let mut answers = answers([(1, 1.0), (3, 3.0)], false, None);
            answers.parts().1.is_idle = is_idle;
            answers.judge(Trial::default(), i64::to_string).err().map(|wrong| wrong.to_string())
        };
        assert_eq!([false, true].map(verdict), [None, Some("the row 2 is missing".to_owned())]);
    }

    #[test]
    fn a_kill_is_answered_with_counts_and_the_time_to_catch_up() {
        let outage = Outage { start: Duration::from_millis(3500), end: Duration::from_millis(4500), loses_state: true };
        let rows = [(1, 1.0), (2, 2.0), (3, 3.0), (3, 5.0), (40, 5.0), (6, 6.9), (7, 7.0), (8, 8.0), (9, 9.0)];
        let sample = judged(rows, true, Some(outage)).unwrap().sample;
        let figures = [ROWS_LOST, ROWS_REPEATED, ROWS_UNTRUE, RECOVERY_SECONDS].map(|key| sample.figure(key).unwrap());
        assert_eq!(figures, [2.0, 1.0, 1.0, 3.5]);
        assert!(judged(rows[1..].to_vec(), true, Some(outage)).is_err());
        assert!(judged(rows, true, Some(Outage { loses_state: false, ..outage })).is_err());
    }
}
