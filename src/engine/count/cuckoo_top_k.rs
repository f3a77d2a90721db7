//! `cuckoo-top-k`: `CuckooTopK` of the `heavykeeper` crate, unchanged, one for each tick.
//!
//! - Source: the crate, whose own measurements make this the best of its three variants. It has the four heavy slots and
//!   the decay of those. Our candidates take the place of its queue, which needs five times the memory for a word.
//! - Error: never over the true count, unless two words share a fingerprint of 64 bits. There is no bound on how far under.
//! - Time: O(1) to add, and for a word that it does not hold O(c) for a count of c; O(n) to estimate, for a window of n
//!   ticks. Its cells cannot be listed, so with several ticks an add may need an estimate.
//! - Space: fixed. 80·w bytes for each tick of the window and of the lateness, and 8 KiB for each tick's table of decays.

use heavykeeper::CuckooTopK;

use super::sketch::{PaneSize, PaneSummary, paned};
use super::{Algorithm, Slack};
use crate::support::snapshot::{Damaged, Decoder, Encoder, ensure};

pub const ALGORITHM: Algorithm = Algorithm {
    name: "cuckoo-top-k",
    guarantee: "never too high; no bound on how much too low",
    under: Slack::Any,
    over: Slack::None,
    build: paned::<Pane>,
};

const HEAVY_SLOTS: usize = 4;
const DECAY: f64 = 0.9;
/// The keys are seeded hashes already.
const SEED: u64 = 1;
const BUCKET_BYTES: u64 = 16 * (1 + HEAVY_SLOTS as u64);
/// The table of decays, and a queue of one word.
const FIXED_BYTES: u64 = (8 << 10) + 384;
/// The crate draws a number for each occurrence of a word that it does not hold. After this many, a count that has
/// withstood them is taken to withstand the rest.
const MAX_DRAWS: u64 = 1024;
/// A saved sketch starts with this many bytes that follow from its shape.
const HEADER_BYTES: usize = 46;

/// Only a sketch of such items can be saved.
type Sketch = CuckooTopK<Vec<u8>>;

/// It is `None` while it is empty, so that clearing never holds two.
struct Pane {
    width: usize,
    sketch: Option<Sketch>,
    /// The occurrences of words that it did not hold when they came.
    missed: u64,
}

fn empty(width: usize) -> Sketch {
    Sketch::with_seed(1, width, HEAVY_SLOTS, DECAY, SEED)
}

impl PaneSummary for Pane {
    const PER_EPSILON: f64 = 1.0;
    const CAN_BE_LISTED: bool = false;

    fn bytes(shape: PaneSize) -> u64 {
        FIXED_BYTES + shape.size * BUCKET_BYTES
    }

    fn new(shape: PaneSize) -> Self {
        Self { width: shape.size as usize, sketch: None, missed: 0 }
    }

    fn add(&mut self, key: u64, count: u64) -> u64 {
        let sketch = self.sketch.get_or_insert_with(|| empty(self.width));
        let item = &key.to_le_bytes()[..];
        sketch.add(item, count.min(MAX_DRAWS));
        if count > MAX_DRAWS && sketch.bucket_count(item) > 0 {
            sketch.add(item, count - MAX_DRAWS);
        }
        let held = sketch.bucket_count(item);
        if held <= count {
            self.missed += count;
        }
        held
    }

    /// Its cells cannot be read, so this is what each would hold if the new words were spread over them.
    fn weakest_rival(&self, _: u64) -> u64 {
        self.missed / (self.width * HEAVY_SLOTS) as u64
    }

    fn count(&self, key: u64) -> u64 {
        self.sketch.as_ref().map_or(0, |sketch| sketch.bucket_count(&key.to_le_bytes()[..]))
    }

    fn for_each(&self, _: impl FnMut(u64, u64)) {
        unreachable!("it cannot be listed")
    }

    fn clear(&mut self) {
        self.sketch = None;
        self.missed = 0;
    }

    fn save(&self, to: &mut Encoder) {
        to.put(&self.sketch.as_ref().map(Sketch::to_bytes));
    }

    fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        let Some(bytes) = from.take::<Option<&[u8]>>()? else { return Ok(()) };
        // The crate would allocate whatever a damaged header asks for.
        ensure(bytes.starts_with(&empty(self.width).to_bytes()[..HEADER_BYTES]))?;
        self.sketch = Some(Sketch::from_bytes(bytes, SEED).map_err(|_| Damaged)?);
        Ok(())
    }
}
