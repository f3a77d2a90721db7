//! Sums each word's count for each open tick, and returns a tick's counts when it closes.
//!
//! The current tick keeps its counts in the dictionary's records, which a lookup has loaded anyway. The counts move to
//! that tick's log when another tick becomes current.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::dictionary::{Dictionary, GROUP};
use super::{Id, LOOKAHEAD, extend_to, make_room};
use crate::engine::count::{allocated, earliest};
use crate::engine::word::{Packed, TickCounts, Word};
use crate::support::simd::prefetch;
use crate::support::time::Tick;

/// A word's count in a tick, or a part of it.
#[derive(Clone, Copy)]
pub struct Entry {
    pub id: Id,
    pub count: u32,
}

#[derive(Default)]
struct TickLog {
    entries: Vec<Entry>,
    /// The length of `entries` after the last merge.
    merged_len: usize,
    /// How often the log was appended to. Workers on either side of a tick's end cause a few appends, which are not
    /// worth a merge.
    visits: u32,
}

/// A log's share of its map's nodes, which are about half full.
const LOG_OVERHEAD: usize = 2 * size_of::<(Tick, TickLog)>();

/// If one word in this many has a count, all records are read in order. The tick's entries are then in the order of
/// their ids too, so every later pass over them walks through memory in one direction.
const DENSE_ONE_IN: usize = 5;

const LONG_GROUP: usize = 64;
/// How many words each stage of a lookup takes at a time.
const STAGE: usize = 16;

struct Scratch {
    hashes: [u64; GROUP],
    guesses: [Id; GROUP],
    /// The indexes in the group of the words whose guessed id was wrong.
    missed: [u16; GROUP],
}

thread_local! {
    /// Shared by a thread's shards, so that it stays in the cache and is not zeroed for each batch.
    static SCRATCH: RefCell<Scratch> = const { RefCell::new(Scratch { hashes: [0; GROUP], guesses: [0; GROUP], missed: [0; GROUP] }) };
}

#[derive(Default)]
pub struct OpenTicks {
    pub dictionary: Dictionary,
    current: Tick,
    /// The first `touched_len` ids are the words whose records hold a count.
    touched: Vec<Id>,
    touched_len: usize,
    /// Counts for the current tick that do not fit a record.
    spilled: Vec<Entry>,
    logs: BTreeMap<Tick, TickLog>,
    log_bytes: usize,
    /// For each id, how many log entries refer to it. A word is not freed while any do.
    pins: Vec<u32>,
}

impl OpenTicks {
    /// Visits the counts of all open ticks.
    pub fn for_each(&self, mut visit: impl FnMut(Tick, Entry)) {
        for (&tick, log) in &self.logs {
            log.entries.iter().for_each(|&entry| visit(tick, entry));
        }
        let in_record = |&id: &Id| Entry { id, count: self.dictionary.records[id as usize].count() as u32 };
        let current = self.touched[..self.touched_len].iter().map(in_record).chain(self.spilled.iter().copied());
        current.for_each(|entry| visit(self.current, entry));
    }

    pub fn bytes(&self) -> usize {
        let logs = self.log_bytes + self.logs.len() * LOG_OVERHEAD + allocated(&self.spilled);
        self.dictionary.bytes() + allocated(&self.touched) + allocated(&self.pins) + logs
    }

    pub fn add(&mut self, tick: Tick, tick_counts: TickCounts<'_>) {
        if tick != self.current {
            self.log_current();
            self.current = tick;
        }
        SCRATCH.with_borrow_mut(|scratch| {
            tick_counts.short().chunks(GROUP).for_each(|group| self.add_short(group, scratch));
            let mut long = tick_counts.long();
            while long.len() > 0 {
                self.add_long(long.clone().take(LONG_GROUP), scratch);
                long.nth(LONG_GROUP - 1);
            }
        });
    }

    #[inline(never)]
    fn add_short(&mut self, group: &[Packed], Scratch { hashes, guesses, missed }: &mut Scratch) {
        extend_to(&mut self.touched, self.touched_len + group.len());
        let mut misses = 0;
        let mut touched_len = self.touched_len;
        let stage = |step: usize, lag: usize| {
            let start = step.checked_sub(lag).map_or(group.len(), |part| part * STAGE);
            start..group.len().min(GROUP).min(start + STAGE)
        };
        // Three stages run a little apart, so that each one's work hides the cache misses of the next.
        for step in 0..group.len().div_ceil(STAGE) + 4 {
            for index in stage(step, 0) {
                hashes[index] = self.dictionary.hash_and_prefetch(Word::Short(group[index].word()));
            }
            for index in stage(step, 2) {
                guesses[index] = self.dictionary.guess_and_prefetch(hashes[index]);
            }
            let records = &mut self.dictionary.records[..];
            let touched = &mut self.touched[..];
            for index in stage(step, 4) {
                let record = &mut records[guesses[index] as usize];
                if let Some(merged) = record.merged(group[index]) {
                    touched[touched_len] = guesses[index];
                    touched_len += usize::from(record.count() == 0);
                    *record = merged;
                } else {
                    missed[misses % GROUP] = index as u16;
                    misses += 1;
                }
            }
        }
        self.touched_len = touched_len;
        for index in missed[..misses].iter().map(|&index| usize::from(index)) {
            let id = self.dictionary.find_or_insert(Word::Short(group[index].word()), hashes[index]);
            self.add_to(id, group[index].count());
        }
    }

    #[inline(never)]
    fn add_long<'a>(&mut self, group: impl ExactSizeIterator<Item = (&'a [u8], u64)> + Clone, scratch: &mut Scratch) {
        let hashes = &mut scratch.hashes[..group.len()];
        let guesses = &mut scratch.guesses[..group.len()];
        for (hash, (word, _)) in hashes.iter_mut().zip(group.clone()) {
            *hash = self.dictionary.hash_and_prefetch(Word::new(word));
        }
        guesses.iter_mut().zip(&*hashes).for_each(|(guess, &hash)| *guess = self.dictionary.guess_and_prefetch(hash));
        self.dictionary.prefetch_long(guesses);
        for ((word, count), &hash) in group.zip(&*hashes) {
            let id = self.dictionary.find_or_insert(Word::new(word), hash);
            self.add_to(id, count);
        }
    }

    #[inline(always)]
    fn add_to(&mut self, id: Id, count: u64) {
        let record = &mut self.dictionary.records[id as usize];
        if record.count() == 0 {
            extend_to(&mut self.touched, self.touched_len + 1);
            self.touched[self.touched_len] = id;
            self.touched_len += 1;
        }
        // On overflow a count of 1 stays in the record, because a non-zero count marks the word as touched.
        let total = record.count() + count;
        let mut excess = if total > Packed::MAX_COUNT { total - 1 } else { 0 };
        *record = record.word().plus(total - excess);
        while excess > 0 {
            let part = excess.min(u32::MAX.into());
            self.spilled.push(Entry { id, count: part as u32 });
            excess -= part;
        }
    }

    /// Moves the current tick's counts out of the records, to the end of `entries`.
    fn move_current_to(&mut self, entries: &mut Vec<Entry>) {
        let touched = &self.touched[..std::mem::take(&mut self.touched_len)];
        let records = &mut self.dictionary.records[..];
        extend_to(&mut self.pins, records.len());
        make_room(entries, touched.len() + self.spilled.len() + 1);
        let take = |id: Id, record: &mut Packed| {
            let count = record.count() as u32;
            *record = record.word();
            Entry { id, count }
        };
        if touched.len() * DENSE_ONE_IN >= records.len() {
            let mut len = entries.len();
            entries.resize(len + touched.len() + 1, Entry { id: 0, count: 0 });
            let room = &mut entries[..];
            for (id, record) in (0..).zip(records) {
                let entry = take(id, record);
                room[len] = entry;
                len += usize::from(entry.count > 0);
            }
            entries.truncate(len);
        } else {
            entries.extend(touched.iter().enumerate().map(|(index, &id)| {
                prefetch(records, touched.get(index + LOOKAHEAD).map_or(0, |&ahead| ahead as usize));
                take(id, &mut records[id as usize])
            }));
        }
        entries.append(&mut self.spilled);
    }

    fn log_current(&mut self) {
        if self.touched_len == 0 {
            return;
        }
        let mut entries = std::mem::take(&mut self.logs.entry(self.current).or_default().entries);
        self.log_bytes -= allocated(&entries);
        let start = entries.len();
        self.move_current_to(&mut entries);
        let pins = &mut self.pins[..];
        entries[start..].iter().for_each(|entry| pins[entry.id as usize] += 1);
        let log = self.logs.entry(self.current).or_default();
        log.entries = entries;
        log.visits = log.visits.saturating_add(1);
        if log.visits > 8 && log.entries.len() > 2 * log.merged_len + 64 {
            log.merge(&mut self.pins);
        }
        self.log_bytes += allocated(&log.entries);
    }

    /// The first tick that holds counts.
    pub fn first(&self) -> Option<Tick> {
        earliest([self.logs.keys().next().copied(), (self.touched_len > 0).then_some(self.current)])
    }

    /// Removes the first tick and returns its counts. The caller must add them to its window before it releases any
    /// word.
    pub fn take_first(&mut self) -> Vec<Entry> {
        let Some(first) = self.first() else { return Vec::new() };
        let mut entries = self.logs.remove(&first).map(|log| log.entries).unwrap_or_default();
        self.log_bytes -= allocated(&entries);
        let pins = &mut self.pins[..];
        entries.iter().for_each(|entry| pins[entry.id as usize] -= 1);
        if first == self.current && self.touched_len > 0 {
            self.move_current_to(&mut entries);
        }
        entries
    }

    /// Frees words that have left the window, except those that an open tick holds.
    pub fn release_all(&mut self, ids: &[Id]) {
        for group in ids.chunks(LOOKAHEAD) {
            group.iter().for_each(|&id| prefetch(&self.dictionary.records, id as usize));
            group.iter().for_each(|&id| self.dictionary.prefetch_index(id));
            for &id in group {
                if self.pins[id as usize] == 0 && self.dictionary.records[id as usize].count() == 0 {
                    self.dictionary.remove(id);
                }
            }
        }
    }
}

impl TickLog {
    /// Sums the entries of each word. Input that keeps returning to a tick would otherwise grow its log without limit.
    fn merge(&mut self, pins: &mut [u32]) {
        self.entries.sort_unstable_by_key(|entry| entry.id);
        self.entries.dedup_by(|next, kept| {
            if next.id != kept.id {
                return false;
            }
            let Some(sum) = kept.count.checked_add(next.count) else { return false };
            kept.count = sum;
            pins[kept.id as usize] -= 1;
            true
        });
        self.merged_len = self.entries.len();
    }
}
