//! What is left of each untracked word's allowance, as token buckets that words share.
//!
//! A word has two cells, and neither ever holds more tokens than the word has left. So the larger is the better
//! estimate. Spending lowers a cell only as far as it must, which is Count-Min's conservative update upside down.

use crate::support::simd::prefetch;
use crate::support::snapshot::{Damaged, Decoder, Encoder};

pub struct Filter {
    cells: Box<[u16]>,
    /// No cell holds more than this.
    most: u16,
}

fn saturated(tokens: u64) -> u16 {
    tokens.try_into().unwrap_or(u16::MAX)
}

impl Filter {
    pub const BYTES_PER_CELL: u64 = size_of::<u16>() as u64;

    pub fn new(cells: usize) -> Self {
        Self { cells: vec![0; cells].into(), most: 0 }
    }

    pub fn most_tokens(&self) -> u16 {
        self.most
    }

    #[inline(always)]
    fn cells_of(&self, fingerprint: u64) -> [usize; 2] {
        let cell = |hash: u64| ((u128::from(hash) * self.cells.len() as u128) >> 64) as usize;
        [cell(fingerprint), cell(fingerprint.rotate_left(32))]
    }

    #[inline(always)]
    pub fn prefetch(&self, fingerprint: u64) {
        self.cells_of(fingerprint).into_iter().for_each(|cell| prefetch(&self.cells, cell));
    }

    /// Spends `count` of a word's tokens, unless it has too few.
    #[inline(always)]
    pub fn absorb(&mut self, fingerprint: u64, count: u64) -> bool {
        let [first, second] = self.cells_of(fingerprint);
        let a = self.cells[first];
        let b = self.cells[second];
        let tokens = u64::from(a.max(b));
        let has_enough = count <= tokens;
        let left = std::hint::select_unpredictable(has_enough, tokens.wrapping_sub(count) as u16, u16::MAX);
        self.cells[first] = a.min(left);
        self.cells[second] = b.min(left);
        has_enough
    }

    /// Leaves a word no more than this many tokens.
    pub fn limit(&mut self, fingerprint: u64, tokens: u64) {
        for cell in self.cells_of(fingerprint) {
            self.cells[cell] = self.cells[cell].min(saturated(tokens));
        }
    }

    /// Gives every word more tokens, up to a limit.
    pub fn refill(&mut self, tokens: u64, limit: u64) {
        let tokens = saturated(tokens);
        let limit = saturated(limit);
        self.cells.iter_mut().for_each(|cell| *cell = cell.saturating_add(tokens).min(limit));
        self.most = self.most.saturating_add(tokens).min(limit);
    }

    pub fn clear(&mut self) {
        if self.most > 0 {
            self.most = 0;
            self.cells.fill(0);
        }
    }

    pub fn save(&self, to: &mut Encoder) {
        to.put(&(self.most, &self.cells));
    }

    pub fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        self.most = from.take()?;
        let stored: Vec<u16> = from.take()?;
        // Words fall in other cells of a filter of another size. To leave them no tokens is always safe.
        if stored.len() == self.cells.len() {
            self.cells = stored.into();
        }
        Ok(())
    }
}
