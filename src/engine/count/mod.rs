//! Counting words in a sliding window, on one thread: the [`Counter`] trait and its algorithms.

mod algorithm;
mod cms;
mod cms_cu;
mod cuckoo_heavy_keeper;
mod cuckoo_top_k;
mod exact;
mod filter_track;
mod heavy_keeper;
mod microscope;
mod misra_gries;
mod panes;
mod registry;
mod segtree;
mod sketch;
mod sliding_sketch;
mod space_saving;
mod wcss;

pub use algorithm::{Algorithm, MAX_SHARDS, Slack, TooSmall};
pub use registry::{ALGORITHMS, BASELINE, algorithms, register};
pub use sketch::MAX_DEPTH;

use super::word::{Text, TickCounts, Word};
use crate::support::snapshot::{Damaged, Decoder, Encoder};
use crate::support::time::Tick;

const BOUND_PER_LIKELY_ERROR: u64 = 6;

/// One shard's counts. Ticks are never negative, and close in ascending order.
///
/// `estimate`, `heavy`, `likely_error` and `range_sum` describe the window that ends with the last closed tick. They
/// must be called before the next `add`, which may reuse the memory of that window's oldest tick.
pub trait Counter: Send {
    /// Adds counts to a tick that is still open.
    fn add(&mut self, tick: Tick, tick_counts: TickCounts<'_>);

    /// Closes `tick` and all before it, at a cost that does not depend on how many are empty.
    fn close(&mut self, tick: Tick);

    /// The first open tick whose closing may change a count.
    fn next_change(&self) -> Option<Tick>;

    fn estimate(&self, word: Word<'_>) -> u64;

    /// Visits, once each, the words whose count is at least [`Spec::floor`].
    fn heavy(&mut self, visit: &mut dyn FnMut(Word<'_>, u64));

    /// The words that the last `close` may have changed in the `wanted` way, perhaps with repeats. It is `None` if
    /// the counter cannot tell, or if `heavy` is as quick; the caller must then call `heavy`.
    fn changed(&mut self, _wanted: Change) -> Option<Vec<Text>> {
        None
    }

    fn stats(&self) -> Stats;

    /// How far off a word is likely to be whose true count is `count`. Most sketches stay well inside their bound.
    fn likely_error(&mut self, _count: u64) -> f64 {
        self.stats().error_bound.div_ceil(BOUND_PER_LIKELY_ERROR) as f64
    }

    /// Writes the window and the open ticks. Users keep these bytes, so they may change only with a migration.
    fn save(&self, to: &mut Encoder);

    /// Loads saved state into a new counter, which must have the same [`Spec`] as the one that was saved.
    fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged>;

    /// Whether `add` takes only the first [`Spec::open_ticks`] open ticks, as fixed memory requires.
    fn limits_open_ticks(&self) -> bool {
        false
    }

    /// Whether `add` takes only the first open tick.
    fn needs_tick_order(&self) -> bool {
        false
    }

    /// Says that from the next `close` on, `heavy` need only list the counts from `floor` up. It is at least
    /// [`Spec::floor`], and may fall again. A counter is free to list more.
    fn set_floor(&mut self, _floor: u64) {}

    /// A word's count over some of the window's ticks, if the algorithm can tell.
    fn range_sum(&self, _word: Word<'_>, _ticks: std::ops::RangeInclusive<Tick>) -> Option<u64> {
        None
    }
}

/// Which changes of a count are of interest.
#[derive(Clone, Copy)]
pub enum Change {
    Any,
    /// Those that cross [`Spec::floor`], or this lower level.
    Across(u64),
}

/// The parameters that a counter is built with.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    pub window_ticks: i64,
    /// How many ticks are usually open at once: one, plus those that the allowed lateness keeps open.
    pub open_ticks: i64,
    /// The lowest count that [`Counter::heavy`] must list. It is 1 or more.
    pub floor: u64,
    pub sizing: Sizing,
    /// Whether the user has chosen no size. The sketch then need not use more than its accuracy calls for.
    pub is_default_size: bool,
    /// The number of rows, for a sketch that has rows. Without it, each has its own default.
    pub depth: Option<usize>,
    /// The most memory that [`Sizing::Epsilon`] or [`Sizing::Width`] may lead to.
    pub max_bytes: u64,
    /// The probability that a sketch's estimate is within its error bound.
    pub confidence: f64,
    pub seed: u64,
}

/// How large a sketch is. Exact algorithms take what they need.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sizing {
    Memory(u64),
    /// The error allowed, as a share of all words in the window.
    Epsilon(f64),
    /// The columns in a row, or the number of counters.
    Width(u64),
}

/// A counter's statistics. Computing them takes constant time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Stats {
    /// All the memory that the counter has allocated.
    pub bytes: u64,
    pub words: u64,
    /// Words that hold a segment tree.
    pub trees: u64,
    /// Words that the counter would have listed, but had no room for.
    pub overflows: u64,
    /// The highest estimate of any word that it has had no room for since `heavy` was last called.
    pub highest_lost: u64,
    /// The counter's error bound for the window that closed last.
    pub error_bound: u64,
    /// Whether estimates usually stay so far inside the bound that it is no cause for doubt.
    pub is_bound_loose: bool,
    /// Whether so many cells have reached the floor that rare words must be among the hot ones.
    pub is_crowded: bool,
    /// Whether some count has reached the most that its cell can hold.
    pub has_saturated: bool,
}

impl Stats {
    pub fn max(self, other: Self) -> Self {
        self.combine(other, u64::max)
    }

    /// Combines the statistics of two shards. Each word is in only one shard, so the error bounds do not add up.
    pub fn join(self, other: Self) -> Self {
        Self { error_bound: self.error_bound.max(other.error_bound), ..self.combine(other, u64::saturating_add) }
    }

    fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            bytes: with(self.bytes, other.bytes),
            words: with(self.words, other.words),
            trees: with(self.trees, other.trees),
            overflows: with(self.overflows, other.overflows),
            highest_lost: self.highest_lost.max(other.highest_lost),
            error_bound: with(self.error_bound, other.error_bound),
            is_bound_loose: self.is_bound_loose || other.is_bound_loose,
            is_crowded: self.is_crowded || other.is_crowded,
            has_saturated: self.has_saturated || other.has_saturated,
        }
    }
}

/// The bytes that a vector has allocated.
fn allocated<T>(items: &Vec<T>) -> usize {
    items.capacity() * size_of::<T>()
}

/// The earliest of some ticks that may be absent.
pub(super) fn earliest<const N: usize>(ticks: [Option<Tick>; N]) -> Option<Tick> {
    ticks.into_iter().flatten().min()
}
