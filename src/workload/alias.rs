//! Draws Zipf ranks in constant time, by Walker's alias method in Vose's construction.
//!
//! `rand_distr::Zipf` takes logarithms for each draw, and is slower than the engine that it would feed.

use crate::simd::prefetch;

/// A column gives its own rank with chance `keep` / 2³², and otherwise `other`.
#[derive(Clone, Copy)]
struct Column {
    keep: u32,
    other: u32,
}

pub struct ZipfTable {
    columns: Vec<Column>,
}

impl ZipfTable {
    /// Rank `r`, from 0, has weight 1 / (r + 1)^`exponent`.
    pub fn new(ranks: u32, exponent: f64) -> Self {
        let mut heights: Vec<f64> = (1..=ranks).map(|rank| f64::from(rank).powf(-exponent)).collect();
        let scale = f64::from(ranks) / heights.iter().rev().sum::<f64>();
        heights.iter_mut().for_each(|height| *height *= scale);
        let mut columns: Vec<_> = (0..ranks).map(|rank| Column { keep: u32::MAX, other: rank }).collect();
        let (mut short, mut tall): (Vec<u32>, Vec<u32>) = (0..ranks).partition(|&rank| heights[rank as usize] < 1.0);
        while let (Some(low), Some(&high)) = (short.pop(), tall.last()) {
            let height = heights[low as usize];
            columns[low as usize] = Column { keep: (height * 2f64.powi(32)) as u32, other: high };
            heights[high as usize] -= 1.0 - height;
            short.extend(tall.pop_if(|_| heights[high as usize] < 1.0));
        }
        Self { columns }
    }

    #[inline(always)]
    fn split(&self, random: u64) -> (usize, u32) {
        let scaled = u128::from(random) * self.columns.len() as u128;
        ((scaled >> 64) as usize, (scaled >> 32) as u32)
    }

    #[inline(always)]
    pub fn prefetch(&self, random: u64) {
        prefetch(&self.columns, self.split(random).0);
    }

    #[inline(always)]
    pub fn rank(&self, random: u64) -> u32 {
        let (place, fraction) = self.split(random);
        let column = self.columns[place];
        std::hint::select_unpredictable(fraction < column.keep, place as u32, column.other)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn draws_as_the_library_distribution_does() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(7);
        for exponent in [0.0, 0.5, 1.0, 1.2, 3.0] {
            let (table, zipf) = (ZipfTable::new(5000, exponent), rand_distr::Zipf::new(5000.0, exponent).unwrap());
            let mut bins = [[0f64; 2]; 13];
            for _ in 0..100_000 {
                bins[(table.rank(random.random()) + 1).ilog2() as usize][0] += 1.0;
                bins[(random.sample::<f64, _>(zipf) as u32).ilog2() as usize][1] += 1.0;
            }
            let chi_squared: f64 =
                bins.iter().map(|[ours, theirs]| (ours - theirs).powi(2) / (ours + theirs).max(1.0)).sum();
            // The 99.9th percentile for 12 degrees of freedom.
            assert!(chi_squared < 32.9, "exponent {exponent}: {chi_squared}");
        }
    }
}
