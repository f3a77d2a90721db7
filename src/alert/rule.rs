//! What makes a word hot, as a user asks for it and in ticks and counts.

use serde::{Deserialize, Serialize};

use super::Emit;
use crate::error::{Error, Result};
use crate::text::Sampling;
use crate::time::{MAX_WINDOW_TICKS, Span, Window};
use crate::units::{Count, Real};

const MAX_TOP: u64 = 1_000_000;
/// The ratio of a spike is kept in millionths, so that 1.1 means just that.
const MILLION: u128 = 1_000_000;

/// All that a user may ask for beside the threshold.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Alerting {
    pub emit: Emit,
    pub clear_below: Option<Count>,
    pub cooldown: Option<Span>,
    pub spike: Option<Real>,
    pub baseline: Option<Span>,
    pub top: Option<Count>,
}

impl Alerting {
    pub const KEYS: &str = "emit clear_below cooldown spike baseline top";
}

impl From<Emit> for Alerting {
    fn from(emit: Emit) -> Self {
        Self { emit, ..Self::default() }
    }
}

#[derive(Clone, Copy)]
pub struct Rule {
    pub emit: Emit,
    pub window_ticks: i64,
    /// The counts at which a word becomes hot and stays hot, as the counters see them.
    pub floor: u64,
    pub(super) stay: u64,
    pub(super) cooldown_ticks: i64,
    /// 0 if spikes are not asked for.
    pub baseline_ticks: i64,
    ratio_millionths: u128,
    pub top: Option<usize>,
}

impl Rule {
    pub fn new(asked: Alerting, threshold: u64, window: Window, sampling: Option<Sampling>) -> Result<Self> {
        let stay = asked.clear_below.map_or(threshold, |count| count.0);
        let (tick, baseline) = (window.tick, asked.baseline.unwrap_or_default());
        let faults = [
            (!(1..=threshold).contains(&stay), format!("--clear-below must be from 1 to the threshold, {threshold}")),
            (
                asked.spike.is_some() != (baseline.0 > 0),
                "--spike needs a --baseline longer than 0, and the reverse".to_owned(),
            ),
            (asked.spike.is_some_and(|ratio| ratio.0 < 1e-6), "--spike must be above 0".to_owned()),
            (baseline.0 % tick.0 != 0, format!("--baseline {baseline} is not a whole number of ticks of {tick}")),
            (
                baseline.0 / tick.0 + window.ticks > MAX_WINDOW_TICKS,
                format!("--window and --baseline are over {MAX_WINDOW_TICKS} ticks together: use a longer --tick"),
            ),
            (
                asked.top.is_some_and(|top| !(1..=MAX_TOP).contains(&top.0)),
                format!("--top must be from 1 to {MAX_TOP}"),
            ),
            (
                asked.top.is_some() && asked.cooldown.is_some(),
                "--top shows every tick, so it cannot go with --cooldown".to_owned(),
            ),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(is_found, _)| *is_found) {
            return Err(Error::invalid(fault));
        }
        let as_counted = |count| sampling.map_or(count, |sampling| sampling.floor(count));
        Ok(Self {
            emit: if asked.top.is_some() { Emit::Ticks } else { asked.emit },
            window_ticks: window.ticks,
            floor: as_counted(threshold),
            stay: as_counted(stay),
            cooldown_ticks: (asked.cooldown.unwrap_or_default().0 + tick.0 - 1) / tick.0,
            baseline_ticks: baseline.0 / tick.0,
            ratio_millionths: asked.spike.map_or(0, |ratio| (ratio.0 * MILLION as f64).round() as u128),
            top: asked.top.map(|top| top.0 as usize),
        })
    }

    /// Whether a tick's rows depend on which words were hot before.
    pub(super) fn remembers(&self) -> bool {
        self.emit == Emit::Changes || self.stay < self.floor || self.cooldown_ticks > 0
    }

    pub(super) fn is_spike(&self, in_window: u64, in_baseline: u64) -> bool {
        let usual = self.ratio_millionths.saturating_mul(u128::from(in_baseline) * self.window_ticks as u128);
        u128::from(in_window) * self.baseline_ticks as u128 * MILLION >= usual
    }
}
