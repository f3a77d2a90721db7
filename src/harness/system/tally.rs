//! Sums up how a system's rows have compared with the true ones, and judges whether they were right and timely.

use std::collections::BTreeMap;
use std::time::Duration;

use super::observed::{Observed, Outage};
use crate::harness::standard::{RECOVERY_SECONDS, ROWS_LOST, ROWS_REPEATED, ROWS_RIGHT, ROWS_UNTRUE};
use crate::harness::{Failure, Load, SLOT, Trial};
use crate::support::latency::Latencies;
use crate::support::time::{Micros, Time};

/// Rows come later and later if their latency gains this share of the time that passes, and this much more.
const MAX_GROWTH: f64 = 0.03;
const JITTER: Duration = Duration::from_millis(50);
/// Rows that each have a time of their own are summed up in about this many groups, however long the trial is.
const GROUPS: Time = 2000;
/// The group of the rows that do not say when they were due.
const UNDATED: Duration = Duration::MAX;

/// A row that no true row has claimed.
pub struct Surplus<R> {
    pub row: R,
    pub arrival: Duration,
    pub is_repeat: bool,
}

/// The true rows that fall due at about one time.
struct Group<R> {
    /// When the last of those that came arrived, and the highest latency among them.
    arrival: Option<Duration>,
    latency: Option<Duration>,
    missing: u64,
    first_missing: Option<R>,
}

impl<R> Group<R> {
    fn came_before(&self, time: Duration) -> bool {
        self.arrival.is_some_and(|arrival| arrival < time)
    }
}

pub struct Tally<R> {
    load: Load,
    outage: Option<Outage>,
    errors: String,
    /// A row that is missing, repeated or not true makes the answer wrong, and is not only counted.
    is_exact: bool,
    /// Whether the rows are held against true ones at all.
    pub is_checked: bool,
    /// No more rows would have come. Otherwise those that are missing may only be slow.
    pub has_ended: bool,
    /// It has kept up with its input, and has then long given no row. So it has passed over what it lacks of earlier times.
    pub is_idle: bool,
    groups: BTreeMap<Duration, Group<R>>,
    latency: Latencies,
    right: u64,
    repeated: u64,
    untrue: u64,
    first_surplus: Option<Surplus<R>>,
}

impl<R> Tally<R> {
    pub fn new(observed: &Observed<R>, is_exact: bool) -> Self {
        Self {
            load: observed.load.clone(),
            outage: observed.outage,
            errors: observed.errors.clone(),
            is_exact,
            is_checked: true,
            has_ended: observed.has_ended,
            is_idle: false,
            groups: BTreeMap::new(),
            latency: Latencies::default(),
            right: 0,
            repeated: 0,
            untrue: 0,
            first_surplus: None,
        }
    }

    fn group(&mut self, due: Duration) -> &mut Group<R> {
        self.groups.entry(due).or_insert(Group { arrival: None, latency: None, missing: 0, first_missing: None })
    }

    /// Notes `count` true rows that are due together. Their one latency is that of the last to arrive.
    pub(super) fn add_together(&mut self, due: Duration, count: u64, last_arrival: Duration) {
        self.add_true(due, due, count, last_arrival);
    }

    fn add_true(&mut self, group: Duration, due: Duration, count: u64, arrival: Duration) {
        let latency = arrival.saturating_sub(due);
        if self.is_measured(due) {
            self.latency.record(latency, 1);
        }
        self.right += count;
        let group = self.group(group);
        group.arrival = group.arrival.max(Some(arrival));
        group.latency = group.latency.max(Some(latency));
    }

    pub(super) fn add_missing(&mut self, due: Duration, row: R) {
        let group = self.group(due);
        group.missing += 1;
        group.first_missing.get_or_insert(row);
    }

    /// A system that was killed answers only for the time before.
    pub(super) fn add_surplus(&mut self, surplus: Surplus<R>) {
        *(if surplus.is_repeat { &mut self.repeated } else { &mut self.untrue }) += 1;
        let is_held_against_it = self.killed().is_none_or(|killed| surplus.arrival < killed);
        if is_held_against_it && self.first_surplus.as_ref().is_none_or(|first| surplus.arrival < first.arrival) {
            self.first_surplus = Some(surplus);
        }
    }

    fn killed(&self) -> Option<Duration> {
        self.outage.filter(|outage| outage.loses_state).map(|outage| outage.start)
    }

    fn end_of_load(&self) -> Duration {
        Micros(self.load.end()).duration()
    }

    /// Whether a time is after the warm-up, and before the load ended.
    fn is_measured(&self, due: Duration) -> bool {
        self.load.warmup.duration() < due && due <= self.end_of_load()
    }

    pub fn has_latencies(&self) -> bool {
        !self.latency.0.is_empty()
    }

    fn measured(&self) -> impl DoubleEndedIterator<Item = (Duration, &Group<R>)> {
        self.groups.iter().map(|(due, group)| (*due, group)).filter(|(due, _)| self.is_measured(*due))
    }

    /// Whether the system's last rows had not come when the trial ended.
    fn is_overdue(&self) -> bool {
        let Some(last) = self.groups.values().next_back() else { return false };
        let is_lacking = if self.is_exact { last.missing > 0 } else { last.arrival.is_none() };
        is_lacking && !self.has_ended
    }

    /// The first row that is missing from the first `groups` groups.
    fn first_missing(&self, groups: usize) -> Option<&R> {
        self.groups.values().take(groups).find_map(|group| group.first_missing.as_ref())
    }

    /// Describes the first row that is not as it should be.
    fn first_difference(&self, show: impl Fn(&R) -> String) -> Option<String> {
        if let Some(first) = &self.first_surplus {
            let row = show(&first.row);
            return Some(match self.first_missing(usize::MAX) {
                _ if first.is_repeat => format!("its row {row} is repeated"),
                Some(lacking) => format!("its row {row} is not true; the first that it lacks is {}", show(lacking)),
                None => format!("its row {row} is not true"),
            });
        }
        let answered = match self.killed() {
            Some(killed) => self.groups.values().rposition(|group| group.came_before(killed))?,
            None if self.is_overdue() && !self.is_idle => return None,
            None if self.is_overdue() => self.groups.values().rposition(|group| group.arrival.is_some())?,
            None => self.groups.len(),
        };
        Some(format!("the row {} is missing", show(self.first_missing(answered)?)))
    }

    /// Why the rows are not timely, although the system may take its input in as fast as it comes.
    fn lateness(&self) -> Option<&'static str> {
        if self.is_overdue() {
            return Some("its last rows had not come when the trial ended");
        }
        if self.is_exact && self.right == 0 && self.untrue > 0 {
            return Some("none of its rows was true");
        }
        let end = self.end_of_load();
        let has_early_rows =
            self.groups.keys().next().is_some_and(|due| due.saturating_add(Duration::from_secs(1)) <= end);
        let first_arrival = self.groups.values().filter_map(|group| group.arrival).min();
        if has_early_rows && first_arrival.is_some_and(|arrival| arrival >= end) {
            return Some("it held rows back until its input ended, so it may need to flush its output");
        }
        // As with the backlog, the least values are compared, so that a stall that is made up for is no growth.
        let measured: Vec<_> = self.measured().filter_map(|(due, group)| Some((due, group.latency?))).collect();
        let third = measured.len().div_ceil(3);
        let early = &measured[..third];
        let late = &measured[measured.len() - third..];
        let least_latency = |groups: &[(Duration, Duration)]| groups.iter().map(|(_, latency)| *latency).min();
        let allowed = (late.first()?.0 - early.first()?.0).mul_f64(MAX_GROWTH) + JITTER;
        (least_latency(late)? > least_latency(early)? + allowed).then_some("its rows come later and later")
    }

    /// From the fault until the rows of some time are again all true, and about as prompt as they were before.
    fn recovery(&self, outage: Outage) -> Option<Duration> {
        let before = self.groups.values().filter(|group| group.came_before(outage.start));
        let usual = before.filter_map(|group| group.latency).max().unwrap_or_default() + JITTER;
        let is_well = |group: &&Group<R>| group.missing == 0 && group.latency.is_some_and(|latency| latency <= usual);
        let mut arrivals = self.groups.values().filter(is_well).filter_map(|group| group.arrival);
        let recovered = arrivals.find(|&arrival| arrival >= outage.end)?;
        Some(recovered - outage.start)
    }

    fn record_timeliness(&self, trial: &mut Trial) {
        trial.alert_latency.merge(&self.latency);
        let Some(sample) = &mut trial.sample.load else { return };
        sample.fault = self.lateness().map(str::to_owned);
        for (due, group) in self.groups.range(..=self.end_of_load()) {
            let place = sample.timeline.partition_point(|interval| interval.start_seconds < due.as_secs_f64());
            if let Some((interval, latency)) = sample.timeline.get_mut(place.saturating_sub(1)).zip(group.latency) {
                interval.note_alert(latency);
            }
        }
        if self.is_overdue() {
            sample.gave_up = true;
            // Rows that never came have been late for at least as long as the trial went on.
            let elapsed = Duration::from_secs_f64(sample.elapsed_seconds);
            let unanswered = self.groups.iter().rev().take_while(|(_, group)| group.arrival.is_none());
            for (due, _) in unanswered.filter(|(due, _)| self.is_measured(**due)) {
                trial.alert_latency.record(elapsed.saturating_sub(*due), 1);
            }
        }
    }

    fn with_damage(&self, trial: Trial) -> Trial {
        let lost: u64 = self.groups.values().map(|group| group.missing).sum();
        let all = self.right + self.repeated + self.untrue + lost;
        let trial = trial.with(ROWS_RIGHT, (!self.is_exact && all > 0).then(|| self.right as f64 / all as f64));
        trial
            .with(ROWS_LOST, lost as f64)
            .with(ROWS_REPEATED, self.repeated as f64)
            .with(ROWS_UNTRUE, self.untrue as f64)
    }

    /// Adds to `trial` how late and how damaged the rows were. `show` describes a row in a message.
    pub fn judge(self, mut trial: Trial, show: impl Fn(&R) -> String) -> Result<Trial, Failure> {
        if self.is_exact
            && let Some(difference) = self.first_difference(show)
        {
            return Err(Failure::Wrong(difference + &self.errors));
        }
        self.record_timeliness(&mut trial);
        let is_undated = !self.groups.is_empty() && self.groups.keys().all(|due| *due == UNDATED);
        if let Some(outage) = self.outage.filter(|_| !is_undated) {
            match self.recovery(outage) {
                Some(time) => trial = trial.with(RECOVERY_SECONDS, time.as_secs_f64()),
                None => trial.notes.push("it had not caught up when the trial ended".to_owned()),
            }
        }
        let may_be_damaged = self.is_checked && (self.outage.is_some() || !self.is_exact);
        Ok(if may_be_damaged { self.with_damage(trial) } else { trial })
    }
}

/// For a job that matches its rows itself, one by one and in any order. Of several rows that a message could show, it
/// shows the least, so that a row which is not true tends to be shown beside the one that it should have been.
impl<R: Ord> Tally<R> {
    fn group_of(&self, due: Option<Duration>) -> Duration {
        let Some(due) = due else { return UNDATED };
        let end = self.load.end();
        let step = (end / GROUPS).max(SLOT);
        // The steps are counted from the load's end, so that no group lies across it. All later rows are one group.
        let before_end = end - Micros::from(due).0.min(end + step);
        Micros(end - before_end.div_euclid(step) * step).duration()
    }

    pub fn row_is_true(&mut self, due: Option<Duration>, arrival: Duration) {
        self.add_true(self.group_of(due), due.unwrap_or(UNDATED), 1, arrival);
    }

    /// Only its latency counts.
    pub fn row_is_revised(&mut self, due: Option<Duration>, arrival: Duration) {
        self.add_true(self.group_of(due), due.unwrap_or(UNDATED), 0, arrival);
    }

    pub fn row_is_missing(&mut self, due: Option<Duration>, row: R) {
        let due = self.group_of(due);
        self.group(due).first_missing.take_if(|first| *first > row);
        self.add_missing(due, row);
    }

    pub fn row_is_surplus(&mut self, surplus: Surplus<R>) {
        self.first_surplus.take_if(|first| first.arrival == surplus.arrival && first.row > surplus.row);
        self.add_surplus(surplus);
    }
}
