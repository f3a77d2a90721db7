//! A configuration as words. Line breaks matter only to messages and to a few optional parts.

use std::sync::LazyLock;

use regex::Regex;

use super::Fault;

static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"%.*|"[^"]*"?|“[^”]*”|,|[^\s,"“]+"#).expect("the pattern is valid"));

struct Word<'a> {
    text: &'a str,
    is_quoted: bool,
    line: u64,
}

pub struct Words<'a> {
    words: Vec<Word<'a>>,
    next: usize,
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Result<Self, Fault> {
        let mut words = Vec::new();
        for (line, found) in (1..)
            .zip(crate::files::lines(text))
            .flat_map(|(number, line)| WORD.find_iter(line).map(move |found| (number, found.as_str())))
        {
            match found.strip_prefix(['"', '“']) {
                Some(rest) => words.push(Word {
                    text: rest.strip_suffix(['"', '”']).ok_or((line, "a quote is not closed".to_owned()))?,
                    is_quoted: true,
                    line,
                }),
                None if found.starts_with('%') => {}
                None => words.push(Word { text: found, is_quoted: false, line }),
            }
        }
        Ok(Self { words, next: 0 })
    }

    pub fn is_done(&self) -> bool {
        self.next == self.words.len()
    }

    /// Of the word that was taken last.
    pub fn line(&self) -> u64 {
        self.words.get(self.next.saturating_sub(1)).map_or(1, |word| word.line)
    }

    pub fn fault(&self, message: impl ToString) -> Fault {
        (self.line(), message.to_string())
    }

    /// Takes a keyword, which may be written in any case, and in two parts with a space or `_` between them.
    pub fn keyword(&mut self, wanted: &str) -> bool {
        let spells = |count: &usize| {
            let parts =
                self.words.get(self.next..self.next + count).filter(|parts| parts.iter().all(|part| !part.is_quoted));
            parts.is_some_and(|parts| {
                parts.iter().map(|part| part.text.replace('_', "")).collect::<String>().eq_ignore_ascii_case(wanted)
            })
        };
        [1, 2].into_iter().find(spells).inspect(|count| self.next += count).is_some()
    }

    pub fn take(&mut self, what: &str) -> Result<&'a str, Fault> {
        let word = self
            .words
            .get(self.next)
            .filter(|word| word.is_quoted || word.text != ",")
            .ok_or_else(|| self.fault(format!("expected {what}")))?;
        self.next += 1;
        Ok(word.text)
    }

    pub fn number(&mut self, what: &str) -> Result<u32, Fault> {
        self.take(what).and_then(|text| text.parse().map_err(|_| self.fault(format!("expected {what}, not {text:?}"))))
    }

    /// Items with commas between them.
    pub fn list(&mut self, what: &str) -> Result<Vec<&'a str>, Fault> {
        let mut items = vec![self.take(what)?];
        while self.keyword(",") {
            items.push(self.take(what)?);
        }
        Ok(items)
    }

    /// The words that follow on the same line, as long as they pass.
    pub fn on_line_while(&mut self, passes: impl Fn(&str) -> bool) -> Vec<&'a str> {
        let line = self.line();
        let taken: Vec<_> = self.words[self.next..]
            .iter()
            .take_while(|word| word.line == line && passes(word.text))
            .map(|word| word.text)
            .collect();
        self.next += taken.len();
        taken
    }

    pub fn rest_of_line(&mut self) -> Vec<&'a str> {
        self.on_line_while(|_| true)
    }
}
