//! The values of `${NAME}` in a request, which come from the environment and from `--setup`, and are never stored.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::harness::{DEFAULT_TIMEOUT, Failure, Finished, Invocation, Launcher, Template, end_of, in_shell};
use crate::support::error::{Error, Result};
use crate::support::files;

/// All that `--setup` has printed.
const WHOLE_OUTPUT: &str = "SETUP";
/// A shorter value is too likely to be an ordinary part of a message as well.
const MIN_HIDDEN: usize = 4;

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\$?)\$\{([A-Za-z_][A-Za-z0-9_]*)\}").expect("the pattern is valid"));

/// What kind of text a variable stands in, which says how its value is escaped.
#[derive(Clone, Copy)]
pub enum Setting {
    Url,
    Form,
    Json,
    Text,
}

impl Setting {
    /// `before` is all the text before the variable.
    fn escaped(self, value: &str, before: &str) -> String {
        let is_in_string = || before.replace(r"\\", "").replace(r#"\""#, "").matches('"').count() % 2 == 1;
        let percent_encoded =
            || form_urlencoded::byte_serialize(value.as_bytes()).collect::<String>().replace('+', "%20");
        match self {
            Self::Url if before.contains('?') => percent_encoded(),
            // It may be a host, a path or a whole URL.
            Self::Url => value.replace('#', "%23"),
            Self::Form => percent_encoded(),
            Self::Json if is_in_string() => {
                let quoted = serde_json::Value::from(value).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            }
            Self::Json | Self::Text => value.to_owned(),
        }
    }
}

#[derive(Default)]
pub struct Variables {
    /// Those that `--setup` has given, and those of the environment that have been used.
    values: BTreeMap<String, String>,
    /// The names of the values as they were escaped.
    as_sent: BTreeMap<String, String>,
    /// `--setup` has yet to run, so a name that is unknown may still get a value.
    awaits_setup: bool,
}

impl Variables {
    pub fn new(awaits_setup: bool) -> Self {
        Self { awaits_setup, ..Self::default() }
    }

    /// Runs a shell line. Each line `NAME=VALUE` that it prints gives a variable.
    pub fn set_up(&mut self, line: &str) -> Result<(), Failure> {
        let folder = files::temporary_folder()?;
        let invocation = Invocation::new(in_shell(line), DEFAULT_TIMEOUT, folder.path());
        // What it printed may be half a token, so only its errors are quoted.
        let finished = Launcher::start()?.run(&invocation)?;
        let output = end_of(&finished.stdout);
        for (name, value) in output.lines().filter_map(|line| line.trim_start_matches("export ").split_once('=')) {
            self.values.insert(name.trim().to_owned(), value.trim().to_owned());
        }
        self.values.insert(WHOLE_OUTPUT.to_owned(), output.trim().to_owned());
        self.awaits_setup = false;
        let failed = |failure: Failure| Failure::Skipped(failure.to_string());
        Finished { stdout: Default::default(), ..finished }.succeeded("--setup").map_err(failed)?;
        Ok(())
    }

    fn value_of(&mut self, name: &str) -> Option<String> {
        if !self.values.contains_key(name) {
            self.values.insert(name.to_owned(), std::env::var(name).ok()?);
        }
        // An empty token would only be answered with 401, which hides the cause.
        self.values.get(name).filter(|value| !value.is_empty()).cloned()
    }

    /// `$${NAME}` stands for `${NAME}` itself.
    pub fn fill(&mut self, text: &str, setting: Setting) -> Result<String> {
        let mut unset = None;
        let filled = VARIABLE.replace_all(text, |found: &Captures<'_>| {
            if !found[1].is_empty() {
                return Template::quoted(&found[0][1..]);
            }
            let Some(value) = self.value_of(&found[2]) else {
                unset.get_or_insert(found[0].to_owned());
                return "0".to_owned();
            };
            let escaped = setting.escaped(&value, &text[..found.get_match().start()]);
            self.as_sent.insert(escaped.clone(), found[2].to_owned());
            Template::quoted(&escaped)
        });
        match unset.filter(|_| !self.awaits_setup) {
            Some(name) => Err(Error::invalid(format!(
                "{name} has no value: set it in the environment, or let --setup print it as NAME=VALUE. For the text \
                 itself, write ${name}"
            ))),
            None => Ok(filled.into_owned()),
        }
    }

    /// Puts the names back in place of the values, which a message may quote.
    pub fn hide(&self, message: &str) -> String {
        let hidden = self.values.iter().chain(self.as_sent.iter().map(|(value, name)| (name, value)));
        let hidden = hidden.filter(|(_, value)| value.len() >= MIN_HIDDEN);
        hidden.fold(message.to_owned(), |message, (name, value)| message.replace(value, &format!("${{{name}}}")))
    }
}
