//! One shard: a counter, the rule over it, and the order in which its ticks close.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::alert::{Alert, Emit, Judge};
use crate::count::{Counter, Stats};
use crate::time::Tick;
use crate::word::{Batch, Parcel};

/// How many ticks are judged in one step when each repeats every hot word. It bounds the rows in flight.
const REPEATED_TICKS_PER_STEP: i64 = 64;

/// Figures over all shards that other threads may read while a run goes on.
#[derive(Default)]
pub struct Meter {
    bytes: AtomicU64,
    peak_bytes: AtomicU64,
    overflows: AtomicU64,
    error_bound: AtomicU64,
}

impl Meter {
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    pub fn peak_bytes(&self) -> u64 {
        self.peak_bytes.load(Ordering::Relaxed)
    }

    pub fn overflows(&self) -> u64 {
        self.overflows.load(Ordering::Relaxed)
    }

    /// The largest so far.
    pub fn error_bound(&self) -> u64 {
        self.error_bound.load(Ordering::Relaxed)
    }

    fn update(&self, before: Stats, after: Stats) {
        if after.bytes != before.bytes {
            let change = after.bytes.wrapping_sub(before.bytes);
            self.peak_bytes
                .fetch_max(self.bytes.fetch_add(change, Ordering::Relaxed).wrapping_add(change), Ordering::Relaxed);
        }
        if (after.overflows, after.error_bound) != (before.overflows, before.error_bound) {
            self.overflows.fetch_add(after.overflows - before.overflows, Ordering::Relaxed);
            self.error_bound.fetch_max(after.error_bound, Ordering::Relaxed);
        }
    }
}

pub struct Shard {
    counter: Box<dyn Counter>,
    judge: Judge,
    emit: Emit,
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
    pub fn new(counter: Box<dyn Counter>, open_ticks: i64, emit: Emit) -> Self {
        let reach = counter.limits_open_ticks().then_some(open_ticks);
        let stats = Stats::default();
        Self {
            counter,
            judge: Judge::new(emit),
            emit,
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

    pub(super) fn add(&mut self, parcel: &Parcel, meter: &Meter) {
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
        let repeat = self.judge.repeats().then_some(self.closed + 1);
        [repeat, self.counter.next_change(), self.held.keys().next().copied()].into_iter().flatten().min()
    }

    /// The farthest that one call of `close_before` should go.
    pub(super) fn step_limit(&self) -> Tick {
        self.next_event().filter(|_| self.emit == Emit::Ticks).map_or(Tick::MAX, |next| next + REPEATED_TICKS_PER_STEP)
    }

    pub(super) fn close_before(&mut self, end: Tick, rows: &mut Vec<Alert>, meter: &Meter) {
        while let Some(tick) = self.next_event().filter(|&tick| tick < end) {
            self.skip_to(tick);
            self.counter.close(tick);
            self.closed = tick;
            self.judge.judge(tick, self.counter.as_mut(), rows);
            self.measure(meter);
        }
        self.skip_to(end);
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
