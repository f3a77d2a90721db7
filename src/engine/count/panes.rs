//! `panes`: one running total for each word, and a log for each tick that is subtracted when it expires.
//!
//! - Source: Li et al., "No pane, no gain", SIGMOD Record, 2005.
//! - Error: none.
//! - Time: O(1) for each word of a tick, once as it closes and once as it expires.
//! - Space: 8 bytes for each (word, tick) in the window, and about 50 for each word.

use std::collections::VecDeque;

use super::exact::{Entry, Id, OpenTicks, extend_to, saved};
use super::{Algorithm, Counter, Slack, Spec, Stats, TooSmall, allocated, earliest};
use crate::engine::word::{TickCounts, Word};
use crate::support::snapshot::{Damaged, Decoder, Encoder};
use crate::support::time::Tick;

pub const ALGORITHM: Algorithm =
    Algorithm { name: "panes", guarantee: "exact", under: Slack::None, over: Slack::None, build };

fn build(spec: &Spec) -> Result<Box<dyn Counter>, TooSmall> {
    Ok(Box::new(Panes { window: spec.window_ticks, floor: spec.floor, closed: -1, ..Panes::default() }))
}

#[derive(Default)]
struct Panes {
    window: i64,
    floor: u64,
    closed: Tick,
    open: OpenTicks,
    panes: VecDeque<(Tick, Vec<Entry>)>,
    pane_bytes: usize,
    totals: Vec<u64>,
    /// Between calls, exactly the words whose total is at least `floor`.
    heavy: Vec<Id>,
}

impl Panes {
    fn expire_through(&mut self, last: Tick) {
        while let Some((_, pane)) = self.panes.pop_front_if(|(tick, _)| *tick <= last) {
            self.pane_bytes -= allocated(&pane);
            for entry in pane {
                let total = &mut self.totals[entry.id as usize];
                *total -= u64::from(entry.count);
                if *total == 0 {
                    self.open.release(entry.id);
                }
            }
        }
    }
}

impl Counter for Panes {
    fn add(&mut self, tick: Tick, tick_counts: TickCounts<'_>) {
        self.open.add(tick, tick_counts);
    }

    fn close(&mut self, tick: Tick) {
        extend_to(&mut self.totals, self.open.dictionary.id_limit());
        // Adding first means that a total crosses the floor upwards at most once.
        while let Some(first) = self.open.first().filter(|&first| first <= tick) {
            let pane = self.open.take_first();
            for entry in &pane {
                let total = &mut self.totals[entry.id as usize];
                let before = std::mem::replace(total, *total + u64::from(entry.count));
                if *total >= self.floor && before < self.floor {
                    self.heavy.push(entry.id);
                }
            }
            self.pane_bytes += allocated(&pane);
            self.panes.push_back((first, pane));
        }
        self.closed = tick;
        self.expire_through(tick - self.window);
        self.heavy.retain(|&id| self.totals[id as usize] >= self.floor);
    }

    fn next_change(&self) -> Option<Tick> {
        earliest([self.open.first(), self.panes.front().map(|(tick, _)| tick + self.window)])
    }

    fn estimate(&self, word: Word<'_>) -> u64 {
        self.open.dictionary.find(word).and_then(|id| self.totals.get(id as usize).copied()).unwrap_or(0)
    }

    fn heavy(&mut self, visit: &mut dyn FnMut(Word<'_>, u64)) {
        self.heavy.iter().for_each(|&id| visit(self.open.dictionary.word(id), self.totals[id as usize]));
    }

    fn save(&self, to: &mut Encoder) {
        saved::save(self.closed, &self.open, to, |writer| {
            for (tick, pane) in &self.panes {
                pane.iter().for_each(|entry| writer.push(entry.id, *tick, entry.count.into()));
            }
        });
    }

    fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        saved::restore(self, from)
    }

    fn stats(&self) -> Stats {
        let panes = self.pane_bytes + self.panes.capacity() * size_of::<(Tick, Vec<Entry>)>();
        let bytes = size_of::<Self>() + self.open.bytes() + panes + allocated(&self.totals) + allocated(&self.heavy);
        Stats { bytes: bytes as u64, words: self.open.dictionary.len() as u64, ..Stats::default() }
    }
}
