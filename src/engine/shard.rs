//! One shard: a counter and the alert rule that is applied to it as its ticks close.

use std::collections::BTreeMap;

use super::Meter;
use super::alert::{Alert, Evaluator, Rule};
use super::count::{Counter, Stats, earliest};
use super::word::{Batch, TickCounts, Word};
use crate::support::snapshot::{Damaged, Decoder, Encoder, ensure};
use crate::support::time::Tick;

/// The most ticks to close in one step when every tick repeats every hot word. It bounds the rows in flight.
const REPEATED_TICKS_PER_STEP: i64 = 64;

pub struct Shard {
    counter: Box<dyn Counter>,
    evaluator: Evaluator,
    closed: Tick,
    /// How many open ticks the counter accepts, if its memory is fixed.
    max_open_ticks: Option<i64>,
    /// Counts for ticks beyond that limit wait here. They come from a stray future record, or a file in reverse order.
    deferred: BTreeMap<Tick, Batch>,
    pub(super) usage: Usage,
}

/// The memory that a shard has used, and the work that it was given.
#[derive(Default)]
pub(super) struct Usage {
    latest: Stats,
    pub peaks: Stats,
    /// How many entries were added.
    pub load: u64,
    deferred_bytes: usize,
    pub peak_deferred_bytes: usize,
}

impl Shard {
    pub fn new(counter: Box<dyn Counter>, open_ticks: i64, rule: Rule) -> Self {
        let max_open_ticks = counter.limits_open_ticks().then_some(open_ticks);
        let evaluator = Evaluator::new(rule);
        Self { counter, evaluator, closed: -1, max_open_ticks, deferred: BTreeMap::new(), usage: Usage::default() }
    }

    pub fn add(&mut self, batch: &Batch, meter: &Meter) {
        for (tick, tick_counts) in batch.by_tick() {
            self.usage.load += tick_counts.entries() as u64;
            self.add_tick(tick, tick_counts);
        }
        self.measure(meter);
    }

    fn add_tick(&mut self, tick: Tick, tick_counts: TickCounts<'_>) {
        if self.max_open_ticks.is_none_or(|limit| tick - self.closed <= limit) {
            return self.counter.add(tick, tick_counts);
        }
        let deferred = self.deferred.entry(tick).or_default();
        self.usage.deferred_bytes -= deferred.allocated_bytes();
        tick_counts.for_each(|word, count| deferred.push(word, count));
        deferred.seal(tick);
        self.usage.deferred_bytes += deferred.allocated_bytes();
        self.usage.peak_deferred_bytes = self.usage.peak_deferred_bytes.max(self.usage.deferred_bytes);
    }

    fn measure(&mut self, meter: &Meter) {
        let stats = self.counter.stats();
        meter.update(std::mem::replace(&mut self.usage.latest, stats), stats);
        self.usage.peaks = self.usage.peaks.max(stats);
    }

    /// The first open tick that could produce a row. Earlier ticks are skipped.
    fn next_event(&self) -> Option<Tick> {
        let first_deferred = self.deferred.keys().next().copied();
        earliest([self.evaluator.next_wake(self.closed), self.counter.next_change(), first_deferred])
    }

    /// The largest `end` that one call of `close_before` should be given.
    pub(super) fn step_limit(&self) -> Tick {
        let next = self.next_event().filter(|_| self.evaluator.may_repeat());
        next.map_or(Tick::MAX, |next| next + REPEATED_TICKS_PER_STEP)
    }

    /// Closes the ticks before `end`, and appends their rows. `first` is the tick of the first event in any shard.
    pub fn close_before(&mut self, end: Tick, first: Option<Tick>, rows: &mut Vec<Alert>, meter: &Meter) {
        self.evaluator.start_at(first);
        while let Some(tick) = self.next_event().filter(|&tick| tick < end) {
            self.skip_to(tick);
            self.closed = tick;
            self.evaluator.close(tick, self.counter.as_mut(), rows);
            self.measure(meter);
        }
        self.skip_to(end);
    }

    pub fn save(&self, to: &mut Encoder) {
        to.put(&self.closed);
        self.evaluator.save(to);
        self.counter.save(to);
        to.number(self.deferred.values().flat_map(Batch::by_tick).count() as u64);
        for (tick, tick_counts) in self.deferred.values().flat_map(Batch::by_tick) {
            to.put(&(tick, tick_counts.entries() as u64));
            tick_counts.for_each(|word, count| to.put(&(word.to_text().as_str(), count)));
        }
    }

    pub fn restore(&mut self, from: &mut Decoder<'_>, meter: &Meter) -> Result<(), Damaged> {
        self.closed = from.tick()?;
        self.evaluator.restore(from)?;
        self.counter.restore(from)?;
        let mut deferred = Batch::default();
        from.each(|from| {
            let tick = from.tick()?;
            ensure(self.max_open_ticks.is_some_and(|limit| tick - self.closed > limit))?;
            from.each(|from| {
                deferred.push(Word::restore(from)?, from.take::<u32>()?.into());
                Ok(())
            })?;
            deferred.seal(tick);
            Ok(())
        })?;
        self.add(&deferred, meter);
        Ok(())
    }

    /// Closes the uneventful ticks before `first_open`, and gives the counter the deferred ticks that it now has room
    /// for.
    fn skip_to(&mut self, first_open: Tick) {
        let Some(limit) = self.max_open_ticks else { return };
        if first_open - 1 > self.closed {
            self.closed = first_open - 1;
            self.counter.close(self.closed);
        }
        while let Some(first) = self.deferred.first_entry().filter(|first| first.key() - self.closed <= limit) {
            self.usage.deferred_bytes -= first.get().allocated_bytes();
            first.remove().by_tick().for_each(|(tick, tick_counts)| self.counter.add(tick, tick_counts));
        }
    }
}
