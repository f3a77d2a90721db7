//! `microscope`: HeavyGuardian's buckets, whose counters each keep a byte for each twelfth of the window, at a scale that
//! adapts to the count.
//!
//! - Source: Wu et al., "MicroscopeSketch: accurate sliding estimation using adaptive zooming", KDD, 2023. This is its
//!   variant for top-k, with the authors' 12 parts, 8 cells to a bucket and base of 1.08. A cell holds a fingerprint, and
//!   the candidates hold the words. When a part ends, the shutter is rounded into it, so that every count expires.
//! - Error: no bound. The oldest part is taken to be spread evenly, and counts above 255 in a part are rounded to about
//!   a part in 200. One part's count stops at 2⁴⁰.
//! - Time: O(1) to add; O(m) to end a part, for m cells.
//! - Space: fixed, and the same for any window of 12 ticks or more: 22·m bytes.

mod zoomed;

use super::sketch::{Candidates, Decay, Fitted, fit, mean_of_probes, scale};
use super::{Algorithm, Counter, Slack, Spec, Stats, TooSmall};
use crate::engine::word::{TickCounts, Word};
use crate::support::snapshot::{Damaged, Decoder, Encoder, ensure};
use crate::support::time::Tick;
use zoomed::Zoomed;

pub const ALGORITHM: Algorithm = Algorithm {
    name: "microscope",
    guarantee: "usually a little too low; no bound either way",
    under: Slack::Any,
    over: Slack::Any,
    build,
};

const PARTS: u64 = 12;
const CELLS_PER_BUCKET: usize = 8;
/// A fingerprint, a shutter and a zoom.
const CELL_BYTES: u64 = 9;
/// What is charged for the struct itself. It is a constant so that a new field cannot change a sketch's size.
const OWN_BYTES: u128 = 376;

fn build(spec: &Spec) -> Result<Box<dyn Counter>, TooSmall> {
    let window = spec.window_ticks as u64;
    let part_ticks = window.div_ceil(PARTS);
    let parts = (window - 1).div_ceil(part_ticks) + 1;
    let bucket_bytes = CELLS_PER_BUCKET as u128 * u128::from(CELL_BYTES + parts);
    let Fitted { size, candidates, bytes } = fit(spec, 1.0, |buckets| OWN_BYTES + u128::from(buckets) * bucket_bytes)?;
    let len = size * CELLS_PER_BUCKET;
    let cells = Cells {
        parts: parts as usize,
        fingerprints: vec![0; len],
        zooms: vec![0; len],
        shutters: vec![0; len],
        pixels: vec![0; len * parts as usize],
        has_saturated: false,
    };
    let ticks = Ticks { window: spec.window_ticks, part: part_ticks as i64, newest: -1, closed: -1, empty_from: -1 };
    Ok(Box::new(Microscope { bytes, floor: spec.floor, ticks, cells, random: Decay::default(), candidates }))
}

struct Cells {
    parts: usize,
    fingerprints: Vec<u32>,
    zooms: Vec<u8>,
    shutters: Vec<u32>,
    pixels: Vec<u8>,
    has_saturated: bool,
}

impl Cells {
    fn bucket(&self, fingerprint: u64) -> std::ops::Range<usize> {
        let buckets = (self.fingerprints.len() / CELLS_PER_BUCKET) as u32;
        let first = scale((fingerprint >> 32) as u32, buckets) as usize * CELLS_PER_BUCKET;
        first..first + CELLS_PER_BUCKET
    }

    fn find(&self, fingerprint: u64) -> Option<usize> {
        self.bucket(fingerprint).find(|&cell| self.fingerprints[cell] == fingerprint as u32)
    }

    fn pixels(&self, cell: usize) -> &[u8] {
        &self.pixels[cell * self.parts..][..self.parts]
    }

    fn counter(&mut self, cell: usize) -> Zoomed<'_> {
        let pixels = &mut self.pixels[cell * self.parts..][..self.parts];
        Zoomed { zoom: &mut self.zooms[cell], shutter: &mut self.shutters[cell], pixels }
    }

    /// With the whole of the oldest part, so it is at least the estimate at any later tick.
    fn total(&self, cell: usize) -> u64 {
        zoomed::total(self.zooms[cell], self.shutters[cell], self.pixels(cell))
    }

    fn total_of(&self, fingerprint: u64) -> u64 {
        self.find(fingerprint).map_or(0, |cell| self.total(cell))
    }

    fn weakest(&self, fingerprint: u64) -> (u64, usize) {
        self.bucket(fingerprint).map(|cell| (self.total(cell), cell)).min().expect("a bucket has cells")
    }

    fn add_to(&mut self, cell: usize, count: u64, random: &mut Decay) {
        self.counter(cell).add(count, random);
        self.has_saturated |= self.counter(cell).newest() >= zoomed::MAX_COUNT;
    }

    /// Returns the word's total afterwards.
    fn add(&mut self, fingerprint: u64, count: u64, random: &mut Decay) -> u64 {
        if let Some(cell) = self.find(fingerprint) {
            self.add_to(cell, count, random);
            return self.total(cell);
        }
        let (total, cell) = self.weakest(fingerprint);
        let before = total.try_into().unwrap_or(u32::MAX);
        let mut after = before;
        let left = if total == 0 { Some(count) } else { random.wear(&mut after, count) };
        self.counter(cell).subtract((before - after).into(), random);
        let Some(left) = left else { return 0 };
        self.fingerprints[cell] = fingerprint as u32;
        self.zooms[cell] = 0;
        self.add_to(cell, left, random);
        left
    }

    fn in_window(&self, fingerprint: u64, ticks: &Ticks) -> u64 {
        let Some(cell) = self.find(fingerprint) else { return 0 };
        let pixels = self.pixels(cell);
        let newest = zoomed::total(self.zooms[cell], self.shutters[cell], &pixels[..1]);
        let earlier_ticks = ticks.window - 1 - ticks.newest.rem_euclid(ticks.part);
        let weighted = (0..).zip(&pixels[1..]).map(|(age, &pixel)| {
            let covered = (earlier_ticks - age * ticks.part).clamp(0, ticks.part);
            u128::from(pixel) * covered as u128
        });
        newest + ((weighted.sum::<u128>() << self.zooms[cell]) / ticks.part as u128) as u64
    }
}

struct Ticks {
    window: i64,
    /// The length of a part.
    part: i64,
    /// The last tick that was closed or added to. The newest pixels are those of its part.
    newest: Tick,
    closed: Tick,
    /// By this tick every count has expired.
    empty_from: Tick,
}

struct Microscope {
    bytes: u64,
    floor: u64,
    ticks: Ticks,
    cells: Cells,
    random: Decay,
    candidates: Candidates,
}

impl Microscope {
    fn advance_to(&mut self, tick: Tick) {
        let Ticks { part, newest, empty_from, .. } = self.ticks;
        let turns = tick.min(empty_from).div_euclid(part) - newest.div_euclid(part);
        for _ in 0..turns {
            (0..self.cells.fingerprints.len()).for_each(|cell| self.cells.counter(cell).turn(&mut self.random));
        }
        self.ticks.newest = tick;
    }

    fn lifetime(&self) -> i64 {
        self.cells.parts as i64 * self.ticks.part
    }
}

impl Counter for Microscope {
    fn add(&mut self, tick: Tick, tick_counts: TickCounts<'_>) {
        self.advance_to(tick);
        self.ticks.empty_from = tick + self.lifetime();
        let Self { cells, random, candidates, .. } = self;
        tick_counts.for_each(|word, count| {
            let fingerprint = candidates.fingerprint(word);
            if cells.add(fingerprint, count, random) >= candidates.min_estimate {
                candidates.offer(word, fingerprint, |fingerprint| cells.total_of(fingerprint));
            }
        });
    }

    fn close(&mut self, tick: Tick) {
        self.advance_to(tick);
        self.ticks.closed = tick;
    }

    fn next_change(&self) -> Option<Tick> {
        (self.ticks.closed < self.ticks.empty_from).then_some(self.ticks.closed + 1)
    }

    fn estimate(&self, word: Word<'_>) -> u64 {
        self.cells.in_window(self.candidates.fingerprint(word), &self.ticks)
    }

    fn heavy(&mut self, visit: &mut dyn FnMut(Word<'_>, u64)) {
        let in_window = |fingerprint| self.cells.in_window(fingerprint, &self.ticks);
        self.candidates.prune(in_window, |word, fingerprint, estimate| {
            if estimate >= self.floor {
                visit(word, estimate);
            }
            self.cells.total_of(fingerprint) >= self.floor
        });
    }

    /// A word may lose about as much as it has to wear down.
    fn likely_error(&mut self, _: u64) -> f64 {
        mean_of_probes(|fingerprint| self.cells.weakest(fingerprint).0)
    }

    fn limits_open_ticks(&self) -> bool {
        true
    }

    fn needs_tick_order(&self) -> bool {
        true
    }

    fn save(&self, to: &mut Encoder) {
        let Cells { fingerprints, zooms, shutters, pixels, .. } = &self.cells;
        to.put(&(self.ticks.newest, self.ticks.closed, self.ticks.empty_from, self.random));
        to.put(&(fingerprints, zooms, shutters, pixels));
        self.candidates.save(to);
    }

    fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        let [newest, closed, empty_from] = [from.tick()?, from.tick()?, from.tick()?];
        ensure((closed..=closed + 1).contains(&newest) && empty_from <= newest + self.lifetime())?;
        self.ticks = Ticks { newest, closed, empty_from, ..self.ticks };
        self.random = from.take()?;
        let (fingerprints, zooms, shutters, pixels): (Vec<u32>, Vec<u8>, Vec<u32>, Vec<u8>) = from.take()?;
        ensure([fingerprints.len(), zooms.len(), shutters.len()] == [self.cells.zooms.len(); 3])?;
        ensure(pixels.len() == self.cells.pixels.len())?;
        ensure(zooms.iter().zip(&shutters).all(|(&zoom, &shutter)| zoomed::is_valid(zoom, shutter)))?;
        self.cells = Cells { fingerprints, zooms, shutters, pixels, ..self.cells };
        self.candidates.restore(from)
    }

    fn stats(&self) -> Stats {
        Stats { has_saturated: self.cells.has_saturated, ..self.candidates.stats(self.bytes) }
    }
}
