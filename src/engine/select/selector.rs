//! The settings that choose what a rule counts, and the same with their fields resolved.

use super::fields::Fields;
use super::filter;
use crate::input::expression::Condition;
use crate::input::names::is_insisted_on;
use crate::input::{Field, Markup, Origin, WHOLE_RECORD};
use crate::settings::declare_settings;
use crate::support::error::{Error, Result};
use crate::support::units::{Count, within};

const MAX_NGRAMS: u64 = 8;
const MAX_EXAMPLES: u64 = 100;

declare_settings! {
    #[derive(Debug, PartialEq)]
    pub struct Selection, SelectionLayer, "What to count" {
        /// Count only the records for which this holds, such as 'status >= 500 AND path ~ "^/api"'
        #[setting(flag("EXPR"), dashes)]
        pub r#where: Option<String>,
        /// Count each word apart for each value of this field, or of several, as in user,host
        #[setting(flag("FIELDS"))]
        pub group_by: Option<Field>,
        /// Add the whole number in this field, such as bytes, in place of 1
        #[setting(flag("FIELD"))]
        pub count_field: Option<Field>,
        /// Count runs of N words within a record, in place of single words
        #[setting(flag("N"))]
        pub ngrams: Option<Count>,
        /// Show up to N recent records that hold a hot word
        #[setting(flag("N"))]
        pub examples: Option<Count>,
    }
}

/// Each field is an index among a record's cells.
#[derive(Clone, Default)]
pub struct Selector {
    /// The filter, and its index among the filters.
    pub(super) filter: Option<(Condition, usize)>,
    /// Without one, the rule counts the input's own text.
    pub(super) text: Option<usize>,
    /// What the text still has when the rule gets it. Without one, that depends on the kind of input.
    markup: Option<Markup>,
    pub(super) group: Vec<usize>,
    pub(super) count: Option<usize>,
    pub(super) ngrams: usize,
    /// The whole record, if examples are kept.
    pub(super) record: Option<usize>,
}

/// The names between the commas. One that holds a comma is in backquotes.
fn group_names(names: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let is_separator = move |letter: char| {
        if letter == '`' {
            is_quoted = !is_quoted;
        }
        letter == ',' && !is_quoted
    };
    names.split(is_separator).map(str::trim)
}

impl Selector {
    /// Adds the fields that it reads to `fields`. `own_text` is given if it is not the input's.
    pub fn new(
        selection: &Selection,
        own_text: Option<&Field>,
        markup: Option<Markup>,
        rule: Option<&str>,
        fields: &mut Fields,
    ) -> Result<Self> {
        let user = |flag: &str| match rule {
            Some(rule) => format!("rule {rule:?}: {}", flag.replace('-', "_")),
            None => format!("--{flag}"),
        };
        let ngrams = selection.ngrams.map_or(1, |ngrams| ngrams.0);
        within("ngrams", ngrams, 1, MAX_NGRAMS)?;
        let examples = selection.examples.map_or(0, |examples| examples.0);
        within("examples", examples, 0, MAX_EXAMPLES)?;
        let mut filter = None;
        if let Some(text) = &selection.r#where {
            let condition = filter::parse(text, fields, &user("where"))
                .map_err(|fault| Error::invalid(format!("--where: {fault}")))?;
            filter = Some((condition, fields.add_filter(user("where"))));
        }
        let mut add = |flag: &str, written: &str| {
            let name = written.strip_prefix('`').and_then(|name| name.strip_suffix('`')).unwrap_or(written);
            let field = fields.add(name, &user(flag)).map_err(|fault| Error::invalid(format!("--{flag}: {fault}")))?;
            fields.wanted[field].is_insisted_on |= is_insisted_on(written);
            Ok::<_, Error>(field)
        };
        let text = own_text.map(|field| add("text-field", &field.0)).transpose()?;
        let group = selection.group_by.iter().flat_map(|names| group_names(&names.0));
        let group: Vec<_> = group.map(|name| add("group-by", name)).collect::<Result<_>>()?;
        let count = selection.count_field.as_ref().map(|field| add("count-field", &field.0)).transpose()?;
        let record = if examples > 0 { Some(add("examples", WHOLE_RECORD)?) } else { None };
        for &field in group.iter().chain(&count) {
            fields.wanted[field].needed_by.push(filter.as_ref().map(|(_, index)| *index));
        }
        if let Some(field) = count {
            fields.wanted[field].is_count = true;
        }
        if let Some(field) = text {
            fields.wanted[field].is_text = true;
        }
        Ok(Self { filter, text, markup, group, count, ngrams: ngrams as usize, record })
    }

    pub fn has_own_text(&self) -> bool {
        self.text.is_some()
    }

    pub(super) fn gets_html(&self, fields: &Fields, origin: &Origin) -> bool {
        match self.markup {
            Some(markup) => markup == Markup::Html,
            None => origin.holds_html(self.text.map(|field| fields.wanted[field].name.as_str())),
        }
    }

    /// Whether the texts of many records can be tokenised together, because their words need not be told apart.
    pub(super) fn pools_texts(&self) -> bool {
        self.group.is_empty() && self.count.is_none() && self.ngrams <= 1 && self.record.is_none()
    }

    /// Whether it counts each word of each record's own text.
    pub(super) fn takes_all(&self) -> bool {
        self.pools_texts() && self.filter.is_none() && self.text.is_none() && self.markup == Some(Markup::None)
    }
}
