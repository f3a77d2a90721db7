//! Which of the metrics a gate judges. The others are still recorded.

use itertools::Itertools;

use super::program::Method;
use super::{metrics, selection, suites};
use crate::harness::{Metric, Metrics};
use crate::support::error::{Error, Result};

/// The names by which `--only` knows the metrics that every command has.
const SHORT_NAMES: [&str; 3] = ["wall", "cpu", "memory"];

pub fn metrics(method: &Method) -> Result<Metrics> {
    let settings = &method.settings;
    let mut all = selection::metrics(method.metrics(), settings);
    let usual = selection::keys_of(&metrics::metrics());
    let place_in_usual = |metric: &Metric| usual.iter().position(|key| *key == metric.key);
    let name = |metric: &Metric| place_in_usual(metric).map_or(metric.name.clone(), |place| SHORT_NAMES[place].into());
    let names = all.declared.iter().map(name).collect_vec();
    if let Some(unknown) = settings.only.iter().find(|only| !names.contains(only)) {
        return Err(Error::invalid(format!("--only {unknown}: the metrics are {}", names.join(", "))));
    }
    // Commands and suites are narrowed apart, so that naming a metric of one kind does not leave the other unjudged.
    let of_suites = selection::keys_of(&suites::metrics());
    let kinds = all.declared.iter_mut().into_group_map_by(|metric| of_suites.contains(&metric.key));
    for kind in kinds.into_values() {
        let is_named = |metric: &Metric| settings.only.contains(&name(metric));
        let is_narrowed = kind.iter().any(|metric| is_named(metric));
        for metric in kind {
            // Time cannot be judged as finely as instructions are.
            let is_replaced = settings.instructions && place_in_usual(metric).is_some();
            let is_judged = if is_narrowed { is_named(metric) } else { !is_replaced };
            if !is_judged {
                metric.gated = None;
            }
        }
    }
    Ok(all)
}
