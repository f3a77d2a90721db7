//! Limits on latency and on errors, such as `p99<50ms` and `errors<1%`.

use std::fmt;
use std::str::FromStr;

use crate::support::latency::Latencies;
use crate::support::time::Micros;
use crate::support::units::{Real, deserialize_from_str, serialize_as_text, three_digits};

const ALERT: &str = "alert-";

#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    pub of_alerts: bool,
    pub percentile: f64,
    pub below: Micros,
}

/// One or more limits, with commas between them.
#[derive(Clone, Debug, PartialEq)]
pub struct Slo {
    limits: Vec<Limit>,
    /// The share of requests that fail must be below this. Without it, none may.
    error_budget: Option<f64>,
}

deserialize_from_str!(Slo);
serialize_as_text!(Slo);

impl Limit {
    fn parse(text: &str) -> Option<Self> {
        let (name, limit) = text.split_once('<')?;
        let name = name.trim().to_lowercase();
        let percentile = match name.trim_start_matches(ALERT) {
            "max" => 100.0,
            name => name.strip_prefix('p')?.parse().ok().filter(|percentile| (1.0..=100.0).contains(percentile))?,
        };
        Some(Self {
            of_alerts: name.starts_with(ALERT),
            percentile,
            below: limit.trim_start_matches('=').parse().ok()?,
        })
    }

    pub fn is_kept_by(&self, milliseconds: f64) -> bool {
        milliseconds < self.below.as_seconds() * 1e3
    }

    pub fn name(&self) -> String {
        let kind = if self.of_alerts { ALERT } else { "" };
        if self.percentile == 100.0 { format!("{kind}max") } else { format!("{kind}p{}", self.percentile) }
    }
}

impl Slo {
    pub fn limits(&self) -> &[Limit] {
        &self.limits
    }

    pub fn error_budget(&self) -> Option<f64> {
        self.error_budget
    }

    /// Describes the first limit that is not kept.
    pub fn breach(&self, processing: &Latencies, alerts: &Latencies, errors: u64) -> Option<String> {
        let share = errors as f64 / (errors + processing.0.len()) as f64;
        if let Some(budget) = self.error_budget.filter(|&budget| errors > 0 && share >= budget) {
            return Some(format!("errors are {}%, not under {}", three_digits(100.0 * share), percent(budget)));
        }
        self.limits.iter().find_map(|limit| {
            let latencies = if limit.of_alerts { alerts } else { processing };
            match latencies.milliseconds_at(limit.percentile) {
                Some(found) if limit.is_kept_by(found) => None,
                Some(found) => {
                    Some(format!("{} is {} ms, not under {}", limit.name(), three_digits(found), limit.below))
                }
                None => Some(format!("nothing was answered from which to measure {}", limit.name())),
            }
        })
    }
}

impl FromStr for Slo {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unreadable = || format!("{text:?} is not a limit such as p99<50ms, p99.9<1s, alert-max<2s or errors<1%");
        let mut slo = Self { limits: Vec::new(), error_budget: None };
        for part in text.split(',') {
            match part.split_once('<').filter(|(name, _)| name.trim().eq_ignore_ascii_case("errors")) {
                // A bare 1 could mean one error, or all of them.
                Some((_, share)) if share.trim().ends_with('%') => {
                    let share = share.trim_start_matches('=').parse::<Real>().ok().filter(|share| share.0 <= 1.0);
                    slo.error_budget = Some(share.ok_or_else(unreadable)?.0);
                }
                _ => slo.limits.push(Limit::parse(part).ok_or_else(unreadable)?),
            }
        }
        Ok(slo)
    }
}

fn percent(share: f64) -> String {
    format!("{}%", (share * 1e10).round() / 1e8)
}

impl fmt::Display for Slo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limits = self.limits.iter().map(|limit| format!("{}<{}", limit.name(), limit.below));
        let limits: Vec<_> =
            limits.chain(self.error_budget.map(|share| format!("errors<{}", percent(share)))).collect();
        f.write_str(&limits.join(","))
    }
}
