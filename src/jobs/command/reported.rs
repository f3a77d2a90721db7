//! Figures that a command prints itself.

use itertools::Itertools;
use regex::{Regex, RegexBuilder};

use super::metrics::cost;
use super::settings::Settings;
use crate::harness::{Better, Metric, Unit};
use crate::support::error::{Error, Result, excerpt, regex_fault};
use crate::support::units::require;

pub struct Reported {
    pub metric: Metric,
    pattern: Regex,
}

impl Reported {
    pub fn all(settings: &Settings) -> Result<Vec<Self>> {
        let all: Vec<_> = settings.metric.iter().map(|given| Self::new(given, settings)).try_collect()?;
        let names = || all.iter().map(|reported| &reported.metric.name);
        require(names().all_unique(), "two --metric have the same name")?;
        match settings.higher_is_better.iter().find(|name| !names().contains(name)) {
            Some(name) => Err(Error::invalid(format!("--higher-is-better {name}: no --metric has that name"))),
            None => Ok(all),
        }
    }

    fn new(given: &str, settings: &Settings) -> Result<Self> {
        let refuse = |fault: &str| Error::invalid(format!("--metric {given}: {fault}"));
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c));
        let parts = given.split_once('=').filter(|(name, pattern)| is_name(name) && !pattern.is_empty());
        let (name, pattern) = parts.ok_or_else(|| refuse("write NAME=REGEX, such as 'rate=([0-9.]+) ops/s'"))?;
        require(
            name != "instructions" || !settings.instructions,
            "--metric and --instructions both give instructions",
        )?;
        let pattern = RegexBuilder::new(pattern).multi_line(true).crlf(true).build();
        let pattern = pattern.map_err(|error| refuse(&regex_fault(&error)))?;
        let better =
            if settings.higher_is_better.iter().any(|higher| higher == name) { Better::Higher } else { Better::Lower };
        // The prefix keeps a name such as `seconds` apart from our own keys.
        Ok(Self { metric: cost(&format!("reported_{name}"), name, Unit::Count, name).better(better), pattern })
    }

    /// The number in the last match, in the first of the outputs that has one.
    pub fn read(&self, outputs: [&str; 2]) -> Result<f64, String> {
        let name = &self.metric.name;
        let found = outputs.iter().find_map(|output| self.pattern.captures_iter(output).last());
        let found = found.ok_or_else(|| format!("printed nothing that matches --metric {name}={}", self.pattern))?;
        let text = found.iter().skip(1).flatten().next().unwrap_or(found.get_match()).as_str().trim();
        let whole = text.split('.').next().unwrap_or_default();
        let has_thousands = !whole.starts_with('0') && whole.split(',').skip(1).all(|digits| digits.len() == 3);
        let number = text.replace('_', "").replace(',', if has_thousands { "" } else { "." }).parse().ok();
        number.filter(|number: &f64| number.is_finite() && *number >= 0.0).ok_or_else(|| {
            let text = excerpt(text.as_bytes());
            format!("gave {text} for --metric {name}, which needs a number that is 0 or more in its first group")
        })
    }
}

#[test]
fn the_last_match_counts_and_standard_output_comes_first() {
    let reported = Reported::new(r"rate=^rate (\S+)$", &Settings::default()).unwrap();
    assert_eq!(reported.read(["rate 1\r\nrate 1,250.5\r\n", "rate 3"]), Ok(1250.5));
    assert_eq!(reported.read(["", "rate 0,250"]), Ok(0.25));
    assert!(reported.read(["rate -1", ""]).unwrap_err().contains("0 or more"));
    assert!(reported.read(["no rate 1", ""]).unwrap_err().contains("nothing that matches"));
}
