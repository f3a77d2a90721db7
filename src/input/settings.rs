//! How to read an input, as flags, workloads and the library say it.

use regex::Regex;
use serde::Serialize;

use super::format::trace::{KeyBytes, Trace};
use super::format::zones::zone_named;
use super::{Calendar, Format, InputOptions, Markup};
use crate::settings::{declare_settings, value_from_str};
use crate::support::error::{Error, Result, regex_fault};
use crate::support::number::Notation;
use crate::support::units::{Count, deserialize_from_str, require};

/// A field's name or its column number, which a workload may write without quotes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Field(pub String);

deserialize_from_str!(Field);

impl std::str::FromStr for Field {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(text.to_owned()))
    }
}

value_from_str!(text: Field);
value_from_str!(Format, KeyBytes, Markup);

declare_settings! {
    /// What is `None` is detected from the input itself.
    #[derive(Debug, PartialEq)]
    pub struct Reading, ReadingLayer, "Reading files" {
        /// text, tsv, csv, jsonl, syslog, combined, common, logfmt, w3c, zeek, cri, docker, sse or timed, or for a
        /// binary trace u32be, u32le, u64be or u64le [default: by the extension, or else the first lines]
        #[setting(flag("F"))]
        pub format: Option<Format>,
        /// The text's header name, dotted JSON path or column number [default: a usual name]
        #[setting(flag("F"))]
        pub text_field: Option<Field>,
        /// The same for the time. A date and a clock in two fields are written date,time. With none, records are
        /// stamped on arrival
        #[setting(flag("F"))]
        pub time_field: Option<Field>,
        /// A strftime pattern for the time, such as '%d/%m/%Y %H:%M', or spreadsheet for day numbers, or unix
        #[setting(flag("F"))]
        pub time_format: Option<String>,
        /// The zone of dates that name none, such as Europe/Paris or -08:00 [default: UTC in tables and JSON, and this
        /// machine's in logs]
        #[setting(flag("ZONE"), dashes)]
        pub timezone: Option<String>,
        /// Read only the lines that match this pattern. Each named group is a field, such as text or time
        #[setting(flag("PATTERN"), dashes)]
        pub regex: Option<String>,
        /// Seek --regex in this field of each record, such as message [default: in the whole line]
        #[setting(flag("F"))]
        pub regex_field: Option<Field>,
        /// The input's encoding, such as latin1 or utf-16le [default: UTF-8, or by its byte-order mark]
        #[setting(flag("E"))]
        pub encoding: Option<String>,
        /// html to count only the text that HTML shows, or none [default: html for Mastodon's posts]
        #[setting(flag("M"))]
        pub markup: Option<Markup>,
        /// point or comma: the mark that starts a number's fraction [default: what each column's numbers show]
        #[setting(flag("M"))]
        pub decimal_mark: Option<Notation>,
        /// The names of the columns of a table that has no header, such as id,time,value
        #[setting(flag("NAMES"))]
        pub columns: Option<String>,
        /// The input is a binary trace whose records each have this many bytes
        #[setting(flag("N"))]
        pub record_size: Option<Count>,
        /// A trace's key is this many bytes at the start of its record, or OFFSET+LENGTH [default: all, or --format's]
        #[setting(flag("N"))]
        pub key_bytes: Option<KeyBytes>,
    }
}

impl Reading {
    pub fn options(&self) -> Result<InputOptions> {
        let encoding = |label: &str| {
            let found = encoding_rs::Encoding::for_label_no_replacement(label.replace("latin-1", "latin1").as_bytes());
            found.ok_or_else(|| {
                Error::invalid(format!("--encoding {label:?} is not a name such as utf-16le, latin1 or shift_jis"))
            })
        };
        let zone = |name: &str| {
            zone_named(name).ok_or_else(|| {
                Error::invalid(format!("--timezone {name:?} is not a zone such as Europe/Paris or -08:00"))
            })
        };
        require(self.regex.is_some() || self.regex_field.is_none(), "--regex-field needs --regex")?;
        let has_no_time_field = self.time_field.as_ref().is_some_and(|field| field.0 == "none");
        let trace = self.trace()?;
        Ok(InputOptions {
            format: if trace.is_some() { Some(Format::Text) } else { self.format },
            trace,
            text_field: self.text_field.clone().map(|field| field.0),
            time_field: self.time_field.clone().map(|field| field.0).filter(|_| !has_no_time_field),
            has_no_time_field,
            calendar: Calendar {
                format: self.time_format.clone(),
                zone: self.timezone.as_deref().map(zone).transpose()?,
                written: None,
            },
            regex: self.regex.as_deref().map(|pattern| self.compiled(pattern)).transpose()?,
            regex_field: self.regex_field.clone().map(|field| field.0),
            encoding: self.encoding.as_deref().map(encoding).transpose()?,
            markup: self.markup,
            decimal_mark: self.decimal_mark,
            columns: self
                .columns
                .iter()
                .flat_map(|names| names.split(','))
                .map(|name| name.trim().to_owned())
                .collect(),
            ..InputOptions::default()
        })
    }

    fn trace(&self) -> Result<Option<Trace>> {
        let &Self { format, record_size, key_bytes, .. } = self;
        let number = format.and_then(Format::number);
        let trace = Trace::new(number, record_size.map(|size| size.0), key_bytes)?;
        let of_trace = Self { format: number.and(format), record_size, key_bytes, ..Self::default() };
        let flags = "--record-size, --key-bytes and a --format such as u32be";
        require(trace.is_none() || *self == of_trace, format_args!("a binary trace is read with only {flags}"))?;
        Ok(trace)
    }

    fn compiled(&self, pattern: &str) -> Result<Regex> {
        let regex = Regex::new(pattern)
            .map_err(|error| Error::invalid(format!("--regex: {}", regex_fault(pattern, &error))))?;
        let has_text = self.text_field.is_some() || regex.capture_names().flatten().next().is_some();
        require(has_text, r"--regex needs a group named text, as in 'from (?<text>\S+)', or --text-field")?;
        Ok(regex)
    }
}
