//! `cuckoo-heavy-keeper`: for each tick, two tables of buckets. A word must outlast HeavyKeeper's decay in a bucket's
//! lobby before it gets one of the bucket's heavy entries, where it is counted exactly and moved by cuckoo hashing.
//!
//! - Source: Ngo and Papatriantafilou, "Cuckoo Heavy Keeper and the balancing act of maintaining heavy hitters in stream
//!   processing", VLDB, 2025, with its two heavy entries, its promotion at 16 and its fingerprints of 16 bits. The paper
//!   moves a displaced entry only if that is a heavy hitter of the stream. One tick cannot tell, so here an entry moves
//!   if it outweighs one in its other bucket.
//! - Error: no bound. It is usually a little under, and over only where two words share a fingerprint. One tick's count
//!   stops at 2³² − 1.
//! - Time: O(1) to add; O(n) to estimate, for a window of n ticks.
//! - Space: fixed. 32·w bytes for each tick of the window and of the lateness.

use super::sketch::{Decay, PaneSize, PaneSummary, paned, scale};
use super::{Algorithm, Slack};
use crate::support::snapshot::{Damaged, Decoder, Encoder, ensure};

pub const ALGORITHM: Algorithm = Algorithm {
    name: "cuckoo-heavy-keeper",
    guarantee: "no bound; usually a little too low, and too high only where two words share a 16-bit fingerprint",
    under: Slack::Any,
    over: Slack::Any,
    build: paned::<CuckooHeavyKeeper>,
};

/// A lobby's word may be promoted once it has this count.
const PROMOTION: u32 = 16;
const MAX_KICKS: usize = 10;

/// An entry with a count of 0 is empty.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
struct Bucket {
    lobby_fingerprint: u16,
    lobby_count: u8,
    fingerprints: [u16; 2],
    counts: [u32; 2],
}

impl Bucket {
    fn lighter(&self) -> usize {
        usize::from(self.counts[1] < self.counts[0])
    }

    #[inline(always)]
    fn heavy_entry(&self, fingerprint: u16) -> Option<usize> {
        (0..2).find(|&entry| self.fingerprints[entry] == fingerprint && self.counts[entry] > 0)
    }

    #[inline(always)]
    fn in_lobby(&self, fingerprint: u16) -> u32 {
        if self.lobby_fingerprint == fingerprint { self.lobby_count.into() } else { 0 }
    }

    /// Puts a word in the place of the lighter heavy entry, and returns that.
    fn displace(&mut self, new: HeavyEntry) -> HeavyEntry {
        let lighter = self.lighter();
        HeavyEntry {
            fingerprint: std::mem::replace(&mut self.fingerprints[lighter], new.fingerprint),
            count: std::mem::replace(&mut self.counts[lighter], new.count),
        }
    }
}

struct HeavyEntry {
    fingerprint: u16,
    count: u32,
}

struct CuckooHeavyKeeper {
    /// The first table, and then the second.
    buckets: Box<[Bucket]>,
    decay: Decay,
}

fn plus(count: u32, more: u64) -> u32 {
    (u64::from(count) + more).try_into().unwrap_or(u32::MAX)
}

impl CuckooHeavyKeeper {
    /// A word's bucket in the other table, which follows from its fingerprint alone.
    #[inline(always)]
    fn other(&self, place: usize, fingerprint: u16) -> usize {
        let width = self.buckets.len() / 2;
        let offset = scale(u32::from(fingerprint).wrapping_mul(0x9e37_79b9), width as u32) as usize;
        let wrapped = |column: usize| column.checked_sub(width).unwrap_or(column);
        if place < width { width + wrapped(place + offset) } else { wrapped(place - offset) }
    }

    #[inline(always)]
    fn places(&self, key: u64) -> [usize; 2] {
        [(key >> 16) as usize, self.other((key >> 16) as usize, key as u16)]
    }

    /// Settles a word that holds this bucket's lobby with `count`, and returns its count afterwards.
    #[inline(always)]
    fn settle(&mut self, place: usize, fingerprint: u16, count: u32) -> u32 {
        let bucket = &mut self.buckets[place];
        let lighter = bucket.counts[bucket.lighter()];
        let is_promoted = count >= PROMOTION
            && (count >= lighter
                || self.decay.uniform() * f64::from(lighter - PROMOTION) < f64::from(count - PROMOTION));
        if !is_promoted {
            bucket.lobby_fingerprint = fingerprint;
            bucket.lobby_count = count.min(PROMOTION) as u8;
            return bucket.lobby_count.into();
        }
        bucket.lobby_count = 0;
        let displaced = bucket.displace(HeavyEntry { fingerprint, count });
        self.relocate(place, displaced);
        count
    }

    fn relocate(&mut self, mut place: usize, mut entry: HeavyEntry) {
        for _ in 0..MAX_KICKS {
            place = self.other(place, entry.fingerprint);
            let bucket = &mut self.buckets[place];
            if entry.count <= bucket.counts[bucket.lighter()] {
                return;
            }
            entry = bucket.displace(entry);
        }
    }
}

impl PaneSummary for CuckooHeavyKeeper {
    const PER_EPSILON: f64 = 1.0;
    const MAX_COUNT: u64 = u32::MAX as u64;

    fn bytes(shape: PaneSize) -> u64 {
        2 * shape.size * size_of::<Bucket>() as u64
    }

    /// The word's bucket in the first table, and then its fingerprint.
    #[inline(always)]
    fn key(shape: PaneSize, fingerprint: u64) -> u64 {
        u64::from(scale((fingerprint >> 32) as u32, shape.size as u32)) << 16 | u64::from(fingerprint as u16)
    }

    fn new(shape: PaneSize) -> Self {
        Self { buckets: vec![Bucket::default(); 2 * shape.size as usize].into(), decay: Decay::default() }
    }

    #[inline(always)]
    fn add(&mut self, key: u64, count: u64) -> u64 {
        let places = self.places(key);
        let fingerprint = key as u16;
        for place in places {
            let bucket = &mut self.buckets[place];
            if let Some(entry) = bucket.heavy_entry(fingerprint) {
                bucket.counts[entry] = plus(bucket.counts[entry], count);
                return bucket.counts[entry].into();
            }
        }
        let find =
            |is_wanted: &dyn Fn(&Bucket) -> bool| places.into_iter().find(|&place| is_wanted(&self.buckets[place]));
        if let Some(place) = find(&|bucket| bucket.in_lobby(fingerprint) > 0) {
            return self.settle(place, fingerprint, plus(self.buckets[place].in_lobby(fingerprint), count)).into();
        }
        // While heavy entries are free, a word need not wait in a lobby.
        if let Some(place) = find(&|bucket| bucket.counts.contains(&0)) {
            self.buckets[place].displace(HeavyEntry { fingerprint, count: plus(0, count) });
            return plus(0, count).into();
        }
        let place = find(&|bucket| bucket.lobby_count == 0).unwrap_or(places[usize::from(fingerprint & 1)]);
        let mut held = u32::from(self.buckets[place].lobby_count);
        let left = if held == 0 { Some(count) } else { self.decay.wear(&mut held, count) };
        self.buckets[place].lobby_count = held as u8;
        match left {
            Some(left) => self.settle(place, fingerprint, plus(0, left)).into(),
            None => 0,
        }
    }

    #[inline(always)]
    fn count(&self, key: u64) -> u64 {
        let in_bucket = |place: usize| {
            let bucket = &self.buckets[place];
            bucket.heavy_entry(key as u16).map_or(bucket.in_lobby(key as u16), |entry| bucket.counts[entry])
        };
        let [first, second] = self.places(key);
        in_bucket(first).max(in_bucket(second)).into()
    }

    fn for_each(&self, mut visit: impl FnMut(u64, u64)) {
        for (place, bucket) in self.buckets.iter().enumerate() {
            let lobby = (bucket.lobby_fingerprint, u32::from(bucket.lobby_count));
            let entries = bucket.fingerprints.into_iter().zip(bucket.counts).chain([lobby]);
            for (fingerprint, count) in entries.filter(|(_, count)| *count > 0) {
                let first = place.min(self.other(place, fingerprint));
                visit((first as u64) << 16 | u64::from(fingerprint), count.into());
            }
        }
    }

    fn weakest_rival(&self, key: u64) -> u64 {
        let weakest = |bucket: Bucket| bucket.counts[bucket.lighter()].min(bucket.lobby_count.into());
        let [first, second] = self.places(key).map(|place| weakest(self.buckets[place]));
        first.min(second).into()
    }

    fn clear(&mut self) {
        self.buckets.fill(Bucket::default());
    }

    fn save(&self, to: &mut Encoder) {
        to.put(&(self.decay, &self.buckets));
    }

    fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        self.decay = from.take()?;
        ensure(from.count()? == self.buckets.len() as u64)?;
        for bucket in &mut self.buckets {
            *bucket = from.take()?;
        }
        Ok(())
    }
}
