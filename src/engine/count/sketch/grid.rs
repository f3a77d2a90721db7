//! Rows of counters, and the cell of each row that a word falls in.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};

use crate::support::snapshot::{Damaged, Decoder, Encoder, ensure};

/// Enough for a confidence of 1 − 10⁻⁶.
pub const MAX_DEPTH: usize = 16;
const SAMPLED_COLUMNS: usize = 4096;

pub struct Grid {
    width: usize,
    depth: usize,
    multipliers: [u64; MAX_DEPTH],
}

impl Grid {
    pub fn depth_for(confidence: f64) -> usize {
        ((1.0 / (1.0 - confidence)).ln().ceil() as usize).clamp(1, MAX_DEPTH)
    }

    pub fn new(width: usize, depth: usize, seed: u64) -> Self {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
        Self { width, depth, multipliers: std::array::from_fn(|_| random.random::<u64>() | 1) }
    }

    pub fn len(&self) -> usize {
        self.width * self.depth
    }

    /// One cell in each row, by multiply-shift hashing, which is universal.
    #[inline(always)]
    pub fn cells(&self, fingerprint: u64) -> impl Iterator<Item = usize> + Clone {
        self.multipliers[..self.depth].iter().enumerate().map(move |(row, multiplier)| {
            row * self.width + ((u128::from(fingerprint.wrapping_mul(*multiplier)) * self.width as u128) >> 64) as usize
        })
    }

    /// The minimum of `value` over a word's cells.
    #[inline(always)]
    pub fn min_cell(&self, fingerprint: u64, value: impl Fn(usize) -> u64) -> u64 {
        self.cells(fingerprint).map(value).min().unwrap_or(0)
    }

    /// Count-Min's bound on the excess of an estimate, when the rows hold `total` occurrences each.
    pub fn error_bound(&self, total: u64) -> u64 {
        (std::f64::consts::E * total as f64 / self.width as f64) as u64
    }

    /// Estimates how many of the occurrences that the rows hold belong to words whose cells all reach `floor` by chance.
    pub fn colliding_occurrences(&self, floor: u64, value: impl Fn(usize) -> u64) -> f64 {
        let columns = self.width.min(SAMPLED_COLUMNS);
        let row = |row: usize| (row * self.width..row * self.width + columns).map(&value);
        let share = |index| row(index).filter(|&value| value >= floor).count() as f64 / columns as f64;
        let total = row(0).map(|value| value as f64).sum::<f64>() * self.width as f64 / columns as f64;
        total * (0..self.depth).map(share).product::<f64>()
    }
}

/// One tick's counters. Each takes 32 bits, and the rare overflow is stored separately.
pub struct Cells {
    low: Box<[u32]>,
    /// The cells that have overflowed, each with an amount to add to its value in `low`.
    carries: BTreeMap<usize, u64>,
    /// The occurrences in the tick.
    pub total: u64,
}

impl Cells {
    pub fn new(len: usize) -> Self {
        Self { low: vec![0; len].into(), carries: BTreeMap::new(), total: 0 }
    }

    #[inline(always)]
    pub fn add(&mut self, cell: usize, count: u64) {
        let sum = u64::from(self.low[cell]) + count;
        self.low[cell] = sum as u32;
        if sum > u32::MAX.into() {
            *self.carries.entry(cell).or_default() += sum & !u64::from(u32::MAX);
        }
    }

    #[inline(always)]
    pub fn get(&self, cell: usize) -> u64 {
        self.sum(cell..cell + 1)
    }

    #[inline(always)]
    pub fn sum(&self, cells: std::ops::Range<usize>) -> u64 {
        let carried = if self.carries.is_empty() { 0 } else { self.carried(cells.clone()) };
        carried + self.low[cells].iter().map(|&low| u64::from(low)).sum::<u64>()
    }

    #[cold]
    fn carried(&self, cells: std::ops::Range<usize>) -> u64 {
        self.carries.range(cells).map(|(_, amount)| amount).sum()
    }

    pub fn save(&self, to: &mut Encoder) {
        to.put(&(self.total, self.low.len() as u64));
        (0..self.low.len()).for_each(|cell| to.number(self.get(cell)));
    }

    pub fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        self.total = from.count()?;
        ensure(from.count()? == self.low.len() as u64)?;
        for cell in 0..self.low.len() {
            self.add(cell, from.count()?);
        }
        Ok(())
    }

    /// Empties a cell, and returns what it held.
    #[inline(always)]
    pub fn take(&mut self, cell: usize) -> u64 {
        let held = self.get(cell);
        self.low[cell] = 0;
        self.carries.remove(&cell);
        held
    }

    /// Subtracts this tick from `sums` and clears it. Returns the total that it had.
    pub fn subtract_from(&mut self, sums: &mut [u64]) -> u64 {
        sums.iter_mut().zip(&mut self.low).for_each(|(sum, low)| *sum -= u64::from(std::mem::take(low)));
        for (cell, amount) in std::mem::take(&mut self.carries) {
            sums[cell] -= amount;
        }
        std::mem::take(&mut self.total)
    }
}
