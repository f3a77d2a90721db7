//! Sums each word's count for each open tick, and hands a tick over when it closes.
//!
//! The tick that is being added to keeps its counts in the dictionary's records, which a lookup has
//! loaded anyway. They move to that tick's log when another tick takes its place.

use std::collections::BTreeMap;

use super::dictionary::{Dictionary, GROUP};
use super::{Id, LOOKAHEAD, extend_to, make_room};
use crate::count::{allocated, earliest};
use crate::simd::prefetch;
use crate::time::Tick;
use crate::word::{Batch, Packed, Word};

/// A word's count in a tick, or a part of it.
#[derive(Clone, Copy)]
pub struct Entry {
    pub id: Id,
    pub count: u32,
}

#[derive(Default)]
struct Log {
    entries: Vec<Entry>,
    /// How long it was when it last had no word twice.
    merged_len: usize,
}

/// A log's share of its map's nodes, which are about half full.
const LOG_OVERHEAD: usize = 2 * size_of::<(Tick, Log)>();

pub struct OpenTicks {
    dictionary: Dictionary,
    current: Tick,
    /// The first `touched_len` are the words whose records hold a count.
    touched: Vec<Id>,
    touched_len: usize,
    /// Counts for the current tick that do not fit a record.
    spilled: Vec<Entry>,
    logs: BTreeMap<Tick, Log>,
    log_bytes: usize,
    /// By id, how many entries of the logs name the word. It keeps its id while any do.
    pins: Vec<u32>,
}

impl OpenTicks {
    pub fn new() -> Self {
        Self {
            dictionary: Dictionary::new(),
            current: 0,
            touched: Vec::new(),
            touched_len: 0,
            spilled: Vec::new(),
            logs: BTreeMap::new(),
            log_bytes: 0,
            pins: Vec::new(),
        }
    }

    pub fn find(&self, word: Word<'_>) -> Option<Id> {
        self.dictionary.find(word)
    }

    pub fn word(&self, id: Id) -> Word<'_> {
        self.dictionary.word(id)
    }

    pub fn words(&self) -> usize {
        self.dictionary.len()
    }

    /// Every id is below this.
    pub fn id_limit(&self) -> usize {
        self.dictionary.records.len()
    }

    pub fn bytes(&self) -> usize {
        let logs = self.log_bytes + self.logs.len() * LOG_OVERHEAD + allocated(&self.spilled);
        self.dictionary.bytes() + allocated(&self.touched) + allocated(&self.pins) + logs
    }

    pub fn add(&mut self, tick: Tick, batch: Batch<'_>) {
        if tick != self.current {
            self.log_current();
            self.current = tick;
        }
        let mut guesses = [0; GROUP];
        for group in batch.short().chunks(GROUP) {
            self.dictionary.guess(group, &mut guesses);
            extend_to(&mut self.touched, self.touched_len + GROUP);
            let missed = self.add_where_guessed(group, &guesses);
            for place in crate::simd::set_bits(missed) {
                self.add_one(Word::Short(group[place].word()), group[place].count());
            }
        }
        batch.long().for_each(|(word, count)| self.add_one(Word::Long(word), count));
    }

    /// Returns a bit for each word that it could not add.
    #[inline(always)]
    fn add_where_guessed(&mut self, group: &[Packed], guesses: &[Id; GROUP]) -> u64 {
        let (records, touched) = (&mut self.dictionary.records[..], &mut self.touched[self.touched_len..][..GROUP]);
        let (mut missed, mut fresh) = (0, 0);
        for (place, (entry, &id)) in group.iter().zip(guesses).enumerate() {
            let record = &mut records[id as usize];
            let fits = (record.word() == entry.word()) & (record.count() + entry.count() <= Packed::MAX_COUNT);
            touched[fresh % GROUP] = id;
            fresh += usize::from(fits & (record.count() == 0));
            record.high = record.plus(entry.count() * u64::from(fits)).high;
            missed |= u64::from(!fits) << place;
        }
        self.touched_len += fresh;
        missed
    }

    #[inline]
    fn add_one(&mut self, word: Word<'_>, count: u64) {
        let id = self.dictionary.find_or_insert(word);
        let record = &mut self.dictionary.records[id as usize];
        if record.count() == 0 {
            extend_to(&mut self.touched, self.touched_len + 1);
            self.touched[self.touched_len] = id;
            self.touched_len += 1;
        }
        // One stays in the record, which marks the word as touched.
        let (total, mut excess) = (record.count() + count, 0);
        if total > Packed::MAX_COUNT {
            excess = total - 1;
        }
        *record = record.word().plus(total - excess);
        while excess > 0 {
            let part = excess.min(u32::MAX.into());
            self.spilled.push(Entry { id, count: part as u32 });
            excess -= part;
        }
    }

    fn log_current(&mut self) {
        let touched = &self.touched[..std::mem::take(&mut self.touched_len)];
        if touched.is_empty() {
            return;
        }
        let records = &mut self.dictionary.records[..];
        extend_to(&mut self.pins, records.len());
        let log = self.logs.entry(self.current).or_default();
        self.log_bytes -= allocated(&log.entries);
        let start = log.entries.len();
        make_room(&mut log.entries, touched.len() + self.spilled.len());
        log.entries.extend(touched.iter().enumerate().map(|(place, &id)| {
            prefetch(records, touched.get(place + LOOKAHEAD).map_or(0, |&ahead| ahead as usize));
            let record = &mut records[id as usize];
            let count = record.count() as u32;
            *record = record.word();
            Entry { id, count }
        }));
        log.entries.append(&mut self.spilled);
        log.entries[start..].iter().for_each(|entry| self.pins[entry.id as usize] += 1);
        if start == 0 {
            log.merged_len = log.entries.len();
        } else if log.entries.len() > 2 * log.merged_len + 64 {
            log.merge(&mut self.pins);
        }
        self.log_bytes += allocated(&log.entries);
    }

    /// The first tick that holds counts.
    pub fn first(&self) -> Option<Tick> {
        earliest([self.logs.keys().next().copied(), (self.touched_len > 0).then_some(self.current)])
    }

    /// Removes the first tick. Its words must go into the window before any is released.
    pub fn take_first(&mut self) -> Vec<Entry> {
        if self.first() == Some(self.current) {
            self.log_current();
        }
        let entries = self.logs.pop_first().map(|(_, log)| log.entries).unwrap_or_default();
        self.log_bytes -= allocated(&entries);
        entries.iter().for_each(|entry| self.pins[entry.id as usize] -= 1);
        entries
    }

    /// Frees a word that has left the window, unless an open tick holds it.
    pub fn release(&mut self, id: Id) {
        if self.pins[id as usize] == 0 && self.dictionary.records[id as usize].count() == 0 {
            self.dictionary.remove(id);
        }
    }
}

impl Log {
    /// Input that keeps coming back to a tick would otherwise grow its log without end.
    fn merge(&mut self, pins: &mut [u32]) {
        self.entries.sort_unstable_by_key(|entry| entry.id);
        self.entries.dedup_by(|next, kept| {
            let sum = kept.count.checked_add(next.count).filter(|_| next.id == kept.id);
            let Some(sum) = sum else { return false };
            kept.count = sum;
            pins[kept.id as usize] -= 1;
            true
        });
        self.merged_len = self.entries.len();
    }
}
