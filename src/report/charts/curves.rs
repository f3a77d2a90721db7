//! The charts in which each case is a curve: over time, over its runs, or over percentiles.

use itertools::Itertools;

use super::series::by_contender;
use crate::harness::standard::{MEMORY, OFFERED, RESIDENT};
use crate::harness::{Interval, Measurement, Unit};
use crate::report::draw::{Axis, Chart, Look, Looks, Panel, Point, Scale, Series, Shape};
use crate::report::part::Part;
use crate::report::sweep::LOAD;
use crate::support::latency::Latencies;

/// Curves for more cases than these would make a page that nobody can read.
const MAX_CASES: usize = 120;
/// A longer curve is thinned to the highest of each few neighbouring points, so that a peak is never lost.
const MAX_POINTS: usize = 120;

type Curve = Vec<(f64, f64)>;

/// The curve goes as far into the tail as there are values for, and at most to the 99.99th percentile.
fn by_percentile(latencies: &Latencies) -> Option<Curve> {
    let farthest = (latencies.0.len() as f64).log10().ceil().clamp(1.0, 4.0) as u32;
    let point = |nines: f64| Some((nines, latencies.milliseconds_at(100.0 - 100.0 / 10f64.powf(nines))?));
    (1..=8 * farthest).map(|step| point(f64::from(step) / 8.0)).collect()
}

/// The points come from the trial with the largest backlog, so that a stall is never left out.
fn over_time(result: &Measurement, figure: impl Fn(&Interval) -> Option<f64>) -> Option<Curve> {
    let timelines = result.samples.iter().filter_map(|sample| Some(&sample.load.as_ref()?.timeline));
    let worst = timelines.max_by_key(|timeline| timeline.iter().map(|interval| interval.backlog).max())?;
    Some(
        worst
            .iter()
            .filter_map(|interval| Some((interval.start_seconds + interval.seconds, figure(interval)?)))
            .collect(),
    )
}

fn thinned(curve: Curve) -> Vec<Point> {
    let highest = |few: &[(f64, f64)]| few.iter().copied().max_by(|a, b| a.1.total_cmp(&b.1));
    curve.chunks(curve.len().div_ceil(MAX_POINTS).max(1)).filter_map(highest).map(Point::from).collect()
}

/// The results that share a panel. Of a search, only the two steps on either side of each limit are drawn.
fn panels<'a>(part: &Part<'a>) -> Vec<(String, Vec<&'a Measurement>)> {
    if part.file.capacity.is_empty() {
        return part.groups(&part.results, |_| true);
    }
    let mut panels = Vec::new();
    for (title, holds) in [("at the highest rate that held", true), ("at the lowest rate that did not hold", false)] {
        let steps = part.results.iter().copied().filter(|result| result.load.is_some() && result.holds() == holds);
        let distance = |result: &Measurement| result.figure(OFFERED).unwrap_or(0.0) * if holds { -1.0 } else { 1.0 };
        let nearest = steps
            .sorted_by(|a, b| distance(a).total_cmp(&distance(b)))
            .unique_by(|result| result.case.label_without(&[LOAD]));
        let groups = part.groups(&nearest.collect_vec(), |key| key != LOAD);
        panels.extend(
            groups.into_iter().map(|(name, results)| (format!("{name} {title}").trim_start().to_owned(), results)),
        );
    }
    panels
}

fn has_curves(part: &Part<'_>, result: &Measurement) -> bool {
    part.metrics.times_whole_trials()
        || result.load.is_some()
        || result.samples.iter().any(|sample| !sample.progress.is_empty())
}

/// Says so if there are too many cases for curves.
pub fn left_out(part: &Part<'_>) -> Option<String> {
    let count = part.results.iter().filter(|result| has_curves(part, result)).count();
    (count > MAX_CASES && part.file.capacity.is_empty()).then(|| {
        format!("Curves over time and over percentiles are drawn for up to {MAX_CASES} cases, and here are {count}.")
    })
}

struct Curves<'a> {
    part: &'a Part<'a>,
    panels: Vec<(String, Vec<&'a Measurement>)>,
    looks: &'a mut Looks,
    charts: Vec<Chart>,
}

impl Curves<'_> {
    fn add(
        &mut self,
        title: &str,
        caption: &str,
        across: &Axis,
        value: Axis,
        curve: impl Fn(&Measurement) -> Option<Curve>,
    ) {
        let panel = |(title, results): &(String, Vec<&Measurement>)| {
            let curves = results.iter().filter_map(|result| Some((&result.case, thinned(curve(result)?))));
            let points =
                curves.flat_map(|(case, points)| points.into_iter().map(move |point| (case, Shape::Curve, point)));
            Panel { title: title.clone(), series: by_contender(self.part, points, self.looks) }
        };
        let panels = self.panels.iter().map(panel).collect();
        self.charts.push(Chart {
            title: title.into(),
            caption: caption.into(),
            across: Some(across.clone()),
            value,
            panels,
        });
    }

    fn add_percentiles(&mut self, title: &str, caption: &str, of_alerts: bool) {
        let mut value = Axis::new("milliseconds", Unit::Milliseconds, Scale::Log);
        for (_, target) in self.part.file.latency_targets(of_alerts) {
            value.add_target(target);
        }
        self.add(title, caption, &Axis::new("percentile", Unit::Count, Scale::Nines), value, |result| {
            let load = result.load.as_ref()?;
            let histogram = if of_alerts { &load.alert_latency_histogram } else { &result.latency_histogram };
            by_percentile(&histogram.decode())
        });
    }

    /// Adds the offered rate to each panel of the last chart in which all cases were offered the same.
    fn add_offered(&mut self) {
        let offered =
            |result: &&Measurement| over_time(result, |interval| Some(interval.offered as f64 / interval.seconds));
        let Some(chart) = self.charts.last_mut() else { return };
        for (panel, (_, results)) in chart.panels.iter_mut().zip(&self.panels) {
            let is_shared = results.iter().filter_map(|result| Some(&result.load.as_ref()?.load)).all_equal();
            if is_shared && let Some(curve) = results.iter().find_map(offered) {
                panel.series.insert(
                    0,
                    Series { name: "offered".into(), look: Look::NEUTRAL, shape: Shape::Curve, points: thinned(curve) },
                );
            }
        }
    }

    fn add_timelines(&mut self) {
        let item = &self.part.metrics.item;
        let time = &Axis::new("seconds, warm-up included", Unit::Seconds, Scale::Linear);
        let axis = |label: &str, unit| Axis::new(label, unit, Scale::Fitting);
        for (title, label, of_alerts) in
            [("Latency over time", "p99 ms", false), ("Alert latency over time", "highest ms", true)]
        {
            let mut value = Axis::new(label, Unit::Milliseconds, Scale::Log);
            self.part.file.latency_targets(of_alerts).into_iter().for_each(|(_, target)| value.add_target(target));
            self.add(title, "In each contender's worst trial.", time, value, |result| {
                let latency =
                    |interval: &Interval| if of_alerts { interval.alert_latency_ms } else { interval.latency_p99_ms };
                over_time(result, |interval| latency(interval).filter(|milliseconds| *milliseconds > 0.0))
            });
        }
        let caption = format!("The {item}s that were due and not yet processed, in the same trials.");
        self.add("Backlog over time", &caption, time, axis(&format!("{item}s"), Unit::Count), |result| {
            over_time(result, |interval| Some(interval.backlog as f64))
        });
        let rate = Axis::new(&format!("{item}s/s"), Unit::Count, Scale::Linear);
        self.add("Achieved rate over time", "In the same trials.", time, rate, |result| {
            over_time(result, |interval| Some(interval.achieved as f64 / interval.seconds))
        });
        self.add_offered();
        let measured = |bytes: u64| (bytes > 0).then_some(bytes as f64);
        let about = "What each contender accounts for itself, in the same trials.";
        self.add("State memory over time", about, time, axis("state memory", Unit::Bytes), |result| {
            result.figure(MEMORY).and(over_time(result, |interval| measured(interval.memory_bytes)))
        });
        let about = "All of an outside system's processes, in the same trials.";
        self.add("Resident memory over time", about, time, axis("resident memory", Unit::Bytes), |result| {
            result.figure(RESIDENT).and(over_time(result, |interval| measured(interval.resident_bytes)))
        });
        self.add("CPU over time", about, time, Axis::new("cores", Unit::Count, Scale::Linear), |result| {
            result.figure(RESIDENT).and(over_time(result, |interval| Some(interval.cpu_seconds? / interval.seconds)))
        });
    }
}

pub fn all(part: &Part<'_>, looks: &mut Looks) -> Vec<Chart> {
    if left_out(part).is_some() {
        return Vec::new();
    }
    let mut curves = Curves { part, panels: panels(part), looks, charts: Vec::new() };
    if part.metrics.times_whole_trials()
        && let Some(main) = part.metrics.main()
    {
        let about = "Lines that rise and fall together show the machine's own noise, which ratios cancel.";
        let runs = Axis::new("run", Unit::Whole, Scale::Linear);
        curves.add("Run by run", about, &runs, Axis::of(main, Vec::new()), |result| {
            Some(
                (1..).map(f64::from).zip(result.samples.iter().filter_map(|sample| sample.figure(&main.key))).collect(),
            )
        });
    }
    let about = "In each contender's first trial. A flat stretch is a recovery, or the wait for a checkpoint.";
    let rows = Axis::new("rows written", Unit::Count, Scale::Linear);
    curves.add("Output over time", about, &Axis::new("seconds", Unit::Seconds, Scale::Linear), rows, |result| {
        Some(result.samples.first()?.progress.iter().map(|&at| at.into()).collect())
    });
    let caption = format!("From when each {} was due until it was taken in.", part.metrics.item);
    // A ramp's answer is where its curves bend, and its percentiles mix all rates.
    let has_ramp = part.results.iter().any(|result| result.load.as_ref().is_some_and(|load| load.ramp.is_some()));
    if has_ramp {
        curves.add_timelines();
    }
    curves.add_percentiles("Latency by percentile", &caption, false);
    curves.add_percentiles("Alert latency by percentile", "From when each row was due until it was written.", true);
    if !has_ramp {
        curves.add_timelines();
    }
    curves.charts
}
