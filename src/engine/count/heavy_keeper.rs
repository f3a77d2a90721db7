//! `heavykeeper`: rows of buckets for each tick. A word that hashes to another word's bucket decrements it, with a
//! probability that falls exponentially with the bucket's count.
//!
//! - Source: Gong et al., "HeavyKeeper: an accurate algorithm for finding top-k elephant flows", USENIX ATC, 2018. This
//!   is its basic version, with its two rows and its base of 1.08. The candidates take the place of its heap. The
//!   `heavykeeper` crate is not used, because it needs 8 KiB for each tick and twice the memory for each bucket.
//! - Error: never over the true count, unless two words in a bucket share a fingerprint of 32 bits. There is no bound
//!   on how far under; for a heavy word it is usually little. One tick's count stops at 2³² − 1.
//! - Time: O(d) to add, for d rows; O(n·d) to estimate, for a window of n ticks.
//! - Space: fixed. 8·w·d bytes for each tick of the window and of the lateness.

use super::sketch::{Decay, PaneSize, PaneSummary, paned, read_counts, scale};
use super::{Algorithm, Slack};
use crate::support::hash::fold;
use crate::support::snapshot::{Damaged, Decoder, Encoder, ensure};

pub const ALGORITHM: Algorithm = Algorithm {
    name: "heavykeeper",
    guarantee: "never too high; no bound on how much too low",
    under: Slack::Any,
    over: Slack::None,
    build: paned::<HeavyKeeper>,
};

/// A saved pane starts with its layout. Layout 0 is a list of the top words, with whole fingerprints.
const BUCKETS_LAYOUT: u64 = 1;

#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
struct Bucket {
    fingerprint: u32,
    count: u32,
}

struct HeavyKeeper {
    width: u32,
    buckets: Box<[Bucket]>,
    decay: Decay,
}

impl HeavyKeeper {
    fn depth(&self) -> usize {
        self.buckets.len() / self.width as usize
    }

    /// How far along its row a word's bucket is from its bucket in the first row. It depends only on the fingerprint,
    /// so a word's key can be worked out from any of its buckets.
    #[inline(always)]
    fn offset(&self, fingerprint: u32, row: usize) -> u32 {
        scale(fold(u64::from(fingerprint) * row as u64, 0x9e37_79b9_7f4a_7c15) as u32, self.width)
    }

    /// The place of a word's bucket in a row.
    #[inline(always)]
    fn place(&self, key: u64, row: usize) -> usize {
        let column = (key >> 32) as u32 + self.offset(key as u32, row);
        row * self.width as usize + column.checked_sub(self.width).unwrap_or(column) as usize
    }

    #[inline(always)]
    fn count_in_row(&self, key: u64, row: usize) -> u32 {
        let bucket = self.buckets[self.place(key, row)];
        if bucket.fingerprint == key as u32 { bucket.count } else { 0 }
    }
}

impl PaneSummary for HeavyKeeper {
    const PER_EPSILON: f64 = std::f64::consts::E;
    const MAX_COUNT: u64 = u32::MAX as u64;
    const DEPTH: usize = 2;

    fn bytes(PaneSize { size, depth, .. }: PaneSize) -> u64 {
        size * (depth * size_of::<Bucket>()) as u64
    }

    /// The word's column in the first row, and then its fingerprint.
    #[inline(always)]
    fn key(shape: PaneSize, fingerprint: u64) -> u64 {
        u64::from(scale((fingerprint >> 32) as u32, shape.size as u32)) << 32 | u64::from(fingerprint as u32)
    }

    fn new(PaneSize { size, depth, .. }: PaneSize) -> Self {
        let buckets = vec![Bucket::default(); size as usize * depth].into();
        Self { width: size as u32, buckets, decay: Decay::default() }
    }

    #[inline(always)]
    fn add(&mut self, key: u64, count: u64) -> u64 {
        let mut highest = 0;
        for row in 0..self.depth() {
            let bucket = &mut self.buckets[self.place(key, row)];
            let is_own = bucket.count == 0 || bucket.fingerprint == key as u32;
            let left = if is_own { Some(count) } else { self.decay.wear(&mut bucket.count, count) };
            if let Some(count) = left {
                let count = (u64::from(bucket.count) + count).try_into().unwrap_or(u32::MAX);
                *bucket = Bucket { fingerprint: key as u32, count };
                highest = highest.max(count);
            }
        }
        highest.into()
    }

    #[inline(always)]
    fn count(&self, key: u64) -> u64 {
        (0..self.depth()).map(|row| self.count_in_row(key, row)).max().unwrap_or(0).into()
    }

    fn for_each(&self, mut visit: impl FnMut(u64, u64)) {
        for (row, buckets) in self.buckets.chunks(self.width as usize).enumerate() {
            for (column, bucket) in (0..).zip(buckets).filter(|(_, bucket)| bucket.count > 0) {
                let first_column = (column + self.width - self.offset(bucket.fingerprint, row)) % self.width;
                let key = u64::from(first_column) << 32 | u64::from(bucket.fingerprint);
                if (0..row).all(|earlier| self.count_in_row(key, earlier) == 0) {
                    visit(key, self.count(key));
                }
            }
        }
    }

    fn weakest_rival(&self, key: u64) -> u64 {
        (0..self.depth()).map(|row| self.buckets[self.place(key, row)].count).min().unwrap_or(0).into()
    }

    fn clear(&mut self) {
        self.buckets.fill(Bucket::default());
    }

    fn save(&self, to: &mut Encoder) {
        to.put(&(BUCKETS_LAYOUT, self.decay, &self.buckets));
    }

    fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        if from.count()? != BUCKETS_LAYOUT {
            let shape = PaneSize { size: self.width.into(), depth: self.depth(), is_summed: true };
            for (fingerprint, count) in read_counts(from)? {
                self.add(Self::key(shape, fingerprint), count);
            }
            return Ok(());
        }
        self.decay = from.take()?;
        ensure(from.count()? == self.buckets.len() as u64)?;
        for bucket in &mut self.buckets {
            *bucket = from.take()?;
        }
        Ok(())
    }
}
