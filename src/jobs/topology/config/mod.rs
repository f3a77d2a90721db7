//! The parser for DADSTORM's configuration files, which define operators and then list commands.

mod commands;
mod definition;
mod link;
mod tokens;

use std::path::Path;

use super::Graph;
use crate::harness::Keys;
use crate::support::error::{Error, Result};
use tokens::{ParseError, Tokens};

pub use commands::{Command, Script};

pub struct Config {
    pub graph: Graph,
    pub script: Script,
}

impl Config {
    /// `prepare` checks the settings of a `HOTWORDS`, and may add to them.
    pub fn read(path: &Path, prepare: &dyn Fn(&mut Keys) -> Result<()>) -> Result<Self> {
        let folder =
            std::path::absolute(path).ok().and_then(|path| Some(path.parent()?.to_owned())).unwrap_or_default();
        Self::parse(&crate::support::files::read_text(path)?, &folder, prepare)
            .map_err(|(line, message)| Error::at_line(path.display(), line, message))
    }

    pub fn parse(text: &str, folder: &Path, prepare: &dyn Fn(&mut Keys) -> Result<()>) -> Result<Self, ParseError> {
        let (mut tokens, mut graph) = (Tokens::new(text)?, Graph { folder: folder.to_owned(), ..Graph::default() });
        let (mut definitions, mut commands) = (Vec::new(), Vec::new());
        while !tokens.is_done() {
            if tokens.keyword("semantics") {
                let spelled = tokens.take_on_line_while(|_| true).join("-").replace('_', "-");
                graph.semantics = spelled.parse().map_err(|error| tokens.error(error))?;
            } else if tokens.keyword("logginglevel") {
                graph.logs_tuples = tokens.keyword("full");
                if !graph.logs_tuples && !tokens.keyword("light") {
                    return Err(tokens.error("the logging level is light or full"));
                }
            } else if let Some(command) = commands::parse(&mut tokens)? {
                commands.push(command);
            } else {
                definitions.push(definition::parse(&mut tokens)?);
            }
        }
        graph.operators = link::link(definitions, folder, prepare)?;
        let script = commands.into_iter().map(|command| command.resolve(&graph)).collect::<Result<_, _>>()?;
        Ok(Self { graph, script })
    }
}
