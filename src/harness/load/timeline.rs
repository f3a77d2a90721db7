//! Records a paced trial: its latencies, and its rates, backlog and memory over time.

use std::iter::Peekable;
use std::mem::take;
use std::ops::Range;
use std::time::Duration;

use itertools::Itertools;

use super::interval::Interval;
use super::live::LiveRecorder;
use super::schedule::{Load, SLOT, Slots};
use super::service_time::ServiceTime;
use super::sustain::LoadSample;
use crate::harness::Trial;
use crate::support::latency::Latencies;
use crate::support::time::{Micros, Time};

/// The warm-up and the measured part are each cut into at most this many intervals, so that
/// a long trial needs no more memory than a short one.
const MAX_INTERVALS: i64 = 60;
/// A release's items are given at most this many different due times.
const STEPS: u64 = 4;

/// Reads the contender's accounted memory.
pub type Gauge = Box<dyn Fn() -> u64 + Send>;

/// A part of the `count` items that fall due, evenly spread, in the slot at `start`.
pub struct Due {
    pub start: Time,
    pub count: u64,
    pub part: Range<u64>,
}

impl Due {
    /// How long the items have waited, in groups, each with its size.
    pub fn waits(&self, now: Duration) -> impl Iterator<Item = (Duration, u64)> {
        let step = (self.part.end - self.part.start).div_ceil(STEPS).max(1);
        self.part.clone().step_by(step as usize).map(move |first| {
            let size = step.min(self.part.end - first);
            let offset = SLOT as f64 * (first as f64 + size as f64 / 2.0) / self.count as f64;
            (now.saturating_sub(Micros(self.start + offset as Time).duration()), size)
        })
    }
}

/// The shortest of 1, 2, 5, 10, 20... slots that cuts `length` into few enough intervals.
fn step_for(length: Micros) -> Time {
    let mut steps = (0..12).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_i64.pow(power) * SLOT));
    steps.find(|step| step * MAX_INTERVALS >= length.0).unwrap_or(length.0)
}

pub struct Recorder {
    load: Load,
    memory: Gauge,
    offered: Peekable<Slots>,
    backlog: u64,
    /// The interval that is being filled, with what was processed in it.
    current: Range<Time>,
    achieved: u64,
    failed: u64,
    current_latency: Latencies,
    current_alert: Option<Duration>,
    intervals: Vec<(Interval, Latencies)>,
    latency: Latencies,
    alert_latency: Latencies,
    /// Only a service has one, since it works on many requests at once.
    service_time: Option<ServiceTime>,
    live: Option<LiveRecorder>,
}

impl Recorder {
    pub fn new(load: &Load, memory: Gauge) -> Self {
        Self {
            load: load.clone(),
            memory,
            offered: load.slots().peekable(),
            backlog: 0,
            current: Self::interval_from(0, load),
            achieved: 0,
            failed: 0,
            current_latency: Latencies::coarse(),
            current_alert: None,
            intervals: Vec::new(),
            latency: Latencies::default(),
            alert_latency: Latencies::default(),
            service_time: None,
            live: load.live.clone().map(LiveRecorder::new),
        }
    }

    pub fn allow_for_service_time(&mut self) {
        self.service_time = Some(ServiceTime::new(&self.load));
    }

    fn finished_at(&self, due: &Due, now: Duration) -> Duration {
        self.service_time.as_ref().map_or(now, |service_time| service_time.finished_at(due.start, now))
    }

    fn interval_from(start: Time, load: &Load) -> Range<Time> {
        if start < load.warmup.0 {
            start..load.warmup.0.min(start + step_for(load.warmup.max(load.duration)))
        } else {
            start..load.end().min(start + step_for(load.duration))
        }
    }

    fn close_intervals(&mut self, now: Duration) {
        while !self.current.is_empty() && self.current.end < now.as_micros() as Time {
            let Range { start, end } = self.current;
            let in_interval = self.offered.peeking_take_while(|(slot, _)| *slot < end);
            let offered: u64 = in_interval.map(|(_, count)| count).sum();
            let achieved = take(&mut self.achieved);
            let failed = take(&mut self.failed);
            self.backlog = self.backlog + offered - achieved - failed;
            let mut interval = Interval {
                start_seconds: Micros(start).as_seconds(),
                seconds: Micros(end - start).as_seconds(),
                warmup: start < self.load.warmup.0,
                offered,
                achieved,
                failed,
                backlog: self.backlog,
                memory_bytes: (self.memory)(),
                resident_bytes: crate::support::machine::resident_bytes(),
                ..Interval::default()
            };
            self.current_alert.take().into_iter().for_each(|latency| interval.note_alert(latency));
            self.intervals.push((interval, std::mem::replace(&mut self.current_latency, Latencies::coarse())));
            self.current = Self::interval_from(end, &self.load);
        }
    }

    pub fn processed(&mut self, due: &Due, now: Duration) {
        if let Some(service_time) = self.service_time.as_mut().filter(|_| !due.part.is_empty()) {
            service_time.record(due.start, now);
        }
        // An empty release is done at once, and would close intervals whose requests are still under way.
        if self.service_time.is_none() || !due.part.is_empty() {
            self.close_intervals(self.finished_at(due, now));
        }
        self.achieved += due.part.end - due.part.start;
        if let Some(live) = &mut self.live {
            due.waits(now).for_each(|(wait, count)| live.processed(wait, count, now));
        }
        self.abandoned(due, now);
    }

    /// Items that failed leave the backlog, and have no latency.
    pub fn failed(&mut self, due: &Due, now: Duration) {
        self.close_intervals(self.finished_at(due, now));
        self.failed += due.part.end - due.part.start;
        if let Some(live) = &mut self.live {
            live.failed(due.part.end - due.part.start, now);
        }
    }

    /// Items that were never processed have waited at least until `now`.
    pub fn abandoned(&mut self, due: &Due, now: Duration) {
        for (wait, count) in due.waits(now) {
            self.current_latency.record(wait, count);
            if due.start >= self.load.warmup.0 {
                self.latency.record(wait, count);
            }
        }
    }

    pub fn answered(&mut self, end: Time, now: Duration) {
        // The last tick closes early, when the input ends, so it has no meaningful latency.
        let is_measured = self.load.warmup.0 < end && end <= self.load.end();
        if is_measured && end <= now.as_micros() as Time {
            let latency = now.saturating_sub(Micros(end).duration());
            self.alert_latency.record(latency, 1);
            self.current_alert = self.current_alert.max(Some(latency));
        }
    }

    pub fn finish(&mut self, now: Duration, gave_up: bool, generator_share: f64) -> Trial {
        self.close_intervals(now + Duration::from_micros(1));
        self.live = None;
        // What was finished after the load ended belongs in the log too.
        if let Some((_, last)) = self.intervals.last_mut() {
            last.merge(&self.current_latency);
        }
        let complete = |(interval, latency): (Interval, Latencies)| Interval {
            latency_p99_ms: latency.milliseconds_at(99.0),
            latency_histogram: latency.encode(),
            ..interval
        };
        let timeline = self.intervals.drain(..).map(complete).collect();
        let mut load = LoadSample::new(timeline, now.as_secs_f64(), gave_up, generator_share);
        if !gave_up && self.service_time.as_ref().is_some_and(ServiceTime::is_steady) {
            load.backlog_grows = false;
        }
        let items = load.measured().iter().map(|interval| interval.achieved).sum();
        let mut trial = Trial::new(items, load.measured().iter().map(|interval| interval.seconds).sum());
        trial.sample.load = Some(load);
        Trial { latency: take(&mut self.latency), alert_latency: take(&mut self.alert_latency), ..trial }
    }
}
