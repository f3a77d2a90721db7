//! What an algorithm must offer for a window to be made of one summary for each tick.

use crate::support::snapshot::{Damaged, Decoder, Encoder};

#[derive(Clone, Copy)]
pub struct PaneSize {
    /// A width, or a number of counters.
    pub size: u64,
    /// Only a summary that has rows looks at this.
    pub depth: usize,
    /// Whether the window has more ticks than one, so that the errors of several summaries add up.
    pub is_summed: bool,
}

/// The most frequent words of one tick, by key. A word's count rises only when that word is added.
pub trait PaneSummary: Send + Sized + 'static {
    /// An error of ε needs a size of `PER_EPSILON` / ε.
    const PER_EPSILON: f64;
    /// The number of rows, unless the user chooses it.
    const DEPTH: usize = 1;
    /// Whether it has [`Self::for_each`].
    const CAN_BE_LISTED: bool = true;
    /// A count stops here.
    const MAX_COUNT: u64 = u64::MAX;

    /// The most memory that a summary of this shape allocates.
    fn bytes(shape: PaneSize) -> u64;

    /// The temporary memory that a method may allocate.
    fn scratch_bytes(_shape: PaneSize) -> u64 {
        0
    }

    /// What is kept of a word's fingerprint.
    #[inline(always)]
    fn key(_shape: PaneSize, fingerprint: u64) -> u64 {
        fingerprint
    }

    fn new(shape: PaneSize) -> Self;

    /// Returns the word's count afterwards.
    fn add(&mut self, key: u64, count: u64) -> u64;

    /// Returns 0 for a word that the summary does not hold.
    fn count(&self, key: u64) -> u64;

    /// Visits each word once.
    fn for_each(&self, visit: impl FnMut(u64, u64));

    /// How far a count may be from the true count, if that is known.
    fn error_bound(&self) -> u64 {
        0
    }

    /// The least count that a new word with this key would have to displace. It is 0 if there is room for the word.
    fn weakest_rival(&self, _key: u64) -> u64 {
        self.error_bound()
    }

    fn clear(&mut self);

    fn save(&self, to: &mut Encoder);

    /// The summary must be empty.
    fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged>;
}

/// Reads a list of fingerprints with their counts.
pub fn read_counts(from: &mut Decoder<'_>) -> Result<Vec<(u64, u64)>, Damaged> {
    let mut counts = Vec::new();
    from.each(|from| {
        counts.push((from.take()?, from.count()?));
        Ok(())
    })?;
    counts.retain(|(_, count)| *count > 0);
    Ok(counts)
}

/// Maps a hash to a number below `len`.
#[inline(always)]
pub fn scale(hash: u32, len: u32) -> u32 {
    ((u64::from(hash) * u64::from(len)) >> 32) as u32
}
