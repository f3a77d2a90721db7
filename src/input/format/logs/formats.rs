//! The table of the log formats that are known by name.

use super::escapes::{self, Decoder};
use super::shape::{self, Trace};
use super::split::{self, Cells};
use super::timed::{self, DateAfter, DateFirst, DayFirst, FirstWords, TimePlace, UnixTimeAfter, UnixTimeFirst};
use crate::input::format::boundary::Framing;
use crate::input::format::columns::Columns;
use crate::input::format::json::ends_event;
use crate::input::format::options::Format;
use crate::input::format::pieces::Pieces;

/// Whether a line belongs to the record before it.
pub type Continues = fn(&[u8]) -> bool;

pub struct LogFormat {
    pub format: Format,
    /// Without any, the log itself names its fields.
    pub names: &'static [&'static str],
    /// The first of these fields that the log has is the text.
    pub texts: &'static [&'static str],
    /// Fills a cell for each column, or gives `None` if the record is not of this format.
    pub split: for<'a> fn(&'a str, &Columns, &mut Cells<'a>) -> Option<()>,
    /// It is given if the format's usual lines can be read by their shapes.
    pub trace: Option<Trace>,
    /// Given a column's name and those of all, what undoes the escapes that `split` leaves in it.
    pub escapes: fn(&str, &[String]) -> Option<Decoder>,
    pub framing: Framing,
    /// It is given where a program's output may stand between records, as a stack trace does.
    pub continues: Option<Continues>,
    /// Whether a line that `split` took, and whose time can be read, shows that a log is of this format.
    pub is_typical: fn(&str, &Cells<'_>) -> bool,
}

const PLAIN: LogFormat = LogFormat {
    format: Format::Timed,
    names: &["time", "message"],
    texts: &["message"],
    split: split::timed::<FirstWords>,
    trace: None,
    escapes: |_, _| None,
    framing: Framing::Lines,
    continues: None,
    is_typical: |_, cells| cells[0].contains(':'),
};

const ACCESS: LogFormat = LogFormat {
    format: Format::Common,
    names: &[
        "time", "client", "user", "request", "method", "path", "query", "protocol", "status", "bytes", "referrer",
        "agent",
    ],
    texts: &["path"],
    split: split::access,
    trace: Some(shape::access),
    escapes: escapes::of_access,
    is_typical: |_, _| true,
    ..PLAIN
};

/// A log is taken to be of the first format that fits it.
pub static FORMATS: [LogFormat; 9] = [
    LogFormat {
        format: Format::Docker,
        names: &["time", "stream", "log"],
        texts: &["log"],
        split: split::docker,
        framing: Framing::Pieces(Pieces { is_last: split::ends_docker_record, is_stderr: split::is_docker_stderr }),
        is_typical: |line, _| split::ends_docker_record(line.as_bytes()),
        ..PLAIN
    },
    LogFormat {
        format: Format::Cri,
        names: &["time", "stream", "message"],
        split: split::cri,
        framing: Framing::Pieces(Pieces {
            is_last: |line| line.split(|&byte| byte == b' ').nth(2).is_none_or(|tags| !tags.starts_with(b"P")),
            is_stderr: |line| line.split(|&byte| byte == b' ').nth(1) == Some(&b"stderr"[..]),
        }),
        ..PLAIN
    },
    LogFormat {
        format: Format::Syslog,
        names: &["time", "host", "app", "pid", "message", "level", "facility"],
        split: split::syslog,
        trace: Some(shape::syslog),
        continues: Some(timed::continues_syslog),
        escapes: escapes::of_syslog,
        is_typical: split::is_typical_syslog,
        ..PLAIN
    },
    LogFormat { format: Format::Combined, is_typical: |line, _| line.matches('"').count() >= 6, ..ACCESS },
    ACCESS,
    LogFormat {
        format: Format::W3c,
        names: &[],
        texts: &["cs-uri-stem", "cs-uri", "text", "message"],
        split: split::w3c,
        escapes: escapes::of_w3c,
        is_typical: |_, _| false,
        ..PLAIN
    },
    LogFormat {
        format: Format::Zeek,
        names: &[],
        texts: &["uri", "query", "msg", "message", "text"],
        split: split::zeek,
        escapes: |_, _| Some(escapes::backslashes),
        is_typical: |_, _| false,
        ..PLAIN
    },
    LogFormat {
        format: Format::Sse,
        names: &["event", "id", "data"],
        texts: &["data"],
        split: split::server_sent,
        framing: Framing::LastLine(ends_event),
        is_typical: |_, _| false,
        ..PLAIN
    },
    LogFormat {
        format: Format::Logfmt,
        names: &[],
        texts: &["msg", "message", "text", split::WHOLE_LINE],
        split: split::logfmt,
        trace: Some(shape::logfmt),
        continues: Some(timed::continues_logfmt),
        is_typical: |line, _| split::pairs(line).count() > 1 && split::pairs(line).all(|(_, value)| value.is_some()),
        ..PLAIN
    },
];

const fn timed_by<P: TimePlace>() -> LogFormat {
    LogFormat { split: split::timed::<P>, continues: Some(P::continues), is_typical: |_, _| true, ..PLAIN }
}

/// A number alone on its line is more likely a key than a time.
const fn by_unix_time<P: TimePlace>() -> LogFormat {
    LogFormat { is_typical: |_, cells| !cells[1].is_empty(), ..timed_by::<P>() }
}

/// The kinds of `timed`, in the order in which they are tried: with the time first, after a prefix, and anywhere.
pub static TIME_FIRST: [LogFormat; 4] = [
    timed_by::<DateFirst>(),
    by_unix_time::<UnixTimeFirst>(),
    LogFormat { continues: Some(FirstWords::continues), ..PLAIN },
    timed_by::<DayFirst>(),
];
pub static TIME_AFTER_PREFIX: [LogFormat; 2] = [timed_by::<DateAfter<3>>(), by_unix_time::<UnixTimeAfter<4>>()];
pub static TIME_ANYWHERE: LogFormat = timed_by::<DateAfter<{ usize::MAX }>>();
/// It reads any spelling that `--time-format` gives.
pub static TIME_IN_FIRST_WORDS: &LogFormat = &TIME_FIRST[2];

/// Each list holds names for one field, so that it is called the same in every format.
pub const SYNONYMS: [&[&str]; 12] = [
    &["client", "c-ip", "remote_addr", "ip", "id.orig_h"],
    &["user", "cs-username", "remote_user"],
    &["method", "cs-method"],
    &["path", "cs-uri-stem", "url", "uri"],
    &["query", "cs-uri-query"],
    &["status", "sc-status", "status_code"],
    &["bytes", "sc-bytes", "size"],
    &["referrer", "referer", "cs(Referer)"],
    &["agent", "user_agent", "cs(User-Agent)"],
    &["message", "msg", "log", "text", "data"],
    &["app", "program", "tag"],
    &["level", "severity"],
];
