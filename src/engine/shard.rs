//! One shard: a counter, the rule over it, and the order in which its ticks close.

use std::collections::BTreeMap;

use super::Meter;
use crate::alert::{Alert, Judge, Rule};
use crate::count::{Counter, Stats};
use crate::state::{Damaged, Decoder, Encoder, ensure};
use crate::time::Tick;
use crate::word::{Batch, Parcel};

/// How many ticks are judged in one step when each repeats every hot word. It bounds the rows in flight.
const REPEATED_TICKS_PER_STEP: i64 = 64;

pub struct Shard {
    counter: Box<dyn Counter>,
    judge: Judge,
    closed: Tick,
    /// For a counter of fixed size, how many open ticks it takes.
    reach: Option<i64>,
    /// Ticks beyond that reach wait here: a stray future record, or a file in reverse order.
    held: BTreeMap<Tick, Parcel>,
    held_bytes: usize,
    most_held_bytes: usize,
    stats: Stats,
    peaks: Stats,
    load: u64,
}

impl Shard {
    pub fn new(counter: Box<dyn Counter>, open_ticks: i64, rule: Rule) -> Self {
        let reach = counter.limits_open_ticks().then_some(open_ticks);
        let stats = Stats::default();
        Self {
            counter,
            judge: Judge::new(rule),
            closed: -1,
            reach,
            held: BTreeMap::new(),
            held_bytes: 0,
            most_held_bytes: 0,
            stats,
            peaks: stats,
            load: 0,
        }
    }

    pub(super) fn peaks(&self) -> Stats {
        self.peaks
    }

    pub(super) fn most_held_bytes(&self) -> u64 {
        self.most_held_bytes as u64
    }

    pub(super) fn load(&self) -> u64 {
        self.load
    }

    pub fn add(&mut self, parcel: &Parcel, meter: &Meter) {
        for (tick, batch) in parcel.batches() {
            self.load += batch.entries() as u64;
            self.add_batch(tick, batch);
        }
        self.measure(meter);
    }

    fn add_batch(&mut self, tick: Tick, batch: Batch<'_>) {
        if self.reach.is_none_or(|reach| tick - self.closed <= reach) {
            return self.counter.add(tick, batch);
        }
        let held = self.held.entry(tick).or_default();
        self.held_bytes -= held.allocated_bytes();
        batch.for_each(|word, count| held.push(word, count));
        held.seal(tick);
        self.held_bytes += held.allocated_bytes();
        self.most_held_bytes = self.most_held_bytes.max(self.held_bytes);
    }

    fn measure(&mut self, meter: &Meter) {
        let stats = self.counter.stats();
        meter.update(std::mem::replace(&mut self.stats, stats), stats);
        self.peaks = self.peaks.max(stats);
    }

    /// The first open tick that could give a row. Those before it are stepped over.
    fn next_event(&self) -> Option<Tick> {
        [self.judge.next_wake(self.closed), self.counter.next_change(), self.held.keys().next().copied()]
            .into_iter()
            .flatten()
            .min()
    }

    /// The farthest that one call of `close_before` should go.
    pub(super) fn step_limit(&self) -> Tick {
        self.next_event().filter(|_| self.judge.may_repeat()).map_or(Tick::MAX, |next| next + REPEATED_TICKS_PER_STEP)
    }

    /// `first` is the tick of the first event in any shard.
    pub fn close_before(&mut self, end: Tick, first: Option<Tick>, rows: &mut Vec<Alert>, meter: &Meter) {
        self.judge.start_at(first);
        while let Some(tick) = self.next_event().filter(|&tick| tick < end) {
            self.skip_to(tick);
            self.closed = tick;
            self.judge.close(tick, self.counter.as_mut(), rows);
            self.measure(meter);
        }
        self.skip_to(end);
    }

    pub fn save(&self, to: &mut Encoder) {
        to.put(&self.closed);
        self.judge.save(to);
        self.counter.save(to);
        to.number(self.held.values().flat_map(Parcel::batches).count() as u64);
        for (tick, batch) in self.held.values().flat_map(Parcel::batches) {
            to.put(&(tick, batch.entries() as u64));
            batch.for_each(|word, count| to.put(&(word.to_text().as_str(), count)));
        }
    }

    pub fn restore(&mut self, from: &mut Decoder<'_>, meter: &Meter) -> Result<(), Damaged> {
        self.closed = from.tick()?;
        self.judge.restore(from)?;
        self.counter.restore(from)?;
        let mut held = Parcel::default();
        from.each(|from| {
            let tick = from.tick()?;
            ensure(self.reach.is_some_and(|reach| tick - self.closed > reach))?;
            from.each(|from| {
                held.push(from.word()?, from.take::<u32>()?.into());
                Ok(())
            })?;
            held.seal(tick);
            Ok(())
        })?;
        self.add(&held, meter);
        Ok(())
    }

    /// Passes over ticks in which nothing happens, so that `first_open` and what follows it come within reach.
    fn skip_to(&mut self, first_open: Tick) {
        let Some(reach) = self.reach else { return };
        if first_open - 1 > self.closed {
            self.closed = first_open - 1;
            self.counter.close(self.closed);
        }
        while let Some(held) = self.held.first_entry().filter(|held| held.key() - self.closed <= reach) {
            self.held_bytes -= held.get().allocated_bytes();
            held.remove().batches().for_each(|(tick, batch)| self.counter.add(tick, batch));
        }
    }
}
