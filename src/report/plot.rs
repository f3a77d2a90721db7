//! Draws a line chart as SVG. The page has the legend, so the only outside texts here are the labels of axes and
//! of vertical lines, which plotters escapes.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::harness::Unit;
use crate::support::units::{rounded_count, rounded_size, rounded_time, three_digits};

/// Colour-blind readers can tell these apart too.
pub const COLOURS: [u32; 10] =
    [0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x332288, 0x882255, 0x999933, 0x555555];
/// Values are placed on a grid of whole numbers, so that one kind of coordinate serves every scale.
const GRID: f64 = 10_000.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    /// From 0.
    Linear,
    /// From 0, with marks only at whole numbers.
    Whole,
    /// From 0, in seconds.
    Time,
    Log,
    Bytes,
    LogBytes,
    /// 1 is the 90th percentile, 2 the 99th, and so on.
    Nines,
}

pub type Axis<'a> = (&'a str, Scale);
pub type Points = Vec<(f64, f64)>;

impl Scale {
    /// The scale from 0 that suits a unit.
    pub fn of(unit: Unit) -> Self {
        match unit {
            Unit::Time => Self::Time,
            Unit::Bytes => Self::Bytes,
            _ => Self::Linear,
        }
    }

    fn is_logarithmic(self) -> bool {
        matches!(self, Self::Log | Self::LogBytes)
    }

    pub fn shows(self, value: f64) -> bool {
        (if self.is_logarithmic() { 1e-9 } else { 0.0 }..1e18).contains(&value)
    }

    /// At least two marks, of which the first and the last are the ends of the axis.
    fn marks(self, least: f64, most: f64) -> Vec<f64> {
        let round = || (-10..20).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)));
        let powers = |base: f64| (-32..64).map(|power| base.powi(power)).collect::<Vec<_>>();
        let ladder: Vec<f64> = match self {
            Self::Log if most / least > 50.0 => powers(10.0),
            Self::LogBytes => powers(if most / least > 1000.0 { 16.0 } else { 4.0 }),
            Self::Bytes => powers(2.0),
            _ => round().collect(),
        };
        if self.is_logarithmic() {
            let first = ladder.partition_point(|mark| *mark <= least) - 1;
            return ladder[first..=ladder.partition_point(|mark| *mark < most).max(first + 1)].to_vec();
        }
        let most = if most > 0.0 { most } else { 1.0 };
        let is_fit = |step: &f64| step * 6.0 >= most && (matches!(self, Self::Linear | Self::Time) || *step >= 1.0);
        let step = ladder.into_iter().find(is_fit).unwrap_or(most);
        (0..=(most / step - 1e-9).ceil().max(1.0) as u32).map(|place| f64::from(place) * step).collect()
    }

    fn place(self, value: f64, marks: &[f64]) -> i32 {
        let [value, first, last] = [value, marks[0], marks[marks.len() - 1]]
            .map(|value| if self.is_logarithmic() { value.ln() } else { value });
        (GRID * (value - first) / (last - first)).round() as i32
    }

    fn label(self, mark: f64) -> String {
        let text = match self {
            Self::Nines => format!("{:.6}%", 100.0 - 100.0 / 10f64.powf(mark)),
            Self::Bytes | Self::LogBytes => rounded_size(mark as u64),
            Self::Time if mark > 0.0 => rounded_time(mark),
            _ if mark >= 1000.0 => rounded_count(mark),
            _ => three_digits(mark),
        };
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        format!("{}{unit}", number.parse::<f64>().unwrap_or(mark))
    }
}

/// Every point is one that its scales show, and there is at least one.
pub fn lines(
    [x, y]: [Axis<'_>; 2],
    series: &[Points],
    verticals: &[(f64, String)],
) -> Result<String, Box<dyn std::error::Error>> {
    let marks = |(_, scale): Axis<'_>, part: fn(&(f64, f64)) -> f64| {
        let values = || series.iter().flatten().map(part);
        scale.marks(values().fold(f64::MAX, f64::min), values().fold(0.0, f64::max))
    };
    let (x_marks, y_marks) = (marks(x, |point| point.0), marks(y, |point| point.1));
    let range = |scale: Scale, marks: &[f64]| {
        (0..GRID as i32).with_key_points(marks.iter().map(|&mark| scale.place(mark, marks)).collect())
    };
    let label = |scale: Scale, marks: &[f64], at: i32| {
        marks.iter().find(|&&mark| scale.place(mark, marks) == at).map_or(String::new(), |&mark| scale.label(mark))
    };
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (480, 300)).into_drawing_area();
    let mut chart = ChartBuilder::on(&area)
        .margin_top(12)
        .margin_right(32)
        .x_label_area_size(46)
        .y_label_area_size(76)
        .build_cartesian_2d(range(x.1, &x_marks), range(y.1, &y_marks))?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .axis_style(BLACK.mix(0.4))
        .label_style(("sans-serif", 16))
        .x_desc(x.0)
        .y_desc(y.0)
        .x_label_formatter(&|at| label(x.1, &x_marks, *at))
        .y_label_formatter(&|at| label(y.1, &y_marks, *at))
        .draw()?;
    for (row, (at, label)) in (0..4).cycle().zip(verticals) {
        // Labels take turns among four heights, and stand on the side that has room.
        let (at, height) = (x.1.place(*at, &x_marks), 900 * (row + 1));
        let side = if at > GRID as i32 * 2 / 3 { HPos::Right } else { HPos::Left };
        let style = TextStyle::from(("sans-serif", 15)).pos(Pos::new(side, VPos::Center));
        chart.draw_series([PathElement::new([(at, 0), (at, GRID as i32)], RGBColor(0xb0, 0x1e, 0x28))])?;
        chart.draw_series([Text::new(format!("\u{a0}{label}\u{a0}"), (at, height), style)])?;
    }
    for (points, colour) in series.iter().zip(COLOURS) {
        let [_, red, green, blue] = colour.to_be_bytes();
        let placed = points.iter().map(|point| (x.1.place(point.0, &x_marks), y.1.place(point.1, &y_marks)));
        let line = LineSeries::new(placed, RGBColor(red, green, blue).filled().stroke_width(2));
        chart.draw_series(line.point_size(if points.len() <= 16 { 3 } else { 0 }))?;
    }
    drop((chart, area));
    // Inside HTML it needs no namespace, and so the page names no address at all.
    Ok(svg.replace(r#" xmlns="http://www.w3.org/2000/svg""#, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale, least: f64, most: f64) -> String {
        scale.marks(least, most).into_iter().map(|mark| scale.label(mark)).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn marks_are_round_and_enclose_the_values() {
        assert_eq!(labels(Scale::Linear, 0.0, 2.6e6), "0|500k|1M|1.5M|2M|2.5M|3M");
        assert_eq!(labels(Scale::Log, 0.3, 40.0), "0.1|1|10|100");
        assert_eq!(labels(Scale::Log, 2.0, 2.0), "2|5");
        assert_eq!(labels(Scale::Whole, 1.0, 2.0), "0|1|2");
        assert_eq!(labels(Scale::LogBytes, 65_536.0, 1e6), "64 KiB|256 KiB|1 MiB");
        assert_eq!(labels(Scale::Nines, 0.0, 4.0), "0%|90%|99%|99.9%|99.99%");
    }
}
