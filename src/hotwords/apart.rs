//! The job for a runner that spreads it over processes, and knows it only as named settings.

use std::path::PathBuf;

use serde::Deserialize;

use super::{Pipeline, Settings};
use crate::alert::{AlertWriter, Alerting, Output};
use crate::engine::Parts;
use crate::error::{Error, Result};
use crate::input::{Fates, Input, LIVE_LATENESS, Lateness, Sequencer, Stamps, Timing, read_in_order};
use crate::notice::Notify;
use crate::units::require;
use crate::workload::{Keys, Workload, is_among};

/// The keys of `Ends`.
const ENDS: &str = "files output is_terminal";

#[derive(Deserialize)]
struct Ends {
    files: Option<Vec<PathBuf>>,
    output: Option<Output>,
    #[serde(default)]
    is_terminal: bool,
}

pub fn parts(keys: &Keys) -> Result<Parts> {
    let (ends, alerting) =
        (Ends::deserialize(keys).map_err(Error::invalid)?, Alerting::deserialize(keys).map_err(Error::invalid)?);
    let mut keys = keys.clone();
    keys.retain(|key, _| !is_among(key, &[ENDS, Alerting::KEYS]));
    let settings: Settings = Workload::from_keys::<Settings>(keys).map_err(Error::invalid)?.only_cell()?;
    let (pipeline, lateness) = (Pipeline::new(&settings, alerting)?, settings.lateness.unwrap_or(LIVE_LATENESS));
    let input = ends.files.map(|files| Input::open(&files, settings.input_options()?)).transpose()?;
    require(
        input.as_ref().is_none_or(|input| !input.is_live() && (input.has_times() || input.ignores_times())),
        "several processes need regular files to read, with times or with --rate",
    )?;
    let mut writer = ends.output.map(|output| AlertWriter::new(output, pipeline.window, ends.is_terminal));
    writer.iter_mut().for_each(|writer| writer.sampling = settings.sampling());
    Ok(Parts {
        input,
        timing: Timing {
            window: pipeline.window,
            stamps: settings.rate.map_or(Stamps::Own, Stamps::Rate),
            lateness: Lateness::Allow(lateness),
            idle: None,
        },
        calendar: settings.input_options()?.calendar,
        sampling: settings.sampling(),
        shards: pipeline.shards(lateness)?,
        top: pipeline.rule.top,
        splitter: pipeline.splitter,
        writer,
    })
}

/// Checks the settings, and reads the files' times once: to tell of their faults, and so that nothing is late.
pub fn prepare(keys: &mut Keys, notify: &Notify) -> Result<Fates> {
    let Parts { input: Some(input), mut timing, .. } = parts(keys)? else { return Ok(Fates::default()) };
    if !keys.contains_key("lateness") {
        timing.lateness = Lateness::ANY;
    }
    let sequencer = Sequencer::new(timing, notify.clone());
    read_in_order(
        &input.feed()?,
        &sequencer,
        crate::sys::cores(),
        None,
        |_, _, _| Ok(()),
        |_, _, _| crate::interrupt::check(),
    )?;
    keys.entry("lateness").or_insert(sequencer.disorder().to_string().into());
    sequencer.finish()
}
