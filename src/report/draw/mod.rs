//! Draws charts as SVG. Each panel is a picture that can stand alone, with its own axes and legend.

mod canvas;
mod chart;
mod look;
mod plot;
mod rows;
mod ruler;
mod text;

pub use chart::{Axis, Chart, Panel, Point, Scale, Series, Shape};
pub use look::{COLOURS, Look, Looks};
use ruler::Ruler;

/// How wide a picture is laid out, in pixels. Its text has the same size at each width.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// For a phone, and for a column on paper.
    Narrow = 400,
    /// For a column of a wide screen.
    Wide = 600,
    /// For two such columns.
    Double = 1200,
}

/// A picture for each of a chart's panels. They share their scales, so that they can be compared.
/// A picture that stands `alone` has the chart's title, which a page would otherwise give.
pub fn pictures(chart: &Chart, layout: Layout, alone: bool) -> Vec<String> {
    let chart = &chart.abbreviated();
    let series = || chart.panels.iter().flat_map(|panel| &panel.series);
    let points = || series().flat_map(|each| &each.points);
    let limits = points().filter_map(|point| Some((point.limit?, None)));
    let values = Ruler::new(&chart.value, points().map(|point| (point.value, point.interval)).chain(limits));
    let across = chart.across.as_ref().map(|axis| {
        let points = series().filter(|each| each.shape != Shape::Level).flat_map(|each| &each.points);
        Ruler::new(axis, points.map(|point| (point.at, point.at_interval)))
    });
    let picture = |panel: &Panel| {
        let mut canvas = canvas::Canvas::new(&chart.name_of(panel), f64::from(layout as u16));
        if alone {
            canvas.paragraph(&chart.title, true);
        }
        canvas.paragraph(&panel.title, !alone);
        match &across {
            Some(across) => plot::draw(&mut canvas, panel, across, &values),
            None => rows::draw(&mut canvas, panel, &values),
        }
        canvas.finish(alone)
    };
    chart.panels.iter().map(picture).collect()
}
