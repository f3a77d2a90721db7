//! Results for a terminal.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, presets};
use itertools::Itertools;

use super::checks::{self, Checks};
use super::part::Part;
use super::table::Table;
use super::{columns, explanations, findings, notes};
use crate::harness::Results;
use crate::support::escape::for_terminal;

fn draw_whole(table: &Table, width: Option<u16>) -> String {
    let cells = |cells: &Vec<String>| cells.iter().map(|cell| for_terminal(cell).into_owned()).collect_vec();
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(presets::NOTHING).set_header(cells(&table.headings)).add_rows(table.rows.iter().map(cells));
    if let Some(width) = width {
        drawn.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
    }
    for (place, column) in drawn.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if place >= table.text_columns {
            // Only names may wrap, because a figure on two lines reads as two figures.
            column.set_constraint(ColumnConstraint::ContentWidth).set_cell_alignment(CellAlignment::Right);
        }
    }
    drawn.trim_fmt() + "\n"
}

/// The columns that do not fit in `width` follow in further tables.
pub(super) fn draw(table: &Table, width: Option<u16>) -> String {
    let (parts, common) = table.split(width.map_or(usize::MAX, usize::from), |heading| heading.chars().count());
    let common = common.map(|sentence| format!("{}\n", for_terminal(&sentence))).unwrap_or_default();
    parts.iter().map(|part| draw_whole(part, width)).join("\n") + &common
}

/// What `--explain` found, with no more of the results.
pub fn render_explanations(results: &Results, width: Option<u16>) -> String {
    let titled = |table: Table| format!("{}\n{}\n", for_terminal(&table.title), draw(&table, width));
    let lines = explanations::sentences(results).into_iter().map(|line| format!("{}\n", for_terminal(&line)));
    explanations::tables(results).into_iter().map(titled).chain(lines).collect()
}

/// Without a `width`, each row of a table is one line.
pub fn render(results: &Results, with_phases: bool, width: Option<u16>) -> String {
    let parts = Part::all_of(results);
    let lines = |lines: Vec<String>| lines.iter().map(|line| format!("{}\n", for_terminal(line))).collect::<String>();
    let (mut tables, left_out) = match &results.gate {
        Some(outcome) => {
            let (table, left_out) = Checks { outcome, metrics: &results.metrics }.for_terminal();
            (Vec::from_iter((!table.rows.is_empty()).then_some(table)), left_out)
        }
        None => (parts.iter().flat_map(columns::tables).collect(), None),
    };
    tables.extend(explanations::tables(results));
    if with_phases {
        tables.push(columns::phases(&results.results.iter().collect_vec(), &results.metrics));
    }
    let titled = |table: &Table| {
        let is_main =
            if results.gate.is_some() { table.title == checks::TITLE } else { table.title == tables[0].title };
        if is_main { draw(table, width) } else { format!("{}\n{}", for_terminal(&table.title), draw(table, width)) }
    };
    let mut blocks = tables.iter().map(titled).collect_vec();
    if results.gate.is_none() {
        let parts = parts.iter().collect_vec();
        let all = [notes::failures, notes::over_budget, notes::caveats, notes::details];
        blocks.push(lines(all.iter().flat_map(|notes_on| notes_on(&parts)).collect()));
    }
    blocks.push(lines(left_out.into_iter().chain(findings::conclusions(results)).collect()));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}
