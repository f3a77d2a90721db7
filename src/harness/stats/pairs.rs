//! Estimates the ratio of two sides' figures from pairs of runs.
//!
//! Ordinary pairs run in turn. They come in blocks of two, one in each order, and a block gives the mean of its two
//! log-ratios. So both a drift that a pair's runs share and any advantage of running first cancel.
//!
//! A time is CPU time and waiting. Pairs that share a core show the change in CPU time far more precisely, and nothing
//! of waiting. Ordinary pairs show the change in waiting precisely, because the machine's speed has little part in it.
//! The estimate for a time adds the two.

use super::summary::{Estimate, mean, median, trimmed_mean};

/// The ratio of a figure of 0 to one that is not has to be cut somewhere.
const MAX_RATIO: f64 = 1e6;
/// The fewest that give an interval.
pub const MIN_PAIRS: usize = 6;
/// The two kinds of pairs contradict each other if their intervals with this confidence do not overlap.
const AGREEMENT: f64 = 0.99;
/// One pair in this many stays an ordinary one, so that a contradiction can show.
const ORDINARY_EVERY: usize = 5;

/// The logarithm of head over base.
pub fn log_ratio(base: f64, head: f64) -> f64 {
    if head == base { 0.0 } else { (head / base).clamp(1.0 / MAX_RATIO, MAX_RATIO).ln() }
}

/// The typical value of ordinary pairs. It needs three blocks.
fn of_blocks(values: &[f64], confidence: f64) -> Option<Estimate> {
    trimmed_mean(values.chunks_exact(2).map(mean).collect(), confidence)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PairKind {
    Ordinary,
    SharedCore,
}

/// The parts of a time in an ordinary run.
#[derive(Clone, Copy)]
pub struct TimeParts {
    pub cpu: f64,
    /// The rest of it.
    pub waiting: f64,
    /// How much of the waiting was for a core that other programs had, if that is known.
    pub queued: Option<f64>,
}

/// One metric's pairs so far.
#[derive(Default)]
pub struct Pairs {
    log_ratios: Vec<f64>,
    /// For a time, these three have an entry for each ordinary pair too.
    cpu_log_ratios: Vec<f64>,
    /// The base's CPU time, and the head's further waiting, as shares of the base's time.
    cpu_shares: Vec<f64>,
    added_waits: Vec<f64>,
    shared_log_ratios: Vec<f64>,
}

impl Pairs {
    /// Ordinary pairs must come in blocks of two, one in each order.
    pub fn add(&mut self, base: f64, head: f64) {
        self.log_ratios.push(log_ratio(base, head));
    }

    /// Adds the parts of the time that was added last.
    pub fn add_parts(&mut self, base: TimeParts, head: TimeParts) {
        let (base_queued, head_queued) = base.queued.zip(head.queued).unwrap_or_default();
        let base_waiting = base.waiting - base_queued;
        let head_waiting = head.waiting - head_queued;
        let base_time = base.cpu + base_waiting;
        if base_time > 0.0 {
            self.cpu_log_ratios.push(log_ratio(base.cpu, head.cpu));
            self.cpu_shares.push(base.cpu / base_time);
            self.added_waits.push((head_waiting - base_waiting) / base_time);
        }
    }

    pub fn add_shared(&mut self, base_cpu: f64, head_cpu: f64) {
        self.shared_log_ratios.push(log_ratio(base_cpu, head_cpu));
    }

    pub fn forget_shared(&mut self) {
        self.shared_log_ratios.clear();
    }

    pub fn count(&self, kind: PairKind) -> usize {
        match kind {
            PairKind::Ordinary => self.log_ratios.len(),
            PairKind::SharedCore => self.shared_log_ratios.len(),
        }
    }

    pub fn total(&self) -> usize {
        self.log_ratios.len() + self.shared_log_ratios.len()
    }

    /// Whether it is a time whose CPU time is known.
    pub fn has_parts(&self) -> bool {
        self.cpu_shares.len() == self.log_ratios.len() && !self.log_ratios.is_empty()
    }

    /// The number of pairs on a shared core, if the estimate rests on them.
    pub fn deciding_shared_pairs(&self) -> Option<usize> {
        self.shared(AGREEMENT).filter(|_| !self.is_contradicted()).map(|_| self.shared_log_ratios.len())
    }

    /// Whether sharing the core, and so its caches, has clearly bent the change in CPU time. Among many benchmarks some
    /// seem so by chance, and further ordinary pairs then lift it.
    pub fn is_contradicted(&self) -> bool {
        let both = of_blocks(&self.cpu_log_ratios, AGREEMENT).zip(self.shared(AGREEMENT));
        both.is_some_and(|(one, other)| (one.centre - other.centre).abs() > one.half_width + other.half_width)
    }

    /// The two runs of such a pair are at the same time, so each pair counts by itself.
    fn shared(&self, confidence: f64) -> Option<Estimate> {
        let has_enough = self.has_parts() && self.shared_log_ratios.len() >= MIN_PAIRS;
        trimmed_mean(self.shared_log_ratios.clone(), confidence).filter(|_| has_enough)
    }

    /// What the changes in CPU time and in waiting each add to the base's time, as shares of it.
    fn changes(&self, confidence: f64) -> Option<[Estimate; 2]> {
        let shared = self.shared(confidence).filter(|_| !self.is_contradicted())?;
        let share = median(&self.cpu_shares)?;
        let cpu = Estimate {
            centre: share * shared.centre.exp_m1(),
            half_width: share * shared.centre.exp() * shared.half_width,
        };
        Some([cpu, of_blocks(&self.added_waits, confidence)?])
    }

    /// The log-ratio from the ordinary pairs alone.
    pub fn ordinary_estimate(&self, confidence: f64) -> Option<Estimate> {
        of_blocks(&self.log_ratios, confidence)
    }

    /// The log-ratio from all the pairs.
    pub fn estimate(&self, confidence: f64) -> Option<Estimate> {
        let Some([cpu, waiting]) = self.changes(confidence) else { return self.ordinary_estimate(confidence) };
        let ratio = (1.0 + cpu.centre + waiting.centre).max(1.0 / MAX_RATIO);
        Some(Estimate { centre: ratio.ln(), half_width: cpu.half_width.hypot(waiting.half_width) / ratio })
    }

    /// The mean log-ratio of the ordinary pairs, which may be too few for an interval.
    pub fn rough_estimate(&self) -> Option<f64> {
        (!self.log_ratios.is_empty()).then(|| mean(&self.log_ratios))
    }

    /// The kind of pair that would narrow the interval most, if the sides may share a core.
    pub fn wanted(&self, confidence: f64) -> PairKind {
        let ordinary = self.count(PairKind::Ordinary);
        let is_ordinary_due =
            ordinary < MIN_PAIRS || ordinary * ORDINARY_EVERY < self.total() || self.is_contradicted();
        let is_waiting_vaguer =
            self.changes(confidence).is_some_and(|[cpu, waiting]| waiting.half_width > cpu.half_width);
        if !self.has_parts() || is_ordinary_due || is_waiting_vaguer {
            PairKind::Ordinary
        } else {
            PairKind::SharedCore
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The base takes 1 s of CPU time and waits for 1 s. The machine's speed varies by a fifth between runs in turn.
    fn pairs(head: TimeParts, shared_ratio: f64) -> Pairs {
        let mut pairs = Pairs::default();
        for speed in [0.8, 0.9, 1.2, 1.1, 1.0, 1.0, 0.9, 0.9, 1.1, 1.1, 1.0, 1.0] {
            let head = TimeParts { cpu: head.cpu * speed, ..head };
            pairs.add(2.0, head.cpu + head.waiting);
            pairs.add_parts(TimeParts { cpu: 1.0, waiting: 1.0, queued: Some(0.0) }, head);
            pairs.add_shared(speed, speed * shared_ratio * (1.0 + (speed - 1.0) / 100.0));
        }
        pairs
    }

    fn change(pairs: &Pairs) -> f64 {
        let found = pairs.estimate(0.99).unwrap();
        assert!(found.half_width < 0.002 && pairs.ordinary_estimate(0.99).unwrap().half_width > 0.1);
        (found.centre.exp_m1() * 1000.0).round() / 1000.0
    }

    #[test]
    fn a_time_changes_by_its_cpu_time_on_the_shared_core_and_by_its_waiting_in_turn() {
        assert_eq!(change(&pairs(TimeParts { cpu: 1.04, waiting: 1.0, queued: None }, 1.04)), 0.02);
        assert_eq!(change(&pairs(TimeParts { cpu: 1.0, waiting: 1.06, queued: None }, 1.0)), 0.03);
        assert_eq!(change(&pairs(TimeParts { cpu: 1.0, waiting: 1.5, queued: Some(0.5) }, 1.0)), 0.0);
    }

    #[test]
    fn ordinary_pairs_contradict_a_shared_core_that_hides_a_change() {
        let hidden = pairs(TimeParts { cpu: 2.0, waiting: 1.0, queued: None }, 1.0);
        assert_eq!((hidden.deciding_shared_pairs(), hidden.wanted(0.99)), (None, PairKind::Ordinary));
        assert!(hidden.estimate(0.99).unwrap().centre > 0.3);
        assert!(!pairs(TimeParts { cpu: 2.0, waiting: 1.0, queued: None }, 2.0).is_contradicted());
    }
}
