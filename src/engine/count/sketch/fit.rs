//! Chooses a sketch's size, and shares its memory between counters and candidate words.

use super::Candidates;
use crate::engine::count::{Sizing, Spec, TooSmall};

/// A smaller sketch's estimates would be almost useless.
const MIN_SIZE: u64 = 8;
const MAX_SIZE: u64 = 1 << 30;
const MIN_CANDIDATES: u64 = 16;
/// The fewest candidates for a sketch that is sized by its error or its width.
const DEFAULT_CANDIDATES: u64 = 1000;

pub struct Fitted {
    /// A width, or a number of counters.
    pub size: usize,
    pub candidates: Candidates,
    /// The total size, including the candidates.
    pub bytes: u64,
}

/// Binary search for the largest number from `min` up that fits. If a number fits, all smaller ones must too.
fn largest(min: u64, fits: impl Fn(u64) -> bool) -> u64 {
    let mut found = min;
    for bit in (0..=MAX_SIZE.ilog2()).rev() {
        let larger = found + (1 << bit);
        if larger <= MAX_SIZE && fits(larger) {
            found = larger;
        }
    }
    found
}

/// An error of ε needs a size of `per_epsilon` / ε. `bytes_at` gives the sketch's memory at a size, without the
/// candidates. Most checkpoints open only in a sketch of the same size, so a change of `bytes_at` needs a migration.
pub fn fit(spec: &Spec, per_epsilon: f64, bytes_at: impl Fn(u64) -> u128) -> Result<Fitted, TooSmall> {
    let total =
        |size, words| u64::try_from(bytes_at(size) + u128::from(Candidates::bytes_for(words))).unwrap_or(u64::MAX);
    let of_size = |size: u64| {
        let size = size.min(1 << 50);
        let words = size.max(DEFAULT_CANDIDATES);
        let needed = total(size, words);
        if needed > spec.max_bytes { Err(TooSmall { needed }) } else { Ok((size, words)) }
    };
    let (size, words) = match spec.sizing {
        Sizing::Epsilon(epsilon) => of_size((per_epsilon / epsilon).ceil() as u64)?,
        Sizing::Width(width) => of_size(width)?,
        Sizing::Memory(budget) => {
            let needed = total(MIN_SIZE, MIN_CANDIDATES);
            // The candidates get as much memory as a pane would, and at least an eighth.
            let share = budget.checked_sub(needed).ok_or(TooSmall { needed })? / (spec.window_ticks as u64 + 1).min(8);
            let words = largest(MIN_CANDIDATES, |words| total(MIN_SIZE, words) <= needed + share);
            (largest(MIN_SIZE, |size| total(size, words) <= budget), words)
        }
    };
    let candidates =
        Candidates::new(words as usize, spec.floor, crate::support::hash::fold(spec.seed, 0x9e37_79b9_7f4a_7c15));
    Ok(Fitted { size: size as usize, candidates, bytes: total(size, words) })
}
