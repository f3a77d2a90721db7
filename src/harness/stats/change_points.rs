//! Finds the steps in a series that also has noise, outliers and slow drift.
//!
//! The level is modelled as a random walk that now and then jumps. A value is the level plus Gaussian noise, or else an
//! outlier. For a given noise and drift, one pass finds the likeliest steps: it keeps a Kalman filter for each place
//! where the current level may have begun, and drops all but the likeliest and the newest of them. Drift and outliers are
//! parts of the model so that neither has to be explained by steps. The noise and the drift are those of the likeliest pass.

use std::f64::consts::{PI, TAU};

/// How many steps a series is expected to have before it is seen. So a long series has no more false steps than a short one.
const EXPECTED_STEPS: f64 = 1.0;
const OUTLIER_CHANCE: f64 = 0.03;
/// The typical size of a step or an outlier, unless the noise is large beside it. Sizes follow Cauchy's distribution.
const JUMP_SCALE: f64 = 0.15;
/// The variance that the level gains from one value to the next, as a share of the noise's, with the cost of assuming it.
const DRIFTS: [(f64, f64); 7] =
    [(0.0, 0.0), (0.002, 0.0), (0.01, 0.0), (0.04, 0.5), (0.2, 2.0), (1.0, 3.0), (10.0, 4.0)];
/// Each deviation of the noise that is tried is this many times the one before.
const NOISE_RATIO: f64 = 1.2;
const MAX_HYPOTHESES: usize = 24;

/// Costs are negative log-likelihoods.
#[derive(Clone, Copy)]
struct Hypothesis {
    cost: f64,
    /// Where the current level began.
    start: usize,
    level: f64,
    variance: f64,
    is_last_outlier: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Segmentation {
    /// The place of the first value of each new level. A level has at least two values.
    pub steps: Vec<usize>,
    /// The last value is either an outlier or the first of a new level.
    pub is_last_apart: bool,
}

/// `noise` and `drift` are variances.
fn likeliest(values: &[f64], noise: f64, drift: f64) -> (f64, Segmentation) {
    let scale = JUMP_SCALE.max(5.0 * noise.sqrt());
    let jump_density = |size: f64| scale / (PI * (scale * scale + size * size));
    let step_cost = -(EXPECTED_STEPS / values.len() as f64).min(OUTLIER_CHANCE / 3.0).ln();
    let begin =
        |start: usize, cost| Hypothesis { cost, start, level: values[start], variance: noise, is_last_outlier: false };
    // For each place, where the level before it began if a new one begins there.
    let (mut open, mut earlier_start) = (vec![begin(0, 0.0)], vec![0; values.len()]);
    for (place, &value) in values.iter().enumerate().skip(1) {
        let best = open[0];
        earlier_start[place] = best.start;
        for hypothesis in &mut open {
            hypothesis.variance += drift;
            let (error, spread) = (value - hypothesis.level, hypothesis.variance + noise);
            let usual = (1.0 - OUTLIER_CHANCE) * (-error * error / (2.0 * spread)).exp() / (TAU * spread).sqrt();
            let outlier = OUTLIER_CHANCE * jump_density(error);
            hypothesis.cost -= (usual + outlier).ln();
            hypothesis.is_last_outlier = outlier > usual;
            let gain = hypothesis.variance / spread * usual / (usual + outlier);
            hypothesis.level += gain * error;
            hypothesis.variance *= 1.0 - gain;
        }
        // The first value may be an outlier too, which to this search looks like a step after it.
        let cost = if place == 1 { -OUTLIER_CHANCE.ln() } else { step_cost };
        open.push(begin(place, best.cost + cost - jump_density(value - best.level).ln()));
        open.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        // The newest levels are kept in any case, because they have had no time to earn their cost.
        let mut rank = 0..;
        open.retain(|hypothesis| rank.next() < Some(MAX_HYPOTHESES) || place - hypothesis.start < MAX_HYPOTHESES);
    }
    let starts = std::iter::successors(Some(open[0].start), |&start| Some(earlier_start[start]));
    let mut steps: Vec<_> = starts.take_while(|&start| start > 1).collect();
    let is_last_apart = open[0].is_last_outlier || steps.first() == Some(&(values.len() - 1));
    steps.reverse();
    // A level of one value is an outlier at a step, and it is counted with the level after it.
    steps.dedup_by(|later, earlier| *later == *earlier + 1);
    steps.retain(|&step| step + 1 < values.len());
    (open[0].cost, Segmentation { steps, is_last_apart })
}

/// The values are logarithms. `min_noise` is the least deviation that their noise can have, and is above 0.
pub fn segment(values: &[f64], min_noise: f64) -> Segmentation {
    let mut gaps: Vec<_> = values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    gaps.sort_by(f64::total_cmp);
    if gaps.len() < 2 {
        return Segmentation::default();
    }
    // Most gaps between neighbours are noise, so they bound the search.
    let (least, most) = ((gaps[gaps.len() / 4] / 2.0).max(min_noise), (3.0 * gaps[gaps.len() * 3 / 4]).max(min_noise));
    let deviations = std::iter::successors(Some(least), |deviation| Some(deviation * NOISE_RATIO));
    let passes = deviations.take_while(|&deviation| deviation <= most).flat_map(|deviation| {
        DRIFTS.map(|(share, prior_cost)| {
            let (cost, found) = likeliest(values, deviation * deviation, share * deviation * deviation);
            (cost + prior_cost, found)
        })
    });
    passes.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, found)| found).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    /// 80 values with 1% noise, a drift of 4% in all, and one outlier in 25. From the 50th on, `step` is added.
    fn series(step: f64, seed: u64) -> Vec<f64> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let value = |place: u32| {
            let outlier = if random.random_bool(0.04) { random.random_range(0.1..0.8) } else { 0.0 };
            let level = 0.0005 * f64::from(place) + if place >= 50 { step } else { 0.0 };
            level + outlier + 0.01 * random.sample::<f64, _>(StandardNormal)
        };
        (0..80).map(value).collect()
    }

    #[test]
    fn steps_are_found_and_drift_and_outliers_are_not() {
        let count = |step, wanted: &[usize]| {
            (0..100).filter(|&seed| segment(&series(step, seed), 1e-3).steps == wanted).count()
        };
        assert!(count(0.0, &[]) >= 97, "{}", count(0.0, &[]));
        assert!(count(0.06, &[50]) >= 85, "{}", count(0.06, &[50]));
        assert!(count(-0.3, &[50]) >= 85, "{}", count(-0.3, &[50]));
    }

    #[test]
    fn a_level_needs_two_values() {
        let found = |values: &[f64]| segment(values, 1e-3);
        assert_eq!(found(&[0.0, 0.0, 0.2, 0.2]), Segmentation { steps: vec![2], is_last_apart: false });
        assert_eq!(found(&[0.0, 0.0, 0.0, 0.0, 0.2]), Segmentation { steps: vec![], is_last_apart: true });
        for values in [&[][..], &[0.0], &[0.0, 9.0], &[0.5, 0.0, 0.0, 0.0, 0.0], &[0.0, 0.0, 0.5, 0.0, 0.0]] {
            assert_eq!(found(values), Segmentation::default(), "{values:?}");
        }
    }
}
