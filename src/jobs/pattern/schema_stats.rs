//! Statistics on the types and fields that an input held, from which warnings about the query are made.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::Query;
use crate::input::Origin;
use crate::input::names::{is_insisted_on, suggestion};
use crate::support::error::{Result, excerpt};
use crate::support::notice::Notify;

const OTHERS_SHOWN: usize = 12;

#[derive(Default)]
pub struct SchemaStats {
    /// For each kind, a bit for each column that had a value. `None` if there was no event of that kind.
    pub columns: Vec<Option<u64>>,
    /// A header has shown that all the fields exist.
    pub has_header: bool,
    others: BTreeSet<String>,
    /// By kind, a type that has occurred and is nearly the same.
    pub similar_types: BTreeMap<usize, String>,
    /// By column, a field of the first input that is nearly the same, if that does not show the column itself.
    similar_fields: Option<BTreeMap<usize, String>>,
    /// How many values stood for amounts, and could not be compared.
    pub unread_amounts: u64,
    /// How many values were text where the pattern needs a number.
    non_numeric: u64,
    /// The message about the first such value.
    first_non_numeric: Option<String>,
}

impl SchemaStats {
    pub fn new(query: &Query, has_header: bool) -> Self {
        Self { columns: vec![None; query.kinds.len()], has_header, ..Self::default() }
    }

    /// What an earlier run has seen stays known, so that no type or field is missed only because the run was resumed.
    pub fn resumed(columns: Vec<Option<u64>>, has_header: bool, unread_amounts: u64) -> Self {
        Self { columns, has_header, unread_amounts, ..Self::default() }
    }

    /// Records an event type that the query does not name.
    pub fn note_other(&mut self, name: &[u8]) {
        if self.others.len() < OTHERS_SHOWN {
            self.others.insert(excerpt(name));
        }
    }

    pub fn note_non_numeric(&mut self, describe: impl FnOnce() -> String) {
        self.non_numeric += 1;
        if self.first_non_numeric.is_none() {
            self.first_non_numeric = Some(describe());
        }
    }

    pub fn add(&mut self, later: Self, notify: &Notify) {
        self.has_header |= later.has_header;
        self.columns.resize(later.columns.len(), None);
        for (seen, more) in self.columns.iter_mut().zip(later.columns) {
            if let Some(more) = more {
                *seen = Some(seen.unwrap_or(0) | more);
            }
        }
        self.others.extend(later.others.into_iter().take(OTHERS_SHOWN.saturating_sub(self.others.len())));
        if self.non_numeric == 0
            && let Some(first) = later.first_non_numeric
        {
            notify(first);
        }
        self.non_numeric += later.non_numeric;
        self.unread_amounts += later.unread_amounts;
        for (kind, similar) in later.similar_types {
            self.similar_types.entry(kind).or_insert(similar);
        }
    }

    pub fn note_origin(&mut self, query: &Query, origin: &Origin) {
        if self.similar_fields.is_some() {
            return;
        }
        let asked = query.columns.iter().map(String::as_str).collect_vec();
        let lacking = asked.iter().enumerate().filter(|(_, name)| !origin.shows(name));
        let similar = lacking.filter_map(|(column, name)| Some((column, origin.similar_field(name, &asked)?)));
        self.similar_fields = Some(similar.collect());
    }

    /// A bit for each kind that has had no event.
    pub fn unseen_kinds(&self) -> u64 {
        self.columns.iter().positions(Option::is_some).fold(u64::MAX, |unseen, kind| unseen & !(1 << kind))
    }

    /// Fails on a type or a field that has not occurred, though one that is nearly the same has.
    pub fn check_spelling(&self, query: &Query) -> Result<()> {
        let refuse = |at: usize, what: &str, name: &str, meant: &str| {
            if is_insisted_on(&query.source.text[at..]) {
                return Ok(());
            }
            Err(query.source.error_at(at, format_args!("unknown {what} {name:?}: {}", suggestion(name, meant))))
        };
        for (&kind, meant) in self.similar_types.iter().filter(|(kind, _)| self.columns[**kind].is_none()) {
            refuse(query.kinds[kind].at, "type", &query.kinds[kind].name, meant)?;
        }
        let anywhere = self.columns.iter().flatten().fold(0, |all, seen| all | seen);
        let occurring = query.kinds.iter().zip(&self.columns).filter(|(_, seen)| seen.is_some());
        for used in occurring.flat_map(|(kind, _)| &kind.uses).filter(|used| anywhere >> used.column & 1 == 0) {
            if let Some(meant) = self.similar_fields.as_ref().and_then(|similar| similar.get(&used.column)) {
                refuse(used.at, "field", &query.columns[used.column], meant)?;
            }
        }
        Ok(())
    }

    /// Gives the final warnings. It fails on an unknown field, which in JSON only the end of the input reveals.
    pub fn finish(&self, query: &Query, notify: &Notify) -> Result<()> {
        self.check_spelling(query)?;
        if self.non_numeric > 1 {
            notify(format!("{} values in all were not numbers", self.non_numeric));
        }
        let anywhere = self.columns.iter().flatten().fold(0, |all, seen| all | seen);
        for (place, kind) in query.kinds.iter().enumerate() {
            let Some(seen) = self.columns.get(place).copied().flatten() else {
                let mut warning = format!("warning: no event has the type {:?}", kind.name);
                if !self.others.is_empty() {
                    warning += &format!("; other types are {}", self.others.iter().join(", "));
                }
                notify(query.source.error_at(kind.at, warning).to_string());
                continue;
            };
            for used in kind.uses.iter().filter(|used| seen >> used.column & 1 == 0) {
                let lack = format!("no {} event has a value for {:?}", kind.name, query.columns[used.column]);
                if anywhere >> used.column & 1 == 0 && !self.has_header {
                    return Err(query.source.error_at(used.at, format_args!("unknown field: {lack}")));
                }
                notify(query.source.error_at(used.at, format_args!("warning: {lack}")).to_string());
            }
        }
        Ok(())
    }
}
