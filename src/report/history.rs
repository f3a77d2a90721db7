//! The changes that were found in a history: for a terminal, as TSV, and as a page.

use itertools::Itertools;

use super::charts::Chart;
use super::export::html;
use super::figure::show;
use super::plot::Scale;
use super::table::Table;
use super::terminal::draw;
use crate::harness::Better;
use crate::harness::git::short;
use crate::harness::history::{Change, Findings, History};
use crate::support::error::Result;
use crate::support::escape::{for_terminal, tsv_cell};
use crate::support::units::signed_percent;

fn name<'a>(history: &'a History, change: &Change) -> &'a str {
    history.series.get_index(change.series).map_or("", |(name, _)| name)
}

fn conclusion(history: &History, Findings { changes, .. }: &Findings) -> String {
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let among =
        format!("in {} over {}", counted(history.series.len(), "metric"), counted(history.commits.len(), "commit"));
    if changes.is_empty() {
        format!("No change shows {among}.")
    } else {
        format!("{} {among}.", counted(changes.len(), "change"))
    }
}

fn table(history: &History, findings: &Findings) -> Option<Table> {
    let row = |change: &Change| {
        let (series, mut commit) = (&history.series[change.series], short(&history.commits[change.commit]).to_owned());
        if change.last_old + 1 < change.commit {
            commit += &format!(", or any since {}", short(&history.commits[change.last_old]));
        }
        let way = series.better.map_or("", |better| match (change.size() > 0.0) == (better == Better::Higher) {
            true => ", better",
            false => ", worse",
        });
        let [before, after] = [change.before, change.after].map(|figure| show(figure, series.unit));
        vec![commit, name(history, change).to_owned(), before, after, signed_percent(change.size()) + way]
    };
    let headings = ["commit", "metric", "before", "after", "change"].map(str::to_owned).into();
    let rows = findings.changes.iter().map(row).collect_vec();
    (!rows.is_empty()).then(|| Table { title: "Changes".to_owned(), headings, text_columns: 2, rows })
}

pub fn text(history: &History, findings: &Findings) -> String {
    let sentences = findings.notes.iter().cloned().chain([conclusion(history, findings)]);
    let sentences = sentences.map(|sentence| format!("{}\n", for_terminal(&sentence))).join("");
    table(history, findings).iter().map(draw).chain([sentences]).join("\n")
}

pub fn tsv(history: &History, findings: &Findings) -> String {
    let row = |change: &Change| {
        let cell = |text| for_terminal(&tsv_cell(text)).into_owned();
        format!("{}\t{}\t{:.4}\n", cell(&history.commits[change.commit]), cell(name(history, change)), change.size())
    };
    findings.changes.iter().map(row).collect()
}

/// The series that changed come first.
pub fn page(history: &History, findings: &Findings) -> Result<String> {
    let ends =
        [history.commits.first(), history.commits.last()].map(|commit| commit.map_or("", |commit| short(commit)));
    let mut charts = Vec::new();
    for (index, (name, series)) in history.series.iter().enumerate() {
        let scale = Scale::of(series.unit);
        let line = |(machine, points): (usize, Vec<(usize, f64)>)| {
            let label = Some(history.machines[machine].as_str()).filter(|label| !label.is_empty()).unwrap_or(name);
            let shown = points.into_iter().filter(|(_, figure)| scale.shows(*figure));
            (label.to_owned(), shown.map(|(commit, figure)| (commit as f64 + 1.0, figure)).collect_vec())
        };
        let mark = |change: &Change| {
            let label = format!("{:.10} {}", history.commits[change.commit], signed_percent(change.size()));
            (change.commit as f64 + 1.0, label)
        };
        charts.push(Chart {
            title: name.clone(),
            caption: format!("Each commit's median, from {} to {}. A red line marks a change.", ends[0], ends[1]),
            axes: [("commit, oldest first".to_owned(), Scale::Whole), (String::new(), scale)],
            series: series.by_machine().map(line).filter(|(_, points)| !points.is_empty()).collect(),
            marks: findings.changes.iter().filter(|change| change.series == index).map(mark).collect(),
        });
    }
    charts.retain(|chart| !chart.series.is_empty());
    charts.sort_by_key(|chart| chart.marks.is_empty());
    let (opening, tables) = (vec![conclusion(history, findings)], table(history, findings).into_iter().collect());
    html::page("History", opening, charts, tables, findings.notes.clone())
}
