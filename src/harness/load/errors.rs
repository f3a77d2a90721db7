//! The requests that failed, counted by cause.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ErrorCounts(BTreeMap<String, u64>);

impl ErrorCounts {
    /// A cause holds nothing of the response but its status, so that there are few, and none holds a secret.
    pub fn add(&mut self, cause: String, count: u64) {
        *self.0.entry(cause).or_default() += count;
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(cause, count)| self.add(cause.clone(), *count));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    /// Names every cause, the most frequent first.
    pub fn summary(&self) -> Option<String> {
        let by_count = self.0.iter().sorted_by_key(|(_, count)| std::cmp::Reverse(**count));
        let causes = by_count.map(|(cause, count)| format!("{count} failed because {cause}")).join(", ");
        (!self.is_empty()).then(|| format!("of the requests, {causes}"))
    }
}
