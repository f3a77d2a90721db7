//! `space-saving`: k counters for each tick. A new word takes over the smallest, and its count.
//!
//! - Source: Metwally, Agrawal and El Abbadi, "Efficient computation of frequent and top-k elements in data
//!   streams", ICDT, 2005.
//! - Error: at most N/k either way, where N is the occurrences in the shard's window. It is too high in
//!   the ticks that hold the word, and too low in those that do not.
//! - Time: O(log k) to add; O(n) to estimate, for a window of n ticks.
//! - Space: fixed. 30·k bytes for each tick of the window and of the lateness.

use super::sketch::{FixedIndex, Summary, paned};
use super::{Algorithm, Slack};

pub const ALGORITHM: Algorithm = Algorithm {
    name: "space-saving",
    guarantee: "always within 1/counters of the window's words, either way",
    under: Slack::ErrorBound,
    over: Slack::ErrorBound,
    build: paned::<SpaceSaving>,
};

struct SpaceSaving {
    /// `fingerprints` and `heap_indexes` are indexed by counter.
    fingerprints: Vec<u64>,
    heap_indexes: Vec<u32>,
    /// A min-heap of the counts. `owners` has the counter that each belongs to. A free counter has a count of 0.
    counts: Vec<u64>,
    owners: Vec<u32>,
    table: FixedIndex,
}

impl SpaceSaving {
    #[inline(always)]
    fn find(&self, fingerprint: u64) -> Option<usize> {
        self.table.find(fingerprint, |counter| self.fingerprints[counter] == fingerprint)
    }

    #[inline(always)]
    fn raise(&mut self, counter: usize, by: u64) -> u64 {
        let mut index = self.heap_indexes[counter] as usize;
        let (count, last) = (self.counts[index] + by, self.counts.len() - 1);
        while 2 * index < last {
            let (left, right) = (2 * index + 1, last.min(2 * index + 2));
            let child = std::hint::select_unpredictable(self.counts[right] < self.counts[left], right, left);
            if self.counts[child] >= count {
                break;
            }
            self.put(index, self.owners[child] as usize, self.counts[child]);
            index = child;
        }
        self.put(index, counter, count);
        count
    }

    #[inline(always)]
    fn put(&mut self, index: usize, counter: usize, count: u64) {
        (self.counts[index], self.owners[index], self.heap_indexes[counter]) = (count, counter as u32, index as u32);
    }
}

impl Summary for SpaceSaving {
    const PER_EPSILON: f64 = 1.0;

    fn bytes(size: u64) -> u64 {
        24 * size + FixedIndex::bytes_for(size)
    }

    fn new(size: usize) -> Self {
        let in_order = || (0..size as u32).collect();
        Self {
            fingerprints: vec![0; size],
            heap_indexes: in_order(),
            counts: vec![0; size],
            owners: in_order(),
            table: FixedIndex::new(size),
        }
    }

    #[inline(always)]
    fn add(&mut self, fingerprint: u64, count: u64) -> u64 {
        let counter = self.find(fingerprint).unwrap_or_else(|| {
            let smallest = self.owners[0] as usize;
            if self.counts[0] > 0 {
                self.table.remove(smallest, |counter| self.fingerprints[counter]);
            }
            self.fingerprints[smallest] = fingerprint;
            self.table.insert(fingerprint, smallest);
            smallest
        });
        self.raise(counter, count)
    }

    fn count(&self, fingerprint: u64) -> u64 {
        self.find(fingerprint).map_or(0, |counter| self.counts[self.heap_indexes[counter] as usize])
    }

    fn for_each(&self, mut visit: impl FnMut(u64, u64)) {
        let used = self.owners.iter().zip(&self.counts).filter(|(_, count)| **count > 0);
        used.for_each(|(&counter, &count)| visit(self.fingerprints[counter as usize], count));
    }

    fn error_bound(&self) -> u64 {
        self.counts[0]
    }

    fn restore(&mut self, counts: Vec<(u64, u64)>, _: u64) {
        for (fingerprint, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
            self.add(fingerprint, count);
        }
    }

    fn clear(&mut self) {
        self.counts.fill(0);
        self.table.clear();
    }
}
