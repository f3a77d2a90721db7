//! Makes a history of result files. Each file gives one sample of each figure, because the trials of one run vary less
//! than runs do.

use itertools::Itertools;
use serde_json::Value;

use super::ancestry::sort_by_ancestry;
use super::series::{History, Series, Setup};
use crate::harness::git::short;
use crate::harness::{Better, Case, Measurement, Metric, Results, Status, Unit, stored_key};
use crate::settings::show_value;
use crate::support::error::Result;

/// These settings add cases or judge their figures, and change none.
const HARMLESS: [&str; 7] = ["param", "higher_is_better", "only", "budget", "slo", "timeout", "only_commands"];

fn measured(file: &Results) -> impl Iterator<Item = &Measurement> {
    let is_wanted = |result: &&Measurement| !result.case.is_base() && !result.case.is_limit();
    file.results.iter().filter(is_wanted).filter(|_| file.capacity.is_empty())
}

fn label(result: &Measurement) -> String {
    result.case.label_without(&["side"])
}

/// What decides a case's figures and is not in its label: the arguments of a command that has a name, and the load.
fn unlabelled(file: &Results, case: &Case) -> Vec<(&'static str, Option<Value>)> {
    let name = case.template.as_ref().or(case.name.as_ref()).unwrap_or(&case.algo);
    let mut commands = file.workload.get("command").and_then(Value::as_array).into_iter().flatten();
    let command = commands.find(|command| command["name"] == name.as_str());
    let load = file.workload.get("load").filter(|load| !load.is_array() && file.capacity.is_empty());
    vec![("command", command.map(|command| command["args"].clone())), ("load", load.cloned())]
}

/// Where a figure comes from.
struct FigureSource<'a> {
    file: &'a Results,
    case: &'a Case,
    base_unit: Option<&'a str>,
}

impl FigureSource<'_> {
    /// Such as `input = b.txt`. It is empty if the figures can be compared.
    fn differences(&self, later: &Self) -> String {
        let changed = later.file.changed_settings(self.file).into_iter().filter(|key| !HARMLESS.contains(key));
        let mut settings = changed.map(|key| (key, later.file.workload.get(key).cloned())).collect_vec();
        let earlier = unlabelled(self.file, self.case);
        settings.extend(unlabelled(later.file, later.case).into_iter().filter(|setting| !earlier.contains(setting)));
        if later.base_unit != self.base_unit {
            settings.push(("unit", later.base_unit.map(Value::from)));
        }
        let described = |(key, value): (&str, Option<Value>)| match value {
            Some(value) => format!("{key} = {}", show_value(&value)),
            None => format!("no {key}"),
        };
        settings.into_iter().map(described).sorted().join(", ")
    }
}

#[derive(Default)]
struct Builder<'a> {
    history: History,
    /// That of each series' first figure, with which the later ones are compared.
    firsts: Vec<FigureSource<'a>>,
}

impl<'a> Builder<'a> {
    fn add(
        &mut self,
        commit: usize,
        name: String,
        source: FigureSource<'a>,
        figure: f64,
        new: impl FnOnce() -> Series,
    ) {
        let entry = self.history.series.entry(name);
        let machine = source.file.kind_of_machine();
        let workload = match self.firsts.get(entry.index()) {
            Some(first) => first.differences(&source),
            None => {
                self.firsts.push(source);
                String::new()
            }
        };
        let setup = self.history.setups.insert_full(Setup { machine, workload }).0;
        entry.or_insert_with(new).add(setup, commit, figure);
    }

    fn add_file(&mut self, file_name: &str, file: &'a Results, has_one_contender: bool) {
        // Where no commit is known, the file's name stands for it.
        let commit_name = file.measured_commit().unwrap_or(file_name);
        let commit = self.history.place_commit(commit_name);
        let is_followed = |metric: &&Metric| metric.tracked.is_some() || metric.gated.is_some();
        for result in measured(file) {
            if matches!(result.status, Status::Wrong | Status::Crashed) {
                let contender = label(result);
                let commit = short(commit_name);
                self.history
                    .gaps
                    .push(format!("{contender} has no figures at {commit}: its status is {}.", result.status));
            }
            for metric in file.metrics.declared.iter().filter(is_followed) {
                let Some(figure) = result.figure(&metric.key) else { continue };
                let key = stored_key(&metric.key, &result.case.items(&file.metrics));
                let name = if has_one_contender { key } else { format!("{}: {key}", label(result)) };
                let source = FigureSource { file, case: &result.case, base_unit: metric.base_unit.as_deref() };
                let heading = &metric.heading;
                let title = if has_one_contender { heading.clone() } else { format!("{}: {heading}", label(result)) };
                self.add(commit, name, source, figure, || series_of(metric, title));
            }
        }
        for found in &file.capacity {
            let name = format!("{}: capacity", found.case.label());
            let Some(rate) = found.holds_per_second else {
                self.history.gaps.push(format!("{name} has no figure at {}: no rate held.", short(commit_name)));
                continue;
            };
            let source = FigureSource { file, case: &found.case, base_unit: None };
            self.add(commit, name, source, rate as f64, || Series::new(Unit::Count, Some(Better::Higher), 0.0));
        }
    }
}

fn series_of(metric: &Metric, title: String) -> Series {
    let mut series = Series::new(metric.unit, metric.better, metric.resolution.unwrap_or(0.0));
    series.title = Some(title);
    match &metric.base_unit {
        Some(base) => series.in_base_unit(base),
        None => series,
    }
}

/// The files are put in the order of their commits, or, if none records that, in the order of their making.
pub fn of_results(mut files: Vec<(String, Results)>) -> Result<History> {
    let mut left_out = Vec::new();
    if files.iter().any(|(_, file)| file.measured.is_some()) {
        left_out.extend(files.extract_if(.., |(_, file)| file.measured.is_none()).map(|(name, _)| name));
    }
    sort_by_ancestry(&mut files)?;
    let mut builder = Builder::default();
    let modified = files.iter().filter(|(_, file)| file.measured.as_ref().is_some_and(|revision| revision.modified));
    builder.history.note_modified(&modified.map(|(name, _)| name.as_str()).collect_vec());
    for name in &left_out {
        builder.history.leave_out(name);
    }
    let has_one_contender = files.iter().flat_map(|(_, file)| measured(file)).map(label).all_equal();
    for (name, file) in &files {
        builder.add_file(name, file, has_one_contender);
    }
    Ok(builder.history)
}
