//! Where the text, the time and the extra fields of an event are.

use super::events::Wrapping;
use super::scan::RawJson;

/// A path is its keys with dots between them, so that `{"a.b":1}` and `{"a":{"b":1}}` have the same field.
pub struct JsonPaths {
    pub wrapping: Wrapping,
    /// The key of the list that holds the events, if each object is a page of them.
    pub list: Option<String>,
    /// The texts, then the parts of the time, the extra fields, and last the alternatives.
    pub all: Vec<String>,
    /// How many paths may hold the text. The first that has one is read.
    pub texts: usize,
    pub times: usize,
    /// For each path that is read if an extra field has no text, as `b` is in `a,b`, the index of that field.
    pub alternatives: Vec<usize>,
    /// The indexes of the extra fields that are counted as texts.
    pub other_texts: Vec<usize>,
    /// The times of the first events, as they are written.
    pub first_times: Vec<String>,
    /// Whether the text is HTML, and all the paths that are known to hold HTML.
    pub is_html: bool,
    pub html_paths: &'static [&'static str],
    pub keeps_lists: bool,
    /// The paths that the first events have.
    pub seen: Vec<String>,
    /// The same and, if some extra field is not among those, their paths to objects and nulls and through lists.
    pub known: Vec<String>,
    /// A bit for each path that no key in another case stands for, because some event has both.
    pub case_sensitive: u64,
}

impl JsonPaths {
    pub fn text(&self) -> &[String] {
        &self.all[..self.texts]
    }

    pub fn time(&self) -> &[String] {
        &self.all[self.texts..self.texts + self.times]
    }

    pub fn fields(&self) -> &[String] {
        &self.all[self.texts + self.times..self.all.len() - self.alternatives.len()]
    }

    /// The values that an event has for an extra field and its alternatives, with their paths. `found` has the value at
    /// each of all paths.
    #[inline]
    pub fn values_of<'a>(
        &self,
        field: usize,
        found: &[Option<RawJson<'a>>],
    ) -> impl Iterator<Item = (&str, RawJson<'a>)> {
        let first_alternative = self.all.len() - self.alternatives.len();
        let alternatives = (first_alternative..).zip(&self.alternatives).filter(move |(_, of)| **of == field);
        let places = std::iter::once(self.texts + self.times + field).chain(alternatives.map(|(place, _)| place));
        places.filter_map(|place| Some((self.all[place].as_str(), found[place]?)))
    }
}
