//! The pattern language: from its text to a [`Query`].

mod resolve;
mod syntax;
mod tokens;

use super::Query;
use crate::error::{Error, Result};

/// A message about the byte at an offset of the text.
type Fault = (usize, String);

#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn parse(&self) -> Result<Query> {
        syntax::parse(&self.text)
            .and_then(|syntax| resolve::resolve(syntax, self))
            .map_err(|(at, message)| self.fault(at, message))
    }

    pub fn fault(&self, at: usize, message: impl std::fmt::Display) -> Error {
        let through = format!("{}^", &self.text[..at]);
        let (line, part) = (1..).zip(crate::files::lines(&through)).last().unwrap_or((1, "^"));
        Error::invalid(format!("{}:{line}:{}: {message}", self.name, part.chars().count()))
    }
}
