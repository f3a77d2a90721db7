//! The charts of change: between a gate's sides, between two files, and through many.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::series::look;
use crate::harness::git::short;
use crate::harness::standard::MEMORY;
use crate::harness::{Check, Metric, Unit, Verdict};
use crate::report::change_row::ChangeRow;
use crate::report::changes::Changes;
use crate::report::checks::{Checks, metric_name};
use crate::report::draw::{Axis, Chart, Look, Looks, Panel, Point, Scale, Series, Shape};
use crate::report::figure::name_of;
use crate::report::files::HISTORY;
use crate::report::part::Part;
use crate::report::sweep::SIDE;
use crate::report::version::Version;

fn row(name: String, look: Look, value: f64, interval: Option<[f64; 2]>, finding: &str) -> Series {
    let point = Point { value, interval, remarks: vec![finding.to_owned()], ..Point::default() };
    Series { name, look, shape: Shape::Points, points: vec![point] }
}

fn panels(rows: impl Iterator<Item = (String, Series)>) -> Vec<Panel> {
    let mut panels = IndexMap::<String, Vec<Series>>::new();
    for (title, series) in rows {
        panels.entry(title).or_default().push(series);
    }
    panels.into_iter().map(|(title, series)| Panel { title, series }).collect()
}

pub fn of_gate(checks: Checks<'_>, parts: &[&Part<'_>], looks: &mut Looks) -> Vec<Chart> {
    let Checks { outcome, metrics } = checks;
    let mut look_of = IndexMap::new();
    for (part, result) in parts.iter().flat_map(|part| part.results.iter().map(move |result| (part, result))) {
        look_of.insert(
            result.case.label_without(&[SIDE]),
            Look { is_reference: false, ..look(part, &result.case, looks) },
        );
    }
    let of_check = |check: &Check| {
        let look = look_of.get(&check.contender).copied().unwrap_or_else(|| looks.of(&check.contender));
        let name = match check.verdict {
            verdict if verdict != Verdict::Pass && outcome.min_effect.is_some() => {
                format!("{}: {verdict}", metric_name(check, metrics))
            }
            _ => metric_name(check, metrics).to_owned(),
        };
        let mut series = row(name, look, check.change?, check.change_interval, &check.verdict.to_string());
        series.points[0].limit = checks.limit(check);
        Some((check.contender.clone(), series))
    };
    let value = Axis::new("change from base to head", Unit::Count, Scale::Change);
    let caption = "A check fails if its whole whisker lies beyond the dotted line, which is --min-effect. \
                   A mark with no whisker was measured once, and its line is --tolerance."
        .to_owned();
    let panels = panels(outcome.checks.iter().filter_map(of_check));
    Chart { title: "Size of each change".into(), caption, across: None, value, panels }.tidied().into_iter().collect()
}

/// Commits if they tell the files apart, or else dates, or else the times too, or else the files' names.
fn names_in_time(versions: &[&Version<'_>]) -> (&'static str, Vec<String>) {
    type Naming = (&'static str, fn(&Version<'_>) -> Option<String>);
    let namings: [Naming; 3] = [
        ("commit", |version| Some(format!("{:.7}", short(version.part.file.measured_commit()?)))),
        ("date", |version| Some(version.part.file.created.get(..10)?.to_owned())),
        ("date and time, UTC", |version| Some(version.part.file.created.get(5..16)?.replace('T', " "))),
    ];
    let telling = |(label, name): Naming| {
        let names: Vec<_> = versions.iter().map(|version| name(version)).collect::<Option<_>>()?;
        names.iter().all_unique().then_some((label, names))
    };
    namings
        .into_iter()
        .find_map(telling)
        .unwrap_or_else(|| ("file", versions.iter().map(|version| version.file_name.to_owned()).collect()))
}

/// A chart for each main metric and for memory, with a line for each case through its files.
fn histories(changes: &Changes<'_>, looks: &mut Looks) -> Vec<Chart> {
    let file_of = |version: &Version<'_>| std::ptr::from_ref(version.part.file);
    // The report's files lie in one list, so their addresses are in its order.
    let files = changes
        .histories()
        .flatten()
        .unique_by(|version| file_of(version))
        .sorted_by_key(|version| file_of(version))
        .collect_vec();
    if changes.histories().all(|versions| versions.len() < HISTORY) {
        return Vec::new();
    }
    let places: IndexSet<_> = files.iter().map(|version| file_of(version)).collect();
    let (label, names) = names_in_time(&files);
    let across =
        Axis { steps: (0..).map(f64::from).zip(names).collect(), ..Axis::new(label, Unit::Count, Scale::Linear) };
    let mut lines = IndexMap::<String, (Metric, Vec<(String, Series)>)>::new();
    for versions in changes.histories() {
        let Some(last @ Version { part, .. }) = versions.last() else { continue };
        let panel = part.sweep.groups(&[last], |version| version.case(), |_| true).remove(0).0;
        let name = part.sweep.contender(last.case());
        let look = look(part, last.case(), looks);
        for (_, metric) in
            last.metrics().into_iter().enumerate().filter(|(place, metric)| *place == 0 || metric.key == MEMORY)
        {
            let point = |version: &Version<'_>| {
                let (value, interval) = version.figure(&metric)?;
                let at = places.get_index_of(&file_of(version))? as f64;
                Some(Point { at, value, interval, remarks: vec![version.file_name.to_owned()], ..Point::default() })
            };
            let series = Series {
                name: name.clone(),
                look,
                shape: Shape::Points,
                points: versions.iter().filter_map(point).collect(),
            };
            lines.entry(metric.heading.clone()).or_insert((metric, Vec::new())).1.push((panel.clone(), series));
        }
    }
    let chart = |(metric, lines): (Metric, Vec<_>)| Chart {
        title: format!("History of {}", name_of(&metric)),
        caption: "Oldest first. The machine's own drift shows here too.".into(),
        across: Some(across.clone()),
        value: Axis::of(&metric, Vec::new()),
        panels: panels(lines.into_iter()),
    };
    lines.into_values().map(chart).collect()
}

pub fn of_changes(changes: &Changes<'_>, looks: &mut Looks) -> Vec<Chart> {
    let is_drawn = |row: &&ChangeRow<'_>| row.is_main || row.direction().weight().is_bad();
    let rows = changes.rows.iter().filter(is_drawn).filter_map(|each| {
        let look = look(each.after.part, each.after.case(), looks);
        let name = each.after.label() + &changes.since(each);
        let series = row(name, look, each.change.size()?, each.change.interval, each.direction().name());
        Some((each.metric.heading.clone(), series))
    });
    let chart = Chart {
        title: "Size of each change".into(),
        caption: "Whiskers are 95% intervals. One that crosses 0 shows no change.".into(),
        across: None,
        value: Axis::new("change from before to after", Unit::Count, Scale::Change),
        panels: panels(rows),
    };
    histories(changes, looks).into_iter().chain([chart]).filter_map(Chart::tidied).collect()
}
