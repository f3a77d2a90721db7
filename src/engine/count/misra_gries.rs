//! `misra-gries`: the frequent-items sketch of the `datasketches` crate, one for each tick.
//!
//! - Source: Misra and Gries, "Finding repeated elements", 1982, as made fast by Anderson et al., IMC, 2017.
//! - Error: at most what the sketches say that they have purged, either way: about 3.5·N/m or less, for
//!   m slots and N occurrences in the shard's window.
//! - Time: O(1) amortised to add; O(n) to estimate, for a window of n ticks.
//! - Space: fixed. 18·m bytes for each tick. m is a power of two, so up to half of a budget goes unused.

use std::num::NonZeroU64;

use datasketches::frequencies::{ErrorType, FrequentItemsSketch};

use super::sketch::{Summary, paned};
use super::{Algorithm, Slack};

pub const ALGORITHM: Algorithm = Algorithm {
    name: "misra-gries",
    guarantee: "always within its own reported bound, either way: about 3.5/slots of the window's words",
    under: Slack::ErrorBound,
    over: Slack::ErrorBound,
    build: paned::<MisraGries>,
};

/// The crate keeps each key in an `Option`, which costs nothing for a key that is never 0.
struct MisraGries {
    sketch: FrequentItemsSketch<NonZeroU64>,
    /// The error bound at the last restore. It is kept here because the crate cannot restore it.
    purged: u64,
}

fn key(fingerprint: u64) -> NonZeroU64 {
    NonZeroU64::new(fingerprint).unwrap_or(NonZeroU64::MIN)
}

fn slots(size: u64) -> u64 {
    size.next_power_of_two().max(8)
}

impl Summary for MisraGries {
    const PER_EPSILON: f64 = 3.5;

    fn bytes(size: u64) -> u64 {
        18 * slots(size)
    }

    /// Covers a list of the entries, the buffer that sorts it, and a table that is being resized.
    fn scratch_bytes(size: u64) -> u64 {
        56 * slots(size)
    }

    fn new(size: usize) -> Self {
        let sketch =
            FrequentItemsSketch::new(slots(size as u64) as usize).expect("the size is a power of two in range");
        Self { sketch, purged: 0 }
    }

    fn add(&mut self, fingerprint: u64, count: u64) -> u64 {
        self.sketch.update_with_weight(key(fingerprint), count);
        self.count(fingerprint)
    }

    fn count(&self, fingerprint: u64) -> u64 {
        let estimate = self.sketch.estimate(&key(fingerprint));
        estimate + self.purged * u64::from(estimate > 0)
    }

    fn for_each(&self, mut visit: impl FnMut(u64, u64)) {
        let rows = self.sketch.frequent_items(ErrorType::NoFalseNegatives);
        rows.iter().for_each(|row| visit(row.item().get(), row.estimate() + self.purged));
    }

    fn error_bound(&self) -> u64 {
        self.sketch.maximum_error() + self.purged
    }

    fn restore(&mut self, counts: Vec<(u64, u64)>, error_bound: u64) {
        self.purged = error_bound;
        for (fingerprint, count) in counts {
            self.add(fingerprint, count.saturating_sub(error_bound));
        }
    }

    fn clear(&mut self) {
        self.sketch.reset();
        self.purged = 0;
    }
}
