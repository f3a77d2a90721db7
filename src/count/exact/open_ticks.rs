//! Sums each word's count for each open tick, and hands a tick over when it closes.
//!
//! The tick that is being added to keeps its counts in the dictionary's records, which a lookup has
//! loaded anyway. They move to that tick's log when another tick takes its place.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::dictionary::{Dictionary, GROUP, LongStep};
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
    /// How often it was appended to. Workers that straddle a tick's end cause a few visits, which are not worth a merge.
    visits: u32,
}

/// A log's share of its map's nodes, which are about half full.
const LOG_OVERHEAD: usize = 2 * size_of::<(Tick, Log)>();

const LONG_GROUP: usize = 64;

struct Scratch {
    hashes: [u64; GROUP],
    guesses: [Id; GROUP + LOOKAHEAD],
    /// The places in the group of the words whose guess was wrong.
    missed: [u16; GROUP],
}

thread_local! {
    /// Shared by a thread's shards, so that it stays in the cache and is not zeroed for each batch.
    static SCRATCH: RefCell<Scratch> = const { RefCell::new(Scratch { hashes: [0; GROUP], guesses: [0; GROUP + LOOKAHEAD], missed: [0; GROUP] }) };
}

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

    pub fn is_used(&self, id: Id) -> bool {
        self.dictionary.records[id as usize].low != 0
    }

    /// Visits the counts of all open ticks.
    pub fn each(&self, mut visit: impl FnMut(Tick, Entry)) {
        self.logs.iter().for_each(|(&tick, log)| log.entries.iter().for_each(|&entry| visit(tick, entry)));
        let in_record = |&id: &Id| Entry { id, count: self.dictionary.records[id as usize].count() as u32 };
        let current = self.touched[..self.touched_len].iter().map(in_record).chain(self.spilled.iter().copied());
        current.for_each(|entry| visit(self.current, entry));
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
        SCRATCH.with_borrow_mut(|scratch| {
            batch.short().chunks(GROUP).for_each(|group| self.add_short(group, scratch));
            let mut long = batch.long();
            while long.len() > 0 {
                self.add_long(long.clone().take(LONG_GROUP), scratch);
                long.nth(LONG_GROUP - 1);
            }
        });
    }

    #[inline(never)]
    fn add_short(&mut self, group: &[Packed], Scratch { hashes, guesses, missed }: &mut Scratch) {
        hashes.iter_mut().zip(group).for_each(|(hash, entry)| *hash = self.dictionary.hash(Word::Short(entry.word())));
        self.dictionary.guess(&hashes[..group.len()], guesses);
        extend_to(&mut self.touched, self.touched_len + group.len());

        let (records, touched) = (&mut self.dictionary.records[..], &mut self.touched[..]);
        let (mut misses, mut touched_len) = (0, self.touched_len);
        guesses[..LOOKAHEAD].iter().for_each(|&id| prefetch(records, id as usize));
        for (place, ((entry, &id), &ahead)) in group.iter().zip(&*guesses).zip(&guesses[LOOKAHEAD..]).enumerate() {
            prefetch(records, ahead as usize);
            let record = &mut records[id as usize];
            match record.merged(*entry) {
                Some(merged) => {
                    touched[touched_len] = id;
                    touched_len += usize::from(record.count() == 0);
                    *record = merged;
                }
                None => {
                    missed[misses % GROUP] = place as u16;
                    misses += 1;
                }
            }
        }
        self.touched_len = touched_len;
        for place in missed[..misses].iter().map(|&place| usize::from(place)) {
            let id = self.dictionary.find_or_insert(Word::Short(group[place].word()), hashes[place]);
            self.add_to(id, group[place].count());
        }
    }

    #[inline(never)]
    fn add_long<'a>(&mut self, group: impl ExactSizeIterator<Item = (&'a [u8], u64)> + Clone, scratch: &mut Scratch) {
        let (hashes, guesses) = (&mut scratch.hashes[..group.len()], &mut scratch.guesses[..group.len()]);
        hashes
            .iter_mut()
            .zip(group.clone())
            .for_each(|(hash, (word, _))| *hash = self.dictionary.hash(Word::Long(word)));
        self.dictionary.guess(hashes, guesses);
        guesses.iter().for_each(|&id| prefetch(&self.dictionary.records, id as usize));
        for step in [LongStep::Pointer, LongStep::Bytes] {
            guesses.iter().for_each(|&id| self.dictionary.prefetch_long(id, step));
        }
        for ((word, count), &hash) in group.zip(&*hashes) {
            let id = self.dictionary.find_or_insert(Word::Long(word), hash);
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

    /// Starts loading what `release` will need for the words some way into `ids`.
    #[inline(always)]
    pub fn prefetch_release(&self, ids: &[Id]) {
        if let [_, .., far] = ids[..ids.len().min(LOOKAHEAD)] {
            prefetch(&self.dictionary.records, far as usize);
            prefetch(&self.pins, far as usize);
            self.dictionary.prefetch_index(ids[ids.len().min(LOOKAHEAD) / 2]);
        }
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
