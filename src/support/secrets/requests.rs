//! Hides the values in the parts of a request: its URL, its headers and its body.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::names::{is_harmless_header, is_harmless_parameter};
use super::{Redactor, is_stand_in, pattern};

/// A longer name with no value is taken for a token in Base64, whose padding looks like `name=`.
const MAX_BARE_NAME: usize = 10;

/// What a request's body is written in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BodyKind {
    Json,
    Form,
    Text,
}

impl BodyKind {
    /// The body may hold placeholders.
    pub fn of(body: &str) -> Self {
        static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{[A-Za-z0-9_]+\}|\{[a-z_]+\}"));
        static FORM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Za-z0-9_.%\[\]-]+=[^\n]*$"));
        let filled = PLACEHOLDER.replace_all(body, "1");
        let opens_json = filled.trim_start().starts_with(['{', '[']);
        if opens_json && serde_json::from_str::<serde::de::IgnoredAny>(&filled).is_ok() {
            Self::Json
        } else if FORM.is_match(&filled) {
            Self::Form
        } else {
            Self::Text
        }
    }
}

/// Where the user and the password end, in a URL without its scheme.
fn end_of_login(rest: &str) -> Option<usize> {
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let after_colon = authority.rsplit_once(':').map_or("", |(_, port)| port);
    let is_port = is_stand_in(after_colon) || after_colon.parse::<u16>().is_ok() || authority.ends_with(']');
    // A password that was not escaped may hold a slash.
    if is_port { authority.rfind('@') } else { rest.split('?').next()?.rfind('@').or_else(|| rest.find('@')) }
}

/// Whether a part of a path was made by a random generator, and not by a person.
fn looks_random(segment: &str) -> bool {
    static UUID: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"));
    let is_random = |run: &str| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
        run.len() >= 16 && digits < run.len() && (digits >= 2 || capitals * 3 >= run.len())
    };
    segment.split(|character: char| !character.is_ascii_alphanumeric()).any(is_random) || UUID.is_match(segment)
}

impl Redactor {
    /// The scheme may be missing.
    pub fn url(&mut self, url: &str) -> String {
        static SCHEME: LazyLock<Regex> = LazyLock::new(|| pattern("^[A-Za-z][A-Za-z0-9+.:-]*://"));
        let (scheme, mut rest) = url.split_at(SCHEME.find(url).map_or(0, |found| found.end()));
        let mut shown = scheme.to_owned();
        if let Some(end) = end_of_login(rest) {
            shown += &self.login(&rest[..end]);
            rest = &rest[end..];
        }
        let (rest, fragment) = rest.split_at(rest.find('#').unwrap_or(rest.len()));
        let (place, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
        let (place, parameters) = place.split_at(place.find(';').unwrap_or(place.len()));
        let (host, path) = place.split_at(place.find('/').unwrap_or(place.len()));
        shown += host;
        shown += &if scheme == "file://" { path.to_owned() } else { self.path(path) };
        for parameter in parameters.split(';').skip(1) {
            shown += &format!(";{}", if parameter.contains('=') { self.form(parameter) } else { parameter.to_owned() });
        }
        if let Some(query) = query.strip_prefix('?') {
            shown += &format!("?{}", self.form(query));
        }
        if fragment.contains('=') {
            shown += &format!("#{}", self.form(&fragment[1..]));
        } else if looks_random(fragment) {
            shown += &format!("#{}", self.secret(&fragment[1..]));
        } else {
            shown += fragment;
        }
        shown
    }

    /// The user is hidden too, because many services take a token in its place.
    pub(super) fn login(&mut self, login: &str) -> String {
        if login.split(':').all(is_stand_in) {
            return login.to_owned();
        }
        let shown = self.secret(login);
        if let Some((_, password)) = login.split_once(':') {
            self.secret(password);
        }
        shown
    }

    /// Webhooks and private feeds have their secret in the path.
    fn path(&mut self, path: &str) -> String {
        static BEFORE_SECRET: LazyLock<Regex> =
            LazyLock::new(|| pattern("/(?:services/T[A-Z0-9]+|hooks|webhooks?|webhookb2|token|secret)/"));
        let (open, secret) = path.split_at(BEFORE_SECRET.find(path).map_or(path.len(), |found| found.end()));
        let mut segments = open
            .split('/')
            .map(|segment| if looks_random(segment) { self.secret(segment) } else { segment.to_owned() });
        let open = segments.join("/");
        open + &self.value_of("", secret)
    }

    fn form(&mut self, form: &str) -> String {
        let field = |field: &str| match field.split_once('=') {
            Some((name, value)) if is_harmless_parameter(name, value) => field.to_owned(),
            Some((name, value)) if name.len() <= MAX_BARE_NAME || !value.trim_matches('=').is_empty() => {
                format!("{name}={}", self.value_of(name, value))
            }
            _ => self.value_of("", field),
        };
        form.split('&').map(field).join("&")
    }

    /// `header` is `Name: value`.
    pub fn header(&mut self, header: &str) -> String {
        let is_name = |name: &str| !name.trim().contains([' ', '=']);
        let Some((name, value)) = header.split_once(':').filter(|(name, _)| is_name(name)) else {
            return self.value_of("", header);
        };
        if is_harmless_header(name.trim()) && !value.contains('\n') {
            return header.to_owned();
        }
        let is_scheme = |word: &str| ["bearer", "basic", "token"].contains(&word.to_lowercase().as_str());
        match value.trim().split_once(' ').filter(|(scheme, _)| is_scheme(scheme)) {
            Some((scheme, token)) => format!("{name}: {scheme} {}", self.secret(token.trim())),
            None => format!("{name}: {}", self.value_of(name, value.trim())),
        }
    }

    pub fn body(&mut self, body: &str) -> String {
        match BodyKind::of(body) {
            // It names a file.
            BodyKind::Text if body.starts_with('@') => self.text(body),
            BodyKind::Json => self.json(body),
            BodyKind::Form => self.form(body),
            BodyKind::Text => self.value_of("", body),
        }
    }

    fn json(&mut self, json: &str) -> String {
        static SCALAR: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#""((?:[^"\\]|\\.)*)"([ \t\r\n]*:)?|-?[0-9][0-9.eE+-]*"#));
        let mut name = String::new();
        let hide = |found: &Captures<'_>| {
            let value = found.get(1).map_or(&found[0], |text| text.as_str());
            if found.get(2).is_some() {
                value.clone_into(&mut name);
                found[0].to_owned()
            } else if is_harmless_parameter(&name, value) {
                found[0].to_owned()
            } else {
                format!("\"{}\"", self.value_of(&name, value))
            }
        };
        SCALAR.replace_all(json, hide).into_owned()
    }
}
