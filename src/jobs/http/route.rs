//! One `[[request]]` table of a workload.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize};

use crate::harness::{Route, Slo};
use crate::settings::Value;
use crate::support::error::Result;
use crate::support::secrets::Redactor;
use crate::support::units::{Real, require};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouteSettings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub path: String,
    #[serde(default = "one")]
    pub weight: Real,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// Each is `Name: value`. It takes the place of the workload's header of that name.
    #[serde(default, deserialize_with = "lines_or_table", skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slo: Option<Slo>,
}

impl Value for RouteSettings {}

fn one() -> Real {
    Real(1.0)
}

fn lines_or_table<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = r#"headers are a list such as ["Accept: text/html"], or a table of texts"#)]
    enum Headers {
        Lines(Vec<String>),
        Table(IndexMap<String, String>),
    }
    Ok(match Headers::deserialize(from)? {
        Headers::Lines(lines) => lines,
        Headers::Table(table) => table.iter().map(|(name, value)| format!("{name}: {value}")).collect(),
    })
}

pub fn header_name(header: &str) -> String {
    header.split(':').next().unwrap_or_default().trim().to_lowercase()
}

impl RouteSettings {
    /// The one route of a workload that has no table: its URL itself.
    pub fn only(method: Option<String>, body: Option<String>) -> Self {
        Self { name: None, path: String::new(), weight: one(), method, headers: Vec::new(), body, slo: None }
    }

    pub fn method(&self) -> &str {
        self.method.as_deref().unwrap_or(if self.body.is_some() { "POST" } else { "GET" })
    }

    /// Its whole URL.
    pub fn under(&self, base: &str) -> Result<String> {
        if self.path.is_empty() {
            return Ok(base.to_owned());
        }
        require(
            !self.path.contains("://") || self.path.starts_with('/'),
            "a request's path is no whole URL: start it with /",
        )?;
        require(!base.contains(['?', '#']), "the url that paths are added to cannot have a query")?;
        Ok(format!("{}/{}", base.trim_end_matches('/'), self.path.strip_prefix('/').unwrap_or(&self.path)))
    }

    pub fn route(&self, redactor: &mut Redactor) -> Route {
        // A mark's number would not be that of the same secret in the stored workload.
        static MARK: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\(hidden(-\d+)?\)").expect("the pattern is valid"));
        let unnamed =
            || format!("{} {}", self.method().to_uppercase(), MARK.replace_all(&redactor.url(&self.path), "…"));
        Route { name: self.name.clone().unwrap_or_else(unnamed), slo: self.slo.clone() }
    }
}
