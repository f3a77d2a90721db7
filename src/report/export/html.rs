//! The report as one page that needs nothing else. All text is escaped, by the template or by `Page::prose`.

use askama::Template;
use askama::filters::{Html, escape};
use itertools::Itertools;

use crate::report::contents::Contents;
use crate::report::draw::{COLOURS, Chart, Layout, pictures};
use crate::report::finding::{Finding, Weight};
use crate::report::names::shortened;
use crate::report::table::{NAME_WIDTH, Table};
use crate::support::error::{Error, Result};
use crate::support::escape::for_xml;

/// How many characters of a table fit across a printed page.
const PAGE_WIDTH: usize = 112;
/// Of the findings that need no attention, those after these are folded away, so that the charts stay in sight.
const MAX_OPEN: usize = 12;
/// A table with more characters across than these does not fit a phone, or a small tablet.
const PHONE_WIDTH: usize = 38;
const TABLET_WIDTH: usize = 68;
/// A longer word is no flag, and may have to be broken.
const MAX_FLAG: usize = 28;
/// A cell with more than this would fill the screen. The whole name is in the workload, at the end of the page.
const MAX_CELL: usize = 8 * NAME_WIDTH;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    contents: &'a Contents,
}

/// A heading may wrap at any space.
fn heading_width(heading: &str) -> usize {
    heading.split(' ').map(|word| word.chars().count()).max().unwrap_or(0)
}

/// The findings that show, those that are folded, and the line for what has not changed.
struct Opening<'a> {
    open: &'a [Finding],
    folded: &'a [Finding],
    last: &'a [Finding],
}

impl Page<'_> {
    /// Control characters would not show, or would turn a sentence around.
    fn text(&self, text: &str) -> String {
        for_xml(text)
    }

    /// Escaped HTML, in which no line ends at the hyphen of a flag.
    fn prose(&self, text: &str) -> String {
        let piece = |word: &str| {
            let Ok(escaped) = escape(word, Html);
            let is_flag = word.trim_start_matches(['(', '\'']).starts_with("--") && word.len() <= MAX_FLAG;
            if is_flag { format!("<span>{escaped}</span>") } else { escaped.to_string() }
        };
        for_xml(text).split(' ').map(piece).join(" ")
    }

    /// The same, for a text that may be very long.
    fn cell(&self, text: &str) -> String {
        self.prose(&shortened(text, MAX_CELL))
    }

    fn opening(&self) -> Opening<'_> {
        let all = &self.contents.findings;
        let (changed, last) = all.split_at(all.partition_point(|finding| finding.weight < Weight::Unchanged));
        let open = changed.partition_point(|finding| finding.weight.needs_attention()) + MAX_OPEN;
        // Folding one line saves nothing.
        let (open, folded) = changed.split_at(if changed.len() > open + 1 { open } else { changed.len() });
        Opening { open, folded, last }
    }

    /// The class that gives a finding its colour and its sign.
    fn tone(&self, finding: &Finding) -> &'static str {
        match finding.weight {
            Weight::Wrong | Weight::Worse => "bad",
            Weight::Undecided => "open",
            Weight::Good => "good",
            Weight::Measured | Weight::Unchanged => "plain",
        }
    }

    /// The class that says on which screens a table is shown as a list.
    fn fit(&self, table: &Table) -> &'static str {
        match table.width(heading_width) {
            ..=PHONE_WIDTH => "slim",
            width if width <= TABLET_WIDTH => "medium",
            _ => "broad",
        }
    }

    fn parts(&self, table: &Table) -> (Vec<Table>, Option<String>) {
        table.split(PAGE_WIDTH, heading_width)
    }

    /// Each panel for a narrow screen and for a wide one. The style sheet shows one of the two.
    fn pictures(&self, chart: &Chart) -> Vec<(String, String)> {
        let wide = if chart.is_crowded() { Layout::Double } else { Layout::Wide };
        pictures(chart, Layout::Narrow, false).into_iter().zip(pictures(chart, wide, false)).collect()
    }

    fn dark_colours(&self) -> String {
        COLOURS.iter().enumerate().map(|(place, [_, dark])| format!(".c{place} {{ color: {dark}; }} ")).collect()
    }
}

pub fn render(contents: &Contents) -> Result<String> {
    Page { contents }.render().map_err(Error::invalid)
}
