//! Results for a terminal.

use comfy_table::{CellAlignment, presets};

use super::table::{self, Table};
use crate::alert::for_terminal;
use crate::harness::Results;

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
    let notes: String = table::notes(&all).iter().map(|note| format!("{}\n", for_terminal(note))).collect();
    let phases = if with_phases { draw(&table::phases(&all)) } else { String::new() };
    [draw(&table::overview(&all)), phases, notes]
        .iter()
        .filter(|part| !part.is_empty())
        .cloned()
        .collect::<Vec<_>>()
        .join("\n")
}
