//! Takes the secrets out of results, before anything stores or shows them.

use serde_json::Value;

use crate::harness::{Case, Kind, Results};
use crate::settings::Keys;
use crate::support::error::Error;
use crate::support::secrets::{Redactor, has_hidden_value, is_secret_name};

/// These settings hold patterns, in which `token=(.*)` is no secret.
const PATTERNS: [&str; 6] = ["pattern", "regex", "metric", "expect", "ready_line", "where"];

fn hide_in_setting(key: &str, value: &mut Value, redactor: &mut Redactor) {
    match value {
        Value::Array(items) if key == "args" => {
            let arguments: Vec<_> = items.iter().filter_map(Value::as_str).map(str::to_owned).collect();
            *value = redactor.arguments(&arguments).into();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| hide_in_setting(key, item, redactor)),
        Value::Object(table) => hide_in_settings(table, redactor),
        Value::String(text) => {
            *text = match key {
                "job" => return,
                "url" | "path" | "send" | "receive" => redactor.url(text),
                "header" | "headers" => redactor.header(text),
                "body" => redactor.body(text),
                _ if PATTERNS.contains(&key) => redactor.echoes(text),
                _ if is_secret_name(key) && text.parse::<u8>().is_err() => redactor.secret(text),
                _ => redactor.text(text),
            }
        }
        _ => {}
    }
}

fn hide_in_settings(settings: &mut Keys, redactor: &mut Redactor) {
    // Only a command's arguments show where a value ends, so they are read before the name that joins them.
    if let Some(arguments) = settings.get_mut("args") {
        hide_in_setting("args", arguments, redactor);
    }
    for (key, value) in settings {
        hide_in_setting(key, value, redactor);
    }
}

fn hide_in_case(case: &mut Case, has_url: bool, redactor: &mut Redactor) {
    for text in case.name.iter_mut().chain(&mut case.template).chain([&mut case.algo]) {
        *text = redactor.text(text);
    }
    // A service is named by its URL. Any other engine is named by its job, even if that name looks like a URL.
    if has_url && case.kind == Kind::BuiltIn {
        case.engine = redactor.text(&case.engine);
    }
    hide_in_settings(&mut case.params, redactor);
}

impl Results {
    /// Doing this a second time changes nothing.
    pub fn hide_secrets(&mut self) {
        let mut redactor = Redactor::default();
        // The first pass finds the secrets, so that the second also hides them in the texts that came before.
        self.clone().hide_with(&mut redactor);
        redactor.learn_environment();
        self.hide_with(&mut redactor);
    }

    fn hide_with(&mut self, redactor: &mut Redactor) {
        hide_in_settings(&mut self.workload, redactor);
        let has_url = self.workload.contains_key("url");
        let mut texts: Vec<&mut String> = Vec::new();
        for result in &mut self.results {
            hide_in_case(&mut result.case, has_url, redactor);
            texts.extend(&mut result.notes);
            texts.extend(result.ratios.as_mut().map(|ratios| &mut ratios.baseline));
            texts.extend(result.load.as_mut().and_then(|load| load.fault.as_mut()));
            texts.extend(result.samples.iter_mut().filter_map(|sample| sample.load.as_mut()?.fault.as_mut()));
        }
        for found in &mut self.capacity {
            hide_in_case(&mut found.case, has_url, redactor);
            texts.extend(&mut found.fault);
        }
        if let Some(gate) = &mut self.gate {
            texts.extend([&mut gate.base, &mut gate.head]);
            texts.extend(&mut gate.error);
            for check in &mut gate.checks {
                texts.push(&mut check.contender);
                texts.extend(&mut check.note);
            }
            for explanation in &mut gate.explanations {
                texts.push(&mut explanation.contender);
                texts.extend(&mut explanation.note);
            }
        }
        for text in texts.into_iter().chain(&mut self.errors).chain(&mut self.notices).chain(&mut self.advice) {
            *text = redactor.text(text);
        }
    }
}

/// An error without the secrets of these settings, which a build or a program may have printed.
pub fn without_secrets_of(settings: &Keys, error: Error) -> Error {
    let Error::Invalid(message) = error else { return error };
    let mut redactor = Redactor::default();
    hide_in_settings(&mut settings.clone(), &mut redactor);
    Error::Invalid(redactor.text(&message))
}

/// The first text in a setting from which a value was hidden.
pub fn first_hidden(setting: &Value) -> Option<&str> {
    match setting {
        Value::String(text) => has_hidden_value(text).then_some(text),
        Value::Array(items) => items.iter().find_map(first_hidden),
        Value::Object(table) => table.values().find_map(first_hidden),
        _ => None,
    }
}
