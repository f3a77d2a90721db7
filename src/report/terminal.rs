//! Results for a terminal.

use comfy_table::{CellAlignment, presets};

use super::table::{self, Table};
use super::{findings, gate, notes, ratios};
use crate::harness::{Experiment, Results};
use crate::support::escape::for_terminal;

pub fn draw(table: &Table) -> String {
    let mut drawn = comfy_table::Table::new();
    drawn
        .load_style(presets::NOTHING)
        .set_header(table.headings.iter().map(|heading| for_terminal(heading).into_owned()));
    drawn.add_rows(
        table.rows.iter().map(|row| row.iter().map(|cell| for_terminal(cell).into_owned()).collect::<Vec<_>>()),
    );
    for (place, column) in drawn.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if place < table.text_columns { CellAlignment::Left } else { CellAlignment::Right });
    }
    drawn.trim_fmt() + "\n"
}

pub fn render(results: &Results, with_phases: bool) -> String {
    let all: Vec<_> = results.results.iter().collect();
    let lines = |lines: Vec<String>| lines.iter().map(|line| format!("{}\n", for_terminal(line))).collect::<String>();
    let mut tables = match &results.gate {
        Some(outcome) => vec![gate::table(outcome, &results.metrics)],
        None => table::all(&all, &results.metrics, results.experiment == Experiment::Compare),
    };
    tables.extend(Some(ratios::table(&all, &results.metrics)).filter(|table| !table.rows.is_empty()));
    if with_phases {
        tables.push(table::phases(&all, &results.metrics));
    }
    let titled = |(place, table): (usize, &Table)| match place {
        0 => draw(table),
        _ => format!("{}\n{}", for_terminal(&table.title), draw(table)),
    };
    let mut parts: Vec<_> = tables.iter().enumerate().map(titled).collect();
    if results.gate.is_none() {
        parts.push(lines(notes::all(&all, &results.metrics)));
    }
    parts.push(lines(findings::conclusions(results)));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}
