//! Which charts a set of results can fill, and with what.

use indexmap::IndexMap;

use super::plot::{Axis, Points, Scale};
use super::{HISTORY, Report};
use crate::harness::{Interval, Measurement};
use crate::latency::Latencies;

pub struct Chart {
    pub title: &'static str,
    pub caption: &'static str,
    pub axes: [Axis; 2],
    pub series: IndexMap<String, Points>,
}

const LATENCY: Axis = ("milliseconds", Scale::Log);
const PERCENTILE: Axis = ("percentile", Scale::Nines);
const SECONDS: Axis = ("seconds, warm-up included", Scale::Linear);
const MEMORY: Axis = ("memory", Scale::LogBytes);
const FILES: Axis = ("result file, oldest first", Scale::Whole);
const SPEED: Axis = ("tweets/s", Scale::Linear);

type Series = IndexMap<String, Points>;

/// A line for each contender.
fn each(results: &[&Measurement], points: impl Fn(&Measurement) -> Option<Points>) -> Series {
    results.iter().filter_map(|result| Some((result.entrant.label(), points(result)?))).collect()
}

/// A line through the contenders that differ only in `settings`.
fn lines(results: &[&Measurement], settings: &[&str], point: impl Fn(&Measurement) -> Option<(f64, f64)>) -> Series {
    let mut series = Series::new();
    for (result, point) in results.iter().filter_map(|result| Some((result, point(result)?))) {
        series.entry(result.entrant.label_without(settings)).or_default().push(point);
    }
    series
}

/// The same for one setting, but only if it was swept.
fn across(results: &[&Measurement], setting: &str, point: impl Fn(&Measurement) -> Option<(f64, f64)>) -> Series {
    let mut series = lines(results, &[setting], point);
    series.values_mut().for_each(|points| points.sort_by(|a, b| a.0.total_cmp(&b.0)));
    if series.values().any(|points| points.len() > 1) { series } else { Series::new() }
}

/// As far into the tail as there are values for, and at most to the 99.99th.
fn by_percentile(latencies: &Latencies) -> Option<Points> {
    let farthest = (latencies.0.len() as f64).log10().ceil().clamp(1.0, 4.0);
    let point = |nines: f64| Some((nines, latencies.milliseconds_at(100.0 - 100.0 / 10f64.powf(nines))?));
    (1..=40).map(|step| point(farthest * f64::from(step) / 40.0)).collect()
}

/// From the trial with the largest backlog, so that a stall is never left out.
fn over_time(result: &Measurement, figure: fn(&Interval) -> f64) -> Option<Points> {
    let timelines = result.samples.iter().filter_map(|sample| Some(&sample.load.as_ref()?.timeline));
    let worst = timelines.max_by_key(|timeline| timeline.iter().map(|interval| interval.backlog).max())?;
    Some(worst.iter().map(|interval| (interval.start_seconds + interval.seconds, figure(interval))).collect())
}

fn rates_over_time(results: &[&Measurement]) -> Series {
    let mut series = each(results, |result| over_time(result, |interval| interval.achieved as f64 / interval.seconds));
    let offered = each(results, |result| over_time(result, |interval| interval.offered as f64 / interval.seconds));
    if let Some((_, first)) = offered.first().filter(|(_, first)| offered.values().all(|points| points == *first)) {
        series.shift_insert(0, "offered".to_owned(), first.clone());
    }
    series
}

/// A line for each contender through the files, which are in time order.
fn history(report: &Report, figure: fn(&Measurement) -> Option<f64>) -> Series {
    let mut series = Series::new();
    for (number, (_, file)) in (1..).zip(&report.files).filter(|_| report.files.len() >= HISTORY) {
        let shown = file.results.iter().filter(|result| !result.entrant.is_base() && !result.entrant.is_limit());
        for (result, value) in shown.filter_map(|result| Some((result, figure(result)?))) {
            series.entry(result.entrant.label_without(&["file", "side"])).or_default().push((f64::from(number), value));
        }
    }
    series.retain(|_, points| points.len() > 1);
    series
}

pub fn all(report: &Report) -> Vec<Chart> {
    let results = &report.results();
    let chart = |title, caption, axes, series| Chart { title, caption, axes, series };
    let by_size = |point: fn(&Measurement) -> Option<(f64, f64)>| match report.is_comparison() {
        true => lines(results, &["memory", "epsilon"], point),
        false => across(results, "memory", point),
    };
    let mut charts = vec![
        chart(
            "History of speed",
            "The files are listed in this order at the end of the page. The machine's own drift shows here too.",
            [FILES, SPEED],
            history(report, |result| result.tweets_per_second),
        ),
        chart(
            "History of memory",
            "The counters' own state.",
            [FILES, MEMORY],
            history(report, |result| Some(result.memory_bytes? as f64)),
        ),
        chart(
            "F1 against memory",
            "Over (tick, word) pairs. Up and to the left is better.",
            [MEMORY, ("F1", Scale::Linear)],
            by_size(|result| Some((result.memory_bytes? as f64, result.f1?))),
        ),
        chart(
            "Error against memory",
            "The mean relative error of truly hot words' counts. An error of 0 is not drawn.",
            [MEMORY, ("percent", Scale::Log)],
            by_size(|result| Some((result.memory_bytes? as f64, 100.0 * result.relative_error?))),
        ),
        chart(
            "Accuracy against speed",
            "Each line joins one algorithm's sizes. Up and to the right is better.",
            [SPEED, ("F1", Scale::Linear)],
            by_size(|result| Some((result.tweets_per_second?, result.f1?))),
        ),
        chart(
            "Latency by percentile",
            "Under a load, from when a tweet was due until its words were taken in. Otherwise, for each batch.",
            [PERCENTILE, LATENCY],
            each(results, |result| by_percentile(&result.latency_histogram).filter(|_| !report.is_comparison())),
        ),
        chart(
            "Alert latency by percentile",
            "From the end of a tick until its rows were written.",
            [PERCENTILE, LATENCY],
            each(results, |result| by_percentile(&result.load.as_ref()?.alert_latency_histogram)),
        ),
        chart(
            "Latency against offered rate",
            "The 99th percentile. It turns steeply upwards at the limit.",
            [("offered tweets/s", Scale::Linear), LATENCY],
            across(results, "load", |result| Some((result.load.as_ref()?.offered_per_second, result.latency_p99_ms?))),
        ),
        chart(
            "Backlog over time",
            "Tweets that were due and not yet processed, in each contender's worst trial.",
            [SECONDS, ("tweets", Scale::Log)],
            each(results, |result| over_time(result, |interval| interval.backlog.max(1) as f64)),
        ),
        chart("Achieved rate over time", "In the same trials.", [SECONDS, SPEED], rates_over_time(results)),
        chart(
            "Memory over time",
            "The counters' own state, in the same trials.",
            [SECONDS, ("", Scale::Bytes)],
            each(results, |result| over_time(result, |interval| interval.memory_bytes as f64)),
        ),
        chart(
            "Output over time",
            "In each contender's first trial. A flat stretch is a recovery, or the wait for a checkpoint.",
            [("seconds", Scale::Linear), ("rows written", Scale::Linear)],
            each(results, |result| Some(result.samples.first()?.progress.iter().map(|&point| point.into()).collect())),
        ),
        chart(
            "Scaling with threads",
            "A straight line from the origin would be perfect.",
            [("threads", Scale::Whole), SPEED],
            across(results, "threads", |result| {
                Some((result.entrant.threads? as f64, result.tweets_per_second.filter(|_| result.load.is_none())?))
            }),
        ),
    ];
    for Chart { axes: [x, y], series, .. } in &mut charts {
        series.values_mut().for_each(|points| points.retain(|point| x.1.shows(point.0) && y.1.shows(point.1)));
        series.retain(|_, points| !points.is_empty());
    }
    charts.retain(|chart| !chart.series.is_empty());
    charts
}
