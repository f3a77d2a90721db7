//! What approximations give for their memory and their time. Each line joins one contender's sizes.

use itertools::Itertools;

use super::series::{by_contender, key, point};
use crate::harness::standard::{DEFAULT_MIN_F1, F1, MEMORY, THROUGHPUT};
use crate::harness::{Better, Measurement, Metric, Unit};
use crate::report::draw::{Axis, Chart, Looks, Panel, Point, Scale, Shape};
use crate::report::part::Part;
use crate::settings::show_setting;

#[derive(Clone, Copy, PartialEq)]
enum Cost {
    Memory,
    Speed,
}

/// Marks the points that no other beats in one figure without losing in the other. Hollow points take no part.
/// `signs` are 1 for a figure that is better higher, and -1 for one that is better lower.
fn mark_front(points: Vec<&mut Point>, signs: [f64; 2]) {
    let merits = |point: &Point| (signs[0] * point.at, signs[1] * point.value);
    let by_merit =
        |a: &&mut Point, b: &&mut Point| merits(b).partial_cmp(&merits(a)).unwrap_or(std::cmp::Ordering::Equal);
    let mut best = (f64::NAN, f64::NEG_INFINITY);
    for point in points.into_iter().filter(|point| !point.is_hollow).sorted_by(by_merit) {
        if merits(point).1 > best.1 || merits(point) == best {
            best = merits(point);
            point.is_on_front = true;
            point.remarks.push("on the front".to_owned());
        }
    }
}

fn has_front(metric: &Metric) -> bool {
    [F1, THROUGHPUT].contains(&metric.key.as_str())
}

fn memory_axis(part: &Part<'_>, results: &[&Measurement]) -> Axis {
    let measured = results.iter().filter(|result| result.memory().is_some());
    let are_of_state = measured.map(|result| result.figure(MEMORY).is_some()).all_equal_value();
    let label = match are_of_state {
        Ok(true) => "state memory",
        Ok(false) => "resident memory",
        Err(_) => "state memory, or a command's resident memory",
    };
    let mut axis = Axis::new(label, Unit::Bytes, Scale::Log);
    if let Some(metric) = part.metrics.get(MEMORY) {
        for target in part.file.targets(metric) {
            axis.add_target(target);
        }
    }
    axis
}

struct TradeOffs<'a> {
    part: &'a Part<'a>,
    results: Vec<&'a Measurement>,
    min_f1: f64,
}

impl TradeOffs<'_> {
    fn point(&self, result: &Measurement, cost: Cost, metric: &Metric) -> Option<Point> {
        let (at, at_interval) = match cost {
            Cost::Memory => (result.memory()?, None),
            Cost::Speed => (result.figure(THROUGHPUT)?, result.interval(THROUGHPUT)),
        };
        let mut point = Point { at, at_interval, ..point(self.part, result, metric)? };
        point.remarks.extend(result.case.params.iter().filter(|(key, _)| self.part.is_size(key)).map(show_setting));
        let is_inaccurate = !result.case.is_exact && result.figure(F1).is_none_or(|f1| f1 < self.min_f1);
        if has_front(metric) && is_inaccurate {
            point.remarks.push(format!("F1 under {}", self.min_f1));
            point.is_hollow = true;
        }
        Some(point)
    }

    fn chart(&self, title: &str, caption: &str, cost: Cost, metric: &Metric, looks: &mut Looks) -> Option<Chart> {
        let part = self.part;
        let has_front = has_front(metric);
        let signs =
            [cost == Cost::Speed, metric.better == Some(Better::Higher)].map(|is_up| if is_up { 1.0 } else { -1.0 });
        let shape = if cost == Cost::Memory { Shape::Points } else { Shape::Marks };
        let panel = |(title, results): (String, Vec<&Measurement>)| {
            let points =
                results.into_iter().filter_map(|result| Some((&result.case, shape, self.point(result, cost, metric)?)));
            let mut series = by_contender(part, points, looks);
            if has_front {
                mark_front(series.iter_mut().flat_map(|each| &mut each.points).collect(), signs);
            }
            Panel { title, series }
        };
        let panels = part.groups(&self.results, |key| !part.is_size(key)).into_iter().map(panel).collect_vec();
        let across = match cost {
            Cost::Memory => memory_axis(part, &self.results),
            Cost::Speed => part.metrics.get(THROUGHPUT).map(|speed| Axis::of(speed, part.file.targets(speed)))?,
        };
        let front =
            format!("The front has the points with an F1 of {} or more that nothing beats in both.", self.min_f1);
        let caption =
            [caption, if has_front { &front } else { "" }, &key(panels.iter().flat_map(|panel| &panel.series))]
                .iter()
                .filter(|text| !text.is_empty())
                .join(" ");
        Some(Chart {
            title: title.into(),
            caption,
            across: Some(across),
            value: Axis::of(metric, part.file.targets(metric)),
            panels,
        })
    }
}

pub fn all(part: &Part<'_>, looks: &mut Looks) -> Vec<Chart> {
    let results =
        part.results.iter().copied().filter(|result| result.load.is_none() && !result.case.is_limit()).collect_vec();
    let has_approximations = results.iter().any(|result| !result.case.is_exact && result.figure(F1).is_some());
    if !has_approximations || results.len() < 2 {
        return Vec::new();
    }
    let Some(f1) = part.metrics.get(F1) else { return Vec::new() };
    let Some(speed) = part.metrics.get(THROUGHPUT) else { return Vec::new() };
    let has_sizes = part.sweep.settings.iter().any(|setting| part.is_size(&setting.key));
    let all = TradeOffs { part, results, min_f1: part.file.min_f1().unwrap_or(DEFAULT_MIN_F1) };
    let declared = |metric: &Metric, looks: &mut Looks| {
        let [title, caption] = metric.chart.as_ref()?;
        all.chart(title, caption, Cost::Memory, metric, looks)
    };
    if part.is_large() {
        return Vec::from_iter(declared(f1, looks));
    }
    let mut charts = vec![
        declared(f1, looks),
        all.chart("Speed against memory", "Up and to the left is better.", Cost::Memory, speed, looks),
        all.chart("Accuracy against speed", "Up and to the right is better.", Cost::Speed, f1, looks),
    ];
    if has_sizes {
        let others = part.metrics.declared.iter().filter(|metric| metric.key != F1);
        charts.extend(others.map(|metric| declared(metric, looks)));
    }
    charts.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_front_is_what_nothing_beats_in_both_figures() {
        let mut points =
            [(1.0, 0.5), (2.0, 0.4), (2.0, 0.9), (2.0, 0.9), (3.0, 0.9), (4.0, 1.0), (0.5, 1.0)].map(Point::from);
        points[6].is_hollow = true;
        mark_front(points.iter_mut().collect(), [-1.0, 1.0]);
        assert_eq!(points.iter().positions(|point| point.is_on_front).collect_vec(), [0, 2, 3, 5]);
    }
}
