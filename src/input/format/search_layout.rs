//! Works out whether `--regex` splits an input's lines alone, or is sought in the records of a format.

use itertools::Itertools;
use regex::Regex;

use super::columns::{Cell, Columns};
use super::fields::{self, TEXT_NAMES, TIME_NAMES};
use super::layout::Origin;
use super::logs::seeks_repeats;
use super::options::{Format, InputOptions, WHOLE_RECORD};
use super::search::Search;
use crate::support::error::{Error, Result, excerpt};

type Detected = Result<Option<(Origin, usize)>>;

/// Where each field that is wanted comes from.
struct Plan<'a> {
    regex: &'a Regex,
    options: &'a InputOptions,
    /// The name of each group, which is empty if it has none.
    groups: Vec<String>,
    /// The groups that are joined into the time.
    time: Vec<usize>,
    /// The wanted fields that are no groups.
    others: Vec<String>,
}

/// `detect` finds the layout under some options. `may_wait` says whether it may ask for more of the input.
pub fn detect(
    regex: &Regex,
    options: &InputOptions,
    may_wait: bool,
    detect: &dyn Fn(&InputOptions) -> Detected,
) -> Detected {
    let plan = Plan::new(regex, options);
    let is_format_asked = options.format.is_some_and(|format| format != Format::Text)
        || options.regex_field.is_some()
        || !options.columns.is_empty();
    if is_format_asked {
        let Some((origin, start)) = detect(&plan.format_options())? else { return Ok(None) };
        return Ok(Some((plan.onto(origin)?, start)));
    }
    // A window of records also holds those that do not match, and only the format can tell what a record is.
    let has_a_rate = options.ignore_times && !options.numbers_records;
    let needs_nothing = !plan.time.is_empty() || (has_a_rate && plan.others.is_empty());
    if options.format.is_none() && !needs_nothing {
        let unnamed = InputOptions { fields: Vec::new(), is_text_unused: false, ..plan.format_options() };
        let mut found = detect(&unnamed);
        // Asking plain text for fields would have it wait for a header.
        let may_have_fields = match &found {
            Ok(Some((origin, _))) => !origin.is_only_text(),
            Ok(None) => false,
            Err(_) => true,
        };
        if may_have_fields {
            found = detect(&plan.format_options());
        }
        match found {
            Ok(None) if may_wait => return Ok(None),
            Ok(Some((origin, _))) if origin.is_only_text() => {}
            Ok(Some((origin, start))) if origin.has_times || options.numbers_records || !plan.others.is_empty() => {
                return Ok(Some((plan.onto(origin)?, start)));
            }
            // No format was asked for, so it is no fault that none fits.
            _ => {}
        }
    }
    let time_field = options.time_field.clone().or_else(|| plan.time_names());
    detect(&InputOptions { time_field, ..options.clone() })
}

impl<'a> Plan<'a> {
    fn new(regex: &'a Regex, options: &'a InputOptions) -> Self {
        let groups = regex.capture_names().map(|name| name.unwrap_or_default().to_owned()).collect_vec();
        let group = |name: &str| fields::find(&groups, Some(name), &[]);
        let mut time = match &options.time_field {
            Some(asked) => fields::find_each(asked, group).unwrap_or_default(),
            None => ["date", "time"].into_iter().filter_map(group).collect(),
        };
        if time.is_empty() && options.time_field.is_none() {
            time.extend(fields::find(&groups, None, TIME_NAMES));
        }
        let wanted = options.fields.iter().chain(&options.text_field);
        let others = wanted.filter(|name| *name != WHOLE_RECORD && group(name).is_none()).unique().cloned().collect();
        Self { regex, options, groups, time, others }
    }

    fn time_names(&self) -> Option<String> {
        (!self.time.is_empty()).then(|| self.time.iter().map(|&group| &self.groups[group]).join(","))
    }

    /// How the format is read before the search.
    fn format_options(&self) -> InputOptions {
        // Each format finds its own text, also one that has no names for its fields.
        let text_field = self.options.regex_field.clone().filter(|name| name != "text");
        let texts = self.options.text_field.iter().chain(&self.options.other_texts);
        let mut options = InputOptions {
            regex: None,
            text_role: if text_field.is_some() { "regex" } else { "text" },
            text_field,
            text_names: TEXT_NAMES,
            is_text_unused: self.options.regex_field.is_none(),
            without_text: Vec::new(),
            other_texts: texts.filter(|name| self.others.contains(name)).cloned().collect(),
            fields: self.others.iter().cloned().chain([WHOLE_RECORD.to_owned()]).collect(),
            keeps_records_as_written: true,
            ..self.options.clone()
        };
        if !self.time.is_empty() {
            options.time_field = None;
            options.calendar.format = None;
        }
        options
    }

    /// Adds the search to the origin that [`Self::format_options`] gave.
    fn onto(&self, mut origin: Origin) -> Result<Origin> {
        let options = self.options;
        let known = origin.choices();
        let find = |name: &str| {
            let is_given = |field: &usize| !origin.is_only_text() && origin.lacks(*field).is_none();
            let other = self.others.iter().position(|other| other == name).filter(is_given);
            fields::find(&self.groups, Some(name), &[]).or(other.map(|field| self.groups.len() + field))
        };
        let asked = options.text_field.as_deref();
        let text = asked.map_or_else(|| fields::find(&self.groups, None, options.text_names), find);
        let is_text_unused = options.is_text_unused || options.without_text.contains(&origin.name);
        let Some(text) = text.or(is_text_unused.then_some(0)) else {
            let names = self.groups.iter().filter(|name| !name.is_empty()).chain(&known.fields).cloned().collect_vec();
            let role = options.text_role;
            let cause = match asked {
                Some(_) => fields::missing(role, asked, &names),
                None => {
                    format!("--regex has no group named {role}: give --{role}-field one of {}", fields::listed(&names))
                }
            };
            return Err(Error::invalid(format!("{}: {cause}", origin.name)));
        };
        let columns = Columns {
            text,
            time: self.time.clone(),
            fields: Cell::of_fields(options, find),
            names: [&self.groups[..], &self.others[..]].concat(),
            ..Columns::default()
        };
        if !self.time.is_empty() {
            origin.has_times = !options.ignore_times && !options.has_no_time_field;
            origin.first_yearless_time = None;
            origin.calendar.format.clone_from(&options.calendar.format);
        }
        let is_in_text = options.regex_field.is_some();
        origin.text_role = options.text_role;
        origin.search = Some(Search {
            regex: self.regex.clone(),
            columns,
            is_in_text,
            written: (!origin.is_only_text()).then_some(self.others.len()),
            unquotes_repeats: known.format == Some(Format::Syslog) && !is_in_text && !seeks_repeats(self.regex),
            keeps_times: (self.time.is_empty() && origin.has_times()) || options.numbers_records,
            is_text_unused,
        });
        if options.markup.is_none() {
            origin.is_html = origin.holds_html(None);
        }
        origin.description = Some(self.description(&origin));
        Ok(origin)
    }

    fn description(&self, origin: &Origin) -> String {
        let choices = origin.choices();
        let quoted = |names: &[String]| names.iter().map(|name| excerpt(name.as_bytes())).join(" and ");
        let kind = choices.format.map_or("a log", Format::name);
        let subject = self.options.regex_field.as_ref().map_or("each line".to_owned(), |name| excerpt(name.as_bytes()));
        let time = match (origin.has_times, &choices.time[..]) {
            _ if self.options.numbers_records => "each record's number".to_owned(),
            (false, _) if self.options.ignore_times => "--rate".to_owned(),
            (false, _) if origin.has_times() => "its message's timestamp".to_owned(),
            (false, _) => "its arrival".to_owned(),
            (true, []) => "column 1".to_owned(),
            (true, names) => quoted(names),
        };
        format!("read as {kind}, with --regex sought in {subject}, and the time from {time}")
    }
}
