//! The report as GitHub-flavoured Markdown.

use itertools::Itertools;

use crate::report::checks::{self, Summary};
use crate::report::contents::Contents;
use crate::report::names::shortened;
use crate::report::table::Table;
use crate::support::escape::for_terminal;

/// GitHub takes 65,536 characters in a comment, and 1 MiB in a step's summary. These shares of a gate's summary are in
/// bytes, and add up to less.
const CHANGES_ROOM: usize = 32_000;
const SENTENCES_ROOM: usize = 9_000;
const EXPLANATIONS_ROOM: usize = 7_000;
const FOLDED_TABLES_ROOM: usize = 7_000;
const FOLDED_LIST_ROOM: usize = 3_000;
/// In characters. An error may quote much of a program's output.
const MAX_SENTENCE: usize = 3_000;
const MAX_OPEN_CAVEATS: usize = 3;
const WHERE_ALL_IS: &str = "`--html` and `--json` have everything.";

/// Whether GitHub would make a mention, a reference or an emoji of this character and what follows. It does so after
/// it has read the Markdown, so a backslash does not stop it.
fn starts_shorthand(character: char, rest: &str) -> bool {
    let is_in_emoji = |next: char| next.is_ascii_lowercase() || next.is_ascii_digit() || "_+-".contains(next);
    match character {
        '@' => rest.starts_with(char::is_alphanumeric),
        '#' => rest.starts_with(|next: char| next.is_ascii_digit()),
        ':' => {
            let (name, after) = rest.split_at(rest.find(|next| !is_in_emoji(next)).unwrap_or(rest.len()));
            after.starts_with(':') && name.contains(char::is_alphabetic)
        }
        _ => false,
    }
}

/// Keeps text from becoming markup, a link, a mention or the end of a cell.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let text = for_terminal(text);
    for (place, character) in text.char_indices() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' | '@' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
        if starts_shorthand(character, &text[place + character.len_utf8()..]) {
            escaped.push_str("<!-- -->");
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

/// A row that did not pass has its name in bold.
pub fn draw(table: &Table) -> String {
    let row = |cells: &[String], is_failing: bool| {
        let cell = |(place, text): (usize, &String)| match escape(text) {
            name if is_failing && place == 0 => format!("**{}**", name.trim_end()),
            text => text,
        };
        format!("| {} |\n", cells.iter().enumerate().map(cell).join(" | "))
    };
    let mut rule = (0..table.headings.len()).map(|place| if place < table.text_columns { "---" } else { "--:" });
    let mut rows = table.rows.iter().enumerate().map(|(place, cells)| row(cells, table.is_failing(place)));
    format!("{}|{}|\n{}", row(&table.headings, false), rule.join("|"), rows.join(""))
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {}\n", escape(&item))).collect()
}

/// As many of the first lines as fit in `room` bytes, and how many others there are.
fn first_lines(text: &str, room: usize) -> (&str, usize) {
    let ends = text.match_indices('\n').map(|(place, _)| place + 1);
    let (kept, rest) = text.split_at(ends.take_while(|&end| end <= room).last().unwrap_or(0));
    (kept, rest.lines().filter(|line| !line.is_empty()).count())
}

/// The text, or its start and a sentence that says so.
fn within(text: &str, room: usize) -> String {
    match first_lines(text, room) {
        (_, 0) => text.to_owned(),
        (kept, left_out) => format!("{}\n\nLines left out: {left_out}. {WHERE_ALL_IS}\n", kept.trim_end()),
    }
}

fn paragraph(text: &str) -> String {
    escape(&shortened(text, MAX_SENTENCE)) + "\n"
}

/// What got worse is left out only where GitHub would refuse the whole, and is then counted.
fn changes(summary: &Summary) -> String {
    let table = &summary.changes;
    if table.rows.is_empty() {
        return String::new();
    }
    let drawn = draw(table);
    let (kept, left_out) = first_lines(&drawn, CHANGES_ROOM);
    let worse =
        (table.rows.len().saturating_sub(left_out)..table.rows.len()).filter(|&row| table.is_failing(row)).count();
    let better = left_out.saturating_sub(worse) + summary.more_better;
    let mut parts = vec![kept.to_owned()];
    if worse > 0 {
        parts.push(format!("**More checks that fail or are probably worse: {worse}.** {WHERE_ALL_IS}\n"));
    }
    if better > 0 {
        parts.push(format!("More checks that are better: {better}.\n"));
    }
    parts.join("\n")
}

fn under_title(table: &Table) -> String {
    format!("**{}**\n\n{}", escape(table.title.trim_end()), draw(table))
}

/// The other checks, the sides' own figures, and where they were measured.
fn folded(contents: &Contents, summary: &Summary, caveats: &[String]) -> String {
    let mut tables = Vec::from_iter((!summary.others.rows.is_empty()).then(|| draw(&summary.others)));
    if !contents.sections.is_empty() {
        tables.push(paragraph(&summary.others.caption));
    }
    tables.extend(contents.sections.iter().flat_map(|section| &section.tables).map(under_title));
    let facts = contents.sources.iter().flat_map(|source| &source.facts).map(|(name, fact)| format!("{name}: {fact}"));
    let items = caveats.iter().chain(&contents.notes).cloned().chain(facts);
    let items = list(items.map(|item| shortened(&item, MAX_SENTENCE)));
    // The title holds only our own words and counts. Markdown's escapes would not work inside this element.
    format!(
        "<details>\n<summary>{}</summary>\n\n{}\n{}\n</details>\n",
        summary.others.title,
        within(&tables.join("\n"), FOLDED_TABLES_ROOM),
        within(&items, FOLDED_LIST_ROOM)
    )
}

/// A gate's report for a pull request: the verdict, what changed and why, and the rest folded.
fn render_summary(contents: &Contents, summary: &Summary) -> String {
    let mut findings = contents.findings.iter().map(|finding| &finding.text);
    let verdict = findings.next().map(|verdict| paragraph(verdict)).unwrap_or_default();
    let (open_caveats, other_caveats) = contents.caveats.split_at(contents.caveats.len().min(MAX_OPEN_CAVEATS));
    let sentences = list(findings.chain(open_caveats).map(|sentence| shortened(sentence, MAX_SENTENCE)));
    let verdicts = contents.sections.iter().flat_map(|section| &section.verdicts);
    let explanations = verdicts.filter(|table| table.title != checks::TITLE).map(under_title).join("\n");
    let parts = [
        format!("# {}\n", escape(&contents.title)),
        verdict,
        changes(summary),
        within(&sentences, SENTENCES_ROOM),
        within(&explanations, EXPLANATIONS_ROOM),
        folded(contents, summary, other_caveats),
    ];
    parts.iter().filter(|part| !part.is_empty()).join("\n")
}

pub fn render(contents: &Contents) -> String {
    if let Some(summary) = &contents.summary {
        return render_summary(contents, summary);
    }
    let titled =
        |title: &str, items: &[String]| (!items.is_empty()).then(|| format!("## {title}\n\n{}", list(items.to_vec())));
    let mut parts = vec![format!("# {}\n", escape(&contents.title))];
    parts.extend(contents.subject.iter().map(|line| format!("> {}", paragraph(line))));
    for finding in &contents.findings {
        let sign = finding.weight.sign().map(|sign| format!("{sign} ")).unwrap_or_default();
        parts.push(format!("{sign}{}\n", escape(&finding.text)));
    }
    parts.extend(titled("Caveats", &contents.caveats));
    for section in &contents.sections {
        let level = if section.title.is_empty() { "##" } else { "###" };
        if !section.title.is_empty() {
            parts.push(format!("## {}\n", escape(&section.title)));
        }
        for table in section.verdicts.iter().chain(&section.tables) {
            parts.push(format!("{level} {}\n", escape(&table.title)));
            if !table.caption.is_empty() {
                parts.push(escape(&table.caption) + "\n");
            }
            parts.push(draw(table));
        }
    }
    parts.extend(titled("Notes", &contents.notes));
    for source in &contents.sources {
        let facts = source.facts.iter().map(|(name, fact)| format!("{name}: {fact}"));
        parts.push(format!("## {}\n\n{}", escape(&source.name), list(facts)));
    }
    parts.join("\n")
}
