//! `heavykeeper`: the sketch of the `heavykeeper` crate, one for each tick. A word that meets another's
//! bucket wears it down, with a chance that falls exponentially with the bucket's count.
//!
//! - Source: Gong et al., "HeavyKeeper: an accurate algorithm for finding top-k elephant flows", USENIX ATC, 2018.
//! - Error: never over the true count. There is no bound on how far under; for a heavy word it is usually little.
//! - Time: O(1) for each occurrence, also within a weighted add; O(n) to estimate, for a window of n ticks.
//! - Space: fixed. For each tick, the crate's 8 KiB table of chances, and 64 bytes a column with its share of the top k.

use foldhash::fast::FixedState;
use heavykeeper::TopK;

use super::registry::{Algorithm, Slack};
use super::sketch::{Summary, paned};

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
    /// Made at the first add, so that an old one and a new one are never held together.
    sketch: Option<TopK<u64, FixedState>>,
    /// The leading words from before a restart, by fingerprint. The crate cannot be given its buckets back.
    restored: Box<[(u64, u64)]>,
}

impl HeavyKeeper {
    fn restored_place(&self, fingerprint: u64) -> Option<usize> {
        self.restored.binary_search_by_key(&fingerprint, |(held, _)| *held).ok()
    }
}

/// The slots of the table of leading words. They take a quarter to a half of the memory.
fn top_slots(width: u64) -> u64 {
    1 << (width * 3 / 8).max(8).ilog2()
}

impl Summary for HeavyKeeper {
    const PER_EPSILON: f64 = std::f64::consts::E;

    fn bytes(width: u64) -> u64 {
        // The table of leading words doubles once, when words have come and gone.
        (8 << 10) + 128 + 16 * DEPTH as u64 * width + (2 * 25 + 35) * top_slots(width)
    }

    /// A listing, its sort, and a table that is growing.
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
            + self.restored_place(fingerprint).map_or(0, |place| self.restored[place].1)
    }

    fn each(&self, mut visit: impl FnMut(u64, u64)) {
        let new = self.sketch.iter().flat_map(TopK::list).filter(|node| self.restored_place(node.item).is_none());
        new.for_each(|node| visit(node.item, node.count));
        self.restored.iter().for_each(|&(fingerprint, _)| visit(fingerprint, self.count(fingerprint)));
    }

    fn error_bound(&self) -> u64 {
        0
    }

    fn refill(&mut self, mut counts: Vec<(u64, u64)>, _: u64) {
        counts.sort_unstable();
        self.restored = counts.into();
    }

    fn clear(&mut self) {
        *self = Self::new(self.width);
    }
}
