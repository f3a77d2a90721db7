//! Cuts a query into tokens.

use std::sync::LazyLock;

use regex::Regex;

use super::Fault;

/// It also bounds how deep a long sum can make a tree.
const MAX_TOKENS: usize = 4000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// In backquotes, and so never a keyword.
    Name,
    Number,
    String,
    Sign,
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    /// Without its quotes. Each operator has one spelling here.
    pub text: &'a str,
    pub at: usize,
    pub end: usize,
}

/// The groups are in the order of `Kind`.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?xmR) \A (?: \s+ | (?:\#|//|--[\s&&[^\r\n]]).* | --$ | ([\p{L}_][\p{L}\p{N}_]*) | `([^`\n]+)`
        | ([0-9][0-9_]*(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?) | ("[^"\n]*" | '[^'\n]*' | “[^”\n]*”)
        | (<= | >= | <> | != | == | && | \|\| | [-+*/<>=!¬≤≥≠∧∨(),.;\[\]]) )"#;
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn cut(text: &str) -> Result<Vec<Token<'_>>, Fault> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(next) = text[at..].chars().next() {
        let cause = || {
            if "\"'`“".contains(next) {
                "this quote is not closed".to_owned()
            } else {
                format!("{next:?} has no meaning here")
            }
        };
        let found = TOKEN.captures(&text[at..]).ok_or_else(|| (at, cause()))?;
        let kinds = [Kind::Word, Kind::Name, Kind::Number, Kind::String, Kind::Sign];
        if let Some((kind, part)) =
            kinds.into_iter().zip(found.iter().skip(1)).find_map(|(kind, part)| Some((kind, part?.as_str())))
        {
            let (kind, text) = match (kind, part) {
                (Kind::String, _) => (kind, &part[next.len_utf8()..part.len() - next.len_utf8()]),
                (Kind::Sign, "!" | "¬") => (Kind::Word, "NOT"),
                (Kind::Sign, "&&" | "∧") => (Kind::Word, "AND"),
                (Kind::Sign, "||" | "∨") => (Kind::Word, "OR"),
                (Kind::Sign, "==") => (kind, "="),
                (Kind::Sign, "!=" | "≠") => (kind, "<>"),
                (Kind::Sign, "≤") => (kind, "<="),
                (Kind::Sign, "≥") => (kind, ">="),
                other => other,
            };
            tokens.push(Token { kind, text, at, end: at + part.len() });
        }
        if tokens.len() > MAX_TOKENS {
            return Err((at, format!("a query may have at most {MAX_TOKENS} words and signs")));
        }
        at += found[0].len();
    }
    tokens.pop_if(|last| last.kind == Kind::Sign && last.text == ";");
    let end = text.trim_end().len();
    tokens.push(Token { kind: Kind::End, text: "", at: end, end });
    Ok(tokens)
}

impl Token<'_> {
    /// Whether it is this keyword, in any case, or this sign.
    pub fn is(&self, wanted: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Sign) && self.text.eq_ignore_ascii_case(wanted)
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn texts(text: &str) -> Vec<&str> {
        cut(text).unwrap().into_iter().map(|token| token.text).collect()
    }

    #[test]
    fn a_comment_ends_with_its_line() {
        for (comment, end) in ["#", "# x", "// x", "--", "-- x"].into_iter().cartesian_product(["\n", "\r\n", "\r"]) {
            assert_eq!(texts(&format!("a {comment}{end}b{end}")), ["a", "b", ""], "{comment:?} {end:?}");
        }
        assert_eq!(texts("a--1"), ["a", "-", "-", "1", ""]);
    }
}
