//! How to read an input, in the form that the parsers use.

use std::time::Duration;

use regex::Regex;

use super::dates::Calendar;
use super::trace::{Number, Trace};
use crate::support::number::Notation;
use crate::support::simd::Isa;
use crate::support::units::choice;

choice! {
    Format {
        Text = "text", Tsv = "tsv", Csv = "csv", Jsonl = "jsonl",
        Syslog = "syslog", Combined = "combined", Common = "common", Logfmt = "logfmt", W3c = "w3c",
        Zeek = "zeek", Cri = "cri", Docker = "docker", Sse = "sse", Timed = "timed",
        U32be = "u32be", U32le = "u32le", U64be = "u64be", U64le = "u64le",
    }
}

choice! {
    Markup { None = "none", Html = "html" }
}

impl Format {
    /// The key of a binary trace in this format.
    pub(in crate::input) fn number(self) -> Option<Number> {
        match self {
            Self::U32be => Some(Number::BigEndian(4)),
            Self::U32le => Some(Number::LittleEndian(4)),
            Self::U64be => Some(Number::BigEndian(8)),
            Self::U64le => Some(Number::LittleEndian(8)),
            _ => None,
        }
    }
}

/// The name that a compressed file has once it is unpacked.
pub fn unpacked_name(name: &str) -> &str {
    [".gz", ".zst", ".xz"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}

pub fn format_of_name(name: &str) -> Option<Format> {
    let name = name.to_ascii_lowercase();
    match unpacked_name(&name).rsplit_once('.')?.1 {
        "tsv" => Some(Format::Tsv),
        "csv" => Some(Format::Csv),
        "jsonl" | "ndjson" | "json" => Some(Format::Jsonl),
        _ => None,
    }
}

/// The name of a pseudo-field that holds the whole record as a JSON object.
pub const WHOLE_RECORD: &str = "*";
pub const MAX_FIELDS: usize = 60;

/// How to read the input. Options that are `None` are detected from the input itself.
#[derive(Clone, Debug)]
pub struct InputOptions {
    pub format: Option<Format>,
    /// The input is binary. Its keys are read as lines of text.
    pub trace: Option<Trace>,
    pub text_field: Option<String>,
    /// What messages call the text field, such as "text" or "type". Its flag is `--{text_role}-field`.
    pub text_role: &'static str,
    /// The names by which the text is found if no field is given, in order of preference.
    pub text_names: &'static [&'static str],
    pub time_field: Option<String>,
    /// Records are stamped on arrival, whatever times they hold.
    pub has_no_time_field: bool,
    /// Extra fields to read in addition to the text, for `Records::rows`. Any of them may be absent.
    pub fields: Vec<String>,
    /// The indexes of those that the job needs as numbers. A number in them that could be read in two ways ends the run.
    pub numeric_fields: Vec<usize>,
    /// The names of those that the job counts as texts. They are found as `text_field` is.
    pub other_texts: Vec<String>,
    pub decimal_mark: Option<Notation>,
    /// For some extra fields, the names to try if the input has none of that name.
    pub stand_ins: &'static [(&'static str, &'static [&'static str])],
    /// Whether a table or a log gives `WHOLE_RECORD` as it is written, and not as JSON.
    pub keeps_records_as_written: bool,
    /// Whether an extra field that is a JSON list is given as it is written, and one that is an object is empty.
    pub keeps_lists: bool,
    /// Only the extra fields are used, so JSON events need no text.
    pub is_text_unused: bool,
    /// The names of the inputs that need no text field, though the others do.
    pub without_text: Vec<String>,
    /// The names of the columns of a table that has no header.
    pub columns: Vec<String>,
    pub calendar: Calendar,
    /// Whether a log's times with no zone are in the machine's zone, and not in UTC.
    pub has_local_times: bool,
    /// A regex for log lines, whose named groups are the fields.
    pub regex: Option<Regex>,
    /// The field in which the regex is sought, in place of each line.
    pub regex_field: Option<String>,
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// Records are stamped by their place in the input, so their own times do not matter.
    pub ignore_times: bool,
    /// That is for a window of records, and not for a `--rate`.
    pub numbers_records: bool,
    /// The source gives each record a time, which is used if the record has no time field.
    pub has_message_times: bool,
    pub markup: Option<Markup>,
    /// How long a live input's first records may be held back, to see more of them before its fields are chosen.
    pub sample_timeout: Duration,
    pub read_size: usize,
    pub isa: Isa,
}

impl InputOptions {
    /// The names that an extra field may have in the input, in order of preference.
    pub fn names_of<'a>(&self, field: &'a str) -> Vec<&'a str> {
        let stand_ins = self.stand_ins.iter().filter(|(name, _)| name.eq_ignore_ascii_case(field));
        [field].into_iter().chain(stand_ins.flat_map(|(_, others)| others.iter().copied())).collect()
    }
}

impl Default for InputOptions {
    fn default() -> Self {
        Self {
            format: None,
            trace: None,
            text_field: None,
            text_role: "text",
            text_names: super::fields::TEXT_NAMES,
            keeps_lists: false,
            time_field: None,
            has_no_time_field: false,
            fields: Vec::new(),
            numeric_fields: Vec::new(),
            other_texts: Vec::new(),
            decimal_mark: None,
            stand_ins: &[],
            keeps_records_as_written: false,
            is_text_unused: false,
            without_text: Vec::new(),
            columns: Vec::new(),
            calendar: Calendar::default(),
            has_local_times: true,
            regex: None,
            regex_field: None,
            encoding: None,
            ignore_times: false,
            numbers_records: false,
            has_message_times: false,
            markup: None,
            sample_timeout: Duration::from_millis(750),
            read_size: 64 << 10,
            isa: Isa::best(),
        }
    }
}
