//! Profiles Python and Node with their own profilers.
//!
//! A command line does not tell which interpreter it starts, or how: there are shebangs, shims and package managers. So
//! variables make every interpreter of the run load a hook, which writes its profile beside itself.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::profile::{Function, Profile, add};
use super::project::{Project, library_path};
use crate::harness::Invocation;
use crate::support::error::{Context, Result};

const PYTHON_HOOK: &str = "sitecustomize.py";
const NODE_HOOK: &str = "preload.cjs";

/// Python names some builtins with the address of their type.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" at 0x[0-9a-f]+").expect("the pattern is valid"));

/// What a hook writes.
#[derive(Deserialize)]
struct Saved {
    profiler: String,
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    function: SavedFunction,
    seconds: f64,
    calls: Option<f64>,
    callees: Vec<(SavedFunction, f64)>,
}

#[derive(Deserialize)]
struct SavedFunction {
    name: String,
    file: String,
}

impl SavedFunction {
    fn identify(&self, project: &Project) -> Function {
        let own = project.own_path(&self.file);
        let name = ADDRESS.replace_all(&self.name, "").into_owned();
        Function { name, is_own: own.is_some(), file: own.unwrap_or_else(|| library_path(&self.file).to_owned()) }
    }
}

/// The same run, with hooks that write to `folder`.
pub fn hooked(mut invocation: Invocation, folder: &Path) -> Result<Invocation> {
    for (name, text) in [(PYTHON_HOOK, include_str!("sitecustomize.py")), (NODE_HOOK, include_str!("preload.cjs"))] {
        std::fs::write(folder.join(name), text).context("a temporary folder")?;
    }
    let node_hook = folder.join(NODE_HOOK).display().to_string().replace('\\', r"\\").replace('"', "\\\"");
    invocation.prepend_to("PYTHONPATH", &folder.display().to_string(), ":");
    invocation.prepend_to("NODE_OPTIONS", &format!("--require \"{node_hook}\""), " ");
    Ok(invocation)
}

/// The seconds in all the profiles of `folder` together, and the names of their profilers.
pub fn read(folder: &Path, project: &Project) -> Result<(Profile, Vec<String>)> {
    let mut profile = Profile::default();
    let mut profilers = Vec::new();
    for file in folder.read_dir().context("the profiles")? {
        let path = file.context("the profiles")?.path();
        if path.extension().is_none_or(|extension| extension != "json") {
            continue;
        }
        let text = std::fs::read(&path).context("a profile")?;
        let saved: Saved = serde_json::from_slice(&text).map_err(std::io::Error::from).context("a profile")?;
        profilers.push(saved.profiler);
        for entry in saved.entries {
            let function = entry.function.identify(project);
            for (callee, seconds) in entry.callees {
                add(&mut profile.edges, [function.clone(), callee.identify(project)], seconds);
            }
            if let Some(calls) = entry.calls {
                add(&mut profile.calls, function.clone(), calls);
            }
            add(&mut profile.costs, function, entry.seconds);
        }
    }
    Ok((profile, profilers))
}
