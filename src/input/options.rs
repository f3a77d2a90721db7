//! How to read an input, as a user names it and ready for use.

use regex::Regex;

use super::Format;
use super::dates::{Calendar, zone_named};
use crate::error::{Error, Result};

/// As one of the fields, it gives the whole record as a JSON object.
pub const WHOLE_RECORD: &str = "*";
pub const MAX_FIELDS: usize = 60;

/// How to read the input. What is `None` is worked out from the input itself.
#[derive(Clone, Debug)]
pub struct InputOptions {
    pub format: Option<Format>,
    pub text_field: Option<String>,
    /// What the user knows the text as, and so the start of the flag that names its field.
    pub text_role: &'static str,
    pub time_field: Option<String>,
    /// More fields to read beside the text, for `Records::rows`. Any of them may be absent.
    pub fields: Vec<String>,
    pub calendar: Calendar,
    /// With the groups `text` and, if it has one, `time`.
    pub regex: Option<Regex>,
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// Records are stamped by their place in the input, so their own times do not matter.
    pub ignore_times: bool,
    pub read_size: usize,
}

impl Default for InputOptions {
    fn default() -> Self {
        Self {
            format: None,
            text_field: None,
            text_role: "text",
            time_field: None,
            fields: Vec::new(),
            calendar: Calendar::default(),
            regex: None,
            encoding: None,
            ignore_times: false,
            read_size: 64 << 10,
        }
    }
}

#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct Reading {
    pub format: Option<Format>,
    pub text_field: Option<String>,
    pub time_field: Option<String>,
    pub time_format: Option<String>,
    pub timezone: Option<String>,
    pub regex: Option<String>,
    pub encoding: Option<String>,
}

impl Reading {
    pub fn options(self) -> Result<InputOptions> {
        let encoding = |label: String| {
            let found = encoding_rs::Encoding::for_label_no_replacement(label.replace("latin-1", "latin1").as_bytes());
            found.ok_or_else(|| {
                Error::invalid(format!("--encoding {label:?} is not a name such as utf-16le, latin1 or shift_jis"))
            })
        };
        let zone = |name: String| {
            zone_named(&name).ok_or_else(|| {
                Error::invalid(format!("--timezone {name:?} is not a zone such as Europe/Paris or -08:00"))
            })
        };
        if self.regex.is_some() && (self.format.is_some() || self.text_field.is_some() || self.time_field.is_some()) {
            return Err(Error::invalid("--regex takes the place of --format, --text-field and --time-field"));
        }
        Ok(InputOptions {
            format: self.format,
            text_field: self.text_field,
            time_field: self.time_field,
            calendar: Calendar { format: self.time_format, zone: self.timezone.map(zone).transpose()? },
            regex: self.regex.as_deref().map(with_groups).transpose()?,
            encoding: self.encoding.map(encoding).transpose()?,
            ..InputOptions::default()
        })
    }
}

fn with_groups(pattern: &str) -> Result<Regex> {
    let last_line = |error: regex::Error| error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
    let regex = Regex::new(pattern).map_err(|error| Error::invalid(format!("--regex: {}", last_line(error))))?;
    match regex.capture_names().any(|name| name == Some("text")) {
        true => Ok(regex),
        false => Err(Error::invalid(r"--regex needs a group named text, as in '^(?<time>\S+) (?<text>.*)'")),
    }
}
