//! Fills a report from result files, and puts its parts in order.

use itertools::Itertools;

use super::changes::Changes;
use super::checks::Checks;
use super::contents::{Contents, Section};
use super::draw::Looks;
use super::files::{HISTORY, Report};
use super::finding::{self, Finding, Weight};
use super::names::brief;
use super::part::Part;
use super::table::Table;
use super::{charts, columns, explanations, findings, gate, history, notes, title};
use crate::harness::Results;
use crate::harness::history::{MIN_STEP, find, of_results};

/// The steps that `history` finds in these files, in sentences and as a table. Files of two branches have none.
fn steps(report: &Report) -> (Vec<Finding>, Option<Table>) {
    let history = (report.files.len() >= HISTORY).then(|| of_results(report.files.clone()).ok()).flatten();
    let Some(history) = history else { return (Vec::new(), None) };
    let found = find(&history, MIN_STEP);
    (history::steps(&history, &found), history::page_table(&history, &found))
}

/// One file of a report.
struct Source<'a> {
    /// It is empty if there is no other.
    name: String,
    file: &'a Results,
    parts: Vec<&'a Part<'a>>,
    /// Its findings and charts would be out of date if later files had all of its cases.
    is_current: bool,
    /// The changes between the files are then the answer, and not what each of them measured.
    is_compared: bool,
}

impl Source<'_> {
    fn named(&self, text: String) -> String {
        if self.name.is_empty() { text } else { format!("{}: {text}", self.name) }
    }
}

impl Contents {
    pub fn of(report: &Report) -> Self {
        let parts = report.parts();
        let mut looks = Looks::default();
        let changes = Changes::between(&parts);
        let (steps, table_of_steps) = steps(report);
        let mut contents = Self {
            title: report.title(),
            subject: report.files.iter().flat_map(|(_, file)| title::subject(file)).unique().collect(),
            findings: changes.findings(steps),
            caveats: changes.warnings(),
            sources: report.sources(),
            ..Self::default()
        };
        if let [(_, file)] = &report.files[..] {
            contents.summary = file.gate.as_ref().map(|outcome| Checks { outcome, metrics: &file.metrics }.summary());
        }
        let verdicts = table_of_steps.into_iter().chain(changes.table()).collect_vec();
        if !verdicts.is_empty() {
            let charts = charts::of_changes(&changes, &mut looks);
            contents.sections.push(Section { title: "What changed".into(), verdicts, charts, ..Section::default() });
        }
        for (name, file) in &report.files {
            let source = Source {
                name: if report.files.len() > 1 { brief(name) } else { String::new() },
                file,
                parts: parts.iter().map(|(_, part)| part).filter(|part| std::ptr::eq(part.file, file)).collect(),
                is_current: !changes.supersede(file),
                is_compared: changes.has_common_cases(),
            };
            contents.add_sentences(&source);
            contents.add_sections(&source, &mut looks);
        }
        contents.findings = finding::ranked(contents.findings);
        contents
    }

    fn add_sentences(&mut self, source: &Source<'_>) {
        let Source { file, parts, .. } = source;
        let named = |text| source.named(text);
        let mut notes = Vec::new();
        // A gate judges one step. A later gate that passes does not undo what this one has found.
        let still_holds =
            |finding: &Finding| source.is_current || (file.gate.is_some() && finding.weight.needs_attention());
        for Finding { weight, text } in findings::of_file(file, parts).into_iter().filter(still_holds) {
            if source.is_compared && weight > Weight::Undecided {
                notes.push(text);
            } else {
                self.findings.push(weight.of(named(text)));
            }
        }
        let (facts, mut caveats) = notes::notices(file);
        caveats.extend(notes::caveats(parts));
        // These are among the findings only if the file has any of its own.
        if !source.is_current || file.gate.is_some() {
            caveats.extend(notes::failures(parts));
        }
        self.caveats.extend(caveats.into_iter().map(named));
        notes.extend(file.gate.iter().flat_map(gate::notes).chain(facts).chain(notes::details(parts)));
        self.notes.extend(notes.into_iter().map(named));
    }

    fn add_sections(&mut self, source: &Source<'_>, looks: &mut Looks) {
        let Source { name, file, parts, is_current, .. } = source;
        if let Some(outcome) = &file.gate {
            if outcome.error.is_some() {
                return;
            }
            let checks = Checks { outcome, metrics: &file.metrics };
            let charts = if *is_current { charts::of_gate(checks, parts, looks) } else { Vec::new() };
            let verdicts = [checks.table()].into_iter().chain(explanations::tables(file)).collect();
            let tables = parts.iter().flat_map(|part| columns::tables(part)).collect();
            self.sections.push(Section { title: name.clone(), verdicts, charts, tables });
            return;
        }
        for part in parts {
            let title = if parts.len() > 1 { source.named(format!("In {}s", part.metrics.item)) } else { name.clone() };
            let mut section = Section { title, tables: columns::tables(part), ..Section::default() };
            if *is_current {
                section.charts = charts::of_part(part, looks);
                self.notes.extend(charts::left_out(part).map(|text| source.named(text)));
            }
            self.sections.push(section);
        }
    }
}
