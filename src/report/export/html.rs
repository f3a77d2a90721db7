//! The report as one page that needs nothing else. The template escapes all text.

use askama::Template;

use crate::harness::{Measurement, Metric};
use crate::report::charts::{self, Chart};
use crate::report::figure::show;
use crate::report::plot::{self, COLOURS};
use crate::report::table::Table;
use crate::report::{Report, Source, findings, notes};
use crate::support::error::{Error, Result};

#[derive(Default, Template)]
#[template(path = "page.html")]
struct Page {
    title: String,
    findings: Vec<String>,
    /// The title and the caption of the bars.
    about_bars: [String; 2],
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

fn bars(results: &[&Measurement], metric: &Metric) -> Vec<Bar> {
    let width = 1.15 * results.iter().filter_map(|result| result.figure(&metric.key)).fold(1e-15, f64::max);
    let length = |figure: f64| (1000.0 * figure / width).round().clamp(0.0, 1000.0) / 10.0;
    let bar = |result: &&Measurement| {
        let figure = result.figure(&metric.key)?;
        Some(Bar {
            label: result.case.label(),
            value: show(figure, metric.unit),
            length: length(figure),
            interval: result.interval(&metric.key).map(|[low, high]| (length(low), length(high) - length(low))),
            is_muted: result.case.is_limit() || result.fault().is_some(),
        })
    };
    results.iter().filter_map(bar).collect()
}

fn figure(Chart { title, caption, axes, mut series, marks }: Chart) -> Result<Figure> {
    let caption = match series.len() {
        lines if lines > COLOURS.len() => format!("{caption} The first {} of {lines} are drawn.", COLOURS.len()),
        _ => caption,
    };
    series.truncate(COLOURS.len());
    let (names, points): (Vec<_>, Vec<_>) = series.into_iter().unzip();
    let axes = axes.each_ref().map(|(label, scale)| (label.as_str(), *scale));
    let svg =
        plot::lines(axes, &points, &marks).map_err(|error| Error::invalid(format!("drawing {title:?}: {error}")))?;
    Ok(Figure {
        title,
        caption,
        svg,
        legend: COLOURS.iter().map(|colour| format!("#{colour:06x}")).zip(names).collect(),
    })
}

fn about_bars(report: &Report) -> [String; 2] {
    match report.metrics.main().filter(|_| report.metrics.times_whole_trials()) {
        Some(main) => [main.heading.clone(), "the trimmed mean of the runs, with its 95% interval.".to_owned()],
        None => {
            let grey = "Grey is a load that did not hold, or the limit that no contender can pass.";
            ["throughput".to_owned(), format!("{}s a second, with 95% intervals. {grey}", report.metrics.item)]
        }
    }
    .map(|text| text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect())
}

/// A page that is not made from result files.
pub fn page(
    title: &str,
    findings: Vec<String>,
    charts: Vec<Chart>,
    tables: Vec<Table>,
    notes: Vec<String>,
) -> Result<String> {
    let figures = charts.into_iter().map(figure).collect::<Result<_>>()?;
    Page { title: title.to_owned(), findings, figures, tables, notes, ..Page::default() }
        .render()
        .map_err(Error::invalid)
}

pub fn render(report: &Report) -> Result<String> {
    let results = report.results();
    let page = Page {
        title: report.title(),
        findings: findings::opening(report),
        about_bars: about_bars(report),
        bars: report.metrics.main().map(|main| bars(&results, main)).unwrap_or_default(),
        figures: charts::all(report).into_iter().map(figure).collect::<Result<_>>()?,
        tables: report.tables(),
        notes: notes::all(&results, &report.metrics),
        sources: report.sources(),
    };
    page.render().map_err(Error::invalid)
}
