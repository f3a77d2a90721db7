//! A Kafka topic, as a user names it.

use std::fmt;

use crate::error::{Error, Result};

const SCHEME: &str = "kafka://";

#[derive(Clone)]
pub struct Topic {
    pub(super) brokers: String,
    pub name: String,
    /// librdkafka's, such as those for SASL and TLS.
    pub settings: Vec<(String, String)>,
}

impl Topic {
    /// None if `url` does not name a topic.
    pub fn parse(url: &str) -> Result<Option<Self>> {
        let Some(rest) = url.strip_prefix(SCHEME) else { return Ok(None) };
        let parts = rest
            .trim_end_matches('/')
            .split_once('/')
            .filter(|(brokers, name)| !brokers.is_empty() && !brokers.contains('@') && !name.contains('/'));
        let (brokers, name) =
            parts.ok_or_else(|| Error::invalid(format!("write a topic as {SCHEME}HOST:PORT/TOPIC")))?;
        Ok(Some(Self { brokers: brokers.to_owned(), name: name.to_owned(), settings: Vec::new() }))
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.brokers, self.name)
    }
}
