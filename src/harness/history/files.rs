//! Finds the files of a history, and tells by its content which tool wrote each.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::de::IgnoredAny;
use walkdir::WalkDir;

use super::runs::Run;
use super::sheet::CsvFile;
use super::{pytest, tracker};
use crate::support::error::{Error, Result};
use crate::support::files::read_text;
use crate::support::units::require;

const PYTEST: &str = "pytest-benchmark";
const TRACKER: &str = "github-action-benchmark";
/// What asv keeps beside its results.
const ASV_FILES: [&str; 2] = ["benchmarks.json", "machine.json"];
const AS_CSV: &str = "put the figures in a CSV file with a commit column";

/// All of a history's files are of one kind.
pub enum Files {
    /// They are not read yet, because each must be opened as its job.
    Results(Vec<PathBuf>),
    Tables(Vec<CsvFile>),
    Runs(Vec<Run>),
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

fn starts_as_json(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

/// The paths, with each folder replaced by the JSON files and the `data.js` under it.
pub fn find_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    for path in paths {
        if !path.is_dir() {
            all.push(path.clone());
            continue;
        }
        let entries: Vec<_> =
            WalkDir::new(path).sort_by_file_name().into_iter().try_collect().map_err(Error::invalid)?;
        let is_wanted = |file: &PathBuf| file.is_file() && (is_json(file) || file.ends_with("data.js"));
        let found = entries.into_iter().map(walkdir::DirEntry::into_path).filter(is_wanted).collect_vec();
        let name = path.display();
        require(!found.is_empty(), format_args!("{name} holds no JSON file and no data.js: name the files to read"))?;
        all.extend(found);
    }
    Ok(all)
}

/// The keys of the JSON object that the text is. A file that is not named as JSON may well be a table.
fn keys(path: &Path, text: &str) -> Result<Option<HashMap<String, IgnoredAny>>> {
    match serde_json::from_str(text) {
        Ok(keys) => Ok(Some(keys)),
        Err(error) if is_json(path) || starts_as_json(text) => {
            let fault = format!("it is damaged, or holds no benchmark's results: {error}");
            Err(Error::at_line(path.display(), error.line() as u64, fault))
        }
        Err(_) => Ok(None),
    }
}

/// Why a JSON file cannot be read, and what to do.
fn refusal(path: &Path, has: impl Fn(&str) -> bool) -> String {
    let is_beside_asv = has("version") && ASV_FILES.iter().any(|name| path.file_name() == Some(OsStr::new(name)));
    if is_beside_asv || (has("commit_hash") && has("results")) {
        format!("it is a file of asv, which history does not read: `asv publish` finds its steps, or {AS_CSV}")
    } else if has("results") && !has("workload") {
        format!(
            "it is an export of hyperfine, which records no commit: measure with `wordstorm bench --json`, or {AS_CSV}"
        )
    } else {
        format!("it is not a result file of wordstorm, {PYTEST} or {TRACKER}: {AS_CSV}")
    }
}

impl Files {
    /// The file, and what its kind is called. It is read only once, as it may be a pipe.
    fn one(path: &Path, is_alone: bool) -> Result<(Self, &'static str)> {
        let name = path.display().to_string();
        let text = read_text(path)?;
        let damaged =
            |tool: &str, fault: String| Error::invalid(format!("{name}: this file of {tool} is damaged: {fault}"));
        let of_tracker = |json: &str| -> Result<_> {
            let runs = tracker::read(&name, json, is_alone).map_err(|fault| damaged(TRACKER, fault))?;
            Ok((Self::Runs(runs), "github-action-benchmark's files"))
        };
        if let Some(json) = tracker::json_in_script(&text) {
            return of_tracker(json);
        }
        let json = if starts_as_json(&text) { pytest::as_strict_json(&text) } else { text.as_str().into() };
        let Some(keys) = keys(path, &json)? else {
            return Ok((Self::Tables(vec![CsvFile { name, text }]), "CSV files"));
        };
        let has = |key: &str| keys.contains_key(key);
        if has("format") {
            Ok((Self::Results(vec![path.to_owned()]), "result files"))
        } else if has("machine_info") && has("benchmarks") {
            let run = pytest::read(&name, &json).map_err(|fault| damaged(PYTEST, fault))?;
            Ok((Self::Runs(vec![run]), "pytest-benchmark's files"))
        } else if has("entries") {
            of_tracker(&json)
        } else {
            Err(Error::invalid(format!("{name}: {}", refusal(path, has))))
        }
    }

    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut each = paths.iter().map(|path| Self::one(path, paths.len() == 1));
        let (mut all, first_kind) = each.next().ok_or_else(|| Error::invalid("name a file"))??;
        for file in each {
            let (file, kind) = file?;
            match (&mut all, file) {
                (Self::Results(all), Self::Results(more)) => all.extend(more),
                (Self::Tables(all), Self::Tables(more)) => all.extend(more),
                (Self::Runs(all), Self::Runs(more)) if kind == first_kind => all.extend(more),
                _ => {
                    return Err(Error::invalid(format!("{first_kind} and {kind} have no common order: give one kind")));
                }
            }
        }
        Ok(all)
    }
}
