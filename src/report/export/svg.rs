//! Each panel of each chart as a picture of its own.

use super::slug::slug;
use crate::report::contents::Contents;
use crate::report::draw::{Layout, pictures};

/// Each file's name and its text. The names are numbered, so they differ, and sort in the order of the page.
pub fn files(contents: &Contents) -> Vec<(String, String)> {
    let charts = contents.sections.iter().flat_map(|section| &section.charts);
    let named = charts.flat_map(|chart| {
        chart.panels.iter().map(|panel| chart.name_of(panel)).zip(pictures(chart, Layout::Wide, true))
    });
    let all: Vec<_> = named.collect();
    let digits = all.len().to_string().len().max(2);
    let file = |(number, (name, picture)): (usize, (String, String))| {
        (format!("{number:0digits$}-{}.svg", slug(&name.to_lowercase())), picture + "\n")
    };
    (1..).zip(all).map(file).collect()
}
