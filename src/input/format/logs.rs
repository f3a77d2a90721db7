//! Parses lines of any shape, by a regular expression.

use regex::Regex;

use super::timestamp::TimeReader;
use crate::input::Records;
use crate::support::error::excerpt;

pub fn parse(input: &str, regex: &Regex, mut times: Option<&mut TimeReader>, records: &mut Records) {
    let [text, time] = ["text", "time"].map(|wanted| regex.capture_names().position(|name| name == Some(wanted)));
    let mut groups = regex.capture_locations();
    for line in input.lines() {
        if line.trim_ascii().is_empty() {
        } else if regex.captures_read(&mut groups, line).is_none() {
            records.skip(|| format!("{} does not match --regex", excerpt(line.as_bytes())));
        } else {
            let found = |group: Option<usize>| {
                group.and_then(|group| groups.get(group)).map_or(&[][..], |(start, end)| &line.as_bytes()[start..end])
            };
            if let Some(time) = records.read_time(times.as_deref_mut(), found(time)) {
                records.push_copy(time, found(text));
            }
        }
        records.lines += 1;
    }
}
