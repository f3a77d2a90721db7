//! What an input turned out to hold, and what the user must be told of it.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Query;
use crate::error::{Result, excerpt};
use crate::notice::Notify;

const OTHERS_SHOWN: usize = 12;

#[derive(Default)]
pub struct Census {
    /// By kind, a bit for each column that had a value. None if there was no such event.
    pub columns: Vec<Option<u64>>,
    /// A header has shown that all the fields exist.
    has_header: bool,
    others: BTreeSet<String>,
    /// How many values were not the numbers that the pattern needs, and the first.
    unreadable: (u64, Option<String>),
}

impl Census {
    pub fn new(query: &Query, has_header: bool) -> Self {
        Self { columns: vec![None; query.kinds.len()], has_header, ..Self::default() }
    }

    /// Of a type that the query does not name.
    pub fn note_other(&mut self, name: &[u8]) {
        if self.others.len() < OTHERS_SHOWN {
            self.others.insert(excerpt(name));
        }
    }

    pub fn note_unreadable(&mut self, fault: impl FnOnce() -> String) {
        self.unreadable.0 += 1;
        self.unreadable.1.get_or_insert_with(fault);
    }

    pub fn add(&mut self, later: Self, notify: &Notify) {
        self.has_header |= later.has_header;
        self.columns.resize(later.columns.len(), None);
        self.columns
            .iter_mut()
            .zip(later.columns)
            .for_each(|(seen, more)| *seen = seen.iter().copied().chain(more).reduce(|a, b| a | b));
        self.others.extend(later.others.into_iter().take(OTHERS_SHOWN.saturating_sub(self.others.len())));
        if let Some(first) = later.unreadable.1.filter(|_| self.unreadable.0 == 0) {
            notify(format!("{first}: such values are text, and so neither less nor more than any number"));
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
