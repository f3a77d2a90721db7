//! The requests of an access log, made ready to send.

use std::collections::BTreeMap;
use std::path::Path;

use http::Method;
use itertools::Itertools;

use super::settings::Settings;
use crate::harness::{Asked, Request, Tape, TapeReader, TapeWriter, Values, escaped};
use crate::input::Verbatim;
use crate::support::error::{Error, Result};
use crate::support::interrupt;
use crate::support::notice::Notify;
use crate::support::units::require;

/// The names that web servers give these fields. The whole request line, or else the first target that is there, is used.
const METHODS: [&str; 4] = ["method", "request_method", "request.method", "RequestMethod"];
const TARGETS: [&str; 6] = ["request_uri", "request.uri", "RequestPath", "url", "uri", "path"];
const STATUSES: [&str; 3] = ["status", "status_code", "DownstreamStatus"];
const REQUEST_LINE: &str = "request";
/// The cause for which a line that holds no request is left out.
const UNREADABLE: &str = "unreadable";
/// A scanner can fill a log with made-up methods.
const MAX_CAUSES: usize = 12;

struct Logged {
    method: Method,
    target: String,
    status: u16,
}

/// `fields` are in the order of [`field_names`].
fn logged(fields: &[Option<String>]) -> Option<Logged> {
    let (line, rest) = fields.split_first()?;
    let (methods, rest) = rest.split_at(METHODS.len());
    let (targets, statuses) = rest.split_at(TARGETS.len());
    let first = |values: &'_ [Option<String>]| values.iter().flatten().find(|value| !value.is_empty()).cloned();
    let (method, target) = match line.as_ref().and_then(|line| line.split_once(' ')) {
        Some((method, rest)) => {
            let target = rest.rsplit_once(" HTTP/").map_or(rest, |(target, _)| target);
            (method.to_owned(), target.to_owned())
        }
        None => (first(methods)?, first(targets)?),
    };
    // A request for a proxy names a host. Only its path is sent, so that the service is not asked to call anyone.
    let after_host = target.split_once("://").filter(|_| !target.starts_with('/'));
    let path = after_host.map_or(&*target, |(_, rest)| rest.find('/').map_or("/", |start| &rest[start..]));
    let method =
        method.to_uppercase().parse().ok().filter(|_| method.bytes().all(|byte| byte.is_ascii_alphabetic()))?;
    let status = first(statuses).and_then(|status| status.parse().ok()).unwrap_or(0);
    path.starts_with('/').then(|| Logged { method, target: escaped(path), status })
}

fn field_names() -> Vec<&'static str> {
    [&[REQUEST_LINE][..], &METHODS, &TARGETS, &STATUSES].concat()
}

/// Says how many requests are left out, and why. With `keeps_pace`, the tape also has their times.
pub fn read(path: &Path, settings: &Settings, keeps_pace: bool, notify: &Notify) -> Result<Tape> {
    let allowed =
        if settings.replay_methods.is_empty() { "GET,HEAD".to_owned() } else { settings.replay_methods.join(",") };
    let is_allowed =
        |method: &Method| allowed.split(',').any(|name| name == "all" || name.eq_ignore_ascii_case(method.as_str()));
    let mut file = Verbatim::open(path, &settings.reading, keeps_pace, &field_names())?;
    let mut tape = TapeWriter::sorting()?;
    let mut total = 0;
    let mut left_out = BTreeMap::<String, u64>::new();
    let mut first_unreadable = None;
    file.for_each(|mut record| {
        interrupt::check()?;
        total += 1;
        let time = if keeps_pace { record.time().map(|(_, time)| Some(time)) } else { Ok(None) };
        let cause = match (logged(&record.fields()), time) {
            (Some(Logged { method, target, status }), Ok(time)) if is_allowed(&method) => {
                return tape.push(
                    [&[&status.to_le_bytes()[..], method.as_str().as_bytes()].concat(), target.as_bytes()],
                    time,
                );
            }
            (Some(Logged { method, .. }), Ok(_))
                if left_out.len() < MAX_CAUSES || left_out.contains_key(method.as_str()) =>
            {
                method.to_string()
            }
            (Some(_), Ok(_)) => "others".to_owned(),
            (_, time) => {
                first_unreadable.get_or_insert((record.line, time.err()));
                UNREADABLE.to_owned()
            }
        };
        *left_out.entry(cause).or_default() += 1;
        Ok(())
    })?;

    let name = &file.name;
    if let Some((line, time_fault)) = first_unreadable.filter(|_| 10 * left_out[UNREADABLE] > total.max(10)) {
        let cause = time_fault.unwrap_or_else(|| "it holds no request line, nor a method and a path".to_owned());
        let count = left_out[UNREADABLE];
        return Err(Error::at_line(name, line, format!("{cause}, and {count} of {total} lines cannot be replayed")));
    }
    let causes = left_out.iter().sorted_by_key(|(_, count)| std::cmp::Reverse(**count));
    let causes = causes.map(|(cause, count)| format!("{count} {cause}")).join(", ");
    let has_other_methods = left_out.keys().any(|cause| cause != UNREADABLE);
    let remedy = if has_other_methods { ". --replay-methods names the methods to send" } else { "" };
    let tape = tape.finish()?;
    require(total > 0, format_args!("{name} has no request"))?;
    if !left_out.is_empty() {
        notify(format!(
            "{name}: {} of {total} requests are not sent: {causes}{remedy}",
            left_out.values().sum::<u64>()
        ));
    }
    tape.ok_or_else(|| Error::invalid(format!("{name} has no request to send")))
}

/// Writes the tape's next request, with the headers of `base` and under its path.
pub fn write_next(tape: &mut TapeReader, base: &Request, values: Values<'_>, bytes: &mut Vec<u8>) -> Result<Asked> {
    let [status_and_method, target] = tape.next_record()?;
    let damaged = || Error::invalid("a temporary file of the requests is damaged");
    let (status, method) = status_and_method.split_first_chunk().ok_or_else(damaged)?;
    let method = Method::from_bytes(method).map_err(|_| damaged())?;
    let recorded_status = Some(u16::from_le_bytes(*status));
    Ok(Asked { recorded_status, ..base.write_below(&method, target, values, bytes) })
}
