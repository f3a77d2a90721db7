//! What a report holds and in which order, whatever its format.

use super::changes::Changes;
use super::checks::{Checks, Summary};
use super::draw::{Chart, Looks};
use super::files::{FileFacts, Report};
use super::names::brief;
use super::part::Part;
use super::table::Table;
use super::{charts, columns, explanations, findings, notes};

#[derive(Default)]
pub struct Section {
    /// A report on one thing needs none.
    pub title: String,
    /// Tables that give the answer itself, and so come before the charts.
    pub verdicts: Vec<Table>,
    pub charts: Vec<Chart>,
    pub tables: Vec<Table>,
}

#[derive(Default)]
pub struct Contents {
    pub title: String,
    /// The answer, with what matters most first.
    pub findings: Vec<String>,
    /// What may keep a reader from trusting that answer.
    pub caveats: Vec<String>,
    pub sections: Vec<Section>,
    pub notes: Vec<String>,
    pub sources: Vec<FileFacts>,
    /// A report on one gate also has a short form of its checks.
    pub summary: Option<Summary>,
}

impl Contents {
    pub fn of(report: &Report) -> Self {
        let parts = report.parts();
        let mut looks = Looks::default();
        let changes = Changes::between(&parts);
        let mut contents = Self {
            title: report.title(),
            findings: changes.sentences(),
            caveats: changes.warnings(),
            sources: report.sources(),
            ..Self::default()
        };
        if let [(_, file)] = &report.files[..] {
            contents.summary = file.gate.as_ref().map(|outcome| Checks { outcome, metrics: &file.metrics }.summary());
        }
        let verdicts = Vec::from_iter(changes.table());
        let section = Section {
            title: "What changed".into(),
            verdicts,
            charts: charts::of_changes(&changes, &mut looks),
            ..Section::default()
        };
        if !section.verdicts.is_empty() {
            contents.sections.push(section);
        }

        for (name, file) in &report.files {
            let name = if report.files.len() > 1 { brief(name) } else { String::new() };
            let named = |text: String| if name.is_empty() { text } else { format!("{name}: {text}") };
            let own: Vec<&Part<'_>> =
                parts.iter().map(|(_, part)| part).filter(|part| std::ptr::eq(part.file, file)).collect();
            // The findings and charts of a file would be out of date if later files have all of its cases.
            let is_current = !changes.supersede(file);
            if is_current {
                contents.findings.extend(findings::opening(file, &own).into_iter().map(named));
            }
            contents.caveats.extend(notes::notices(file).into_iter().chain(notes::caveats(&own)).map(named));
            contents.notes.extend(notes::details(&own).into_iter().map(named));
            if let Some(outcome) = &file.gate {
                if outcome.error.is_some() {
                    continue;
                }
                let charts =
                    if is_current { charts::of_gate(outcome, &file.metrics, &own, &mut looks) } else { Vec::new() };
                let mut verdicts = vec![Checks { outcome, metrics: &file.metrics }.table()];
                verdicts.extend(explanations::tables(file));
                let tables = own.iter().flat_map(|part| columns::tables(part)).collect();
                contents.sections.push(Section { title: name.clone(), verdicts, charts, tables });
                continue;
            }
            for part in &own {
                let title = if own.len() > 1 { named(format!("In {}s", part.metrics.item)) } else { name.clone() };
                let charts = if is_current { charts::of_part(part, &mut looks) } else { Vec::new() };
                if is_current {
                    contents.notes.extend(charts::left_out(part).map(named));
                }
                contents.sections.push(Section { title, charts, tables: columns::tables(part), ..Section::default() });
            }
        }
        contents
    }
}
