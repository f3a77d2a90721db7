//! Reads the records that a query selects, for the reference and for outside contenders.

use std::io::Write;

use crate::engine::RuleSet;
use crate::engine::select::Selected;
use crate::input::{Admitted, Input, Lateness, Stream};
use crate::support::error::{Context, Error, Result};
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
    let decode = |chunk: &Admitted<'_>| {
        let last_tick = chunk.records.groups.iter().map(|(at, _)| at.tick).max();
        Ok((rules.select(chunk)?, last_tick).into())
    };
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

/// Writes a line for each: its time and its text, and then its weight and its group if the query has those. A line break in a
/// text becomes a space, and so does a tab if more cells follow.
pub fn write_native(rules: &RuleSet, input: &Input, notify: &Notify, to: &mut dyn Write) -> Result<()> {
    let mut line = Vec::new();
    let write = |Selected { at, text, weight, group }| {
        line.clear();
        let mut cells = vec![unix_seconds(at.own), text.replace(['\n', '\r'], " ")];
        if weight.is_some() || group.is_some() {
            cells[1] = cells[1].replace('\t', " ");
        }
        cells.extend(weight.map(|weight| weight.to_string()));
        line.extend_from_slice(cells.join("\t").as_bytes());
        if let Some(group) = group {
            line.push(b'\t');
            push_tsv_cell(group.as_bytes(), &mut line);
        }
        line.push(b'\n');
        to.write_all(&line).context("a copy of the stream")
    };
    read(rules, input, Window::INSTANTS, Lateness::ANY, notify, write).map(drop)
}
