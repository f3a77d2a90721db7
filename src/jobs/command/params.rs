//! The parameters that fill `{name}` in commands.

use itertools::Itertools;

use crate::settings::{Keys, combinations};
use crate::support::error::{Error, Result};
use crate::support::placeholders;

/// The name of each parameter, with one of its values.
#[derive(Clone, Default)]
pub struct Params(Vec<(String, String)>);

impl Params {
    /// Every combination of the values. Each parameter must be used in one of `texts`.
    pub fn combinations(given: &[String], texts: &[&String]) -> Result<Vec<Self>> {
        let mut lists = Vec::<Vec<(String, String)>>::new();
        for given in given {
            let refuse = |fault: &str| Error::invalid(format!("--param {given}: {fault}"));
            let (name, values) = given.split_once('=').ok_or_else(|| refuse("write NAME=A,B,C, such as n=1,2,4"))?;
            let name = name.trim();
            if !is_used(name, texts) {
                return Err(refuse(&format!("no command has {}", placeholder_of(name))));
            }
            if lists.iter().flatten().any(|(known, _)| known == name) {
                return Err(refuse("that name is given twice"));
            }
            lists.push(split_values(values).into_iter().map(|value| (name.to_owned(), value)).collect());
        }
        Ok(combinations(&lists)?.into_iter().map(Self).collect())
    }

    /// Any other text in braces stays as it is.
    pub fn fill(&self, text: &str) -> String {
        let values = self.0.iter().map(|(name, value)| (placeholder_of(name), value)).collect_vec();
        placeholders::fill(text, &values)
    }

    /// The parameters that any of `texts` uses, as a result's settings.
    pub fn used_in(&self, texts: &[&String]) -> Keys {
        let used = self.0.iter().filter(|(name, _)| is_used(name, texts));
        used.map(|(name, value)| (name.clone(), value.as_str().into())).collect()
    }
}

/// Splits at commas. `\,` is a comma within a value.
fn split_values(list: &str) -> Vec<String> {
    let join_escaped = |before: String, after: String| match before.strip_suffix('\\') {
        Some(start) => Ok(format!("{start},{after}")),
        None => Err((before, after)),
    };
    let values = list.split(',').map(str::to_owned).coalesce(join_escaped);
    values.map(|value| value.trim().to_owned()).unique().collect()
}

fn placeholder_of(name: &str) -> String {
    format!("{{{name}}}")
}

fn is_used(name: &str, texts: &[&String]) -> bool {
    texts.iter().any(|text| placeholders::mentions(text, &placeholder_of(name)))
}
