//! `space-saving`: k counters for each tick. A new word takes over the smallest, and its count.
//!
//! - Source: Metwally, Agrawal and El Abbadi, "Efficient computation of frequent and top-k elements in data
//!   streams", ICDT, 2005.
//! - Error: at most N/k either way, where N is the occurrences in the shard's window. It is too high in
//!   the ticks that hold the word, and too low in those that do not.
//! - Time: O(log k) to add; O(n) to estimate, for a window of n ticks.
//! - Space: fixed. 30·k bytes for each tick of the window and of the lateness.

use super::registry::{Algorithm, Slack};
use super::sketch::{Finder, Summary, paned};

pub const ALGORITHM: Algorithm = Algorithm {
    name: "space-saving",
    guarantee: "always within 1/counters of the window's words, either way",
    under: Slack::ErrorBound,
    over: Slack::ErrorBound,
    build: paned::<SpaceSaving>,
};

struct SpaceSaving {
    /// These two are by counter.
    fingerprints: Vec<u64>,
    heap_places: Vec<u32>,
    /// The counts, as a heap with the smallest first, and whose they are. A free counter has a count of 0.
    counts: Vec<u64>,
    owners: Vec<u32>,
    finder: Finder,
}

impl SpaceSaving {
    #[inline(always)]
    fn find(&self, fingerprint: u64) -> Option<usize> {
        self.finder.find(fingerprint, |counter| self.fingerprints[counter] == fingerprint)
    }

    #[inline(always)]
    fn raise(&mut self, counter: usize, by: u64) -> u64 {
        let mut place = self.heap_places[counter] as usize;
        let (count, last) = (self.counts[place] + by, self.counts.len() - 1);
        while 2 * place < last {
            let (left, right) = (2 * place + 1, last.min(2 * place + 2));
            let child = std::hint::select_unpredictable(self.counts[right] < self.counts[left], right, left);
            if self.counts[child] >= count {
                break;
            }
            self.put(place, self.owners[child] as usize, self.counts[child]);
            place = child;
        }
        self.put(place, counter, count);
        count
    }

    #[inline(always)]
    fn put(&mut self, place: usize, counter: usize, count: u64) {
        (self.counts[place], self.owners[place], self.heap_places[counter]) = (count, counter as u32, place as u32);
    }
}

impl Summary for SpaceSaving {
    const PER_EPSILON: f64 = 1.0;

    fn bytes(size: u64) -> u64 {
        24 * size + Finder::bytes_for(size)
    }

    fn new(size: usize) -> Self {
        let in_order = || (0..size as u32).collect();
        Self {
            fingerprints: vec![0; size],
            heap_places: in_order(),
            counts: vec![0; size],
            owners: in_order(),
            finder: Finder::new(size),
        }
    }

    #[inline(always)]
    fn add(&mut self, fingerprint: u64, count: u64) -> u64 {
        let counter = self.find(fingerprint).unwrap_or_else(|| {
            let smallest = self.owners[0] as usize;
            if self.counts[0] > 0 {
                self.finder.remove(smallest, |counter| self.fingerprints[counter]);
            }
            self.fingerprints[smallest] = fingerprint;
            self.finder.insert(fingerprint, smallest);
            smallest
        });
        self.raise(counter, count)
    }

    fn count(&self, fingerprint: u64) -> u64 {
        self.find(fingerprint).map_or(0, |counter| self.counts[self.heap_places[counter] as usize])
    }

    fn each(&self, mut visit: impl FnMut(u64, u64)) {
        let used = self.owners.iter().zip(&self.counts).filter(|(_, count)| **count > 0);
        used.for_each(|(&counter, &count)| visit(self.fingerprints[counter as usize], count));
    }

    fn error_bound(&self) -> u64 {
        self.counts[0]
    }

    fn refill(&mut self, counts: Vec<(u64, u64)>, _: u64) {
        counts
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .for_each(|(fingerprint, count)| _ = self.add(fingerprint, count));
    }

    fn clear(&mut self) {
        self.counts.fill(0);
        self.finder.clear();
    }
}
