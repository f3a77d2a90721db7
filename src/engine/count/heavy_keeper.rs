//! `heavykeeper`: the sketch of the `heavykeeper` crate, one for each tick. A word that hashes to another word's bucket
//! decrements it, with a probability that falls exponentially with the bucket's count.
//!
//! - Source: Gong et al., "HeavyKeeper: an accurate algorithm for finding top-k elephant flows", USENIX ATC, 2018.
//! - Error: never over the true count. There is no bound on how far under; for a heavy word it is usually little.
//! - Time: O(1) for each occurrence, also within a weighted add; O(n) to estimate, for a window of n ticks.
//! - Space: fixed. For each tick, the crate's 8 KiB table of chances, and 64 bytes a column with its share of the top k.

use foldhash::fast::FixedState;
use heavykeeper::TopK;

use super::sketch::{Summary, paned};
use super::{Algorithm, Slack};

pub const ALGORITHM: Algorithm = Algorithm {
    name: "heavykeeper",
    guarantee: "never too high; no bound on how much too low",
    under: Slack::Any,
    over: Slack::None,
    build: paned::<HeavyKeeper>,
};

const DEPTH: usize = 2;
const DECAY: f64 = 1.0 / 1.08;

struct HeavyKeeper {
    width: usize,
    /// Created by the first add, so that an old sketch and its replacement are never allocated together.
    sketch: Option<TopK<u64, FixedState>>,
    /// The top words from before a restart, sorted by fingerprint. They are kept here because the crate cannot restore
    /// its buckets.
    restored: Box<[(u64, u64)]>,
}

impl HeavyKeeper {
    fn restored_index(&self, fingerprint: u64) -> Option<usize> {
        self.restored.binary_search_by_key(&fingerprint, |(held, _)| *held).ok()
    }
}

/// The number of slots in the top-k table, which takes a quarter to a half of the memory.
fn top_slots(width: u64) -> u64 {
    1 << (width * 3 / 8).max(8).ilog2()
}

impl Summary for HeavyKeeper {
    const PER_EPSILON: f64 = std::f64::consts::E;

    fn bytes(width: u64) -> u64 {
        // The top-k table doubles once, after enough insertions and removals.
        (8 << 10) + 128 + 16 * DEPTH as u64 * width + (2 * 25 + 35) * top_slots(width)
    }

    /// Covers a list of the entries, the buffer that sorts it, and a table that is being resized.
    fn scratch_bytes(width: u64) -> u64 {
        40 * top_slots(width)
    }

    fn new(width: usize) -> Self {
        Self { width, sketch: None, restored: Box::default() }
    }

    fn add(&mut self, fingerprint: u64, count: u64) -> u64 {
        let top = top_slots(self.width as u64) as usize / 8 * 7;
        // Fingerprints are seeded already.
        let empty = || TopK::with_hasher(top, self.width, DEPTH, DECAY, FixedState::with_seed(0));
        self.sketch.get_or_insert_with(empty).add(&fingerprint, count);
        self.count(fingerprint)
    }

    fn count(&self, fingerprint: u64) -> u64 {
        let holder = self.sketch.as_ref().filter(|sketch| sketch.contains_top_k(&fingerprint));
        holder.map_or(0, |sketch| sketch.count(&fingerprint))
            + self.restored_index(fingerprint).map_or(0, |index| self.restored[index].1)
    }

    fn for_each(&self, mut visit: impl FnMut(u64, u64)) {
        let new = self.sketch.iter().flat_map(TopK::list).filter(|node| self.restored_index(node.item).is_none());
        new.for_each(|node| visit(node.item, node.count));
        self.restored.iter().for_each(|&(fingerprint, _)| visit(fingerprint, self.count(fingerprint)));
    }

    fn error_bound(&self) -> u64 {
        0
    }

    fn restore(&mut self, mut counts: Vec<(u64, u64)>, _: u64) {
        counts.sort_unstable();
        self.restored = counts.into();
    }

    fn clear(&mut self) {
        *self = Self::new(self.width);
    }
}
