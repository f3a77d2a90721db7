//! The report as GitHub-flavoured Markdown.

use itertools::Itertools;

use crate::report::table::Table;
use crate::report::{Report, findings, notes};
use crate::support::escape::for_terminal;

/// Keeps text from becoming markup, a link, a mention or the end of a cell.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in for_terminal(text).chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' | '@' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    let escaped = escaped.trim_start().replace("://", "\\://").replace("www.", "www\\.");
    // At the start of a line, these would begin a list or underline a heading.
    match escaped.find(|c: char| !c.is_ascii_digit()).map(|place| escaped.split_at(place)) {
        Some(("", rest)) if rest.starts_with(['-', '+', '=']) => format!("\\{rest}"),
        Some((number, rest)) if rest.starts_with(". ") || rest.starts_with(") ") => format!("{number}\\{rest}"),
        _ => escaped,
    }
}

pub fn draw(table: &Table) -> String {
    let row = |cells: &[String]| format!("| {} |\n", cells.iter().map(|cell| escape(cell)).join(" | "));
    let mut rule = (0..table.headings.len()).map(|place| if place < table.text_columns { "---" } else { "--:" });
    format!("{}|{}|\n{}", row(&table.headings), rule.join("|"), table.rows.iter().map(|cells| row(cells)).join(""))
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {}\n", escape(&item))).collect()
}

pub fn render(report: &Report) -> String {
    let results = report.results();
    let mut parts = vec![format!("# {}\n", escape(&report.title()))];
    parts.extend(findings::opening(report).iter().map(|finding| escape(finding) + "\n"));
    parts.extend(report.tables().iter().map(|table| format!("## {}\n\n{}", escape(&table.title), draw(table))));
    let notes = notes::all(&results, &report.metrics);
    if !notes.is_empty() {
        parts.push(format!("## Notes\n\n{}", list(notes)));
    }
    for source in report.sources() {
        let facts = source.facts.iter().map(|(name, fact)| format!("{name}: {fact}"));
        parts.push(format!("## {}\n\n{}", escape(&source.name), list(facts)));
    }
    parts.join("\n")
}
