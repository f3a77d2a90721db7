//! A workload: the settings of one job, from a TOML file and from flags. Any may be a list to sweep over.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use crate::harness::{Budget, LoadLayer, MeasurementLayer, Metrics, ReplayLayer};
use crate::settings::{self, Entry, Keys, Layer, Layered, SettingsFile, keys_of};
use crate::support::error::{Error, Result};
use crate::support::placeholders;
use crate::support::time::Micros;

const VERSION: u64 = 1;
static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/workloads");

pub struct Workload {
    /// The name of its job.
    pub job: &'static str,
    /// A layer of that job's settings.
    pub layer: Box<dyn Layer>,
    /// The job's metrics, which a `budget` may limit.
    pub metrics: Metrics,
}

/// The name and the text of each workload in the binary.
pub fn built_in() -> impl Iterator<Item = (&'static str, &'static str)> {
    let files = BUILT_IN.files().chain(BUILT_IN.dirs().flat_map(Dir::files));
    let workloads = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "toml"));
    workloads.filter_map(|file| Some((file.path().file_stem()?.to_str()?, file.contents_utf8()?)))
}

fn open(source: &str) -> Result<SettingsFile> {
    let path = Path::new(source);
    match built_in().find(|(name, _)| *name == source) {
        Some((name, text)) if !path.is_file() => Ok(SettingsFile::built_in(name, text)),
        None if !path.exists() => {
            let names = BUILT_IN.files().filter_map(|file| file.path().file_stem()?.to_str()).join(", ");
            Err(Error::invalid(format!(
                "{source} is neither a file nor one of the workloads {names}, or the others that `wordstorm list` shows"
            )))
        }
        _ => SettingsFile::open(path),
    }
}

/// Puts the workload's folder in place of `{here}`. For a shell it is quoted.
fn fill_here(value: &mut Value, folder: &str, is_shell_line: bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fill_here(item, folder, is_shell_line)),
        Value::Object(table) => {
            let is_shell_command = table.get("shell").is_some_and(|shell| *shell == true);
            for (key, item) in table {
                fill_here(item, folder, is_shell_command && key == "args");
            }
        }
        Value::String(text) => {
            let quoted = shlex::try_quote(folder).ok().filter(|_| is_shell_line);
            *text = placeholders::fill(text, &[("{here}", quoted.unwrap_or(folder.into()))]);
        }
        _ => {}
    }
}

/// Like any other path in a workload, a body's `@FILE` is relative to that.
fn anchor_bodies(key: &str, value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| anchor_bodies(key, item)),
        Value::Object(table) => table.iter_mut().for_each(|(key, item)| anchor_bodies(key, item)),
        Value::String(text) if key == "body" => {
            if let Some(path) = text.strip_prefix('@').filter(|path| !path.starts_with(['/', '{'])) {
                *text = format!("@{{here}}/{path}");
            }
        }
        _ => {}
    }
}

/// Only the job's metrics tell which keys a budget may have, so its type cannot check them.
fn check_budgets(value: &mut Value, metrics: &Metrics) -> Result<(), String> {
    let budgets = match value {
        Value::Array(several) => several.as_mut_slice(),
        one => std::slice::from_mut(one),
    };
    for budget in budgets {
        *budget = Budget::normalise(budget, metrics).map_err(|fault| format!("budget: {fault}"))?;
    }
    Ok(())
}

impl Workload {
    pub fn new(job: &'static str, layer: Box<dyn Layer>, metrics: Metrics) -> Self {
        Self { job, layer, metrics }
    }

    /// `source` is a file, or the name of a built-in workload. `for_job` gets the value of its key `job`, and gives
    /// an empty workload of that job.
    pub fn load(source: &str, for_job: impl FnOnce(Option<&Value>) -> Result<Self>) -> Result<Self> {
        let file = open(source)?;
        let mut entries = file.entries("workloads", VERSION)?;
        let job = entries.iter().find(|entry| entry.key == "job");
        let mut workload = for_job(job.map(|entry| &entry.value))?;
        let here = if file.folder.as_os_str().is_empty() { ".".into() } else { file.folder.to_string_lossy() };
        for entry in &mut entries {
            let is_shell_line = workload.layer.field(&entry.key).is_some_and(|field| field.is_shell_line);
            anchor_bodies(&entry.key, &mut entry.value);
            fill_here(&mut entry.value, &here, is_shell_line);
        }
        for Entry { at, value, .. } in entries.iter_mut().filter(|entry| entry.key == "budget") {
            check_budgets(value, &workload.metrics).map_err(|fault| file.error_at(*at, fault))?;
        }
        file.fill(&mut *workload.layer, &entries, "")?;
        Ok(workload)
    }

    /// Adds settings that were stored, as in a result file.
    pub fn with_keys(mut self, keys: Keys) -> Result<Self, String> {
        for (key, mut value) in keys {
            if key == "budget" {
                check_budgets(&mut value, &self.metrics)?;
            }
            self.layer.read_value(&key, value)?;
        }
        Ok(self)
    }

    /// The layer with its type, for the job that it belongs to.
    pub fn layer_of<S: Layered>(&self) -> &S::Layer {
        self.layer.find().expect("a job gets only its own workloads")
    }

    /// The keys that have more than one value.
    pub fn swept(&self) -> Vec<&'static str> {
        self.layer.swept()
    }

    /// The settings for every combination of the swept values.
    pub fn expand<S: Layered>(&self) -> Result<Vec<S>> {
        settings::expand(self.layer_of::<S>())
    }

    /// The settings, for a command that cannot sweep.
    pub fn single<S: Layered>(&self) -> Result<S> {
        settings::single(self.layer_of::<S>())
    }

    /// `None` if the job is not measured in the usual way.
    pub fn measurement(&self) -> Option<&MeasurementLayer> {
        self.layer.find()
    }

    /// `None` if the job has no load, or paces itself.
    pub fn pacing(&self) -> Option<&LoadLayer> {
        self.layer.find()
    }

    pub fn has_load(&self) -> bool {
        self.replays() || self.pacing().is_some_and(|pacing| pacing.load.is_given())
    }

    pub fn replays(&self) -> bool {
        self.layer.find::<ReplayLayer>().is_some_and(|replaying| replaying.replay.is_given())
    }

    pub fn max_time(&self) -> Option<Micros> {
        *self.measurement()?.max_time.first()?
    }

    /// The swept settings of one combination, without those for which a case has fields of its own.
    pub fn params(&self, settings: &impl Serialize) -> Keys {
        let mut params = keys_of(settings);
        let swept = self.swept();
        params.retain(|key, _| swept.contains(&key.as_str()) && !["algo", "engine", "threads"].contains(&key.as_str()));
        params
    }

    /// The input files that it names.
    pub fn files(&self) -> Vec<PathBuf> {
        self.layer.files()
    }

    /// Fails if any of these keys has more than one value.
    pub fn refuse_lists(&self, keys: &[&str]) -> Result<()> {
        match self.swept().into_iter().find(|key| keys.contains(key)) {
            Some(key) => Err(settings::only_one(key)),
            None => Ok(()),
        }
    }
}
