//! `filter-track`: a small Count-Min filter absorbs rare words, and a table counts the others exactly, by tick.
//!
//! Every word has an allowance of occurrences that may go uncounted, which starts at zero. The filter holds what is left
//! of each allowance, and a word that exceeds its own is tracked. When the table is full, all allowances are raised just
//! enough to cover the slowest tracked words, which then go back to the filter. At the default size they are also raised
//! a little in each busy tick, so that the table stays small enough to be quick.
//!
//! - Source: the filter is Estan and Varghese's (SIGCOMM, 2002), with token buckets for counters. Raising every
//!   allowance to make room is the step of Misra and Gries (1982).
//! - Error: never over the true count, and none until an allowance is first raised. It is under by at most the allowance of
//!   the window, which it reports.
//! - Time: O(1) amortised to add; O(k) to expire a tick, for k tracked words.
//! - Space: fixed. For each tracked word, its own bytes, about a dozen more, and one for each tick of the window and of the lateness, or
//!   more if a tick's count needs them. The filter takes an eighth of the whole, or with few ticks a quarter.

mod arena;
mod filter;
mod table;

use super::sketch::Ring;
use super::{Algorithm, Counter, Sizing, Slack, Spec, Stats, TooSmall};
use crate::engine::word::{Packed, TickCounts, Word};
use crate::support::hash::fold;
use crate::support::snapshot::{Damaged, Decoder, Encoder};
use crate::support::time::Tick;
use arena::Record;
use filter::Filter;
use table::{Shape, Table};

pub const ALGORITHM: Algorithm = Algorithm {
    name: "filter-track",
    guarantee: "never too high; exact until its table fills, then too low by at most the bound that it reports",
    under: Slack::ErrorBound,
    over: Slack::None,
    build,
};

/// What is charged for the struct itself. It is a constant so that a new field cannot change a sketch's size.
const OWN_BYTES: u64 = 320;
const MIN_WORDS: u64 = 16;
const WORDS_PER_EPSILON: f64 = 4.0;
/// The table takes this many times the memory of the filter. A table of small records has more words to keep others from,
/// and so needs a larger filter.
const TABLE_PER_FILTER: u64 = 7;
const TABLE_OF_SMALL_PER_FILTER: u64 = 3;
const SMALL_RECORD: u64 = 20;
/// The filter may always hold this much of a word's allowance.
const MIN_TOKEN_LIMIT: u64 = 4;
/// How many short words take each step of their counting together, so that their cache misses overlap.
const GROUP: usize = 256;

/// A table of the default size is not thinned while it has no more words than this.
const FEW_WORDS: usize = 2048;
/// Thinning keeps the window's allowance below the floor divided by this.
const FLOOR_PER_ALLOWANCE: u64 = 16;
/// And it keeps what a word can save up, which is what a new word loses, below the floor divided by this.
const FLOOR_PER_SAVINGS: u64 = 200;

fn build(spec: &Spec) -> Result<Box<dyn Counter>, TooSmall> {
    let columns = Ring::<Pane>::panes_for(spec);
    // The slowest tracked words come at a fraction of the threshold's rate, and they are the most.
    let usual_count = spec.floor / spec.window_ticks as u64 / 2;
    let usual_record = Shape::usual_record(columns, usual_count);
    let fixed = OWN_BYTES + columns * Ring::<Pane>::BYTES_PER_PANE;
    let table_per_filter = if usual_record <= SMALL_RECORD { TABLE_OF_SMALL_PER_FILTER } else { TABLE_PER_FILTER };
    let with_filter = |table_bytes: u64| table_bytes.saturating_add(fixed + table_bytes / table_per_filter);
    let of_words = |words: u64| {
        let shape = Shape::of_words(words.clamp(MIN_WORDS, 1 << 50), columns, usual_count);
        let needed = with_filter(shape.bytes());
        if needed > spec.max_bytes { Err(TooSmall { needed }) } else { Ok((shape, needed)) }
    };
    let (shape, bytes) = match spec.sizing {
        Sizing::Memory(budget) => {
            let needed = with_filter(Shape::least_bytes(MIN_WORDS, usual_record));
            let table_bytes =
                budget.checked_sub(needed).map(|_| (budget - fixed) * table_per_filter / (table_per_filter + 1));
            (Shape::of_bytes(table_bytes.ok_or(TooSmall { needed })?, usual_record), budget)
        }
        Sizing::Epsilon(epsilon) => of_words((WORDS_PER_EPSILON / epsilon).ceil() as u64)?,
        Sizing::Width(words) => of_words(words)?,
    };
    let cells = (bytes - fixed - shape.bytes()) / Filter::BYTES_PER_CELL;
    let seed = fold(spec.seed, 0x9e37_79b9_7f4a_7c15);
    let mut next_column = 0..;
    let words =
        Tracker { filter: Filter::new(cells as usize), table: Table::new(shape, columns as usize, seed), allowance: 0 };
    let panes = Ring::new(spec, || Pane { column: next_column.next().unwrap_or(0), ..Pane::default() });
    let floor = spec.floor;
    let open_ticks = spec.open_ticks as usize;
    let window_ticks = spec.window_ticks as u64;
    let may_thin = spec.is_default_size && floor / FLOOR_PER_SAVINGS >= MIN_TOKEN_LIMIT;
    Ok(Box::new(FilterTrack { bytes, floor, window_ticks, open_ticks, may_thin, panes, words, overflows: 0 }))
}

/// A tick that holds counts.
#[derive(Default)]
struct Pane {
    /// Where each tracked word keeps its count for this tick.
    column: u32,
    /// The most tokens that any word had when this tick got its first count.
    tokens_before: u16,
    /// By how much the allowance was raised while this was the latest tick.
    raised: u64,
}

struct Tracker {
    filter: Filter,
    table: Table,
    /// The sum of the panes' `raised`.
    allowance: u64,
}

impl Tracker {
    fn expire(&mut self, pane: &mut Pane) {
        self.allowance -= std::mem::take(&mut pane.raised);
        self.table.clear_column(pane.column as usize);
        // With this much room there is no need to filter, so a stream that has calmed down is counted exactly again.
        if self.allowance == 0 && self.table.is_mostly_free() {
            self.filter.clear();
        }
    }
}

struct FilterTrack {
    bytes: u64,
    floor: u64,
    window_ticks: u64,
    open_ticks: usize,
    /// Whether allowances may be raised before the table is full.
    may_thin: bool,
    panes: Ring<Pane>,
    words: Tracker,
    /// How often a word was too long for the table.
    overflows: u64,
}

impl FilterTrack {
    /// Gives what [`Self::count`] would for some order of the entries. Those that change the table's words come last.
    fn count_group(&mut self, entries: &[Packed], column: usize) {
        let Tracker { filter, table, .. } = &mut self.words;
        let mut in_index = [&0; GROUP];
        let mut guessed = [0u8; GROUP];
        let mut guessed_len = 0;
        let mut fingerprints = [0; GROUP];
        let mut untracked = [0u8; GROUP];
        let mut untracked_len = 0;
        for (index, entry) in (0..=u8::MAX).zip(entries) {
            let fingerprint = table.fingerprint(Word::Short(entry.word()));
            if let Some(place) = table.guess(fingerprint) {
                in_index[guessed_len % GROUP] = place;
                guessed[guessed_len % GROUP] = index;
                guessed_len += 1;
            } else {
                filter.prefetch(fingerprint);
                fingerprints[untracked_len % GROUP] = fingerprint;
                untracked[untracked_len % GROUP] = index;
                untracked_len += 1;
            }
        }
        let mut places = [0; GROUP];
        for (place, &&found) in places.iter_mut().zip(&in_index[..guessed_len]) {
            *place = found as usize;
            table.prefetch(*place, column);
        }

        let mut left = [0u8; GROUP];
        let mut left_len = 0;
        for (&index, &fingerprint) in untracked[..untracked_len].iter().zip(&fingerprints) {
            left[left_len % GROUP] = index;
            left_len += usize::from(!filter.absorb(fingerprint, entries[usize::from(index)].count()));
        }
        for (&index, &place) in guessed[..guessed_len].iter().zip(&places) {
            left[left_len % GROUP] = index;
            left_len += usize::from(!table.add_short_at(place, entries[usize::from(index)], column));
        }
        for entry in left[..left_len].iter().map(|&index| entries[usize::from(index)]) {
            self.count(Word::Short(entry.word()), column, entry.count());
        }
    }

    #[inline(always)]
    fn count(&mut self, word: Word<'_>, column: usize, count: u64) {
        let Tracker { filter, table, .. } = &mut self.words;
        let fingerprint = table.fingerprint(word);
        let is_done = match table.find(word, fingerprint) {
            Some(record) => table.add_to(record, column, count),
            None => filter.absorb(fingerprint, count),
        };
        if !is_done {
            self.track(word, fingerprint, column, count);
        }
    }

    /// Counts a word that needs more of the table's memory than it has.
    #[inline(never)]
    fn track(&mut self, word: Word<'_>, fingerprint: u64, column: usize, count: u64) {
        if !self.words.table.could_hold(word) {
            self.overflows += 1;
            return;
        }
        while !self.words.table.add(word, fingerprint, column, count) {
            self.raise_allowance(self.words.table.low_excess());
        }
    }

    /// Once in a tick, sends back to the filter the words that are far too slow to matter. `coming` entries are about to
    /// be added.
    fn thin(&mut self, coming: usize) {
        let is_busy = self.words.table.len() + coming > FEW_WORDS;
        if !is_busy || self.panes.latest().is_none_or(|latest| latest.raised > 0) {
            return;
        }
        let ticks = self.window_ticks.min(self.panes.len() as u64);
        let allowed = (self.floor / FLOOR_PER_ALLOWANCE).saturating_mul(ticks) / self.window_ticks;
        // A word can save up what two ticks give it.
        let most_in_a_tick = self.floor / FLOOR_PER_SAVINGS / 2;
        let by = allowed.saturating_sub(self.words.allowance).min(most_in_a_tick);
        if by > 0 {
            self.raise_allowance(by);
        }
    }

    fn raise_allowance(&mut self, by: u64) {
        let Tracker { filter, table, allowance } = &mut self.words;
        *allowance += by;
        if let Some(latest) = self.panes.latest() {
            latest.raised += by;
        }
        // Tokens that a word has saved up are counts that it loses when it turns hot. It needs enough for its count
        // of a tick, which may come all at once.
        let recent: u64 = self.panes.all().rev().take(2).map(|pane| pane.raised).sum();
        filter.refill(by, recent.max(MIN_TOKEN_LIMIT));
        table.reduce_excess(by, |fingerprint, left| filter.limit(fingerprint, left));
    }

    fn in_closed_window(&self, record: Record) -> u64 {
        let table = &self.words.table;
        table.total(record) - self.panes.open_panes().map(|pane| table.count(record, pane.column as usize)).sum::<u64>()
    }

    fn columns(&self) -> Vec<usize> {
        self.panes.all().map(|pane| pane.column as usize).collect()
    }
}

impl Counter for FilterTrack {
    fn add(&mut self, tick: Tick, tick_counts: TickCounts<'_>) {
        let is_new = !self.panes.holds(tick);
        let pane = self.panes.pane(tick, |old| self.words.expire(old));
        if is_new {
            pane.tokens_before = self.words.filter.most_tokens();
        }
        let column = pane.column as usize;
        if self.may_thin {
            self.thin(tick_counts.entries());
        }
        for entries in tick_counts.short().chunks(GROUP) {
            self.count_group(entries, column);
        }
        for (word, count) in tick_counts.long() {
            self.count(Word::new(word), column, count);
        }
    }

    fn close(&mut self, tick: Tick) {
        self.panes.close(tick, |old| self.words.expire(old));
    }

    fn next_change(&self) -> Option<Tick> {
        self.panes.next_change()
    }

    fn estimate(&self, word: Word<'_>) -> u64 {
        let table = &self.words.table;
        table.find(word, table.fingerprint(word)).map_or(0, |record| self.in_closed_window(record))
    }

    fn heavy(&mut self, visit: &mut dyn FnMut(Word<'_>, u64)) {
        let table = &self.words.table;
        for record in table.records().filter(|&record| table.total(record) >= self.floor) {
            let count = self.in_closed_window(record);
            if count >= self.floor {
                visit(table.word(record), count);
            }
        }
    }

    fn limits_open_ticks(&self) -> bool {
        true
    }

    fn save(&self, to: &mut Encoder) {
        self.panes.save(to, |pane, to| to.put(&(pane.tokens_before, pane.raised)));
        self.words.filter.save(to);
        self.words.table.save(&self.columns(), to);
        to.put(&self.overflows);
    }

    fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        self.panes.restore(from, |pane, from| {
            pane.tokens_before = from.take()?;
            pane.raised = from.count()?;
            self.words.allowance = self.words.allowance.checked_add(pane.raised).ok_or(Damaged)?;
            Ok(())
        })?;
        self.words.filter.restore(from)?;
        self.words.table.restore(&self.columns(), from)?;
        self.overflows = from.count()?;
        Ok(())
    }

    fn stats(&self) -> Stats {
        // Ticks may get their first counts out of order, but only among those that are open together.
        let saved_up = self.panes.all().take(self.open_ticks).map(|pane| pane.tokens_before).max().unwrap_or(0);
        Stats {
            bytes: self.bytes,
            words: self.words.table.len() as u64,
            overflows: self.overflows,
            highest_lost: if self.overflows > 0 { u64::MAX } else { 0 },
            error_bound: self.words.allowance + u64::from(saved_up),
            ..Stats::default()
        }
    }
}
