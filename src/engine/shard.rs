//! One shard: a counter and the alert rule that is applied to it as its ticks close.

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Meter;
use super::alert::{Alert, Evaluator, Rule};
use super::corrected::Corrected;
use super::count::{Counter, Stats, earliest};
use super::deferred::Deferred;
use super::overload::{Doubts, Overload};
use super::select::MAX_WEIGHT;
use super::word::{Batch, Straggler, Text, TickCounts, Word};
use crate::input::CountedAt;
use crate::support::snapshot::{Damaged, Decoder, Encoder, ensure};
use crate::support::time::Tick;

/// The most ticks to close in one step when every tick repeats every hot word. It bounds the rows in flight.
const REPEATED_TICKS_PER_STEP: i64 = 64;
/// Beyond this many, a sketch's open ticks would take memory from its window, so they are deferred.
pub(super) const MAX_OPEN_TICKS: i64 = 16;
/// An exact counter takes the ticks of a fast stream this far ahead, so that closing them in batches costs no copy.
const READ_AHEAD_TICKS: i64 = 64;
/// A tick with fewer entries costs a counter more for the tick than for its words, so it is not given to it early.
const MIN_READ_AHEAD_ENTRIES: usize = 32;
/// An exact counter's deferred ticks are often nearly empty, so this many share a batch.
const EXACT_SPAN: i64 = 16;

/// Saved state starts with this. Format 1 has no stragglers, and starts with a tick, which is never below -1.
const FORMAT_2: Tick = -2;

pub struct Shard {
    counter: Corrected,
    pub(super) evaluator: Evaluator,
    closed: Tick,
    /// The counter gets a tick's counts once the tick is at most this far past `closed`.
    open_ticks: i64,
    /// Whether the counter's memory is fixed, so that it can take no tick earlier than that.
    is_fixed: bool,
    /// The last tick that came with enough entries to be given to an exact counter early.
    busy_tick: Option<Tick>,
    /// Whether the counter is a sketch of the default size, which must not give rows once it is overloaded.
    pub(super) stops_at_overload: bool,
    has_stopped: bool,
    /// If this is set, it varies the order in which the counter gets each batch's words, as threads would.
    pub(super) reordering: Option<Xoshiro256PlusPlus>,
    pub(super) deferred: Deferred,
    pub(super) usage: ShardUsage,
}

/// The memory that a shard has used, and the work that it was given.
#[derive(Default)]
pub(super) struct ShardUsage {
    latest: Stats,
    pub peaks: Stats,
    /// How many entries were added.
    pub load: u64,
}

impl Shard {
    /// `open_ticks` is one, plus the ticks that the allowed lateness keeps open.
    pub fn new(counter: Box<dyn Counter>, open_ticks: i64, rule: Rule) -> Self {
        let is_fixed = counter.limits_open_ticks();
        let evaluator = Evaluator::new(rule);
        let (open_ticks, deferred) = if is_fixed {
            let most_open = if counter.needs_tick_order() { 1 } else { MAX_OPEN_TICKS };
            // With little lateness only what was read ahead is deferred, which is bounded and not worth the disk.
            let may_spill = open_ticks > most_open;
            (open_ticks.min(most_open), Deferred::new(1, may_spill))
        } else {
            (open_ticks, Deferred::new(EXACT_SPAN, false))
        };
        Self {
            counter: Corrected::new(counter, rule.window_ticks, rule.baseline_ticks, rule.floor),
            evaluator,
            closed: -1,
            open_ticks,
            is_fixed,
            busy_tick: None,
            stops_at_overload: false,
            has_stopped: false,
            reordering: None,
            deferred,
            usage: ShardUsage::default(),
        }
    }

    pub fn rule(&self) -> &Rule {
        self.evaluator.rule()
    }

    pub fn give_no_early_rows(&mut self) {
        self.evaluator.give_no_early_rows();
    }

    pub fn add(&mut self, batch: &Batch, meter: &Meter) {
        self.note_stragglers(batch);
        self.evaluator.look_ahead(batch, self.closed + 1, &self.counter);
        self.count(batch, meter);
    }

    fn note_stragglers(&mut self, batch: &Batch) {
        for Straggler { word, at, count } in &batch.stragglers {
            self.add_straggler(word.as_ref(), *at, *count);
        }
        // A long tick that was judged at the end of an earlier run may get more counts, which no sequencer knows.
        let first_open = self.closed + 1;
        for &(own, words) in batch.totals.iter().filter(|(tick, _)| *tick < first_open) {
            self.add_straggler(None, CountedAt { tick: first_open, own }, words);
        }
        for (own, tick_counts) in batch.by_tick().filter(|(tick, _)| *tick < first_open) {
            let at = CountedAt { tick: first_open, own };
            tick_counts.for_each(|word, count| self.add_straggler(Some(&word.to_text()), at, count));
        }
    }

    /// Without a word, the count is of all words.
    fn add_straggler(&mut self, word: Option<&Text>, at: CountedAt, count: u64) {
        // The windows of closed ticks cannot be corrected any more.
        let oldest = self.closed + 1 - self.rule().window_ticks;
        let at = CountedAt { tick: at.tick.max(oldest), own: at.own.max(oldest) };
        match word {
            Some(word) => self.counter.add_straggler(word, at, count),
            None => self.evaluator.add_straggling_total(at, count),
        }
    }

    /// Counts for a closed tick go to the first open one.
    fn count(&mut self, batch: &Batch, meter: &Meter) {
        for &(tick, words) in &batch.totals {
            self.evaluator.add_total(tick.max(self.closed + 1), words);
        }
        for (tick, tick_counts) in batch.by_tick() {
            self.usage.load += tick_counts.entries() as u64;
            self.add_tick(tick.max(self.closed + 1), tick_counts, meter);
        }
        self.measure(meter);
    }

    fn add_tick(&mut self, tick: Tick, tick_counts: TickCounts<'_>, meter: &Meter) {
        if !self.is_fixed && tick_counts.entries() >= MIN_READ_AHEAD_ENTRIES {
            self.busy_tick = Some(tick);
        }
        // A fast stream's batches cut its ticks anywhere, so a small piece beside a large one belongs to it too.
        let may_come_early = self.busy_tick.is_some_and(|busy| busy.abs_diff(tick) <= 1);
        let limit = self.open_ticks + if may_come_early { READ_AHEAD_TICKS } else { 0 };
        if self.deferred.start_of_span(tick) - self.closed <= limit {
            self.give(tick, tick_counts);
        } else {
            self.deferred.push(tick, tick_counts, meter);
        }
    }

    fn give(&mut self, tick: Tick, tick_counts: TickCounts<'_>) {
        let Some(random) = &mut self.reordering else { return self.counter.add(tick, tick_counts) };
        let [first, second] = tick_counts.cut(random.random());
        self.counter.add(tick, second);
        self.counter.add(tick, first);
    }

    fn measure(&mut self, meter: &Meter) {
        let stats = self.evaluator.stats(&self.counter);
        meter.update(self.usage.latest, stats);
        self.usage.latest = stats;
        self.usage.peaks = self.usage.peaks.max(stats);
    }

    /// The first open tick that could produce a row. Earlier ticks are skipped.
    fn next_event(&self) -> Option<Tick> {
        earliest([self.evaluator.next_wake(self.closed), self.counter.next_change(), self.deferred.first()])
    }

    /// The rows of `--early` since the last call, each with the input's tick before which its shard has closed all.
    pub(super) fn take_early_rows(&mut self) -> impl Iterator<Item = (Tick, Alert)> + use<> {
        let Rule { index, stride, .. } = *self.rule();
        let first_open = self.closed + 1;
        let of_input = move |row: Alert| (first_open * stride, Alert { tick: row.tick * stride, rule: index, ..row });
        self.evaluator.take_early_rows().into_iter().map(of_input)
    }

    /// The input's tick before which one call of `close_before` should stop.
    pub(super) fn step_limit(&self) -> Tick {
        match self.next_event() {
            Some(next) if self.evaluator.may_repeat() => (next + REPEATED_TICKS_PER_STEP) * self.rule().stride,
            _ => Tick::MAX,
        }
    }

    /// Closes the rule's ticks that end by the input's tick `end`, and appends their rows. `first` is the input's tick
    /// of the first event in any shard.
    pub fn close_before(&mut self, end: Tick, first: Option<Tick>, rows: &mut Vec<Alert>, meter: &Meter) {
        let Rule { index, stride, .. } = *self.rule();
        let start = rows.len();
        let end = end / stride;
        self.evaluator.start_at(first.map(|first| first / stride));
        while !self.has_stopped
            && let Some(tick) = self.next_event().filter(|&tick| tick < end)
        {
            self.skip_to(tick);
            self.closed = tick;
            let first_row = rows.len();
            let before = self.evaluator.stats(&self.counter);
            self.evaluator.close(tick, &mut self.counter, rows);
            self.measure(meter);
            let doubts = Doubts::new(self.evaluator.rule(), &rows[first_row..], before, self.usage.latest);
            meter.note_doubts(&doubts);
            if self.stops_at_overload && doubts.is_overload(&mut self.counter) {
                self.has_stopped = true;
                meter.note_overload(Overload { tick: (tick + 1) * stride - 1, rule: index });
            }
        }
        if !self.has_stopped {
            self.skip_to(end);
        }
        for row in &mut rows[start..] {
            row.tick = (row.tick + 1) * stride - 1;
            row.rule = index;
        }
    }

    pub fn save(&self, to: &mut Encoder) {
        to.put(&(FORMAT_2, self.closed));
        self.counter.save_stragglers(to);
        self.evaluator.save_stragglers(to);
        self.evaluator.save(to);
        self.counter.save(to);
        let mut groups = 0;
        let mut deferred = Encoder::default();
        self.deferred.for_each(|tick, tick_counts| {
            groups += 1;
            deferred.put(&(tick, tick_counts.entries() as u64));
            tick_counts.for_each(|word, count| deferred.put(&(word.to_text().as_str(), count)));
        });
        to.number(groups);
        to.0.append(&mut deferred.0);
    }

    pub fn restore(&mut self, from: &mut Decoder<'_>, meter: &Meter) -> Result<(), Damaged> {
        if Decoder(from.0).take::<Tick>()? == FORMAT_2 {
            from.take::<Tick>()?;
            self.closed = from.tick()?;
            self.counter.restore_stragglers(from)?;
            self.evaluator.restore_stragglers(from)?;
        } else {
            self.closed = from.tick()?;
        }
        self.evaluator.restore(from, &mut self.counter)?;
        self.counter.restore(from)?;
        self.measure(meter);
        from.each(|from| {
            let tick = from.tick()?;
            let mut deferred = Batch::default();
            ensure(tick - self.closed > self.open_ticks)?;
            from.each(|from| {
                let word = Word::restore(from)?;
                let count = from.take::<u64>()?;
                deferred.push(word, count);
                ensure((1..=MAX_WEIGHT << 12).contains(&count))
            })?;
            deferred.seal(tick);
            self.count(&deferred, meter);
            Ok(())
        })
    }

    /// Passes over the uneventful ticks before `first_open`, and gives the counter the deferred ticks that are now due.
    fn skip_to(&mut self, first_open: Tick) {
        if first_open - 1 > self.closed {
            self.closed = first_open - 1;
            if self.is_fixed {
                self.counter.close(self.closed);
            }
        }
        while let Some(batch) = self.deferred.take_through(self.closed + self.open_ticks) {
            batch.by_tick().for_each(|(tick, tick_counts)| self.give(tick, tick_counts));
        }
    }
}
