//! A workload: named settings from a TOML file and from flags, any of which may be a list to sweep over.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use serde::de::DeserializeOwned;
use serde_json::Value;
use toml::Spanned;

use crate::error::{Error, Result};

const VERSION: u64 = 1;
const MAX_CELLS: usize = 10_000;
static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/workloads");

pub type Keys = serde_json::Map<String, Value>;

/// The settings of one job. Every key has a default, and an unknown key is an error.
pub trait Schema: DeserializeOwned {
    /// Keys whose value is itself a list, so that a sweep over one is a list of lists.
    const LISTS: &[&str];
    /// Keys whose value may hold a comma, so that a flag gives only one.
    const TEXTS: &[&str];
    /// Keys that name files. In a workload file they are relative to it.
    const PATHS: &[&str];
}

#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub keys: Keys,
}

/// The name and the text of each workload in the binary.
pub fn built_in() -> impl Iterator<Item = (&'static str, &'static str)> {
    let is_workload = |path: &Path| path.extension().is_some_and(|extension| extension == "toml");
    let files =
        BUILT_IN.files().chain(BUILT_IN.dirs().flat_map(Dir::files)).filter(move |file| is_workload(file.path()));
    files.filter_map(|file| Some((file.path().file_stem()?.to_str()?, file.contents_utf8()?)))
}

/// Every setting that has a value, as a workload would give it.
pub fn keys_of(settings: &impl serde::Serialize) -> Keys {
    let Ok(Value::Object(mut keys)) = serde_json::to_value(settings) else { return Keys::new() };
    keys.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
    keys
}

pub fn only_one(key: &str) -> Error {
    let flag = key.replace('_', "-");
    Error::invalid(format!("--{flag} takes one value here, and the workload or the flag gives a list: choose one"))
}

/// Takes any key, so that a workload can be asked which job it is for.
#[derive(serde::Deserialize)]
pub struct AnyJob {}

impl Schema for AnyJob {
    const LISTS: &[&str] = &["corpus", "burst", "command", "stage", "fault"];
    const TEXTS: &[&str] = &[];
    const PATHS: &[&str] = &[];
}

impl Workload {
    /// `source` is a file, or the name of a built-in workload.
    pub fn load<S: Schema>(source: &str) -> Result<Self> {
        let path = Path::new(source);
        match built_in().find(|(name, _)| *name == source) {
            Some((name, text)) if !path.is_file() => Self::parse::<S>(name, text),
            None if !path.exists() => {
                let names = BUILT_IN
                    .files()
                    .filter_map(|file| file.path().file_stem()?.to_str())
                    .collect::<Vec<_>>()
                    .join(", ");
                Err(Error::invalid(format!(
                    "{source} is neither a file nor one of the workloads {names}, or the others that `wordstorm list` shows"
                )))
            }
            _ => {
                let mut workload = Self::parse::<S>(source, &crate::files::read_text(path)?)?;
                let folder = path.parent().unwrap_or(path);
                for (key, value) in &mut workload.keys {
                    each_text(value, &mut |text| anchor(text, folder, S::PATHS.contains(&key.as_str())));
                }
                Ok(workload)
            }
        }
    }

    pub fn parse<S: Schema>(name: &str, text: &str) -> Result<Self> {
        let at = |offset: usize, message: &str| {
            let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
            Error::at_line(name, line as u64, message.replace('\n', " "))
        };
        let table: BTreeMap<Spanned<String>, Value> =
            toml::from_str(text).map_err(|error| at(error.span().map_or(0, |span| span.start), error.message()))?;
        let mut entries: Vec<_> = table.into_iter().collect();
        // The version goes first, so that a newer file is refused for that and not for a key it adds.
        entries.sort_by_key(|(key, _)| (key.get_ref() != "version", key.span().start));
        let mut workload = Self::default();
        for (key, value) in entries {
            let name = key.get_ref().replace('-', "_").to_lowercase();
            let set = match name.as_str() {
                "version" if value.as_str().map_or(value.as_u64(), |text| text.parse().ok()) == Some(VERSION) => Ok(()),
                "version" => {
                    Err(format!("this wordstorm reads workloads of version {VERSION}, not {value}: upgrade it"))
                }
                _ if workload.keys.contains_key(&name) => Err(format!("{name} is given twice")),
                _ => workload.set::<S>(&name, value).map_err(|fault| format!("{name}: {fault}")),
            };
            set.map_err(|message| at(key.span().start, &message))?;
        }
        Ok(workload)
    }

    /// Takes the settings stored in a result file.
    pub fn from_keys<S: Schema>(keys: Keys) -> Result<Self, String> {
        let mut workload = Self::default();
        keys.into_iter()
            .try_for_each(|(key, value)| workload.set::<S>(&key, value).map_err(|fault| format!("{key}: {fault}")))?;
        Ok(workload)
    }

    /// Overrides keys with the flags of the same names. Flags that were not given are null or empty.
    pub fn apply_flags<S: Schema>(&mut self, flags: Keys) -> Result<()> {
        for (key, value) in flags {
            let refuse = |fault: String| Error::invalid(format!("--{}: {fault}", key.replace('_', "-")));
            let value = match value {
                Value::Null | Value::Bool(false) => continue,
                Value::Array(items) if items.is_empty() => continue,
                Value::String(text) if text.contains(',') && !S::TEXTS.contains(&key.as_str()) => {
                    if text
                        .split(',')
                        .skip(1)
                        .any(|item| item.starts_with('0') && item.as_bytes().get(1).is_some_and(u8::is_ascii_digit))
                    {
                        return Err(refuse(format!(
                            "a comma makes a list, so write {text} as {}",
                            text.replace(',', "_")
                        )));
                    }
                    text.split(',').map(str::trim).collect()
                }
                other => other,
            };
            self.set::<S>(&key, value).map_err(refuse)?;
        }
        Ok(())
    }

    fn set<S: Schema>(&mut self, key: &str, value: Value) -> Result<(), String> {
        let value = if S::LISTS.contains(&key) && !value.is_array() { Value::Array(vec![value]) } else { value };
        let choices = choices::<S>(key, &value);
        if choices.is_empty() {
            return Err("the list is empty".to_owned());
        }
        for choice in choices {
            let alone = Keys::from_iter([(key.to_owned(), choice.clone())]);
            S::deserialize(&alone).map_err(|error| explain(&error.to_string()))?;
        }
        self.keys.insert(key.to_owned(), value);
        Ok(())
    }

    /// The keys that have more than one value.
    pub fn swept<S: Schema>(&self) -> Vec<&str> {
        self.keys
            .iter()
            .filter(|(key, value)| choices::<S>(key, value).len() > 1)
            .map(|(key, _)| key.as_str())
            .collect()
    }

    /// `all` are one cell's settings, with their defaults. The lists are put back in.
    pub fn resolved<S: Schema>(&self, mut all: Keys) -> Keys {
        all.extend(self.swept::<S>().into_iter().map(|key| (key.to_owned(), self.keys[key].clone())));
        all
    }

    /// Every combination of the swept values.
    pub fn cells<S: Schema>(&self) -> Result<Vec<S>> {
        let mut cells = vec![Keys::new()];
        for (key, value) in &self.keys {
            let choices = choices::<S>(key, value);
            if cells.len() * choices.len() > MAX_CELLS {
                return Err(Error::invalid(format!("the lists make more than {MAX_CELLS} combinations")));
            }
            let with =
                |cell: &Keys, choice: &Value| cell.clone().into_iter().chain([(key.clone(), choice.clone())]).collect();
            cells = cells.iter().flat_map(|cell| choices.iter().map(|choice| with(cell, choice))).collect();
        }
        cells.iter().map(|cell| S::deserialize(cell).map_err(Error::invalid)).collect()
    }

    /// Those that it names, to be read.
    pub fn files<S: Schema>(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for mut value in S::PATHS.iter().filter_map(|key| self.keys.get(*key).cloned()) {
            each_text(&mut value, &mut |text| files.push(text.as_str().into()));
        }
        files
    }

    /// Fails if any of these keys has more than one value.
    pub fn refuse_lists<S: Schema>(&self, keys: &[&str]) -> Result<()> {
        match self.swept::<S>().iter().find(|key| keys.contains(key)) {
            Some(key) => Err(only_one(key)),
            None => Ok(()),
        }
    }

    /// The settings, for a command that cannot sweep.
    pub fn only_cell<S: Schema>(&self) -> Result<S> {
        self.refuse_lists::<S>(&self.swept::<S>())?;
        Ok(self.cells()?.swap_remove(0))
    }
}

/// Each list has its keys between spaces.
pub fn is_among(key: &str, lists: &[&str]) -> bool {
    lists.iter().flat_map(|list| list.split(' ')).any(|known| known == key)
}

fn choices<'a, S: Schema>(key: &str, value: &'a Value) -> &'a [Value] {
    match value {
        Value::Array(items) if !S::LISTS.contains(&key) || items.first().is_some_and(Value::is_array) => items,
        single => std::slice::from_ref(single),
    }
}

fn each_text(value: &mut Value, change: &mut dyn FnMut(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, change)),
        Value::Object(table) => table.values_mut().for_each(|item| each_text(item, change)),
        Value::String(text) => change(text),
        _ => {}
    }
}

/// Makes a text from a workload file in `folder` mean the same from the current directory.
fn anchor(text: &mut String, folder: &Path, is_path: bool) {
    // A word such as `english` names no file, and stays as it is.
    if is_path && (text.contains('.') || folder.join(&text).exists()) {
        *text = folder.join(&text).display().to_string();
    } else {
        *text =
            text.replace("{here}", &if folder.as_os_str().is_empty() { ".".into() } else { folder.to_string_lossy() });
    }
}

/// Shortens serde's list of every key to the one that was probably meant.
fn explain(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    let Some(unknown) = names.next().filter(|_| message.starts_with("unknown field")) else {
        return message.to_owned();
    };
    let nearest = names
        .map(|name| (strsim::damerau_levenshtein(unknown, name), name))
        .min()
        .filter(|(distance, _)| *distance <= 3);
    nearest.map_or(format!("unknown key {unknown:?}"), |(_, name)| {
        format!("unknown key {unknown:?}; did you mean {name:?}?")
    })
}
