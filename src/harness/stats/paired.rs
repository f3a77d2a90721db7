//! Decides from pairs of runs whether one side is slower than the other by more than a given effect.
//!
//! The interval is looked at only after numbers of pairs that are fixed here, and the chance of error is shared out over
//! all looks. For a failure it is also shared out over all the gate's metrics, because any one of them fails the gate.
//! A gate that should fail passes only if the very metric that is worse does, so a pass needs no such share.

use super::pairs::{MIN_PAIRS, PairKind, Pairs};
use super::summary::{Estimate, TRIM, t_quantile};
use crate::support::units::choice;

/// The chance that a gate is wrong, one way or the other.
const ERROR: f64 = 0.05;
const LOOKS: [usize; 19] =
    [MIN_PAIRS, 8, 12, 16, 20, 26, 34, 46, 60, 80, 106, 140, 186, 246, 326, 430, 570, 750, MAX_PAIRS];
pub const MAX_PAIRS: usize = 1000;

choice! {
    /// From best to worst.
    #[derive(Default, PartialOrd, Ord)]
    Verdict { #[default] Pass = "pass", Undecided = "undecided", Fail = "fail" }
}

/// The degrees of freedom of the trimmed mean of this many pairs.
fn degrees(pairs: usize) -> f64 {
    let blocks = (pairs / 2) as f64;
    blocks - 2.0 * (TRIM * blocks).floor() - 1.0
}

/// The test of one metric. A positive log-ratio counts against the head.
pub struct Paired {
    pub pairs: Pairs,
    confidence_to_pass: f64,
    confidence_to_fail: f64,
    min_effect: Option<f64>,
    limit: f64,
    verdict: Verdict,
    stops_early: bool,
}

impl Paired {
    /// With no `min_effect` it never decides, and only estimates.
    pub fn new(metrics: usize, min_effect: Option<f64>) -> Self {
        // There is one more look than `LOOKS` lists, taken when the time runs out.
        let error_of_look = ERROR / (LOOKS.len() + 1) as f64;
        Self {
            pairs: Pairs::default(),
            confidence_to_pass: 1.0 - error_of_look,
            confidence_to_fail: 1.0 - error_of_look / metrics as f64,
            min_effect,
            limit: min_effect.map_or(f64::NAN, f64::ln_1p),
            verdict: Verdict::Undecided,
            stops_early: true,
        }
    }

    /// It then stays open, and takes every pair that it is given.
    pub fn without_early_stop(self) -> Self {
        Self { stops_early: false, ..self }
    }

    /// Until it has decided, takes `share` in place of the minimum effect if that is lower.
    pub fn ignore_up_to(&mut self, share: f64) {
        if let Some(min_effect) = self.min_effect.filter(|_| self.is_open()) {
            self.limit = min_effect.max(share).ln_1p();
        }
    }

    pub fn is_open(&self) -> bool {
        self.verdict == Verdict::Undecided && self.pairs.total() < MAX_PAIRS
    }

    pub fn has_failed(&self) -> bool {
        self.verdict == Verdict::Fail
    }

    /// Lets `add` add one pair, if the test is open.
    pub fn add(&mut self, add: impl FnOnce(&mut Pairs)) {
        if self.is_open() {
            add(&mut self.pairs);
            if self.stops_early && LOOKS.contains(&self.pairs.total()) {
                self.verdict = self.look();
            }
        }
    }

    /// A verdict that rested on them is undone.
    pub fn forget_shared_pairs(&mut self) {
        if self.pairs.deciding_shared_pairs().is_some() {
            self.verdict = Verdict::Undecided;
        }
        self.pairs.forget_shared();
    }

    pub fn wanted(&self) -> PairKind {
        self.pairs.wanted(self.confidence_to_pass)
    }

    /// The verdict so far. Each look uses up some of the chance of error, so callers look only once, at the end.
    pub fn look(&self) -> Verdict {
        let ends = |confidence| self.pairs.estimate(confidence).map(Estimate::ends);
        if ends(self.confidence_to_fail).is_some_and(|[low, _]| low > self.limit) {
            Verdict::Fail
        } else if ends(self.confidence_to_pass).is_some_and(|[_, high]| high < self.limit) {
            Verdict::Pass
        } else {
            Verdict::Undecided
        }
    }

    /// Whether the head is clearly worse, and by an estimate that would fail.
    pub fn is_probably_worse(&self) -> bool {
        self.estimate().is_some_and(|Estimate { centre, half_width }| centre > half_width && centre > self.limit)
    }

    /// The confidence that the verdict towards which the estimate leans needs.
    fn confidence(&self) -> f64 {
        let leans_to_pass = self.pairs.estimate(self.confidence_to_pass).is_some_and(|found| found.centre < self.limit);
        if leans_to_pass { self.confidence_to_pass } else { self.confidence_to_fail }
    }

    pub fn estimate(&self) -> Option<Estimate> {
        self.pairs.estimate(self.confidence())
    }

    /// About how many more pairs would decide, if the estimate stayed where it is. None if no gate takes so many.
    pub fn pairs_to_settle(&self) -> Option<usize> {
        let so_far = self.pairs.total();
        let Some(Estimate { centre, half_width }) = self.estimate() else { return MIN_PAIRS.checked_sub(so_far) };
        let confidence = self.confidence();
        let scale = |pairs| Some(t_quantile(confidence, degrees(pairs))? / (pairs as f64).sqrt());
        let now = scale(so_far)?;
        // The estimate keeps a quarter in reserve, because the spread of a few pairs is itself a rough guess.
        let decides = |&pairs: &usize| {
            scale(pairs).is_some_and(|then| 1.25 * half_width * then / now < (centre - self.limit).abs())
        };
        LOOKS.into_iter().filter(|&pairs| pairs > so_far).find(decides).map(|pairs| pairs - so_far)
    }

    /// The smallest change that this many pairs detect with a power of 80%.
    pub fn detectable(&self) -> Option<f64> {
        let margin = self.pairs.estimate(0.6)?.half_width;
        Some((self.estimate()?.half_width + margin).exp_m1())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;
    use crate::harness::stats::summary::mean;

    /// A machine whose speed wanders by tens of percent and sinks steadily, on which the second run of a pair takes
    /// twice as long, and which stalls one run in twenty to as much as five times its length.
    fn simulate(mut paired: Paired, slowdown: f64, pairs: usize, seed: u64) -> Paired {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut drift = 0.0;
        let mut coin = Xoshiro256PlusPlus::seed_from_u64(!seed);
        let blocks = std::iter::repeat_with(|| if coin.random() { [0, 1] } else { [1, 0] });
        for first in blocks.flatten().take(pairs) {
            let mut times = [1.0, 2.0];
            for time in &mut times {
                drift += 0.002 + 0.03 * random.sample::<f64, _>(StandardNormal);
                let stall = if random.random_bool(0.05) { random.random_range(1.0..5.0) } else { 1.0 };
                *time *= stall * (drift + 0.05 * random.sample::<f64, _>(StandardNormal)).exp();
            }
            paired.add(|pairs| pairs.add(times[first], times[1 - first] * (1.0 + slowdown)));
        }
        paired
    }

    /// Of 400 gates: how many pass, are undecided, and fail.
    fn verdicts(slowdown: f64, metrics: usize) -> [usize; 3] {
        let mut counts = [0; 3];
        for seed in 0..400 {
            counts[simulate(Paired::new(metrics, Some(0.05)), slowdown, 200, seed).look() as usize] += 1;
        }
        counts
    }

    #[test]
    fn an_unchanged_build_never_fails_and_a_slower_one_does() {
        let [passed, _, failed] = verdicts(0.0, 4);
        assert!(failed == 0 && passed >= 390, "{passed} {failed}");
        assert_eq!(verdicts(0.15, 4), [0, 0, 400]);
    }

    #[test]
    fn at_the_minimum_effect_false_alarms_stay_within_the_stated_chance_despite_early_stops() {
        let [passed, _, failed] = verdicts(0.05, 1);
        assert!((1..=20).contains(&(passed + failed)), "{passed} {failed}");
        let [passed_of_many, _, failed_of_many] = verdicts(0.05, 10);
        assert!(passed_of_many <= 10 && failed_of_many <= 1, "{passed_of_many} {failed_of_many}");
    }

    #[test]
    fn the_detectable_change_is_detected_about_four_times_in_five() {
        let detectable = |seed| simulate(Paired::new(1, None), 0.0, 106, seed).detectable().unwrap();
        let change = mean(&(0..50).map(detectable).collect::<Vec<_>>());
        let is_told = |&seed: &u64| {
            simulate(Paired::new(1, None), change, 106, seed)
                .estimate()
                .is_some_and(|found| found.centre > found.half_width)
        };
        assert!((280..=360).contains(&(100..500).filter(is_told).count()));
    }

    #[test]
    fn an_undecided_head_is_probably_worse_only_if_it_is_surely_worse_and_its_estimate_would_fail() {
        let judged = |slowdown: f64, spread: f64| {
            let mut paired = Paired::new(1, Some(0.05)).without_early_stop();
            for pair in 0..20 {
                paired.add(|pairs| pairs.add(1.0, 1.0 + slowdown + spread * f64::from(pair / 2 % 5 - 2)));
            }
            (paired.look(), paired.is_probably_worse())
        };
        assert_eq!(judged(0.06, 0.01), (Verdict::Undecided, true));
        assert_eq!(judged(0.04, 0.01), (Verdict::Undecided, false));
        assert_eq!(judged(0.06, 0.1), (Verdict::Undecided, false));
    }

    #[test]
    fn the_pairs_that_are_asked_for_do_settle_it() {
        let mut paired = Paired::new(1, Some(0.05));
        let add =
            |paired: &mut Paired| paired.add(|pairs| pairs.add(1.0, [0.92, 0.96, 1.0, 1.04, 1.08][pairs.total() % 5]));
        assert_eq!(paired.pairs_to_settle(), Some(6));
        (0..10).for_each(|_| add(&mut paired));
        let more = paired.pairs_to_settle().unwrap();
        assert!(paired.is_open() && more < 40, "{more}");
        (0..more).for_each(|_| add(&mut paired));
        assert_eq!(paired.look(), Verdict::Pass);
    }
}
