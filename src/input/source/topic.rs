//! A Kafka topic, as a user names it.

use std::fmt;

use crate::support::error::{Error, Result};

const SCHEME: &str = "kafka://";

#[derive(Clone)]
pub struct Topic {
    pub brokers: String,
    pub name: String,
    /// Settings for librdkafka, such as those for SASL and TLS.
    pub settings: Vec<(String, String)>,
}

impl Topic {
    /// Returns `None` if `url` does not start with `kafka://`.
    pub fn parse(url: &str) -> Result<Option<Self>> {
        let Some(rest) = url.strip_prefix(SCHEME) else { return Ok(None) };
        match rest.trim_end_matches('/').split_once('/') {
            Some((brokers, name)) if !brokers.is_empty() && !brokers.contains('@') && !name.contains('/') => {
                Ok(Some(Self { brokers: brokers.to_owned(), name: name.to_owned(), settings: Vec::new() }))
            }
            _ => Err(Error::invalid(format!("write a topic as {SCHEME}HOST:PORT/TOPIC"))),
        }
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.brokers, self.name)
    }
}
