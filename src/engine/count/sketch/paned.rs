//! A sliding window over summaries that do not support subtraction. Each tick has its own summary, and a word's count
//! is the sum over them.
//!
//! Computing that sum on every add would cost a lookup in each pane. So the closed panes' counts are also hashed into
//! one row of sums, which never underestimates. Only words whose sum there is high enough become candidates.

use super::{Candidates, Fitted, Ring, fit};
use crate::engine::count::{Counter, Spec, Stats, TooSmall};
use crate::engine::word::{TickCounts, Word};
use crate::support::snapshot::{Damaged, Decoder, Encoder};
use crate::support::time::Tick;

/// What is charged for the struct itself. It is a constant so that a new field cannot change a sketch's size.
const OWN_BYTES: u64 = 232;

/// The most frequent words of one tick, by fingerprint. A word's count rises only when that word is added.
pub trait Summary: Send + Sized + 'static {
    /// An error of ε needs a size of `PER_EPSILON` / ε.
    const PER_EPSILON: f64;

    /// The most memory that a summary of this size allocates.
    fn bytes(size: u64) -> u64;

    /// The temporary memory that a method may allocate.
    fn scratch_bytes(_size: u64) -> u64 {
        0
    }

    fn new(size: usize) -> Self;

    /// Returns the word's count afterwards.
    fn add(&mut self, fingerprint: u64, count: u64) -> u64;

    /// Returns 0 for a word that the summary does not hold.
    fn count(&self, fingerprint: u64) -> u64;

    fn for_each(&self, visit: impl FnMut(u64, u64));

    /// How far a count may be from the true count, if that is known.
    fn error_bound(&self) -> u64;

    fn clear(&mut self);

    /// Fills an empty summary from the results of `for_each` and `error_bound` on a saved one.
    fn restore(&mut self, counts: Vec<(u64, u64)>, error_bound: u64);
}

pub fn paned<S: Summary>(spec: &Spec) -> Result<Box<dyn Counter>, TooSmall> {
    let panes = u128::from(Ring::<S>::panes_for(spec));
    // With one tick, no closed pane is in an open tick's window.
    let sums_for = |size: u64| if spec.window_ticks == 1 { 0 } else { 2 * size };
    let Fitted { size, candidates, bytes } = fit(spec, S::PER_EPSILON, |size| {
        let shared = OWN_BYTES + 8 * sums_for(size) + S::scratch_bytes(size);
        u128::from(shared) + panes * u128::from(S::bytes(size) + Ring::<S>::BYTES_PER_PANE)
    })?;
    let closed = Closed { sums: vec![0; sums_for(size as u64) as usize], error_bound: 0 };
    Ok(Box::new(Paned { bytes, floor: spec.floor, panes: Ring::new(spec, || S::new(size)), closed, candidates }))
}

/// Totals over the closed panes.
struct Closed {
    sums: Vec<u64>,
    error_bound: u64,
}

impl Closed {
    #[inline(always)]
    fn cell(&self, fingerprint: u64) -> usize {
        ((u128::from(fingerprint.rotate_left(32)) * self.sums.len() as u128) >> 64) as usize
    }

    #[inline(always)]
    fn upper_bound(&self, fingerprint: u64) -> u64 {
        self.sums.get(self.cell(fingerprint)).copied().unwrap_or(0)
    }

    fn apply(&mut self, pane: &impl Summary, with: fn(u64, u64) -> u64) {
        self.error_bound = with(self.error_bound, pane.error_bound());
        if !self.sums.is_empty() {
            pane.for_each(|fingerprint, count| {
                let cell = self.cell(fingerprint);
                self.sums[cell] = with(self.sums[cell], count);
            });
        }
    }

    fn expire(&mut self, pane: &mut impl Summary) {
        self.apply(pane, u64::wrapping_sub);
        pane.clear();
    }
}

struct Paned<S> {
    bytes: u64,
    floor: u64,
    panes: Ring<S>,
    closed: Closed,
    candidates: Candidates,
}

fn sum<'a, S: Summary>(panes: impl Iterator<Item = &'a S>, fingerprint: u64) -> u64 {
    panes.map(|pane| pane.count(fingerprint)).sum()
}

impl<S: Summary> Counter for Paned<S> {
    fn add(&mut self, tick: Tick, tick_counts: TickCounts<'_>) {
        let Self { panes, closed, candidates, .. } = self;
        let index = panes.index_of(tick, |old| closed.expire(old));
        let (pane, others) = panes.split_open(index);
        tick_counts.for_each(
            #[inline(always)]
            |word, count| {
                let fingerprint = candidates.fingerprint(word);
                let elsewhere = |fingerprint| closed.upper_bound(fingerprint) + sum(others.clone(), fingerprint);
                if pane.add(fingerprint, count) + elsewhere(fingerprint) >= candidates.min_estimate {
                    candidates.offer(word, fingerprint, |fingerprint| pane.count(fingerprint) + elsewhere(fingerprint));
                }
            },
        );
    }

    fn close(&mut self, tick: Tick) {
        self.panes.closing(tick).for_each(|pane| self.closed.apply(pane, u64::wrapping_add));
        self.panes.close(tick, |old| self.closed.expire(old));
    }

    fn next_change(&self) -> Option<Tick> {
        self.panes.next_change()
    }

    fn estimate(&self, word: Word<'_>) -> u64 {
        sum(self.panes.closed_panes(), self.candidates.fingerprint(word))
    }

    fn heavy(&mut self, visit: &mut dyn FnMut(Word<'_>, u64)) {
        self.candidates.prune(|word, fingerprint| {
            let estimate = sum(self.panes.closed_panes(), fingerprint);
            if estimate >= self.floor {
                visit(word, estimate);
            }
            estimate + sum(self.panes.open_panes(), fingerprint) >= self.floor
        });
    }

    fn limits_open_ticks(&self) -> bool {
        true
    }

    fn save(&self, to: &mut Encoder) {
        self.panes.save(to, |pane, to| {
            let mut counts = Vec::new();
            pane.for_each(|fingerprint, count| counts.push((fingerprint, count)));
            to.put(&(pane.error_bound(), counts));
        });
        self.candidates.save(to);
    }

    fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        self.panes.restore(from, |pane, from| {
            let (error_bound, mut counts) = (from.count()?, Vec::new());
            from.each(|from| {
                counts.push((from.take()?, from.count()?));
                Ok(())
            })?;
            pane.restore(counts, error_bound);
            Ok(())
        })?;
        self.panes.closed_panes().for_each(|pane| self.closed.apply(pane, u64::wrapping_add));
        self.candidates.restore(from)
    }

    fn stats(&self) -> Stats {
        Stats { error_bound: self.closed.error_bound, ..self.candidates.stats(self.bytes) }
    }
}
