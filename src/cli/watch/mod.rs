//! `wordstorm watch`.

#[cfg(feature = "topology")]
mod distributed;
mod flags;
mod inspect;
mod leaderboard;
mod local;
mod printer;
mod relay;
mod tee;

use std::path::PathBuf;

use super::destination::named_inputs;
use super::{Exit, console};
use crate::engine::{Counting, Engine};
use crate::input::checkpoint::Precedent;
use crate::input::is_private_name;
use crate::jobs::hotwords::{Exporter, ReadyRules, RuleList, RunOptions, WatchSession};
use crate::support::error::Result;
use crate::support::units::require;
use crate::support::{files, huge_pages, interrupt};
pub use flags::Watch;

impl Watch {
    /// Also warns of settings that have no effect.
    fn build(&self, list: &RuleList) -> Result<ReadyRules> {
        let mut rules = list.build(RunOptions { max_memory: self.max_memory, is_dry_run: self.dry_run })?;
        rules.set.log_every = self.log_every.map(|every| every.0).filter(|&every| every > 0);
        if list.shared.execution.engine == Engine::Limit {
            console::say("--engine limit gives no alerts: it only shows how fast words can be found");
        }
        let sized: Vec<_> =
            list.rules.iter().map(|rule| rule.settings.watch.counting).filter(Counting::is_sized).collect();
        if !sized.is_empty() && sized.iter().all(|counting| counting.algo.is_exact()) {
            console::say(
                "--memory, --epsilon and --width size only a sketch: choose one with --algo, or see --max-memory",
            );
        }
        if self.dry_run {
            console::say("this is a dry run, so no action is taken");
            rules.actions.clear();
        }
        Ok(rules)
    }

    pub fn execute(mut self) -> Result<Exit> {
        let distribution = self.distribution.settings()?;
        distribution.check()?;
        let precedent = Precedent::of(self.state.as_deref())?;
        self.has_local_times = precedent.has_local_times;
        let named = named_inputs(&self.files, &precedent);
        // A worker cannot open this process's own standard input by its name, nor a node any file by a local one.
        let is_private = distribution.is_distributed() && named.iter().any(|path| is_private_name(path));
        let is_out_of_reach = is_private || distribution.hosts.is_some();
        if !self.follow && !is_out_of_reach {
            self.files = named;
        }
        let list = RuleList::read(self.rules.as_deref(), &self.settings.layer, &precedent.settings)?;
        if self.inspect {
            return inspect::run(&self, &list);
        }
        let rules = self.build(&list)?;
        let mut inputs = self.files.clone();
        inputs.extend(self.rules.iter().chain(&distribution.hosts).cloned());
        inputs.extend(list.files());
        files::check_outputs(self.summary.iter().chain(&self.alerts).map(PathBuf::as_path), &inputs)?;
        let topic = self.kafka.topic_among(&self.files)?;
        require(!self.until_end || topic.is_some(), "--until-end needs a kafka:// topic")?;
        if distribution.is_distributed() {
            huge_pages::allow();
            #[cfg(feature = "topology")]
            return distributed::run(&self, &rules.set, &distribution, &self.open(&rules.set, topic.as_ref())?);
        }
        require(distribution.process_threads.is_none(), "--process-threads needs --processes or --hosts")?;
        let needs_all_input = topic.is_some() || self.state.is_some();
        require(!(self.tee && needs_all_input), "--tee may shed input, so it goes with neither --state nor a topic")?;
        let metrics = self.metrics.as_deref().map(Exporter::serve).transpose()?;
        if let Some(Exporter { address, .. }) = &metrics {
            console::say(&format!("metrics are at http://{address}/metrics"));
        }
        let session = WatchSession { metrics, ..WatchSession::default() };
        interrupt::catch()?;
        if self.tee { tee::run(&self, &rules, session) } else { local::run(&self, &rules, session, topic) }
    }
}
