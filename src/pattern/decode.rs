//! From the input layer's records to a block of events, with an account of what the input turned out to hold.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::block::{Block, OTHER};
use super::{Query, Value};
use crate::error::{Error, Result, excerpt};
use crate::input::{InputOptions, Origin, Records};
use crate::notice::Notify;
use crate::time::Span;

const OTHERS_SHOWN: usize = 12;
/// How people write that a number is not known.
const BLANKS: [&str; 6] = ["na", "n/a", "#n/a", "null", "none", "-"];

/// The type is read as a record's text, and the columns beside it.
pub fn options(query: &Query, reading: InputOptions) -> InputOptions {
    InputOptions {
        text_field: reading.text_field.or(Some("type".to_owned())),
        fields: query.columns.clone(),
        ..reading
    }
}

#[derive(Default)]
pub struct Census {
    /// By kind, a bit for each column that had a value. None if there was no such event.
    columns: Vec<Option<u64>>,
    /// A header has shown that all the fields exist.
    has_header: bool,
    others: BTreeSet<String>,
    /// How many values were not the numbers that the pattern needs, and the first.
    unreadable: (u64, Option<String>),
}

pub fn decode(query: &Query, origin: &Origin, records: &Records) -> Result<(Block, Census)> {
    let [time_column, type_column] =
        ["time", "type"].map(|name| query.columns.iter().position(|column| column.eq_ignore_ascii_case(name)));
    if !origin.has_times() {
        return Err(Error::invalid(format!("{} has no field time: name it with --time-field", origin.name)));
    }
    for used in query
        .kinds
        .iter()
        .flat_map(|kind| &kind.uses)
        .filter(|used| ![time_column, type_column].contains(&Some(used.column)))
    {
        if let Some(names) = origin.lacks(used.column) {
            return Err(query.source.fault(
                used.at,
                format_args!("unknown field {:?}: {} has {names}", query.columns[used.column], origin.name),
            ));
        }
    }
    let (mut block, mut census) = (
        Block::default(),
        Census { columns: vec![None; query.kinds.len()], has_header: origin.is_table(), ..Census::default() },
    );
    let mut cells = Vec::new();
    for mut row in records.rows() {
        let (name, start) = (row.cells.next().unwrap_or_default().trim_ascii(), block.values.len());
        let kind = query.kinds.iter().position(|kind| kind.name.as_bytes() == name);
        block.times.push(row.tick);
        block.kinds.push(kind.map_or(OTHER, |kind| kind as u8));
        block.values.resize(start + query.columns.len(), Value::Missing);
        let Some(kind) = kind else {
            if census.others.len() < OTHERS_SHOWN && block.times.len() < 64 {
                census.others.insert(excerpt(name));
            }
            continue;
        };
        cells.clear();
        cells.extend(row.cells);
        let seen = census.columns[kind].get_or_insert(0);
        for used in &query.kinds[kind].uses {
            let cell = if Some(used.column) == type_column {
                name
            } else {
                cells.get(used.column).copied().unwrap_or_default()
            };
            let value = match Some(used.column) == time_column {
                true => Value::Number(Span(row.tick).as_seconds()),
                false => Value::read(cell, used.is_numeric),
            };
            *seen |= u64::from(value != Value::Missing) << used.column;
            match value {
                Value::Text(text)
                    if used.is_numeric && !BLANKS.iter().any(|blank| text.eq_ignore_ascii_case(blank)) =>
                {
                    let fault =
                        || format!("{}:{}: {} is {}", origin.name, row.line, query.columns[used.column], excerpt(cell));
                    census.unreadable = (census.unreadable.0 + 1, census.unreadable.1.or_else(|| Some(fault())));
                }
                Value::Text(_) if used.is_numeric => {}
                value => block.values[start + used.column] = value,
            }
        }
    }
    Ok((block, census))
}

impl Census {
    pub fn add(&mut self, later: Self, notify: &Notify) {
        self.has_header |= later.has_header;
        self.columns.resize(later.columns.len(), None);
        self.columns
            .iter_mut()
            .zip(later.columns)
            .for_each(|(seen, more)| *seen = seen.iter().copied().chain(more).reduce(|a, b| a | b));
        self.others.extend(later.others.into_iter().take(OTHERS_SHOWN.saturating_sub(self.others.len())));
        if let Some(first) = later.unreadable.1.filter(|_| self.unreadable.0 == 0) {
            notify(format!("{first}, and the pattern needs a number: such values are read as missing"));
        }
        self.unreadable.0 += later.unreadable.0;
    }

    /// In JSON, only the end of the input shows that a field is unknown.
    pub fn conclude(&self, query: &Query, notify: &Notify) -> Result<()> {
        if self.unreadable.0 > 1 {
            notify(format!("{} values in all were not numbers", self.unreadable.0));
        }
        let anywhere = self.columns.iter().flatten().fold(0, |all, seen| all | seen);
        for (place, kind) in query.kinds.iter().enumerate() {
            let Some(seen) = self.columns.get(place).copied().flatten() else {
                let others = if self.others.is_empty() {
                    String::new()
                } else {
                    format!("; other types are {}", self.others.iter().join(", "))
                };
                notify(
                    query
                        .source
                        .fault(kind.at, format_args!("warning: no event has the type {:?}{others}", kind.name))
                        .to_string(),
                );
                continue;
            };
            for used in kind.uses.iter().filter(|used| seen >> used.column & 1 == 0) {
                let lack = format!("no {} event has a value for {:?}", kind.name, query.columns[used.column]);
                if anywhere >> used.column & 1 == 0 && !self.has_header {
                    return Err(query.source.fault(used.at, format_args!("unknown field: {lack}")));
                }
                notify(query.source.fault(used.at, format_args!("warning: {lack}")).to_string());
            }
        }
        Ok(())
    }
}
