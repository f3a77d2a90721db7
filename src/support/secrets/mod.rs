//! Keeps passwords and tokens out of what we store, print and serve.
//!
//! In a URL, a header or a body, names are kept, and values only where they are known to be harmless. A command line
//! or a message has no such structure, so there the usual ways to pass a secret are sought.

mod names;
mod requests;
mod text;

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

pub use names::is_secret_name;
pub use requests::BodyKind;

/// What stands for a hidden value. The first release wrote `(not stored)`.
const MARK: &str = r"\(hidden(?:-[0-9]+)?\)|\(not stored\)";
/// A shorter password or token is too likely to be an ordinary word as well.
const MIN_ECHO_OF_SECRET: usize = 4;
/// The same for a value that is hidden only because it is not known to be harmless.
const MIN_ECHO_OF_UNKNOWN: usize = 8;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// Replaces values by `(hidden)`, `(hidden-2)` and so on, so that texts which differ only in them stay apart.
/// A mark is a count and not a hash, because a hash would let a reader test guesses.
#[derive(Clone, Default)]
pub struct Redactor {
    /// Each value that was hidden, and whether it is also hidden where it stands alone.
    values: IndexMap<String, bool>,
}

fn mark(place: usize) -> String {
    if place == 0 { "(hidden)".to_owned() } else { format!("(hidden-{})", place + 1) }
}

/// Whether a value only stands for another: a mark, one of our placeholders, or a variable of the shell.
fn is_stand_in(value: &str) -> bool {
    static STAND_IN: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"^(?:|VALUE|{MARK}|\$?\{{[A-Za-z_][A-Za-z0-9_]*\}}|\$[A-Z_]+)$")));
    STAND_IN.is_match(value)
}

impl Redactor {
    fn hide(&mut self, value: &str, min_echo: usize) -> String {
        if is_stand_in(value) {
            return value.to_owned();
        }
        let entry = self.values.entry(value.to_owned());
        let place = entry.index();
        let is_sought = entry.or_default();
        if value.len() >= min_echo {
            *is_sought = true;
        }
        mark(place)
    }

    /// Hides a value that is known to be a secret.
    pub fn secret(&mut self, value: &str) -> String {
        self.hide(value, MIN_ECHO_OF_SECRET)
    }

    /// Hides the value of a header, a parameter or a field with this name.
    fn value_of(&mut self, name: &str, value: &str) -> String {
        self.hide(value, if is_secret_name(name) { MIN_ECHO_OF_SECRET } else { MIN_ECHO_OF_UNKNOWN })
    }

    /// Takes note of the secrets among our variables, which the programs that we start inherit and may print.
    pub fn learn_environment(&mut self) {
        for (name, value) in std::env::vars_os() {
            let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else { continue };
            // Such a name may also hold a switch, or the path of a key.
            let is_switch_or_path = value.len() < MIN_ECHO_OF_UNKNOWN || value.starts_with('/');
            if is_secret_name(name) && !is_switch_or_path {
                self.secret(value);
            }
        }
    }

    /// Hides the values that were hidden before, wherever they stand as whole words. Programs echo what they are given.
    pub fn echoes(&self, text: &str) -> String {
        let mut sought: Vec<_> = self.values.iter().enumerate().filter(|(_, (_, is_sought))| **is_sought).collect();
        sought.sort_by_key(|(_, (value, _))| std::cmp::Reverse(value.len()));
        let mut text = text.to_owned();
        for (place, (value, _)) in sought {
            text = replace_word(&text, value, &mark(place));
        }
        text
    }
}

fn replace_word(text: &str, word: &str, replacement: &str) -> String {
    let mut replaced = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
            replaced += &text[copied..start];
            replaced += replacement;
            copied = end;
        }
    }
    replaced + &text[copied..]
}

/// A message or a command line without its secrets.
pub fn hide_in_text(text: &str) -> String {
    let mut redactor = Redactor::default();
    let text = redactor.text(text);
    redactor.learn_environment();
    redactor.echoes(&text)
}

pub fn hide_in_url(url: &str) -> String {
    Redactor::default().url(url)
}

/// Whether a value in it was hidden, so that it cannot be used as it is.
pub fn has_hidden_value(text: &str) -> bool {
    static MARKED: LazyLock<Regex> = LazyLock::new(|| pattern(MARK));
    MARKED.is_match(text)
}

#[cfg(test)]
mod tests;
