//! Releases a load's items by the clock, whether or not the contender keeps up.
//!
//! The contender's own threads ask for work, so there is no queue to fill: what has fallen due and
//! has not been asked for is the backlog, and its latency is running.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::schedule::{Load, SLOT, Slots};
use super::timeline::{Due, Gauge, Recorder};
use crate::harness::Trial;
use crate::support::sync::lock;
use crate::support::time::{Clock, Time};

/// Some items of one slot. It may be empty, and then only tells that time has passed.
pub struct Release {
    /// Releases are numbered from 0, with no gaps.
    pub number: u64,
    pub items: Range<u64>,
    /// The start of the slot, from the start of the trial.
    pub time: Time,
    /// No later release has an earlier time.
    pub complete_until: Time,
}

/// How far a load has come.
#[derive(Clone, Copy, Default)]
pub struct Released {
    pub items: u64,
    /// The time of the last release.
    pub last_time: Time,
}

pub enum Offer {
    Ready(Release),
    Wait(Duration),
    End,
}

struct State {
    /// The clock's reading at the first call, so that setting up is not charged to the first items.
    started: Option<Duration>,
    slots: Peekable<Slots>,
    /// How much of the next slot has been released.
    taken: u64,
    releases: u64,
    released: Released,
    in_flight: VecDeque<(u64, Due)>,
    gave_up: bool,
    recorder: Recorder,
}

impl State {
    fn take_in_flight(&mut self, number: u64) -> Option<Due> {
        let place = self.in_flight.binary_search_by_key(&number, |(held, _)| *held).ok()?;
        self.in_flight.remove(place).map(|(_, due)| due)
    }
}

pub struct Pacer {
    load: Load,
    clock: Arc<dyn Clock>,
    state: Mutex<State>,
}

impl Pacer {
    pub fn new(load: &Load, clock: Arc<dyn Clock>, memory: Gauge) -> Self {
        let state = State {
            started: None,
            slots: load.slots().peekable(),
            taken: 0,
            releases: 0,
            released: Released::default(),
            in_flight: VecDeque::new(),
            gave_up: false,
            recorder: Recorder::new(load, memory),
        };
        Self { load: load.clone(), clock, state: Mutex::new(state) }
    }

    /// For a service that works on many items at once: the time that each of them takes is no backlog.
    pub fn for_service(load: &Load, clock: Arc<dyn Clock>) -> Self {
        let pacer = Self::new(load, clock, Box::new(|| 0));
        lock(&pacer.state).recorder.allow_for_service_time();
        pacer
    }

    fn elapsed(&self, state: &mut State) -> Duration {
        let now = self.clock.now();
        now - *state.started.get_or_insert(now)
    }

    fn is_too_late(&self, due: Time, now: Time) -> bool {
        let is_past_drain = now > self.load.end() + self.load.drain().0;
        let has_waited_too_long = self.load.give_up_lag.is_some_and(|lag| now - due > lag.0);
        is_past_drain || has_waited_too_long
    }

    /// Starts the clock, if nothing has been taken yet.
    pub fn start(&self) {
        self.elapsed(&mut lock(&self.state));
    }

    /// Whether the trial has been given up, also because items that were released have waited too long.
    pub fn has_given_up(&self) -> bool {
        let state = &mut *lock(&self.state);
        let now = self.elapsed(state).as_micros() as Time;
        let oldest = state.in_flight.front().map(|(_, due)| due.start);
        if oldest.is_some_and(|due| self.is_too_late(due, now)) {
            state.gave_up = true;
        }
        state.gave_up
    }

    /// Releases at most `most` of the items that are due.
    pub fn take(&self, most: u64) -> Offer {
        let state = &mut *lock(&self.state);
        let now = self.elapsed(state).as_micros() as Time;
        let Some(&(start, count)) = state.slots.peek().filter(|_| !state.gave_up) else { return Offer::End };
        if now < start + SLOT {
            return Offer::Wait(Duration::from_micros((start + SLOT - now) as u64));
        }
        state.gave_up = self.is_too_late(start, now);
        if state.gave_up {
            return Offer::End;
        }
        // A slot is split into equal parts, so that no worker wakes for a tiny remainder.
        let left = count - state.taken;
        let parts_left = left.div_ceil(most).max(1);
        let size = left.div_ceil(parts_left);
        let part = state.taken..state.taken + size;
        let items = state.released.items..state.released.items + size;
        let finishes_slot = part.end == count;
        if finishes_slot {
            state.taken = 0;
            state.slots.next();
        } else {
            state.taken = part.end;
        }
        state.released = Released { items: items.end, last_time: start };
        let number = state.releases;
        state.in_flight.push_back((number, Due { start, count, part }));
        state.releases += 1;
        let complete_until = if finishes_slot { start + SLOT } else { start };
        Offer::Ready(Release { number, items, time: start, complete_until })
    }

    /// Records that the items of this release have been processed.
    pub fn done(&self, number: u64) {
        self.end(number, Recorder::processed);
    }

    /// Records how a release of one item has ended. Gives how long that was after it fell due, unless it is of the warm-up.
    pub fn end_one(&self, number: u64, has_failed: bool) -> Option<Duration> {
        let (due, now) = self.end(number, if has_failed { Recorder::failed } else { Recorder::processed })?;
        let (wait, _) = due.waits(now).next()?;
        // A request of the warm-up that hangs beyond it fails in the measured time.
        let time = if has_failed { now.as_micros() as Time } else { due.start };
        (time >= self.load.warmup.0).then_some(wait)
    }

    fn end(&self, number: u64, record: fn(&mut Recorder, &Due, Duration)) -> Option<(Due, Duration)> {
        let state = &mut *lock(&self.state);
        let now = self.elapsed(state);
        let due = state.take_in_flight(number)?;
        record(&mut state.recorder, &due, now);
        Some((due, now))
    }

    /// Records that the output for all times before `end` has been written.
    pub fn answered(&self, end: Time) {
        let state = &mut *lock(&self.state);
        let now = self.elapsed(state);
        state.recorder.answered(end, now);
    }

    pub fn released(&self) -> Released {
        lock(&self.state).released
    }

    /// `generator_share` is the share of the contender's time that went to making its input.
    pub fn finish(&self, generator_share: f64) -> Trial {
        let state = &mut *lock(&self.state);
        let now = self.elapsed(state);
        for (_, due) in state.in_flight.drain(..) {
            state.recorder.abandoned(&due, now);
        }
        for (start, count) in state.slots.by_ref().take_while(|(start, _)| start + SLOT <= now.as_micros() as Time) {
            state.recorder.abandoned(&Due { start, count, part: std::mem::take(&mut state.taken)..count }, now);
        }
        state.recorder.finish(now, state.gave_up, generator_share)
    }
}
