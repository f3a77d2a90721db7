//! Lays out a panel that has a row for each figure. A name stands above its mark, so that a long one takes no room from it.

use super::canvas::{BASELINE, Canvas, GRID, RULE, Track};
use super::chart::Panel;
use super::ruler::Ruler;
use super::text::{width, wrapped};

const MARK_HEIGHT: f64 = 14.0;

pub fn draw(canvas: &mut Canvas, panel: &Panel, values: &Ruler<'_>) {
    let x = Track { ruler: values, from: 5.0, to: canvas.width - 12.0 };
    let axis = values.axis;
    canvas.rule_labels(x);
    for (series, point) in panel.series.iter().flat_map(|series| series.points.iter().map(move |point| (series, point)))
    {
        let figure = axis.show(point.value);
        canvas.height += 3.0;
        for (number, line) in wrapped(&series.name, canvas.width - width(&figure) - 10.0, 2).iter().enumerate() {
            let y = canvas.next_line();
            canvas.text([0.0, y], line);
            if number == 0 {
                canvas.text_ending_at([canvas.width, y], &figure);
            }
        }
        let top = canvas.height;
        let y = canvas.height + MARK_HEIGHT / 2.0;
        canvas.height += MARK_HEIGHT;
        let ticks = values.ticks.iter().map(|(tick, _)| (*tick, if *tick == 0.0 { BASELINE } else { GRID }));
        let rules = axis.rules.iter().map(|(value, _)| *value).chain(point.limit);
        for (value, style) in ticks.chain(rules.map(|value| (value, RULE))) {
            canvas.line(&[[x.at(value), top], [x.at(value), top + MARK_HEIGHT]], style);
        }
        if !values.suits_bars() {
            canvas.line(&[[x.from, y], [x.to, y]], GRID);
        }
        canvas.in_colour(series.look, |canvas| {
            let here = [x.at(point.value), y];
            if values.suits_bars() {
                canvas.bar([x.from, y], here[0] - x.from, point.is_hollow || series.look.is_reference);
            }
            canvas.interval(x, point.interval, |along, aside| [along, y + aside]);
            canvas.marker(here, series.look, point.is_hollow);
            canvas.hover(
                here,
                &series.name,
                &format!("{}: {}", axis.label, axis.show_with(point.value, point.interval)),
                point,
            );
        });
    }
    canvas.height += 3.0;
    canvas.tick_labels(x);
}
