//! Statistics over all shards, which other threads may read during a run.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

use super::count::Stats;
use super::overload::{Doubts, Overload};
use crate::support::huge_pages;
use crate::support::sync::lock;

const WORTH_HUGE_PAGES: u64 = 4 << 20;

#[derive(Default)]
pub struct Meter {
    bytes: AtomicU64,
    peak_bytes: AtomicU64,
    words: AtomicU64,
    overflows: AtomicU64,
    is_bound_high: AtomicBool,
    is_crowded: AtomicBool,
    has_lost_a_word: AtomicBool,
    has_false_words: AtomicBool,
    has_saturated: AtomicBool,
    overload: Mutex<Option<Overload>>,
    /// Why deferred counts could not be moved to disk.
    pub spill_error: OnceLock<std::io::Error>,
}

impl Meter {
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    pub fn peak_bytes(&self) -> u64 {
        self.peak_bytes.load(Ordering::Relaxed)
    }

    pub fn words(&self) -> u64 {
        self.words.load(Ordering::Relaxed)
    }

    pub fn overflows(&self) -> u64 {
        self.overflows.load(Ordering::Relaxed)
    }

    /// Whether any shard's error bound has been above the count that gets a row, unless it is a loose one.
    pub fn is_bound_high(&self) -> bool {
        self.is_bound_high.load(Ordering::Relaxed)
    }

    pub(super) fn note_doubts(&self, doubts: &Doubts) {
        let flags = [
            (&self.is_bound_high, doubts.is_bound_high),
            (&self.has_lost_a_word, doubts.has_lost_a_word),
            (&self.has_false_words, doubts.has_false_words),
        ];
        flags.iter().filter(|(_, is_so)| *is_so).for_each(|(flag, _)| flag.store(true, Ordering::Relaxed));
    }

    /// Whether a word for which there was no room might have had a row.
    pub fn has_lost_a_word(&self) -> bool {
        self.has_lost_a_word.load(Ordering::Relaxed)
    }

    /// Whether a tick's rows were given while collisions could make up a word's whole count.
    pub fn has_false_words(&self) -> bool {
        self.has_false_words.load(Ordering::Relaxed)
    }

    pub fn has_saturated(&self) -> bool {
        self.has_saturated.load(Ordering::Relaxed)
    }

    pub fn is_crowded(&self) -> bool {
        self.is_crowded.load(Ordering::Relaxed)
    }

    /// The earliest that any shard has found.
    pub fn overload(&self) -> Option<Overload> {
        *lock(&self.overload)
    }

    pub(super) fn note_overload(&self, found: Overload) {
        let mut known = lock(&self.overload);
        *known = Some(known.map_or(found, |known| known.min(found)));
    }

    pub(super) fn update(&self, before: Stats, after: Stats) {
        if after.bytes != before.bytes {
            let change = after.bytes.wrapping_sub(before.bytes);
            let total = self.bytes.fetch_add(change, Ordering::Relaxed).wrapping_add(change);
            self.peak_bytes.fetch_max(total, Ordering::Relaxed);
            if total > WORTH_HUGE_PAGES {
                huge_pages::allow();
            }
        }
        if after.words != before.words {
            self.words.fetch_add(after.words.wrapping_sub(before.words), Ordering::Relaxed);
        }
        if after.overflows != before.overflows {
            self.overflows.fetch_add(after.overflows - before.overflows, Ordering::Relaxed);
        }
        if after.has_saturated && !before.has_saturated {
            self.has_saturated.store(true, Ordering::Relaxed);
        }
        if after.is_crowded && !before.is_crowded {
            self.is_crowded.store(true, Ordering::Relaxed);
        }
    }
}
