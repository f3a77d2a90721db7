//! A text with places for the values that differ from request to request.

use std::sync::LazyLock;

use regex::Regex;

pub const KEY: &str = "{key}";

/// `{key}` is drawn by Zipf's law, and `{n}` does not repeat. In double braces, each stands for itself in single ones.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{(?:key|n)\}\}|\{(?:key|n)\}").expect("the pattern is valid"));

/// They must be safe in a target and in a header.
#[derive(Clone, Copy, Default)]
pub struct Values<'a> {
    pub key: &'a str,
    pub number: &'a str,
}

enum Piece {
    Fixed(Vec<u8>),
    Key,
    Number,
}

pub struct Template(Vec<Piece>);

impl Template {
    pub fn new(text: &str) -> Self {
        Self::escaping(text, str::to_owned)
    }

    /// `escape` is applied to all that is no placeholder.
    pub fn escaping(text: &str, escape: impl Fn(&str) -> String) -> Self {
        let mut pieces = Vec::new();
        let mut start = 0;
        for found in PLACEHOLDER.find_iter(text) {
            pieces.push(Piece::Fixed(escape(&text[start..found.start()]).into()));
            pieces.push(match found.as_str() {
                KEY => Piece::Key,
                "{n}" => Piece::Number,
                doubled => Piece::Fixed(escape(&doubled[1..doubled.len() - 1]).into()),
            });
            start = found.end();
        }
        pieces.push(Piece::Fixed(escape(&text[start..]).into()));
        Self(pieces)
    }

    /// The text of a template that gives `text`.
    pub fn quoted(text: &str) -> String {
        text.replace(KEY, "{{key}}").replace("{n}", "{{n}}")
    }

    pub fn fixed(bytes: Vec<u8>) -> Self {
        Self(vec![Piece::Fixed(bytes)])
    }

    pub fn write(&self, values: Values<'_>, bytes: &mut Vec<u8>) {
        for piece in &self.0 {
            bytes.extend_from_slice(match piece {
                Piece::Fixed(fixed) => fixed,
                Piece::Key => values.key.as_bytes(),
                Piece::Number => values.number.as_bytes(),
            });
        }
    }
}
