//! The report as one page that needs nothing else. The template escapes all text.

use askama::Template;

use crate::harness::Measurement;
use crate::harness::standard::THROUGHPUT;
use crate::report::charts::{self, Chart};
use crate::report::plot::{self, COLOURS};
use crate::report::table::Table;
use crate::report::{Report, Source, findings, notes};
use crate::support::error::{Error, Result};
use crate::support::units::rounded_count;

#[derive(Template)]
#[template(path = "page.html")]
struct Page {
    title: String,
    /// What the throughput counts.
    item: String,
    findings: Vec<String>,
    bars: Vec<Bar>,
    figures: Vec<Figure>,
    tables: Vec<Table>,
    notes: Vec<String>,
    sources: Vec<Source>,
}

/// Lengths are percentages of the chart's width.
struct Bar {
    label: String,
    value: String,
    length: f64,
    /// Where the interval starts, and its length.
    interval: Option<(f64, f64)>,
    is_muted: bool,
}

struct Figure {
    title: String,
    caption: String,
    svg: String,
    /// Each line's colour and name.
    legend: Vec<(String, String)>,
}

fn bars(results: &[&Measurement]) -> Vec<Bar> {
    let width = 1.15 * results.iter().filter_map(|result| result.figure(THROUGHPUT)).fold(1e-9, f64::max);
    let length = |rate: f64| (1000.0 * rate / width).round().clamp(0.0, 1000.0) / 10.0;
    let bar = |result: &&Measurement| {
        let rate = result.figure(THROUGHPUT)?;
        Some(Bar {
            label: result.case.label(),
            value: rounded_count(rate),
            length: length(rate),
            interval: result.interval(THROUGHPUT).map(|[low, high]| (length(low), length(high) - length(low))),
            is_muted: result.case.is_limit() || result.fault().is_some(),
        })
    };
    results.iter().filter_map(bar).collect()
}

fn figure(Chart { title, caption, axes, mut series }: Chart) -> Result<Figure> {
    let caption = match series.len() {
        lines if lines > COLOURS.len() => format!("{caption} The first {} of {lines} are drawn.", COLOURS.len()),
        _ => caption,
    };
    series.truncate(COLOURS.len());
    let (names, points): (Vec<_>, Vec<_>) = series.into_iter().unzip();
    let axes = axes.each_ref().map(|(label, scale)| (label.as_str(), *scale));
    let svg = plot::lines(axes, &points).map_err(|error| Error::invalid(format!("drawing {title:?}: {error}")))?;
    Ok(Figure {
        title,
        caption,
        svg,
        legend: COLOURS.iter().map(|colour| format!("#{colour:06x}")).zip(names).collect(),
    })
}

pub fn render(report: &Report) -> Result<String> {
    let results = report.results();
    let page = Page {
        title: report.title(),
        item: report.metrics.item.clone(),
        findings: findings::opening(report),
        bars: bars(&results),
        figures: charts::all(report).into_iter().map(figure).collect::<Result<_>>()?,
        tables: report.tables(),
        notes: notes::all(&results, &report.metrics),
        sources: report.sources(),
    };
    page.render().map_err(Error::invalid)
}
