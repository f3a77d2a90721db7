//! Splits a record of each named log format into its cells, which are in the order of the format's names.

use std::borrow::Cow;

use super::escapes::backslashes;
use super::timed::{TimePlace, time_and_message};
use crate::input::format::columns::Columns;
use crate::input::format::date_syntax::{timestamp_len, unix_time_len};
use crate::input::format::json::data_of;

pub type Cells<'a> = Vec<Cow<'a, str>>;

/// The name of a last column that holds a logfmt line whole, for logs that have no message.
pub const WHOLE_LINE: &str = "record";

const LEVELS: [&str; 8] = ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"];
const FACILITIES: [&str; 24] = [
    "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp", "ntp",
    "audit", "alert", "clock", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
];

/// Takes a word and the space after it off the front.
#[inline]
fn word<'a>(rest: &mut &'a str) -> &'a str {
    let end = rest.bytes().position(|byte| byte == b' ' || byte == b'\t').unwrap_or(rest.len());
    let word = &rest[..end];
    *rest = rest.get(end + 1..).unwrap_or_default();
    word
}

/// Where `closing` first stands in `text` with no backslash before it.
#[inline]
fn unescaped(closing: u8, text: &str) -> Option<usize> {
    let mut from = 0;
    loop {
        let found = from + memchr::memchr2(closing, b'\\', text.as_bytes().get(from..)?)?;
        if text.as_bytes()[found] == closing {
            return Some(found);
        }
        from = found + 2;
    }
}

/// Takes a text in quotes and the space after it off the front. Its escapes stay as they are.
#[inline]
fn quoted<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let inside = rest.strip_prefix('"')?;
    let end = unescaped(b'"', inside)?;
    *rest = inside[end + 1..].trim_ascii_start();
    Some(&inside[..end])
}

/// The text in quotes that starts `rest`, if a logger has left quotes within it unescaped, as in `"a "b" c"`.
fn with_inner_quotes(rest: &str) -> Option<&str> {
    let inside = rest.strip_prefix('"')?;
    let next_quote = |after: usize| Some(after + 1 + unescaped(b'"', &inside[after + 1..])?);
    let opens_pair = |quote: usize| {
        let is_after_gap = inside[..quote].ends_with([' ', '(', '[', '=']);
        is_after_gap && inside[quote + 1..].starts_with(char::is_alphanumeric)
    };
    let mut quote = unescaped(b'"', inside).filter(|&quote| opens_pair(quote))?;
    while opens_pair(quote) {
        quote = next_quote(next_quote(quote)?)?;
    }
    Some(&inside[..quote])
}

/// Logs write a hyphen for a field that has no value.
#[inline]
fn value(cell: &str) -> Cow<'_, str> {
    Cow::Borrowed(if cell == "-" { "" } else { cell })
}

/// What follows RFC 5424's structured data, which is a hyphen or a run of elements. Heroku leaves it out.
fn after_structured_data(mut rest: &str) -> Option<&str> {
    if let Some(message) = rest.strip_prefix('-').filter(|message| message.is_empty() || message.starts_with(' ')) {
        return Some(message);
    }
    while rest.starts_with('[') {
        rest = &rest[unescaped(b']', rest)? + 1..];
    }
    Some(rest)
}

/// The length of the time that starts a line. One in a spelling that we do not know ends with its clock.
#[inline]
pub fn syslog_time_len(line: &[u8]) -> Option<usize> {
    if let [_, _, _, b' ', _, _, b' ', _, _, b':', _, _, b':', _, _, b' ', b'a'..=b'z', ..] = line {
        return Some("Mar  1 10:00:00".len());
    }
    let known = timestamp_len(line).or_else(|| unix_time_len(line));
    known.filter(|&len| line.get(len) == Some(&b' ')).or_else(|| {
        let colon = line.iter().take(24).position(|&byte| byte == b':')?;
        Some(colon + line[colon..].iter().take_while(|byte| !matches!(byte, b' ' | b'\t')).count())
    })
}

/// Takes a time and the space after it off the front.
#[inline]
fn syslog_time<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let (time, after) = rest.split_at(syslog_time_len(rest.as_bytes())?);
    *rest = after.get(1..).unwrap_or_default();
    Some(time)
}

/// RFC 5424, RFC 3164, and the files of rsyslog and journalctl, which have no priority and may have an ISO time.
pub fn syslog<'a>(line: &'a str, _: &Columns, cells: &mut Cells<'a>) -> Option<()> {
    let (priority, mut rest) = match line.strip_prefix('<') {
        Some(rest) => {
            let (number, rest) = rest.split_once('>')?;
            (Some(number.parse::<usize>().ok()?), rest)
        }
        None => (None, line),
    };
    let [level, facility] = match priority {
        Some(priority) => [LEVELS[priority % 8], FACILITIES.get(priority / 8)?],
        None => [""; 2],
    };
    let [time, host, app, pid] = if let Some(after) = rest.strip_prefix("1 ") {
        rest = after;
        let time = word(&mut rest);
        let host = word(&mut rest);
        let app = word(&mut rest);
        let pid = word(&mut rest);
        let _message_id = word(&mut rest);
        rest = after_structured_data(rest)?.trim_start_matches([' ', '\u{feff}']);
        [time, host, app, pid]
    } else {
        let time = syslog_time(&mut rest)?;
        let mut after = rest;
        let first = word(&mut after);
        let (host, maybe_tag) = if first.ends_with(':') {
            ("", first)
        } else {
            rest = after;
            (first, word(&mut after))
        };
        let mut tag = "";
        if let Some(name) = maybe_tag.strip_suffix(':') {
            tag = name;
            rest = after;
        }
        let bracket = tag.bytes().position(|byte| byte == b'[');
        let (app, pid) = bracket.map_or((tag, ""), |at| (&tag[..at], tag[at + 1..].trim_end_matches(']')));
        [time, host, app, pid]
    };
    cells.extend([value(time), value(host), value(app), value(pid), rest.into(), level.into(), facility.into()]);
    Some(())
}

/// Many programs start their lines with an ISO time, a level and a name, which could pass for a host and a tag.
pub fn is_typical_syslog(line: &str, cells: &Cells<'_>) -> bool {
    let is_host = cells[1].starts_with(|c: char| c.is_ascii_alphanumeric())
        && !["trace", "debug", "info", "warn", "warning", "error", "fatal", "critical"]
            .contains(&&*cells[1].to_lowercase());
    let has_tag = !cells[2].is_empty();
    let is_classic = cells[0].find(' ') == Some(3) && cells[0].split_ascii_whitespace().count() == 3;
    let starts_with_digit = line.starts_with(|c: char| c.is_ascii_digit());
    let is_of_syslog = if starts_with_digit { has_tag && !cells[0].contains(' ') } else { has_tag || is_classic };
    line.starts_with('<') || (is_host && is_of_syslog && !line.starts_with('['))
}

/// Takes an address off the front, or the first of a list such as `X-Forwarded-For` holds.
#[inline]
fn first_address<'a>(rest: &mut &'a str) -> &'a str {
    let first = word(rest);
    let mut last = first;
    while last.ends_with(',') {
        last = word(rest);
    }
    first.bytes().position(|byte| byte == b',').map_or(first, |comma| &first[..comma])
}

/// The client and the user, from what stands before an access log's time. A virtual host may come first.
#[inline]
fn client_and_user(mut rest: &str) -> [&str; 2] {
    let mut client = first_address(&mut rest);
    if !rest.starts_with("- ") && rest.bytes().filter(|&byte| byte == b' ').count() >= 2 {
        client = first_address(&mut rest);
    }
    word(&mut rest);
    [client, if rest == "\"\"" { "" } else { rest }]
}

/// The method, the path, the query and the protocol. A client may send spaces in its target, or a whole URL.
#[inline]
fn parts_of_request(mut request: &str) -> [&str; 4] {
    let method = word(&mut request);
    let space = request.bytes().rposition(|byte| byte == b' ');
    let space = space.filter(|&at| request[at + 1..].contains('/'));
    let (mut target, protocol) = space.map_or((request, ""), |at| (&request[..at], &request[at + 1..]));
    if !target.starts_with('/')
        && let Some((scheme, rest)) = target.split_once("://")
        && scheme.bytes().all(|byte| byte.is_ascii_alphabetic())
    {
        target = rest.find(['/', '?']).map_or("/", |end_of_host| &rest[end_of_host..]);
    }
    let mark = target.bytes().position(|byte| byte == b'?');
    let (path, query) = mark.map_or((target, ""), |at| (&target[..at], &target[at + 1..]));
    [method, path, query, protocol]
}

/// The common log format, with or without the referrer and the agent.
pub fn access<'a>(line: &'a str, columns: &Columns, cells: &mut Cells<'a>) -> Option<()> {
    // A client chooses its user's name, and may put brackets in it. Quotes in it are escaped.
    let is_after_time = |&quote: &usize| line[..quote].trim_ascii_end().ends_with(']');
    let (start, mut rest) = line.split_at(memchr::memchr_iter(b'"', line.as_bytes()).find(is_after_time)?);
    let start = start.trim_ascii_end();
    let open = memchr::memrchr(b'[', start.as_bytes())?;
    let [client, user] = client_and_user(start[..open].trim_ascii_end());
    let request = quoted(&mut rest)?;
    let status = word(&mut rest);
    let bytes = word(&mut rest);
    cells.extend([&start[open + 1..start.len() - 1], client, user, request].map(value));
    // The rest of the line is most of it, and most jobs read none of that.
    let [method, path, query, protocol] = if columns.reads(4..8) { parts_of_request(request) } else { [""; 4] };
    let mut rest = if columns.reads(10..12) { rest } else { "" };
    let referrer = quoted(&mut rest).unwrap_or_default();
    let agent = with_inner_quotes(rest).or_else(|| quoted(&mut rest)).unwrap_or_default();
    cells.extend([method, path, query, protocol, status, bytes, referrer, agent].map(value));
    (!status.is_empty()).then_some(())
}

/// The keys and values of a logfmt line. A key that stands alone has no value.
pub fn pairs(mut rest: &str) -> impl Iterator<Item = (&str, Option<Cow<'_, str>>)> {
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        if rest.is_empty() {
            return None;
        }
        let end = rest.bytes().position(|byte| matches!(byte, b'=' | b' ' | b'\t')).unwrap_or(rest.len());
        let (key, after) = rest.split_at(end);
        let Some(after_sign) = after.strip_prefix('=') else {
            rest = after;
            return Some((key, None));
        };
        rest = after_sign;
        let value = match quoted(&mut rest) {
            Some(text) => backslashes(text),
            None => word(&mut rest).into(),
        };
        Some((key, Some(value)))
    })
}

pub fn logfmt<'a>(line: &'a str, columns: &Columns, cells: &mut Cells<'a>) -> Option<()> {
    let mut has_pair = false;
    cells.resize(columns.names.len().saturating_sub(1), Cow::Borrowed(""));
    for (key, value) in pairs(line) {
        has_pair |= value.is_some();
        let in_other_case = || {
            let column = columns.names.iter().position(|name| name.eq_ignore_ascii_case(key))?;
            (value.is_some() && cells.get(column)?.is_empty()).then_some(column)
        };
        let column = columns.names.iter().position(|name| name == key).or_else(in_other_case);
        if let Some(cell) = column.and_then(|column| cells.get_mut(column)) {
            *cell = value.unwrap_or(Cow::Borrowed("true"));
        }
    }
    cells.push(line.into());
    has_pair.then_some(())
}

/// Takes a W3C string, in which a quote is doubled, and the space after it off the front.
fn doubly_quoted<'a>(rest: &mut &'a str) -> Option<Cow<'a, str>> {
    let inside = rest.strip_prefix('"')?;
    let mut end = inside.find('"')?;
    while inside[end + 1..].starts_with('"') {
        end += 2 + inside[end + 2..].find('"')?;
    }
    if !matches!(inside.as_bytes().get(end + 1), None | Some(b' ' | b'\t')) {
        return None;
    }
    *rest = inside[end + 1..].trim_ascii_start();
    let text = &inside[..end];
    Some(if text.contains('"') { text.replace("\"\"", "\"").into() } else { value(text) })
}

/// The W3C extended format, as IIS writes it with spaces and CloudFront with tabs.
pub fn w3c<'a>(mut line: &'a str, columns: &Columns, cells: &mut Cells<'a>) -> Option<()> {
    if line.contains('\t') {
        let unquoted = |cell: &'a str| {
            let mut rest = cell;
            doubly_quoted(&mut rest).filter(|_| rest.is_empty()).unwrap_or_else(|| value(cell))
        };
        cells.extend(line.split('\t').map(unquoted));
    } else {
        while !line.is_empty() {
            cells.push(doubly_quoted(&mut line).unwrap_or_else(|| value(word(&mut line))));
            line = line.trim_ascii_start();
        }
    }
    (cells.len() == columns.names.len()).then_some(())
}

pub fn zeek<'a>(line: &'a str, columns: &Columns, cells: &mut Cells<'a>) -> Option<()> {
    cells
        .extend(line.split(char::from(columns.delimiter)).map(|cell| value(if cell == "(empty)" { "" } else { cell })));
    (cells.len() == columns.names.len()).then_some(())
}

/// Joins the pieces into which a container's runtime cuts a long line. The record has the time of the first, and lines
/// of the other stream are no part of it.
fn joined<'a>(mut pieces: impl Iterator<Item = Option<[Cow<'a, str>; 3]>>, cells: &mut Cells<'a>) -> Option<()> {
    cells.extend(pieces.next()??);
    for piece in pieces {
        let [_, stream, text] = piece?;
        if stream == cells[1] {
            cells[2].to_mut().push_str(&text);
        }
    }
    Some(())
}

pub fn cri<'a>(record: &'a str, _: &Columns, cells: &mut Cells<'a>) -> Option<()> {
    let piece = |mut line: &'a str| {
        let time = word(&mut line);
        let stream = word(&mut line);
        let tags = word(&mut line);
        let is_piece = matches!(stream, "stdout" | "stderr") && tags.starts_with(['F', 'P']);
        is_piece.then(|| [time, stream, line].map(Cow::Borrowed))
    };
    joined(record.lines().map(piece), cells)
}

/// A line of Docker's json-file driver.
#[derive(serde::Deserialize)]
struct DockerLine<'a> {
    #[serde(borrow)]
    log: Cow<'a, str>,
    #[serde(borrow)]
    stream: Cow<'a, str>,
    #[serde(borrow)]
    time: Cow<'a, str>,
}

/// A piece that is continued has no line break at the end of its text.
pub fn ends_docker_record(line: &[u8]) -> bool {
    memchr::memmem::rfind(line, br#"\n""#).is_some() || serde_json::from_slice::<DockerLine<'_>>(line).is_err()
}

pub fn is_docker_stderr(line: &[u8]) -> bool {
    memchr::memmem::rfind(line, br#":"stderr""#).is_some_and(|at| line[..at].ends_with(br#""stream""#))
}

pub fn docker<'a>(record: &'a str, _: &Columns, cells: &mut Cells<'a>) -> Option<()> {
    let piece = |line| serde_json::from_str(line).ok().map(|DockerLine { log, stream, time }| [time, stream, log]);
    joined(record.lines().map(piece), cells)?;
    // The line break ends the record, and is no part of its text.
    let len = cells[2].trim_end_matches(['\r', '\n']).len();
    cells[2].to_mut().truncate(len);
    Some(())
}

/// An event with no data gets no cells, because it only keeps the connection open.
pub fn server_sent<'a>(event: &'a str, _: &Columns, cells: &mut Cells<'a>) -> Option<()> {
    let field = |name| event.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default().trim_ascii().into();
    if let Some(data) = data_of(event) {
        cells.extend([field("event:"), field("id:"), data.into()]);
    }
    Some(())
}

/// A time, and all else in the line as the message.
pub fn timed<'a, P: TimePlace>(line: &'a str, _: &Columns, cells: &mut Cells<'a>) -> Option<()> {
    cells.extend(time_and_message::<P>(line)?);
    Some(())
}
