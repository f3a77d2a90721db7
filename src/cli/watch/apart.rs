//! `watch --processes`.

use std::io::IsTerminal;

use super::Watch;
use crate::alert::Alerting;
use crate::cli::{Exit, console};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::workload::Keys;

impl Watch {
    #[cfg(feature = "topology")]
    pub(super) fn run_apart(&self, mut keys: Keys, alerting: Alerting, processes: usize) -> Result<Exit> {
        if self.tee || self.metrics.is_some() || self.max_memory.is_some() {
            return Err(Error::invalid("--processes goes with none of --tee, --metrics and --max-memory"));
        }
        keys.append(&mut crate::workload::keys_of(&alerting));
        let is_terminal = self.alerts.is_none() && std::io::stdout().is_terminal();
        keys.append(&mut crate::workload::keys_of(
            &serde_json::json!({ "output": self.output, "is_terminal": is_terminal }),
        ));
        keys.insert("files".to_owned(), serde_json::to_value(&self.files).map_err(Error::invalid)?);
        interrupt::catch()?;
        match crate::cli::topology::watch(
            keys,
            processes,
            self.alerts.as_deref(),
            self.state.clone(),
            self.checkpoint_every.duration(),
        )? {
            Some(summary) => self.conclude(&summary, &console::notify()).map(|()| Exit::Done),
            None => Ok(if self.state.is_some() { Exit::Done } else { Exit::Interrupted }),
        }
    }

    #[cfg(not(feature = "topology"))]
    pub(super) fn run_apart(&self, _: Keys, _: Alerting, _: usize) -> Result<Exit> {
        Err(Error::invalid("--processes needs a build with the feature topology"))
    }
}
