//! `segtree`: each word's window is a circular array of ticks under a segment tree.
//!
//! - Error: none.
//! - Time, for a window of n ticks: O(log n) to add a tick, to reset a range of ticks and to sum
//!   one; O(1) for the total. A word is brought up to date only when it occurs or while it is heavy.
//! - Space: about 70 bytes for each word, and 8 for each further tick in which it occurs, until a
//!   tree of about 4.6 bytes a tick is smaller. A word whose window is empty is freed.

mod history;
mod pool;
mod queue;
mod tree;

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;

use super::exact::{ChangeLog, Entry, Id, LOOKAHEAD, OpenTicks, extend_to, saved};
use super::{Algorithm, Change, Counter, Slack, Spec, Stats, TooSmall, allocated, earliest};
use crate::engine::word::{Text, TickCounts, Word};
use crate::support::simd::prefetch;
use crate::support::snapshot::{Damaged, Decoder, Encoder};
use crate::support::time::Tick;
use history::{Histories, History};

pub const ALGORITHM: Algorithm =
    Algorithm { name: "segtree", guarantee: "exact, with range sums", under: Slack::None, over: Slack::None, build };

fn build(spec: &Spec) -> Result<Box<dyn Counter>, TooSmall> {
    Ok(Box::new(SegTree {
        window: spec.window_ticks,
        floor: spec.floor,
        closed: -1,
        open: OpenTicks::default(),
        words: Vec::new(),
        histories: Histories::new(spec.window_ticks as u32),
        filled_ticks: VecDeque::new(),
        checks: BTreeMap::new(),
        check_bytes: 0,
        heavy: Vec::new(),
        changes: ChangeLog::default(),
    }))
}

struct SegTree {
    window: i64,
    floor: u64,
    closed: Tick,
    open: OpenTicks,
    /// Indexed by word id.
    words: Vec<History>,
    histories: Histories,
    /// The ticks of the window in which some word occurred.
    filled_ticks: VecDeque<Tick>,
    /// Each word in the window is listed once, under the first tick at which its window could be empty. Freeing
    /// therefore visits a word once a window, however often the word occurs.
    checks: BTreeMap<Tick, Vec<Id>>,
    check_bytes: usize,
    /// The words marked `is_listed`: all whose total is at least `floor`, and some that have since fallen below it.
    heavy: Vec<Id>,
    changes: ChangeLog,
}

impl SegTree {
    fn schedule_check(&mut self, tick: Tick, ids: &[Id]) {
        let due = self.checks.entry(tick).or_default();
        self.check_bytes -= allocated(due);
        due.extend_from_slice(ids);
        self.check_bytes += allocated(due);
    }

    fn free_empty_words(&mut self, now: Tick) {
        while let Some(expired) = self.filled_ticks.pop_front_if(|filled| *filled <= now - self.window) {
            self.changes.leave(expired, &self.open.dictionary);
        }
        while let Some(due) = self.checks.first_entry().filter(|due| *due.key() <= now) {
            let (tick, ids) = due.remove_entry();
            self.check_bytes -= allocated(&ids);
            for (index, &id) in ids.iter().enumerate() {
                self.open.prefetch_release(&ids[index..]);
                prefetch(&self.words, ids.get(index + LOOKAHEAD).map_or(0, |&ahead| ahead as usize));
                let word = &mut self.words[id as usize];
                let empty_at = tick + i64::from(word.last_seen.wrapping_sub((tick - self.window) as u32));
                if empty_at > now {
                    // Old entries must expire now, or their 32-bit ticks could wrap around after many windows.
                    self.histories.advance(word, self.histories.cursor(tick - 1));
                    self.schedule_check(empty_at, &[id]);
                } else {
                    self.histories.clear(word);
                    self.open.release(id);
                }
            }
        }
    }

    fn add_closed_tick(&mut self, tick: Tick, entries: &[Entry]) {
        let now = self.histories.cursor(tick);
        self.changes.enter(tick, entries, self.heavy.len(), &self.open.dictionary);
        let mut new_words = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            prefetch(&self.words, entries.get(index + 2 * LOOKAHEAD).map_or(0, |ahead| ahead.id as usize));
            if let Some(ahead) = entries.get(index + LOOKAHEAD) {
                self.histories.prefetch(&self.words[ahead.id as usize], now);
            }
            let word = &mut self.words[entry.id as usize];
            if word.is_empty() {
                new_words.push(entry.id);
            }
            self.histories.add(word, now, entry.count);
            if word.total >= self.floor && !word.is_listed {
                word.is_listed = true;
                self.heavy.push(entry.id);
            }
        }
        if !new_words.is_empty() {
            self.schedule_check(tick + self.window, &new_words);
        }
        self.filled_ticks.push_back(tick);
    }
}

impl Counter for SegTree {
    fn add(&mut self, tick: Tick, tick_counts: TickCounts<'_>) {
        self.open.add(tick, tick_counts);
    }

    fn close(&mut self, tick: Tick) {
        self.changes.start_close();
        extend_to(&mut self.words, self.open.dictionary.id_limit());
        while let Some(first) = self.open.first().filter(|&first| first <= tick) {
            // Freeing first keeps every live word within a window of `first`, which 32-bit ticks rely on.
            self.free_empty_words(first);
            let entries = self.open.take_first();
            self.add_closed_tick(first, &entries);
        }
        self.free_empty_words(tick);
        self.closed = tick;
    }

    fn next_change(&self) -> Option<Tick> {
        earliest([self.open.first(), self.filled_ticks.front().map(|tick| tick + self.window)])
    }

    fn estimate(&self, word: Word<'_>) -> u64 {
        self.range_sum(word, 0..=self.closed).unwrap_or(0)
    }

    fn heavy(&mut self, visit: &mut dyn FnMut(Word<'_>, u64)) {
        let now = self.histories.cursor(self.closed);
        self.heavy.retain(|&id| {
            let word = &mut self.words[id as usize];
            self.histories.advance(word, now);
            word.is_listed = word.total >= self.floor;
            if word.is_listed {
                visit(self.open.dictionary.word(id), word.total);
            }
            word.is_listed
        });
    }

    fn range_sum(&self, word: Word<'_>, ticks: RangeInclusive<Tick>) -> Option<u64> {
        let (first, last) = ((self.closed - self.window + 1).max(*ticks.start()), self.closed.min(*ticks.end()));
        let word = self.open.dictionary.find(word).and_then(|id| self.words.get(id as usize)).filter(|_| first <= last);
        let ages = || (self.closed - last) as u32..(self.closed - first + 1) as u32;
        Some(word.map_or(0, |word| self.histories.sum(word, self.histories.cursor(self.closed), ages())))
    }

    fn changed(&mut self, _: Change) -> Option<Vec<Text>> {
        self.changes.changed.take()
    }

    fn save(&self, to: &mut Encoder) {
        let now = self.histories.cursor(self.closed);
        saved::save(self.closed, &self.open, to, |writer| {
            for (id, word) in (0..).zip(&self.words) {
                self.histories.for_each(word, now, |age, count| writer.push(id, self.closed - i64::from(age), count));
            }
        });
    }

    fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        saved::restore(self, from)
    }

    fn stats(&self) -> Stats {
        let checks = self.check_bytes + 2 * self.checks.len() * size_of::<(Tick, Vec<Id>)>();
        let lists =
            allocated(&self.heavy) + self.filled_ticks.capacity() * size_of::<Tick>() + checks + self.changes.bytes();
        let bytes = size_of::<Self>() + self.open.bytes() + allocated(&self.words) + self.histories.bytes() + lists;
        let (words, trees) = (self.open.dictionary.len() as u64, self.histories.trees() as u64);
        Stats { bytes: bytes as u64, words, trees, ..Stats::default() }
    }
}
