//! Results for a terminal.

use comfy_table::{CellAlignment, presets};

use super::table::{self, Table};
use super::{findings, ruling};
use crate::alert::for_terminal;
use crate::harness::{Experiment, Results};

fn draw(table: &Table) -> String {
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(presets::NOTHING).set_header(&table.headings);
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
    let tables = results
        .gate
        .as_ref()
        .map_or_else(|| table::all(&all, results.experiment == Experiment::Compare), |gate| vec![ruling::table(gate)])
        .into_iter()
        .chain(with_phases.then(|| table::phases(&all)));
    let titled = |(place, table): (usize, Table)| match place {
        0 => draw(&table),
        _ => format!("{}\n{}", table.title, draw(&table)),
    };
    let mut parts: Vec<_> = tables.enumerate().map(titled).collect();
    parts.extend([
        lines(if results.gate.is_some() { Vec::new() } else { table::notes(&all) }),
        lines(findings::conclusions(results)),
    ]);
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}
