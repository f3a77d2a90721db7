//! `cms`: a Count-Min Sketch for each tick, and their sum, from which a tick is subtracted when it expires.
//!
//! - Source: Cormode and Muthukrishnan, "An improved data stream summary", J. Algorithms, 2005.
//! - Error: never under the true count. With width w and depth d it is over by more than e·N/w with
//!   a chance of at most e^−d, where N is the occurrences in the shard's window. It lists every hot
//!   word unless its candidates overflow, which it reports.
//! - Time: O(d) to add; O(w·d) to expire a tick.
//! - Space: fixed. 4·w·d bytes for each tick of the window and of the lateness.

use super::registry::TooSmall;
use super::sketch::{Candidates, Cells, Grid, MAX_BYTES, Ring};
use super::{Counter, Sizing, Spec, Stats};
use crate::time::Tick;
use crate::word::{Batch, Word};

pub const GUARANTEE: &str =
    "never under-counts; over by at most e/width of the window's words, with the given confidence";

/// A narrower row says almost nothing.
const MIN_WIDTH: u64 = 8;

pub fn build(spec: &Spec) -> Result<Box<dyn Counter>, TooSmall> {
    let (depth, panes) = (Grid::depth_for(spec.confidence), Ring::<Cells>::panes_for(spec));
    let fixed = size_of::<CountMin>() as u64 + panes * Ring::<Cells>::BYTES_PER_PANE;
    let per_column = depth as u64 * (4 * panes + 8);
    let (width, candidates) = match spec.sizing {
        Sizing::Epsilon(epsilon) => {
            let width = Grid::width_for(epsilon);
            let needed = width.saturating_mul(per_column).saturating_add(fixed);
            if needed > MAX_BYTES {
                return Err(TooSmall { needed });
            }
            (width, Candidates::new(Candidates::bytes_for(width.max(1000)), spec.floor))
        }
        Sizing::Memory(bytes) => {
            let needed = fixed + MIN_WIDTH * per_column + Candidates::MIN_BYTES;
            let spare = bytes.checked_sub(needed).ok_or(TooSmall { needed })?;
            let candidates = Candidates::new(Candidates::MIN_BYTES + spare / 8, spec.floor);
            ((bytes - fixed - candidates.bytes()) / per_column, candidates)
        }
    };
    let grid = Grid::new(width as usize, depth, spec.seed);
    Ok(Box::new(CountMin {
        bytes: fixed + width * per_column + candidates.bytes(),
        floor: spec.floor,
        panes: Ring::new(spec, || Cells::new(grid.len())),
        sums: vec![0; grid.len()],
        total: 0,
        grid,
        candidates,
    }))
}

struct CountMin {
    bytes: u64,
    floor: u64,
    grid: Grid,
    panes: Ring<Cells>,
    /// Over all panes, open ones too. So it is at least a word's count in any window still to come,
    /// and a word that will be hot has reached the floor by the time of its last add.
    sums: Vec<u64>,
    total: u64,
    candidates: Candidates,
}

fn least(grid: &Grid, fingerprint: u64, value: impl Fn(usize) -> u64) -> u64 {
    grid.cells(fingerprint).map(value).min().unwrap_or(0)
}

fn in_closed_window(panes: &Ring<Cells>, sums: &[u64], cell: usize) -> u64 {
    sums[cell] - panes.open_panes().map(|pane| pane.get(cell)).sum::<u64>()
}

impl Counter for CountMin {
    fn add(&mut self, tick: Tick, batch: Batch<'_>) {
        let Self { grid, panes, sums, total, candidates, .. } = self;
        let pane = panes.pane(tick, |old| *total -= old.subtract_from(sums));
        let mut added = 0;
        batch.iter().for_each(|(word, count)| {
            let (fingerprint, mut estimate) = (grid.fingerprint(word), u64::MAX);
            for cell in grid.cells(fingerprint) {
                pane.add(cell, count);
                sums[cell] += count;
                estimate = estimate.min(sums[cell]);
            }
            added += count;
            if estimate >= candidates.bar {
                candidates.offer(word, fingerprint, |fingerprint| least(grid, fingerprint, |cell| sums[cell]));
            }
        });
        pane.total += added;
        *total += added;
    }

    fn close(&mut self, tick: Tick) {
        self.panes.close(tick, |old| self.total -= old.subtract_from(&mut self.sums));
    }

    fn next_change(&self) -> Option<Tick> {
        self.panes.next_change()
    }

    fn estimate(&self, word: Word<'_>) -> u64 {
        least(&self.grid, self.grid.fingerprint(word), |cell| in_closed_window(&self.panes, &self.sums, cell))
    }

    fn heavy(&mut self, visit: &mut dyn FnMut(Word<'_>, u64)) {
        self.candidates.review(|word, fingerprint| {
            let estimate = least(&self.grid, fingerprint, |cell| in_closed_window(&self.panes, &self.sums, cell));
            if estimate >= self.floor {
                visit(word, estimate);
            }
            least(&self.grid, fingerprint, |cell| self.sums[cell]) >= self.floor
        });
    }

    fn limits_open_ticks(&self) -> bool {
        true
    }

    fn stats(&self) -> Stats {
        let closed_total = self.total - self.panes.open_panes().map(|pane| pane.total).sum::<u64>();
        Stats {
            bytes: self.bytes,
            words: self.candidates.len() as u64,
            overflows: self.candidates.overflows,
            error_bound: self.grid.error_bound(closed_total),
            ..Stats::default()
        }
    }
}
