//! DADSTORM's configuration files: operators, and then commands.

mod commands;
mod definition;
mod link;
mod words;

use std::collections::VecDeque;
use std::path::Path;

use super::Graph;
use crate::error::{Error, Result};
use crate::workload::Keys;
use words::Words;

pub use commands::Command;

pub type Script = VecDeque<Command>;

/// A line, and what is wrong on it.
type Fault = (u64, String);

pub struct Config {
    pub graph: Graph,
    pub script: Script,
}

impl Config {
    /// `prepare` checks the settings of a `HOTWORDS`, and may add to them.
    pub fn read(path: &Path, prepare: &dyn Fn(&mut Keys) -> Result<()>) -> Result<Self> {
        let folder =
            std::path::absolute(path).ok().and_then(|path| Some(path.parent()?.to_owned())).unwrap_or_default();
        Self::parse(&crate::files::read_text(path)?, &folder, prepare)
            .map_err(|(line, message)| Error::at_line(path.display(), line, message))
    }

    pub fn parse(text: &str, folder: &Path, prepare: &dyn Fn(&mut Keys) -> Result<()>) -> Result<Self, Fault> {
        let (mut words, mut graph) = (Words::new(text)?, Graph { folder: folder.to_owned(), ..Graph::default() });
        let (mut definitions, mut commands) = (Vec::new(), Vec::new());
        while !words.is_done() {
            if words.keyword("semantics") {
                let spelled = words.rest_of_line().join("-").replace('_', "-");
                graph.semantics = spelled.parse().map_err(|fault| words.fault(fault))?;
            } else if words.keyword("logginglevel") {
                graph.logs_tuples = words.keyword("full");
                if !graph.logs_tuples && !words.keyword("light") {
                    return Err(words.fault("the logging level is light or full"));
                }
            } else if let Some(command) = commands::parse(&mut words)? {
                commands.push(command);
            } else {
                definitions.push(definition::parse(&mut words)?);
            }
        }
        graph.operators = link::link(definitions, folder, prepare)?;
        Ok(Self {
            script: commands.into_iter().map(|command| command.resolve(&graph)).collect::<Result<_, _>>()?,
            graph,
        })
    }
}
