//! The extra fields that some rules read, and what the input has shown about them and about the rules' filters.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::input::expression::{Expected, Misfit, Value};
use crate::input::names::suggestion;
use crate::input::{MAX_FIELDS, Origin, RecordCounts, Records, WHOLE_RECORD};
use crate::support::error::{Error, Result, excerpt};
use crate::support::units::counted;

/// What a field may be called if it stands for the text of an input that has no fields.
const TEXT_NAMES: [&str; 4] = ["text", "message", "line", WHOLE_RECORD];
const WHERE_TO_LOOK: &str = "--inspect lists the fields, and a text needs quotes";

#[derive(Default)]
pub struct Wanted {
    pub name: String,
    /// The first setting that names it, as in `--where`.
    user: String,
    pub expected: Expected,
    /// Whether its values are weights.
    pub is_count: bool,
    /// Whether some rule counts its words.
    pub is_text: bool,
    /// The user has said that it is no misspelling.
    pub(super) is_insisted_on: bool,
    /// The rules that make no sense without it, each as its filter's index if it has one.
    pub(super) needed_by: Vec<Option<usize>>,
    /// The input's field that it looks like a misspelling of. It is looked for once some chunk has lacked it.
    similar: OnceLock<Option<String>>,
    is_text_name: bool,
    is_seen: AtomicBool,
    /// How many of its values could not be used, and the message about the first.
    misfits: AtomicU64,
    first_misfit: OnceLock<String>,
    /// How many of those stood for amounts in a filter, how many were weights, and how many texts.
    unread_amounts: AtomicU64,
    unread_weights: AtomicU64,
    unread_texts: AtomicU64,
}

#[derive(Default)]
pub struct Fields {
    pub wanted: Vec<Wanted>,
    /// How many records have been looked at.
    records: AtomicU64,
    /// The setting that each filter comes from, and how many records have passed it.
    filters: Vec<(String, AtomicU64)>,
}

impl Fields {
    /// Returns the field's index among a record's cells.
    pub fn add(&mut self, name: &str, user: &str) -> Result<usize, String> {
        if let Some(known) = self.wanted.iter().position(|known| known.name == name) {
            return Ok(known);
        }
        if self.wanted.len() == MAX_FIELDS {
            return Err(format!("at most {MAX_FIELDS} fields can be read, by all rules together"));
        }
        let is_text_name = TEXT_NAMES.iter().any(|text| text.eq_ignore_ascii_case(name));
        self.wanted.push(Wanted { name: name.to_owned(), user: user.to_owned(), is_text_name, ..Wanted::default() });
        Ok(self.wanted.len() - 1)
    }

    /// Returns the index under which the records that pass it are counted.
    pub(super) fn add_filter(&mut self, user: String) -> usize {
        self.filters.push((user, AtomicU64::new(0)));
        self.filters.len() - 1
    }

    pub(super) fn note_passed(&self, filter: usize, records: u64) {
        self.filters[filter].1.fetch_add(records, Ordering::Relaxed);
    }

    /// Without this, a filter that nothing passes would look like a quiet stream.
    pub fn filter_totals(&self) -> impl Iterator<Item = String> {
        let records = self.records.load(Ordering::Relaxed);
        let filters = if records > 0 { &self.filters[..] } else { &[] };
        filters.iter().map(move |(user, passed)| {
            format!("{user}: true for {} of {records} records", passed.load(Ordering::Relaxed))
        })
    }

    /// Notes which fields have a value in these records. It fails on one that the input cannot have.
    pub fn check(&self, origin: &Origin, records: &Records) -> Result<()> {
        self.records.fetch_add(records.spans.len() as u64, Ordering::Relaxed);
        if records.spans.is_empty() {
            return Ok(());
        }
        let unseen = self.wanted.iter().enumerate().filter(|(_, field)| !field.is_seen.load(Ordering::Relaxed));
        for (index, Wanted { name, user, is_text_name, is_seen, similar, .. }) in unseen {
            let find_similar = || {
                let asked: Vec<_> = self.wanted.iter().map(|field| field.name.as_str()).collect();
                origin.similar_field(name, &asked)
            };
            let only_text = || "only \"text\": give --format or --regex if its lines have fields".to_owned();
            if let Some(known) = origin.lacks(index).or((origin.is_only_text() && !is_text_name).then(only_text)) {
                let hint = find_similar().map_or(String::new(), |meant| format!("; did you mean {meant:?}?"));
                let message = format!("{user}: unknown field {name:?}: {} has {known}{hint}", origin.name);
                return Err(Error::invalid(message));
            }
            let has_value = || records.column(index).any(|cell| !cell.is_empty());
            let is_shown = || similar.get().is_none() && origin.shows(name);
            if origin.is_only_text() || has_value() || is_shown() {
                is_seen.store(true, Ordering::Relaxed);
            } else {
                similar.get_or_init(find_similar);
            }
        }
        Ok(())
    }

    /// Fails on a field that no record has had, though the input has one that is nearly the same, once there have been
    /// this many records.
    pub fn check_spelling(&self, records: u64) -> Result<()> {
        for Wanted { name, user, similar, .. } in self.never_seen(records).filter(|field| !field.is_insisted_on) {
            if let Some(Some(meant)) = similar.get() {
                return Err(Error::invalid(format!("{user}: unknown field {name:?}: {}", suggestion(name, meant))));
            }
        }
        Ok(())
    }

    fn never_seen(&self, records: u64) -> impl Iterator<Item = &Wanted> {
        let is_due = self.records.load(Ordering::Relaxed) >= records;
        self.wanted.iter().filter(move |field| is_due && !field.is_seen.load(Ordering::Relaxed))
    }

    /// Why the answer is not whole, each cause with its remedy.
    pub fn shortfalls(&self) -> Vec<String> {
        let has_counted =
            |filter: &Option<usize>| filter.is_none_or(|filter| self.filters[filter].1.load(Ordering::Relaxed) > 0);
        let lacking =
            self.never_seen(1).filter(|field| !field.is_insisted_on && field.needed_by.iter().any(has_counted));
        let mut causes: Vec<_> = lacking
            .map(|Wanted { name, user, .. }| format!("{user}: no event has the field {name:?}: {WHERE_TO_LOOK}"))
            .collect();
        let records = self.records.load(Ordering::Relaxed);
        for Wanted { name, unread_amounts, unread_weights, unread_texts, .. } in &self.wanted {
            let unread = unread_amounts.load(Ordering::Relaxed);
            if RecordCounts::is_much(unread, records) {
                causes.push(format!("{unread} values of {name} could not be compared: correct them, or the filter"));
            }
            let unread = unread_texts.load(Ordering::Relaxed);
            if RecordCounts::is_much(unread, records) {
                causes.push(format!("{name} held an object, not a text, {unread} times: name a field within it"));
            }
            if let unread @ 1.. = unread_weights.load(Ordering::Relaxed) {
                let records = counted(unread as usize, "record");
                causes.push(format!("{name} is not a whole number from 0 to 2^40 in {records}"));
            }
        }
        causes
    }

    #[cold]
    pub fn note_misfit(&self, field: usize, origin: &Origin, line: u64, value: &Value, misfit: Misfit) {
        self.wanted[field].unread_amounts.fetch_add(misfit.is_unread_amount.into(), Ordering::Relaxed);
        self.note_value(field, origin, line, value, &format!("{}: {}", misfit.cause, misfit.consequence));
    }

    #[cold]
    pub fn note_unread_weight(&self, field: usize, origin: &Origin, line: u64, value: &Value) {
        self.wanted[field].unread_weights.fetch_add(1, Ordering::Relaxed);
        let consequence = "which is not a whole number from 0 to 2^40: such records are left out";
        self.note_value(field, origin, line, value, consequence);
    }

    #[cold]
    pub fn note_unread_text(&self, field: usize, origin: &Origin, line: u64, value: &Value) {
        self.wanted[field].unread_texts.fetch_add(1, Ordering::Relaxed);
        self.note_value(field, origin, line, value, "which is an object, not a text: such records are left out");
    }

    fn note_value(&self, field: usize, origin: &Origin, line: u64, value: &Value, consequence: &str) {
        let Wanted { name, misfits, first_misfit, .. } = &self.wanted[field];
        misfits.fetch_add(1, Ordering::Relaxed);
        let shown = || excerpt(value.to_string().as_bytes());
        first_misfit.get_or_init(|| format!("{}:{line}: {name} is {}, {consequence}", origin.name, shown()));
    }

    /// A warning for each field that no record has had a value for, once there have been this many records.
    pub fn unseen(&self, records: u64) -> impl Iterator<Item = String> {
        self.never_seen(records).map(|Wanted { name, user, .. }| {
            format!("warning: {user}: no event so far has the field {name:?}; {WHERE_TO_LOOK}")
        })
    }

    /// A warning for each field that has had a value of no use.
    pub fn first_misfits(&self) -> impl Iterator<Item = String> {
        self.wanted.iter().filter_map(|field| field.first_misfit.get().cloned())
    }

    pub fn misfit_totals(&self) -> impl Iterator<Item = String> {
        let counts = self.wanted.iter().map(|field| (&field.name, field.misfits.load(Ordering::Relaxed)));
        counts.filter(|(_, count)| *count > 1).map(|(name, count)| format!("{count} values of {name} were of no use"))
    }

    /// Forgets the values of a pass that was abandoned.
    pub fn restart(&self) {
        let of_values = self
            .wanted
            .iter()
            .flat_map(|field| [&field.misfits, &field.unread_amounts, &field.unread_weights, &field.unread_texts]);
        let passed = self.filters.iter().map(|(_, passed)| passed);
        of_values.chain(passed).chain([&self.records]).for_each(|count| count.store(0, Ordering::Relaxed));
    }
}
