//! `cms`: a Count-Min Sketch for each tick, and their sum, from which a tick is subtracted when it expires.
//!
//! - Source: Cormode and Muthukrishnan, "An improved data stream summary", J. Algorithms, 2005.
//! - Error: never under the true count. With width w and depth d it is over by more than e·N/w with
//!   a chance of at most e^−d, where N is the occurrences in the shard's window. It lists every hot
//!   word unless its candidates overflow, which it reports.
//! - Time: O(d) to add; O(w·d) to expire a tick.
//! - Space: fixed. 4·w·d bytes for each tick of the window and of the lateness.

use std::f64::consts::E;

use super::sketch::{Candidates, Cells, Fitted, Grid, Ring, fit};
use super::{Algorithm, Counter, Slack, Spec, Stats, TooSmall};
use crate::engine::word::{TickCounts, Word};
use crate::support::snapshot::{Damaged, Decoder, Encoder};
use crate::support::time::Tick;

pub const ALGORITHM: Algorithm = Algorithm {
    name: "cms",
    guarantee: "never too low; too high by at most e/width of the window's words, with the given confidence",
    under: Slack::None,
    over: Slack::ErrorBound,
    build: build::<false>,
};

/// `cms-cu` is the same structure, and differs in how it adds and how it reads.
pub fn build<const CONSERVATIVE: bool>(spec: &Spec) -> Result<Box<dyn Counter>, TooSmall> {
    let (depth, panes) = (Grid::depth_for(spec.confidence), Ring::<Cells>::panes_for(spec));
    let fixed = size_of::<CountMin<CONSERVATIVE>>() as u64 + panes * Ring::<Cells>::BYTES_PER_PANE;
    let per_column = depth as u64 * (4 * panes + 8);
    let Fitted { size, candidates, bytes } =
        fit(spec, E, |width| u128::from(fixed) + u128::from(width) * u128::from(per_column))?;
    let grid = Grid::new(size, depth, spec.seed);
    Ok(Box::new(CountMin::<CONSERVATIVE> {
        bytes,
        floor: spec.floor,
        panes: Ring::new(spec, || Cells::new(grid.len())),
        sums: vec![0; grid.len()],
        total: 0,
        grid,
        candidates,
    }))
}

struct CountMin<const CONSERVATIVE: bool> {
    bytes: u64,
    floor: u64,
    grid: Grid,
    panes: Ring<Cells>,
    /// Each cell's sum over all panes, including open ones. It is at least a word's count in any future window, so a
    /// word that will be hot has reached the floor by the time of its last add.
    sums: Vec<u64>,
    total: u64,
    candidates: Candidates,
}

fn in_closed_window<const CONSERVATIVE: bool>(grid: &Grid, panes: &Ring<Cells>, sums: &[u64], fingerprint: u64) -> u64 {
    if CONSERVATIVE {
        panes.closed_panes().map(|pane| grid.min_cell(fingerprint, |cell| pane.get(cell))).sum()
    } else {
        grid.min_cell(fingerprint, |cell| sums[cell] - panes.open_panes().map(|pane| pane.get(cell)).sum::<u64>())
    }
}

impl<const CONSERVATIVE: bool> Counter for CountMin<CONSERVATIVE> {
    fn add(&mut self, tick: Tick, tick_counts: TickCounts<'_>) {
        let Self { grid, panes, sums, total, candidates, .. } = self;
        let pane = panes.pane(tick, |old| *total -= old.subtract_from(sums));
        let (sums, mut added) = (&mut sums[..], 0);
        tick_counts.for_each(
            #[inline(always)]
            |word, count| {
                let (fingerprint, mut estimate) = (candidates.fingerprint(word), u64::MAX);
                let target = if CONSERVATIVE { grid.min_cell(fingerprint, |cell| pane.get(cell)) + count } else { 0 };
                for cell in grid.cells(fingerprint) {
                    let rise = if CONSERVATIVE { target.saturating_sub(pane.get(cell)) } else { count };
                    pane.add(cell, rise);
                    sums[cell] += rise;
                    estimate = estimate.min(sums[cell]);
                }
                added += count;
                if estimate >= candidates.min_estimate {
                    candidates.offer(word, fingerprint, |fingerprint| grid.min_cell(fingerprint, |cell| sums[cell]));
                }
            },
        );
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
        in_closed_window::<CONSERVATIVE>(&self.grid, &self.panes, &self.sums, self.candidates.fingerprint(word))
    }

    fn heavy(&mut self, visit: &mut dyn FnMut(Word<'_>, u64)) {
        self.candidates.prune(|word, fingerprint| {
            let estimate = in_closed_window::<CONSERVATIVE>(&self.grid, &self.panes, &self.sums, fingerprint);
            if estimate >= self.floor {
                visit(word, estimate);
            }
            self.grid.min_cell(fingerprint, |cell| self.sums[cell]) >= self.floor
        });
    }

    fn limits_open_ticks(&self) -> bool {
        true
    }

    fn save(&self, to: &mut Encoder) {
        self.panes.save(to, Cells::save);
        self.candidates.save(to);
    }

    fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        self.panes.restore(from, |pane, from| {
            pane.restore(from)?;
            (0..).zip(&mut self.sums).for_each(|(cell, sum)| *sum = sum.saturating_add(pane.get(cell)));
            self.total = self.total.saturating_add(pane.total);
            Ok(())
        })?;
        self.candidates.restore(from)
    }

    fn stats(&self) -> Stats {
        let closed_total = self.total - self.panes.open_panes().map(|pane| pane.total).sum::<u64>();
        Stats { error_bound: self.grid.error_bound(closed_total), ..self.candidates.stats(self.bytes) }
    }
}
