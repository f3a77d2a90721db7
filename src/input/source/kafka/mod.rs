//! Kafka topics, through librdkafka.

mod consumer;
mod partition;
mod producer;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rdkafka::client::Client;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};

use crate::input::Topic;
use crate::support::error::Error;
use crate::support::sync::lock;

pub use consumer::Subscription;
pub use producer::Publisher;

/// How long a broker may take to answer a metadata or offset request.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Keeps the client's last error message, which explains more than the timeout that follows it.
#[derive(Clone, Default)]
struct LastError(Arc<Mutex<Option<String>>>);

impl ClientContext for LastError {
    fn error(&self, _: KafkaError, reason: &str) {
        if !reason.contains("brokers are down") && !reason.contains("reached end of partition") {
            *lock(&self.0) = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for LastError {}

impl Topic {
    /// The user's settings override `defaults`, and `fixed` overrides both.
    fn config(&self, defaults: &[(&str, &str)], fixed: &[(&str, &str)]) -> ClientConfig {
        let brokers = [("bootstrap.servers", self.brokers.as_str())];
        let from_user = self.settings.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let all = brokers.into_iter().chain(defaults.iter().copied()).chain(from_user).chain(fixed.iter().copied());
        all.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    fn error(&self, error: KafkaError) -> Error {
        match error {
            // The value is left out, because it may be a password.
            KafkaError::ClientConfig(_, why, key, _) => Error::invalid(format!("--kafka {key}: {why}")),
            error => Error::invalid(format!("{self}: {error}")),
        }
    }

    fn partitions<C: ClientContext>(&self, client: &Client<C>) -> Result<Vec<i32>, Error> {
        let metadata = client.fetch_metadata(Some(&self.name), TIMEOUT).map_err(|error| self.error(error))?;
        let found = metadata.topics().first().filter(|topic| topic.error().is_none() && !topic.partitions().is_empty());
        let topic =
            found.ok_or_else(|| Error::invalid(format!("{self}: there is no such topic, or it may not be read")))?;
        Ok(topic.partitions().iter().map(|partition| partition.id()).collect())
    }
}
