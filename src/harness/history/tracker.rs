//! Reads the `data.js` of github-action-benchmark, and the same data as its `external-data-json-path` keeps it.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::runs::{Figure, Run};
use crate::harness::git::short;
use crate::harness::{Better, Revision};
use crate::support::error::excerpt;
use crate::support::number::{BYTES, Notation, Quantity, SECONDS, Unit, is_blank};

/// The most that the largest of a run's samples is over the smallest.
const MAX_SPREAD_OF_SAMPLES: f64 = 1.5;

#[derive(Deserialize)]
struct Data {
    /// Each suite's runs.
    entries: IndexMap<String, Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    commit: Commit,
    /// When it ran, in Unix milliseconds.
    date: i64,
    #[serde(default)]
    tool: String,
    benches: Vec<Bench>,
}

/// Its `timestamp` cannot order commits: by the event, it is the author's date or the repository's last update.
#[derive(Deserialize)]
struct Commit {
    id: String,
}

#[derive(Deserialize)]
struct Bench {
    name: String,
    /// Older releases stored whatever a custom tool gave, text too.
    value: Value,
    #[serde(default)]
    unit: String,
}

/// The JSON that the script assigns, if the text is such a script.
pub fn json_in_script(text: &str) -> Option<&str> {
    let assignment = text.trim_start().strip_prefix("window.BENCHMARK_DATA")?;
    Some(assignment.trim_start().strip_prefix('=')?.trim_end().trim_end_matches(';'))
}

/// The action has one direction for each tool, which is wrong for JMH's `ops/s` and Go's `MB/s`. So the unit decides,
/// unless the user has chosen.
fn better(tool: &str, unit: &Unit) -> Option<Better> {
    match (tool, unit.base()) {
        ("customBiggerIsBetter", _) => Some(Better::Higher),
        ("customSmallerIsBetter", _) => Some(Better::Lower),
        (_, SECONDS | BYTES | "allocs") => Some(Better::Lower),
        (_, base) if base.ends_with("/s") => Some(Better::Higher),
        _ => None,
    }
}

impl Bench {
    /// The unit's name, without what the action's parsers leave around it.
    fn unit_name(&self, tool: &str) -> &str {
        match tool {
            // The rest of the line follows, as in `ns/op  64 B/op`.
            "go" => self.unit.split_whitespace().next().unwrap_or_default(),
            "benchmarkluau" => self.unit.trim_start_matches(|character: char| character.is_ascii_digit()),
            _ => self.unit.trim(),
        }
    }

    /// Some releases of the action store Go's time only as `NAME - ns/op`, and others as `NAME`.
    fn steady_name(&self, tool: &str) -> &str {
        self.name.strip_suffix(" - ns/op").filter(|_| tool == "go").unwrap_or(&self.name)
    }

    fn figure(&self, tool: &str, prefix: &str) -> Result<Figure, String> {
        let name = self.unit_name(tool);
        // Every benchmark's figure is for one iteration, and `ns` is shown as a time where `ns/iter` is not.
        let name = name.strip_suffix("/iter").or(name.strip_suffix("/op")).unwrap_or(name);
        let mut unit = Unit::named(name);
        let unreadable = || format!("{} has the value {}, which is not a plain number", self.name, self.shown_value());
        let number = match &self.value {
            Value::Null => None,
            Value::String(text) if is_blank(text.trim()) => None,
            Value::String(text) => {
                let Quantity { numeral, unit: own_unit } = Quantity::read(text.trim()).ok_or_else(unreadable)?;
                if own_unit != Unit::default() {
                    unit = own_unit;
                }
                // To the action a point is a decimal point, but a comma could be either mark.
                let number = if text.contains(',') { numeral.certain() } else { numeral.value(Notation::Point) };
                Some(number.ok_or_else(unreadable)?)
            }
            other => Some(other.as_f64().ok_or_else(unreadable)?),
        };
        let value = number.map(|number| unit.to_base(number));
        if value.is_some_and(|value| !value.is_finite()) {
            return Err(format!("{} has the value {}, which is too large", self.name, self.shown_value()));
        }
        Ok(Figure {
            benchmark: format!("{prefix}{}", self.steady_name(tool)),
            value,
            better: better(tool, &unit),
            unit,
        })
    }

    fn shown_value(&self) -> String {
        excerpt(self.value.as_str().map_or(self.value.to_string(), str::to_owned).as_bytes())
    }
}

impl Entry {
    /// A line of Go with several figures has its first stored twice: as `NAME`, and as `NAME - ns/op`.
    fn copies(&self) -> HashSet<String> {
        let of_go = self.benches.iter().filter(|_| self.tool == "go");
        of_go.map(|bench| format!("{} - {}", bench.name, bench.unit_name(&self.tool))).collect()
    }

    fn run(&self, file: &str, prefix: &str) -> Result<Run, String> {
        let commit = self.commit.id.trim();
        if commit.is_empty() {
            return Err(format!("the run with the date {} has no commit", self.date));
        }
        let copies = self.copies();
        let benches = self.benches.iter().filter(|bench| !copies.contains(&bench.name));
        let figures: Result<_, String> = benches.map(|bench| bench.figure(&self.tool, prefix)).collect();
        Ok(Run {
            file: file.to_owned(),
            created: self.date,
            revision: Some(Revision { commit: commit.to_owned(), modified: false, time: self.date / 1000, depth: 0 }),
            machine: String::new(),
            figures: figures.map_err(|fault| format!("at {}, {fault}", short(commit)))?,
        })
    }
}

/// A name that repeats in a run may be that of samples, or of benchmarks in several packages, whose median would hide a
/// change in one. So values that ever lie far apart are kept apart, by their order.
fn number_namesakes(runs: &mut [Run]) {
    let mut distinct = HashSet::new();
    for run in runs.iter() {
        let values = run.figures.iter().filter_map(|figure| Some((&figure.benchmark, figure.value?))).into_group_map();
        for (name, values) in values {
            let (least, most) = values.into_iter().minmax().into_option().unwrap_or_default();
            if least >= 0.0 && most > MAX_SPREAD_OF_SAMPLES * least {
                distinct.insert(name.clone());
            }
        }
    }
    for run in runs {
        let mut seen = HashMap::<String, usize>::new();
        for figure in run.figures.iter_mut().filter(|figure| distinct.contains(&figure.benchmark)) {
            let number = seen.entry(figure.benchmark.clone()).or_default();
            *number += 1;
            if *number > 1 {
                figure.benchmark += &format!(" #{number}");
            }
        }
    }
}

/// A benchmark's name starts with its suite's if there are several, and with its file's unless that `is_alone`.
pub fn read(file: &str, json: &str, is_alone: bool) -> Result<Vec<Run>, String> {
    let data: Data = serde_json::from_str(json).map_err(|error| error.to_string())?;
    let mut runs = Vec::new();
    for (suite, entries) in &data.entries {
        let owners = [(!is_alone).then_some(file), (data.entries.len() > 1).then_some(suite.as_str())];
        let prefix = owners.iter().flatten().map(|owner| format!("{owner}: ")).join("");
        let mut of_suite: Vec<_> = entries.iter().map(|entry| entry.run(file, &prefix)).try_collect()?;
        number_namesakes(&mut of_suite);
        runs.append(&mut of_suite);
    }
    Ok(runs)
}

#[test]
fn values_of_one_name_that_lie_far_apart_are_different_benchmarks() {
    let benches = [("a", 10), ("a", 11), ("b", 10), ("b", 1000)]
        .map(|(name, value)| serde_json::json!({ "name": name, "value": value }));
    let data =
        serde_json::json!({ "entries": { "suite": [{ "commit": { "id": "abc" }, "date": 0, "benches": benches }] } });
    let runs = read("data.js", &data.to_string(), true).unwrap();
    assert_eq!(runs[0].figures.iter().map(|figure| &figure.benchmark).collect_vec(), ["a", "a", "b", "b #2"]);
}
