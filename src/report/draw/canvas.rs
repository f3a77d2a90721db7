//! Writes the elements of one picture. All text passes through here, and is escaped.
//!
//! Everything is painted in `currentColor`. A picture sets its colours as attributes, so that it can stand alone, and a
//! page's dark theme overrides them by class.

use askama::filters::{Html, escape};
use itertools::Itertools;

use super::chart::Point;
use super::look::{COLOURS, Look};
use super::ruler::Ruler;
use super::text::{FONT_SIZE, LINE_HEIGHT, fitted, width, wrapped};
use crate::report::names::brief;
use crate::support::escape::for_xml;

/// Bold letters are this much wider.
const BOLD: f64 = 1.18;

pub const GRID: &str = r#"stroke-opacity=".14""#;
pub const BASELINE: &str = r#"stroke-opacity=".55""#;
pub const RULE: &str = r#"class="rule" stroke-width="1.4" stroke-dasharray="1.5 2.5""#;
pub const FRONT: &str = r#"class="front" stroke-width="7" stroke-opacity=".13" stroke-linejoin="round""#;

pub type Place = [f64; 2];

/// Where an axis lies in the picture.
#[derive(Clone, Copy)]
pub struct Track<'a> {
    pub ruler: &'a Ruler<'a>,
    pub from: f64,
    pub to: f64,
}

impl Track<'_> {
    pub fn at(&self, value: f64) -> f64 {
        self.from + (self.to - self.from) * self.ruler.place(value).clamp(0.0, 1.0)
    }

    fn reaches(&self, value: f64) -> bool {
        (-1e-9..=1.0 + 1e-9).contains(&self.ruler.place(value))
    }
}

pub struct Canvas {
    name: String,
    elements: String,
    pub width: f64,
    /// How far down it has been drawn on.
    pub height: f64,
}

fn escaped(text: &str) -> String {
    let Ok(text) = escape(for_xml(text), Html);
    text.to_string()
}

impl Canvas {
    pub fn new(name: &str, width: f64) -> Self {
        Self { name: brief(name), elements: String::new(), width, height: 2.0 }
    }

    /// Where a label starts that is centred on `x` as far as the picture's edges allow.
    fn centred(&self, x: f64, label: &str) -> f64 {
        (x - width(label) / 2.0).min(self.width - width(label)).max(0.0)
    }

    /// `y` is the middle of the line, and `style` holds attributes.
    fn styled_text(&mut self, [x, y]: Place, style: &str, text: &str) {
        let y = y + 0.35 * FONT_SIZE;
        let text = escaped(text);
        self.elements +=
            &format!(r#"<text x="{x:.1}" y="{y:.1}" stroke="none" fill="currentColor"{style}>{text}</text>"#);
    }

    pub fn text(&mut self, place: Place, text: &str) {
        self.styled_text(place, "", text);
    }

    pub fn text_ending_at(&mut self, place: Place, text: &str) {
        self.styled_text(place, r#" text-anchor="end""#, text);
    }

    fn text_around(&mut self, [x, y]: Place, text: &str) {
        self.styled_text([self.centred(x, text) + width(text) / 2.0, y], r#" text-anchor="middle""#, text);
    }

    /// Takes a line below all that is drawn, and gives its middle.
    pub fn next_line(&mut self) -> f64 {
        self.height += LINE_HEIGHT;
        self.height - LINE_HEIGHT / 2.0
    }

    pub fn paragraph(&mut self, text: &str, is_bold: bool) {
        for line in wrapped(text, if is_bold { self.width / BOLD } else { self.width }, 3) {
            let y = self.next_line();
            self.styled_text([0.0, y], if is_bold { r#" font-weight="bold""# } else { "" }, &line);
        }
    }

    pub fn line(&mut self, places: &[Place], style: &str) {
        if places.len() > 1 {
            let path = places.iter().map(|[x, y]| format!("{x:.1} {y:.1}")).join("L");
            self.elements += &format!(r#"<path d="M{path}" {style}/>"#);
        }
    }

    /// What `draw` adds gets the look's colour.
    pub fn in_colour(&mut self, look: Look, draw: impl FnOnce(&mut Self)) {
        self.elements +=
            &format!(r#"<g class="c{}" color="{}" stroke="currentColor">"#, look.colour, COLOURS[look.colour][0]);
        draw(self);
        self.elements += "</g>";
    }

    pub fn series_line(&mut self, places: &[Place], look: Look) {
        let dashed = r#"stroke-width="1.6" stroke-dasharray="6 4""#;
        self.line(places, if look.is_reference { dashed } else { r#"stroke-width="1.6" stroke-linejoin="round""# });
    }

    pub fn bar(&mut self, [x, y]: Place, length: f64, is_hollow: bool) {
        let top = y - 5.0;
        let opacity = if is_hollow { 0.12 } else { 0.4 };
        self.elements += &format!(
            r#"<rect x="{x:.1}" y="{top:.1}" width="{length:.1}" height="10" stroke="none" fill="currentColor" fill-opacity="{opacity}"/>"#
        );
    }

    pub fn marker(&mut self, [x, y]: Place, look: Look, is_hollow: bool) {
        let fill =
            if is_hollow || look.is_reference { r#"class="hollow" fill="white""# } else { r#"fill="currentColor""# };
        self.elements += &format!(r#"<path transform="translate({x:.1} {y:.1})" d="{}" {fill}/>"#, look.marker);
    }

    pub fn ring(&mut self, [x, y]: Place) {
        self.elements += &format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="7.5"/>"#);
    }

    /// An area around a point that shows its name and figures on hover.
    pub fn hover(&mut self, [x, y]: Place, name: &str, figures: &str, point: &Point) {
        let lines =
            [brief(name), figures.to_owned()].into_iter().chain(point.remarks.iter().map(|remark| brief(remark)));
        let text = lines.map(|line| escaped(&line)).join("\n");
        self.elements += &format!(
            r#"<circle class="point" cx="{x:.1}" cy="{y:.1}" r="6" stroke="none" pointer-events="all"><title>{text}</title></circle>"#
        );
    }

    /// An end that lies beyond the axis gets an arrowhead in place of a cap. `place` takes the coordinate along the
    /// track, and an offset to its side.
    pub fn interval(&mut self, track: Track<'_>, ends: Option<[f64; 2]>, place: impl Fn(f64, f64) -> Place) {
        let Some(ends) = ends.filter(|[low, high]| low < high) else { return };
        self.line(&ends.map(|end| place(track.at(end), 0.0)), r#"class="interval""#);
        for (end, inwards) in ends.into_iter().zip([5.0, -5.0]) {
            let at = track.at(end);
            let back = track.at(end) + inwards * (track.to - track.from).signum();
            if track.reaches(end) {
                self.line(&[place(at, -3.0), place(at, 3.0)], "");
            } else {
                self.line(&[place(back, -3.5), place(at, 0.0), place(back, 3.5)], r#"class="arrow""#);
            }
        }
    }

    /// Names a horizontal track's rules above it, on as many lines as keep them apart.
    pub fn rule_labels(&mut self, track: Track<'_>) {
        let mut lines = Vec::<(f64, f64)>::new();
        for (value, label) in track.ruler.axis.rules.iter().sorted_by(|a, b| a.0.total_cmp(&b.0)) {
            let x = track.at(*value);
            let label = fitted(label, self.width / 2.0);
            let start = self.centred(x, &label);
            let free = lines.iter().position(|(_, end)| *end + 6.0 < start).unwrap_or(lines.len());
            if free == lines.len() {
                lines.push((self.next_line(), 0.0));
            }
            lines[free].1 = start + width(&label);
            self.text_around([x, lines[free].0], &label);
        }
    }

    /// Writes a horizontal track's ticks and its label, and gives the places of those ticks that had room.
    pub fn tick_labels(&mut self, track: Track<'_>) -> Vec<f64> {
        let y = self.next_line();
        let mut end = f64::MIN;
        let mut places = Vec::new();
        let room = (self.width / track.ruler.ticks.len() as f64 - 10.0).max(100.0);
        for (value, label) in &track.ruler.ticks {
            let x = track.at(*value);
            let label = fitted(label, room);
            if self.centred(x, &label) > end + 2.0 {
                end = self.centred(x, &label) + width(&label);
                self.text_around([x, y], &label);
                places.push(x);
            }
        }
        let y = self.next_line();
        self.text_around([track.from.midpoint(track.to), y], &fitted(&track.ruler.label(), self.width));
        places
    }

    /// Inside HTML a picture needs no namespace, and so the page names no address at all.
    pub fn finish(self, alone: bool) -> String {
        let height = (self.height + 6.0).ceil();
        let name = escaped(&self.name);
        let own = if alone {
            format!(r#" xmlns="http://www.w3.org/2000/svg" width="{}" height="{height}""#, self.width + 8.0)
        } else {
            String::new()
        };
        format!(
            r##"<svg{own} viewBox="-4 0 {} {height}" role="img" aria-label="{name}" font-family="sans-serif" font-size="{FONT_SIZE}" color="#1c2430" stroke="currentColor" fill="none">{}</svg>"##,
            self.width + 8.0,
            self.elements
        )
    }
}
