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

use super::Topic;
use crate::error::Error;
use crate::sync::lock;

pub use consumer::Subscription;
pub use producer::Publisher;

/// How long a broker may take to answer a question.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Keeps the client's last complaint, which says more than the time-out that follows from it.
#[derive(Clone, Default)]
struct Complaints(Arc<Mutex<Option<String>>>);

impl ClientContext for Complaints {
    fn error(&self, _: KafkaError, reason: &str) {
        if !reason.contains("brokers are down") && !reason.contains("reached end of partition") {
            *lock(&self.0) = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for Complaints {}

impl Topic {
    /// The user's settings go over `usual`, and under `fixed`.
    fn config(&self, usual: &[(&str, &str)], fixed: &[(&str, &str)]) -> ClientConfig {
        let theirs = self.settings.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let all = [("bootstrap.servers", self.brokers.as_str())]
            .into_iter()
            .chain(usual.iter().copied())
            .chain(theirs)
            .chain(fixed.iter().copied());
        all.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    fn fault(&self, error: KafkaError) -> Error {
        match error {
            // The value is left out, because it may be a password.
            KafkaError::ClientConfig(_, why, key, _) => Error::invalid(format!("--kafka {key}: {why}")),
            error => Error::invalid(format!("{self}: {error}")),
        }
    }

    fn partitions<C: ClientContext>(&self, client: &Client<C>) -> Result<Vec<i32>, Error> {
        let metadata = client.fetch_metadata(Some(&self.name), TIMEOUT).map_err(|error| self.fault(error))?;
        let found = metadata.topics().first().filter(|topic| topic.error().is_none() && !topic.partitions().is_empty());
        let topic =
            found.ok_or_else(|| Error::invalid(format!("{self}: there is no such topic, or it may not be read")))?;
        Ok(topic.partitions().iter().map(|partition| partition.id()).collect())
    }
}
