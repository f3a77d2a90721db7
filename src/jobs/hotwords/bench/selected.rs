//! Reads the records that a query selects, for the reference and for outside contenders.

use std::io::Write;

use crate::engine::select::Selected;
use crate::engine::text::Tokenizer;
use crate::engine::{RuleSet, WatchSettings};
use crate::input::{Admitted, CountedAt, Input, Lateness, Stream};
use crate::support::error::{Context, Error, Result, excerpt};
use crate::support::escape::push_tsv_cell;
use crate::support::interrupt;
use crate::support::notice::Notify;
use crate::support::time::{Tick, Window, unix_seconds};

/// What the input holds, whether it is selected or not.
pub struct Extent {
    pub records: u64,
    pub last_tick: Option<Tick>,
}

/// Gives `take` each in input order, with its ticks in `window`.
fn read(
    rules: &RuleSet,
    input: &Input,
    window: Window,
    lateness: Lateness,
    notify: &Notify,
    mut take: impl FnMut(Selected) -> Result<()>,
) -> Result<Extent> {
    let rate = rules.settings.rate;
    let stream = Stream { input, window, rule_windows: &[window], rate, lateness: Some(lateness), idle: None, notify };
    let mut last_tick = None;
    let decode = |chunk: &Admitted<'_>| Ok((rules.select(chunk)?, chunk.records.last_tick()).into());
    let counts = stream.read(decode, |delivery| {
        let (selected, last_of_chunk) = delivery.value.unwrap_or_default();
        last_tick = last_tick.max(last_of_chunk);
        selected.into_iter().try_for_each(&mut take)?;
        interrupt::check()
    })?;
    counts.check()?;
    rules.fields.check_spelling(1)?;
    match rules.fields.shortfalls().into_iter().next() {
        Some(shortfall) => Err(Error::Invalid(shortfall)),
        None => Ok(Extent { records: counts.counted, last_tick }),
    }
}

pub fn for_each(rules: &RuleSet, input: &Input, notify: &Notify, mut take: impl FnMut(Selected)) -> Result<Extent> {
    let lateness = rules.settings.query.lateness.map_or(Lateness::ANY, Lateness::Allow);
    let extent = read(rules, input, rules.window, lateness, notify, |selected| {
        take(selected);
        Ok(())
    })?;
    rules.fields.misfit_totals().chain(rules.fields.filter_totals()).for_each(&**notify);
    Ok(extent)
}

/// Writes a line for each: its time and its text, and then its weight and its group if the query has those.
pub fn write_native(rules: &RuleSet, input: &Input, notify: &Notify, to: &mut dyn Write) -> Result<()> {
    let WatchSettings { query, selection, .. } = &rules.settings;
    let mut write =
        |selected: Selected| to.write_all(&native_line(selected, query.tokenizer)?).context("a copy of the stream");
    let mut last_selected = None;
    let extent = read(rules, input, Window::INSTANTS, Lateness::ANY, notify, |selected| {
        last_selected = last_selected.max(Some(selected.at.tick));
        write(selected)
    })?;
    // The right answer goes on to the input's last tick, which a command could not otherwise know.
    let Some(end) = extent.last_tick.filter(|&end| Some(end) > last_selected) else { return Ok(()) };
    write(Selected {
        at: CountedAt::on_time(end),
        text: String::new(),
        weight: selection.count_field.as_ref().map(|_| 0),
        group: selection.group_by.as_ref().map(|_| String::new()),
    })
}

/// A line break in the text becomes a space, and so does a tab if more cells follow. That changes no word, but it would a key.
fn native_line(Selected { at, text, weight, group }: Selected, tokenizer: Tokenizer) -> Result<Vec<u8>> {
    let has_more_cells = weight.is_some() || group.is_some();
    let is_break = |letter: char| matches!(letter, '\n' | '\r') || (letter == '\t' && has_more_cells);
    if tokenizer == Tokenizer::Key && text.trim().contains(is_break) {
        let key = excerpt(text.as_bytes());
        return Err(Error::invalid(format!(
            "the key {key} has a line break or a tab, which a command's input cannot hold: leave it out with --where"
        )));
    }
    let mut cells = vec![unix_seconds(at.own), text.replace(is_break, " ")];
    cells.extend(weight.map(|weight| weight.to_string()));
    let mut line = cells.join("\t").into_bytes();
    if let Some(group) = group {
        line.push(b'\t');
        push_tsv_cell(group.as_bytes(), &mut line);
    }
    line.push(b'\n');
    Ok(line)
}
