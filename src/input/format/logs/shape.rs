//! The shapes of the usual lines of access logs, syslog and logfmt. Each is a narrower case of what `split` takes.

use super::repeats::{MESSAGE, may_be_repetition};
use super::split::syslog_time_len;
use super::timed::continues_syslog;
use crate::input::format::columns::{Cell, Columns};
use crate::input::format::shapes::{Kind, Measure, Shape, Slots, Tracer};

pub type Trace = fn(Tracer<'_>, &Columns) -> Option<Shape>;

fn slots_of(column: usize, columns: &Columns) -> Slots {
    let fields = columns.fields.iter().map(|field| *field == Cell::At(column));
    Slots::new(columns.text == column, columns.time == [column], fields)
}

/// The slots of a named column in which a hyphen stands for no value.
fn slots_named(name: &str, columns: &Columns) -> Slots {
    let column = columns.names.iter().position(|known| known == name);
    column.map_or(Slots::NONE, |column| slots_of(column, columns).with_hyphen_as_empty())
}

fn is_any_read(names: &[&str], columns: &Columns) -> bool {
    let mut named = columns.names.iter().enumerate().filter(|(_, name)| names.contains(&name.as_str()));
    named.any(|(column, _)| columns.reads(column..column + 1))
}

fn is_read_in_any_case(key: &str, columns: &Columns) -> bool {
    let column = columns.names.iter().position(|name| name.eq_ignore_ascii_case(key));
    column.is_some_and(|column| columns.reads(column..column + 1))
}

fn is_at_end(line: &Tracer<'_>) -> bool {
    matches!(line.rest(), "\n" | "\r\n")
}

pub fn access(mut line: Tracer<'_>, columns: &Columns) -> Option<Shape> {
    let slots = |name| slots_named(name, columns);
    let has_virtual_host = line.rest().split(' ').nth(1) != Some("-");
    if has_virtual_host {
        line.value(Kind::Address, Slots::NONE)?;
        line.fixed(" ")?;
    }
    line.value(Kind::Address, slots("client"))?;
    line.fixed(" - ")?;
    line.value(Kind::Word, slots("user"))?;
    line.fixed(" [")?;
    line.value(Kind::Bracketed, slots("time"))?;
    line.fixed("] \"")?;
    request(&mut line, columns)?;
    line.fixed("\" ")?;
    line.value(Kind::Word, slots("status"))?;
    line.fixed(" ")?;
    line.value(Kind::Word, slots("bytes"))?;
    if is_at_end(&line) {
        return Some(line.end());
    }
    line.fixed(" ")?;
    if is_any_read(&["referrer", "agent"], columns) {
        line.fixed("\"")?;
        line.value(Kind::Quoted, slots("referrer"))?;
        line.fixed("\" \"")?;
        line.value(Kind::Quoted, slots("agent"))?;
        line.fixed("\"")?;
        if is_at_end(&line) {
            return Some(line.end());
        }
        line.fixed(" ")?;
    }
    Some(line.end_with(Kind::Ignored, Slots::NONE))
}

fn request(line: &mut Tracer<'_>, columns: &Columns) -> Option<()> {
    let slots = |name| slots_named(name, columns);
    if !is_any_read(&["method", "path", "query", "protocol"], columns) {
        return line.value(Kind::Quoted, slots("request"));
    }
    if is_any_read(&["request"], columns) {
        return None;
    }
    line.value(Kind::Word, slots("method"))?;
    line.fixed(" ")?;
    line.value(Kind::Path, slots("path"))?;
    if line.fixed("?").is_some() {
        line.value(Kind::Query, slots("query"))?;
    }
    line.fixed(" ")?;
    line.value(Kind::Protocol, slots("protocol"))
}

/// A line as it stands in a file: with no priority, and with a host and a tag.
pub fn syslog(mut line: Tracer<'_>, columns: &Columns) -> Option<Shape> {
    let slots = |name| slots_named(name, columns);
    line.value(Kind::Measured(Measure(time_that_starts_record)), slots("time"))?;
    line.fixed(" ")?;
    line.value(Kind::Tag, slots("host"))?;
    line.fixed(" ")?;
    line.value(Kind::Tag, slots("app"))?;
    if line.fixed("[").is_some() {
        line.value(Kind::Tag, slots("pid"))?;
        line.fixed("]")?;
    }
    line.fixed(": ")?;
    line.value(Kind::Measured(Measure(|message| (!may_be_repetition(message)).then_some(0))), Slots::NONE)?;
    let kind = if is_any_read(&["message"], columns) { Kind::Message } else { Kind::Ignored };
    Some(line.end_with(kind, slots_of(MESSAGE, columns)))
}

fn time_that_starts_record(line: &[u8]) -> Option<usize> {
    let starts_as_a_time = line.first()?.is_ascii_alphanumeric() && !line.starts_with(b"1 ");
    if starts_as_a_time && !continues_syslog(line) { syslog_time_len(line.trim_ascii_end()) } else { None }
}

/// A line in which each key has a value, and comes once.
pub fn logfmt(mut line: Tracer<'_>, columns: &Columns) -> Option<Shape> {
    let whole_line = columns.names.len().checked_sub(1)?;
    if columns.reads(whole_line..whole_line + 1) {
        return None;
    }
    let mut keys = Vec::new();
    loop {
        let (key, _) = line.rest().split_once('=')?;
        let starts_as_a_name = key.starts_with(|first: char| first.is_ascii_alphabetic() || "_@".contains(first));
        if !starts_as_a_name || key.bytes().any(|byte| byte <= b' ') || keys.contains(&key) {
            return None;
        }
        keys.push(key);
        let column = columns.names.iter().position(|name| name == key);
        if column.is_none() && is_read_in_any_case(key, columns) {
            return None;
        }
        let slots = column.map_or(Slots::NONE, |column| slots_of(column, columns));
        line.fixed(key)?;
        line.fixed("=")?;
        if line.fixed("\"").is_some() {
            line.value(Kind::Quoted, slots)?;
            line.fixed("\"")?;
        } else {
            line.value(Kind::Unquoted, slots)?;
        }
        if line.rest().trim_ascii().is_empty() {
            return Some(line.end());
        }
        line.fixed(" ")?;
        while line.fixed(" ").is_some() {}
    }
}
