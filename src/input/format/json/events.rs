//! Takes JSON events out of what wraps them: an array, a page, or a stream of server-sent events.

use std::borrow::Cow;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::bytes::Regex;
use serde::de::IgnoredAny;

use crate::input::format::boundary::{Framing, Nesting, joined_lines};

#[derive(Clone, Copy, PartialEq)]
pub enum Wrapping {
    Lines,
    /// Objects with any white space, in an array or not.
    Document,
    ServerSent,
}

/// A piece of a chunk, and how many of the chunk's lines come before it.
pub type Piece<'a> = (u64, Found<'a>);

pub enum Found<'a> {
    /// It has not been checked yet.
    Event(Cow<'a, str>),
    /// Something else stands between the objects of a document.
    Stray,
    Unclosed,
}

impl Wrapping {
    pub fn framing(self) -> Framing {
        match self {
            Self::Lines => Framing::Lines,
            Self::Document => Framing::Objects,
            Self::ServerSent => Framing::LastLine(ends_event),
        }
    }

    pub fn pieces(self, input: &str) -> Box<dyn Iterator<Item = Piece<'_>> + '_> {
        match self {
            Self::Lines => Box::new(
                (0..)
                    .zip(input.lines())
                    .filter(|(_, line)| !line.trim_ascii().is_empty())
                    .map(|(number, line)| (number, Found::Event(line.into()))),
            ),
            Self::Document => Box::new(objects(input)),
            Self::ServerSent => Box::new(server_sent(input)),
        }
    }
}

/// Where a JSON document starts, if `text` opens with one. Twitter's archives assign theirs to a variable.
pub fn document_start(text: &[u8]) -> Option<usize> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r#"^(?:(?:var |const )?[\w.]+ *=)?\s*(\[\s*(?:\{\s*(?:"|$)|\]|$)|\{(?:\s*"\w+"\s*:\s*[\[{])?[ \r]*\n)"#;
        // Every input is tested, and Unicode's `\w` takes a millisecond to compile.
        Regex::new(&pattern.replace(r"\w", r"[[:word:][:^ascii:]]")).expect("the pattern is valid")
    });
    Some(OPENING.captures(text)?.get(1)?.start())
}

fn line_breaks(text: &str) -> u64 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64
}

/// The outermost objects, whatever arrays they are in.
pub fn objects(input: &str) -> impl Iterator<Item = Piece<'_>> {
    let mut pieces = Vec::new();
    let mut nesting = Nesting::default();
    let mut start = 0;
    let mut start_line = 0;
    let mut lines = 0;
    let mut is_stray = false;
    for (place, byte) in input.bytes().enumerate() {
        let was_outside = nesting.depth == 0;
        if nesting.closes_at(byte) {
            pieces.push((start_line, Found::Event(input[start..=place].into())));
        } else if was_outside && nesting.depth == 1 {
            start = place;
            start_line = lines;
            is_stray = false;
        } else if was_outside && !is_stray && !b" \t\r\n[],;".contains(&byte) {
            pieces.push((lines, Found::Stray));
            is_stray = true;
        }
        lines += u64::from(byte == b'\n');
    }
    if nesting.depth > 0 {
        pieces.push((start_line, Found::Unclosed));
    }
    pieces.into_iter()
}

/// A blank line ends a server-sent event. So does a whole object, because people filter those blank lines out.
pub fn ends_event(line: &[u8]) -> bool {
    let is_object = |data: &[u8]| data.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(data).is_ok();
    line.trim_ascii().is_empty() || line.strip_prefix(b"data:").is_some_and(|data| is_object(data.trim_ascii()))
}

/// The `data` lines of a server-sent event, joined.
pub fn data_of(event: &str) -> Option<String> {
    let mut lines = event.lines().filter_map(|line| line.strip_prefix("data:")).map(str::trim_ascii_start).peekable();
    lines.peek().is_some().then(|| lines.join("\n"))
}

/// Data that is no object, such as the id of a deleted post, is not an event.
fn server_sent(input: &str) -> impl Iterator<Item = Piece<'_>> {
    let mut next_line = 0;
    joined_lines(input, ends_event).filter_map(move |event| {
        let lines = next_line;
        next_line += line_breaks(event);
        let before = event.lines().position(|line| line.starts_with("data:"))? as u64;
        data_of(event).filter(|data| data.starts_with('{')).map(|data| (lines + before, Found::Event(data.into())))
    })
}
