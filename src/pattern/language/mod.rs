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
        let before = &self.text[..at];
        let column = 1 + before.chars().rev().take_while(|&character| character != '\n').count();
        Error::invalid(format!("{}:{}:{column}: {message}", self.name, 1 + before.matches('\n').count()))
    }
}
