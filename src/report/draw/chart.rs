//! What a chart shows, apart from how it is laid out.

use std::collections::HashMap;

use itertools::Itertools;

use super::look::Look;
use crate::harness::{Metric, Target, Unit};
use crate::report::figure::show;
use crate::report::names::told_apart;
use crate::report::table::Table;
use crate::support::units::signed_percent;

/// A panel with more lines or rows than these is hard to read, so it is continued in another.
const MAX_LINES: usize = 14;
const MAX_ROWS: usize = 24;
/// A panel with more lines than these takes a whole row of a page.
const FEW_LINES: usize = 6;
/// How many characters a name has room for on two lines, and under a tick.
const MAX_NAME: usize = 72;
const MAX_STEP: usize = 12;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Scale {
    /// Linear from 0, or logarithmic if the values lie far apart.
    #[default]
    Fitting,
    Linear,
    Log,
    /// From 0 to 1, with the same room for each further 9.
    Score,
    /// 1 is the 90th percentile, 2 the 99th, and so on.
    Nines,
    /// Relative changes, on both sides of 0.
    Change,
}

#[derive(Clone, Default)]
pub struct Axis {
    pub label: String,
    pub scale: Scale,
    pub unit: Unit,
    /// The only values that it has, in order and with their names. Without these, it gets round ticks.
    pub steps: Vec<(f64, String)>,
    /// The values that get a line across the chart, with their names.
    pub rules: Vec<(f64, String)>,
}

impl Axis {
    pub fn new(label: &str, unit: Unit, scale: Scale) -> Self {
        Self { label: label.into(), scale, unit, ..Self::default() }
    }

    pub fn of(metric: &Metric, targets: Vec<Target>) -> Self {
        let scale = if metric.unit == Unit::Score { Scale::Score } else { Scale::Fitting };
        let mut axis = Self::new(&metric.heading, metric.unit, scale);
        targets.into_iter().for_each(|target| axis.add_target(target));
        axis
    }

    pub fn add_target(&mut self, Target { value, source }: Target) {
        self.rules.push((value, format!("{source}: {}", self.tick(value))));
    }

    pub fn show(&self, value: f64) -> String {
        if let Ok(step) = self.steps.binary_search_by(|(at, _)| at.total_cmp(&value)) {
            return self.steps[step].1.clone();
        }
        match self.scale {
            Scale::Change => signed_percent(value),
            Scale::Nines => format!("{:.3}%", 100.0 - 100.0 / 10f64.powf(value)),
            _ => show(value, self.unit),
        }
    }

    /// A round value, without the zeros that end its decimals.
    pub fn tick(&self, value: f64) -> String {
        if value == 0.0 && self.scale != Scale::Nines {
            return "0".to_owned();
        }
        let text = self.show(value);
        let (number, unit) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit() && !"+-.".contains(c)).unwrap_or(text.len()));
        if !number.contains('.') {
            return text;
        }
        format!("{}{unit}", number.trim_end_matches('0').trim_end_matches('.'))
    }

    fn show_interval(&self, interval: Option<[f64; 2]>) -> Option<String> {
        interval.filter(|[low, high]| low < high).map(|ends| ends.map(|end| self.show(end)).join(" to "))
    }

    pub fn show_with(&self, value: f64, interval: Option<[f64; 2]>) -> String {
        self.show_interval(interval).map_or(self.show(value), |ends| format!("{} ({ends})", self.show(value)))
    }

    /// A damaged file may hold any number.
    pub fn takes(&self, value: f64) -> bool {
        let least = if self.scale == Scale::Change { -1e18 } else { 0.0 };
        (least..1e18).contains(&value)
    }
}

#[derive(Clone, Default)]
pub struct Point {
    /// Its place on the axis across. A level and a row have none.
    pub at: f64,
    pub at_interval: Option<[f64; 2]>,
    pub value: f64,
    pub interval: Option<[f64; 2]>,
    /// In a row, the value beyond which it fails.
    pub limit: Option<f64>,
    pub remarks: Vec<String>,
    /// It fell short in some way, which its remarks give.
    pub is_hollow: bool,
    pub is_on_front: bool,
}

impl From<(f64, f64)> for Point {
    fn from((at, value): (f64, f64)) -> Self {
        Self { at, value, ..Self::default() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// A marker for each point, and a line through them.
    Points,
    /// Markers alone, for points that do not follow one another along the axis.
    Marks,
    /// A line through many points, of which only a few have markers.
    Curve,
    /// One value that does not depend on the axis across.
    Level,
}

#[derive(Clone)]
pub struct Series {
    pub name: String,
    pub look: Look,
    pub shape: Shape,
    pub points: Vec<Point>,
}

#[derive(Clone)]
pub struct Panel {
    pub title: String,
    pub series: Vec<Series>,
}

#[derive(Clone)]
pub struct Chart {
    pub title: String,
    pub caption: String,
    /// Without it, each series is one point on a row of its own.
    pub across: Option<Axis>,
    pub value: Axis,
    pub panels: Vec<Panel>,
}

fn abbreviate(names: Vec<&mut String>, most: usize) {
    let whole = names.iter().map(|name| String::clone(name)).unique().collect_vec();
    let short: HashMap<_, _> = whole.iter().zip(told_apart(&whole, most)).collect();
    for name in names {
        *name = short[&*name].clone();
    }
}

impl Chart {
    /// Puts the points in order and splits crowded panels. It is `None` if there is nothing to draw.
    pub fn tidied(mut self) -> Option<Self> {
        let most = if self.across.is_some() { MAX_LINES } else { MAX_ROWS };
        for Panel { title, mut series } in std::mem::take(&mut self.panels) {
            for Series { points, .. } in &mut series {
                points.retain(|point| {
                    self.value.takes(point.value) && self.across.iter().all(|axis| axis.takes(point.at))
                });
                points.sort_by(|a, b| a.at.total_cmp(&b.at));
            }
            series.retain(|each| !each.points.is_empty());
            let count = series.len();
            let mut all = series.into_iter();
            let parts = count.div_ceil(most);
            for part in 1..=parts {
                let titles = [title.clone(), if parts > 1 { format!("part {part} of {parts}") } else { String::new() }];
                let title = titles.iter().filter(|title| !title.is_empty()).join(", ");
                self.panels.push(Panel { title, series: all.by_ref().take(count.div_ceil(parts)).collect() });
            }
        }
        let mut series = self.panels.iter().flat_map(|panel| &panel.series);
        series.any(|each| each.shape != Shape::Level).then_some(self)
    }

    pub fn is_crowded(&self) -> bool {
        self.across.is_some() && self.panels.iter().any(|panel| panel.series.len() > FEW_LINES)
    }

    /// The same chart with names that fit, and that differ wherever the whole ones do.
    pub fn abbreviated(&self) -> Self {
        let mut chart = self.clone();
        let series = chart.panels.iter_mut().flat_map(|panel| &mut panel.series);
        abbreviate(series.map(|each| &mut each.name).collect(), MAX_NAME);
        abbreviate(chart.panels.iter_mut().map(|panel| &mut panel.title).collect(), MAX_NAME);
        let steps = chart.across.iter_mut().flat_map(|axis| &mut axis.steps);
        abbreviate(steps.map(|(_, name)| name).collect(), MAX_STEP);
        chart
    }

    pub fn name_of(&self, panel: &Panel) -> String {
        if panel.title.is_empty() { self.title.clone() } else { format!("{}: {}", self.title, panel.title) }
    }

    /// Every point's figures, for those who cannot hover over it.
    pub fn table(&self) -> Table {
        let mut rows = Vec::new();
        for (panel, series) in self.panels.iter().flat_map(|panel| panel.series.iter().map(move |each| (panel, each))) {
            for point in &series.points {
                let at = self.across.as_ref().map(|axis| match series.shape {
                    Shape::Level => "any".to_owned(),
                    _ => axis.show_with(point.at, point.at_interval),
                });
                let value = self.value.show_with(point.value, point.interval);
                rows.push(vec![
                    series.name.clone(),
                    panel.title.clone(),
                    point.remarks.join(", "),
                    at.unwrap_or_default(),
                    value,
                ]);
            }
        }
        let across = self.across.as_ref().map_or("", |axis| &axis.label);
        Table::new(&self.title, &["case", "panel", "remarks", across, &self.value.label], 3, rows)
            .without_empty_columns()
    }
}
