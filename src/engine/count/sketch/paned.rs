//! A sliding window over summaries that do not support subtraction. Each tick has its own summary, and a word's count
//! is the sum over them.
//!
//! Computing that sum on every add would cost a lookup in each pane. So the closed panes' counts are also hashed into
//! one row of sums, which never underestimates. Only for a word whose sum there is high enough are the
//! panes asked whether it is a candidate.

use super::{Candidates, Fitted, PaneSize, PaneSummary, Probes, Ring, fit};
use crate::engine::count::{Counter, Spec, Stats, TooSmall};
use crate::engine::word::{TickCounts, Word};
use crate::support::snapshot::{Damaged, Decoder, Encoder};
use crate::support::time::Tick;

/// What is charged for the struct itself. It is a constant so that a new field cannot change a sketch's size.
const OWN_BYTES: u64 = 232;

pub fn paned<S: PaneSummary>(spec: &Spec) -> Result<Box<dyn Counter>, TooSmall> {
    let panes = u128::from(Ring::<S>::panes_for(spec));
    let shape_for = |size| PaneSize { size, depth: spec.depth.unwrap_or(S::DEPTH), is_summed: spec.window_ticks > 1 };
    // The sums take an eighth of what the closed panes do. With one tick, none of those is in an open tick's window.
    let summed_panes = if S::CAN_BE_LISTED { spec.window_ticks as u64 - 1 } else { 0 };
    let sums_for = |shape| S::bytes(shape).saturating_mul(summed_panes).div_ceil(8 * 8);
    let Fitted { size, candidates, bytes } = fit(spec, S::PER_EPSILON, |size| {
        let shape = shape_for(size);
        let shared = u128::from(OWN_BYTES + S::scratch_bytes(shape)) + 8 * u128::from(sums_for(shape));
        shared + panes * u128::from(S::bytes(shape) + Ring::<S>::BYTES_PER_PANE)
    })?;
    let shape = shape_for(size as u64);
    let closed = Closed { sums: vec![0; sums_for(shape) as usize], error_bound: 0, rivals: Probes::default(), shape };
    let panes = Ring::new(spec, || S::new(shape));
    let candidates = candidates.for_summed_panes(spec.window_ticks);
    Ok(Box::new(Paned { bytes, floor: spec.floor, shape, panes, closed, candidates, has_saturated: false }))
}

/// Totals over the closed panes.
struct Closed {
    sums: Vec<u64>,
    error_bound: u64,
    /// Of [`PaneSummary::weakest_rival`].
    rivals: Probes,
    shape: PaneSize,
}

impl Closed {
    #[inline(always)]
    fn cell(&self, key: u64) -> usize {
        ((u128::from(key.wrapping_mul(0xa409_3822_299f_31d1)) * self.sums.len() as u128) >> 64) as usize
    }

    #[inline(always)]
    fn upper_bound(&self, key: u64) -> u64 {
        let without_sums = if self.shape.is_summed { u64::MAX } else { 0 };
        self.sums.get(self.cell(key)).copied().unwrap_or(without_sums)
    }

    fn apply<S: PaneSummary>(&mut self, pane: &S, candidates: &mut Candidates, with: fn(u64, u64) -> u64) {
        let shape = self.shape;
        candidates.slide(|fingerprint| pane.count(S::key(shape, fingerprint)), with);
        self.rivals.slide(|fingerprint| pane.weakest_rival(S::key(shape, fingerprint)), with);
        self.error_bound = with(self.error_bound, pane.error_bound());
        if !self.sums.is_empty() {
            pane.for_each(|key, count| {
                let cell = self.cell(key);
                self.sums[cell] = with(self.sums[cell], count);
            });
        }
    }

    fn expire(&mut self, pane: &mut impl PaneSummary, candidates: &mut Candidates) {
        self.apply(pane, candidates, u64::wrapping_sub);
        pane.clear();
    }
}

struct Paned<S> {
    bytes: u64,
    floor: u64,
    shape: PaneSize,
    panes: Ring<S>,
    closed: Closed,
    candidates: Candidates,
    has_saturated: bool,
}

fn sum<'a, S: PaneSummary>(panes: impl Iterator<Item = &'a S>, key: u64) -> u64 {
    panes.map(|pane| pane.count(key)).sum()
}

impl<S: PaneSummary> Counter for Paned<S> {
    fn add(&mut self, tick: Tick, tick_counts: TickCounts<'_>) {
        let Self { shape, panes, closed, candidates, has_saturated, .. } = self;
        let index = panes.index_of(tick, |old| closed.expire(old, candidates));
        let is_only_open = panes.open_panes().count() == 1;
        tick_counts.for_each(
            #[inline(always)]
            |word, count| {
                let fingerprint = candidates.fingerprint(word);
                let key = S::key(*shape, fingerprint);
                let held = panes.at(index).add(key, count);
                *has_saturated |= held == S::MAX_COUNT;
                let in_open = if is_only_open || held == 0 { held } else { sum(panes.open_panes(), key) };
                let estimate = |fingerprint| sum(panes.all(), S::key(*shape, fingerprint));
                let may_be_heavy =
                    held > 0 && in_open.saturating_add(closed.upper_bound(key)) >= candidates.min_estimate;
                let may_be_new = may_be_heavy && !candidates.contains(word, fingerprint);
                if may_be_new && estimate(fingerprint) >= candidates.min_estimate {
                    candidates.offer(word, fingerprint, estimate);
                }
            },
        );
    }

    fn close(&mut self, tick: Tick) {
        self.panes.closing(tick).for_each(|pane| self.closed.apply(pane, &mut self.candidates, u64::wrapping_add));
        self.panes.close(tick, |old| self.closed.expire(old, &mut self.candidates));
    }

    fn next_change(&self) -> Option<Tick> {
        self.panes.next_change()
    }

    fn estimate(&self, word: Word<'_>) -> u64 {
        sum(self.panes.closed_panes(), S::key(self.shape, self.candidates.fingerprint(word)))
    }

    fn heavy(&mut self, visit: &mut dyn FnMut(Word<'_>, u64)) {
        let in_window = |fingerprint| sum(self.panes.closed_panes(), S::key(self.shape, fingerprint));
        self.candidates.prune(in_window, |word, fingerprint, estimate| {
            if estimate >= self.floor {
                visit(word, estimate);
            }
            estimate + sum(self.panes.open_panes(), S::key(self.shape, fingerprint)) >= self.floor
        });
    }

    /// In each pane in which it occurs, a word may lose about as much as its weakest rival holds. It is the less likely
    /// to be displaced, the further it outweighs those.
    fn likely_error(&mut self, count: u64) -> f64 {
        let in_window = |fingerprint| {
            self.panes.closed_panes().map(|pane| pane.weakest_rival(S::key(self.shape, fingerprint))).sum()
        };
        let share_of_panes = (count as f64 / self.panes.closed_panes().len().max(1) as f64).min(1.0);
        let rivals = self.closed.rivals.mean(in_window);
        let chance = (2.0 * rivals / count as f64).min(1.0);
        rivals * share_of_panes * chance
    }

    fn limits_open_ticks(&self) -> bool {
        true
    }

    fn save(&self, to: &mut Encoder) {
        self.panes.save(to, S::save);
        self.candidates.save(to);
    }

    fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        self.panes.restore(from, S::restore)?;
        self.panes.closed_panes().for_each(|pane| self.closed.apply(pane, &mut self.candidates, u64::wrapping_add));
        self.candidates.restore(from)
    }

    fn stats(&self) -> Stats {
        Stats {
            error_bound: self.closed.error_bound,
            has_saturated: self.has_saturated,
            ..self.candidates.stats(self.bytes)
        }
    }
}
