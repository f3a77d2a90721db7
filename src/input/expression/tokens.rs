//! Splits a query into tokens.

use std::sync::LazyLock;

use regex::Regex;

/// A byte offset in the text of the query, and a message about what is wrong there.
pub type QueryError = (usize, String);

/// This limit also bounds the depth of the syntax tree that a long sum makes.
const MAX_TOKENS: usize = 4000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    Word,
    /// A name in backquotes, which is never a keyword.
    Name,
    Number,
    String,
    Symbol,
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: TokenKind,
    /// The text without quotes. An operator that has several spellings is normalised to one.
    pub text: &'a str,
    pub at: usize,
    pub end: usize,
}

/// The groups are in the order of `TokenKind`.
const TOKEN: &str = r#"(?xmR) \A (?: \s+ | (?:\#|//|--[\s&&[^\r\n]]).* | --$ | ([\p{L}_][\p{L}\p{N}_]*) | `([^`\n]+)`
    | ([0-9][0-9_]*(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?) | ("[^"\n]*" | '[^'\n]*' | “[^”\n]*”)
    | (<= | >= | <> | != | !~ | =~ | == | && | \|\| | \.\. | [-+*/<>=~!¬≤≥≠∧∨(),.;%{}\[\]]) )"#;

/// Unicode's letters take a millisecond to compile, and most queries have only those of ASCII.
fn token_regex_for(text: &str) -> &'static Regex {
    fn compile(pattern: &str) -> Regex {
        Regex::new(pattern).expect("the pattern is valid")
    }
    static ANY: LazyLock<Regex> = LazyLock::new(|| compile(TOKEN));
    static ASCII: LazyLock<Regex> =
        LazyLock::new(|| compile(&TOKEN.replace(r"\p{L}", "A-Za-z").replace(r"\p{N}", "0-9")));
    if text.is_ascii() { &ASCII } else { &ANY }
}

pub fn tokenize(text: &str) -> Result<Vec<Token<'_>>, QueryError> {
    let token = token_regex_for(text);
    let mut tokens = Vec::new();
    let mut at = 0;
    while let Some(next) = text[at..].chars().next() {
        let Some(found) = token.captures(&text[at..]) else {
            if "\"'`“".contains(next) {
                return Err((at, "this quote is not closed".to_owned()));
            }
            return Err((at, format!("{next:?} has no meaning here")));
        };
        let kinds = [TokenKind::Word, TokenKind::Name, TokenKind::Number, TokenKind::String, TokenKind::Symbol];
        if let Some((kind, part)) =
            kinds.into_iter().zip(found.iter().skip(1)).find_map(|(kind, part)| Some((kind, part?.as_str())))
        {
            let (kind, text) = match (kind, part) {
                (TokenKind::String, _) => (kind, &part[next.len_utf8()..part.len() - next.len_utf8()]),
                (TokenKind::Symbol, "!" | "¬") => (TokenKind::Word, "NOT"),
                (TokenKind::Symbol, "&&" | "∧") => (TokenKind::Word, "AND"),
                (TokenKind::Symbol, "||" | "∨") => (TokenKind::Word, "OR"),
                (TokenKind::Symbol, "==") => (kind, "="),
                (TokenKind::Symbol, "=~") => (kind, "~"),
                (TokenKind::Symbol, "!=" | "≠") => (kind, "<>"),
                (TokenKind::Symbol, "≤") => (kind, "<="),
                (TokenKind::Symbol, "≥") => (kind, ">="),
                other => other,
            };
            tokens.push(Token { kind, text, at, end: at + part.len() });
        }
        if tokens.len() > MAX_TOKENS {
            return Err((at, format!("a query may have at most {MAX_TOKENS} words and signs")));
        }
        at += found[0].len();
    }
    tokens.pop_if(|last| last.kind == TokenKind::Symbol && last.text == ";");
    let end = text.trim_end().len();
    tokens.push(Token { kind: TokenKind::End, text: "", at: end, end });
    Ok(tokens)
}

impl Token<'_> {
    /// Whether the token is this keyword, in any letter case, or this symbol.
    pub fn is(&self, wanted: &str) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::Symbol) && self.text.eq_ignore_ascii_case(wanted)
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn texts(text: &str) -> Vec<&str> {
        tokenize(text).unwrap().into_iter().map(|token| token.text).collect()
    }

    #[test]
    fn a_comment_ends_with_its_line() {
        for (comment, end) in ["#", "# x", "// x", "--", "-- x"].into_iter().cartesian_product(["\n", "\r\n", "\r"]) {
            assert_eq!(texts(&format!("a {comment}{end}b{end}")), ["a", "b", ""], "{comment:?} {end:?}");
        }
        assert_eq!(texts("a--1"), ["a", "-", "-", "1", ""]);
    }
}
