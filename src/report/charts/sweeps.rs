//! A chart for each metric, with whatever was swept across it.

use itertools::Itertools;

use super::series::{by_contender, key, look, point};
use crate::harness::standard::{self, ALERT_LATENCY_P99, F1, LATENCY_P99, MEMORY, RESIDENT};
use crate::harness::{Capacity, Measurement, Metric, Unit};
use crate::report::draw::{Axis, Chart, Looks, Panel, Point, Scale, Series, Shape};
use crate::report::figure::{name_of, shown};
use crate::report::names::capitalised;
use crate::report::part::Part;
use crate::report::sweep::{LOAD, Setting};

/// The metrics that tell these results apart, the most telling first.
fn charted<'a>(part: &'a Part<'_>) -> Vec<&'a Metric> {
    let any = |test: &dyn Fn(&Measurement) -> bool| part.results.iter().any(|result| test(result));
    let is_positive =
        |result: &Measurement, metric: &Metric| result.figure(&metric.key).is_some_and(|figure| figure > 0.0);
    let rank = |metric: &Metric| match metric.key.as_str() {
        _ if metric.damage.is_some() => any(&|result| is_positive(result, metric)).then_some(0),
        LATENCY_P99 | ALERT_LATENCY_P99 if any(&|result| result.load.is_some()) => Some(1),
        key if part.metrics.main().is_some_and(|main| main.key == key) => Some(2),
        _ if metric.chart.is_some() => {
            any(&|result| !result.case.is_exact && result.figure(&metric.key).is_some()).then_some(3)
        }
        MEMORY | RESIDENT => Some(4),
        _ if part.metrics.times_whole_trials() && metric.better.is_some() && !metric.tables.is_empty() => {
            any(&|result| shown(result, metric).is_some()).then_some(5)
        }
        _ => None,
    };
    let ranked = part.metrics.declared.iter().filter_map(|metric| Some((rank(metric)?, metric)));
    ranked.sorted_by_key(|(rank, _)| *rank).map(|(_, metric)| metric).collect()
}

/// The share of an axis that its widest gap takes.
fn widest_gap(places: &[f64]) -> f64 {
    places.iter().tuple_windows().map(|(a, b)| b - a).fold(0.0, f64::max) / (places[places.len() - 1] - places[0])
}

/// The axis, and the place on it of each of the setting's values.
fn axis_of(part: &Part<'_>, setting: &Setting) -> (Axis, Vec<f64>) {
    let mut axis = Axis::new(&part.metrics.wording.setting(&setting.key), Unit::Count, Scale::Linear);
    let amounts = setting.amounts.clone().filter(|amounts| amounts.iter().all(|amount| axis.takes(*amount)));
    if setting.key == LOAD
        && let Some(rates) = amounts
    {
        return (Axis::new(&format!("offered {}s/s", part.metrics.item), Unit::Count, Scale::Fitting), rates);
    }
    let logs = amounts.iter().flatten().map(|amount| amount.ln()).collect_vec();
    if amounts.as_ref().is_some_and(|amounts| amounts[0] > 0.0 && widest_gap(&logs) < 0.8 * widest_gap(amounts)) {
        axis.scale = Scale::Log;
    }
    let places = amounts.unwrap_or_else(|| (0..setting.values.len()).map(|place| place as f64).collect());
    axis.steps = places.iter().copied().zip(setting.values.iter().cloned()).collect();
    (axis, places)
}

fn chart(part: &Part<'_>, metric: &Metric, title: String, across: Option<Axis>, panels: Vec<Panel>) -> Chart {
    let caption = key(panels.iter().flat_map(|panel| &panel.series));
    Chart { title, caption, across, value: Axis::of(metric, part.file.targets(metric)), panels }
}

fn across(part: &Part<'_>, setting: &Setting, metric: &Metric, looks: &mut Looks) -> Chart {
    let (axis, places) = axis_of(part, setting);
    // Latencies at full speed are of batches, and cannot stand beside those under a load.
    let is_latency = [LATENCY_P99, ALERT_LATENCY_P99].contains(&metric.key.as_str());
    let results = part.results.iter().copied().filter(|result| !is_latency || result.load.is_some()).collect_vec();
    let panel = |(title, results): (String, Vec<&Measurement>)| {
        let points = results.into_iter().filter_map(|result| {
            let point = point(part, result, metric)?;
            Some(match setting.place_of(&result.case) {
                Some(place) => (&result.case, Shape::Points, Point { at: places[place], ..point }),
                None => (&result.case, Shape::Level, point),
            })
        });
        Panel { title, series: by_contender(part, points, looks) }
    };
    let panels = part.groups(&results, |key| key != setting.key).into_iter().map(panel).collect();
    let title = format!("{} by {}", capitalised(name_of(metric)), part.metrics.wording.setting(&setting.key));
    chart(part, metric, title, Some(axis), panels)
}

fn rows(part: &Part<'_>, metric: &Metric, looks: &mut Looks) -> Chart {
    let mut row = |result: &&Measurement| {
        let points = vec![point(part, result, metric)?];
        Some(Series { name: result.case.label(), look: look(part, &result.case, looks), shape: Shape::Points, points })
    };
    let mut panels = Vec::new();
    for (title, results) in part.groups(&part.results, |_| true) {
        panels.push(Panel { title, series: results.iter().filter_map(&mut row).collect() });
    }
    chart(part, metric, capitalised(name_of(metric)), None, panels)
}

fn capacity(part: &Part<'_>, looks: &mut Looks) -> Chart {
    let row = |found: &Capacity| {
        let value = found.holds_per_second? as f64;
        let point =
            Point { value, interval: found.fails_per_second.map(|fails| [value, fails as f64]), ..Point::default() };
        Some(Series {
            name: found.case.label(),
            look: look(part, &found.case, looks),
            shape: Shape::Points,
            points: vec![point],
        })
    };
    let panel = Panel { title: String::new(), series: part.file.capacity.iter().filter_map(row).collect() };
    let caption = "A mark is the highest rate that held, and its whisker ends at the lowest that did not.".to_owned();
    Chart { caption, ..chart(part, &standard::capacity(&part.metrics.item), "Capacity".to_owned(), None, vec![panel]) }
}

pub fn all(part: &Part<'_>, looks: &mut Looks) -> Vec<Chart> {
    let mut charts = vec![capacity(part, looks)];
    let settings = &part.sweep.settings;
    let metrics = charted(part);
    let is_key = |metric: &Metric| {
        [F1, LATENCY_P99].contains(&metric.key.as_str())
            || part.metrics.main().is_some_and(|main| main.key == metric.key)
    };
    // The charts of trade-offs follow the sizes already, so another setting is the better use of an axis.
    let ordered = settings.iter().sorted_by_key(|setting| part.is_size(&setting.key));
    // Each contender of a search has rates of its own, so no other setting has cases that differ in it alone.
    let most = if part.is_large() || !part.file.capacity.is_empty() { 1 } else { settings.len() };
    for (number, setting) in ordered.take(most).enumerate() {
        let is_covered =
            |metric: &Metric| part.is_size(&setting.key) && (metric.chart.is_some() || metric.key == MEMORY);
        let charts_all = number == 0 && !part.is_large();
        let wanted = metrics.iter().filter(|metric| (charts_all || is_key(metric)) && !is_covered(metric));
        charts.extend(wanted.map(|metric| across(part, setting, metric, looks)));
    }
    if settings.is_empty() {
        charts.extend(metrics.iter().map(|metric| rows(part, metric, looks)));
    }
    charts
}
