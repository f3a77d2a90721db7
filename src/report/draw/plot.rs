//! Lays out a panel that has two axes.

use itertools::Itertools;

use super::canvas::{BASELINE, Canvas, FRONT, GRID, Place, RULE, Track};
use super::chart::{Panel, Point, Series, Shape};
use super::ruler::Ruler;
use super::text::{LINE_HEIGHT, fitted, width, wrapped};

/// Names up to this share of the width stand at the ends of their lines. Longer ones go in a legend.
const NAME_SHARE: f64 = 0.26;
const KEY_WIDTH: f64 = 26.0;

/// Something that a reader needs the name of.
#[derive(Clone, Copy)]
enum LegendEntry<'a> {
    Series(&'a Series),
    Rule(f64, &'a str),
    Front,
}

impl LegendEntry<'_> {
    fn name(&self) -> &str {
        match self {
            Self::Series(series) => &series.name,
            Self::Rule(_, name) => name,
            Self::Front => "the front",
        }
    }

    /// The value at which it reaches the right edge, if it does and its name fits there.
    fn last_value(&self, across: &Ruler<'_>, room: f64) -> Option<f64> {
        let value = match self {
            Self::Series(Series { shape, points, .. }) => points
                .last()
                .filter(|last| *shape == Shape::Level || across.place(last.at) > 0.8)
                .map(|last| last.value),
            Self::Rule(value, _) => Some(*value),
            Self::Front => None,
        };
        value.filter(|_| width(self.name()) <= room)
    }

    fn draw_sample(&self, canvas: &mut Canvas, [x, y]: Place, half_length: f64) {
        let line = [[x - half_length, y], [x + half_length, y]];
        match self {
            Self::Series(series) => canvas.in_colour(series.look, |canvas| {
                if series.shape != Shape::Marks {
                    canvas.series_line(&line, series.look);
                }
                canvas.marker([x, y], series.look, false);
            }),
            Self::Rule(..) => canvas.line(&line, RULE),
            Self::Front => {
                canvas.line(&line, FRONT);
                canvas.ring([x, y]);
            }
        }
    }
}

/// Each name stands as near to its line's end as the others allow.
fn draw_names(canvas: &mut Canvas, ends: Vec<(LegendEntry<'_>, f64)>, x: f64, y: Track<'_>) {
    let mut names =
        ends.into_iter().map(|(key, value)| (key, y.at(value))).sorted_by(|a, b| a.1.total_cmp(&b.1)).collect_vec();
    let mut above = f64::MIN;
    let mut below = y.from + LINE_HEIGHT;
    for (_, height) in &mut names {
        *height = height.max(above + LINE_HEIGHT);
        above = *height;
    }
    for (key, height) in names.iter().rev() {
        below = height.min(below - LINE_HEIGHT);
        key.draw_sample(canvas, [x + 10.0, below], 5.0);
        canvas.text([x + 18.0, below], &fitted(key.name(), NAME_SHARE * canvas.width));
    }
}

fn draw_legend(canvas: &mut Canvas, keys: &[LegendEntry<'_>]) {
    let mut x = canvas.width;
    let mut y = 0.0;
    for key in keys {
        let lines = wrapped(key.name(), canvas.width - KEY_WIDTH, 2);
        let room = KEY_WIDTH + lines.iter().map(|line| width(line)).fold(0.0, f64::max);
        if x + room > canvas.width || lines.len() > 1 {
            canvas.height += 2.0;
            x = 0.0;
            y = canvas.next_line();
        }
        key.draw_sample(canvas, [x + 11.0, y], 10.0);
        for (number, line) in lines.iter().enumerate() {
            let y = if number == 0 { y } else { canvas.next_line() };
            canvas.text([x + KEY_WIDTH, y], line);
        }
        x = if lines.len() > 1 { canvas.width } else { x + room + 8.0 };
    }
}

/// `shift` moves it sideways, so that equal points of several series can all be seen.
fn draw_series(canvas: &mut Canvas, series: &Series, x: Track<'_>, y: Track<'_>, shift: f64) {
    let is_level = series.shape == Shape::Level;
    let place = |point: &Point| {
        [if is_level { x.from.midpoint(x.to) + 4.0 * shift } else { x.at(point.at) + shift }, y.at(point.value)]
    };
    let line = match series.points.first() {
        Some(level) if is_level => [x.from, x.to].map(|x| [x, y.at(level.value)]).into(),
        _ => series.points.iter().map(place).collect_vec(),
    };
    if series.shape != Shape::Marks {
        canvas.series_line(&line, series.look);
    }
    let marked_every = if series.shape == Shape::Curve { series.points.len().div_ceil(5) } else { 1 };
    for (from_end, point) in series.points.iter().rev().enumerate() {
        let here = place(point);
        canvas.interval(y, point.interval, |along, aside| [here[0] + aside, along]);
        canvas.interval(x, point.at_interval, |along, aside| [along, here[1] + aside]);
        if from_end % marked_every == 0 {
            canvas.marker(here, series.look, point.is_hollow);
        }
        let across = x.ruler.axis;
        let up = y.ruler.axis;
        let at = if is_level { "any".to_owned() } else { across.show_with(point.at, point.at_interval) };
        let figures = format!("{}: {at}; {}: {}", across.label, up.label, up.show_with(point.value, point.interval));
        canvas.hover(here, &series.name, &figures, point);
    }
}

pub fn draw(canvas: &mut Canvas, panel: &Panel, across: &Ruler<'_>, values: &Ruler<'_>) {
    let points = panel.series.iter().flat_map(|series| &series.points);
    let front = points.filter(|point| point.is_on_front).sorted_by(|a, b| a.at.total_cmp(&b.at)).collect_vec();
    let rules = values.axis.rules.iter().map(|(value, name)| LegendEntry::Rule(*value, name));
    let mut keys = panel.series.iter().map(LegendEntry::Series).chain(rules).collect_vec();
    if !front.is_empty() {
        keys.push(LegendEntry::Front);
    }
    let plot_height = 120.0 + canvas.width / 5.0;
    let name_room = NAME_SHARE * canvas.width;
    let ends: Option<Vec<_>> = keys.iter().map(|key| Some((*key, key.last_value(across, name_room)?))).collect();
    let ends = ends.filter(|ends| ends.len() as f64 * LINE_HEIGHT < plot_height);

    let left = values.ticks.iter().map(|(_, label)| width(label)).fold(0.0, f64::max) + 6.0;
    let right = canvas.width - ends.iter().flatten().map(|(key, _)| width(key.name()) + 18.0).fold(4.0, f64::max);
    let inset = if across.axis.steps.is_empty() { 0.0 } else { 16.0 };
    let x = Track { ruler: across, from: left + inset, to: right - inset };
    canvas.paragraph(&values.label(), false);
    canvas.rule_labels(x);
    let y = Track { ruler: values, from: canvas.height + 10.0 + plot_height, to: canvas.height + 10.0 };
    canvas.height = y.from + 7.0;

    let mut below = f64::MAX;
    for (value, label) in &values.ticks {
        let height = y.at(*value);
        if height < below - LINE_HEIGHT {
            canvas.line(&[[left, height], [right, height]], if height == y.from { BASELINE } else { GRID });
            canvas.text_ending_at([left - 6.0, height], label);
            below = height;
        }
    }
    for tick in canvas.tick_labels(x) {
        canvas.line(&[[tick, y.from + 3.0], [tick, y.to]], GRID);
    }
    for (value, _) in &values.axis.rules {
        canvas.line(&[[left, y.at(*value)], [right, y.at(*value)]], RULE);
    }
    for (value, _) in &across.axis.rules {
        canvas.line(&[[x.at(*value), y.from], [x.at(*value), y.to - 8.0]], RULE);
    }
    let front = front.iter().map(|point| [x.at(point.at), y.at(point.value)]).collect_vec();
    canvas.line(&front, FRONT);
    let count = panel.series.len() as f64;
    let gap = (inset / panel.series.len() as f64).min(3.0);
    for (number, series) in panel.series.iter().enumerate() {
        let shift = if series.shape == Shape::Curve { 0.0 } else { gap * (number as f64 - (count - 1.0) / 2.0) };
        canvas.in_colour(series.look, |canvas| draw_series(canvas, series, x, y, shift));
    }
    front.into_iter().for_each(|place| canvas.ring(place));
    match ends {
        Some(ends) => draw_names(canvas, ends, right, y),
        None => draw_legend(canvas, &keys),
    }
}
