//! The changes that were found in a history: for a terminal, as TSV, and as a page.

use indexmap::IndexMap;
use itertools::Itertools;

use super::contents::{Contents, Section};
use super::draw::{Axis, Chart, Looks, Panel, Point, Scale, Series, Shape};
use super::figure::show;
use super::finding::{self, Finding, Weight};
use super::names::brief;
use super::table::Table;
use super::terminal::draw;
use crate::harness::git::short;
use crate::harness::history::{Change, Findings, History};
use crate::harness::{Better, Unit};
use crate::support::escape::{for_terminal, tsv_cell};
use crate::support::units::counted;

/// On a line with more points than these, markers would hide one another.
const MAX_MARKERS: usize = 40;
/// A sentence spells out this many of a commit's changes. The table has them all.
const MAX_CLAUSES: usize = 3;

fn name(history: &History, index: usize) -> &str {
    history.series.get_index(index).map_or("", |(name, _)| name)
}

/// What a page calls a series.
fn title(history: &History, index: usize) -> &str {
    history.series.get_index(index).map_or("", |(name, series)| series.title.as_ref().unwrap_or(name))
}

/// A series with no better direction is only measured.
fn weight(history: &History, change: &Change) -> Weight {
    match history.series[change.series].better {
        None => Weight::Measured,
        Some(better) if (change.size() > 0.0) == (better == Better::Higher) => Weight::Good,
        Some(_) => Weight::Worse,
    }
}

/// Such as `+10.0%, worse`.
fn judged(history: &History, change: &Change) -> String {
    let way = match weight(history, change) {
        Weight::Good => ", better",
        Weight::Worse => ", worse",
        _ => "",
    };
    change.described() + way
}

fn figures(history: &History, change: &Change) -> [String; 2] {
    let series = &history.series[change.series];
    let with_unit = |figure| format!("{} {}", show(figure, series.unit), series.suffix).trim_end().to_owned();
    [change.before, change.after].map(with_unit)
}

/// The commit that brought it, as far as that is known.
fn commit(history: &History, change: &Change) -> String {
    let first_seen = short(&history.commits[change.commit]);
    if change.last_old + 1 < change.commit {
        return format!("{first_seen}, or any since {}", short(&history.commits[change.last_old]));
    }
    first_seen.to_owned()
}

/// A sentence for each commit and each way in which figures changed there. The largest change comes first.
pub fn steps(history: &History, findings: &Findings) -> Vec<Finding> {
    let mut alike = IndexMap::<_, Vec<&Change>>::new();
    for change in findings.changes.iter().sorted_by(|a, b| b.size().abs().total_cmp(&a.size().abs())) {
        alike.entry((commit(history, change), weight(history, change))).or_default().push(change);
    }
    let clause = |change: &&Change| {
        let [before, after] = figures(history, change);
        let title = brief(title(history, change.series));
        format!("{title} went from {before} to {after} ({})", judged(history, change))
    };
    let finding = |((commit, weight), changes): ((String, Weight), Vec<&Change>)| {
        let (spelt, others) = changes.split_at(changes.len().min(MAX_CLAUSES));
        let more = if others.is_empty() { String::new() } else { format!("; and {} more", others.len()) };
        weight.of(format!("At {commit}, {}{more}.", spelt.iter().map(clause).join("; ")))
    };
    alike.into_iter().map(finding).collect()
}

/// It says "no change" only if every figure was judged.
fn conclusion(history: &History, Findings { changes, gaps, refusal, .. }: &Findings) -> String {
    let judged = history.series.values().filter(|series| series.is_judged()).count();
    let among = format!("in {} over {}", counted(judged, "metric"), counted(history.commits.len(), "commit"));
    match (changes.len(), gaps.len()) {
        (0, _) if refusal.is_some() => "Too few of these figures can be compared.".to_owned(),
        (0, 0) => format!("No change shows {among}."),
        (0, _) => format!("Not everything could be judged. The rest is steady, {among}."),
        (count, 0) => format!("{} {among}.", counted(count, "change")),
        (count, _) => format!("{} {among}. Not everything could be judged.", counted(count, "change")),
    }
}

fn table(history: &History, findings: &Findings, name_of: fn(&History, usize) -> &str) -> Option<Table> {
    let row = |change: &Change| {
        let [before, after] = figures(history, change);
        let name = name_of(history, change.series).to_owned();
        vec![commit(history, change), name, before, after, judged(history, change)]
    };
    let rows = findings.changes.iter().map(row).collect_vec();
    let failing = findings.changes.iter().positions(|change| weight(history, change).is_bad()).collect();
    let table = Table { failing, ..Table::new("Changes", &["commit", "metric", "before", "after", "change"], 2, rows) };
    (!table.rows.is_empty()).then_some(table)
}

pub fn text(history: &History, findings: &Findings, width: Option<u16>) -> String {
    let sentences = findings.notes.iter().chain(&findings.gaps).cloned().chain([conclusion(history, findings)]);
    let sentences = sentences.map(|sentence| format!("{}\n", for_terminal(&sentence))).join("");
    table(history, findings, name).iter().map(|table| draw(table, width)).chain([sentences]).join("\n")
}

pub fn tsv(history: &History, findings: &Findings) -> String {
    let row = |change: &Change| {
        let cell = |text| for_terminal(&tsv_cell(text)).into_owned();
        format!(
            "{}\t{}\t{:.4}\n",
            cell(&history.commits[change.commit]),
            cell(name(history, change.series)),
            change.size()
        )
    };
    findings.changes.iter().map(row).collect()
}

/// The series that changed come first.
fn charts(history: &History, findings: &Findings) -> Vec<Chart> {
    let steps = (0..).map(f64::from).zip(history.commits.iter().map(|commit| format!("{:.10}", short(commit))));
    let commits = Axis { steps: steps.collect(), ..Axis::new("commit, oldest first", Unit::Count, Scale::Linear) };
    let mut charts = Vec::new();
    let mut looks = Looks::default();
    for (index, series) in history.series.values().enumerate() {
        let line = |(setup, points): (usize, Vec<(usize, f64)>)| {
            let setup = history.setups[setup].name();
            Series {
                name: if setup.is_empty() { "median".to_owned() } else { setup.clone() },
                look: looks.of(&setup),
                shape: if points.len() > MAX_MARKERS { Shape::Curve } else { Shape::Points },
                points: points.into_iter().map(|(commit, figure)| Point::from((commit as f64, figure))).collect(),
            }
        };
        let rule = |change: &Change| {
            (change.commit as f64, format!("{:.10} {}", history.commits[change.commit], change.described()))
        };
        let rules = findings.changes.iter().filter(|change| change.series == index).map(rule).collect_vec();
        let caption = if !rules.is_empty() {
            "A dotted line marks a change."
        } else if findings.gaps.is_empty() {
            "No change shows."
        } else {
            ""
        };
        let unit = if series.suffix.is_empty() { String::new() } else { format!(", in {}", series.suffix) };
        let scale = if series.unit == Unit::Score { Scale::Score } else { Scale::Fitting };
        let chart = Chart {
            title: title(history, index).to_owned(),
            caption: caption.to_owned(),
            across: Some(Axis { rules, ..commits.clone() }),
            value: Axis::new(&format!("each commit's median{unit}"), series.unit, scale),
            panels: vec![Panel { title: String::new(), series: series.by_setup().map(line).collect() }],
        };
        charts.extend(chart.tidied());
    }
    charts.sort_by_key(|chart| chart.across.iter().all(|axis| axis.rules.is_empty()));
    charts
}

pub fn page_table(history: &History, findings: &Findings) -> Option<Table> {
    table(history, findings, title)
}

pub fn contents(history: &History, findings: &Findings) -> Contents {
    let verdicts = page_table(history, findings).into_iter().collect();
    let mut all = steps(history, findings);
    all.extend(findings.gaps.iter().map(|gap| Weight::Undecided.of(gap)));
    let conclusion = conclusion(history, findings);
    if !findings.changes.is_empty() {
        all.push(Weight::Measured.of(conclusion));
    } else if findings.gaps.is_empty() && findings.refusal.is_none() {
        all.push(Weight::Unchanged.of(conclusion));
    } else {
        all.insert(0, Weight::Undecided.of(conclusion));
    }
    Contents {
        title: "History".to_owned(),
        findings: finding::ranked(all),
        caveats: findings.notes.clone(),
        sections: vec![Section { verdicts, charts: charts(history, findings), ..Section::default() }],
        ..Contents::default()
    }
}
